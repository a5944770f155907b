//! A rank's view of its job, its settings and its machine, and the protocol that it speaks with the launcher.
//!
//! This crate is linked into users' programs, so it installs no signal handler, starts no thread and never changes the
//! environment. Under a PMIx launcher it loads the system's PMIx library, which has a thread.

pub mod diagnosis;
pub mod figures;
mod foreign;
mod job;
mod layout;
pub mod machine;
pub mod names;
mod os;
pub mod protocol;
pub mod settings;
pub mod spawn;

pub use job::{Job, JobError};
pub use os::pmix::LIBRARY as PMIX_LIBRARY;
pub use os::{place, processor_name, socket};
pub use settings::{Settings, SettingsError, TransportChoice};

#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { rng_seed, failure_persistence: None, ..Default::default() }
}
