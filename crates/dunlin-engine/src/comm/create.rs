//! Making communicators from the ranks of another.

use super::{Addresses, Comm, Comms, Roster};
use crate::collective::{Venue, allgather_call};
use crate::group::Group;
use crate::topology::Topology;
use crate::{CommId, Engine, Mpi, RequestId, Result, Tag, error};
use bytemuck::{Pod, Zeroable};
use smallvec::SmallVec;
use std::rc::Rc;
use std::sync::Arc;

/// What each rank tells the others in a split.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Choice {
    pub color: u32,
    pub key: i32,
    pub context: u32,
}

/// The colour of a rank that joins no new communicator.
const NO_COLOR: u32 = u32::MAX;

impl Roster {
    /// Splits what the ranks of the united roster gave into the local group's and the remote group's.
    fn sides<'a, T>(&self, all: &'a [T]) -> (&'a [T], &'a [T]) {
        if self.local_is_first {
            return all.split_at(self.team.size as usize);
        }
        let (remote, local) = all.split_at(self.team.remote_size as usize);
        (local, remote)
    }
}

/// The members of `side` that chose `color`, ordered by key and then by rank.
pub(super) fn chosen(side: &Addresses, choices: &[Choice], color: u32) -> Addresses {
    let ranked = (0..).zip(choices).filter(|(_, choice)| choice.color == color);
    let mut members: SmallVec<_, 16> = ranked.map(|(rank, choice)| (choice.key, rank, choice.context)).collect();
    members.sort_unstable();
    Addresses::of(members.iter().map(|&(_, rank, context)| (side.group.peer(rank), context)))
}

impl Engine {
    /// Takes a context for a new communicator, so that it can hold the messages of ranks that finish making it sooner.
    /// The parent exists.
    pub(crate) fn reserve_comm(&mut self, parent: CommId) -> Result<CommId> {
        if !self.comms.has_room(Comms::CAPACITY) {
            return Err(error!(NoMem, "this rank already has {} communicators, which is the limit", Comms::CAPACITY));
        }
        let Comm { roster, session, .. } = &self.comms[parent];
        let comm = Comm { session: *session, ..Comm::new(roster.clone()) };
        Ok(CommId(self.comms.insert(comm)))
    }

    /// Where all ranks of `parent`, in both its groups, meet next.
    pub(super) fn next_meeting(&mut self, parent: CommId) -> Venue {
        let venue = self.next_venue(parent);
        Venue { roster: self.united(&venue.roster), ..venue }
    }

    pub(super) fn set_topology(&mut self, id: CommId, topology: Topology) {
        let comm = &self.comms[id];
        let neighbors = Arc::new(topology.neighbors(comm.rank));
        let roster = self.roster(comm.roster.local.clone(), None, Some(neighbors));
        self.comms[id].set_roster(roster);
        self.comms[id].topology = Some(Arc::new(topology));
    }

    /// Starts to duplicate a communicator. The new one can be used once the request completes.
    pub fn idup(&mut self, parent: CommId) -> Result<(CommId, RequestId)> {
        self.comm(parent)?;
        let id = self.reserve_comm(parent)?;
        self.comms[id].topology = self.comms[parent].topology.clone();
        let (venue, old) = (self.next_meeting(parent), Rc::clone(&self.comms[id].roster));
        let mut contexts = vec![id.0; venue.roster.team.size as usize];
        let call = allgather_call(&venue, &mut contexts);
        // The program may free the new communicator before the exchange is over.
        self.comms[id].users += 1;
        let finish = move |engine: &mut Engine| {
            let (local, remote) = old.sides(&contexts);
            let renew =
                |side: &Addresses, contexts: &[u32]| Addresses::new(side.group.clone(), contexts.iter().copied());
            let remote = old.remote.as_ref().map(|side| renew(side, remote));
            let roster = engine.roster(renew(&old.local, local), remote, old.team.neighbors.clone());
            engine.comms[id].set_roster(roster);
            engine.release_comm(id);
        };
        // SAFETY: `finish` owns the buffer, and is kept until the run is over.
        Ok((id, unsafe { self.start_run(venue, call, Some(Box::new(finish))) }))
    }
}

impl Mpi {
    pub fn dup(&mut self, parent: CommId) -> Result<CommId> {
        let (id, request) = self.idup(parent)?;
        self.wait(request)?.error.map_or(Ok(id), Err)
    }

