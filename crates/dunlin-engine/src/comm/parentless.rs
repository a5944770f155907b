//! Making communicators from groups alone, as sessions do.
//!
//! Every process has the context of `MPI_COMM_WORLD`, whether or not it has called `MPI_Init`. So the members of any
//! group can meet there, kept apart from other meetings by a tag that stands for the program's string.

use super::Addresses;
use crate::collective::Venue;
use crate::group::Group;
use crate::{CommId, Engine, Mpi, Peer, Result, SessionId, TAG_UB, error};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

const COMMONS: CommId = CommId::WORLD;

/// The processes that a session can name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProcessSet {
    Job,
    Own,
    /// Those of the job that are on this process's node.
    Node,
}

fn tag_for(label: &[u8]) -> i32 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(label) as i32 & TAG_UB
}

fn leader_of(group: &Group, role: &'static str, rank: i32) -> Result<Peer> {
    let size = group.size();
    let peer = u32::try_from(rank).ok().filter(|&rank| rank < size).map(|rank| group.peer(rank));
    peer.ok_or_else(|| error!(Rank, "{role} {rank} is not in its group, which has {size} ranks"))
}

impl Engine {
    pub fn process_set(&self, set: ProcessSet) -> Group {
        match set {
            ProcessSet::Job => Group::range(Peer(0), self.job.size()),
            ProcessSet::Own => Group::range(self.me(), 1),
            ProcessSet::Node => self.job.local_ranks().iter().copied().map(Peer).collect(),
        }
    }

    /// The session that a communicator derives from, if any.
    pub fn comm_session(&self, id: CommId) -> Result<Option<SessionId>> {
        Ok(self.comm(id)?.session)
    }

    /// Makes `MPI_COMM_WORLD` and `MPI_COMM_SELF` usable, or not. Their contexts take messages in either case.
    pub(crate) fn offer_predefined_comms(&mut self, usable: bool) {
        for id in [CommId::WORLD, CommId::SELF] {
            self.comms[id].freed = !usable;
            self.collectives.forget(id);
        }
    }
}

impl Mpi {
    /// `MPI_Comm_create_from_group`. A process outside the group gets nothing.
    pub fn comm_from_group(
        &mut self,
        group: &Group,
        session: Option<SessionId>,
        label: &[u8],
    ) -> Result<Option<CommId>> {
        if !group.contains(self.me()) {
            return Ok(None);
        }
        self.check_connected(group.peers())?;
        let id = self.meet_under_tag(COMMONS, Addresses::with_context(group.clone(), COMMONS.0), tag_for(label))?;
        self.comms[id].session = session;
        Ok(Some(id))
    }

    /// `MPI_Intercomm_create_from_groups`. Each group comes with its leader's rank, and only the local leader gives
    /// the `remote` one.
    pub fn intercomm_from_groups(
        &mut self,
        (local, leader): (&Group, i32),
        remote: Option<(Group, i32)>,
        session: Option<SessionId>,
        label: &[u8],
    ) -> Result<Option<CommId>> {
        let mut leaders = None;
        leader_of(local, "local leader", leader)?;
        if let Some((remote, remote_leader)) = remote {
            let other = leader_of(&remote, "remote leader", remote_leader)?;
            if local.contains(other) {
                return Err(error!(Group, "the remote leader is in the local group too"));
            }
            self.check_connected([other])?;
            let alone = |peer| Addresses::of(std::iter::once((peer, COMMONS.0)));
            let roster = self.roster(alone(self.me()), Some(alone(other)), None);
            leaders = Some(Venue::tagged(COMMONS, roster, tag_for(label)));
        }
        let Some(side) = self.comm_from_group(local, session, label)? else { return Ok(None) };
        let joined = self.meet(side, leaders);
        self.free_comm(side)?;
        joined.map(Some)
    }
}
