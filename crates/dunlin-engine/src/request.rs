//! Requests: operations that have started, and what becomes of them.

use crate::access::Awaited;
use crate::collective::Run;
use crate::matching::{ANY, Key, NodeId};
use crate::p2p::Recipe;
use crate::protocol::Sending;
use crate::slab::slab_id;
use crate::span::{Source, Span};
use crate::task::Task;
use crate::{CommId, Engine, Error, Label, Mpi, Party, Result, Tag, error};

slab_id! {
    /// A request. It fits in 29 bits.
    RequestId, 24, Requests of Request
}

impl RequestId {
    /// Stands for every send that finished as it started. It is always complete, and is never freed.
    pub const SENT: Self = Self(0);
}

/// The most requests that a program can hold; the rest of the table is for the engine's own.
const MAX_REQUESTS: usize = 16_000_000;

/// What a finished operation reports.
#[derive(Clone, Debug)]
pub struct Status {
    pub source: Party,
    pub tag: Tag,
    /// Packed bytes received.
    pub bytes: usize,
    pub cancelled: bool,
    pub error: Option<Error>,
}

impl Status {
    /// The standard's empty status.
    pub const EMPTY: Self = Self { source: Party::Any, tag: Tag::Any, bytes: 0, cancelled: false, error: None };
    /// The status of a receive from `MPI_PROC_NULL`.
    pub const NULL: Self = Self { source: Party::Null, tag: Tag::Any, bytes: 0, cancelled: false, error: None };

