//! The message flows down a tree in pieces, and a rank publishes each piece to all its children at once.
//!
//! Cost: the tree's depth for the first piece, then the busiest rank's or link's time for each further one. That is
//! log_k p rounds but (k - 1) n log_k p bytes on the root's link for a k-nomial tree, and p rounds but n bytes for a chain.

use crate::Place;
use crate::builder::{Builder, RECEIVE};
use crate::job::Job;
use crate::model::{Cost, Hop, Level, Model, in_pipeline};
use crate::shape::{Fan, Links};

pub fn direct_cost(m: &Model) -> Cost {
    in_pipeline(m, m.bytes, m.pipeline_piece(m.bytes), |bytes| m.star(bytes).publish())
}

pub fn direct(b: &mut Builder, job: &Job) {
    stream(b, job, &Links::new(&job.everyone(), job.root, Fan::STAR), job.model.bytes);
}

pub fn level_cost(level: Level, fan: Fan, bytes: f64) -> Cost {
    match fan {
        Fan::Nomial(radix) => level.stages(radix).map(|stage| stage.hubs(bytes).publish()).sum(),
        Fan::Fixed(width) => {
            let depth = if width == 1 { level.size - 1 } else { level.size.ilog(width) as usize };
            let hop = level.hop(width.min(level.size - 1), bytes);
            let (one, all) = (Hop { ranks: 1.0, ..hop }, Hop { ranks: hop.ranks / width as f64, ..hop });
            Cost { time: one.publish().time * depth as f64, ..all.publish() }
        }
    }
}

pub fn cost(m: &Model, network: Fan, node: Fan) -> Cost {
    in_pipeline(m, m.bytes, m.pipeline_piece(m.bytes), |bytes| {
        level_cost(m.between_nodes(), network, bytes) + level_cost(m.within_nodes(), node, bytes)
    })
}

pub fn build(b: &mut Builder, job: &Job, network: Fan, node: Fan) {
    stream(b, job, &Links::two_level(job.nodes, job.rank, job.root, network, node), job.model.bytes);
}

/// Broadcasts the first `bytes` of the receive area.
pub fn stream(b: &mut Builder, job: &Job, links: &Links, bytes: usize) {
    b.segments(bytes, job.model.pipeline_piece(bytes), |b, offset, bytes| {
        pass_down(b, links, RECEIVE.at(offset), bytes)
    });
}

pub fn pass_down(b: &mut Builder, links: &Links, place: Place, bytes: usize) {
    if let Some(parent) = links.parent {
        b.receive(parent, place, bytes);
        b.wait();
    }
    b.publish(links.children.iter().copied(), place, bytes);
}
