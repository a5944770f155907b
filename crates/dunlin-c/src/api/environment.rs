//! Starting and ending, and what a process can ask about its surroundings.

use super::enter;
use super::info::{Pairs, new_info};
use crate::abi::{Dialect, Family};
use crate::args::{Address, Choice, Comm, Constant, Info, Keyval, Text};
use crate::constants::{mpich, standard};
use crate::fault::{self, Result};
use crate::objects::codes;
use crate::objects::comms::{register, state_of};
use crate::objects::handlers::{Action, Handler};
use crate::os;
use dunlin_engine::{CommId, Stage, TAG_UB, ThreadLevel, job, world_stage};
use std::ffi::OsString;
use std::io::Write;
use std::os::unix::ffi::OsStringExt;
use std::sync::OnceLock;
use std::sync::atomic::AtomicI32;

pub use os::{time as wtime, time_resolution as wtick};

/// The exit code of a Rust program that panics.
const PANIC_CODE: i32 = 101;

pub(super) const THREAD_LEVELS: [(i32, ThreadLevel); 4] = [
    (standard::THREAD_SINGLE, ThreadLevel::Single),
    (standard::THREAD_FUNNELED, ThreadLevel::Funneled),
    (standard::THREAD_SERIALIZED, ThreadLevel::Serialized),
    (standard::THREAD_MULTIPLE, ThreadLevel::Multiple),
];

/// The thread that started MPI, and its place in [`THREAD_LEVELS`].
static STARTED: OnceLock<(libc::pthread_t, usize)> = OnceLock::new();

pub(super) fn thread_level_name(level: ThreadLevel) -> String {
    format!("MPI_THREAD_{level:?}").to_uppercase()
}

/// What comes before the engine first starts, whether for `MPI_Init` or for a session.
pub(super) fn prepare_process() -> Result<()> {
    if job().is_some() {
        return Ok(());
    }
    std::panic::set_hook(Box::new(|panic| fault::abort(PANIC_CODE, &format!("a fault in Dunlin: {panic}"))));
    crate::alone::check()
}

fn start(required: i32) -> Result<()> {
    prepare_process()?;
    let level = THREAD_LEVELS.iter().position(|level| level.0 == required).expect("every level is listed");
    dunlin_engine::init(THREAD_LEVELS[level].1)?;
    note_start(level);
    Ok(())
}

pub fn note_start(level: usize) {
    STARTED.get_or_init(|| (os::thread_id(), level));
    for id in [CommId::WORLD, CommId::SELF] {
        register(id, Handler::initial().0);
    }
}

pub fn init(_argc: Address, _argv: Address) -> Result<()> {
    start(standard::THREAD_SINGLE)
}

pub fn init_thread(_argc: Address, _argv: Address, required: Choice) -> Result<Constant> {
    start(required.among(Family::Thread, "an MPI_THREAD_ constant")?)?;
    query_thread()
}

pub fn query_thread() -> Result<Constant> {
    let of_sessions = enter()?.thread_level() as usize;
    Ok(Constant(Family::Thread, THREAD_LEVELS[STARTED.get().map_or(of_sessions, |started| started.1)].0))
}

pub fn is_thread_main() -> Result<bool> {
    enter().map(|_| STARTED.get().is_some_and(|started| started.0 == os::thread_id()))
}

pub fn initialized() -> Result<bool> {
    Ok(world_stage() != Stage::Uninitialized)
}

pub fn finalized() -> Result<bool> {
    Ok(world_stage() == Stage::Finalized)
}

/// Libraries clean up in these callbacks, while all of MPI still works.
pub fn clear_predefined() -> Result<()> {
    [Comm::SELF, Comm::WORLD].into_iter().try_for_each(|comm| state_of(comm)?.attributes.clear(comm))
}

pub fn finalize() -> Result<()> {
    clear_predefined()?;
    let returns_errors = |comm| state_of(comm).is_ok_and(|state| matches!(state.handler().action(), Action::Return));
    let is_unheard = [Comm::SELF, Comm::WORLD].into_iter().any(returns_errors);
    // SAFETY: this thread holds no guard, and the C caller's other threads have finished with MPI.
    let outcome = unsafe { dunlin_engine::finalize() };
    // Hardly a program looks at this call's code, and the error says that its results may be wrong.
    if let (Err(error), Some(job), true) = (&outcome, job(), is_unheard) {
        std::io::stderr().write_all(format!("rank {}: MPI_Finalize: {error}\n", job.rank()).as_bytes()).ok();
    }
    Ok(outcome?)
}

