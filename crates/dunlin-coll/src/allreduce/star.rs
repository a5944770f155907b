//! The first rank takes every vector and publishes the result. The others run just once, which suits a crowded team.
//!
//! Cost: 2 rounds, and the centre reduces p - 1 vectors.

use crate::Place;
use crate::bcast::tree::pass_down;
use crate::builder::{Builder, RECEIVE};
use crate::job::Job;
use crate::model::{Cost, Model, in_turn};
use crate::reduce::tree::{Route, fold_cost};
use crate::shape::{Fan, Links, Members, Radix, Tree};

pub fn cost(m: &Model) -> Cost {
    in_turn(m.bytes, m.piece(), |bytes| fold_cost(m.star(bytes)) + m.star(bytes).publish())
}

pub fn build(b: &mut Builder, job: &Job) {
    b.segments(job.model.bytes, job.model.piece(), |b, offset, bytes| {
        around(b, job, job.nodes.tree(), Radix::FLAT, offset, bytes, |_, _| {});
    });
}

/// Reduces a segment to the first rank of `tree`, which runs `at_centre` on the result and then publishes what is in
/// the receive area.
pub fn around(
    b: &mut Builder,
    job: &Job,
    tree: Tree,
    radix: Radix,
    offset: usize,
    bytes: usize,
    at_centre: impl FnOnce(&mut Builder, Place),
) {
    let (input, output) = (job.input().at(offset), RECEIVE.at(offset));
    let route = Route { group: &job.everyone(), root: tree.start, radix };
    match route.run(b, tree, input, Some(output), bytes) {
        Some(result) => at_centre(b, result),
        // What is being sent may lie where the result is to go.
        None if input == output || radix != Radix::FLAT => b.wait(),
        None => {}
    }
    let members = Members { size: tree.len(), me: job.rank - tree.start, rank: |index| tree.start + index };
    pass_down(b, &Links::new(&members, 0, Fan::STAR), output, bytes);
}
