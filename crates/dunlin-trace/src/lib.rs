//! Knows which MPI call a thread is in and where the program made it.
//!
//! Every entry point passes through the [`hook`], which does nothing until it is turned on.

#[doc(hidden)]
pub mod cpu;
pub mod hook;
mod os;
mod place;

pub use place::{Line, Place};
