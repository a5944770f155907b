//! The one way into the engine.

use crate::Message;
use crate::job::{PANIC_CODE, abort};
use dunlin_engine::{Label, Mpi, Result};
use std::marker::PhantomData;

/// Shows that this thread may use the engine. It leaves its thread only inside a [`Shared`](crate::Shared), which
/// exists only if the engine has its lock.
#[derive(Clone, Copy)]
pub struct Permit(PhantomData<*mut ()>);

impl Permit {
    /// # Safety
    /// This thread started the engine.
    pub(crate) unsafe fn new() -> Self {
        Self(PhantomData)
    }

    /// Runs `work` on the engine. It must neither enter again nor run any of the program's code, such as a trait's
    /// method or a destructor.
    #[inline(always)]
    pub(crate) fn enter<T>(self, work: impl FnOnce(&mut Mpi) -> Result<T>) -> Result<T> {
        // SAFETY: the permit shows that the thread level is kept. The only program code that runs below this frame is
        // a reduction's closure, which the engine calls inside `unlocked`.
        let mut mpi = unsafe { dunlin_engine::enter() }?;
        never_unwinding(
            #[inline(always)]
            || work(&mut mpi),
        )
    }

    /// Like [`Self::enter`], for operations on items of `T`.
    #[inline(always)]
    pub(crate) fn enter_as<T: Message, U>(self, work: impl FnOnce(&mut Mpi) -> Result<U>) -> Result<U> {
        let label = T::label();
        self.enter(
            #[inline(always)]
            |mpi| marked::<T, _>(mpi, label, work),
        )
    }

    /// Like [`Self::enter`], for the engine's short ways. They do nothing unless all is well, and say so with `None`.
    #[inline(always)]
    pub(crate) fn attempt<U>(self, work: impl FnOnce(&mut Mpi) -> Option<U>) -> Option<U> {
        // SAFETY: as in `enter`.
        let mut mpi = unsafe { dunlin_engine::try_enter() }?;
        never_unwinding(
            #[inline(always)]
            || work(&mut mpi),
        )
    }

    /// Like [`Self::attempt`], for operations on items of `T`. It refuses those that would need a check on arrival.
    #[inline(always)]
    pub(crate) fn attempt_as<T: Message, U>(self, work: impl FnOnce(&mut Mpi) -> Option<U>) -> Option<U> {
        let label = (!T::LAYOUT.checked).then(T::label)?;
        self.attempt(
            #[inline(always)]
            |mpi| marked::<T, _>(mpi, label, work),
        )
    }
}

#[inline(always)]
fn marked<T: Message, U>(mpi: &mut Mpi, label: Label, work: impl FnOnce(&mut Mpi) -> U) -> U {
    mpi.labelled(label, T::LAYOUT.name());
    let result = work(mpi);
    mpi.labelled(Label::NONE, "");
    result
}

/// Ends the job if `work` unwinds, which would free memory that the engine still uses. The panic hook normally ends it
/// sooner, but a program can replace or bypass that.
#[inline(always)]
pub fn never_unwinding<T>(work: impl FnOnce() -> T) -> T {
    struct Guard;
    impl Drop for Guard {
        fn drop(&mut self) {
            abort(PANIC_CODE, "panicked while operations were under way")
        }
    }
    let guard = Guard;
    let result = work();
    std::mem::forget(guard);
    result
}
