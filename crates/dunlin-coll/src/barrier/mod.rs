//! Barrier.

mod dissemination;
mod leaders;
pub(crate) mod tree;

use crate::plan::Algorithm;
use crate::shape::Radix;

pub(crate) const ALGORITHMS: &[Algorithm] = &[
    Algorithm {
        name: "direct",
        cost: |m| m.all_to_all(0.0).exchange(),
        build: |b, job| dissemination::run(b, &job.everyone(), Radix::FLAT),
    },
    Algorithm {
        name: "dissemination",
        cost: |m| dissemination::cost(m, Radix::TWO),
        build: |b, job| dissemination::run(b, &job.everyone(), Radix::TWO),
    },
    Algorithm {
        name: "dissemination4",
        cost: |m| dissemination::cost(m, Radix::FOUR),
        build: |b, job| dissemination::run(b, &job.everyone(), Radix::FOUR),
    },
    Algorithm {
        name: "dissemination8",
        cost: |m| dissemination::cost(m, Radix::EIGHT),
        build: |b, job| dissemination::run(b, &job.everyone(), Radix::EIGHT),
    },
    Algorithm { name: "star", cost: |m| m.star(0.0).fan() * 2.0, build: tree::star },
    Algorithm { name: "leaders", cost: leaders::cost, build: leaders::build },
];
