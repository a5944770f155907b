//! Allreduce.

mod leaders;
mod multiplying;
mod rabenseifner;
mod scatter_publish;
mod star;

use crate::plan::{Algorithm, with_radix};
use crate::shape::Radix;

pub(crate) const ALGORITHMS: &[Algorithm] = &[
    with_radix!("direct", multiplying, FLAT),
    with_radix!("recursive_doubling", multiplying, TWO),
    with_radix!("recursive_multiplying4", multiplying, FOUR),
    with_radix!("recursive_multiplying8", multiplying, EIGHT),
    Algorithm { name: "star", cost: star::cost, build: star::build },
    with_radix!("leaders2", leaders, TWO),
    with_radix!("leaders8", leaders, EIGHT),
    Algorithm { name: "scatter_publish", cost: scatter_publish::cost, build: scatter_publish::build },
    Algorithm { name: "halving_publish", cost: rabenseifner::publishing_cost, build: rabenseifner::publishing },
    Algorithm { name: "rabenseifner", cost: rabenseifner::cost, build: rabenseifner::build },
];
