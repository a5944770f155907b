//! Operations that have started.

mod orphans;
mod pending;
mod scope;

pub use pending::Pending;
pub use scope::Scope;

use crate::access::Permit;
use crate::error::During;
use crate::landing::Landing;
use crate::op::{self, Operation, Recv};
use crate::{Comm, Result, Status};
use dunlin_engine::{Engine, RequestId, RequestState};
use dunlin_trace::hook;
use pending::{Abandoned, Held, lost};
use scope::Ledger;
use std::fmt;
use std::mem::ManuallyDrop;

/// An operation under way. It holds the buffers until [`wait`](Self::wait) gives them back.
///
/// Dropping a request never blocks. A [`Scope`] then waits for it at its end. Outside a scope, a receive is cancelled,
/// anything else goes on, and an error is lost. Forgetting a request is safe too.
pub struct Request<'scope, O> {
    operation: Held<O>,
    id: RequestId,
    place: ManuallyDrop<Place<'scope>>,
    permit: Permit,
}

/// Who has what is needed to finish the operation.
enum Place<'scope> {
    /// It finished as it started.
    Sent,
    /// The operation borrows nothing.
    Here(Pending),
    Scope(&'scope Ledger, usize),
}

impl Comm {
    /// Starts an [operation](op) that owns its buffers. For borrowed ones, see [`scope`](Self::scope).
    ///
    /// ```
    /// # use dunlin::op;
    /// # dunlin::launch(2); dunlin::run(|world| {
    /// let request = world.start(op::all_reduce_in_place(vec![1.0, 2.0], dunlin::Sum))?;
    /// // Other work can go here.
    /// assert_eq!(request.wait()?, [2.0, 4.0]);
    /// # Ok(()) });
    /// ```
    #[inline(always)]
    #[track_caller]
    pub fn start<O: Operation + 'static>(&self, operation: O) -> Result<Request<'static, O>> {
        let _call = hook::enter("start");
        // SAFETY: the operation borrows nothing that can go away, and a forgotten request leaks it.
        unsafe { Request::start(self, operation, Place::Here) }
    }
}

impl<'scope, O: Operation> Request<'scope, O> {
    /// # Safety
    /// What the operation borrows is left alone until the `Pending` has been waited for.
    #[inline(always)]
    unsafe fn start(comm: &Comm, operation: O, place: impl FnOnce(Pending) -> Place<'scope>) -> Result<Self> {
        let mut operation = Held::new(operation);
        // SAFETY: the request holds the operation untouched.
        unsafe {
            match operation.get().try_begin(comm) {
                Some(id) => {
                    Ok(Self::new(comm, operation, Pending { id, kind: O::KIND, landing: Landing::default() }, place))
                }
                None => Self::start_in_full(comm, operation, place),
            }
        }
    }

    #[inline(never)]
    unsafe fn start_in_full(
        comm: &Comm,
        mut operation: Held<O>,
        place: impl FnOnce(Pending) -> Place<'scope>,
    ) -> Result<Self> {
        // SAFETY: as in `start`.
        match unsafe { op::begin(comm, operation.get()) }.during(O::KIND.name) {
            Ok(pending) => Ok(Self::new(comm, operation, pending, place)),
            Err(error) => {
                // SAFETY: an operation that failed to start is not under way.
                drop(unsafe { operation.take() });
                Err(error)
            }
        }
    }

    #[inline(always)]
    fn new(comm: &Comm, operation: Held<O>, pending: Pending, place: impl FnOnce(Pending) -> Place<'scope>) -> Self {
        let id = pending.id;
        let place = if id == RequestId::SENT { Place::Sent } else { place(pending) };
        Self { operation, id, place: ManuallyDrop::new(place), permit: comm.permit }
    }