    #[inline(always)]
    pub(crate) fn of_message(key: Key, bytes: usize) -> Self {
        Self { source: Party::Rank(key.source), tag: Tag::Is(key.tag), bytes, cancelled: false, error: None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RequestState {
    /// Persistent, and not started.
    Inactive,
    Pending,
    Complete,
}

/// Who hears of a request's completion.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Owner {
    /// Whoever holds its id, and retires it.
    Caller,
    /// Nobody: it has been freed.
    Nobody,
    /// The attached buffer, which gets its space back.
    AttachedBuffer,
    Parent(RequestId),
    /// The task that awaits it, and then retires it.
    Task(RequestId),
    /// The receiving side of a partitioned transfer.
    Partitions(u32),
}

pub enum Work {
    /// Nothing but its parts, or whatever its maker waits for.
    Other,
    /// A receive from `MPI_PROC_NULL`.
    NullReceive,
    Send(Sending),
    /// A receive without a message.
    Posted(NodeId),
    /// A receive with a message.
    Matched,
    Cancelled,
    /// `None` while the run is being advanced, or calls the user's operation.
    Collective(Option<Box<Run>>),
    /// `None` while the task is being polled, and once it is over.
    Task(Option<Task>),
    /// Each start makes another request, which this one then stands for.
    Persistent(Box<Recipe>, Option<RequestId>),
}

pub struct Request {
    /// Its own work and its children's, as far as unfinished.
    pub pending: u32,
    pub comm: CommId,
    pub owner: Owner,
    pub label: Label,
    /// The message's envelope.
    pub key: Key,
    pub span: Span,
    /// The bytes to move, and how many have been.
    pub total: usize,
    pub moved: usize,
    pub error: Option<Error>,
    pub work: Work,
}

impl Request {
    #[inline(always)]
    pub fn new(comm: CommId, owner: Owner, label: Label, span: Span, work: Work) -> Self {
        let key = Key { channel: 0, source: ANY, tag: ANY };
        Self { pending: 1, comm, owner, label, key, total: span.len(), span, moved: 0, error: None, work }
    }

    pub fn always_complete() -> Self {
        Self { pending: 0, ..Self::new(CommId::SELF, Owner::Caller, Label::NONE, Span::EMPTY, Work::Other) }
    }

    /// Overwrites a discarded request, which has nothing to drop.
    #[inline(always)]
    pub fn renew(&mut self, request: Self) {
        std::mem::forget(std::mem::replace(self, request));
    }

    #[inline(never)]
    fn clear(&mut self) {
        (self.span, self.work) = (Span::EMPTY, Work::Other);
    }

    #[inline(always)]
    fn status(&self) -> Status {
        match self.work {
            Work::Matched => Status::of_message(self.key, self.total),
            Work::NullReceive => Status::NULL,
            Work::Task(_) => Status { bytes: self.total, ..Status::EMPTY },
            Work::Cancelled => Status { cancelled: true, ..Status::EMPTY },
            _ => Status::EMPTY,
        }
    }
}

#[cold]
fn no_such(id: RequestId) -> Error {
    error!(Request, "request {:#x} does not exist, or has been completed or freed", id.0)
}

impl Engine {
    /// Refuses a new request of the program's when it holds too many.
    #[inline(always)]
    pub(crate) fn check_request_room(&self) -> Result<()> {
        match self.requests.has_room(MAX_REQUESTS) {
            true => Ok(()),
            false => Err(error!(NoMem, "this rank already has {MAX_REQUESTS} requests, which is the limit")),
        }
    }

    #[inline(always)]
    pub(crate) fn new_request(&mut self, comm: CommId, owner: Owner, span: Span, work: Work) -> RequestId {
        self.comms[comm].users += 1;
        if let Owner::Parent(parent) = owner {
            self.requests[parent].pending += 1;
        }
        let request = Request::new(comm, owner, self.label, span, work);
        RequestId(match self.requests.reuse() {
            Some((id, vacant)) => {
                vacant.renew(request);
                id
            }
            None => self.requests.insert(request),
        })
    }

    /// Removes the request, and returns its error.
    #[inline(always)]
    pub(crate) fn discard(&mut self, id: RequestId) -> Option<Error> {
        self.trace_end(id);
        let request = self.requests.vacate(id.0);
        let (comm, error) = (request.comm, request.error.take());
        if request.span.has_shape() || matches!(request.work, Work::Collective(Some(_)) | Work::Persistent(..)) {
            request.clear();
        }
        self.release_comm(comm);
        error
    }

    /// Ends one part of a request.
    #[inline(always)]
    pub(crate) fn complete(&mut self, id: RequestId) {
        self.events += 1;
        let request = &mut self.requests[id];
        request.pending -= 1;
        if request.owner != Owner::Caller && request.pending == 0 {
            self.tell_owner(id);
        }
    }

    #[inline(never)]
    fn tell_owner(&mut self, id: RequestId) {
        let mut owner = self.requests[id].owner;
        match owner {
            Owner::Task(task) => return self.wake_task(task, id),
            Owner::AttachedBuffer => self.return_buffer_space(id),
            Owner::Partitions(side) => owner = Owner::Parent(self.note_partitions(side, id)),
            _ => {}
        }
        let error = self.discard(id);
        match owner {
            Owner::Caller | Owner::Nobody | Owner::AttachedBuffer | Owner::Partitions(_) | Owner::Task(_) => {}
            Owner::Parent(id) => {
                let parent = &mut self.requests[id];
                parent.error = parent.error.take().or(error);
                if parent.pending == 2 && matches!(&parent.work, Work::Collective(Some(run)) if run.parked) {
                    self.collectives.make_ready(id);
                }
                self.complete(id);
            }
        }
    }

    #[inline(always)]
    fn checked(&self, id: RequestId) -> Result<&Request> {
        self.requests.get(id.0).filter(|request| request.owner == Owner::Caller).ok_or_else(|| no_such(id))
    }

    /// The request that does the work of `id`, if there is one.
    #[inline(always)]
    fn active(&self, id: RequestId) -> Result<Option<RequestId>> {
        Ok(match self.checked(id)?.work {
            Work::Persistent(_, current) => current,
            _ => Some(id),
        })
    }

    /// Checks the id. It makes no progress.
    #[inline(always)]
    pub fn request_state(&self, id: RequestId) -> Result<RequestState> {
        Ok(match self.active(id)? {
            None => RequestState::Inactive,
            Some(id) if self.requests[id].pending == 0 => RequestState::Complete,
            Some(_) => RequestState::Pending,
        })
    }

    #[inline(always)]
    pub fn is_persistent(&self, id: RequestId) -> bool {
        self.requests.get(id.0).is_some_and(|request| matches!(request.work, Work::Persistent(..)))
    }

    /// The communicator whose error handler hears of the request's errors.
    #[inline]
    pub fn request_comm(&self, id: RequestId) -> Option<CommId> {
        self.requests.get(id.0).map(|request| request.comm)
    }

    /// The status of a request that is not pending. The request stays as it is.
    pub fn request_status(&self, id: RequestId) -> Result<Status> {
        let request = self.active(id)?.map(|id| &self.requests[id]);
        Ok(request.map_or(Status::EMPTY, |request| Status { error: request.error.clone(), ..request.status() }))
    }

    /// Takes the status of a request that [`Self::request_state`] found not pending. The request is then gone, or
    /// inactive if it is persistent.
    #[inline(always)]
    pub fn retire(&mut self, mut id: RequestId) -> Status {
        if let Work::Persistent(_, current) = &mut self.requests[id].work {
            id = current.take().unwrap_or(RequestId::SENT);
        }
        if id == RequestId::SENT {
            return Status::EMPTY;
        }
        assert!(self.requests[id].pending == 0);
        let status = self.requests[id].status();
        Status { error: self.discard(id), ..status }
    }

    /// Gives up the id. An operation under way goes on.
    pub fn free_request(&mut self, id: RequestId) -> Result<()> {
        let active = self.active(id)?;
        if active != Some(id) {
            self.free_side(id)?;
            self.discard(id);
        }
        match active {
            None | Some(RequestId::SENT) => {}
            // Its maker looks for a failure that the program will not hear of.
            Some(id) if self.is_task(id) && (self.requests[id].pending > 0 || self.requests[id].error.is_some()) => {}
            Some(id) if self.requests[id].pending == 0 => drop(self.discard(id)),
            Some(id) => self.requests[id].owner = Owner::Nobody,
        }
        Ok(())
    }

    /// Cancels a send or a receive that has not been matched. The request still has to be waited for.
    pub fn cancel(&mut self, id: RequestId) -> Result<()> {
        if self.side_of(id).is_ok() {
            return Err(error!(Request, "a partitioned operation cannot be cancelled"));
        }
        let id = self.active(id)?.ok_or_else(|| error!(Request, "the persistent request has not been started"))?;
        match self.requests[id].work {
            Work::Posted(node) => self.cancel_receive(id, node),
            Work::Send(_) if self.requests[id].pending > 0 => self.cancel_send(id),
            Work::Collective(_) => return Err(error!(Request, "a collective operation cannot be cancelled")),
            _ => {}
        }
        Ok(())
    }

    /// A request that is pending until [`Self::complete_manual`], for generalized requests.
    pub fn start_manual(&mut self) -> Result<RequestId> {
        self.check_request_room()?;
        Ok(self.new_request(CommId::SELF, Owner::Caller, Span::EMPTY, Work::Other))
    }

    /// Completes a request of [`Self::start_manual`], even one that has been freed.
    pub fn complete_manual(&mut self, id: RequestId) -> Result<()> {
        match self.requests.get(id.0) {
            Some(Request { work: Work::Other, pending: 1, .. }) => {
                self.complete(id);
                Ok(())
            }
            _ => Err(error!(Request, "request {:#x} is not a pending generalized request", id.0)),
        }
    }
}

impl Mpi {
    /// Waits until the request is not pending, and leaves it to be retired.
    #[inline(always)]
    pub fn wait_for(&mut self, id: RequestId) -> Result<()> {
        if let Some(id) = self.active(id)?
            && self.requests[id].pending > 0
        {
            self.block_on_request(id);
        }
        Ok(())
    }

    #[inline(never)]
    fn block_on_request(&mut self, id: RequestId) {
        if self.collectives.is_only_ready(id) && !self.is_task(id) {
            return self.attend(id);
        }
        let is_over = |engine: &mut Engine| engine.requests.get(id.0).is_none_or(|request| request.pending == 0);
        self.block_for(Awaited::Parts(id, 0), false, is_over);
    }

    /// The short way of [`Self::wait`], for a receive or a collective. `None` leaves the request to that.
    #[inline(always)]
    pub fn try_wait(&mut self, id: RequestId) -> Option<Status> {
        if let Some(request @ Request { work: Work::Matched, pending: 0, owner: Owner::Caller, error: None, .. }) =
            self.requests.get(id.0)
            && !request.span.has_shape()
        {
            // There is nothing to drop, which is most of what `discard` looks for.
            let (status, comm) = (Status::of_message(request.key, request.total), request.comm);
            self.trace_end(id);
            self.requests.vacate(id.0);
            self.release_comm(comm);
            return Some(status);
        }
        let mut request = self.requests.get(id.0).filter(|request| request.owner == Owner::Caller)?;
        if let Work::Posted(_) | Work::Collective(Some(_)) = request.work {
            self.block_on_request(id);
            request = self.requests.get(id.0)?;
        }
        let status = match request {
            Request { pending: 1.., .. } | Request { error: Some(_), .. } => return None,
            Request { work: Work::Matched, .. } => Status::of_message(request.key, request.total),
            Request { work: Work::Collective(_), .. } => Status::EMPTY,
            _ => return None,
        };
        self.discard(id);
        Some(status)
    }

    /// Waits for the request and retires it. The operation's own error is in the status.
    #[inline(always)]
    pub fn wait(&mut self, id: RequestId) -> Result<Status> {
        match self.try_wait(id) {
            Some(status) => Ok(status),
            None => self.wait_for_any(id),
        }
    }

    #[inline(never)]
    fn wait_for_any(&mut self, id: RequestId) -> Result<Status> {
        self.wait_for(id)?;
        Ok(self.retire(id))
    }

    /// Makes progress without waiting, and says whether the request can be retired.
    #[inline]
    pub fn test(&mut self, id: RequestId) -> Result<bool> {
        self.checked(id)?;
        Ok(self.poll_until(|engine| engine.request_state(id) != Ok(RequestState::Pending)))
    }
}
