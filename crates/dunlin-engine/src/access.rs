//! The process's one engine, and how a thread gets at it.

mod life;
mod lock;
mod os;
mod waiters;

pub(crate) use life::{Life, not_running};
pub use life::{SessionId, Stage, ThreadLevel, close_session, finalize, init, job, open_session, stage, world_stage};
pub(crate) use lock::{is_biased, is_wanted};
pub(crate) use waiters::{Awaited, Waiters};

use crate::{Engine, Result, tools};
use lock::Seat;
use std::cell::UnsafeCell;
use std::marker::PhantomData;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::ops::{Deref, DerefMut};

struct Global(UnsafeCell<MaybeUninit<Engine>>);
// SAFETY: the engine is reached only through an `Mpi`, which holds the lock.
unsafe impl Sync for Global {}

static ENGINE: Global = Global(UnsafeCell::new(MaybeUninit::uninit()));

/// Gives access to the engine, by taking its lock.
///
/// # Safety
/// The program keeps to the thread level that it asked for, and this thread has no other [`Mpi`], unless that one is
/// inside [`Mpi::unlocked`].
#[inline(always)]
pub unsafe fn enter() -> Result<Mpi> {
    // SAFETY: the caller's promise.
    match unsafe { try_enter() } {
        Some(mpi) => Ok(mpi),
        None => acquire_running().map(|()| Mpi::holding(None)),
    }
}

/// The short way of [`enter`], for a thread that has had the engine to itself.
///
/// # Safety
/// As for [`enter`].
#[inline(always)]
pub unsafe fn try_enter() -> Option<Mpi> {
    // No thread has the bias unless the engine is running.
    lock::enter_biased().map(|seat| Mpi::holding(Some(seat)))
}

/// Looks at the engine from any thread that is not inside it, whether it runs or rests. `None` if it was never built.
pub fn inspect<T>(look: impl FnOnce(&mut Engine) -> T) -> Option<T> {
    let mut mpi = ManuallyDrop::new(Mpi::by_mutex());
    let seen = life::is_built().then(|| look(&mut mpi));
    // The caller may hold a lock that a tool's callbacks need.
    mpi.unlock(false);
    seen
}

#[inline(never)]
fn acquire_running() -> Result<()> {
    lock::acquire();
    if life::is_running() {
        // SAFETY: the engine is built, and this thread holds the lock but no reference to it.
        unsafe { (*ENGINE.0.get()).assume_init_mut() }.take_label();
        return Ok(());
    }
    release_mutex(false);
    Err(not_running())
}

/// Wakes the threads that have something to do, and at the end of a call hands a tool its events.
#[inline(never)]
fn release_mutex(ends_call: bool) {
    if !life::is_built() {
        // SAFETY: the callers hold the mutex.
        return unsafe { lock::release(false) };
    }
    // SAFETY: the engine is built, the callers hold the mutex, and they keep no reference to the engine.
    let engine = unsafe { (*ENGINE.0.get()).assume_init_mut() };
    let sleepers = (!engine.waiters.is_empty()).then(|| engine.announce());
    let has_events = ends_call && engine.observations.has_events();
    let is_checked = engine.drop_label();
    // A thread with the bias does none of this as it leaves.
    let may_keep = engine.waiters.is_empty() && engine.life.allows_bias() && !tools::is_watched() && !is_checked;
    // SAFETY: as above.
    unsafe { lock::release(may_keep) };
    if let Some(sleepers) = sleepers {
        sleepers.wake();
    }
    if has_events {
        tools::notify();
    }
}

/// Access to the engine.
pub struct Mpi {
    /// `None` if the lock is held by its mutex.
    seat: Option<&'static Seat>,
    _stays_on_its_thread: PhantomData<*mut ()>,
}

impl Mpi {
    #[inline(always)]
    fn holding(seat: Option<&'static Seat>) -> Self {
        Self { seat, _stays_on_its_thread: PhantomData }
    }

    /// Takes the lock so that no thread has the bias. There may be no engine yet.
    fn by_mutex() -> Self {
        lock::acquire();
        Self::holding(None)
    }

    #[inline(always)]
    fn unlock(&mut self, ends_call: bool) {
        match self.seat {
            Some(seat) => seat.leave(),
            None => release_mutex(ends_call),
        }
    }

    /// Runs `work`, which may [`enter`] again, without holding the engine.
    #[inline]
    pub fn unlocked<T>(&mut self, work: impl FnOnce() -> T) -> T {
        /// Takes the lock again even if `work` unwinds, since the guard will then let go of it.
        struct Absence<'a>(&'a mut Mpi, crate::Label);
        impl Drop for Absence<'_> {
            #[inline]
            fn drop(&mut self) {
                self.0.seat = lock::enter_biased();
                if self.0.seat.is_none() {
                    lock::acquire();
                }
                self.0.label = self.1;
            }
        }
        let label = std::mem::take(&mut self.label);
        self.unlock(false);
        let _absence = Absence(self, label);
        work()
    }
}

impl Drop for Mpi {
    #[inline(always)]
    fn drop(&mut self) {
        self.unlock(true);
    }
}

impl Deref for Mpi {
    type Target = Engine;

    #[inline(always)]
    fn deref(&self) -> &Engine {
        // SAFETY: a guard is used only once the engine is built, and it holds the lock.
        unsafe { (*ENGINE.0.get()).assume_init_ref() }
    }
}

impl DerefMut for Mpi {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Engine {
        // SAFETY: as in `deref`.
        unsafe { (*ENGINE.0.get()).assume_init_mut() }
    }
}
