//! Blocks join into ever longer messages on their way up the team's tree, first on a node and then between nodes; a
//! scatter splits them on the way down. Long blocks go a piece at a time, which bounds the scratch.
//!
//! Cost: log_k p rounds of k - 1 messages at the root, but a block is copied in each round.

use super::Flow;
use crate::Place;
use crate::builder::Builder;
use crate::job::Job;
use crate::model::{Cost, Level, Model, in_pipeline};
use crate::shape::{Radix, Tree};

pub fn cost(m: &Model, radix: Radix) -> Cost {
    let level = |level: Level, bytes: f64| -> Cost {
        level.stages(radix).map(|stage| stage.hubs(bytes * stage.part).fan()).sum()
    };
    let piece = m.held_piece(m.ranks);
    in_pipeline(m, m.bytes, piece, |bytes| {
        let unpack = m.local(1.0, if m.bytes > piece { m.ranks as f64 } else { 0.0 }, bytes);
        level(m.within_runs(), bytes) + level(m.between_runs(), bytes * m.nodes.runs.largest as f64) + unpack
    })
}

pub fn build(b: &mut Builder, job: &Job, radix: Radix) {
    let (flow, block) = (Flow::new(job), job.model.bytes);
    let (mut held, mut parent) = (job.nodes.tree(), None);
    while held.holder(job.root) != job.rank {
        parent = Some(held.holder(job.root));
        let parts = held.parts(radix);
        held = parts[Tree::find(&parts, job.rank)];
    }
    let mut children = Vec::new();
    let mut tree = held;
    while tree.len() > 1 {
        let parts = tree.parts(radix);
        children.extend(parts.iter().filter(|part| !part.contains(job.rank)).copied());
        tree = parts[Tree::find(&parts, job.rank)];
    }
    if flow.gather {
        children.reverse();
    }
    let has_own = parent.is_some() || !job.call.in_place;

    b.segments(block, job.model.held_piece(job.size), |b, offset, bytes| {
        let own = flow.own.at(offset);
        let packed = match parent {
            Some(parent) if children.is_empty() => return flow.with_parent(b, parent, own, bytes),
            None if bytes == block => flow.all,
            _ => b.scratch(held.len() * bytes),
        };
        let slot = |rank: usize| packed.at((rank - held.start) * bytes);
        let finally = |rank: usize| -> Place { flow.all.at(rank * block + offset) };
        let own_slot = if parent.is_some() { slot(job.rank) } else { finally(job.rank) };
        let below = |b: &mut Builder| {
            flow.in_order(
                b,
                |b| {
                    flow.copy(
                        b,
                        own,
                        own_slot,
                        if has_own { bytes.min(flow.own_bytes.saturating_sub(offset)) } else { 0 },
                    )
                },
                |b| {
                    children
                        .iter()
                        .for_each(|child| flow.with_child(b, child.start, slot(child.start), child.len() * bytes))
                },
            );
            b.wait();
        };
        let above = |b: &mut Builder| {
            if let Some(parent) = parent {
                flow.with_parent(b, parent, packed, held.len() * bytes);
                b.wait();
            } else if packed != flow.all {
                job.everyone().readers().for_each(|rank| flow.copy(b, slot(rank), finally(rank), bytes));
            }
        };
        flow.in_order(b, below, above);
    });
}
