//! The collectives that only move data.

use super::collective::{Arguments, IN_PLACE, collectives, given_or, perform};
use super::p2p::holds;
use super::{Context, Form, Operand, OperandMut, Operation, plain};
use crate::error::Inner;
use crate::landing::{Kind, Role};
use crate::{Blocks, BlocksMut, Comm, Message, Root, Status};
use dunlin_engine::{Collective, CollectiveCall, Data, PlainCall, RequestId, RootArg};

/// The operation that [`barrier`] makes.
#[derive(Debug)]
#[must_use = "an operation does nothing until it is called or started"]
pub struct Barrier {
    buffers: (),
}

/// Is done once all ranks have started it.
///
/// ```
/// # dunlin::launch(2); dunlin::run(|world| {
/// let request = world.start(dunlin::op::barrier())?;
/// while !request.test() { /* other work */ }
/// # Ok(()) });
/// ```
#[inline]
pub fn barrier() -> Barrier {
    Barrier { buffers: () }
}

// SAFETY: it has no buffers.
unsafe impl Operation for Barrier {
    holds!(());
    const KIND: &'static Kind = &Kind { name: "barrier", item: u8::LAYOUT, role: Role::Collective };

    plain::short_ways!(attempt);

    unsafe fn perform<F: Form>(&mut self, Context { comm, series, .. }: Context<'_>) -> Inner<F::Done> {
        comm.permit.enter(|mpi| {
            let roles = mpi.roles(comm.id, Collective::Barrier, RootArg::None, false)?;
            let call = CollectiveCall { roles, send: Data::default(), receive: Data::default(), reduction: None };
            // SAFETY: it has no buffers.
            unsafe { F::collective(mpi, call, series) }
        })
    }
}

impl Barrier {
    #[inline(always)]
    fn plain(&self, comm: &Comm) -> Option<PlainCall> {
        Some(PlainCall::new(comm.id, Collective::Barrier))
    }
}

