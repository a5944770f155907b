//! Mending an assignment with few moves.

use super::loads::{Loads, longest_first, lower_bound};
use super::{Ordered, check_amount, scaled, scaled_speeds, usable};
use crate::balance::agree::member;
use crate::error::{During, Inner};
use crate::{ErrorKind, Result};
use dunlin_engine::error;
use std::collections::BinaryHeap;

/// So that rounding does not put an even load above the limit.
const SLACK: f64 = 1e-9;

/// Changes few of the tasks' `owners`, so that no rank finishes more than `tolerance` (0.05 is 5%) after the ideal time.
///
/// A rank over that limit sheds as few tasks as bring it under, to the ranks with most room. Where tasks are too coarse
/// for that, swaps get as near as they can. Nothing moves unless the last rank then finishes sooner.
///
/// ```
/// let owners = dunlin::balance::reassign(&[1.0, 1.0, 3.0, 1.0], &[1.0, 1.0], &[0, 0, 0, 1], 0.4)?;
/// assert_eq!(owners.iter().filter(|&&rank| rank == 1).count(), 2);
/// # Ok::<(), dunlin::Error>(())
/// ```
pub fn reassign(costs: &[f64], speeds: &[f64], owners: &[usize], tolerance: f64) -> Result<Vec<usize>> {
    plan(costs, speeds, owners, tolerance).during("reassign")
}

fn plan(costs: &[f64], speeds: &[f64], owners: &[usize], tolerance: f64) -> Inner<Vec<usize>> {
    let (costs, speeds) = (scaled("cost", costs)?, scaled_speeds(speeds)?);
    check_amount("tolerance", tolerance)?;
    if let (tasks, given) = (costs.len(), owners.len())
        && tasks != given
    {
        return Err(error!(Count, "there are {given} owners for {tasks} tasks"));
    }
    for (task, &owner) in owners.iter().enumerate() {
        member(ErrorKind::Rank, format_args!("owner[{task}]"), owner as i128, speeds.len())?;
    }

    let tasks = longest_first(&costs);
    let limit = lower_bound(&tasks, &speeds) * (1.0 + tolerance.min(1e100) + SLACK);
    let mut loads = Loads::new(&speeds, tasks.iter().map(|&task| (task, owners[task.index])));
    let before = loads.last_finish();
    shed(&mut loads, limit);
    loads.improve(limit, SLACK);
    let mut owners = owners.to_vec();
    if loads.last_finish() < before * (1.0 - SLACK) {
        loads.write(&mut owners);
    }
    Ok(owners)
}

fn shed(loads: &mut Loads, limit: f64) {
    let room = |loads: &Loads, rank: usize| limit * loads.speeds[rank] - loads.work[rank];
    let mut loaded: Vec<_> = (0..loads.speeds.len()).filter(|&rank| loads.finish(rank) > limit).collect();
    loaded.sort_by_key(|&rank| Ordered(-loads.finish(rank)));
    let light = usable(loads.speeds).filter(|&rank| loads.finish(rank) <= limit);
    let mut light: BinaryHeap<_> = light.map(|rank| (Ordered(room(loads, rank)), rank)).collect();
    for rank in loaded {
        while loads.finish(rank) > limit
            && let Some(mut roomiest) = light.peek_mut()
        {
            let (Ordered(most), to) = *roomiest;
            let fitting = loads.tasks[rank].partition_point(|task| task.cost <= most);
            // A rank that does not work must lose even what fits nowhere.
            if fitting == 0 && loads.speeds[rank] > 0.0 {
                break;
            }
            // The shortest task that is enough, or else the longest that fits.
            let enough = loads.tasks[rank].partition_point(|task| task.cost < -room(loads, rank));
            let task = loads.remove(rank, enough.min(fitting.saturating_sub(1)));
            loads.tasks[to].push(task);
            loads.work[to] += task.cost;
            *roomiest = (Ordered(room(loads, to)), to);
        }
        light.extend((loads.speeds[rank] > 0.0).then(|| (Ordered(room(loads, rank)), rank)));
    }
    loads.tasks.iter_mut().for_each(|tasks| tasks.sort_by_key(|task| task.cost.to_bits()));
}
