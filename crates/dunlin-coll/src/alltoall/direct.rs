//! Every rank sends all its blocks at once. In place, it saves and swaps a piece of each at a time.
//!
//! Cost: one round of p - 1 messages.

use crate::builder::{Builder, RECEIVE, SEND};
use crate::job::Job;
use crate::model::{Cost, Model};
use crate::shape::Layout;

pub fn cost(m: &Model) -> Cost {
    m.all_to_all(m.bytes as f64).exchange()
}

pub fn build(b: &mut Builder, job: &Job) {
    let (everyone, sent, received) = (job.everyone(), job.sent(), job.received());
    if job.call.in_place {
        return swap(b, &received, everyone.readers(), job.model.held_piece(job.size));
    }
    everyone.readers().for_each(|rank| b.send(rank, SEND.at(sent.offset(rank)), sent.size(rank)));
    copy_own(b, job.rank, &sent, &received);
    everyone.writers().for_each(|rank| b.receive(rank, RECEIVE.at(received.offset(rank)), received.size(rank)));
}

pub fn copy_own(b: &mut Builder, rank: usize, sent: &Layout, received: &Layout) {
    b.copy(SEND.at(sent.offset(rank)), RECEIVE.at(received.offset(rank)), sent.size(rank).min(received.size(rank)));
}

/// Swaps blocks of the receive area with `peers`.
pub fn swap(b: &mut Builder, blocks: &Layout, peers: impl Iterator<Item = usize> + Clone, piece: usize) {
    b.pieces(peers.clone().map(|rank| blocks.size(rank)), piece, |b, window| {
        let parts = peers
            .clone()
            .map(|rank| (rank, RECEIVE.at(blocks.offset(rank) + window.offset), window.of(blocks.size(rank))));
        for (rank, place, bytes) in parts.clone() {
            let saved = b.scratch(bytes);
            b.copy(place, saved, bytes);
            b.send(rank, saved, bytes);
        }
        parts.for_each(|(rank, place, bytes)| b.receive(rank, place, bytes));
    });
}
