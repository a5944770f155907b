//! Bcast.

mod scatter_allgather;
pub(crate) mod tree;

use crate::plan::Algorithm;
use crate::shape::{Fan, Radix};

const TWO: Fan = Fan::Nomial(Radix::TWO);
const FOUR: Fan = Fan::Nomial(Radix::FOUR);
pub(crate) const EIGHT: Fan = Fan::Nomial(Radix::EIGHT);

/// A tree with one form between nodes and another within them.
macro_rules! two_level {
    ($name:literal, $network:expr, $node:expr) => {
        Algorithm {
            name: $name,
            cost: |m| tree::cost(m, $network, $node),
            build: |b, job| tree::build(b, job, $network, $node),
        }
    };
}

pub(crate) const ALGORITHMS: &[Algorithm] = &[
    Algorithm { name: "direct", cost: tree::direct_cost, build: tree::direct },
    two_level!("leaders", Fan::STAR, Fan::STAR),
    two_level!("binomial", TWO, Fan::STAR),
    two_level!("knomial4", FOUR, Fan::STAR),
    two_level!("knomial8", EIGHT, EIGHT),
    two_level!("binary", Fan::Fixed(2), Fan::STAR),
    two_level!("chain", Fan::Fixed(1), Fan::STAR),
    Algorithm { name: "scatter_allgather", cost: scatter_allgather::cost, build: scatter_allgather::build },
];
