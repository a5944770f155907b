//! Starting and ending: `MPI_Init` and each session are users of the one engine.
//!
//! The first user joins the job and builds the engine. When the last has gone, the engine *rests*: the process may exit,
//! or a new session may take the engine up as it is. So the network is closed only when the process exits.

use super::{ENGINE, Mpi, enter, os};
use crate::request::{Owner, Request, Work};
use crate::{Engine, Error, Holder, Result, error};
use dunlin_job::Job;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32};
use std::sync::{Once, OnceLock};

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

/// An open session. No two of a process are equal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SessionId(u64);

// These change only under the engine's lock, and are read without it.
static JOB: OnceLock<Job> = OnceLock::new();
static IS_BUILT: AtomicBool = AtomicBool::new(false);
static USERS: AtomicU32 = AtomicU32::new(0);
/// A [`Stage`].
static WORLD: AtomicU8 = AtomicU8::new(Stage::Uninitialized as u8);
/// The process whose exit is awaited, or 0. A child of `fork` inherits the handler, but must leave the network alone.
static EXITING_PROCESS: AtomicU32 = AtomicU32::new(0);

pub struct Life {
    /// The most that any user has been given.
    threads: ThreadLevel,
    sessions: u64,
    can_fence: bool,
    /// The process is exiting, and has closed the network.
    is_over: bool,
}

impl Life {
    pub fn new() -> Self {
        Self { threads: ThreadLevel::Single, sessions: 0, can_fence: os::can_fence_all_threads(), is_over: false }
    }

    /// Without the kernel's fence, the bias passes safely only between threads that the program keeps apart.
    pub fn allows_bias(&self) -> bool {
        is_running() && (self.can_fence || self.threads < ThreadLevel::Multiple)
    }
}

#[inline]
pub(super) fn is_running() -> bool {
    USERS.load(Acquire) > 0
}

pub(super) fn is_built() -> bool {
    IS_BUILT.load(Acquire)
}

/// What `MPI_Init` and `MPI_Finalize` have done, whatever the sessions.
pub fn world_stage() -> Stage {
    [Stage::Uninitialized, Stage::Running, Stage::Finalized][usize::from(WORLD.load(Acquire))]
}

/// Like [`world_stage`], but `Running` also while a session is open.
pub fn stage() -> Stage {
    if is_running() { Stage::Running } else { world_stage() }
}

/// This process's job, once it has joined. It needs no lock, so errors can be reported from anywhere.
pub fn job() -> Option<&'static Job> {
    JOB.get()
}

#[cold]
pub(crate) fn not_running() -> Error {
    match world_stage() {
        Stage::Finalized => error!(Other, "MPI_Finalize has already been called"),
        _ if is_built() && !is_running() => error!(Other, "MPI_Init has not been called, and no session is open"),
        _ => error!(Other, "MPI_Init has not been called"),
    }
}

/// Adds a user. `mpi` holds the lock, though there may be no engine yet.
fn add_user(mpi: &mut Mpi, threads: ThreadLevel) -> Result<()> {
    if !is_built() {
        let job = match JOB.get() {
            Some(job) => job,
            None => Job::join().map(|job| JOB.get_or_init(|| job)).map_err(|cause| error!(Other, "{cause}"))?,
        };
        let settings = crate::tools::fix_settings()?;
        let engine = Engine::new(job, &settings)?;
        // SAFETY: this thread holds the lock, and nothing refers to the engine yet.
        unsafe { (*ENGINE.0.get()).write(engine) };
        IS_BUILT.store(true, Release);
        mpi.offer_predefined_comms(false);
    } else if mpi.life.is_over {
        return Err(error!(Other, "the process is exiting, and has left its job"));
    } else if !is_running() {
        mpi.job.resume();
        dunlin_trace::record::resume();
        mpi.transport.come_back();
    }
    mpi.life.threads = mpi.life.threads.max(threads);
    USERS.fetch_add(1, Release);
    Ok(())
}

fn remove_user(mpi: &mut Mpi) {
    if USERS.fetch_sub(1, Release) == 1 {
        mpi.outlast_offspring();
        dunlin_trace::record::finish();
        mpi.job.finalize();
        if EXITING_PROCESS.swap(std::process::id(), Relaxed) == 0 {
            os::at_exit(leave_job);
        }
    }
}

