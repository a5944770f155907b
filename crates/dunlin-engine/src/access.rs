//! The process's one engine: starting it, ending it, and sharing it between threads.

use crate::{CommId, Engine, Result, error};
use dunlin_job::{Job, Settings};
use std::cell::UnsafeCell;
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicU8, Ordering};
use std::sync::{Condvar, Mutex, MutexGuard, OnceLock, PoisonError};

/// How the program's threads use MPI.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ThreadLevel {
    Single,
    Funneled,
    Serialized,
    Multiple,
}

/// Where the process is in MPI's life.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Uninitialized,
    Running,
    Finalized,
}

const UNINITIALIZED: u8 = 0;
const EXCLUSIVE: u8 = 1;
const SHARED: u8 = 2;
const FINALIZED: u8 = 3;

struct Global(UnsafeCell<MaybeUninit<Engine>>);
// SAFETY: the engine is reached only through an `Mpi`, and `enter` allows one to be in use at a time.
unsafe impl Sync for Global {}

static ENGINE: Global = Global(UnsafeCell::new(MaybeUninit::uninit()));
static STATE: AtomicU8 = AtomicU8::new(UNINITIALIZED);
static JOB: OnceLock<Job> = OnceLock::new();
static LOCK: Mutex<()> = Mutex::new(());
/// Where threads wait while another polls for them.
static FOLLOWERS: Condvar = Condvar::new();

fn lock() -> MutexGuard<'static, ()> {
    LOCK.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn stage() -> Stage {
    match STATE.load(Ordering::Acquire) {
        UNINITIALIZED => Stage::Uninitialized,
        FINALIZED => Stage::Finalized,
        _ => Stage::Running,
    }
}

/// This process's job, from [`init`] on. It needs no lock, so errors can be reported from anywhere.
pub fn job() -> Option<&'static Job> {
    JOB.get()
}

/// Joins the job and starts the engine. Every thread level is supported.
pub fn init(threads: ThreadLevel) -> Result<()> {
    let _alone = lock();
    match stage() {
        Stage::Uninitialized => {}
        Stage::Running => return Err(error!(Other, "MPI is already initialized")),
        Stage::Finalized => return Err(not_running()),
    }
    let job = match JOB.get() {
        Some(job) => job,
        None => Job::join().map(|job| JOB.get_or_init(|| job)).map_err(|cause| error!(Other, "{cause}"))?,
    };
    let settings = Settings::from_env().map_err(|cause| error!(Other, "{cause}"))?;
    let engine = Engine::new(job, &settings, threads)?;
    // SAFETY: there is no `Mpi` before the state changes, and the lock keeps out another `init`.
    unsafe { (*ENGINE.0.get()).write(engine) };
    // Release pairs with the load in `enter`.
    STATE.store(if threads == ThreadLevel::Multiple { SHARED } else { EXCLUSIVE }, Ordering::Release);
    Ok(())
}

/// Serves the other ranks until all have got here, and leaves the job.
///
/// # Safety
/// As for [`enter`].
pub unsafe fn finalize() -> Result<()> {
    // SAFETY: the caller's promise.
    let mut mpi = unsafe { enter()? };
    mpi.barrier(CommId::WORLD)?;
    STATE.store(FINALIZED, Ordering::Release);
    mpi.job.finalize();
    Ok(())
}

/// Gives access to the engine, taking its lock under [`ThreadLevel::Multiple`].
///
/// # Safety
/// The program keeps to the thread level that it asked for, and this thread has no other [`Mpi`], unless that one is
/// inside [`Mpi::unlocked`].
#[inline(always)]
pub unsafe fn enter() -> Result<Mpi> {
    // SAFETY: the caller's promise.
    unsafe { try_enter() }.ok_or_else(not_running)
}

/// [`enter`], without the reason for a failure.
///
/// # Safety
/// As for [`enter`].
#[inline(always)]
pub unsafe fn try_enter() -> Option<Mpi> {
    match STATE.load(Ordering::Acquire) {
        EXCLUSIVE => Some(Mpi::new(false)),
        SHARED => {
            lock_engine();
            Some(Mpi::new(true))
        }
        _ => None,
    }
}

/// Access for a thread that holds the lock.
fn locked() -> Mpi {
    Mpi::new(false)
}

#[inline(never)]
fn lock_engine() {
    let guard = lock();
    locked().waiters.guard = Some(guard);
}

#[inline(never)]
fn unlock_engine() {
    locked().announce();
    drop(locked().waiters.guard.take());
}

#[cold]
fn not_running() -> crate::Error {
    match stage() {
        Stage::Finalized => error!(Other, "MPI_Finalize has already been called"),
        _ => error!(Other, "MPI_Init has not been called"),
    }
}

/// What the threads that wait know of each other. One polls the transport, and the rest follow.
#[derive(Default)]
pub struct Waiters {
    pub has_poller: bool,
    followers: u32,
    /// [`Engine::events`] when they were last told.
    announced: u64,
    /// It is kept here so that an [`Mpi`] fits in a register.
    guard: Option<MutexGuard<'static, ()>>,
}

/// Access to the engine.
pub struct Mpi {
    shared: bool,
    _stays_on_its_thread: PhantomData<*mut ()>,
}

impl Mpi {
    #[inline(always)]
    fn new(shared: bool) -> Self {
        Self { shared, _stays_on_its_thread: PhantomData }
    }

    /// Whether other threads may want the engine.
    #[inline]
    pub(crate) fn is_shared(&self) -> bool {
        self.shared
    }

    /// Runs `work`, which may [`enter`] again, without holding the engine.
    #[inline]
    pub fn unlocked<T>(&mut self, work: impl FnOnce() -> T) -> T {
        let (shared, label) = (self.is_shared(), std::mem::take(&mut self.label));
        // The guard must not unlock again if `work` unwinds.
        if std::mem::take(&mut self.shared) {
            unlock_engine();
        }
        let result = work();
        if shared {
            lock_engine();
            self.shared = true;
        }
        self.label = label;
        result
    }

    /// Wakes the other waiting threads if anything that they could be waiting for has happened.
    fn announce(&mut self) {
        let engine = &mut **self;
        if std::mem::replace(&mut engine.waiters.announced, engine.events) != engine.events {
            if engine.waiters.followers > 0 {
                FOLLOWERS.notify_all();
            }
            if engine.waiters.has_poller {
                engine.transport.interrupt_sleep();
            }
        }
    }

    /// Sleeps until another thread announces something.
    pub(crate) fn follow(&mut self) {
        self.announce();
        self.waiters.followers += 1;
        let label = std::mem::take(&mut self.label);
        let guard = self.waiters.guard.take().expect("only threads that share the engine follow");
        let guard = FOLLOWERS.wait(guard).unwrap_or_else(PoisonError::into_inner);
        self.waiters.guard = Some(guard);
        self.label = label;
        self.waiters.followers -= 1;
    }
}

impl Drop for Mpi {
    #[inline(always)]
    fn drop(&mut self) {
        if self.shared {
            unlock_engine();
        }
    }
}

impl Deref for Mpi {
    type Target = Engine;

    #[inline(always)]
    fn deref(&self) -> &Engine {
        // SAFETY: `enter` saw the engine started, and its contract makes this guard the only one in use.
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
