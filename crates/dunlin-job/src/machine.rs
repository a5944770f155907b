//! The processors that a job may use.

pub use crate::os::cgroup::processor_quota;
pub use crate::os::topology::{Level, Topology, Unit, allowed_processors};
