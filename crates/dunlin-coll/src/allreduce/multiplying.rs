//! Recursive multiplying: in each round k subtrees swap their results, and every rank combines all k. With k = 2 it is
//! recursive doubling, and with k = p one direct exchange.
//!
//! Cost: log_k p rounds, and a rank reduces k - 1 vectors in each.

use crate::Place;
use crate::builder::{Builder, RECEIVE};
use crate::job::Job;
use crate::model::{Cost, Hop, Level, Model, in_turn};
use crate::reduce::fold::{self, Operand, Source};
use crate::shape::{Group, Radix, Tree};

fn round_cost(hop: Hop) -> Cost {
    hop.exchange_published() + hop.model.local(hop.ranks, hop.near + hop.far - 1.0, hop.bytes)
}

pub fn level_cost(level: Level, radix: Radix, bytes: f64) -> Cost {
    level.stages(radix).map(|stage| round_cost(stage.all(bytes))).sum()
}

pub fn segment(m: &Model, radix: Radix) -> usize {
    m.held_piece(radix.fan().min(m.ranks))
}

pub fn cost(m: &Model, radix: Radix) -> Cost {
    in_turn(m.bytes, segment(m, radix), |bytes| match radix {
        Radix::FLAT => round_cost(m.all_to_all(bytes)),
        _ => m.tree_levels().into_iter().map(|level| level_cost(level, radix, bytes)).sum(),
    })
}

pub fn build(b: &mut Builder, job: &Job, radix: Radix) {
    b.segments(job.model.bytes, segment(&job.model, radix), |b, offset, bytes| {
        let exchange = Exchange { group: &job.everyone(), radix, input: job.input().at(offset), bytes };
        exchange.run(b, job.nodes.tree(), RECEIVE.at(offset), None);
    });
}

pub struct Exchange<'a> {
    pub group: &'a Group<'a>,
    pub radix: Radix,
    pub input: Place,
    pub bytes: usize,
}

impl Exchange<'_> {
    /// Leaves the result of `tree`, which has two members or more, at `into`. Rounds write there and at `spare` in
    /// turn, since each still sends what the one before wrote.
    pub fn run(&self, b: &mut Builder, tree: Tree, into: Place, spare: Option<Place>) {
        let (me, parts) = (self.group.me, tree.parts(self.radix));
        let own = parts[Tree::find(&parts, me)];
        let mut partial = self.input;
        if own.len() > 1 {
            partial = spare.unwrap_or_else(|| b.scratch(self.bytes));
            self.run(b, own, partial, Some(into));
        }
        b.publish(Tree::audience(&parts, me).map(|index| self.group.rank(index)), partial, self.bytes);
        let source = |part: &Tree| {
            if part.contains(me) {
                Source::Here(partial)
            } else {
                Source::From(self.group.rank(part.speaker_for(own, me)))
            }
        };
        let operands = parts.iter().map(|part| Operand { start: part.start, source: source(part) }).collect();
        fold::at_once(b, tree, operands, into, into != partial, self.bytes);
    }
}
