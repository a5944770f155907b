//! Every rank publishes its vector to all later ranks.
//!
//! Cost: one round, and the last rank reduces p - 1 vectors.

use super::Prefix;
use crate::Collective;
use crate::builder::Builder;
use crate::model::{Cost, Hop, Level, Model};
use crate::reduce::fold::{self, Operand, Operands, Source};
use crate::shape::Tree;

pub fn piece(m: &Model) -> usize {
    m.held_piece(m.ranks).min(m.pipeline_piece(m.bytes))
}

pub fn cost(level: Level, bytes: f64) -> Cost {
    let hop = level.hop(level.size - 1, bytes);
    let hop = Hop { ranks: hop.ranks / 2.0, sharing: hop.sharing.max(2.0) / 2.0, ..hop };
    let messages = if hop.model.crowded() { hop.exchange_published() } else { hop.fan() };
    // The last rank reduces one message as it arrives, if its sibling in the tree is a single rank.
    let apart =
        hop.model.collective == Collective::Scan && level.size > 2 && level.size >> (level.size.ilog2() - 1) == 3;
    messages + hop.model.local(hop.ranks, (level.size + usize::from(apart)).saturating_sub(2) as f64, bytes)
}

pub fn run(b: &mut Builder, prefix: &Prefix) {
    let Prefix { group, inclusive, input, output, bytes } = *prefix;
    b.publish((group.me + 1..group.size).map(|index| group.rank(index)), input, bytes);
    if group.me > 0 {
        let mut operands: Operands =
            (0..group.me).map(|start| Operand { start, source: Source::From(group.rank(start)) }).collect();
        operands.extend(inclusive.then_some(Operand { start: group.me, source: Source::Here(input) }));
        fold::at_once(
            b,
            Tree::over(0..group.size),
            operands,
            output,
            input != output || group.me + 1 == group.size,
            bytes,
        );
    }
}
