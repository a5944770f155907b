//! Joining two groups in an intercommunicator, and merging them again.

use super::Addresses;
use super::create::{Choice, chosen};
use crate::collective::Venue;
use crate::{CommId, Mpi, Result, Tag, error};

impl Mpi {
    /// `bridge` is the communicator that holds both leaders, with the other leader's rank in it; only the leader's
    /// counts.
    pub fn intercomm_create(&mut self, local: CommId, leader: i32, bridge: (CommId, i32), tag: Tag) -> Result<CommId> {
        let comm = self.intracomm(local)?;
        let (leader, tag) = (comm.check_target("local leader", leader)?, tag.definite()?);
        let leaders = (comm.rank == leader).then(|| self.leaders_venue(bridge, tag)).transpose()?;
        self.meet(local, leaders)
    }

    /// The two leaders, as an intercommunicator of one rank on each side.
    fn leaders_venue(&self, (bridge, remote_leader): (CommId, i32), tag: i32) -> Result<Venue> {
        let comm = self.comm(bridge)?;
        let other = comm.targets.address(comm.check_target("remote leader", remote_leader)?);
        if other.0 == self.me() {
            return Err(error!(Rank, "remote leader {remote_leader} is the local leader itself"));
        }
        let alone = |address| Addresses::of(std::iter::once(address));
        Ok(Venue::tagged(bridge, self.roster(alone((self.me(), bridge.0)), Some(alone(other)), None), tag))
    }

    /// The group that says `high` goes second.
    pub fn merge(&mut self, parent: CommId, high: bool) -> Result<CommId> {
        let comm = self.comm(parent)?;
        if comm.roster.remote.is_none() {
            return Err(error!(Comm, "{} is not an intercommunicator", comm.title()));
        }
        let id = self.reserve_comm(parent)?;
        let venue = self.next_meeting(parent);
        let everyone = venue.roster.clone();
        let choices = self.exchange_choices(venue, Choice { color: 0, key: high.into(), context: id.0 })?;
        let roster = self.roster(chosen(&everyone.local, &choices, 0), None, None);
        self.comms[id].set_roster(roster);
        Ok(id)
    }
}
