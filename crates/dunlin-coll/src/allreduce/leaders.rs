//! A k-nomial reduce on each node, recursive multiplying among the nodes' leaders, and a publish on each node.
//!
//! Cost: log_k p + 1 rounds, and only one rank of a node uses its link.

use super::multiplying::{self, Exchange};
use super::star;
use crate::builder::{Builder, RECEIVE};
use crate::job::Job;
use crate::model::{Cost, Model, in_turn};
use crate::reduce;
use crate::shape::{Members, Radix, Tree};

pub fn cost(m: &Model, radix: Radix) -> Cost {
    in_turn(m.bytes, multiplying::segment(m, radix), |bytes| {
        reduce::tree::level_cost(m.within_runs(), radix, bytes)
            + multiplying::level_cost(m.between_runs(), radix, bytes)
            + m.within_runs().star(bytes).publish()
    })
}

pub fn build(b: &mut Builder, job: &Job, radix: Radix) {
    let runs = &job.nodes.runs;
    let leaders = Members { size: runs.count(), me: runs.holding(job.rank), rank: |run| runs.span(run).start };
    b.segments(job.model.bytes, multiplying::segment(&job.model, radix), |b, offset, bytes| {
        star::around(b, job, job.nodes.run(leaders.me), radix, offset, bytes, |b, input| {
            if leaders.size > 1 {
                Exchange { group: &leaders, radix, input, bytes }.run(
                    b,
                    Tree::over(0..leaders.size),
                    RECEIVE.at(offset),
                    None,
                );
            }
        });
    });
}
