//! One collective call, as all its ranks make it.

use super::{MAX_RANKS, MAX_STEPS, TooLarge, readers};
use crate::{Blocks, Call, Collective, Estimate, Member, Neighbors, Placement, Root, Schedule, Team, Tuning};
use std::ops::Range;
use std::sync::Arc;

/// The blocks of a `v` form.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sizes {
    Equal,
    /// From none to twice the usual size, drawn with this seed.
    Varied(u64),
}

/// Ranks are numbered through both groups of an intercommunicator.
#[derive(Clone, Debug)]
pub struct Case {
    pub collective: Collective,
    /// Each rank's node.
    pub nodes: Arc<[u32]>,
    /// Where an intercommunicator's second group begins.
    pub second_group: Option<usize>,
    pub ranks_per_core: u32,
    /// Of a block, or of the vector in a broadcast, reduce, allreduce or scan. A multiple of `unit`.
    pub bytes: usize,
    pub unit: usize,
    pub sizes: Sizes,
    pub root: usize,
    pub in_place: bool,
    /// Each rank's neighbours. Without them the ranks form a ring.
    pub topology: Option<Vec<Arc<Neighbors>>>,
}

/// One rank's arguments.
pub(super) struct Arguments {
    pub team: Team,
    pub call: Call,
    send: Vec<usize>,
    receive: Vec<usize>,
}

impl Arguments {
    fn blocks(&self) -> Blocks<'_> {
        Blocks { send: &self.send, receive: &self.receive }
    }
}

impl Case {
    /// Ranks fill each node in turn, and each has a core.
    pub fn new(collective: Collective, ranks: usize, per_node: usize, bytes: usize) -> Self {
        Self {
            collective,
            nodes: (0..ranks).map(|rank| (rank / per_node) as u32).collect(),
            second_group: None,
            ranks_per_core: 1,
            bytes,
            unit: 1,
            sizes: Sizes::Equal,
            root: 0,
            in_place: false,
            topology: None,
        }
    }

    pub fn ranks(&self) -> usize {
        self.nodes.len()
    }

    /// The model's predictions, as `rank` makes them.
    pub fn estimates(&self, rank: usize, tuning: &Tuning) -> Vec<Estimate> {
        let arguments = self.arguments(rank);
        crate::estimate(&arguments.team, &arguments.call, arguments.blocks(), tuning)
    }

    pub fn schedule(&self, rank: usize, tuning: &Tuning) -> Schedule {
        let arguments = self.arguments(rank);
        crate::plan(&arguments.team, &arguments.call, arguments.blocks(), tuning)
    }

    pub fn schedules(&self, tuning: &Tuning) -> Result<Vec<Schedule>, TooLarge> {
        if self.ranks() > MAX_RANKS {
            return Err(TooLarge);
        }
        let mut steps = 0;
        let within_limit = |rank| {
            let schedule = self.schedule(rank, tuning);
            steps += schedule
                .phases
                .iter()
                .flat_map(|phase| &phase.steps)
                .map(|step| 1 + readers(step).len() / 4)
                .sum::<usize>();
            if steps > MAX_STEPS { Err(TooLarge) } else { Ok(schedule) }
        };
        (0..self.ranks()).map(within_limit).collect()
    }

    pub(super) fn group(&self, rank: usize) -> Range<usize> {
        let second = self.second_group.unwrap_or(self.ranks());
        if rank < second { 0..second } else { second..self.ranks() }
    }

    /// The ranks that `rank` exchanges data with: the other group, if there is one.
    pub(super) fn peers(&self, rank: usize) -> Range<usize> {
        self.group(self.group(rank).end % self.ranks())
    }

    /// The rank that `rank` knows as `member`.
    pub(super) fn rank_of(&self, rank: usize, member: Member) -> usize {
        (self.group(rank).start + member as usize) % self.ranks()
    }

    fn member(&self, rank: usize, other: usize) -> Member {
        ((other + self.ranks() - self.group(rank).start) % self.ranks()) as Member
    }

    pub(super) fn neighbors(&self, rank: usize) -> Arc<Neighbors> {
        let beside = || [self.ranks() - 1, 1].map(|step| Some(((rank + step) % self.ranks()) as Member)).to_vec();
        let ring = || Arc::new(Neighbors { sources: beside(), destinations: beside(), cartesian: true });
        self.topology.as_ref().map_or_else(ring, |topology| topology[rank].clone())
    }

