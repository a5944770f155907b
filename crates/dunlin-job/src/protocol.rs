//! What a rank and its launcher say to each other.
//!
//! The rank connects to the job's socket and sends [`Hello`]. A [`Reply::Welcome`] carries two descriptors: the node's
//! memory, and a link for [`Report`]s. The launcher never writes to that link, because any event on it kills the rank.

use serde::{Deserialize, Serialize};

pub use crate::layout::Layout;
pub use crate::os::link::{Link, Listener};
pub use crate::os::{random_bytes, random_id, shared_memory};

/// Both sides must have the same.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// An abort's message is cut to this many bytes, so that sending it never waits.
pub const LONGEST_MESSAGE: usize = 16 * 1024;

/// Its encoding is the same in every version.
#[derive(Debug, Serialize, Deserialize)]
pub struct Hello {
    pub version: String,
    pub rank: u32,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Reply {
    /// It stays first, so that every version can read it.
    Refused(String),
    /// A rank started this process, which is therefore a job of its own.
    Alone,
    Welcome(Description),
}

/// What a rank knows of its job. [`Job`](crate::Job) explains the fields.
#[derive(Debug, Serialize, Deserialize)]
pub struct Description {
    pub id: u64,
    pub secret: [u8; 32],
    pub layout: Layout,
    pub appnum: u32,
    pub ranks_per_core: u32,
    pub local_ranks_per_core: u32,
    /// By rank; empty if the ranks are unbound or on several nodes.
    pub caches: Vec<u32>,
    pub profiled: bool,
    pub figures: Box<crate::figures::Measured>,
    /// The slots of the job's hosts, if the user gave any.
    pub universe: Option<u32>,
    /// The port of the job that spawned this one.
    pub parent: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Report {
    Finalize,
    /// A session has been opened after `Finalize`.
    Resume,
    /// It carries the link to the launcher of a job that the rank has spawned.
    Spawned,
    Abort {
        /// 0 if another job's failure is the cause, whose code then counts.
        code: u8,
        message: String,
    },
    /// How other ranks reach this one.
    Address(Vec<u8>),
    /// It carries a link for the answer.
    Ask(Question),
    /// It carries a link for [`Evidence`](crate::diagnosis::Evidence), on which the launcher may write.
    Line,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Question {
    /// The answer is that rank's [`Report::Address`], once there is one.
    Address { rank: u32 },
    /// The answer is the node's name.
    Host { node: u32 },
    /// The answer is the [`Slots`](crate::spawn::Slots) for spawned ranks.
    Slots,
    /// The answer carries the file in which the rank is to record its profile.
    Recording,
}

/// The exit code for a failure with `code`: its low byte, or 1 where that would read as success.
pub fn failure_code(code: i32) -> u8 {
    (code as u8).max(1)
}

#[cfg(test)]
mod tests {
    use std::os::fd::AsFd;

    use super::*;

    #[test]
    fn a_failure_never_exits_with_zero() {
        assert_eq!([0, 256, 7, -1].map(failure_code), [1, 1, 7, 255]);
    }

    #[test]
    fn messages_and_descriptors_cross_a_link() {
        let job = random_id().unwrap();
        let listener = Listener::bind(job).unwrap();
        let rank = Link::connect(job).unwrap();
        let launcher = listener.accept().unwrap().unwrap();
        assert_eq!(launcher.peer().unwrap(), Some(std::process::id()));
        launcher.send(&Reply::Refused("no".repeat(5000)), &[shared_memory().unwrap().as_fd()]).unwrap();
        drop(launcher);
        let (reply, descriptors) = rank.receive::<Reply>().unwrap().unwrap();
        assert!(matches!(reply, Reply::Refused(reason) if reason.len() == 10_000));
        assert_eq!(descriptors.len(), 1);
        assert!(rank.receive::<Reply>().unwrap().is_none());
    }
}
