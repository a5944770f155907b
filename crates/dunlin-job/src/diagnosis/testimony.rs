//! What a rank says of itself.

use std::iter::Sum;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Finding, Scene, Site, Terms};

/// What a rank sends on its line to the launcher. The launcher sends only the numbers of inquiries.
#[derive(Debug, Serialize, Deserialize)]
pub enum Evidence {
    /// Whenever it changes.
    Standstill(Option<Standstill>),
    Finding(Finding),
    Testimony {
        inquiry: u32,
        site: Site,
        testimony: Box<Testimony>,
    },
}

/// The state of ranks that can do nothing until a frame comes. Those of several ranks add up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Standstill {
    /// It grows whenever anything happens.
    pub changes: u64,
    /// What was sent less what was received, each link with a weight of its own. It wraps.
    pub balance: u64,
}

impl Sum for Standstill {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |sum, next| Self {
            changes: sum.changes + next.changes,
            balance: sum.balance.wrapping_add(next.balance),
        })
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Testimony {
    pub standstill: Option<Standstill>,
    /// `None` in a call that only tests.
    pub waited: Option<Duration>,
    /// The first few things that the call waits for, and how many others there are.
    pub waits: Vec<Wait>,
    pub more_waits: usize,
    /// Other threads that wait in MPI.
    pub other_threads: usize,
    /// Of the messages that no receive has taken, the one that comes nearest to what is wanted.
    pub unreceived: Option<Message>,
    /// A mismatch in a collective that no call has returned yet.
    pub disagreement: Option<String>,
    /// Under `--check` a standard send waits for its receive.
    pub is_checked: bool,
}

/// A testimony, with its place looked up.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Account {
    pub rank: u32,
    pub scene: Scene,
    pub testimony: Testimony,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Wait {
    Receive(Message),
    Send(Message),
    Collective {
        comm: Comm,
        /// Says which of the communicator's collectives it is.
        tag: i32,
        title: String,
        terms: Terms,
        /// The world ranks whose next step it waits for.
        peers: Vec<u32>,
    },
    /// As in `for a lock at rank 3 on the window`.
    Other {
        what: String,
        comm: Comm,
        peer: Option<Member>,
    },
}

/// An envelope. `None` is a wildcard.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Message {
    pub comm: Comm,
    pub peer: Option<Member>,
    pub tag: Option<i32>,
}

impl Message {
    /// In how many of communicator, sender and tag this message misses what is `wanted`.
    pub fn distance(&self, wanted: &Message) -> usize {
        self.misses(wanted).into_iter().filter(|&misses| misses).count()
    }

    pub(super) fn misses(&self, wanted: &Message) -> [bool; 3] {
        let world = |message: &Message| message.peer.map(|peer| peer.world);
        [
            self.comm.id != wanted.comm.id,
            wanted.peer.is_some() && world(self) != world(wanted),
            wanted.tag.is_some() && self.tag != wanted.tag,
        ]
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Comm {
    /// The same on all its ranks: its first process, and that one's context.
    pub id: (u32, u32),
    pub title: String,
}

/// A rank of a communicator.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Member {
    pub rank: u32,
    /// `None` for a process of another job.
    pub world: Option<u32>,
}
