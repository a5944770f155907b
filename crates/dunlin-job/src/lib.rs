//! A rank's view of its job, its settings and its machine, and the protocol that it speaks with the launcher.
//!
//! This crate is linked into users' programs, so it installs no signal handler, starts no thread and never changes the
//! environment.

mod foreign;
mod job;
pub mod machine;
mod os;
pub mod protocol;
pub mod settings;

pub use job::{Job, JobError};
pub use os::processor_name;
pub use settings::{Settings, SettingsError};
