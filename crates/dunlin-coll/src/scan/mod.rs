//! Scan and Exscan.
//!
//! A prefix is the fixed tree with the later ranks left out. Every algorithm takes it within each run, then takes the
//! prefix of the runs' totals among their last ranks, and joins the two; so all give the same bits.

mod direct;
mod recursive_doubling;
mod sklansky;

use crate::builder::{Builder, RECEIVE};
use crate::job::Job;
use crate::model::{Cost, Level, Model, in_pipeline};
use crate::plan::Algorithm;
use crate::shape::{Group, Members};
use crate::{Collective, Place, Side};

pub(crate) const ALGORITHMS: &[Algorithm] = &[
    Algorithm {
        name: "direct",
        cost: |m| in_pipeline(m, m.bytes, direct::piece(m), |bytes| segment_cost(m, direct::cost, bytes)),
        build: |b, job| build(b, job, direct::piece(&job.model), direct::run),
    },
    Algorithm {
        name: "sklansky",
        cost: |m| in_pipeline(m, m.bytes, m.pipeline_piece(m.bytes), |bytes| segment_cost(m, sklansky::cost, bytes)),
        build: |b, job| build(b, job, job.model.pipeline_piece(job.model.bytes), sklansky::run),
    },
    Algorithm {
        name: "recursive_doubling",
        cost: |m| in_pipeline(m, m.bytes, m.piece(), |bytes| segment_cost(m, recursive_doubling::cost, bytes)),
        build: |b, job| build(b, job, job.model.piece(), recursive_doubling::run),
    },
];

/// A scan of one segment in one group.
struct Prefix<'a> {
    group: &'a Group<'a>,
    inclusive: bool,
    input: Place,
    /// May be `input`. The first member leaves it alone.
    output: Place,
    bytes: usize,
}

impl Prefix<'_> {
    /// Where this member's prefix is once the scan is over.
    fn result(&self) -> Option<Place> {
        if self.group.me > 0 { Some(self.output) } else { self.inclusive.then_some(self.input) }
    }
}

/// Puts the value of some `earlier` ranks before `later`, if there is any.
fn put_before(b: &mut Builder, earlier: Place, later: Option<Place>, into: Place, bytes: usize) {
    match later {
        Some(later) => b.reduce(earlier, later, into, bytes),
        None => b.copy(earlier, into, bytes),
    }
}

/// Receives the value of some earlier ranks, and puts it before `later` if there is any.
fn prepend(b: &mut Builder, from: usize, later: Option<Place>, into: Place, bytes: usize) {
    match later {
        Some(later) => b.receive_reduce(from, Side::Left, later, into, bytes),
        None => b.receive(from, into, bytes),
    }
}

fn segment_cost(m: &Model, level_cost: fn(Level, f64) -> Cost, bytes: f64) -> Cost {
    let join = if m.nodes.count() > 1 { m.within_runs().star(bytes).publish() } else { Cost::default() };
    level_cost(m.within_runs(), bytes) + level_cost(m.between_runs(), bytes) + join
}

fn build(b: &mut Builder, job: &Job, segment: usize, scan: fn(&mut Builder, &Prefix)) {
    let (runs, inclusive) = (&job.nodes.runs, job.call.collective == Collective::Scan);
    let lasts = Members { size: runs.count(), me: runs.holding(job.rank), rank: |run| runs.span(run).end - 1 };
    let run = runs.span(lasts.me);
    let members = Members { size: run.len(), me: job.rank - run.start, rank: |index| run.start + index };
    let speaks = lasts.size > 1 && job.rank == run.end - 1;
    b.segments(job.model.bytes, segment, |b, offset, bytes| {
        let (mut input, output) = (job.input().at(offset), RECEIVE.at(offset));
        if speaks && !inclusive && input == output {
            input = b.scratch(bytes);
            b.copy(output, input, bytes);
        }
        let within = Prefix { group: &members, inclusive, input, output, bytes };
        scan(b, &within);
        let mut own = within.result();
        if speaks {
            b.wait();
            let mut total = own.unwrap_or(input);
            if let (Some(own), false) = (own, inclusive) {
                total = b.scratch(bytes);
                b.reduce(own, input, total, bytes);
            }
            let earlier = b.scratch(bytes);
            scan(b, &Prefix { group: &lasts, inclusive: false, input: total, output: earlier, bytes });
            b.wait();
            if lasts.me > 0 {
                b.publish(run.start..job.rank, earlier, bytes);
                put_before(b, earlier, own.take(), output, bytes);
            }
        } else if lasts.me > 0 {
            b.wait();
            prepend(b, run.end - 1, own.take(), output, bytes);
        }
        if let Some(own) = own {
            b.copy(own, output, bytes);
        }
    });
}
