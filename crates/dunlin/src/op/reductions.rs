//! The collectives that combine data.

use super::collective::{Arguments, IN_PLACE, collectives, given_or, perform};
use super::p2p::holds;
use super::{Context, Form, Operand, OperandMut, Operation, plain};
use crate::buffer::region::{Region, packed};
use crate::error::Inner;
use crate::landing::{Kind, Role};
use crate::{Comm, Message, Reducer, Root, Status};
use dunlin_engine::{Collective, CollectiveCall, Data, PlainCall, RequestId, RootArg, error};

collectives! {
    /// Combines all ranks' buffers, item by item, and gives the root the result.
    ///
    /// ```
    /// # dunlin::launch(3); dunlin::run(|world| {
    /// let (_, sums) = world.call(dunlin::op::reduce(&[1, 10], vec![0; 2], dunlin::Sum, 0))?;
    /// assert!(world.rank() != 0 || sums == [3, 30]);
    /// # Ok(()) });
    /// ```
    reduce([mine: S: Operand] result: OperandMut, by reducer: F, at root) -> Reduce = Reduce;

    /// Like [`reduce`], with the result replacing the root's items. The other ranks' are unchanged.
    ///
    /// ```
    /// # dunlin::launch(3); dunlin::run(|world| {
    /// let mut count = 1;
    /// world.call(dunlin::op::reduce_in_place(&mut count, dunlin::Sum, 0))?;
    /// assert_eq!(count, [3, 1, 1][world.rank()]);
    /// # Ok(()) });
    /// ```
    reduce_in_place(buffer: OperandMut, by reducer: F, at root) -> ReduceInPlace = Reduce, send_unless_root;

    /// Combines all ranks' buffers, item by item, and gives every rank the result.
    ///
    /// ```
    /// # dunlin::launch(3); dunlin::run(|world| {
    /// let mut sums = [0; 2];
    /// world.call(dunlin::op::all_reduce(&[1, 10], &mut sums, dunlin::Sum))?;
    /// assert_eq!(sums, [3, 30]);
    /// # Ok(()) });
    /// ```
    all_reduce([mine: S: Operand] result: OperandMut, by reducer: F) -> AllReduce = Allreduce;

    /// Like [`all_reduce`], with the result replacing this rank's items.
    ///
    /// ```
    /// # dunlin::launch(3); dunlin::run(|world| {
    /// assert_eq!(world.call(dunlin::op::all_reduce_in_place(vec![1, 10], dunlin::Sum))?, [3, 30]);
    /// # Ok(()) });
    /// ```
    all_reduce_in_place(buffer: OperandMut, by reducer: F) -> AllReduceInPlace = Allreduce;

    /// Combines the buffers of the ranks up to and including this one.
    ///
    /// ```
    /// # dunlin::launch(3); dunlin::run(|world| {
    /// let (_, end) = world.call(dunlin::op::scan(&10, Box::new(0), dunlin::Sum))?;
    /// assert_eq!(*end, [10, 20, 30][world.rank()]);
    /// # Ok(()) });
    /// ```
    scan([mine: S: Operand] result: OperandMut, by reducer: F) -> Scan = Scan;

    /// Like [`scan`], with the result replacing this rank's items.
    ///
    /// ```
    /// # dunlin::launch(3); dunlin::run(|world| {
    /// assert_eq!(world.call(dunlin::op::scan_in_place(vec![1], dunlin::Sum))?, [world.rank() + 1]);
    /// # Ok(()) });
    /// ```
    scan_in_place(buffer: OperandMut, by reducer: F) -> ScanInPlace = Scan;

    /// Combines the buffers of the ranks below this one. Rank 0's result is left as it is.
    ///
    /// ```
    /// # dunlin::launch(3); dunlin::run(|world| {
    /// let mut start = 0;
    /// world.call(dunlin::op::exclusive_scan(&10, &mut start, dunlin::Sum))?;
    /// assert_eq!(start, [0, 10, 20][world.rank()]);
    /// # Ok(()) });
    /// ```
    exclusive_scan([mine: S: Operand] result: OperandMut, by reducer: F) -> ExclusiveScan = Exscan;

    /// Combines all ranks' buffers, and gives each rank its block of the result.
    ///
    /// ```
    /// # dunlin::launch(2); dunlin::run(|world| {
    /// let (_, mine) = world.call(dunlin::op::reduce_scatter(&[1, 10], vec![0], dunlin::Sum))?;
    /// assert_eq!(mine, [[2], [20]][world.rank()]);
    /// # Ok(()) });
    /// ```
    reduce_scatter([all: S: Operand] mine: OperandMut, by reducer: F) -> ReduceScatter = ReduceScatterBlock;
}

