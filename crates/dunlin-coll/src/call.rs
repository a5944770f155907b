//! What a schedule is made from: who takes part, and what they were asked to do.

use crate::Member;
use std::sync::Arc;

/// The collective operations. The `w` forms are `v` forms here, since schedules count packed bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Collective {
    Barrier,
    Bcast,
    Gather,
    Gatherv,
    Scatter,
    Scatterv,
    Allgather,
    Allgatherv,
    Alltoall,
    Alltoallv,
    Reduce,
    Allreduce,
    ReduceScatterBlock,
    ReduceScatter,
    Scan,
    Exscan,
    NeighborAllgather,
    NeighborAllgatherv,
    NeighborAlltoall,
    NeighborAlltoallv,
}

/// The root argument of a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Root {
    /// No root; or, on an intercommunicator, a bystander in the root's group (`MPI_PROC_NULL`).
    None,
    /// On an intercommunicator this is the rank itself (`MPI_ROOT`) or a member of the remote group.
    Member(Member),
}

/// One rank's arguments, apart from the lists of a `v` form.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Call {
    pub collective: Collective,
    pub root: Root,
    /// This rank passed `MPI_IN_PLACE`. Its input is then in the receive area, where the standard puts it; but the
    /// root of a scatter has only a send area, and keeps its block there.
    pub in_place: bool,
    /// Bytes of one block that this rank sends, or of the whole vector in a broadcast, reduce, allreduce or scan.
    /// 0 where it sends none, or where [`Blocks::send`] gives the sizes.
    pub send_bytes: usize,
    /// Bytes of one block that this rank receives; equal to `send_bytes` in a broadcast, in any reduction but
    /// `ReduceScatter`, and in place. 0 where it receives none, or where [`Blocks::receive`] gives the sizes.
    pub receive_bytes: usize,
    /// Bytes of one element of a reduction, which no step may split. 1 otherwise.
    pub unit: usize,
}

/// The block sizes of a `v` form, in bytes, by rank or by neighbour. A list that the call lacks on this rank is empty.
/// `ReduceScatter` has `receive`, by local rank; an in-place `Alltoallv` has only `receive`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Blocks<'a> {
    pub send: &'a [usize],
    pub receive: &'a [usize],
}

/// Where a team's members run.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Placement {
    OneNode,
    /// A node number for each member. Only equality between the numbers matters.
    Nodes(Arc<[u32]>),
}

/// A rank's neighbours in a topology, in the order of its buffers' blocks. `None` is `MPI_PROC_NULL`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Neighbors {
    pub sources: Vec<Option<Member>>,
    pub destinations: Vec<Option<Member>>,
    /// Blocks come in (lower, upper) pairs by dimension, and what is sent down arrives from above, even where both
    /// neighbours are one rank.
    pub cartesian: bool,
}

/// The ranks of a communicator, as one of them sees it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Team {
    pub rank: Member,
    /// Members of the local group.
    pub size: u32,
    /// Members of an intercommunicator's remote group; otherwise 0.
    pub remote_size: u32,
    pub placement: Placement,
    /// Ranks for each core, rounded up, on the job's most crowded node. Above 1, a wait costs a context switch.
    pub ranks_per_core: u32,
    pub neighbors: Option<Arc<Neighbors>>,
}

impl Collective {
    /// Every collective, in the order of declaration.
    pub const ALL: [Self; 20] = [
        Self::Barrier,
        Self::Bcast,
        Self::Gather,
        Self::Gatherv,
        Self::Scatter,
        Self::Scatterv,
        Self::Allgather,
        Self::Allgatherv,
        Self::Alltoall,
        Self::Alltoallv,
        Self::Reduce,
        Self::Allreduce,
        Self::ReduceScatterBlock,
        Self::ReduceScatter,
        Self::Scan,
        Self::Exscan,
        Self::NeighborAllgather,
        Self::NeighborAllgatherv,
        Self::NeighborAlltoall,
        Self::NeighborAlltoallv,
    ];

    /// The standard's name in snake case, without `MPI_`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Barrier => "barrier",
            Self::Bcast => "bcast",
            Self::Gather => "gather",
            Self::Gatherv => "gatherv",
            Self::Scatter => "scatter",
            Self::Scatterv => "scatterv",
            Self::Allgather => "allgather",
            Self::Allgatherv => "allgatherv",
            Self::Alltoall => "alltoall",
            Self::Alltoallv => "alltoallv",
            Self::Reduce => "reduce",
            Self::Allreduce => "allreduce",
            Self::ReduceScatterBlock => "reduce_scatter_block",
            Self::ReduceScatter => "reduce_scatter",
            Self::Scan => "scan",
            Self::Exscan => "exscan",
            Self::NeighborAllgather => "neighbor_allgather",
            Self::NeighborAllgatherv => "neighbor_allgatherv",
            Self::NeighborAlltoall => "neighbor_alltoall",
            Self::NeighborAlltoallv => "neighbor_alltoallv",
        }
    }

    /// Whether it runs among a topology's neighbours.
    pub const fn is_neighborhood(self) -> bool {
        matches!(
            self,
            Self::NeighborAllgather | Self::NeighborAllgatherv | Self::NeighborAlltoall | Self::NeighborAlltoallv
        )
    }
}
