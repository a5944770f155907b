//! The first rank takes every buffer, transposes the blocks, and sends each rank its result.
//!
//! Cost: 2 rounds and only 2 (p - 1) messages, but the centre copies p² blocks. It suits short blocks in a crowded team.

use crate::Place;
use crate::builder::{Builder, RECEIVE};
use crate::job::Job;
use crate::model::{Cost, Model, in_turn};

fn piece(m: &Model) -> usize {
    m.held_piece(2 * m.ranks * m.ranks)
}

pub fn cost(m: &Model) -> Cost {
    let ranks = m.ranks as f64;
    in_turn(m.bytes, piece(m), |bytes| m.star(bytes * ranks).fan() * 2.0 + m.local(1.0, ranks * ranks, bytes))
}

pub fn build(b: &mut Builder, job: &Job) {
    let (size, block) = (job.size, job.model.bytes);
    b.segments(block, piece(&job.model), |b, offset, bytes| {
        let (input, output, row) = (job.input().at(offset), RECEIVE.at(offset), size * bytes);
        let respace = |b: &mut Builder, from: Place, from_stride: usize, into: Place, into_stride: usize| {
            (0..size).for_each(|i| b.copy(from.at(i * from_stride), into.at(i * into_stride), bytes));
        };
        if job.rank == 0 {
            let rows = b.scratch(size * row);
            respace(b, input, block, rows, bytes);
            (1..size).for_each(|rank| b.receive(rank, rows.at(rank * row), row));
            b.wait();
            for rank in 1..size {
                let column = b.scratch(row);
                respace(b, rows.at(rank * bytes), row, column, bytes);
                b.send(rank, column, row);
            }
            return respace(b, rows, row, output, block);
        }
        let (outgoing, incoming) = if bytes == block { (input, output) } else { (b.scratch(row), b.scratch(row)) };
        respace(b, input, block, outgoing, bytes);
        b.send(0, outgoing, row);
        if outgoing == incoming {
            b.wait();
        }
        b.receive(0, incoming, row);
        b.wait();
        respace(b, incoming, bytes, output, block);
    });
}