    /// Tells everyone at `venue` this rank's choice, and learns theirs.
    pub(super) fn exchange_choices(&mut self, venue: Venue, mine: Choice) -> Result<SmallVec<Choice, 16>> {
        let mut choices: SmallVec<_, 16> = std::iter::repeat_n(mine, venue.roster.team.size as usize).collect();
        self.allgather_at(venue, &mut choices)?;
        Ok(choices)
    }

    /// `color` is `None` for `MPI_UNDEFINED`.
    pub fn split(&mut self, parent: CommId, color: Option<i32>, key: i32) -> Result<Option<CommId>> {
        let old = self.comm(parent)?.roster.clone();
        let color = match color {
            Some(color @ ..0) => return Err(error!(Arg, "color {color} is negative, and not MPI_UNDEFINED")),
            color => color.map_or(NO_COLOR, |color| color as u32),
        };
        let id = (color != NO_COLOR).then(|| self.reserve_comm(parent)).transpose()?;
        let venue = self.next_meeting(parent);
        let choices = self.exchange_choices(venue, Choice { color, key, context: id.map_or(0, CommId::bits) })?;
        let Some(id) = id else { return Ok(None) };
        let (local, remote) = old.sides(&choices);
        let remote = old.remote.as_ref().map(|side| chosen(side, remote, color));
        if remote.as_ref().is_some_and(|remote| remote.group.size() == 0) {
            return self.free_comm(id).map(|()| None);
        }
        let roster = self.roster(chosen(&old.local, local, color), remote, None);
        self.comms[id].set_roster(roster);
        Ok(Some(id))
    }

    /// Splits by node; a rank that does not `take_part` gets nothing.
    pub fn split_shared(&mut self, parent: CommId, take_part: bool, key: i32) -> Result<Option<CommId>> {
        let (roster, mut node) = (&self.comm(parent)?.roster, self.location(self.me()).node as i32);
        // Jobs share no windows, and each numbers its own nodes.
        if roster.spans_jobs() {
            let is_near = |peer| !self.is_guest(peer) && self.location(peer).node as i32 == node;
            node = self.united(roster).local.group.peers().position(is_near).expect("this rank is") as i32;
        }
        self.split(parent, take_part.then_some(node), key)
    }

    /// The rank in `parent` of each member of `group`.
    fn ranks_in(&self, parent: CommId, group: &Group) -> Result<Vec<u32>> {
        let comm = self.comm(parent)?;
        let ranks = group.peers().enumerate().map(|(rank, peer)| {
            let outside = || error!(Group, "rank {rank} of the group is not in {}", comm.title());
            comm.roster.local.group.rank_of(peer).ok_or_else(outside)
        });
        ranks.collect()
    }

    /// `MPI_Comm_create`: every rank of `parent` takes part.
    pub fn create(&mut self, parent: CommId, group: &Group) -> Result<Option<CommId>> {
        let ranks = self.ranks_in(parent, group)?;
        let rank = group.rank_of(self.me());
        // Disjoint groups differ in their first member; the two groups of an intercommunicator need one colour.
        let color = rank.map(|_| if self.comms[parent].roster.remote.is_some() { 0 } else { ranks[0] as i32 });
        self.split(parent, color, rank.unwrap_or(0) as i32)
    }

    /// `MPI_Comm_create_group`: only the members of `group` take part.
    pub fn create_group(&mut self, parent: CommId, group: &Group, tag: Tag) -> Result<Option<CommId>> {
        let (old, tag) = (self.intracomm(parent)?.roster.clone(), tag.definite()?);
        let ranks = self.ranks_in(parent, group)?;
        if !group.contains(self.me()) {
            return Ok(None);
        }
        let members = Addresses::new(group.clone(), ranks.iter().map(|&rank| old.local.address(rank).1));
        self.meet_under_tag(parent, members, tag).map(Some)
    }

    /// Makes a communicator of `members`, whose contexts are those of `parent`.
    pub(super) fn meet_under_tag(&mut self, parent: CommId, members: Addresses, tag: i32) -> Result<CommId> {
        let (id, group) = (self.reserve_comm(parent)?, members.group.clone());
        let mut contexts = vec![id.0; group.size() as usize];
        let venue = Venue::tagged(parent, self.roster(members, None, None), tag);
        self.allgather_at(venue, &mut contexts)?;
        let roster = self.roster(Addresses::new(group, contexts.into_iter()), None, None);
        self.comms[id].set_roster(roster);
        Ok(id)
    }
}
