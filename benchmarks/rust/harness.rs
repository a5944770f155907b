//! Times some of `bench.c`'s cases in the same way, with the same arguments and output, on two ranks.

use std::time::Instant;

pub const WINDOW: usize = 64;
pub const BATCHES: usize = 5;
const BATCH_SECONDS: f64 = 0.008;

/// The calls under test. The other rank is always the peer.
pub trait Library {
    fn rank(&self) -> usize;
    fn barrier(&self);
    fn max(&self, value: f64) -> f64;
    fn send(&self, data: &[f64]);
    fn receive(&self, room: &mut [f64]);
    /// Starts a send or a receive of each chunk, and waits for them all.
    fn send_all(&self, data: &[f64], chunk: usize);
    fn receive_all(&self, room: &mut [f64], chunk: usize);
    fn shift(&self, data: &[f64], room: &mut [f64]);
    fn broadcast(&self, buffer: &mut [f64], root: usize);
    fn all_reduce(&self, data: &[f64], room: &mut [f64]);
    fn all_gather(&self, data: &[f64], room: &mut [f64]);
    fn all_to_all(&self, data: &[f64], room: &mut [f64]);

    /// Times a case that not every library has. `None` if its result was wrong.
    fn measure_own(&self, name: &str, _words: usize) -> Option<[f64; BATCHES]> {
        panic!("unknown case {name}")
    }
}

pub fn value(rank: usize, index: usize) -> f64 {
    (rank * 1000 + index % 997) as f64
}

/// Seconds for a step on the slower rank, in each batch.
pub fn time(library: &impl Library, mut step: impl FnMut()) -> [f64; BATCHES] {
    let mut batch = |steps: usize| {
        library.barrier();
        let start = Instant::now();
        (0..steps).for_each(|_| step());
        let seconds = start.elapsed().as_secs_f64();
        library.barrier();
        library.max(seconds)
    };
    let mut steps = 2;
    batch(steps);
    while batch(steps) < BATCH_SECONDS / 1.5 {
        steps *= 2;
    }
    [(); BATCHES].map(|()| batch(steps) / steps as f64)
}

fn measure(library: &impl Library, name: &str, words: usize) -> Option<[f64; BATCHES]> {
    let (me, peer) = (library.rank(), 1 - library.rank());
    let len = words
        * if name == "stream" {
            WINDOW
        } else if name.starts_with("allg") || name == "alltoall" {
            2
        } else {
            1
        };
    let (mut data, mut room): (Vec<_>, _) = ((0..len).map(|index| value(me, index)).collect(), vec![-1.0; len]);
    let mut root = 0;
    let seconds = match name {
        "pingpong" => time(library, || {
            if me == 1 {
                library.receive(&mut room);
            }
            library.send(&data);
            if me == 0 {
                library.receive(&mut room);
            }
        })
        .map(|seconds| seconds / 2.0),
        "stream" => time(library, || {
            if me == 0 {
                library.send_all(&data, words);
                library.receive(&mut []);
            } else {
                library.receive_all(&mut room, words);
                library.send(&[]);
            }
        })
        .map(|seconds| seconds / WINDOW as f64),
        "shift" => time(library, || library.shift(&data, &mut room)),
        "barrier" => time(library, || library.barrier()),
        "bcast" => time(library, || {
            root = 1 - root;
            library.broadcast(if me == root { &mut data } else { &mut room }, root);
        }),
        "allreduce" => time(library, || library.all_reduce(&data, &mut room)),
        "allgather" => time(library, || library.all_gather(&data[..words], &mut room)),
        "alltoall" => time(library, || library.all_to_all(&data, &mut room)),
        _ => return library.measure_own(name, words),
    };
    let expected = |index: usize| match name {
        "stream" if me == 0 => -1.0,
        "allreduce" => value(0, index) + value(1, index),
        "allgather" => value(index / words, index % words),
        "alltoall" => value(index / words, me * words + index % words),
        _ => value(peer, index),
    };
    let is_wrong = (0..len).any(|index| room[index] != expected(index));
    (library.max(f64::from(is_wrong)) == 0.0).then_some(seconds)
}

pub fn run(library: &impl Library) {
    for case in std::env::args().skip(1) {
        let (name, bytes) = case.split_once(':').expect("a case is NAME:BYTES");
        match measure(library, name, bytes.parse::<usize>().expect("a case is NAME:BYTES").div_ceil(8)) {
            _ if library.rank() != 0 => {}
            Some(batches) => batches.iter().for_each(|seconds| println!("{case} {:.5}", 1e6 * seconds)),
            None => println!("{case} wrong"),
        }
    }
}