fn leave_launcher(job: &Job) {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| job.leave());
}

extern "C" fn leave_job() {
    if EXITING_PROCESS.swap(0, Relaxed) == std::process::id() && !is_running() {
        let mut mpi = Mpi::by_mutex();
        if !is_running() {
            mpi.life.is_over = true;
            mpi.transport.close();
            leave_launcher(mpi.job);
        }
    }
}

/// `MPI_Init`. Every thread level is supported.
pub fn init(threads: ThreadLevel) -> Result<()> {
    let mut mpi = Mpi::by_mutex();
    match world_stage() {
        Stage::Uninitialized => add_user(&mut mpi, threads)?,
        Stage::Running => return Err(error!(Other, "MPI is already initialized")),
        Stage::Finalized => return Err(not_running()),
    }
    mpi.offer_predefined_comms(true);
    WORLD.store(Stage::Running as u8, Release);
    mpi.meet_parent()
}

/// `MPI_Finalize`: serves the other ranks until all have got here.
///
/// # Safety
/// As for [`enter`].
pub unsafe fn finalize() -> Result<()> {
    // SAFETY: the caller's promise.
    let mut mpi = unsafe { enter()? };
    if USERS.load(Relaxed) == 1 {
        mpi.leave_other_jobs();
    }
    mpi.transport.finish_connecting();
    mpi.last_barrier()?;
    let agreement = mpi.check_leftovers();
    mpi.report_lost_messages();
    drop(mpi);
    let mut mpi = Mpi::by_mutex();
    mpi.offer_predefined_comms(false);
    WORLD.store(Stage::Finalized as u8, Release);
    mpi.transport.take_leave(true);
    remove_user(&mut mpi);
    if is_running() {
        mpi.transport.come_back();
    } else if mpi.transport.medium().is_none() {
        // A later session would need nothing more of the launcher.
        leave_launcher(mpi.job);
    }
    agreement
}

/// `MPI_Session_init`. Any thread may call it at any time, and it waits for no other rank.
pub fn open_session() -> Result<SessionId> {
    let mut mpi = Mpi::by_mutex();
    // Whatever level each session asks for, different threads may use different sessions.
    add_user(&mut mpi, ThreadLevel::Multiple)?;
    mpi.life.sessions += 1;
    Ok(SessionId(mpi.life.sessions))
}

/// `MPI_Session_finalize`. It waits only for the transfers that the program has let go of.
///
/// # Safety
/// As for [`enter`], and the session is open.
pub unsafe fn close_session(session: SessionId) -> Result<()> {
    // SAFETY: the caller's promise.
    let mut mpi = unsafe { enter()? };
    mpi.detach_buffer(Holder::Session(session))?;
    if USERS.load(Relaxed) == 1 {
        mpi.finish_abandoned_transfers();
        mpi.leave_other_jobs();
    }
    drop(mpi);
    // No thread may have the bias while the engine rests.
    let mut mpi = Mpi::by_mutex();
    if USERS.load(Relaxed) == 1 {
        mpi.transport.finish_connecting();
        mpi.transport.take_leave(false);
    }
    remove_user(&mut mpi);
    Ok(())
}

impl Mpi {
    fn finish_abandoned_transfers(&mut self) {
        let is_abandoned = |request: &Request| {
            matches!(request.owner, Owner::Nobody | Owner::AttachedBuffer)
                && matches!(request.work, Work::Send(_) | Work::Matched)
        };
        let mut left: Vec<_> =
            self.requests.iter().filter(|entry| is_abandoned(entry.1)).map(|entry| entry.0).collect();
        self.block_on(true, |engine| {
            while left.pop_if(|id| !engine.requests.get(*id).is_some_and(is_abandoned)).is_some() {}
            left.is_empty() && engine.backlog.is_empty()
        });
    }
}

impl Engine {
    /// The highest level that `MPI_Init` or a session allows.
    pub fn thread_level(&self) -> ThreadLevel {
        self.life.threads
    }
}
