//! Reduce, and the parts that all reductions are made of.

pub(crate) mod fold;
pub(crate) mod halving;
mod rabenseifner;
pub(crate) mod tree;

use crate::plan::Algorithm;
use crate::shape::Radix;

pub(crate) const ALGORITHMS: &[Algorithm] = &[
    Algorithm {
        name: "direct",
        cost: |m| tree::cost(m, Radix::FLAT),
        build: |b, job| tree::build(b, job, Radix::FLAT),
    },
    Algorithm {
        name: "binomial",
        cost: |m| tree::cost(m, Radix::TWO),
        build: |b, job| tree::build(b, job, Radix::TWO),
    },
    Algorithm {
        name: "knomial4",
        cost: |m| tree::cost(m, Radix::FOUR),
        build: |b, job| tree::build(b, job, Radix::FOUR),
    },
    Algorithm {
        name: "knomial8",
        cost: |m| tree::cost(m, Radix::EIGHT),
        build: |b, job| tree::build(b, job, Radix::EIGHT),
    },
    Algorithm { name: "rabenseifner", cost: rabenseifner::cost, build: rabenseifner::build },
];
