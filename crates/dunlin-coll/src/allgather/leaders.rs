//! Each node's leader gathers its blocks, the leaders exchange them by recursive multiplying, and each publishes the
//! whole. Where ranks are not placed in blocks, the leaders work in node order and sort the result.
//!
//! Cost: 2 rounds on a node and log_k (nodes) between nodes. A block enters each node once.

use super::gathering::{Gathering, own_block};
use super::{recursive_doubling, star};
use crate::builder::{Builder, RECEIVE};
use crate::job::Job;
use crate::model::{Cost, Model};
use crate::shape::{Layout, Radix, Tree};

const RADIX: Radix = Radix::EIGHT;

pub fn cost(m: &Model) -> Cost {
    let (bytes, moved) = (m.bytes as f64, if m.nodes.in_blocks() { 0 } else { m.ranks });
    star::around_cost(m.within_nodes().star(bytes))
        + recursive_doubling::level_cost(m.between_nodes(), RADIX, bytes * m.per_node() as f64)
        + m.local(m.nodes.count() as f64, moved as f64, bytes)
}

pub fn build(b: &mut Builder, job: &Job) {
    let (nodes, blocks) = (job.nodes, job.received());
    let housemates = nodes.housemates(job.rank);
    star::around(b, job, &housemates, &blocks, |b| {
        let sorted =
            (!nodes.in_blocks()).then(|| Layout::of((0..job.size).map(|seat| blocks.size(nodes.seated(seat)))));
        let buffer = if sorted.is_some() { b.scratch(blocks.offset(job.size)) } else { RECEIVE };
        let seats = sorted.as_ref().unwrap_or(&blocks);
        let slot = |rank| buffer.at(seats.offset(nodes.seat(rank)));
        b.copy(own_block(job, &blocks), slot(job.rank), blocks.size(job.rank));
        housemates.readers().for_each(|rank| b.receive(rank, slot(rank), blocks.size(rank)));
        b.wait();
        let offset = |node| seats.offset(if node == nodes.count() { job.size } else { nodes.nodes.span(node).start });
        let (leaders, tree) = (nodes.leaders(job.rank, 0), Tree::over(0..nodes.count()));
        recursive_doubling::run(&mut Gathering::in_place(b, buffer), &leaders, tree, RADIX, &offset);
        if sorted.is_some() {
            (0..job.size).for_each(|rank| b.copy(slot(rank), RECEIVE.at(blocks.offset(rank)), blocks.size(rank)));
        }
    });
}
