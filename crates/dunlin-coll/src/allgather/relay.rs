//! Each rank publishes its block on its node and sends it to one rank of every other node, which publishes it there.
//!
//! Cost: 2 rounds and about p messages. A block enters each node once, and all ranks share the copying.

use super::gathering::own_block;
use crate::builder::{Builder, RECEIVE};
use crate::job::Job;
use crate::model::{Cost, Hop, Model, in_turn};

pub fn cost(m: &Model) -> Cost {
    let (ranks, per_node) = (m.ranks as f64, m.per_node() as f64);
    // The ranks of the smallest node relay the most.
    let relayed = ranks / m.nodes.nodes.smallest as f64 - 1.0;
    in_turn(m.bytes, m.piece(), |bytes| {
        let first = Hop { far: relayed, sharing: m.nodes.nodes.smallest as f64, ..m.all_pairs(bytes) };
        let second = m.within_nodes().hop(m.per_node() - 1, bytes).exchange_published();
        let rest = second.pipelined(ranks / per_node - 1.0);
        first.exchange_published() + if m.nodes.count() > 1 { rest } else { Cost::default() }
    })
}

pub fn build(b: &mut Builder, job: &Job) {
    let (nodes, blocks) = (job.nodes, job.received());
    let (housemates, all_nodes) = (nodes.housemates(job.rank), nodes.leaders(job.rank, 0));
    // Seats are dealt round a node's ranks, so that they relay equally many.
    let relay = |node, rank| nodes.nth_on(node, nodes.seat(rank));
    let foreign = (1..nodes.count()).flat_map(|distance| nodes.ranks_on(all_nodes.behind(distance)));
    let foreign = foreign.map(|rank| (rank, relay(all_nodes.me, rank)));
    let relayed = foreign.clone().filter(|&(_, relay)| relay == job.rank).map(|(rank, _)| rank);
    b.pieces((0..job.size).map(|rank| blocks.size(rank)), job.model.piece(), |b, window| {
        let slot = |rank| RECEIVE.at(blocks.offset(rank) + window.offset);
        let (own, bytes) = (own_block(job, &blocks).at(window.offset), |rank| window.of(blocks.size(rank)));
        let relays = (1..nodes.count()).map(|distance| relay(all_nodes.ahead(distance), job.rank));
        b.publish(relays.chain(housemates.readers()), own, bytes(job.rank));
        b.copy(own, slot(job.rank), bytes(job.rank));
        housemates.writers().chain(relayed.clone()).for_each(|rank| b.receive(rank, slot(rank), bytes(rank)));
        b.wait();
        relayed.clone().for_each(|rank| b.publish(housemates.readers(), slot(rank), bytes(rank)));
        for (rank, relay) in foreign.clone().filter(|&(_, relay)| relay != job.rank) {
            b.receive(relay, slot(rank), bytes(rank));
        }
    });
}
