//! Signals climb a tree and come back down. As a star, every rank but the centre runs just once, which suits a
//! crowded team.
//!
//! Cost of the star: 2 rounds, with p - 1 messages at the centre in each.

use crate::builder::Builder;
use crate::job::Job;
use crate::shape::{Fan, Links};

pub fn star(b: &mut Builder, job: &Job) {
    around(b, &Links::new(&job.everyone(), 0, Fan::STAR), |_| {});
}

/// The root runs `at_root` once all have arrived, before it releases them.
pub fn around(b: &mut Builder, links: &Links, at_root: impl FnOnce(&mut Builder)) {
    b.await_signals(links.children.iter().rev().copied());
    if links.parent.is_some() {
        b.signal(links.parent);
        b.await_signals(links.parent);
    } else {
        at_root(b);
    }
    b.signal(links.children.iter().copied());
}
