//! The ranks of a node share out the destinations. Each collects its node's blocks for its own destinations, and sends
//! each of those one message.
//!
//! Cost: 2 rounds. A rank sends a message for each node, not for each rank, but a block is copied three more times.

use crate::builder::{Builder, RECEIVE};
use crate::job::Job;
use crate::model::{Cost, Hop, Model, in_turn};

fn piece(m: &Model) -> usize {
    m.held_piece(4 * (m.ranks + m.per_node()))
}

pub fn cost(m: &Model) -> Cost {
    let (ranks, per_node) = (m.ranks as f64, m.per_node() as f64);
    in_turn(m.bytes, piece(m), |bytes| {
        let collect = m.within_nodes().hop(m.per_node() - 1, bytes * ranks / per_node).exchange();
        let far = ranks / m.nodes.nodes.smallest as f64 - 1.0;
        let deliver = Hop { near: 0.0, far, ..m.all_pairs(bytes * (ranks - per_node) / far.max(1.0)) }.exchange();
        m.local(ranks, 2.0 * ranks, bytes) + collect + deliver
    })
}

pub fn build(b: &mut Builder, job: &Job) {
    let (nodes, block) = (job.nodes, job.model.bytes);
    let (housemates, all_nodes) = (nodes.housemates(job.rank), nodes.leaders(job.rank, 0));
    let served_by = |index: usize| (index..job.size).step_by(housemates.size).map(|seat| nodes.seated(seat));
    let served = served_by(housemates.me).len();
    b.segments(block, piece(&job.model), |b, offset, bytes| {
        let (row, column) = (served * bytes, housemates.size * bytes);
        let input = |rank: usize| job.input().at(rank * block + offset);
        for index in (1..housemates.size).map(|distance| housemates.ahead(distance)) {
            let length = served_by(index).len() * bytes;
            let message = b.scratch(length);
            served_by(index).enumerate().for_each(|(i, rank)| b.copy(input(rank), message.at(i * bytes), bytes));
            b.send(housemates.rank(index), message, length);
        }
        let rows = b.scratch(housemates.size * row);
        for index in (1..housemates.size).map(|distance| housemates.behind(distance)) {
            b.receive(housemates.rank(index), rows.at(index * row), row);
        }
        b.wait();

        let (columns, arrived) = (b.scratch(served * column), b.scratch(job.size * bytes));
        let from_node = |node| arrived.at(nodes.nodes.span(node).start * bytes);
        let first = nodes.seat(job.rank) / housemates.size + 1;
        for i in (0..served).map(|i| (first + i) % served) {
            let rank = nodes.seated(housemates.me + i * housemates.size);
            let message = if rank == job.rank { from_node(all_nodes.me) } else { columns.at(i * column) };
            for index in 0..housemates.size {
                let from = if index == housemates.me { input(rank) } else { rows.at(index * row + i * bytes) };
                b.copy(from, message.at(index * bytes), bytes);
            }
            if rank != job.rank {
                b.send(rank, message, column);
            }
        }
        for node in (0..nodes.count()).map(|distance| all_nodes.behind(distance)) {
            let relay = nodes.nth_on(node, nodes.seat(job.rank));
            if relay != job.rank {
                b.receive(relay, from_node(node), nodes.ranks_on(node).len() * bytes);
            }
        }
        b.wait();
        (0..job.size)
            .for_each(|seat| b.copy(arrived.at(seat * bytes), RECEIVE.at(nodes.seated(seat) * block + offset), bytes));
    });
}
