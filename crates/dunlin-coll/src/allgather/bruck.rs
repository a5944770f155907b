//! Bruck's algorithm: a rank holds the blocks from its own upwards, and doubles them from a rank that far above. Blocks
//! stay in their final places, so a stretch that wraps round is two messages and nothing is rotated afterwards.
//!
//! Cost: log p rounds and (p - 1) n bytes. The longest messages go furthest.

use super::Gathering;
use crate::builder::Builder;
use crate::job::Job;
use crate::model::{Cost, Model};

fn distances(size: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..size.next_power_of_two().ilog2()).map(move |round| (1 << round, (1 << round).min(size - (1 << round))))
}

pub fn cost(m: &Model) -> Cost {
    distances(m.ranks).map(|(distance, count)| m.shift(distance, 1.0, (count * m.bytes) as f64).exchange()).sum()
}

pub fn build(b: &mut Builder, job: &Job) {
    let blocks = job.received();
    let (mut gathering, group) = (Gathering::new(b, job, &blocks), job.everyone());
    for (distance, count) in distances(group.size) {
        let stretch = |first: usize| {
            let end = first + count;
            [blocks.span(first..end.min(group.size)), blocks.span(0..end.saturating_sub(group.size))]
        };
        for span in stretch(group.me) {
            gathering.send([group.rank(group.behind(distance))], span);
        }
        for span in stretch(group.ahead(distance)) {
            gathering.receive(group.rank(group.ahead(distance)), span);
        }
        gathering.wait();
    }
}
