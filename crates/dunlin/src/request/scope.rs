//! Nonblocking operations on borrowed buffers.

use super::pending::{Abandoned, Pending};
use super::{Place, Request};
use crate::access::never_unwinding;
use crate::error::Error;
use crate::op::Operation;
use crate::{Comm, Result};
use dunlin_trace::hook;
use std::cell::{Cell, RefCell};
use std::fmt;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;

/// Starts operations whose buffers are borrowed from outside it. [`Comm::scope`] makes one.
pub struct Scope<'scope, 'env: 'scope> {
    comm: &'env Comm,
    ledger: Ledger,
    /// Invariant, so that nothing made inside the scope can be lent to it.
    scope: PhantomData<&'scope mut &'scope ()>,
    env: PhantomData<&'env mut &'env ()>,
}

/// A scope's unfinished operations. They are kept here, not in their requests, which could be forgotten.
pub struct Ledger(RefCell<Slots>);

struct Slots {
    slots: Vec<Slot>,
    /// The head of the list of vacant slots.
    vacant: Option<usize>,
}

/// It is always emptied by hand. Without drop code, it is built in registers.
enum Slot {
    Taken(ManuallyDrop<Pending>, Option<ManuallyDrop<Abandoned>>),
    Vacant(Option<usize>),
}

thread_local! {
    /// The last scope's memory, for the next.
    static SPARE: Cell<Vec<Slot>> = const { Cell::new(Vec::new()) };
}

/// The most slots that a thread keeps between scopes.
const KEPT_SLOTS: usize = 1 << 14;

impl Ledger {
    #[inline]
    fn new() -> Self {
        Self(RefCell::new(Slots { slots: SPARE.try_with(Cell::take).unwrap_or_default(), vacant: None }))
    }

    #[inline(always)]
    fn insert(&self, pending: Pending) -> usize {
        let Slots { slots, vacant } = &mut *self.0.borrow_mut();
        let pending = ManuallyDrop::new(pending);
        let Some(index) = *vacant else {
            slots.push(Slot::Taken(pending, None));
            return slots.len() - 1;
        };
        let Slot::Vacant(next) = std::mem::replace(&mut slots[index], Slot::Taken(pending, None)) else {
            unreachable!("the list has only vacant slots")
        };
        *vacant = next;
        index
    }

    #[inline(always)]
    pub fn remove(&self, index: usize) -> Pending {
        let Slots { slots, vacant } = &mut *self.0.borrow_mut();
        match std::mem::replace(&mut slots[index], Slot::Vacant(vacant.replace(index))) {
            Slot::Taken(pending, _) => ManuallyDrop::into_inner(pending),
            Slot::Vacant(_) => unreachable!("a request has its slot"),
        }
    }

    pub fn keep(&self, index: usize, buffers: Abandoned) {
        if let Slot::Taken(_, kept) = &mut self.0.borrow_mut().slots[index] {
            *kept = Some(ManuallyDrop::new(buffers));
        }
    }
}

impl Comm {
    /// Runs `body`, which may start operations on borrowed buffers, and then waits for all that are not done.
    ///
    /// The first error of those is returned. Once there is one, or if `body` fails, the receives that no message has met
    /// are cancelled. Scopes of different communicators may be nested.
    ///
    /// ```
    /// # use dunlin::op;
    /// # dunlin::launch(2); dunlin::run(|world| {
    /// let (mine, mut theirs) = ([world.rank(); 100], [0; 100]);
    /// let other = 1 - world.rank();
    /// world.scope(|scope| {
    ///     scope.start(op::recv(&mut theirs, other))?;
    ///     scope.start(op::send(&mine, other))?;
    ///     // Other work can go here.
    ///     Ok(())
    /// })?;
    /// assert_eq!(theirs, [other; 100]);
    /// # Ok(()) });
    /// ```
    #[inline]
    #[track_caller]
    pub fn scope<'env, T>(
        &'env self,
        body: impl for<'scope> FnOnce(&'scope Scope<'scope, 'env>) -> Result<T>,
    ) -> Result<T> {
        let scope = Scope { comm: self, ledger: Ledger::new(), scope: PhantomData, env: PhantomData };
        let result = never_unwinding(|| body(&scope));
        let _call = hook::enter("scope");
        let failure = never_unwinding(|| scope.close(result.is_err()));
        result.and_then(|value| failure.map_or(Ok(value), Err))
    }
}

impl<'scope> Scope<'scope, '_> {
    /// Starts an operation on the scope's communicator. The request may be waited for, or left to the scope.
    ///
    /// ```
    /// # use dunlin::op;
    /// # dunlin::launch(1); dunlin::run(|world| {
    /// let mut room = [0; 4];
    /// world.scope(|scope| {
    ///     let request = scope.start(op::recv(&mut room, 0))?;
    ///     world.send(&[1, 2], 0)?;
    ///     let (room, status) = request.wait()?;
    ///     assert_eq!(room[..status.count], [1, 2]);
    ///     Ok(())
    /// })?;
    /// # Ok(()) });
    /// ```
    #[inline(always)]
    #[track_caller]
    pub fn start<O: Operation + 'scope>(&'scope self, operation: O) -> Result<Request<'scope, O>> {
        let _call = hook::enter("start");
        let place = |pending| Place::Scope(&self.ledger, self.ledger.insert(pending));
        // SAFETY: the operation's borrows outlast the scope, which waits for it.
        unsafe { Request::start(self.comm, operation, place) }
    }

    /// Waits for everything, and gives the first error.
    fn close(&self, failed: bool) -> Option<Error> {
        let (permit, mut failure) = (self.comm.permit, None);
        let mut slots = std::mem::take(&mut self.ledger.0.borrow_mut().slots);
        let cancel = |slots: &[Slot]| {
            for slot in slots {
                if let Slot::Taken(pending, _) = slot {
                    pending.cancel_if_receive(permit);
                }
            }
        };
        if failed {
            cancel(&slots);
        }
        let mut rest = slots.drain(..);
        while let Some(slot) = rest.next() {
            let Slot::Taken(pending, buffers) = slot else { continue };
            let name = pending.kind.name;
            // SAFETY: the buffers are borrowed for the scope, leaked, or kept here until the wait is over.
            if let Err(cause) = unsafe { ManuallyDrop::into_inner(pending).wait(permit) }
                && failure.is_none()
            {
                failure = Some(Error::new(name, cause));
                cancel(rest.as_slice());
            }
            if let Some(buffers) = buffers {
                // SAFETY: the wait is over, and the scope is not.
                unsafe { ManuallyDrop::into_inner(buffers).release() };
            }
        }
        drop(rest);
        if slots.capacity() <= KEPT_SLOTS {
            SPARE.try_with(|spare| spare.set(slots)).ok();
        }
        failure
    }
}

impl fmt::Debug for Scope<'_, '_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scope").field("comm", self.comm).finish_non_exhaustive()
    }
}
