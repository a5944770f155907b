//! The meaning of MPI: matching, requests, progress and communicators.

mod error;

pub use error::{Error, ErrorClass, Result};
