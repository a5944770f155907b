//! MPI's files.
//!
//! A [`File`] is open on all ranks of a communicator. Each rank's view maps its *view bytes*, which are the data of an
//! endless array of the filetype, to the file's bytes. An access moves a range of view bytes, alone (`independent`) or
//! through aggregators (`two_phase`).
//!
//! No rank ever writes a byte that it was not given, not even to put back what it has read.

mod access;
mod file;
mod hints;
mod independent;
mod mode;
mod name;
mod os;
mod pointers;
mod representation;
mod scratch;
mod shared;
mod team;
mod two_phase;
mod view;

pub use access::{Access, Direction, Manner, Position};
pub use file::{File, delete};
pub use hints::Hints;
pub use mode::Mode;
pub use pointers::Whence;
pub use representation::{Converter, Items, Representation};
pub use view::Displacement;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// A panic ends the job, so nothing ever sees a poisoned value.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