collectives! {
    /// Copies the root's buffer to every rank's.
    ///
    /// ```
    /// # dunlin::launch(2); dunlin::run(|world| {
    /// let request = world.start(dunlin::op::broadcast(vec![world.rank(); 2], 1))?;
    /// assert_eq!(request.wait()?, [1, 1]);
    /// # Ok(()) });
    /// ```
    broadcast(buffer: OperandMut, at root) -> Broadcast = Bcast;

    /// Gives the root a block from each rank.
    ///
    /// ```
    /// # dunlin::launch(2); dunlin::run(|world| {
    /// let (_, all) = world.call(dunlin::op::gather(&world.rank(), vec![9; 2], 0))?;
    /// assert_eq!(all, [[0, 1], [9, 9]][world.rank()]);
    /// # Ok(()) });
    /// ```
    gather([mine: S: Operand] all: OperandMut, at root) -> Gather = Gather;

    /// Like [`gather`], with blocks of different lengths.
    ///
    /// ```
    /// # dunlin::launch(2); dunlin::run(|world| {
    /// let (mine, all) = (vec![7; world.rank() + 1], [vec![0], vec![0, 0]]);
    /// let (_, all) = world.call(dunlin::op::gather_v(mine, all, 0))?;
    /// assert!(world.rank() != 0 || all == [vec![7], vec![7, 7]]);
    /// # Ok(()) });
    /// ```
    gather_v([mine: S: Operand] all: BlocksMut, at root) -> GatherV = Gatherv;

    /// Gives each rank its block of the root's.
    ///
    /// ```
    /// # dunlin::launch(2); dunlin::run(|world| {
    /// let (_, mine) = world.call(dunlin::op::scatter(&[1, 2, 3, 4], vec![0; 2], 0))?;
    /// assert_eq!(mine, [[1, 2], [3, 4]][world.rank()]);
    /// # Ok(()) });
    /// ```
    scatter([all: S: Operand] mine: OperandMut, at root) -> Scatter = Scatter;

    /// Like [`scatter`], with blocks of different lengths.
    ///
    /// ```
    /// # dunlin::launch(2); dunlin::run(|world| {
    /// let (_, mine) = world.call(dunlin::op::scatter_v(["a", "bc"], vec![0; world.rank() + 1], 0))?;
    /// assert_eq!(mine, ["a", "bc"][world.rank()].as_bytes());
    /// # Ok(()) });
    /// ```
    scatter_v([all: S: Blocks] mine: OperandMut, at root) -> ScatterV = Scatterv;

    /// Gives every rank a block from each rank.
    ///
    /// ```
    /// # dunlin::launch(2); dunlin::run(|world| {
    /// let (_, all) = world.call(dunlin::op::all_gather(&world.rank(), vec![9; 2]))?;
    /// assert_eq!(all, [0, 1]);
    /// # Ok(()) });
    /// ```
    all_gather([mine: S: Operand] all: OperandMut) -> AllGather = Allgather;

    /// Like [`all_gather`], with this rank's block already in its place.
    ///
    /// ```
    /// # dunlin::launch(2); dunlin::run(|world| {
    /// assert_eq!(world.call(dunlin::op::all_gather_in_place(vec![world.rank(); 2]))?, [0, 1]);
    /// # Ok(()) });
    /// ```
    all_gather_in_place(all: OperandMut) -> AllGatherInPlace = Allgather;

    /// Like [`all_gather`], with blocks of different lengths.
    ///
    /// ```
    /// # dunlin::launch(2); dunlin::run(|world| {
    /// let mut all = dunlin::Ragged::new(vec![0; 3], [1, 2])?;
    /// world.call(dunlin::op::all_gather_v(["a", "bc"][world.rank()], &mut all))?;
    /// assert_eq!(all.items(), b"abc");
    /// # Ok(()) });
    /// ```
    all_gather_v([mine: S: Operand] all: BlocksMut) -> AllGatherV = Allgatherv;

    /// Like [`all_gather_v`], with this rank's block already in its place.
    ///
    /// ```
    /// # dunlin::launch(2); dunlin::run(|world| {
    /// let all = dunlin::Ragged::new(vec![world.rank(); 3], [1, 2])?;
    /// assert_eq!(world.call(dunlin::op::all_gather_v_in_place(all))?.items(), [0, 1, 1]);
    /// # Ok(()) });
    /// ```
    all_gather_v_in_place(all: BlocksMut) -> AllGatherVInPlace = Allgatherv;

    /// Sends each rank a block, and receives one from each.
    ///
    /// ```
    /// # dunlin::launch(2); dunlin::run(|world| {
    /// let (_, got) = world.call(dunlin::op::all_to_all(["ab", "cd"][world.rank()], vec![0; 2]))?;
    /// assert_eq!(got, [b"ac", b"bd"][world.rank()]);
    /// # Ok(()) });
    /// ```
    all_to_all([outgoing: S: Operand] incoming: OperandMut) -> AllToAll = Alltoall;

    /// Like [`all_to_all`], with each block that arrives taking the place of the one that left for its sender.
    ///
    /// ```
    /// # dunlin::launch(2); dunlin::run(|world| {
    /// assert_eq!(world.call(dunlin::op::all_to_all_in_place(vec![world.rank(); 2]))?, [0, 1]);
    /// # Ok(()) });
    /// ```
    all_to_all_in_place(blocks: OperandMut) -> AllToAllInPlace = Alltoall;

    /// Like [`all_to_all`], with blocks of different lengths or shapes.
    ///
    /// ```
    /// # dunlin::launch(2); dunlin::run(|world| {
    /// let incoming = vec![vec![0; world.rank() + 1]; 2];
    /// let (_, got) = world.call(dunlin::op::all_to_all_v(["a", "bc"], incoming))?;
    /// assert_eq!(got[1], ["a", "bc"][world.rank()].as_bytes());
    /// # Ok(()) });
    /// ```
    all_to_all_v([outgoing: S: Blocks] incoming: BlocksMut) -> AllToAllV = Alltoallv;

    /// Sends one block to all of this rank's [neighbours](crate::Comm::sources), and receives one from each. The block of
    /// a neighbour that is off the grid is left as it is.
    ///
    /// ```
    /// # dunlin::launch(2); dunlin::run(|world| {
    /// let line = world.grid([2], [false])?;
    /// let (_, around) = line.call(dunlin::op::neighbor_all_gather(&line.rank(), vec![9; 2]))?;
    /// assert_eq!(around, [[9, 1], [0, 9]][line.rank()]);
    /// # Ok(()) });
    /// ```
    neighbor_all_gather([mine: S: Operand] theirs: OperandMut) -> NeighborAllGather = NeighborAllgather;

    /// Like [`neighbor_all_gather`], with blocks of different lengths.
    ///
    /// ```
    /// # dunlin::launch(2); dunlin::run(|world| {
    /// let (line, words) = (world.grid([2], [true])?, ["a", "bc"]);
    /// let theirs = words[1 - line.rank()].as_bytes();
    /// let around = vec![vec![0; theirs.len()]; 2];
    /// let (_, around) = line.call(dunlin::op::neighbor_all_gather_v(words[line.rank()], around))?;
    /// assert_eq!(around, [theirs, theirs]);
    /// # Ok(()) });
    /// ```
    neighbor_all_gather_v([mine: S: Operand] theirs: BlocksMut) -> NeighborAllGatherV = NeighborAllgatherv;

    /// Sends each of this rank's [neighbours](crate::Comm::sources) a block, and receives one from each.
    ///
    /// ```
    /// # dunlin::launch(3); dunlin::run(|world| {
    /// let ring = world.grid([3], [true])?;
    /// let (_, got) = ring.call(dunlin::op::neighbor_all_to_all(&['<', '>'], vec![' '; 2]))?;
    /// assert_eq!(got, ['>', '<']);
    /// # Ok(()) });
    /// ```
    neighbor_all_to_all([outgoing: S: Operand] incoming: OperandMut) -> NeighborAllToAll = NeighborAlltoall;

    /// Like [`neighbor_all_to_all`], with blocks of different lengths or shapes.
    ///
    /// ```
    /// # dunlin::launch(3); dunlin::run(|world| {
    /// let ring = world.grid([3], [true])?;
    /// let (_, got) = ring.call(dunlin::op::neighbor_all_to_all_v(["down", "up"], [vec![0; 2], vec![0; 4]]))?;
    /// assert_eq!(got, ["up".as_bytes(), "down".as_bytes()]);
    /// # Ok(()) });
    /// ```
    neighbor_all_to_all_v([outgoing: S: Blocks] incoming: BlocksMut) -> NeighborAllToAllV = NeighborAlltoallv;
}
