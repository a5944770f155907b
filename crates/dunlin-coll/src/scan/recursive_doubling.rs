//! When two subtrees join, each rank swaps its subtree's total with one of the other, and those in the upper one add
//! what they get to their prefix.
//!
//! Cost: log p rounds of one message and up to two reductions.

use super::{Prefix, prepend, put_before};
use crate::builder::Builder;
use crate::model::{Cost, Hop, Level, Stage};
use crate::shape::{Radix, Tree};
use smallvec::SmallVec;

pub fn cost(level: Level, bytes: f64) -> Cost {
    let round = |(depth, stage): (usize, Stage)| {
        let hop = stage.all(bytes);
        match depth {
            0 => Hop { ranks: hop.ranks / 2.0, ..hop }.fan(),
            _ => {
                let swap = hop.exchange() + hop.model.local(hop.ranks * 0.75, 2.0, bytes);
                // A swap holds up both ranks, so the next segment cannot overlap it.
                let held = if hop.model.crowded() { swap.work } else { swap.time };
                Cost { work: held * stage.fill.max(0.5), ..swap }
            }
        }
    };
    level.stages(Radix::TWO).enumerate().map(round).sum()
}

pub fn run(b: &mut Builder, prefix: &Prefix) {
    let Prefix { group, inclusive, input, output, bytes } = *prefix;
    let me = group.me;
    let joins: SmallVec<_, 8> = Tree::over(0..group.size).joins(me).collect();
    let (mut total, mut own) = (input, inclusive.then_some(input));
    let (theirs, spare) = (b.scratch(bytes), b.scratch(bytes));
    for halves @ [lower, upper] in joins.into_iter().rev() {
        // Nobody needs the total of a subtree that reaches the last rank.
        let (needs_total, is_upper) = (upper.end < group.size, upper.contains(me));
        let from = group.rank(if is_upper { lower.speaker_for(upper, me) } else { upper.speaker_for(lower, me) });
        if needs_total || !is_upper {
            b.publish(Tree::audience(&halves, me).map(|index| group.rank(index)), total, bytes);
        }
        if needs_total {
            b.receive(from, theirs, bytes);
            b.wait();
            let (left, right) = if is_upper { (theirs, total) } else { (total, theirs) };
            b.reduce(left, right, spare, bytes);
            total = spare;
            if is_upper {
                put_before(b, theirs, own, output, bytes);
            }
        } else if is_upper {
            prepend(b, from, own, output, bytes);
        }
        b.wait();
        own = if is_upper { Some(output) } else { own };
    }
}