    /// The bytes that `from` has for `to`.
    pub(super) fn block(&self, from: usize, to: usize) -> usize {
        use Collective::*;
        let varied = |key: usize| match self.sizes {
            Sizes::Equal => self.bytes,
            Sizes::Varied(seed) => {
                let random = (seed + 1).wrapping_mul(key as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40;
                random as usize % (2 * self.bytes / self.unit + 1) * self.unit
            }
        };
        let between_groups = self.second_group.is_some();
        match self.collective {
            Barrier => 0,
            Gatherv | Allgatherv | NeighborAllgatherv => varied(from),
            Scatterv => varied(to),
            // Both groups' vectors must be equally long.
            ReduceScatter | ReduceScatterBlock if between_groups => self.bytes * self.peers(to).len(),
            ReduceScatter => varied(to),
            Alltoallv if self.in_place => varied(from * to + from + to),
            Alltoallv | NeighborAlltoallv => varied(from * self.ranks() + to),
            Allgather | Alltoall if between_groups && self.group(from).start > 0 => 2 * self.bytes,
            _ => self.bytes,
        }
    }

    pub(super) fn arguments(&self, rank: usize) -> Arguments {
        use Collective::*;
        let (collective, group, peers) = (self.collective, self.group(rank), self.peers(rank));
        let is_root = rank == self.root;
        let rooted = matches!(collective, Bcast | Gather | Gatherv | Scatter | Scatterv | Reduce);
        let has_own_block = peers.contains(&self.root);
        let in_place = self.in_place && (is_root || !rooted) && !matches!(collective, Barrier | Bcast);
        let neighbors = collective.is_neighborhood().then(|| self.neighbors(rank));

        let edge = |other: &Option<Member>| other.map_or(rank, |other| other as usize);
        let sent = || match &neighbors {
            Some(neighbors) => neighbors.destinations.iter().map(|to| self.block(rank, edge(to))).collect(),
            None => peers.clone().map(|to| self.block(rank, to)).collect(),
        };
        let received = || match &neighbors {
            Some(neighbors) => neighbors.sources.iter().map(|from| self.block(edge(from), rank)).collect(),
            None => peers.clone().map(|from| self.block(from, rank)).collect(),
        };
        let only = |present: bool, bytes| if present { bytes } else { 0 };
        let (out, back) = (self.block(rank, peers.start), self.block(peers.start, rank));
        let (send_bytes, receive_bytes) = match collective {
            Gather | Gatherv => (only(has_own_block && !in_place, out), only(is_root && collective == Gather, back)),
            Scatter | Scatterv => (only(is_root && collective == Scatter, out), only(has_own_block && !in_place, back)),
            Allgatherv | NeighborAllgatherv => (only(!in_place, out), 0),
            Alltoallv | NeighborAlltoallv | ReduceScatter => (0, 0),
            ReduceScatterBlock => (back, back),
            _ => (out, back),
        };
        let (send, receive) = match collective {
            Gatherv if is_root => (Vec::new(), received()),
            Scatterv if is_root => (sent(), Vec::new()),
            Alltoallv | NeighborAlltoallv if !in_place => (sent(), received()),
            Alltoallv | Allgatherv | NeighborAllgatherv => (Vec::new(), received()),
            ReduceScatter => (Vec::new(), group.clone().map(|to| self.block(rank, to)).collect()),
            _ => Default::default(),
        };
        let root =
            if rooted && (is_root || has_own_block) { Root::Member(self.member(rank, self.root)) } else { Root::None };
        let nodes = match group.start {
            0 => self.nodes.clone(),
            start => self.nodes[start..].iter().chain(&self.nodes[..start]).copied().collect(),
        };
        let team = Team {
            rank: self.member(rank, rank),
            size: group.len() as u32,
            remote_size: (self.ranks() - group.len()) as u32,
            placement: if nodes.iter().all(|&node| node == nodes[0]) {
                Placement::OneNode
            } else {
                Placement::Nodes(nodes)
            },
            ranks_per_core: self.ranks_per_core,
            neighbors,
        };
        Arguments {
            team,
            call: Call { collective, root, in_place, send_bytes, receive_bytes, unit: self.unit },
            send,
            receive,
        }
    }
}
