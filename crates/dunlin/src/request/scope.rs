//! Nonblocking operations on borrowed buffers.

use super::pending::{Abandoned, Pending};
use super::{Place, Request};
use crate::access::never_unwinding;
use crate::error::{During, Error};
use crate::op::Operation;
use crate::{Comm, Result};
use smallvec::SmallVec;
use std::cell::RefCell;
use std::fmt;
use std::marker::PhantomData;

/// Starts operations whose buffers are borrowed from outside it. [`Comm::scope`] makes one.
pub struct Scope<'scope, 'env: 'scope> {
    comm: &'env Comm,
    ledger: Ledger,
    /// Invariant, so that nothing made inside the scope can be lent to it.
    scope: PhantomData<&'scope mut &'scope ()>,
    env: PhantomData<&'env mut &'env ()>,
}

/// A scope's unfinished operations. They are kept here, not in their requests, which could be forgotten.
#[derive(Default)]
pub struct Ledger(RefCell<Slots>);

#[derive(Default)]
struct Slots {
    slots: SmallVec<[Slot; 8]>,
    /// The head of the list of vacant slots.
    vacant: Option<usize>,
}

enum Slot {
    Taken(Pending, Option<Abandoned>),
    Vacant(Option<usize>),
}

impl Ledger {
    #[inline(always)]
    fn insert(&self, pending: Pending) -> usize {
        let Slots { slots, vacant } = &mut *self.0.borrow_mut();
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
            Slot::Taken(pending, _) => pending,
            Slot::Vacant(_) => unreachable!("a request has its slot"),
        }
    }

    pub fn keep(&self, index: usize, buffers: Abandoned) {
        if let Slot::Taken(_, kept) = &mut self.0.borrow_mut().slots[index] {
            *kept = Some(buffers);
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
    pub fn scope<'env, T>(
        &'env self,
        body: impl for<'scope> FnOnce(&'scope Scope<'scope, 'env>) -> Result<T>,
    ) -> Result<T> {
        let scope = Scope { comm: self, ledger: Ledger::default(), scope: PhantomData, env: PhantomData };
        let result = never_unwinding(|| body(&scope));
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
    pub fn start<O: Operation + 'scope>(&'scope self, operation: O) -> Result<Request<'scope, O>> {
        let place = |pending| Place::Scope(&self.ledger, self.ledger.insert(pending));
        // SAFETY: the operation's borrows outlast the scope, which waits for it.
        unsafe { Request::start(self.comm, operation, place) }
    }

    /// Waits for everything, and gives the first error.
    fn close(&self, failed: bool) -> Option<Error> {
        let (permit, mut failure) = (self.comm.permit, None);
        let slots = &mut self.ledger.0.borrow_mut().slots;
        let cancel = |slots: &[Slot]| {
            for slot in slots {
                if let Slot::Taken(pending, _) = slot {
                    pending.cancel_if_receive(permit);
                }
            }
        };
        if failed {
            cancel(slots);
        }
        for index in 0..slots.len() {
            let Slot::Taken(pending, buffers) = std::mem::replace(&mut slots[index], Slot::Vacant(None)) else {
                continue;
            };
            let name = pending.kind.name;
            // SAFETY: the buffers are borrowed for the scope, leaked, or kept here until the wait is over.
            let result = unsafe {
                let result = pending.wait(permit);
                buffers.into_iter().for_each(|buffers| buffers.release());
                result
            };
            if result.is_err() && failure.is_none() {
                failure = result.during(name).err();
                cancel(slots);
            }
        }
        failure
    }
}

impl fmt::Debug for Scope<'_, '_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scope").field("comm", self.comm).finish_non_exhaustive()
    }
}
