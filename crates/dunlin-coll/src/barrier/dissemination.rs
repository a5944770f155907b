//! In each round a rank signals k - 1 others, at multiples of a distance that grows k times a round. With k = p that
//! is one direct round.
//!
//! Cost: log_k p rounds of k - 1 messages.

use crate::builder::Builder;
use crate::model::{Cost, Model};
use crate::shape::{Group, Radix};

/// The distances of each round.
fn rounds(size: usize, radix: Radix) -> impl Iterator<Item = impl ExactSizeIterator<Item = usize> + Clone> {
    std::iter::successors(Some(1), move |step| Some(step * radix.fan()))
        .take_while(move |&step| step < size)
        .map(move |step| (step..size).step_by(step).take(radix.fan() - 1))
}

pub fn cost(m: &Model, radix: Radix) -> Cost {
    rounds(m.ranks, radix).map(|distances| m.shift(1, distances.len() as f64, 0.0).exchange()).sum()
}

pub fn run(b: &mut Builder, group: &Group, radix: Radix) {
    for distances in rounds(group.size, radix) {
        b.signal(distances.clone().map(|distance| group.rank(group.ahead(distance))));
        b.await_signals(distances.map(|distance| group.rank(group.behind(distance))));
    }
}
