//! Every rank sends each block straight to its owner, a piece at a time.
//!
//! Cost: one round of p - 1 messages, and a rank copies or reduces about 3pn bytes.

use crate::builder::{Builder, RECEIVE};
use crate::job::Job;
use crate::model::{Cost, Model, in_turn};
use crate::reduce::fold;

pub fn round_cost(m: &Model, bytes: f64) -> Cost {
    m.all_to_all(bytes).exchange() + m.local(m.ranks as f64, m.ranks as f64 - 2.0, bytes)
}

pub fn cost(m: &Model) -> Cost {
    in_turn(m.bytes, m.held_piece(m.ranks), |bytes| round_cost(m, bytes))
}

pub fn build(b: &mut Builder, job: &Job) {
    let (blocks, tree) = (job.received(), job.nodes.tree());
    b.pieces((0..job.size).map(|rank| blocks.size(rank)), job.model.held_piece(job.size), |b, window| {
        let input = |rank| job.input().at(blocks.offset(rank) + window.offset);
        for rank in job.everyone().readers() {
            b.send(rank, input(rank), window.of(blocks.size(rank)));
        }
        let (own, output, bytes) = (input(job.rank), RECEIVE.at(window.offset), window.of(blocks.size(job.rank)));
        let result = if job.call.in_place && own != output { b.scratch(bytes) } else { output };
        fold::at_once(b, tree, fold::from_all(tree, job.rank, own), result, true, bytes);
        b.copy(result, output, bytes);
    });
}
