//! Assigning tasks from scratch: two starts, longest-task-first and MULTIFIT, each improved by moves and swaps.

use super::loads::{Loads, Task, longest_first, lower_bound};
use super::{Ordered, scaled, scaled_speeds, usable};
use crate::Result;
use crate::error::During;
use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// A plan this close to the lower bound is final. No estimate of cost is as exact.
const CLOSE: f64 = 1.0001;
const BISECTIONS: usize = 10;
/// A smaller gain may be a rounding error.
const LEAST_GAIN: f64 = 1e-9;

/// Gives each task a rank, so that the last rank finishes early. A rank takes the sum of its costs over its speed.
///
/// It needs no job. Costs and speeds must be finite and not negative; a rank of speed 0 gets nothing.
///
/// ```
/// let owners = dunlin::balance::assign(&[6.0, 2.0, 3.0, 1.0], &[1.0, 3.0])?;
/// assert_eq!(owners, [1, 1, 0, 1]);
/// # Ok::<(), dunlin::Error>(())
/// ```
pub fn assign(costs: &[f64], speeds: &[f64]) -> Result<Vec<usize>> {
    let (costs, speeds) = (scaled("cost", costs).during("assign")?, scaled_speeds(speeds).during("assign")?);
    let tasks = longest_first(&costs);
    let bound = lower_bound(&tasks, &speeds);
    let place = |ranks: Vec<usize>| Loads::new(&speeds, tasks.iter().copied().zip(ranks));

    let mut best = place(earliest_finish(&tasks, &speeds));
    let packed = multifit(&tasks, &speeds, bound, best.last_finish());
    best.improve(bound * CLOSE, LEAST_GAIN);
    if let Some(mut other) = packed.map(place) {
        other.improve(bound * CLOSE, LEAST_GAIN);
        best = std::cmp::min_by_key(best, other, |loads| Ordered(loads.last_finish()));
    }
    // Tasks that cost nothing are dealt out.
    let mut owners: Vec<_> = usable(&speeds).collect::<Vec<_>>().into_iter().cycle().take(costs.len()).collect();
    best.write(&mut owners);
    Ok(owners)
}

/// Gives each task in turn to the rank that would finish it first.
///
/// That order of the ranks depends on the task's cost. One heap serves while costs stay within 1%, and for enough tasks
/// to pay for building it.
fn earliest_finish(tasks: &[Task], speeds: &[f64]) -> Vec<usize> {
    let (mut work, mut ranks) = (vec![0.0; speeds.len()], Vec::with_capacity(tasks.len()));
    while let rest @ [first, ..] = &tasks[ranks.len()..] {
        let entry = |work: f64, rank: usize| Reverse((Ordered((work + first.cost) / speeds[rank]), rank));
        let mut heap: BinaryHeap<_> = usable(speeds).map(|rank| entry(work[rank], rank)).collect();
        let alike = rest.partition_point(|task| task.cost >= first.cost * 0.99);
        for task in rest.iter().take(alike.max(speeds.len() / 32)) {
            let mut top = heap.peek_mut().expect("a rank has a speed");
            let rank = top.0.1;
            work[rank] += task.cost;
            *top = entry(work[rank], rank);
            ranks.push(rank);
        }
    }
    ranks
}

/// Seeks the earliest deadline between `early` and `late` that first-fit packing meets.
fn multifit(tasks: &[Task], speeds: &[f64], mut early: f64, mut late: f64) -> Option<Vec<usize>> {
    let mut slowest_first: Vec<_> = usable(speeds).collect();
    slowest_first.sort_by_key(|&rank| Ordered(speeds[rank]));
    let mut best = None;
    for _ in 0..BISECTIONS {
        if late <= early * CLOSE * CLOSE {
            break;
        }
        let deadline = early.midpoint(late);
        let mut bins = Bins::new(slowest_first.iter().map(|&rank| deadline * speeds[rank]));
        match tasks.iter().map(|task| Some(slowest_first[bins.fill_first(task.cost)?])).collect() {
            Some(ranks) => (best, late) = (Some(ranks), deadline),
            None => early = deadline,
        }
    }
    best
}

/// The room in each bin, as the leaves of a tree in which a node holds the greater of its children.
struct Bins(Vec<f64>);

impl Bins {
    fn new(rooms: impl ExactSizeIterator<Item = f64>) -> Self {
        let leaves = rooms.len().next_power_of_two();
        let mut tree = vec![0.0; leaves];
        tree.extend(rooms);
        tree.resize(2 * leaves, 0.0);
        (1..leaves).rev().for_each(|node| tree[node] = f64::max(tree[2 * node], tree[2 * node + 1]));
        Self(tree)
    }

    /// Takes `cost` from the first bin that has room, and says which that is.
    fn fill_first(&mut self, cost: f64) -> Option<usize> {
        let (leaves, tree) = (self.0.len() / 2, &mut self.0);
        let mut node = (tree[1] >= cost).then_some(1)?;
        while node < leaves {
            node = 2 * node + usize::from(tree[2 * node] < cost);
        }
        let bin = node - leaves;
        tree[node] -= cost;
        while node > 1 && tree[node / 2] > tree[node ^ 1] {
            tree[node / 2] = tree[node].max(tree[node ^ 1]);
            node /= 2;
        }
        Some(bin)
    }
}
