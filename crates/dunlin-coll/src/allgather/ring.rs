//! Each rank passes the block it last received to the next rank.
//!
//! Cost: p - 1 rounds of n bytes, all between neighbours.

use super::gathering::{Gathering, neighborly_cost};
use crate::builder::Builder;
use crate::job::Job;
use crate::model::{Cost, Model};

pub fn cost(m: &Model) -> Cost {
    neighborly_cost(m, m.ranks - 1, 1, 1.0, m.bytes as f64)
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
