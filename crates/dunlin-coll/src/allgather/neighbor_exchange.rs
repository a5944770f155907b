//! Ranks pair up, and then swap the pair of blocks that they last received with their left and right neighbours in
//! turn. With an odd count the last rank works through the one before it.
//!
//! Cost: p / 2 rounds of 2n bytes, all between neighbours.

use super::Gathering;
use crate::builder::Builder;
use crate::job::Job;
use crate::model::{Cost, Hop, Model};
use crate::shape::{Group, Members};
use std::ops::Range;

/// The cost of the rounds after the first, among `members` that are `distance` ranks apart.
pub fn rounds_cost(m: &Model, members: usize, distance: usize, messages: f64, bytes: f64) -> Cost {
    let (hop, rounds) = (m.shift(distance, messages, bytes), members / 2 - 1);
    if distance >= m.nodes.runs.smallest {
        return hop.exchange() * rounds as f64;
    }
    // A node talks to both its neighbours in every other round.
    let (far, near) = (Hop { sharing: 2.0 * hop.sharing, ..hop }, Hop { near: messages, far: 0.0, ..hop });
    far.exchange() * rounds.div_ceil(2) as f64 + near.exchange() * (rounds / 2) as f64
}

pub fn cost(m: &Model) -> Cost {
    let bytes = m.bytes as f64;
    // The odd rank shares a node with the one before it, unless each rank has its own.
    let level = if m.nodes.runs.largest > 1 { m.within_runs() } else { m.between_runs() };
    let last = |bytes| Hop { ranks: 1.0, ..level.hop(m.ranks % 2, bytes) }.fan();
    let pair_up =
        if m.nodes.runs.largest.is_multiple_of(2) { m.within_runs().hop(1, bytes) } else { m.shift(1, 1.0, bytes) };
    last(bytes) + pair_up.exchange() + rounds_cost(m, m.ranks, 1, 1.0, 2.0 * bytes) + last(bytes * m.ranks as f64)
}

pub fn build(b: &mut Builder, job: &Job) {
    let (blocks, even) = (job.received(), job.size & !1);
    let mut gathering = Gathering::new(b, job, &blocks);
    if job.rank == even {
        gathering.send([even - 1], blocks.block(even));
        return gathering.receive(even - 1, blocks.span(0..even));
    }
    let stands_in = job.rank + 1 == even && even < job.size;
    if stands_in {
        gathering.receive(even, blocks.block(even));
        gathering.wait();
    }
    let offset = |member| blocks.offset(if member == even { job.size } else { member });
    run(&mut gathering, &Members { size: even, me: job.rank, rank: |index| index }, &|member| {
        offset(member)..offset(member + 1)
    });
    if stands_in {
        gathering.send([even], blocks.span(0..even));
    }
}

/// On an even number of members, each of which starts with its `cell`.
pub fn run(gathering: &mut Gathering, group: &Group, cell: &dyn Fn(usize) -> Range<usize>) {
    let (me, pairs) = (group.me, group.size / 2);
    gathering.send([group.rank(me ^ 1)], cell(me));
    gathering.receive(group.rank(me ^ 1), cell(me ^ 1));
    gathering.wait();
    let spans = |pair: usize| match [cell(2 * pair), cell(2 * pair + 1)] {
        [first, second] if first.end == second.start => [first.start..second.end, 0..0],
        apart => apart,
    };
    let mut last = me / 2;
    for round in 1..pairs {
        let reach = round.div_ceil(2);
        let (partner, pair) = if (me + round) % 2 == 0 {
            (group.ahead(1), me / 2 + reach)
        } else {
            (group.behind(1), me / 2 + pairs - reach)
        };
        spans(last).into_iter().for_each(|span| gathering.send([group.rank(partner)], span));
        last = pair % pairs;
        spans(last).into_iter().for_each(|span| gathering.receive(group.rank(partner), span));
        gathering.wait();
    }
}
