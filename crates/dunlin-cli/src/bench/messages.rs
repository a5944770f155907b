//! The ranks' side of `dunlin bench`: timing messages and collectives.

use std::ffi::c_int;
use std::time::Instant;

use anyhow::Result;
use dunlin_job::{Settings, TransportChoice};

use super::options::Work;
use super::report::{Event, Job, Link, Timing};
use crate::library::{BYTE, DOUBLE, IGNORE, MAX, Mpi, Place, SUM, WORLD, place};

/// Half a round trip.
pub const LATENCY: &str = "latency";
/// One message of a stream, which also gives the message rate.
pub const BANDWIDTH: &str = "bandwidth";
/// The time inside the send of a round trip. It is part of the latency test.
pub const OVERHEAD: &str = "overhead";

/// The bytes of each of a rank's two buffers.
const ROOM: usize = 8 << 20;
/// The most messages of a stream that are under way at once.
const WINDOW: usize = 64;
const BATCHES: usize = 5;
const BATCH_SECONDS: f64 = 0.008;

/// One call's arguments. The root changes with each call, so that calls do not overlap as in a pipeline.
#[derive(Clone, Copy)]
struct Call {
    from: Place,
    to: Place,
    bytes: c_int,
    root: c_int,
}

/// How many blocks of the size under test a buffer holds.
#[derive(Clone, Copy, PartialEq)]
enum Blocks {
    None,
    One,
    EachRank,
}

type Operation = fn(&Mpi, Call);