#[inline(always)]
fn send_unless_root(arguments: Arguments<Region, Region>, comm: &Comm) -> Arguments<Region, Region> {
    let send = (!comm.is_root(arguments.root)).then(|| arguments.receive.clone());
    Arguments { send, ..arguments }
}

/// The operation that [`reduce_scatter_v`] makes.
#[derive(Debug)]
#[must_use = "an operation does nothing until it is called or started"]
pub struct ReduceScatterV<S, R, F> {
    buffers: (S, R),
    counts: Vec<usize>,
    reducer: F,
}

/// Like [`reduce_scatter`], with the number of items that each rank gets.
///
/// ```
/// # dunlin::launch(2); dunlin::run(|world| {
/// let mine = vec![0; world.rank() + 1];
/// let (_, mine) = world.call(dunlin::op::reduce_scatter_v(&[1, 2, 3], mine, [1, 2], dunlin::Sum))?;
/// assert_eq!(mine, [vec![2], vec![4, 6]][world.rank()]);
/// # Ok(()) });
/// ```
pub fn reduce_scatter_v<S: Operand<Item = R::Item>, R: OperandMut, F: Reducer<R::Item>>(
    all: S,
    mine: R,
    counts: impl IntoIterator<Item = usize>,
    reducer: F,
) -> ReduceScatterV<S, R, F> {
    ReduceScatterV { buffers: (all, mine), counts: counts.into_iter().collect(), reducer }
}

// SAFETY: it writes only its second operand, which the landing watches.
unsafe impl<S: Operand<Item = R::Item>, R: OperandMut, F: Reducer<R::Item>> Operation for ReduceScatterV<S, R, F> {
    holds!((S, R));
    const KIND: &'static Kind = &Kind { name: "reduce_scatter_v", item: R::Item::LAYOUT, role: Role::Collective };

    unsafe fn perform<How: Form>(&mut self, Context { comm, series, landing }: Context<'_>) -> Inner<How::Done> {
        let (all, mine, unit) = (self.buffers.0.source()?, self.buffers.1.target()?, packed::<R::Item>());
        check_counts(&self.counts, comm, all.len() / unit, mine.len() / unit)?;
        landing.watch(R::Item::LAYOUT, std::slice::from_ref(&mine));
        let receive = Data::with_sizes(mine, self.counts.iter().map(|count| count * unit));
        // SAFETY: the caller keeps the operation, and so all that its reducer borrows.
        let reduction = Some(unsafe { self.reducer.reduction() }?);
        comm.permit.enter_as::<R::Item, _>(|mpi| {
            let roles = mpi.roles(comm.id, Collective::ReduceScatter, RootArg::None, false)?;
            // SAFETY: the caller keeps the operands, which have been checked against the counts.
            unsafe { How::collective(mpi, CollectiveCall { roles, send: all.into(), receive, reduction }, series) }
        })
    }
}

fn check_counts(counts: &[usize], comm: &Comm, all: usize, room: usize) -> Inner<()> {
    let (given, ranks) = (counts.len(), comm.size());
    if given != ranks {
        return Err(error!(Count, "there are {given} counts for {ranks} ranks"));
    }
    let (total, own) = (counts.iter().map(|&count| count as u128).sum::<u128>(), counts[comm.rank()]);
    if total != all as u128 {
        return Err(error!(Count, "the counts add up to {total}, but there are {all} items to reduce"));
    }
    if own != room {
        return Err(error!(Count, "this rank's count is {own}, but it has room for {room} results"));
    }
    Ok(())
}
