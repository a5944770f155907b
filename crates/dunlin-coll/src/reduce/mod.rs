//! Reduce, and the parts that all reductions are made of.

pub(crate) mod fold;
pub(crate) mod halving;
mod rabenseifner;
pub(crate) mod tree;

use crate::plan::{Algorithm, with_radix};
use crate::shape::Radix;

pub(crate) const ALGORITHMS: &[Algorithm] = &[
    with_radix!("direct", tree, FLAT),
    with_radix!("binomial", tree, TWO),
    with_radix!("knomial4", tree, FOUR),
    with_radix!("knomial8", tree, EIGHT),
    Algorithm { name: "rabenseifner", cost: rabenseifner::cost, build: rabenseifner::build },
];
