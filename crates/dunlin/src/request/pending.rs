//! An operation that the engine has started, apart from its buffers.

use crate::Status;
use crate::access::Permit;
use crate::error::Inner;
use crate::job::abort;
use crate::landing::{Kind, Landing, Role, conclude};
use dunlin_engine::RequestId;
use std::mem::MaybeUninit;

pub struct Pending {
    pub id: RequestId,
    pub kind: &'static Kind,
    pub landing: Landing,
}

impl Pending {
    /// Once this returns, the buffers hold valid values and the engine is done with them.
    ///
    /// # Safety
    /// The buffers have been neither used nor dropped since the operation started.
    #[inline(always)]
    pub unsafe fn wait(self, permit: Permit) -> Inner<Status> {
        let Self { id, kind, landing } = self;
        if landing.is_empty() {
            // It has nothing to drop, and the compiler then keeps it off the stack.
            std::mem::forget(landing);
            let done = permit.attempt(
                #[inline(always)]
                |mpi| Some(conclude(kind, mpi.try_wait(id)?)),
            );
            // SAFETY: the caller's promise.
            return done
                .unwrap_or_else(|| unsafe { Self { id, kind, landing: Landing::default() }.wait_in_full(permit) });
        }
        // SAFETY: the caller's promise.
        unsafe { Self { id, kind, landing }.wait_in_full(permit) }
    }

    #[inline(never)]
    unsafe fn wait_in_full(self, permit: Permit) -> Inner<Status> {
        let status = permit.enter(|mpi| mpi.wait(self.id)).unwrap_or_else(|cause| lost(cause));
        // SAFETY: the caller's promise, and the operation is over.
        unsafe { self.landing.finish(self.kind, Ok(status)) }
    }

    /// A receive that no message has met is then done.
    pub fn cancel_if_receive(&self, permit: Permit) {
        if self.kind.role == Role::Receive {
            cancel(self.id, permit);
        }
    }
}

pub fn cancel(id: RequestId, permit: Permit) {
    // This fails only after the job has ended, when there is nothing left to cancel.
    permit.enter(|mpi| mpi.cancel(id)).ok();
}

/// Returning would give back buffers that another thread, still inside the engine, might write.
#[cold]
pub fn lost(cause: dunlin_engine::Error) -> ! {
    abort(1, &format!("a request was used after the end of `run`: {cause}"))
}

/// An operation under way. `MaybeUninit` stops the compiler from assuming that its boxes and references are unique,
/// and leaks it unless it is taken.
pub struct Held<O>(MaybeUninit<O>);

impl<O> Held<O> {
    #[inline(always)]
    pub fn new(operation: O) -> Self {
        Self(MaybeUninit::new(operation))
    }

    /// # Safety
    /// The operation is not under way, and has not been taken.
    #[inline(always)]
    pub unsafe fn get(&mut self) -> &mut O {
        // SAFETY: the caller's promise.
        unsafe { self.0.assume_init_mut() }
    }

    /// # Safety
    /// As for [`Self::get`].
    #[inline(always)]
    pub unsafe fn take(&mut self) -> O {
        // SAFETY: the caller's promise.
        unsafe { self.0.assume_init_read() }
    }
}

/// The buffers of an operation whose request was dropped.
pub struct Abandoned(Box<dyn Release>);

trait Release {
    unsafe fn release(&mut self);
}

impl<O> Release for Held<O> {
    unsafe fn release(&mut self) {
        // SAFETY: as in `Abandoned::release`.
        drop(unsafe { self.take() });
    }
}

impl Abandoned {
    /// `None` if there is nothing to free. The operation is moved out of `held`.
    #[inline(always)]
    pub fn new<O>(held: &mut Held<O>) -> Option<Self> {
        std::mem::needs_drop::<O>().then(|| {
            let held: Box<dyn Release + '_> = Box::new(std::mem::replace(held, Held(MaybeUninit::uninit())));
            // SAFETY: only `release` looks inside, and its caller answers for the lifetime.
            Self(unsafe { std::mem::transmute::<Box<dyn Release + '_>, Box<dyn Release>>(held) })
        })
    }

    /// # Safety
    /// The operation is over, and all that it borrows is still there.
    pub unsafe fn release(mut self) {
        // SAFETY: the caller's promise.
        unsafe { self.0.release() }
    }
}
