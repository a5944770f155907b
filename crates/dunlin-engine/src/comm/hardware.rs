//! Splitting a communicator by the parts of the machine that its ranks are bound to.

use crate::{CommId, Mpi, ProcessSet, Result, error};
use dunlin_job::machine::{Level, Topology, allowed_processors};

/// A kind of hardware that processes can share.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resource {
    Node,
    Part(Level),
}

/// From the largest to the smallest, on most machines.
const LEVELS: [Level; 5] = [Level::Socket, Level::MemoryNode, Level::Cache, Level::Core, Level::Thread];

impl Resource {
    /// A number for the one instance on its node that this thread is confined to, if there is one.
    pub fn own_instance(self) -> Option<i32> {
        let Self::Part(level) = self else { return Some(0) };
        Topology::of_this_machine().part_that_holds(level, &allowed_processors().ok()?).map(|first| first as i32)
    }
}

/// Each of these begins by splitting by node, which is all that a rank that stays out takes part in.
impl Mpi {
    /// Joins the ranks that are confined to the same instance of `resource`.
    pub fn split_by_resource(&mut self, parent: CommId, resource: Resource, key: i32) -> Result<Option<CommId>> {
        let kind = LEVELS.iter().position(|&level| resource == Resource::Part(level)).unwrap_or(LEVELS.len());
        let color = resource.own_instance().map(|instance| instance * 8 + kind as i32);
        let Some(node) = self.split_shared(parent, true, key)? else { return Ok(None) };
        let part = self.split(node, color, key);
        self.free_comm(node)?;
        part
    }

    /// Splits by the largest resource that not all the ranks share, and says which that is.
    pub fn split_unguided(&mut self, parent: CommId, key: i32) -> Result<Option<(CommId, Resource)>> {
        let size = self.intracomm(parent)?.roster.team.size;
        let node = self.split_shared(parent, true, key)?.expect("a rank is on its own node");
        if self.comm_size(node)? < size {
            return Ok(Some((node, Resource::Node)));
        }
        let own = LEVELS.map(|level| Resource::Part(level).own_instance());
        let mut all = vec![own.map(|instance| instance.unwrap_or(-1)); size as usize];
        let venue = self.next_venue(node);
        self.allgather_at(venue, &mut all)?;
        let dividing = (0..LEVELS.len()).find(|&level| all.iter().any(|other| other[level] != all[0][level]));
        let part = dividing.map(|level| self.split(node, own[level], key)).transpose()?.flatten();
        self.free_comm(node)?;
        Ok(part.zip(dividing.map(|level| Resource::Part(LEVELS[level]))))
    }

    /// Joins the ranks that are in the same process set. All ranks of `parent` call it, and one that gives no set, or
    /// whose communicator is not a session's, gets nothing.
    pub fn split_by_set(&mut self, parent: CommId, set: ProcessSet, key: i32) -> Result<Option<CommId>> {
        let (set, comm) = (self.process_set(set), self.comm(parent)?);
        if comm.roster.remote.is_some() {
            return Err(error!(Comm, "an intercommunicator cannot be split by process set"));
        }
        let first = comm.roster.local.group.peers().position(|peer| set.contains(peer));
        self.split(parent, first.filter(|_| comm.session.is_some()).map(|rank| rank as i32), key)
    }
}
