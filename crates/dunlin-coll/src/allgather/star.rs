//! The first rank gathers every block and publishes the whole. The others run just once, which suits a crowded team.
//!
//! Cost: 2 rounds, with 2 (p - 1) messages in all.

use super::gathering::{Gathering, own_block};
use crate::bcast::tree::stream;
use crate::builder::Builder;
use crate::job::Job;
use crate::model::{Cost, Hop, Model, in_pipeline};
use crate::shape::{Fan, Group, Layout, Links};

/// The cost of the way in and the way out of these stars.
pub fn around_cost(star: Hop) -> Cost {
    let m = star.model;
    let total = m.bytes * m.ranks;
    star.fan() + in_pipeline(m, total, m.pipeline_piece(total), |bytes| Hop { bytes, ..star }.publish())
}

pub fn cost(m: &Model) -> Cost {
    around_cost(m.star(m.bytes as f64))
}

pub fn build(b: &mut Builder, job: &Job) {
    let blocks = job.received();
    around(b, job, &job.everyone(), &blocks, |b| {
        let mut gathering = Gathering::new(b, job, &blocks);
        (1..job.size).for_each(|rank| gathering.receive(rank, blocks.block(rank)));
    });
}

/// The members send their blocks to the first, whose `at_centre` takes them and fills its receive area.
pub fn around(b: &mut Builder, job: &Job, group: &Group, blocks: &Layout, at_centre: impl FnOnce(&mut Builder)) {
    if group.me == 0 {
        at_centre(b);
    } else {
        b.send(group.rank(0), own_block(job, blocks), blocks.size(job.rank));
    }
    stream(b, job, &Links::new(group, 0, Fan::STAR), blocks.offset(job.size));
}
