//! Which node each member of a team is on, as far as collectives are concerned.

use dunlin_coll::Placement;
use dunlin_job::Job;
use dunlin_transport::Peer;
use std::cell::RefCell;
use std::collections::VecDeque;
use std::sync::Arc;

pub struct Placements {
    /// The network joins all ranks, so each counts as a node.
    apart: bool,
    /// Communicators that are placed alike share a list, and so the planner's work on it.
    recent: RefCell<VecDeque<Arc<[u32]>>>,
}

impl Placements {
    const RECENT: usize = 8;

    pub fn new(apart: bool) -> Self {
        Self { apart, recent: RefCell::default() }
    }

    pub fn of(&self, job: &Job, members: impl Iterator<Item = Peer>) -> Placement {
        if !self.apart && job.nodes() == 1 {
            return Placement::OneNode;
        }
        let nodes: Vec<_> = members.map(|peer| if self.apart { peer.0 } else { job.node_of(peer.0) }).collect();
        if nodes.iter().all(|&node| node == nodes[0]) {
            return Placement::OneNode;
        }
        let mut recent = self.recent.borrow_mut();
        let known = recent.iter().position(|list| **list == *nodes).and_then(|place| recent.remove(place));
        recent.push_front(known.unwrap_or_else(|| nodes.into()));
        recent.truncate(Self::RECENT);
        Placement::Nodes(recent[0].clone())
    }
}
