//! Static balancing.

use super::entry::{Entry, optional};
use crate::ErrorKind;
use crate::balance::agree::{agree, member};
use crate::balance::{self, Split};
use crate::error::Inner;
use dunlin_c::addon::{Address, Array, Callback, Comm, Handles, Result, adopt, length};
use dunlin_engine::error;
use std::mem::ManuallyDrop;

fn speeds_of(ranks: i32, speed: &Array<f64>) -> Result<Vec<f64>> {
    let ranks = length("ranks", ranks)?;
    Ok(optional(speed, ranks).map_or_else(|| vec![1.0; ranks], <[_]>::to_vec))
}

/// Writes numbers that are below a count that was an `int`.
pub(super) fn write_ints(array: &Array<i32>, values: &[usize]) -> Result<()> {
    array.write(values.iter().map(|&value| value as i32))
}

pub fn assign(_: Entry, tasks: i32, cost: Array<f64>, ranks: i32, speed: Array<f64>, owner: Array<i32>) -> Result<()> {
    write_ints(&owner, &balance::assign(cost.read(length("tasks", tasks)?)?, &speeds_of(ranks, &speed)?)?)
}

pub fn reassign(
    _: Entry,
    tasks: i32,
    cost: Array<f64>,
    ranks: i32,
    speed: Array<f64>,
    tolerance: f64,
    owner: Array<i32>,
) -> Result<()> {
    let (tasks, speeds) = (length("tasks", tasks)?, speeds_of(ranks, &speed)?);
    let check = |(task, &rank): (usize, &i32)| {
        member(ErrorKind::Rank, format_args!("owner[{task}]"), rank.into(), speeds.len())
    };
    let owners: Vec<_> = owner.read(tasks)?.iter().enumerate().map(check).collect::<Inner<_>>()?;
    write_ints(&owner, &balance::reassign(cost.read(tasks)?, &speeds, &owners, tolerance)?)
}

fn runs(items: i64, weight: Array<f64>, ranks: i32, speed: Array<f64>) -> Result<Split> {
    let (items, speeds) = (length("items", items)?, speeds_of(ranks, &speed)?);
    Ok(optional(&weight, items).map_or_else(|| Split::by_speed(items, &speeds), |it| Split::by_weight(it, &speeds))?)
}

pub fn split(
    _: Entry,
    items: i64,
    weight: Array<f64>,
    ranks: i32,
    speed: Array<f64>,
    counts: Array<i32>,
    displs: Array<i32>,
) -> Result<()> {
    let split = runs(items, weight, ranks, speed)?;
    write_ints(&counts, &split.counts()).and(write_ints(&displs, split.displacements()))
}

pub fn split_c(
    _: Entry,
    items: i64,
    weight: Array<f64>,
    ranks: i32,
    speed: Array<f64>,
    counts: Array<i64>,
    displs: Array<i64>,
) -> Result<()> {
    let split = runs(items, weight, ranks, speed)?;
    counts.write(split.counts().into_iter().map(|count| count as i64))?;
    displs.write(split.displacements().iter().map(|&start| start as i64))
}

pub fn split_cyclic(
    _: Entry,
    items: i32,
    block: i32,
    ranks: i32,
    counts: Array<i32>,
    displs: Array<i32>,
    order: Array<i32>,
) -> Result<()> {
    let (items, block, ranks) = (length("items", items)?, length("block", block)?, length("ranks", ranks)?);
    let mut start = 0;
    // With no ranks, the first turn explains the error.
    for rank in 0..ranks.max(1) {
        let mine = balance::cyclic(items, block, ranks, rank)?;
        counts.check(1).and(displs.check(1))?;
        let count = mine.clone().count();
        if order.check(1).is_ok() {
            write_ints(&order.after(start), &mine.collect::<Vec<_>>())?;
        }
        write_ints(&counts.after(rank), &[count]).and(write_ints(&displs.after(rank), &[start]))?;
        start += count;
    }
    Ok(())
}

pub fn speeds(entry: Entry, work: Callback, state: Address, speed: Array<f64>, comm: Comm) -> Result<()> {
    entry.on(comm, |comm| {
        // SAFETY: the header gives the function this type.
        let speeds = match unsafe { work.cast::<Option<extern "C-unwind" fn(*mut u8)>>() } {
            Some(work) => balance::speeds_at(comm, || work(state.start)),
            None => balance::speeds(comm),
        };
        Ok(speed.write(speeds?)?)
    })
}

pub fn split_by_cost(
    entry: Entry,
    parent: Comm,
    tasks: i32,
    cost: Array<f64>,
    mine: Array<i32>,
    count: Array<i32>,
    newcomm: Handles<Comm>,
) -> Result<()> {
    entry.on(parent, |comm| {
        let _call = entry.site().mark();
        let check = || {
            mine.check(1).and(count.check(1))?;
            let costs = cost.read(length("tasks", tasks)?)?;
            if costs.is_empty() {
                Err(error!(Arg, "tasks is 0, but must be at least 1"))
            } else {
                Ok((costs, newcomm.first(1)?))
            }
        };
        let (costs, place) = agree(comm, check(), &[])?;
        let (group, tasks) = balance::split_by_cost(comm, costs)?;
        place.set(0, adopt(parent, ManuallyDrop::new(group).id)?);
        Ok(write_ints(&mine, &tasks).and(write_ints(&count, &[tasks.len()]))?)
    })
}
