//! Bruck's algorithm in radix 4: a block travels its distance one digit at a time, packed with all that share the digit.
//! It is copied only to be packed; in between it stays where it arrived.
//!
//! Cost: log_4 p rounds of 3 messages, each round moving three quarters of the blocks.

use crate::builder::{Builder, RECEIVE};
use crate::job::Job;
use crate::model::{Cost, Model, in_turn};

const RADIX: usize = 4;

/// The value of each digit's place.
fn places(size: usize) -> impl Iterator<Item = usize> + Clone {
    std::iter::successors(Some(1), |place| Some(place * RADIX)).take_while(move |&place| place < size)
}

fn piece(m: &Model) -> usize {
    m.held_piece(m.ranks * (places(m.ranks).count() + 1))
}

pub fn cost(m: &Model) -> Cost {
    let ranks = m.ranks as f64;
    in_turn(m.bytes, piece(m), |bytes| {
        let round = |place: usize| {
            let messages = ((m.ranks - 1) / place).min(RADIX - 1) as f64;
            let staying = m.ranks / (place * RADIX) * place + (m.ranks % (place * RADIX)).min(place);
            let moving = ranks - staying as f64;
            let distance = (place as f64 * (messages + 1.0) / 2.0) as usize;
            m.local(ranks, moving, bytes) + m.shift(distance, messages, bytes * moving / messages).exchange()
        };
        places(m.ranks).map(round).sum::<Cost>() + m.local(ranks, ranks, bytes)
    })
}

pub fn build(b: &mut Builder, job: &Job) {
    let (ring, size, block) = (job.everyone(), job.size, job.model.bytes);
    b.segments(block, piece(&job.model), |b, offset, bytes| {
        // Indexed by the distance that the block travels in all.
        let mut held: Vec<_> =
            (0..size).map(|distance| job.input().at(ring.ahead(distance) * block + offset)).collect();
        let outgoing = b.scratch(size * bytes);
        for place in places(size) {
            let hops = (place..size).step_by(place).take(RADIX - 1);
            let moving =
                |hop: usize| (hop..size).step_by(place * RADIX).flat_map(move |start| start..size.min(start + place));
            let mut next = outgoing;
            for hop in hops.clone() {
                let message = next;
                for distance in moving(hop) {
                    b.copy(held[distance], next, bytes);
                    next = next.at(bytes);
                }
                b.send(ring.ahead(hop), message, next.offset - message.offset);
            }
            for hop in hops {
                let length = moving(hop).count() * bytes;
                let message = b.scratch(length);
                b.receive(ring.behind(hop), message, length);
                moving(hop).enumerate().for_each(|(index, distance)| held[distance] = message.at(index * bytes));
            }
            b.wait();
        }
        for (distance, place) in held.into_iter().enumerate() {
            b.copy(place, RECEIVE.at(ring.behind(distance) * block + offset), bytes);
        }
    });
}
