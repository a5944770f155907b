//! Dunlin's collective algorithms, cost model and simulator.
//!
//! [`plan`] turns one rank's call into a [`Schedule`]. Each collective has a folder, with a table of its algorithms
//! in `mod.rs` and a file for each. In their costs, p is the number of ranks and n the bytes of a block or vector.

mod allgather;
mod allreduce;
mod alltoall;
mod barrier;
mod bcast;
mod builder;
mod call;
mod gather;
mod inter;
mod job;
mod model;
mod neighbor;
mod plan;
mod reduce;
mod reduce_scatter;
mod scan;
mod schedule;
mod shape;
pub mod sim;
mod tuning;

pub use call::{Blocks, Call, Collective, Neighbors, Placement, Root, Team};
pub use model::Figures;
pub use plan::{Estimate, estimate, plan};
pub use schedule::{Area, MAX_PUBLISH, Member, Phase, Place, Schedule, Side, Step};
pub use tuning::{Tuning, UnknownAlgorithm};
