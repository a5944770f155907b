//! Tasks: operations of many steps that the crates above the engine write as futures.
//!
//! A task is polled with no lock held, so it may [`enter`] the engine, use the disk and call the program. It awaits
//! nothing but [`completion`]. The same future serves a blocking call and a nonblocking one.

use crate::request::{Owner, Work};
use crate::span::Span;
use crate::{CommId, Engine, Mpi, RequestId, Result, Status, enter};
use dunlin_coll::Placement;
use std::cell::Cell;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker};

/// It gives the bytes for its status.
pub(crate) type Task = Pin<Box<dyn Future<Output = Result<usize>>>>;

thread_local! {
    /// What the task that this thread last polled is waiting for.
    static AWAITED: Cell<RequestId> = const { Cell::new(RequestId::SENT) };
}

/// Waits for a request that is not persistent, and retires it.
///
/// # Safety
/// Only [`Mpi::run_task`] or [`Mpi::start_task`] polls the future.
pub async unsafe fn completion(id: RequestId) -> Result<Status> {
    poll_fn(|_| {
        // SAFETY: a task is polled inside `unlocked`.
        let mut mpi = unsafe { enter() }?;
        if mpi.requests[id].pending > 0 {
            AWAITED.set(id);
            return Poll::Pending;
        }
        let mut status = mpi.retire(id);
        Poll::Ready(status.error.take().map_or(Ok(status), Err))
    })
    .await
}

impl Engine {
    pub(crate) fn is_task(&self, id: RequestId) -> bool {
        matches!(self.requests[id].work, Work::Task(_))
    }

    /// The request that a task awaits has completed.
    pub(crate) fn wake_task(&mut self, task: RequestId, awaited: RequestId) {
        self.requests[awaited].owner = Owner::Caller;
        self.collectives.make_ready(task);
    }

    /// Whether `id` is still the request of a task that was started on `comm`.
    pub fn is_task_on(&self, id: RequestId, comm: CommId) -> bool {
        self.request_comm(id) == Some(comm) && self.is_task(id)
    }

    /// The node of each rank of an intracommunicator, or `None` if they all share memory.
    pub fn comm_nodes(&self, id: CommId) -> Result<Option<&[u32]>> {
        Ok(match &self.intracomm(id)?.roster.team.placement {
            Placement::OneNode => None,
            Placement::Nodes(nodes) => Some(nodes),
        })
    }
}

impl Mpi {
    fn poll_task<T>(&mut self, task: Pin<&mut (impl Future<Output = T> + ?Sized)>) -> Result<T, RequestId> {
        self.unlocked(|| match task.poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(output) => Ok(output),
            Poll::Pending => Err(AWAITED.get()),
        })
    }

    /// Runs a task to its end.
    pub fn run_task<T>(&mut self, task: impl Future<Output = Result<T>>) -> Result<T> {
        let mut task = pin!(task);
        loop {
            match self.poll_task(task.as_mut()) {
                Ok(output) => return output,
                Err(awaited) => self.wait_for(awaited)?,
            }
        }
    }

    /// Runs a task until it first waits. Any call that makes progress then takes it further.
    pub fn start_task(
        &mut self,
        comm: CommId,
        task: impl Future<Output = Result<usize>> + 'static,
    ) -> Result<RequestId> {
        self.check_request_room()?;
        self.comm(comm)?;
        let id = self.new_request(comm, Owner::Caller, Span::EMPTY, Work::Task(Some(Box::pin(task))));
        self.resume_task(id);
        Ok(id)
    }

    pub(crate) fn resume_task(&mut self, id: RequestId) {
        let Work::Task(task) = &mut self.requests[id].work else { unreachable!("it is a task") };
        let mut task = task.take().expect("a task is in the queue once");
        match self.poll_task(task.as_mut()) {
            Ok(outcome) => {
                let request = &mut self.requests[id];
                (request.total, request.error) = outcome.map_or_else(|error| (0, Some(error)), |bytes| (bytes, None));
                self.complete(id);
            }
            Err(awaited) => {
                self.requests[id].work = Work::Task(Some(task));
                // Another thread may have completed it while the lock was free.
                match &mut self.requests[awaited] {
                    request if request.pending > 0 => request.owner = Owner::Task(id),
                    _ => self.collectives.make_ready(id),
                }
                self.events += 1;
            }
        }
    }
}
