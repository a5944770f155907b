//! The whole vector is reduced to the first rank, directly or up a k-nomial tree, and scattered from there.
//!
//! Cost: log_k p + 1 rounds, and the centre reduces (k - 1) pn bytes in each but the last.

use super::{each_segment, recipients};
use crate::Place;
use crate::builder::{Builder, RECEIVE};
use crate::job::Job;
use crate::model::{Cost, Model, in_pipeline};
use crate::reduce::tree::{Route, segment_cost};
use crate::shape::{Radix, overlap};

/// A large team gets a star of stars, since the centre's schedule has its receives once for each block.
pub fn star(m: &Model) -> Radix {
    if m.ranks <= Radix::SIXTY_FOUR.fan() { Radix::FLAT } else { Radix::SIXTY_FOUR }
}

pub fn cost(m: &Model, radix: Radix) -> Cost {
    let reduce = in_pipeline(m, m.bytes * m.ranks, m.piece(), |bytes| segment_cost(m, radix, bytes));
    reduce + m.star(m.bytes as f64).fan()
}

pub fn build(b: &mut Builder, job: &Job, radix: Radix) {
    let route = Route { group: &job.everyone(), root: 0, radix };
    scatter_segments(b, job, job.model.piece(), |b, offset, bytes| {
        let input = job.input().at(offset);
        route.run(b, job.nodes.tree(), input, None, bytes).unwrap_or(input)
    });
}

/// Scatters each segment from where `reduce`, given its offset and length, leaves it on the first rank.
pub fn scatter_segments(
    b: &mut Builder,
    job: &Job,
    segment: usize,
    reduce: impl Fn(&mut Builder, usize, usize) -> Place,
) {
    let blocks = job.received();
    let own = blocks.block(job.rank);
    each_segment(b, &blocks, job.size, segment, |b, span| {
        let result = reduce(b, span.start, span.len());
        let part = overlap(&own, &span);
        let output = RECEIVE.at(part.start - own.start);
        if job.rank == 0 {
            for (rank, part) in recipients(&blocks, span.clone()).filter(|&(rank, _)| rank != 0) {
                b.send(rank, result.at(part.start - span.start), part.len());
            }
            b.copy(result, output, part.len());
        } else {
            if job.call.in_place {
                b.wait();
            }
            b.receive(0, output, part.len());
        }
    });
}
