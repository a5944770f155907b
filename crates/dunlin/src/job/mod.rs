//! Starting a job, joining it, and ending it.

#[cfg(feature = "launch")]
mod launcher;
#[cfg(feature = "launch")]
mod os;
#[cfg(feature = "launch")]
pub mod testing;

#[cfg(feature = "launch")]
pub use launcher::launch;

use crate::access::{Permit, never_unwinding};
use crate::error::Inner;
use crate::{Comm, Shared};
use dunlin_engine::{CommId, Stage, ThreadLevel};
use dunlin_trace::hook;
use std::error::Error;
use std::io::Write;

/// The exit code of a Rust program that panics.
pub const PANIC_CODE: i32 = 101;

/// Joins the job, runs `body` with the communicator of all its ranks, and waits until they have all finished.
///
/// The job is the one that `mpiexec`, `srun` or [`launch`] started; without one, the process is a job of one. A process
/// can call this once.
///
/// If `body` returns an error, or any thread panics before it returns, the whole job ends with that message, since the
/// other ranks could wait for this one for ever. The exit code is then 1 for an error and 101 for a panic. So
/// `catch_unwind` catches nothing in a job.
///
/// ```
/// let size = dunlin::run(|world| {
///     println!("rank {} of {}", world.rank(), world.size());
///     Ok(world.size())
/// });
/// assert_eq!(size, 1);
/// ```
#[track_caller]
pub fn run<T>(body: impl FnOnce(&Comm) -> Result<T, Box<dyn Error>>) -> T {
    take_part(ThreadLevel::Funneled, body)
}

/// Like [`run`], but any thread may communicate, as with `MPI_THREAD_MULTIPLE`. Each call then takes a lock.
///
/// ```
/// use dunlin::Tag;
///
/// dunlin::launch(2);
/// dunlin::run_threaded(|world| {
///     let other = 1 - world.rank();
///     std::thread::scope(|threads| {
///         for number in 0..4 {
///             threads.spawn(move || {
///                 world.send(&number, (other, Tag(number))).unwrap();
///                 assert_eq!(world.recv((other, Tag(number))), Ok(number));
///             });
///         }
///     });
///     Ok(())
/// });
/// ```
#[track_caller]
pub fn run_threaded<T>(body: impl FnOnce(Shared<'_>) -> Result<T, Box<dyn Error>>) -> T {
    // SAFETY: the engine is started for multiple threads.
    take_part(ThreadLevel::Multiple, |world| body(unsafe { Shared::new(world) }))
}

#[track_caller]
fn take_part<T>(threads: ThreadLevel, body: impl FnOnce(&Comm) -> Result<T, Box<dyn Error>>) -> T {
    let world = join(threads).unwrap_or_else(|cause| abort(1, &format!("cannot join the job: {cause}")));
    let value = never_unwinding(|| body(&world)).unwrap_or_else(|error| fail(&*error));
    let _call = hook::enter("finalize");
    #[cfg(feature = "c")]
    crate::c::finish(&world);
    // SAFETY: this thread started the engine, and is not inside it.
    unsafe { dunlin_engine::finalize() }.unwrap_or_else(|cause| fail(&cause));
    value
}

fn join(threads: ThreadLevel) -> Inner<Comm> {
    dunlin_engine::init(threads)?;
    let previous = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        previous(panic);
        if dunlin_engine::stage() == Stage::Running {
            let place = panic.location().map(|place| format!(" at {place}")).unwrap_or_default();
            abort(PANIC_CODE, &format!("panicked{place}: {}", panic.payload_as_str().unwrap_or("(no message)")));
        }
    }));
    // SAFETY: `init` succeeds once in a process, and did so on this thread.
    let permit = unsafe { Permit::new() };
    #[cfg(feature = "c")]
    crate::c::start(threads);
    permit.enter(|mpi| Comm::new(mpi, CommId::WORLD, permit))
}

fn fail(error: &dyn Error) -> ! {
    let causes: Vec<_> =
        std::iter::successors(Some(error), |error| (*error).source()).map(|it| it.to_string()).collect();
    abort(1, &causes.join(": "))
}

/// Ends the job, with `rank N: {message}` on standard error.
#[cold]
pub fn abort(code: i32, message: &str) -> ! {
    match dunlin_engine::job() {
        Some(job) => job.abort(code, message),
        None => {
            writeln!(std::io::stderr(), "{message}").ok();
            std::process::exit(code)
        }
    }
}
