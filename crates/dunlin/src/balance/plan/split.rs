//! Cutting a range of indices into a run for each rank.

use super::{Ordered, scaled, scaled_speeds, usable};
use crate::Result;
use crate::error::{During, Inner};
use dunlin_engine::error;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

/// A run of consecutive indices for each rank, in rank order. Making one needs no job.
///
/// ```
/// use dunlin::balance::Split;
///
/// let split = Split::by_speed(12, &[1.0, 2.0, 3.0])?;
/// assert_eq!(split.counts(), [2, 4, 6]);
/// assert_eq!(split.displacements(), [0, 2, 6]);
/// assert_eq!(split.range(1), 2..6);
/// # Ok::<(), dunlin::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Split {
    /// Where each run starts, and then where the last ends.
    bounds: Vec<usize>,
}

impl Split {
    /// Runs whose lengths differ by at most one, the longer first.
    pub fn block(items: usize, ranks: usize) -> Result<Self> {
        let bound = |rank: usize| items / ranks * rank + rank.min(items % ranks);
        let split = (ranks > 0).then(|| Self { bounds: (0..=ranks).map(bound).collect() });
        split.ok_or_else(|| error!(Arg, "there are no ranks")).during("Split::block")
    }

    /// Runs in proportion to the ranks' speeds.
    pub fn by_speed(items: usize, speeds: &[f64]) -> Result<Self> {
        Self::proportional(items, &scaled_speeds(speeds).during("Split::by_speed")?)
    }

    /// The runs with which the last rank finishes soonest, where each item has a weight.
    ///
    /// ```
    /// let split = dunlin::balance::Split::by_weight(&[1.0, 2.0, 3.0, 6.0], &[1.0, 1.0])?;
    /// assert_eq!(split.counts(), [3, 1]);
    /// # Ok::<(), dunlin::Error>(())
    /// ```
    pub fn by_weight(weights: &[f64], speeds: &[f64]) -> Result<Self> {
        let checked = || Inner::Ok((scaled("weight", weights)?, scaled_speeds(speeds)?));
        let (weights, speeds) = checked().during("Split::by_weight")?;
        let mut sums = vec![0.0];
        weights.iter().for_each(|weight| sums.push(sums[sums.len() - 1] + weight));
        match sums[weights.len()] {
            0.0 => Self::proportional(weights.len(), &speeds),
            _ => Ok(Self { bounds: cut(&sums, &speeds) }),
        }
    }

    /// A rank's indices. It panics if there is no such rank.
    pub fn range(&self, rank: usize) -> Range<usize> {
        self.bounds[rank]..self.bounds[rank + 1]
    }

    /// Each run's length, as [`Ragged::new`](crate::Ragged::new) takes them for a `scatter_v`.
    pub fn counts(&self) -> Vec<usize> {
        self.bounds.array_windows().map(|[start, end]| end - start).collect()
    }

    /// Where each run starts.
    pub fn displacements(&self) -> &[usize] {
        &self.bounds[..self.bounds.len() - 1]
    }

    fn proportional(items: usize, speeds: &[f64]) -> Result<Self> {
        if speeds.iter().all(|&speed| speed == speeds[0]) {
            return Self::block(items, speeds.len());
        }
        // The margin keeps rounding errors from handing out more items than there are.
        let margin = 1.0 - (speeds.len() + 4) as f64 * f64::EPSILON;
        let share = items as f64 / speeds.iter().sum::<f64>() * margin;
        let mut counts: Vec<_> = speeds.iter().map(|speed| (share * speed) as usize).collect();
        let entry = |count: usize, rank: usize| Reverse((Ordered((count as f64 + 1.0) / speeds[rank]), rank));
        let mut soonest: BinaryHeap<_> = usable(speeds).map(|rank| entry(counts[rank], rank)).collect();
        for _ in counts.iter().sum()..items {
            let mut top = soonest.peek_mut().expect("a rank has a speed");
            let rank = top.0.1;
            counts[rank] += 1;
            *top = entry(counts[rank], rank);
        }
        let mut bounds = vec![0];
        counts.iter().for_each(|count| bounds.push(bounds[bounds.len() - 1] + count));
        Ok(Self { bounds })
    }
}

/// Bounds for the items whose weights have these running `sums`.
fn cut(sums: &[f64], speeds: &[f64]) -> Vec<usize> {
    let (items, total) = (sums.len() - 1, sums[sums.len() - 1]);
    // The earliest start of each run, if all later runs are to end by the deadline.
    let earliest = |deadline: f64| {
        let mut starts = vec![items; speeds.len() + 1];
        for (rank, &speed) in speeds.iter().enumerate().rev() {
            let end = starts[rank + 1];
            let too_long = |sum: &f64| speed == 0.0 || sums[end] - sum > deadline * speed;
            starts[rank] = sums[..end].partition_point(too_long);
        }
        starts
    };
    // The fastest rank alone meets the first deadline, since its scaled speed is not far below 1.
    let (mut early, mut late) = (0.0, 2.0 * total / speeds.iter().fold(0.0, |most, &speed| speed.max(most)));
    while late - early > late * 1e-14 {
        let deadline = early.midpoint(late);
        *if earliest(deadline)[0] == 0 { &mut late } else { &mut early } = deadline;
    }

    // Of the cuts that meet the deadline, take those nearest to an even share of what is left.
    let (mut bounds, mut speed_left) = (earliest(late), speeds.iter().sum::<f64>());
    for (rank, &speed) in speeds.iter().enumerate() {
        let (start, rest) = (bounds[rank], &sums[bounds[rank]..]);
        let fitting = if speed > 0.0 { rest.partition_point(|sum| sum - rest[0] <= late * speed) - 1 } else { 0 };
        let share = rest[0] + (total - rest[0]) * speed / speed_left.max(speed);
        let below = rest[..fitting].partition_point(|&sum| sum < share);
        let nearest = below - usize::from(below > 0 && share - rest[below - 1] < rest[below] - share);
        bounds[rank + 1] = bounds[rank + 1].max(start + nearest);
        speed_left -= speed;
    }
    bounds
}

/// The indices that `rank` gets when `items` are dealt out to `ranks`, `block` at a time.
///
/// ```
/// assert!(dunlin::balance::cyclic(11, 2, 3, 1)?.eq([2, 3, 8, 9]));
/// # Ok::<(), dunlin::Error>(())
/// ```
pub fn cyclic(items: usize, block: usize, ranks: usize, rank: usize) -> Result<impl Iterator<Item = usize> + Clone> {
    let checked = match (block, ranks) {
        (0, _) => Err(error!(Arg, "block is 0, but must be at least 1")),
        (_, 0) => Err(error!(Arg, "there are no ranks")),
        _ => crate::balance::agree::member(crate::ErrorKind::Rank, "rank", rank as i128, ranks),
    };
    let starts = (checked.during("cyclic")?.saturating_mul(block)..items).step_by(block.saturating_mul(ranks));
    Ok(starts.flat_map(move |start| start..start.saturating_add(block).min(items)))
}