pub fn abort(_: Comm, code: i32) -> Result<()> {
    fault::abort(code, &format!("MPI_Abort was called with error code {code}"))
}

/// Profiling tools replace this function; the standard has the library's own do nothing.
pub fn pcontrol(_level: i32) -> Result<()> {
    Ok(())
}

pub fn get_version() -> Result<(i32, i32)> {
    Ok((standard::VERSION, standard::SUBVERSION))
}

pub fn get_library_version(version: Text) -> Result<i32> {
    version.write(concat!("Dunlin ", env!("CARGO_PKG_VERSION")), standard::MAX_LIBRARY_VERSION_STRING)
}

pub fn get_processor_name(name: Text) -> Result<i32> {
    name.write(dunlin_job::processor_name(), mpich::MAX_PROCESSOR_NAME)
}

pub fn abi_get_version(abi: &Dialect) -> Result<(i32, i32)> {
    Ok(abi.version.unwrap_or((-1, -1)))
}

pub fn abi_get_info() -> Result<Info> {
    new_info(["mpi_aint_size", "mpi_count_size", "mpi_offset_size"].map(|key| (key, size_of::<i64>().to_string())))
}

pub(super) fn memory_kinds() -> (&'static str, String) {
    ("mpi_memory_alloc_kinds", "mpi,system".to_owned())
}

/// What `MPI_INFO_ENV` holds. A value that is unknown or too long is left out.
pub(super) fn description(with_job: bool) -> Pairs {
    let mut words = std::env::args_os().map(OsString::into_vec);
    let (kinds_key, kinds) = memory_kinds();
    let level = STARTED.get().map(|started| thread_level_name(THREAD_LEVELS[started.1].1));
    let pairs = [
        ("command", words.next()),
        ("argv", Some(words.collect::<Vec<_>>().join(&b' '))),
        ("maxprocs", job().filter(|_| with_job).map(|job| job.size().to_string().into())),
        ("host", Some(dunlin_job::processor_name().into())),
        ("arch", Some(std::env::consts::ARCH.into())),
        ("wdir", std::env::current_dir().ok().map(|folder| folder.into_os_string().into_vec())),
        ("thread_level", level.filter(|_| with_job).map(Vec::from)),
        ("mpi_initial_errhandler", Some(Handler::initial().1.into())),
        (kinds_key, Some(kinds.into())),
    ];
    let fits = |value: &Vec<u8>| (1..=standard::MAX_INFO_VAL as usize).contains(&value.len());
    pairs.into_iter().filter_map(|(key, value)| Some((key.into(), value.filter(fits)?))).collect()
}

/// If the key is predefined: the address of its `int`, unless it has no value.
pub(super) fn predefined_attribute(abi: &Dialect, keyval: Keyval) -> Option<Option<usize>> {
    static VALUES: OnceLock<[AtomicI32; 5]> = OnceLock::new();
    static UNIVERSE: OnceLock<AtomicI32> = OnceLock::new();
    let values = || [TAG_UB, abi.any_source, abi.proc_null, 0, job().map_or(0, |job| job.appnum() as i32)];
    let [tag_ub, io, host, wtime_is_global, appnum] = VALUES.get_or_init(|| values().map(AtomicI32::new));
    let value = match keyval {
        Keyval::TAG_UB => tag_ub,
        Keyval::IO => io,
        Keyval::HOST => host,
        Keyval::WTIME_IS_GLOBAL => wtime_is_global,
        Keyval::APPNUM => appnum,
        Keyval::LASTUSEDCODE => codes::last_class(abi),
        Keyval::UNIVERSE_SIZE => UNIVERSE.get_or_init(|| enter().map_or(1, |mpi| mpi.universe_size() as i32).into()),
        _ => return None,
    };
    Some(Some(value.as_ptr().expose_provenance()))
}
