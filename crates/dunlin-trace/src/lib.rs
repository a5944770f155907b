//! Knows which MPI call a thread is in and where the program made it, and records calls for a profile.
//!
//! Every entry point passes through the [`hook`], which does nothing until it is turned on. Under a profile each thread
//! then writes its [`record`] into memory that the launcher also holds, in the form that [`format`] gives. The
//! launcher makes an [`account`] of it.

pub mod account;
#[doc(hidden)]
pub mod cpu;
pub mod format;
pub mod hook;
mod os;
mod place;
pub mod record;
pub mod stack;

pub use os::{Clock, Mapping};
pub use place::{Line, Place};
