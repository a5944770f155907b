//! Who is in a communicator, and how to address each of them.

use crate::Engine;
use crate::dynamic::Tie;
use crate::group::Group;
use dunlin_coll::{Member, Neighbors, Team};
use dunlin_transport::Peer;
use foldhash::fast::FixedState;
use std::cell::OnceCell;
use std::hash::BuildHasher;
use std::rc::{Rc, Weak};
use std::sync::Arc;

/// A group, with each member's context.
#[derive(Clone)]
pub struct Addresses {
    pub group: Group,
    /// Ranks that make and free communicators in step choose the same context, so there is seldom a list.
    context: u32,
    contexts: Option<Rc<[u32]>>,
}

impl Addresses {
    pub fn with_context(group: Group, context: u32) -> Self {
        Self { group, context, contexts: None }
    }

    pub fn new(group: Group, contexts: impl Iterator<Item = u32> + Clone) -> Self {
        let context = contexts.clone().next().unwrap_or(0);
        let differ = contexts.clone().any(|other| other != context);
        Self { group, context, contexts: differ.then(|| contexts.collect()) }
    }

    pub fn of(addresses: impl Iterator<Item = (Peer, u32)> + Clone) -> Self {
        Self::new(addresses.clone().map(|address| address.0).collect(), addresses.map(|address| address.1))
    }

    /// A rank's process, and its context.
    #[inline(always)]
    pub fn address(&self, rank: u32) -> (Peer, u32) {
        (self.group.peer(rank), self.contexts.as_ref().map_or(self.context, |contexts| contexts[rank as usize]))
    }

    pub fn addresses(&self) -> impl Iterator<Item = (Peer, u32)> + Clone {
        (0..self.group.size()).map(|rank| self.address(rank))
    }
}

/// The ranks that run a collective together.
pub struct Roster {
    pub team: Team,
    pub team_hash: u64,
    pub local: Addresses,
    pub remote: Option<Addresses>,
    /// What a profile knows it by.
    pub identity: OnceCell<u64>,
    /// Whether the local group goes first where both groups need one order. The two groups see it alike.
    pub local_is_first: bool,
    /// The members that are of other jobs.
    guests: Box<[Weak<Peer>]>,
}

impl Roster {
    /// All members get the same answer.
    pub fn spans_jobs(&self) -> bool {
        !self.guests.is_empty()
    }

    #[inline]
    pub(super) fn ties(&self) -> Vec<Tie> {
        self.guests.iter().filter_map(Weak::upgrade).collect()
    }

    pub fn targets(&self) -> &Addresses {
        self.remote.as_ref().unwrap_or(&self.local)
    }

    #[inline(always)]
    pub fn address(&self, member: Member) -> (Peer, u32) {
        match member.checked_sub(self.team.size) {
            None => self.local.address(member),
            Some(rank) => self.targets().address(rank),
        }
    }
}

impl Engine {
    /// This process is in `local`.
    pub(crate) fn roster(
        &self,
        local: Addresses,
        remote: Option<Addresses>,
        neighbors: Option<Arc<Neighbors>>,
    ) -> Rc<Roster> {
        let members = || local.group.peers().chain(remote.iter().flat_map(|far| far.group.peers()));
        let guests = self.guests_among(members());
        let (placement, ranks_per_core) = match guests[..] {
            [] => (self.placements.of(self.job, members()), self.job.ranks_per_core()),
            _ => self.place_across_jobs(members()),
        };
        let first = |side: &Addresses| self.process(side.group.peer(0));
        let local_is_first = remote.as_ref().is_none_or(|remote| first(&local) <= first(remote));
        let team = Team {
            rank: local.group.rank_of(self.me()).expect("a rank is in its own communicator"),
            size: local.group.size(),
            remote_size: remote.as_ref().map_or(0, |remote| remote.group.size()),
            placement,
            ranks_per_core,
            neighbors,
        };
        Rc::new(Roster {
            team_hash: FixedState::default().hash_one(&team),
            team,
            local,
            remote,
            identity: OnceCell::new(),
            local_is_first,
            guests,
        })
    }

    /// Both groups of an intercommunicator as one; any other roster as it is.
    pub(super) fn united(&self, roster: &Rc<Roster>) -> Rc<Roster> {
        let Some(remote) = &roster.remote else { return roster.clone() };
        let (first, second) = if roster.local_is_first { (&roster.local, remote) } else { (remote, &roster.local) };
        self.roster(Addresses::of(first.addresses().chain(second.addresses())), None, None)
    }
}
