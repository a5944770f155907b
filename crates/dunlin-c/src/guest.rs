//! For a Rust program that has started the engine itself, and has C code in it.

use crate::abi::{Abi, Mpich};
use crate::api::{clear_predefined, note_start};
use crate::args::{Comm, Handle};
use crate::fault::Result;
use crate::objects::comms::{register, state_of};
use crate::objects::handlers::Handler;
use dunlin_engine::{CommId, ThreadLevel};
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;

/// Does the C side's part of `MPI_Init`, on the thread that started the engine.
pub fn started(threads: ThreadLevel) {
    note_start(threads as usize);
}

/// A communicator's handle in MPICH's ABI.
///
/// # Safety
/// This thread may enter the engine.
pub unsafe fn lend(id: CommId) -> i32 {
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _alone = ONE_AT_A_TIME.lock();
    if !state_of(id.into()).is_ok_and(|state| !state.freed.load(Relaxed)) {
        register(id, Handler::FATAL);
    }
    Comm::from(id).export(Mpich::DIALECT) as i32
}

/// Does the C side's part of `MPI_Comm_free`, if the communicator was lent.
///
/// # Safety
/// As for [`lend`].
pub unsafe fn withdraw(id: CommId) -> Result<(), String> {
    let Ok(state) = state_of(id.into()) else { return Ok(()) };
    let cleared = state.attributes.clear(Comm::from(id));
    state.freed.store(true, Relaxed);
    cleared.map_err(|_| "a C library's callback failed as its communicator was dropped".into())
}

/// Does the C side's part of `MPI_Finalize`.
///
/// # Safety
/// As for [`lend`].
pub unsafe fn finishing() -> Result<(), String> {
    clear_predefined().map_err(|_| "a C library's callback failed as the job ended".into())
}
