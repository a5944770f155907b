//! Reduce_scatter and Reduce_scatter_block.
//!
//! In place, a result moves to the start of the buffer, over input that is no further on than its own. So an
//! algorithm that works from front to back may write there once its sends are done.

pub(crate) mod direct;
mod halving;
pub(crate) mod tree;

use crate::builder::Builder;
use crate::plan::{Algorithm, with_radix};
use crate::shape::{Layout, Radix, overlap};
use std::ops::Range;

pub(crate) const ALGORITHMS: &[Algorithm] = &[
    Algorithm { name: "direct", cost: direct::cost, build: direct::build },
    Algorithm {
        name: "star",
        cost: |m| tree::cost(m, tree::star(m)),
        build: |b, job| tree::build(b, job, tree::star(&job.model)),
    },
    with_radix!("knomial8", tree, EIGHT),
    Algorithm { name: "recursive_halving", cost: halving::cost, build: halving::build },
];

/// Runs `pass` on each segment of the whole vector. Segments within one block are alike, and so repeat.
fn each_segment(
    b: &mut Builder,
    blocks: &Layout,
    ranks: usize,
    segment: usize,
    mut pass: impl FnMut(&mut Builder, Range<usize>),
) {
    let (mut offset, total) = (0, blocks.offset(ranks));
    while offset < total {
        let repeats = ((blocks.block(blocks.holding(offset)).end - offset) / segment).max(1);
        b.repeat(repeats, segment, |b| pass(b, offset..total.min(offset + segment)));
        offset += repeats * segment;
    }
}

/// The ranks whose blocks meet `span`, and where.
fn recipients(blocks: &Layout, span: Range<usize>) -> impl Iterator<Item = (usize, Range<usize>)> {
    let ranks = if span.is_empty() { 0..0 } else { blocks.holding(span.start)..blocks.holding(span.end - 1) + 1 };
    ranks.map(move |rank| (rank, overlap(&blocks.block(rank), &span)))
}
