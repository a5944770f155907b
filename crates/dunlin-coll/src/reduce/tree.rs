//! Partial results climb the fixed tree in pipelined segments, k subtrees joining in each round: first on a node and
//! then between nodes. With k = p the root takes every vector directly.
//!
//! Cost: log_k p rounds, and the root reduces k - 1 vectors in each.

use super::fold::{self, Operand, Operands, Source};
use crate::Place;
use crate::builder::{Builder, RECEIVE};
use crate::job::Job;
use crate::model::{Cost, Hop, Level, Model, in_pipeline};
use crate::shape::{Group, Radix, Tree};

/// Half of the operands meet one that is already there; the other half need a step of their own.
pub fn fold_cost(hop: Hop) -> Cost {
    hop.fan() + hop.model.local(hop.ranks, ((hop.near + hop.far - 1.0) / 2.0).floor().max(0.0), hop.bytes)
}

pub fn level_cost(level: Level, radix: Radix, bytes: f64) -> Cost {
    // Where few subtrees have a lowest round, its bytes overlap the other subtrees' next round.
    level.stages(radix).map(|stage| fold_cost(stage.hubs(bytes * stage.fill))).sum()
}

pub fn segment_cost(m: &Model, radix: Radix, bytes: f64) -> Cost {
    if radix == Radix::FLAT {
        return fold_cost(m.star(bytes));
    }
    level_cost(m.within_runs(), radix, bytes) + level_cost(m.between_runs(), radix, bytes)
}

pub fn cost(m: &Model, radix: Radix) -> Cost {
    in_pipeline(m, m.bytes, m.pipeline_piece(m.bytes), |bytes| segment_cost(m, radix, bytes))
}

pub fn build(b: &mut Builder, job: &Job, radix: Radix) {
    let route = Route { group: &job.everyone(), root: job.root, radix };
    b.segments(job.model.bytes, job.model.pipeline_piece(job.model.bytes), |b, offset, bytes| {
        let work = (job.rank == job.root).then_some(RECEIVE.at(offset));
        route.run(b, job.nodes.tree(), job.input().at(offset), work, bytes);
    });
}

pub struct Route<'a> {
    pub group: &'a Group<'a>,
    /// An index in `group`.
    pub root: usize,
    pub radix: Radix,
}

impl Route<'_> {
    /// Reduces over `tree`, and tells its holder where the result is. Partial results go to `work`, or else to
    /// scratch. The others return with their send under way.
    pub fn run(&self, b: &mut Builder, tree: Tree, input: Place, work: Option<Place>, bytes: usize) -> Option<Place> {
        let (me, holder) = (self.group.me, tree.holder(self.root));
        if tree.len() == 1 {
            return Some(input);
        }
        if me != holder {
            let own = if self.radix == Radix::FLAT {
                Tree::over(me..me + 1)
            } else {
                let parts = tree.parts(self.radix);
                parts[Tree::find(&parts, me)]
            };
            let partial = self.run(b, own, input, work, bytes)?;
            b.send(self.group.rank(holder), partial, bytes);
            return None;
        }
        let work = work.unwrap_or_else(|| b.scratch(bytes));
        let parts = tree.parts(self.radix);
        let partial = self.run(b, parts[Tree::find(&parts, me)], input, Some(work), bytes)?;
        let source = |part: &Tree| {
            if part.contains(me) { Source::Here(partial) } else { Source::From(self.group.rank(part.start)) }
        };
        let operands: Operands = parts.iter().map(|part| Operand { start: part.start, source: source(part) }).collect();
        Some(fold::in_turn(b, tree, &operands, work, bytes))
    }
}
