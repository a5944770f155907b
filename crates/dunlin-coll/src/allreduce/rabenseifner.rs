//! Rabenseifner's allreduce: recursive halving, then recursive doubling. In the publishing form, the doubling on a
//! node gives way to one round in which each owner publishes its share.
//!
//! Cost: 2 log p rounds, in which a rank copies or reduces 4n bytes; publishing, 3n. A link carries 2n.

use crate::builder::{Builder, RECEIVE};
use crate::job::Job;
use crate::model::{Cost, Model, in_turn};
use crate::reduce::halving::{self, Shares};
use crate::{MAX_PUBLISH, Place};

fn cost_with(m: &Model, on_node: impl Fn(Cost, f64) -> Cost) -> Cost {
    in_turn(m.bytes, m.shared_segment(), |bytes| {
        let [within, along] = halving::costs(m, bytes);
        within + along * 2.0 + on_node(within, bytes)
    })
}

pub fn cost(m: &Model) -> Cost {
    cost_with(m, |halving, _| halving)
}

pub fn publishing_cost(m: &Model) -> Cost {
    let (level, lanes) = (m.within_runs(), m.nodes.runs.smallest);
    cost_with(m, |_, bytes| match lanes {
        1 => level.star(bytes).publish(),
        _ => level.hop(lanes - usize::from(lanes == level.size), bytes / lanes as f64).exchange_published(),
    })
}

fn build_with(b: &mut Builder, job: &Job, on_node: impl Fn(&mut Builder, &Shares, Place)) {
    b.segments(job.model.bytes, job.model.shared_segment(), |b, offset, bytes| {
        let (shares, output) = (Shares { job, bytes }, RECEIVE.at(offset));
        shares.reduce(b, job.input().at(offset), output);
        shares.along_lane(|halving, owners| halving.double(b, owners, output));
        on_node(b, &shares, output);
    });
}

pub fn build(b: &mut Builder, job: &Job) {
    build_with(b, job, |b, shares, output| shares.within_run(|halving, owners| halving.double(b, owners, output)));
}

pub fn publishing(b: &mut Builder, job: &Job) {
    build_with(b, job, |b, shares, output| {
        let owners = shares.in_run();
        let own = owners.position(job.rank);
        let pieces = |lane| {
            let span = shares.lane_span(lane);
            span.clone().step_by(MAX_PUBLISH).map(move |start| (output.at(start), (span.end - start).min(MAX_PUBLISH)))
        };
        for (place, bytes) in own.into_iter().flat_map(pieces) {
            b.publish((job.rank + 1..owners.tree.end).chain(owners.tree.start..job.rank), place, bytes);
        }
        for lane in (0..owners.count).filter(|&lane| Some(lane) != own) {
            pieces(lane).for_each(|(place, bytes)| b.receive(owners.at(lane), place, bytes));
        }
    });
}
