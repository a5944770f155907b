//! Allgather and Allgatherv.

mod bruck;
mod direct;
mod gathering;
mod hybrid;
mod leaders;
mod neighbor_exchange;
pub(crate) mod recursive_doubling;
mod relay;
mod ring;
mod sparbit;
mod star;

pub(crate) use gathering::Gathering;

use crate::plan::Algorithm;

macro_rules! algorithms {
    ($($module:ident),*) => { &[$(Algorithm { name: stringify!($module), cost: $module::cost, build: $module::build }),*] };
}

pub(crate) const ALGORITHMS: &[Algorithm] =
    algorithms![direct, recursive_doubling, bruck, ring, neighbor_exchange, sparbit, hybrid, star, leaders, relay];
