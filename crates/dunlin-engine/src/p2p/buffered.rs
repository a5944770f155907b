//! Buffered sends. An attached buffer sets how many bytes may wait; the copies themselves are on the heap, so the
//! space never fragments.

use crate::protocol::{Manner, Route};
use crate::request::{Owner, Work};
use crate::span::{Source, Span};
use crate::{CommId, Engine, Mpi, RequestId, Result, SessionId, error};
use hashbrown::HashMap;

/// What a buffer is attached to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Holder {
    Comm(CommId),
    Session(SessionId),
    Process,
}

struct AttachedBuffer {
    address: *mut u8,
    size: usize,
    used: usize,
    /// Each message in it, with the flushes that wait for that message.
    messages: HashMap<RequestId, Vec<RequestId>>,
}

/// By holder.
#[derive(Default)]
pub struct AttachedBuffers(HashMap<Holder, AttachedBuffer>);

impl AttachedBuffers {
    /// Detaches the buffer of a communicator that is gone, and so has no messages.
    pub fn forget(&mut self, comm: CommId) {
        self.0.remove(&Holder::Comm(comm));
    }
}

impl Engine {
    fn check_holder(&self, holder: Holder) -> Result<()> {
        if let Holder::Comm(comm) = holder { self.comm(comm).map(drop) } else { Ok(()) }
    }

    /// Those whose buffers can serve a communicator, in the order that they are tried.
    fn holders(&self, comm: CommId) -> [Holder; 3] {
        [Holder::Comm(comm), self.comms[comm].session.map_or(Holder::Process, Holder::Session), Holder::Process]
    }

    /// `size` is `usize::MAX` for `MPI_BUFFER_AUTOMATIC`.
    pub fn attach_buffer(&mut self, holder: Holder, address: *mut u8, size: usize) -> Result<()> {
        self.check_holder(holder)?;
        match self.attached.0.try_insert(holder, AttachedBuffer { address, size, used: 0, messages: HashMap::new() }) {
            Ok(_) => Ok(()),
            Err(taken) => Err(error!(Buffer, "the buffer at {:p} is already attached", taken.entry.get().address)),
        }
    }

    /// # Safety
    /// The span can be read during the call.
    pub(super) unsafe fn send_buffered(&mut self, comm: CommId, route: Route, span: Span) -> Result<()> {
        let holder = self.holders(comm).into_iter().find(|holder| self.attached.0.contains_key(holder));
        let (len, holder) = (span.len(), holder.unwrap_or(Holder::Process));
        let free = |engine: &Self| engine.attached.0.get(&holder).map(|attached| attached.size - attached.used);
        // Earlier messages may have been accepted since the program last called MPI.
        while free(self).is_some_and(|free| free < len) && self.step_messages() {}
        match free(self) {
            None => return Err(error!(Buffer, "no buffer is attached for this message of {len} bytes")),
            Some(free) if free < len => {
                return Err(error!(Buffer, "the message has {len} bytes, but the attached buffer has {free} free"));
            }
            Some(_) => {}
        }
        // SAFETY: the caller's promise, and the request owns its copy.
        unsafe {
            if !self.send_now(route, &span, 1) {
                self.check_request_room()?;
                let manner = Manner { synchronous: false, attended: false, unit: 1 };
                let id = self.start_send(comm, Owner::AttachedBuffer, route, span.to_owned(), manner);
                let attached = self.attached.0.get_mut(&holder).expect("it has room");
                attached.used += len;
                attached.messages.insert(id, Vec::new());
                self.send_turn(route.peer);
            }
        }
        Ok(())
    }

    /// Takes a finished message out of its buffer, before its request is discarded.
    pub(crate) fn return_buffer_space(&mut self, id: RequestId) {
        let (comm, len) = (self.requests[id].comm, self.requests[id].span.len());
        // The communicator may have got its buffer after the message was sent.
        let flushes = self.holders(comm).iter().find_map(|holder| {
            let attached = self.attached.0.get_mut(holder)?;
            attached.messages.remove(&id).inspect(|_| attached.used -= len)
        });
        for flush in flushes.expect("a buffer is not detached while in use") {
            self.complete(flush);
        }
    }

    /// A request that completes when the messages now in the buffer have left. Later ones do not hold it up.
    pub fn iflush_buffer(&mut self, holder: Holder) -> Result<RequestId> {
        self.check_holder(holder)?;
        self.check_request_room()?;
        let comm = if let Holder::Comm(comm) = holder { comm } else { CommId::SELF };
        let id = self.new_request(comm, Owner::Caller, Span::EMPTY, Work::Other);
        if let Some(attached) = self.attached.0.get_mut(&holder) {
            self.requests[id].pending += attached.messages.len() as u32;
            attached.messages.values_mut().for_each(|flushes| flushes.push(id));
        }
        self.complete(id);
        Ok(id)
    }
}

impl Mpi {
    /// The blocking form of [`Engine::iflush_buffer`].
    pub fn flush_buffer(&mut self, holder: Holder) -> Result<()> {
        let id = self.iflush_buffer(holder)?;
        self.wait(id).map(drop)
    }

    /// Waits until the buffer is empty, and returns what was given to [`Engine::attach_buffer`], if anything was.
    pub fn detach_buffer(&mut self, holder: Holder) -> Result<Option<(*mut u8, usize)>> {
        self.check_holder(holder)?;
        self.wait_until(|engine| engine.attached.0.get(&holder).is_none_or(|attached| attached.messages.is_empty()));
        Ok(self.attached.0.remove(&holder).map(|attached| (attached.address, attached.size)))
    }
}
