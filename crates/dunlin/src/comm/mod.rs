//! Communicators.

mod collectives;
mod create;
mod group;
mod p2p;
mod probe;
mod shared;
mod topology;
mod varied;

pub use group::Group;
pub use p2p::Receive;
pub use probe::{Claimed, Envelope};
pub use shared::Shared;
pub use topology::{Edge, Grid};

use crate::access::Permit;
use crate::error::{During, Inner};
use crate::{Result, Root};
use dunlin_engine::{CommId, Engine};
use std::fmt;

/// Some processes, numbered from 0, with a channel that no other communicator's messages can enter.
///
/// Its methods block, and allocate their results. The [`op`](crate::op) module has the forms that do neither. All ranks
/// must call a communicator's collectives, including those that make new communicators, in the same order.
///
/// A communicator stays on its thread unless it is [`Shared`]. Dropping it frees it, and operations under way go on.
///
/// ```
/// dunlin::launch(2);
/// dunlin::run(|world| {
///     if world.rank() == 0 {
///         world.send("hello", 1)?;
///     } else {
///         assert_eq!(world.recv::<String>(0)?, "hello");
///     }
///     Ok(())
/// });
/// ```
pub struct Comm {
    pub(crate) id: CommId,
    pub(crate) permit: Permit,
    rank: u32,
    size: u32,
    remote_size: Option<u32>,
    degrees: (u32, u32),
}

impl Comm {
    pub(crate) fn new(engine: &Engine, id: CommId, permit: Permit) -> Inner<Self> {
        let remote_size = engine.comm_remote_group(id)?.map(|group| group.size());
        let (rank, size) = (engine.comm_rank(id)?, engine.comm_size(id)?);
        let neighbors = engine.comm_topology(id)?.map(|topology| topology.neighbors(rank));
        let degrees = neighbors.map_or((0, 0), |it| (it.sources.len() as u32, it.destinations.len() as u32));
        Ok(Self { id, permit, rank, size, remote_size, degrees })
    }

    /// This process's number, from 0 to `size() - 1`.
    #[inline]
    pub fn rank(&self) -> usize {
        self.rank as usize
    }

    /// The number of processes; for an intercommunicator, of those on this side.
    #[inline]
    pub fn size(&self) -> usize {
        self.size as usize
    }

    /// The number of processes on the other side, if this is an [intercommunicator](Self::connect).
    #[inline]
    pub fn remote_size(&self) -> Option<usize> {
        self.remote_size.map(|size| size as usize)
    }

    /// Gives the communicator the name that this rank's errors call it by.
    ///
    /// ```
    /// # dunlin::launch(1); dunlin::run(|world| {
    /// let solver = world.duplicate()?;
    /// solver.set_name("the solver")?;
    /// assert!(solver.send(&0, 8).unwrap_err().to_string().contains("8 is not in the solver"));
    /// # Ok(()) });
    /// ```
    pub fn set_name(&self, name: &str) -> Result<()> {
        self.permit.enter(|mpi| mpi.set_comm_name(self.id, name)).during("set_name")
    }

    /// Ends the whole job with this exit code (1 if its low byte is 0), and prints `rank N: message`.
    ///
    /// ```should_panic
    /// # dunlin::launch(2); dunlin::run(|world| -> Result<(), _> {
    /// world.abort(3, "the mesh has no cells")
    /// # });
    /// ```
    pub fn abort(&self, code: i32, message: &str) -> ! {
        crate::job::abort(code, message)
    }

    /// How many ranks this one can address.
    #[inline]
    pub(crate) fn peers(&self) -> usize {
        self.remote_size().unwrap_or(self.size())
    }

    /// The numbers of this rank's sources and destinations.
    #[inline]
    pub(crate) fn degrees(&self) -> (usize, usize) {
        (self.degrees.0 as usize, self.degrees.1 as usize)
    }

    #[inline]
    pub(crate) fn is_root(&self, root: Option<Root>) -> bool {
        root == Some(if self.remote_size.is_some() { Root::Me } else { Root::Rank(self.rank()) })
    }
}

impl Drop for Comm {
    fn drop(&mut self) {
        if ![CommId::WORLD, CommId::SELF].contains(&self.id) {
            #[cfg(feature = "c")]
            crate::c::withdraw(self);
            // This fails only after the job has ended, when there is nothing left to free.
            self.permit.enter(|mpi| mpi.free_comm(self.id)).ok();
        }
    }
}

impl fmt::Debug for Comm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Comm").field("rank", &self.rank).field("size", &self.size).finish_non_exhaustive()
    }
}
