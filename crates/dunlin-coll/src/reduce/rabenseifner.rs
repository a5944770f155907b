//! Rabenseifner's reduce: recursive halving, and then the root collects the shares.
//!
//! Cost: log p + 1 rounds, and the root handles about 3n bytes however many ranks there are.

use super::halving::{self, Shares};
use crate::builder::{Builder, RECEIVE};
use crate::job::Job;
use crate::model::{Cost, Model, in_turn};

pub fn cost(m: &Model) -> Cost {
    in_turn(m.bytes, m.shared_segment(), |bytes| {
        halving::costs(m, bytes).into_iter().sum::<Cost>() + m.star(bytes / m.ranks as f64).fan()
    })
}

pub fn build(b: &mut Builder, job: &Job) {
    b.segments(job.model.bytes, job.model.shared_segment(), |b, offset, bytes| {
        let shares = Shares { job, bytes };
        let work = if job.rank == job.root { RECEIVE.at(offset) } else { b.scratch(bytes) };
        let own = shares.reduce(b, job.input().at(offset), work);
        if job.rank == job.root {
            shares.collect(b, &(0..bytes), work);
        } else {
            b.send(job.root, work.at(own.start), own.len());
        }
    });
}
