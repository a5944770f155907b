//! The meaning of MPI: matching, protocols, requests, progress, communicators and running schedules.
//!
//! [`init`] or [`open_session`] starts the process's one [`Engine`], and [`enter`] gives access to it. Calls that may wait are methods of
//! the [`Mpi`] guard; the others are methods of the engine, which the guard dereferences to.
//!
//! A function that takes a buffer is `unsafe`: the memory must stay valid, and as MPI requires untouched, until the
//! operation completes.
//!
//! A `try_` function is a short way for the common case: contiguous bytes and good arguments. When it gives `None` it
//! has changed nothing, and the caller takes the general way, which also explains errors.

mod access;
pub mod check;
mod collective;
mod comm;
mod dynamic;
mod engine;
mod error;
pub mod group;
mod matching;
mod memory;
mod p2p;
mod progress;
mod protocol;
mod request;
mod slab;
mod span;
mod task;
pub mod tools;
pub mod topology;
mod trace;
pub mod window;
mod witness;

pub use access::{Mpi, SessionId, Stage, ThreadLevel, close_session, enter, finalize, init, inspect, job};
pub use access::{open_session, stage, try_enter, world_stage};
pub use collective::{CollectiveCall, Data, PlainCall, Reduction, Roles, RootArg, Series, UserOp};
pub use comm::{CommId, ProcessSet, Resource};
pub use dunlin_coll::Collective;
pub use dunlin_transport::Peer;
pub use dynamic::{Program, Spawned};
pub use engine::Engine;
pub use error::{Error, ErrorClass, Result};
pub use memory::Block;
pub use p2p::{Holder, MessageId, Mode, Party, TAG_UB, Tag};
pub use protocol::Label;
pub use request::{RequestId, RequestState, Status};
pub use task::completion;