    /// Waits until the operation is done, and gives back its buffers. All other operations move on meanwhile, so
    /// requests may be waited for in any order.
    ///
    /// ```
    /// # use dunlin::op;
    /// # dunlin::launch(1); dunlin::run(|world| {
    /// let receiving = world.start(op::recv(Box::new(0), 0))?;
    /// world.start(op::send(&7, 0))?.wait()?;
    /// assert_eq!(*receiving.wait()?.0, 7);
    /// # Ok(()) });
    /// ```
    #[inline]
    #[track_caller]
    pub fn wait(self) -> Result<O::Output> {
        let _call = hook::enter("wait");
        let mut this = ManuallyDrop::new(self);
        // SAFETY: the request is not dropped, and has held the operation untouched, which is over once waited for.
        let (status, operation) = unsafe {
            let status = match ManuallyDrop::take(&mut this.place) {
                Place::Sent => Ok(Status::default()),
                Place::Here(pending) => pending.wait(this.permit),
                Place::Scope(ledger, slot) => ledger.remove(slot).wait(this.permit),
            };
            (status, this.operation.take())
        };
        Ok(operation.into_output(status.during(O::KIND.name)?))
    }

    /// Moves all operations on, and says whether [`wait`](Self::wait) would return at once.
    ///
    /// ```
    /// # use dunlin::op;
    /// # dunlin::launch(1); dunlin::run(|world| {
    /// let request = world.start(op::recv(vec![0], 0))?;
    /// assert!(!request.test());
    /// world.send(&7, 0)?;
    /// while !request.test() {}
    /// # Ok(()) });
    /// ```
    #[inline]
    #[track_caller]
    pub fn test(&self) -> bool {
        let _call = hook::enter("test");
        self.permit.enter(|mpi| mpi.test(self.id)).unwrap_or_else(|cause| lost(cause))
    }

    /// Waits until one of the requests is done, and gives its index; or `None` if there are none.
    ///
    /// ```
    /// # use dunlin::{Request, Tag, op};
    /// # dunlin::launch(1); dunlin::run(|world| {
    /// let start = |tag| world.start(op::recv(vec![0], (0, Tag(tag))));
    /// let mut requests = vec![start(0)?, start(1)?];
    /// world.send(&7, (0, Tag(1)))?;
    /// let index = Request::wait_any(&requests).unwrap();
    /// assert_eq!(requests.swap_remove(index).wait()?.1.tag, Tag(1));
    /// # Ok(()) });
    /// ```
    #[track_caller]
    pub fn wait_any(requests: &[Self]) -> Option<usize> {
        let _call = hook::enter("wait_any");
        let mut found = None;
        let look = |engine: &mut Engine| {
            found = requests.iter().position(|request| engine.request_state(request.id) != Ok(RequestState::Pending));
            found.is_some()
        };
        let waited = requests.first()?.permit.enter(|mpi| {
            mpi.wait_until(look);
            Ok(())
        });
        waited.map_or_else(|cause| lost(cause), |()| found)
    }
}

impl<R> Request<'_, Recv<R>> {
    /// Ends the receive, unless a message has already met it. The status from [`wait`](Self::wait) says which.
    ///
    /// ```
    /// # dunlin::launch(1); dunlin::run(|world| {
    /// let request = world.start(dunlin::op::recv(vec![0], 0))?;
    /// request.cancel();
    /// assert!(request.wait()?.1.cancelled);
    /// # Ok(()) });
    /// ```
    pub fn cancel(&self) {
        pending::cancel(self.id, self.permit);
    }
}

impl<O> Drop for Request<'_, O> {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: both fields are taken only here. An operation that is under way goes to whoever will wait for it.
        unsafe {
            match ManuallyDrop::take(&mut self.place) {
                Place::Sent => drop(self.operation.take()),
                Place::Here(pending) => orphans::adopt(self.permit, pending, Abandoned::new(&mut self.operation)),
                Place::Scope(ledger, slot) => {
                    Abandoned::new(&mut self.operation).into_iter().for_each(|buffers| ledger.keep(slot, buffers));
                }
            }
        }
    }
}

impl<O: Operation> fmt::Debug for Request<'_, O> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Request").field(&O::KIND.name).finish()
    }
}
