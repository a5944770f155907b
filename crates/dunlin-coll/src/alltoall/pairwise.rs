//! One block a round, to a rank one further away each time. In place, ranks pair up and swap.
//!
//! Cost: p - 1 rounds of n bytes, with one message under way for each rank.

use super::direct::{copy_own, swap};
use crate::builder::{Builder, RECEIVE, SEND};
use crate::job::Job;
use crate::model::{Cost, Model};

pub fn cost(m: &Model) -> Cost {
    m.shift(m.ranks / 2, 1.0, m.bytes as f64).exchange() * (m.ranks - 1) as f64
}

pub fn build(b: &mut Builder, job: &Job) {
    let (everyone, sent, received) = (job.everyone(), job.sent(), job.received());
    if job.call.in_place {
        let partners = (0..job.size).map(|round| (round + job.size - job.rank) % job.size);
        return partners
            .filter(|&rank| rank != job.rank)
            .for_each(|rank| swap(b, &received, [rank].into_iter(), job.model.piece()));
    }
    copy_own(b, job.rank, &sent, &received);
    for (to, from) in everyone.readers().zip(everyone.writers()) {
        b.send(to, SEND.at(sent.offset(to)), sent.size(to));
        b.receive(from, RECEIVE.at(received.offset(from)), received.size(from));
        b.wait();
    }
}
