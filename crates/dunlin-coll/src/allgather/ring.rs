//! Each rank passes the block it last received to the next rank.
//!
//! Cost: p - 1 rounds of n bytes, all between neighbours.

use super::Gathering;
use crate::builder::Builder;
use crate::job::Job;
use crate::model::{Cost, Hop, Model};

pub fn cost(m: &Model) -> Cost {
    let (hop, rounds) = (m.shift(1, 1.0, m.bytes as f64), (m.ranks - 1) as f64);
    let (far, near) = (hop.exchange(), Hop { near: 1.0, far: 0.0, ..hop }.exchange());
    // With a core each, a link delays only the block that crosses it.
    let crossings = if m.crowded() { rounds } else { rounds.min(m.nodes.runs.count() as f64) };
    let path = far * crossings + near * (rounds - crossings);
    Cost { time: path.time.max(far.pipelined(rounds).time), ..far * rounds }
}

pub fn build(b: &mut Builder, job: &Job) {
    let (blocks, ring) = (job.received(), job.everyone());
    let mut gathering = Gathering::new(b, job, &blocks);
    for round in 0..job.size - 1 {
        gathering.send([ring.ahead(1)], blocks.block(ring.behind(round)));
        gathering.receive(ring.behind(1), blocks.block(ring.behind(round + 1)));
        gathering.wait();
    }
}
