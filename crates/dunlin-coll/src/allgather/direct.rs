//! Every rank publishes its block to all the others, a piece at a time.
//!
//! Cost: one round of p - 1 messages. On a node it makes the fewest copies possible.

use super::gathering::own_block;
use crate::builder::{Builder, RECEIVE};
use crate::job::Job;
use crate::model::{Cost, Model, in_turn};

pub fn cost(m: &Model) -> Cost {
    in_turn(m.bytes, m.piece(), |bytes| m.all_to_all(bytes).exchange_published())
}

pub fn build(b: &mut Builder, job: &Job) {
    let (blocks, everyone) = (job.received(), job.everyone());
    b.pieces((0..job.size).map(|rank| blocks.size(rank)), job.model.piece(), |b, window| {
        let slot = |rank| RECEIVE.at(blocks.offset(rank) + window.offset);
        let (own, bytes) = (own_block(job, &blocks).at(window.offset), window.of(blocks.size(job.rank)));
        b.publish(everyone.readers(), own, bytes);
        b.copy(own, slot(job.rank), bytes);
        everyone.writers().for_each(|rank| b.receive(rank, slot(rank), window.of(blocks.size(rank))));
    });
}
