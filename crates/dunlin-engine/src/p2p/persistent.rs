//! Persistent requests: checked arguments, kept to be started again and again.

use super::address::Wanted;
use super::partitioned::Side;
use crate::protocol::Route;
use crate::request::{Owner, Work};
use crate::span::Span;
use crate::{CollectiveCall, CommId, Engine, Mode, Party, RequestId, RequestState, Result, Tag, error};
use dunlin_data::Buffer;

#[derive(Clone)]
pub enum Recipe {
    Send(Option<Route>, Buffer, Mode),
    Receive(Option<Wanted>, Buffer),
    /// With its own tag, since ranks may start persistent collectives in different orders.
    Collective(CollectiveCall, i32),
    Partitioned(Side),
}

impl Engine {
    pub(crate) fn persist(&mut self, comm: CommId, recipe: Recipe) -> Result<RequestId> {
        self.check_request_room()?;
        Ok(self.new_request(comm, Owner::Caller, Span::EMPTY, Work::Persistent(Box::new(recipe), None)))
    }

    pub fn send_init(&mut self, comm: CommId, buffer: Buffer, to: Party, tag: Tag, mode: Mode) -> Result<RequestId> {
        let route = self.route(comm, to, tag)?;
        self.persist(comm, Recipe::Send(route, buffer, mode))
    }

    pub fn recv_init(&mut self, comm: CommId, buffer: Buffer, from: Party, tag: Tag) -> Result<RequestId> {
        let wanted = self.wanted(comm, from, tag)?;
        self.persist(comm, Recipe::Receive(wanted, buffer))
    }

    /// # Safety
    /// The buffers that the request was made with are valid, as for the nonblocking form of its operation.
    pub unsafe fn start(&mut self, id: RequestId) -> Result<()> {
        let inactive = self.request_state(id)? == RequestState::Inactive;
        let request = &self.requests[id];
        let Work::Persistent(recipe, _) = &request.work else {
            return Err(error!(Request, "the request is not persistent"));
        };
        if !inactive {
            return Err(error!(Request, "the request has been started, and not yet waited for"));
        }
        let (comm, label) = (request.comm, std::mem::replace(&mut self.label, request.label));
        // SAFETY: the caller's promise.
        let started = unsafe {
            match Recipe::clone(recipe) {
                Recipe::Send(route, buffer, mode) => self.begin_send(comm, route, &buffer, mode, false),
                Recipe::Receive(wanted, buffer) => self.begin_receive(comm, wanted, buffer.into()),
                Recipe::Collective(call, tag) => self.start_collective(call, tag),
                Recipe::Partitioned(side) => self.start_side(comm, side),
            }
        };
        self.label = label;
        if let Work::Persistent(_, current) = &mut self.requests[id].work {
            *current = Some(started?);
        }
        Ok(())
    }
}
