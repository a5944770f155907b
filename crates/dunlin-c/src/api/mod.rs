//! The body of each function, named as in C without `MPI_`, in a file for each chapter of the standard.
//!
//! A body takes the function's arguments in order, and returns those that it only writes. A hot body is
//! inlined into its shim, where the ABI is a constant; but not in a debug build, which then compiles it only once.

#![allow(clippy::too_many_arguments, reason = "they are the standard's")]

mod attributes;
mod collectives;
mod communicators;
mod completion;
mod converters;
mod datatypes;
mod decoding;
mod environment;
mod errors;
mod file_access;
mod files;
mod fortran;
mod generalized;
mod groups;
mod hardware;
mod info;
mod memory;
mod one_sided;
mod operations;
mod p2p;
mod packing;
mod partitioned;
mod processes;
pub mod quick;
mod sessions;
mod statuses;
mod tools;
mod topologies;
mod windows;

pub use {attributes::*, collectives::*, communicators::*, completion::*, converters::*, datatypes::*, decoding::*};
pub use {environment::*, errors::*, generalized::*, groups::*, info::*, memory::*, operations::*, p2p::*};
pub use {file_access::*, fortran::*, hardware::*, one_sided::*, topologies::*, windows::*};
pub use {files::*, packing::*, partitioned::*, processes::*, sessions::*, statuses::*, tools::*};

use crate::args::Info;
use crate::fault::Result;
use dunlin_engine::{Mpi, Stage, stage};

/// Which form of a collective was called.
#[derive(Clone, Copy)]
pub enum Form {
    Blocking,
    Nonblocking,
    Persistent(Info),
}

/// Whether the `_c` form was called.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Width {
    Int,
    Large,
}

/// Gives access to the engine. A body must let go of it before it enters again or runs the program's code.
#[inline(always)]
pub fn enter() -> Result<Mpi> {
    // SAFETY: the C caller keeps to its thread level, and bodies keep to the rule above.
    Ok(unsafe { dunlin_engine::enter() }?)
}

/// Refuses a call before `MPI_Init` or after `MPI_Finalize`, for bodies that do not otherwise need the engine.
pub fn check_running() -> Result<()> {
    if stage() == Stage::Running { Ok(()) } else { enter().map(drop) }
}
