//! Keeping all ranks busy, and sending tiny items cheaply. Nothing here meets the program's own messages.
//!
//! ```
//! use dunlin::balance::{Schedule, parallel_for};
//!
//! # dunlin::launch(3); dunlin::run(|world| {
//! let mut sum = 0;
//! parallel_for(world, 0..1000, Schedule::Auto, |index| sum += index)?;
//! assert_eq!(world.all_reduce(&sum, dunlin::Sum)?, 499_500);
//! # Ok(()) });
//! ```
//!
//! | when | use |
//! | --- | --- |
//! | costs are known | [`assign`], [`Split`], [`cyclic`], with [`speeds`] |
//! | tasks are themselves parallel | [`split_by_cost`] |
//! | costs are unknown, or ranks slow down | [`parallel_for`], [`map`], [`Pool`] |
//! | the same items are worked on step after step | [`rebalance`], [`migrate`] |
//! | messages are tiny | [`aggregate`] |

pub(crate) mod aggregator;
pub(crate) mod agree;
pub(crate) mod loops;
pub(crate) mod migration;
mod parcel;
mod plan;
pub(crate) mod pool;
mod post;
mod results;
mod share;
mod speeds;

pub use aggregator::{Aggregator, Outbox, aggregate};
pub use loops::{Schedule, parallel_for, try_parallel_for};
pub use migration::{migrate, rebalance};
pub use parcel::Parcel;
pub use plan::{Split, assign, cyclic, group_sizes, reassign, split_by_cost};
pub use pool::{Pool, Sharing, Tasks, map};
pub use speeds::{speeds, speeds_at};

use crate::error::{During, Inner};
use dunlin_trace::hook::{Call, Caller, Scope};

/// The program's call, which errors, profiles and reports of deadlock name.
#[derive(Clone, Copy)]
pub(crate) struct Site(pub Call);

impl Site {
    #[track_caller]
    fn here(name: &'static str) -> Self {
        Self(Call { name, caller: Caller::Source(std::panic::Location::caller()) })
    }

    /// Only communication is marked, so that the program's tasks count as its own time. It is marked with the hook
    /// off too, or a report of deadlock would name the calls that this module makes.
    pub fn mark(self) -> Scope {
        Scope::open(self.0)
    }

    fn run<T>(self, work: impl FnOnce(Self) -> Inner<T>) -> crate::Result<T> {
        work(self).during(self.0.name)
    }
}
