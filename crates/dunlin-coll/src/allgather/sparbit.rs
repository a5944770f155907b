//! Sparbit (Loch and Koslovski): every block spreads down its own binomial tree, at halving distances. The blocks of
//! a round are not adjacent, so each is a message.
//!
//! Cost: log p rounds, p - 1 messages and (p - 1) n bytes. The most data goes the shortest way.

use super::Gathering;
use crate::builder::Builder;
use crate::job::Job;
use crate::model::{Cost, Model};
use crate::shape::Group;
use std::ops::Range;

/// Each round's distance, and how far behind the sender its blocks began.
pub fn rounds(size: usize) -> impl Iterator<Item = (usize, impl ExactSizeIterator<Item = usize> + Clone)> {
    (0..size.next_power_of_two().ilog2())
        .rev()
        .map(move |round| (1 << round, (0..size - (1 << round)).step_by(2 << round)))
}

pub fn cost(m: &Model) -> Cost {
    rounds(m.ranks).map(|(distance, blocks)| m.shift(distance, blocks.len() as f64, m.bytes as f64).exchange()).sum()
}

pub fn build(b: &mut Builder, job: &Job) {
    let blocks = job.received();
    run(&mut Gathering::new(b, job, &blocks), &job.everyone(), |rank| [blocks.block(rank)]);
}

/// Each member starts with its `cells`.
pub fn run<I: IntoIterator<Item = Range<usize>>>(gathering: &mut Gathering, group: &Group, cells: impl Fn(usize) -> I) {
    for (distance, lags) in rounds(group.size) {
        for span in lags.clone().flat_map(|lag| cells(group.behind(lag))) {
            gathering.send([group.rank(group.ahead(distance))], span);
        }
        for span in lags.flat_map(|lag| cells(group.behind(lag + distance))) {
            gathering.receive(group.rank(group.behind(distance)), span);
        }
        gathering.wait();
    }
}
