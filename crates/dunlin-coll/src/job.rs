//! One rank's call, as the algorithms see it.

use crate::builder::{RECEIVE, SEND};
use crate::model::Model;
use crate::shape::{Layout, Members, Nodes};
use crate::{Blocks, Call, Collective, Figures, Place, Root, Team};

/// The block size assumed where a rank knows only its own.
const UNKNOWN_BYTES: usize = 1024;

pub(crate) struct Job<'a> {
    pub team: &'a Team,
    pub call: &'a Call,
    pub blocks: Blocks<'a>,
    pub nodes: &'a Nodes,
    pub model: Model<'a>,
    pub rank: usize,
    pub size: usize,
    /// 0 where there is none.
    pub root: usize,
}

impl<'a> Job<'a> {
    pub fn new(team: &'a Team, call: &'a Call, blocks: Blocks<'a>, nodes: &'a Nodes, figures: &'a Figures) -> Self {
        use Collective::*;
        let (rank, size) = (team.rank as usize, team.size as usize);
        let root = if let Root::Member(root) = call.root { root as usize } else { 0 };
        let bytes = match call.collective {
            Barrier => 0,
            Gather | Scatter if (rank == root) == (call.collective == Gather) => call.receive_bytes,
            Gather | Scatter => call.send_bytes,
            Allgather | Alltoall | ReduceScatterBlock => call.receive_bytes,
            Allgatherv | ReduceScatter => blocks.receive.iter().sum::<usize>().div_ceil(size),
            Bcast | Reduce | Allreduce | Scan | Exscan => call.send_bytes.max(call.receive_bytes),
            Gatherv | Scatterv | Alltoallv => UNKNOWN_BYTES,
            NeighborAllgather | NeighborAllgatherv | NeighborAlltoall | NeighborAlltoallv => UNKNOWN_BYTES,
        };
        let (ranks_per_core, unit) = (team.ranks_per_core as usize, call.unit.max(1));
        let model = Model { collective: call.collective, figures, nodes, ranks: size, ranks_per_core, bytes, unit };
        Self { team, call, blocks, nodes, model, rank, size, root }
    }

    pub fn everyone(&self) -> Members<impl Fn(usize) -> usize + use<>> {
        Members { size: self.size, me: self.rank, rank: |index| index }
    }

    /// Where this rank's input begins.
    pub fn input(&self) -> Place {
        if self.call.in_place { RECEIVE } else { SEND }
    }

    pub fn sent(&self) -> Layout {
        Layout::new(self.call.send_bytes, self.blocks.send)
    }

    pub fn received(&self) -> Layout {
        Layout::new(self.call.receive_bytes, self.blocks.receive)
    }
}
