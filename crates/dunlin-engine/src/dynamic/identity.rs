//! What names a process among all jobs, and how a communicator that spans jobs is placed.

use crate::engine::network;
use crate::{Engine, Peer};
use bytemuck::{Pod, Zeroable};
use dunlin_coll::Placement;
use hashbrown::HashMap;

/// A job's id and a rank in it. All processes order these alike.
pub type Process = (u64, u32);

/// What a process says of itself. Others pass it on unchanged, so that all draw the same conclusions from it.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Identity {
    pub job: u64,
    /// Equal for processes that can pass descriptors to each other.
    pub place: u64,
    pub rank: u32,
    /// Those that its job may use on its host.
    pub processors: u32,
    ranks_per_core: u32,
    /// Not 0 if it uses the network even within a host.
    apart: u32,
}

impl Identity {
    pub fn process(&self) -> Process {
        (self.job, self.rank)
    }

    pub fn shares_memory_with(&self, other: &Self) -> bool {
        self.place == other.place && self.apart | other.apart == 0
    }
}

impl Engine {
    pub(super) fn own_identity(&self) -> Identity {
        *self.outside.guests.me.get_or_init(|| Identity {
            job: self.job.id(),
            place: dunlin_job::place(),
            rank: self.job.rank(),
            processors: self.job.usable_processors(),
            ranks_per_core: self.job.ranks_per_core(),
            apart: network::forced(&self.outside.settings).is_some().into(),
        })
    }

    /// Whether `peer` is a process of another job. Its number then means nothing to any other process.
    #[inline]
    pub fn is_guest(&self, peer: Peer) -> bool {
        peer.0 >= self.job.size()
    }

    /// The members of a communicator that spans jobs have all been at one meeting, which told each of the others.
    pub(super) fn identity(&self, peer: Peer) -> Identity {
        if self.is_guest(peer) {
            return self.guest(peer).identity;
        }
        self.outside.guests.kin.get(&peer).copied().unwrap_or(Identity { rank: peer.0, ..self.own_identity() })
    }

    pub(crate) fn process(&self, peer: Peer) -> Process {
        if self.is_guest(peer) { self.guest(peer).identity.process() } else { (self.job.id(), peer.0) }
    }

    /// Where the members of a communicator that spans jobs run, and the ranks for each core where most crowded.
    pub(crate) fn place_across_jobs(&self, members: impl Iterator<Item = Peer>) -> (Placement, u32) {
        let (mut hosts, mut numbers, mut ranks_per_core) = (HashMap::new(), HashMap::new(), 1);
        let node = |peer| {
            let member = self.identity(peer);
            let (ranks, processors) = hosts.entry(member.place).or_insert((0u32, 1));
            (*ranks, *processors) = (*ranks + 1, member.processors.max(*processors));
            ranks_per_core = member.ranks_per_core.max(ranks_per_core);
            let next = numbers.len() as u32;
            *numbers.entry((member.place, (member.apart != 0).then(|| member.process()))).or_insert(next)
        };
        let nodes = members.map(node).collect();
        let crowding = hosts.values().map(|&(ranks, processors)| ranks.div_ceil(processors));
        let placement = if numbers.len() == 1 { Placement::OneNode } else { Placement::Nodes(nodes) };
        (placement, crowding.fold(ranks_per_core, u32::max))
    }
}
