//! A centre takes every rank's blocks, transposes them, and sends each rank its result. A large team has a centre for
//! every 64 ranks, which takes only the blocks meant for them.
//!
//! Cost: 2 rounds and only 2 (p - 1) messages, but the centre copies p² blocks. It suits short blocks in a crowded team.

use crate::Place;
use crate::builder::{Builder, RECEIVE};
use crate::job::Job;
use crate::model::{Cost, Hop, Model, in_turn};

/// Bounds the length of a centre's schedule.
const SERVED: usize = 64;

fn piece(m: &Model) -> usize {
    m.held_piece(2 * m.ranks * (m.ranks.min(SERVED) + 1))
}

pub fn cost(m: &Model) -> Cost {
    let (blocks, centres) = ((m.ranks * m.ranks.min(SERVED)) as f64, m.ranks.div_ceil(SERVED) as f64);
    in_turn(m.bytes, piece(m), |bytes| {
        let star = Hop { ranks: centres, ..m.star(bytes * blocks / m.ranks as f64) };
        star.fan() * 2.0 + m.local(centres, blocks, bytes)
    })
}

pub fn build(b: &mut Builder, job: &Job) {
    let (size, block, own_centre) = (job.size, job.model.bytes, job.rank / SERVED * SERVED);
    let served_by = |centre: usize| SERVED.min(size - centre);
    b.segments(block, piece(&job.model), |b, offset, bytes| {
        let (input, output, whole) = (job.input().at(offset), RECEIVE.at(offset), size * bytes);
        let respace = |b: &mut Builder, from: Place, from_stride: usize, into: Place, into_stride: usize| {
            (0..size).for_each(|i| b.copy(from.at(i * from_stride), into.at(i * into_stride), bytes));
        };
        let (outgoing, incoming) = if bytes == block { (input, output) } else { (b.scratch(whole), b.scratch(whole)) };
        respace(b, input, block, outgoing, bytes);
        for centre in (0..size).step_by(SERVED).filter(|&centre| centre != job.rank) {
            b.send(centre, outgoing.at(centre * bytes), served_by(centre) * bytes);
        }
        if job.rank != own_centre {
            if outgoing == incoming {
                b.wait();
            }
            b.receive(own_centre, incoming, whole);
            b.wait();
            return respace(b, incoming, bytes, output, block);
        }
        let row = served_by(job.rank) * bytes;
        let rows = b.scratch(size * row);
        b.copy(outgoing.at(job.rank * bytes), rows.at(job.rank * row), row);
        job.everyone().readers().for_each(|rank| b.receive(rank, rows.at(rank * row), row));
        b.wait();
        for index in 1..served_by(job.rank) {
            let column = b.scratch(whole);
            respace(b, rows.at(index * bytes), row, column, bytes);
            b.send(job.rank + index, column, whole);
        }
        respace(b, rows, row, output, block);
    });
}
