//! Dunlin's collective algorithms, cost model and simulator.

mod call;
mod schedule;

pub use call::{Blocks, Call, Collective, Neighbors, Placement, Root, Team};
pub use schedule::{Area, MAX_PUBLISH, Member, Phase, Place, Schedule, Side, Step};
