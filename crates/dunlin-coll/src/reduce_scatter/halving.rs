//! Recursive halving, and then each share goes to the ranks whose blocks it meets.
//!
//! Cost: log p + 1 rounds, and a rank copies or reduces about 2pn bytes. A link carries pn, once for all its ranks.

use super::{each_segment, recipients};
use crate::builder::{Builder, RECEIVE};
use crate::job::Job;
use crate::model::{Cost, Hop, Model, in_turn};
use crate::reduce::halving::{self, Shares};
use crate::shape::overlap;

pub fn cost(m: &Model) -> Cost {
    in_turn(m.bytes * m.ranks, m.shared_segment(), |bytes| {
        // A short segment meets few blocks, and each of their ranks collects many shares.
        let (ranks, takers) = (m.ranks as f64, (bytes / m.bytes.max(1) as f64).max(1.0));
        let hop = m.shift(m.ranks / 2, ranks / takers, bytes / ranks);
        let hand_over = Hop { ranks: takers, sharing: hop.sharing.min(takers), ..hop }.fan();
        halving::costs(m, bytes).into_iter().sum::<Cost>() + hand_over
    })
}

pub fn build(b: &mut Builder, job: &Job) {
    let blocks = job.received();
    let own = blocks.block(job.rank);
    each_segment(b, &blocks, job.size, job.model.shared_segment(), |b, span| {
        let (shares, work) = (Shares { job, bytes: span.len() }, b.scratch(span.len()));
        let share = shares.reduce(b, job.input().at(span.start), work);
        let share = span.start + share.start..span.start + share.end;
        for (rank, part) in recipients(&blocks, share.clone()).filter(|&(rank, _)| rank != job.rank) {
            b.send(rank, work.at(part.start - span.start), part.len());
        }
        let (kept, wanted) = (overlap(&own, &share), overlap(&own, &span));
        b.copy(work.at(kept.start - span.start), RECEIVE.at(kept.start - own.start), kept.len());
        shares.collect(b, &(wanted.start - span.start..wanted.end - span.start), RECEIVE.at(wanted.start - own.start));
    });
}
