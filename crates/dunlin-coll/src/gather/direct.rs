//! The root deals with every rank itself.
//!
//! Cost: one round, with p - 1 messages at the root. No byte is copied more often than it must be.

use super::Flow;
use crate::Root;
use crate::builder::Builder;
use crate::job::Job;
use crate::model::{Cost, Model};

pub fn cost(m: &Model) -> Cost {
    m.star(m.bytes as f64).fan()
}

pub fn build(b: &mut Builder, job: &Job) {
    let flow = Flow::new(job);
    if job.rank != job.root {
        return flow.with_parent(b, job.root, flow.own, flow.own_bytes);
    }
    let own = flow.blocks.block(job.rank);
    let own_bytes = if job.call.in_place { 0 } else { own.len().min(flow.own_bytes) };
    flow.in_order(
        b,
        |b| flow.copy(b, flow.own, flow.all.at(own.start), own_bytes),
        |b| {
            for rank in job.everyone().readers() {
                flow.with_child(b, rank, flow.all.at(flow.blocks.offset(rank)), flow.blocks.size(rank));
            }
        },
    );
}

/// On an intercommunicator.
pub fn across(b: &mut Builder, job: &Job) {
    let flow = Flow::new(job);
    if job.call.root == Root::Member(job.team.rank) {
        for block in 0..job.team.remote_size as usize {
            flow.with_child(b, job.size + block, flow.all.at(flow.blocks.offset(block)), flow.blocks.size(block));
        }
    } else {
        flow.with_parent(b, job.root, flow.own, flow.own_bytes);
    }
}
