//! Choosing the grain: how many ranks each of several independent tasks gets.

use super::{Ordered, assign, scaled};
use crate::balance::Site;
use crate::balance::agree::agree;
use crate::error::{During, Inner};
use crate::{Comm, Result};
use dunlin_engine::error;
use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// How many of `ranks` each task gets, at least one, so that the greatest cost for each rank is least.
///
/// ```
/// assert_eq!(dunlin::balance::group_sizes(&[1.0, 2.0, 4.0], 7)?, [1, 2, 4]);
/// # Ok::<(), dunlin::Error>(())
/// ```
pub fn group_sizes(costs: &[f64], ranks: usize) -> Result<Vec<usize>> {
    let (costs, tasks) = (scaled("cost", costs).during("group_sizes")?, costs.len());
    if !(1..=ranks).contains(&tasks) {
        return Err(error!(Arg, "there are {tasks} tasks, but {ranks} ranks need from 1 to {ranks}"))
            .during("group_sizes");
    }
    let entry = |size: usize, task: usize| (Ordered(costs[task] / size as f64), Reverse((size, task)));
    let mut longest: BinaryHeap<_> = (0..tasks).map(|task| entry(1, task)).collect();
    let mut sizes = vec![1; tasks];
    for _ in tasks..ranks {
        let mut top = longest.peek_mut().expect("there is a task");
        let (_, Reverse((_, task))) = *top;
        sizes[task] += 1;
        *top = entry(sizes[task], task);
    }
    Ok(sizes)
}

/// Gives each task a group of consecutive ranks in proportion to its cost. Returns this rank's group, and its tasks.
///
/// A group has one task, unless there are more tasks than ranks. Then each rank is a group, and tasks are
/// [assigned](assign). All ranks give the same costs.
///
/// ```
/// # dunlin::launch(3); dunlin::run(|world| {
/// let (group, tasks) = dunlin::balance::split_by_cost(world, &[1.0, 2.0])?;
/// assert_eq!((group.size(), tasks), if world.rank() == 0 { (1, vec![0]) } else { (2, vec![1]) });
/// # Ok(()) });
/// ```
#[track_caller]
pub fn split_by_cost(comm: &Comm, costs: &[f64]) -> Result<(Comm, Vec<usize>)> {
    Site::here("split_by_cost").run(|site| {
        let _call = site.mark();
        let checksum =
            costs.iter().fold(0_u64, |sum, cost| sum.wrapping_mul(0x100_0000_01b3).rotate_left(29) ^ cost.to_bits());
        let same = [("the number of tasks", costs.len() as i64), ("the costs' checksum", checksum as i64)];
        let (color, tasks) = agree(comm, place(costs, comm.rank(), comm.size()), &same)?;
        Ok((comm.split(color, 0)?, tasks))
    })
}

/// The number of a rank's group, and its tasks.
fn place(costs: &[f64], rank: usize, ranks: usize) -> Inner<(usize, Vec<usize>)> {
    if costs.len() > ranks {
        let owners = assign(costs, &vec![1.0; ranks])?;
        return Ok((rank, (0..costs.len()).filter(|&task| owners[task] == rank).collect()));
    }
    let mut tasks =
        group_sizes(costs, ranks)?.into_iter().enumerate().flat_map(|(task, size)| std::iter::repeat_n(task, size));
    let task = tasks.nth(rank).expect("the groups hold every rank");
    Ok((task, vec![task]))
}