macro_rules! operations {
    (|$mpi:ident, $call:pat_param| $($name:literal $blocks:ident $body:expr;)*) => {
        // SAFETY: `sizes` keeps each operation's blocks within the buffers, which are aligned for doubles.
        [$(($name, Blocks::$blocks, |$mpi, #[allow(unused_variables)] $call| unsafe { $body })),*]
    };
}

/// The tests in which all ranks take part.
const COLLECTIVES: [(&str, Blocks, Operation); 11] = operations! { |mpi, Call { from, to, bytes, root }|
    "ring" One {
        let (next, previous) = ((mpi.rank + 1) % mpi.size, (mpi.rank + mpi.size - 1) % mpi.size);
        (mpi.sendrecv)(from, bytes, BYTE, next, 0, to, bytes, BYTE, previous, 0, WORLD, IGNORE)
    };
    "barrier" None (mpi.barrier)(WORLD);
    "bcast" One (mpi.bcast)(to, bytes, BYTE, root, WORLD);
    "reduce" One (mpi.reduce)(from, to, bytes / 8, DOUBLE, SUM, root, WORLD);
    "allreduce" One (mpi.allreduce)(from, to, bytes / 8, DOUBLE, SUM, WORLD);
    "scan" One (mpi.scan)(from, to, bytes / 8, DOUBLE, SUM, WORLD);
    "gather" EachRank (mpi.gather)(from, bytes, BYTE, to, bytes, BYTE, root, WORLD);
    "scatter" EachRank (mpi.scatter)(from, bytes, BYTE, to, bytes, BYTE, root, WORLD);
    "allgather" EachRank (mpi.allgather)(from, bytes, BYTE, to, bytes, BYTE, WORLD);
    "alltoall" EachRank (mpi.alltoall)(from, bytes, BYTE, to, bytes, BYTE, WORLD);
    "reduce_scatter" EachRank (mpi.reduce_scatter)(from, to, bytes / 8, DOUBLE, SUM, WORLD);
};

pub fn collectives() -> impl Iterator<Item = &'static str> + Clone {
    COLLECTIVES.into_iter().map(|(name, ..)| name)
}

pub fn tests() -> impl Iterator<Item = &'static str> {
    [LATENCY, BANDWIDTH].into_iter().chain(collectives())
}

fn sizes(blocks: Blocks, ranks: c_int) -> Vec<usize> {
    let most = if blocks == Blocks::EachRank { ROOM / ranks as usize } else { ROOM };
    let fitting = (0..).map(|step| 8 << (2 * step)).take_while(|&bytes| bytes <= most);
    if blocks == Blocks::None { vec![0] } else { fitting.collect() }
}

#[derive(Clone, Copy)]
enum Kind {
    /// Between rank 0 and this rank.
    Pair(Link, c_int),
    All(Operation),
}

pub fn run(mpi: &Mpi, work: &Work) -> Result<()> {
    let (job, first_of_node) = Job::survey(mpi)?;
    let lowest = |fits: bool| {
        let rank = -mpi.combine(MAX, -f64::from(if fits && mpi.rank > 0 { mpi.rank } else { mpi.size })) as c_int;
        (rank < mpi.size).then_some(rank)
    };
    let shares_memory = first_of_node == 0 && Settings::from_env()?.transport == TransportChoice::Auto;
    let partners = [lowest(shares_memory), lowest(!shares_memory)];

    let mut steps = Vec::new();
    for (link, partner) in Link::ALL.into_iter().zip(partners) {
        let Some(kind) = partner.map(|partner| Kind::Pair(link, partner)) else { continue };
        for test in [LATENCY, BANDWIDTH].into_iter().filter(|test| work.has(test)) {
            steps.extend(sizes(Blocks::One, mpi.size).into_iter().map(|bytes| (test, kind, bytes)));
        }
        steps.extend(work.has(LATENCY).then_some((OVERHEAD, kind, 8)));
    }
    for (test, blocks, operation) in COLLECTIVES.into_iter().filter(|(test, ..)| work.has(test)) {
        steps.extend(sizes(blocks, mpi.size).into_iter().map(|bytes| (test, Kind::All(operation), bytes)));
    }
    Event::Start { steps: steps.len(), job }.tell(mpi)?;

    let [mut from, mut to] = [1.0, 2.0].map(|value| vec![value; ROOM / size_of::<f64>()]);
    for (test, kind, bytes) in steps {
        let call = Call { from: place(&mut *from), to: place(&mut *to), bytes: bytes as c_int, root: 0 };
        let (link, seconds) = match kind {
            Kind::Pair(link, partner) => (Some(link), time_pair(mpi, work, test, partner, call)),
            Kind::All(operation) => {
                let mut roots = (0..mpi.size).cycle();
                (
                    None,
                    median(mpi, work, |calls| {
                        roots.by_ref().take(calls).for_each(|root| operation(mpi, Call { root, ..call }))
                    }),
                )
            }
        };
        Event::Timing(Timing { test: test.into(), link, bytes, microseconds: 1e6 * seconds }).tell(mpi)?;
    }
    Ok(())
}

/// The seconds of one call, from batches of them. The runs that find a batch's length also warm up.
fn median(mpi: &Mpi, work: &Work, mut batch: impl FnMut(usize)) -> f64 {
    let mut calls = 1;
    mpi.time(|| batch(1));
    // One long run may be an interruption.
    while (0..2).any(|_| mpi.time(|| batch(calls)) < BATCH_SECONDS * work.time / 2.0) {
        calls *= 2;
    }
    let mut times = [(); BATCHES].map(|()| mpi.time(|| batch(calls)));
    times.sort_by(f64::total_cmp);
    times[BATCHES / 2] / calls as f64
}

fn time_pair(mpi: &Mpi, work: &Work, test: &str, partner: c_int, call: Call) -> f64 {
    let Call { from, to, bytes, .. } = call;
    let (leads, peer) = (mpi.rank == 0, partner - mpi.rank);
    let repeat = |once: &mut dyn FnMut()| {
        median(mpi, work, |calls| (0..if leads || peer == 0 { calls } else { 0 }).for_each(|_| once()))
    };
    // SAFETY: the buffers have room for the message.
    let send = |bytes| unsafe { (mpi.send)(from, bytes, BYTE, peer, 0, WORLD) };
    // SAFETY: as above.
    let receive = |bytes| unsafe { (mpi.recv)(to, bytes, BYTE, peer, 0, WORLD, IGNORE) };
    let bounce = |send: &mut dyn FnMut()| {
        repeat(&mut || {
            (!leads).then(|| receive(bytes));
            send();
            leads.then(|| receive(bytes));
        })
    };
    match test {
        LATENCY => bounce(&mut || send(bytes)) / 2.0,
        OVERHEAD => {
            // Two readings in a row tell what the clock itself takes.
            let mut samples = Vec::new();
            bounce(&mut || {
                let times = [Instant::now(), Instant::now()];
                send(bytes);
                samples.push(times[1].elapsed().as_secs_f64() - (times[1] - times[0]).as_secs_f64());
            });
            // The clock may tick more coarsely than a send, so this is the mean of the middle half.
            samples.sort_by(f64::total_cmp);
            let middle = &samples[samples.len() / 4..samples.len() - samples.len() / 4];
            mpi.combine(MAX, (middle.iter().sum::<f64>() / middle.len() as f64).max(0.0))
        }
        _ => {
            let mut requests = vec![0; WINDOW.min(ROOM / bytes as usize)];
            let (start, buffer) = if leads { (mpi.isend, from) } else { (mpi.irecv, to) };
            // SAFETY: the window's messages lie side by side within the buffer, and are waited for.
            let mut stream = || unsafe {
                for (index, request) in requests.iter_mut().enumerate() {
                    start(buffer.byte_add(index * bytes as usize), bytes, BYTE, peer, 0, WORLD, request);
                }
                (mpi.waitall)(requests.len() as c_int, requests.as_mut_ptr(), IGNORE);
                if leads { receive(0) } else { send(0) }
            };
            repeat(&mut stream) / requests.len() as f64
        }
    }
}
