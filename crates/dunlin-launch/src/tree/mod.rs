//! The tree of supervisors that runs a job on several hosts, and what they say to each other.
//!
//! Each supervisor logs in to a few hosts and starts an agent there, which is a supervisor too. They talk over the
//! login's standard input and output, so the launcher opens no port and needs no secret of its own.

pub mod agent;
pub mod branch;
mod frame;
mod login;
pub mod trunk;

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use dunlin_trace::account::Account;
use serde::{Deserialize, Serialize};

use crate::Failure;
use crate::directory::Key;
use crate::os::streams::Terminal;
use crate::plan::{Plan, path_bytes};
use crate::roster::Rounds;
use crate::supervisor::Note;

/// What every supervisor of a job knows.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Charter {
    pub plan: Plan,
    pub id: u64,
    pub secret: [u8; 32],
    /// `None` if the job is all on the user's host.
    pub travel: Option<Travel>,
}

/// What the other hosts need from the user's.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Travel {
    #[serde(with = "path_bytes")]
    pub launcher: PathBuf,
    #[serde(with = "path_bytes")]
    pub folder: PathBuf,
    pub environment: Vec<(OsString, OsString)>,
    /// Standard output, and standard error unless it is the same file.
    pub outputs: Vec<Option<Terminal>>,
    pub ssh: Vec<OsString>,
    pub fanout: usize,
    pub host_timeout: Duration,
}

/// The nodes that one supervisor answers for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Post {
    /// `None` for a user's host that has no ranks.
    pub here: Option<u32>,
    pub below: Vec<u32>,
}

impl Post {
    /// Shares the nodes below among at most `fanout` agents. The first node is always an agent's own.
    pub fn branches(&self, fanout: usize) -> impl Iterator<Item = Post> {
        let (nodes, count) = (self.below.len(), self.below.len().min(fanout));
        let share = move |index: usize| &self.below[index * nodes / count..(index + 1) * nodes / count];
        (0..count).map(share).map(|nodes| Post { here: Some(nodes[0]), below: nodes[1..].into() })
    }
}

/// What supervisors say after an agent has its [`Charter`] and [`Post`].
#[derive(Debug, Serialize, Deserialize)]
pub enum Message {
    /// Up: every host from here down can start its ranks, and this is the most crowded one's figure.
    Ready { ranks_per_core: u32 },
    /// Down: start the ranks.
    Go { ranks_per_core: u32 },
    /// Down.
    Signal(i32),
    /// Down: kill everything.
    End,
    /// Up: every process from here down is gone, though output may still follow.
    Ended,
    /// Up.
    Fault(Failure),
    /// Up: a failure that lets the other ranks finish.
    Blemish(Failure),
    /// Up, whenever it changes.
    Rounds(Rounds),
    /// Up when a rank publishes it, and down in answer to `Want`.
    Card(Key, Vec<u8>),
    /// Up.
    Want(Key),
    /// About deadlocks and `dunlin status`.
    Inquest(Note),
    /// Up, under a profile.
    WhatTime,
    /// Down, in answer to that.
    Time(u64),
    /// Up, for each rank of a profile, with times on the receiver's clock.
    Account(Box<Account>),
}

#[cfg(test)]
mod tests {
    use super::*;

    fn depth(post: &Post, seen: &mut Vec<u32>) -> usize {
        seen.extend(post.here);
        assert!(post.branches(32).count() <= 32);
        post.branches(32).map(|branch| 1 + depth(&branch, seen)).max().unwrap_or(0)
    }

    #[test]
    fn a_thousand_hosts_are_two_logins_deep() {
        for (hosts, logins) in [(0, 0), (32, 1), (33, 2), (1056, 2), (30_000, 3)] {
            let mut seen = Vec::new();
            assert_eq!(depth(&Post { here: None, below: (0..hosts).collect() }, &mut seen), logins);
            assert!(seen.into_iter().eq(0..hosts));
        }
    }
}
