//! Every rank takes one share of the vector directly from all the others, reduces it, and publishes the result.
//!
//! Cost: 2 rounds of p - 1 messages, and a rank copies or reduces about 4n bytes.

use crate::builder::{Builder, RECEIVE};
use crate::job::Job;
use crate::model::{Cost, Model, in_turn};
use crate::reduce::fold;
use crate::reduce_scatter;
use crate::shape::share;

pub fn cost(m: &Model) -> Cost {
    in_turn(m.bytes, m.shared_segment(), |bytes| {
        let share = bytes / m.ranks as f64;
        reduce_scatter::direct::round_cost(m, share) + m.all_to_all(share).exchange_published()
    })
}

pub fn build(b: &mut Builder, job: &Job) {
    let (everyone, tree, input) = (job.everyone(), job.nodes.tree(), job.input());
    b.segments(job.model.bytes, job.model.shared_segment(), |b, offset, bytes| {
        let share = |rank| share(&(offset..offset + bytes), job.model.unit, rank, job.size);
        let own = share(job.rank);
        everyone.readers().for_each(|rank| b.send(rank, input.at(share(rank).start), share(rank).len()));
        fold::at_once(
            b,
            tree,
            fold::from_all(tree, job.rank, input.at(own.start)),
            RECEIVE.at(own.start),
            true,
            own.len(),
        );
        b.publish(everyone.readers(), RECEIVE.at(own.start), own.len());
        everyone.writers().for_each(|rank| b.receive(rank, RECEIVE.at(share(rank).start), share(rank).len()));
    });
}
