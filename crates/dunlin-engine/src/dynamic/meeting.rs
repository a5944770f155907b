//! How two groups, of any jobs, become an intercommunicator. Their leaders speak for them.

use super::guests::Tie;
use super::identity::Identity;
use crate::collective::Venue;
use crate::comm::Addresses;
use crate::{CommId, Error, ErrorClass, Mpi, Peer, Result, TAG_UB, error};
use bytemuck::{Pod, Zeroable};
use dunlin_job::protocol::{VERSION, random_id};
use std::os::fd::BorrowedFd;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Member {
    identity: Identity,
    context: u64,
}

/// What leaders first say over a socket. Every version has this length, and starts alike.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Greeting {
    version: [u8; 32],
    identity: Identity,
    /// Half of the tag under which they go on.
    nonce: u64,
}

impl Mpi {
    /// Makes the intercommunicator. `leaders` is where the leader meets the other, and `None` at other ranks.
    pub(crate) fn meet(&mut self, local: CommId, leaders: Option<Venue>) -> Result<CommId> {
        let id = self.reserve_comm(local)?;
        let met = self.with_ties(|mpi, ties| mpi.learn_roster(id, local, leaders.as_ref(), ties));
        met.map(|()| id).or_else(|cause| self.free_comm(id).and(Err(cause)))
    }

    pub(super) fn with_ties<T>(&mut self, work: impl FnOnce(&mut Self, &mut Vec<Tie>) -> T) -> T {
        let mut ties = Vec::new();
        let outcome = work(self, &mut ties);
        self.untie(ties);
        outcome
    }

    fn learn_roster(&mut self, id: CommId, local: CommId, leaders: Option<&Venue>, ties: &mut Vec<Tie>) -> Result<()> {
        let me = Member { identity: self.own_identity(), context: id.0.into() };
        let (ours, theirs) = self.trade(local, leaders, me)?;
        let group = self.comms[local].roster.local.group.clone();
        if let Some(shared) = theirs.iter().find_map(|it| group.rank_of(self.peer_of(it.identity.process())?)) {
            return Err(error!(Comm, "rank {shared} of the local group is in the remote group too"));
        }
        let everyone = ours.iter().chain(&theirs).map(|member| member.identity);
        if everyone.clone().any(|member| member.job != me.identity.job) {
            let kin = everyone.filter(|member| member.job == me.identity.job);
            self.outside.guests.kin.extend(kin.map(|member| (Peer(member.rank), member)));
            let others: Vec<_> = theirs.iter().map(|member| member.identity).collect();
            self.link_to(&others, ties, |mpi, card| Ok(mpi.trade(local, leaders, card)?.1))?;
        }
        let address = |it: &Member| (self.peer_of(it.identity.process()).expect("it is tied"), it.context as u32);
        let [ours, theirs] = [ours, theirs].map(|side| Addresses::of(side.iter().map(address)));
        let roster = self.roster(ours, Some(theirs), None);
        self.comms[id].set_roster(roster);
        Ok(())
    }

    /// One item from each member of the local group, and one from each of the other.
    fn trade<T: Pod>(&mut self, local: CommId, leaders: Option<&Venue>, mine: T) -> Result<(Vec<T>, Vec<T>)> {
        let venue = self.next_venue(local);
        let mut ours = vec![mine; venue.roster.team.size as usize];
        self.allgather_at(venue, &mut ours)?;
        let theirs = leaders.map_or(Ok(Vec::new()), |venue| self.allgatherv_at(venue.clone(), &ours))?;
        Ok((ours, self.spread(local, &theirs)?))
    }

    /// Gives all ranks the items that only one has.
    pub(super) fn spread<T: Pod>(&mut self, comm: CommId, items: &[T]) -> Result<Vec<T>> {
        let venue = self.next_venue(comm);
        self.allgatherv_at(venue, items)
    }

    /// Whether this rank is the `root` of a call on `comm`.
    pub fn is_root(&self, comm: CommId, root: i32) -> Result<bool> {
        let comm = self.intracomm(comm)?;
        Ok(comm.rank == comm.target(root).ok_or_else(|| comm.no_such_rank(ErrorClass::Root, "root", root))?)
    }

    /// Has the root `find` the other group's leader, and then meets that group. All ranks get the root's error.
    pub(super) fn meet_through(
        &mut self,
        comm: CommId,
        root: i32,
        find: impl FnOnce(&mut Self, &mut Vec<Tie>) -> Result<Venue>,
    ) -> Result<CommId> {
        self.with_ties(|mpi, ties| {
            let found = mpi.is_root(comm, root)?.then(|| find(mpi, ties)).transpose();
            let complaint = |cause: &Error| [&[cause.class() as u8], cause.to_string().as_bytes()].concat();
            match &mpi.spread(comm, &found.as_ref().err().map(complaint).unwrap_or_default())?[..] {
                [] => mpi.meet(comm, found?),
                [class, cause @ ..] => {
                    Err(Error::new(ErrorClass::ALL[usize::from(*class)], String::from_utf8_lossy(cause)))
                }
            }
        })
    }

    /// Links this process to the one at the other end of `socket`, and gives the venue at which they go on.
    pub(super) fn introduce(&mut self, socket: BorrowedFd<'_>, ties: &mut Vec<Tie>) -> Result<Venue> {
        let broken = |cause| error!(Port, "{cause}");
        let mut mine = Greeting { version: [0; _], identity: self.own_identity(), nonce: random_id().map_err(broken)? };
        let version = format!("Dunlin {VERSION}");
        mine.version[..version.len()].copy_from_slice(version.as_bytes());
        let theirs = self.swap(socket, mine).map_err(broken)?;
        if theirs.version != mine.version {
            let theirs = String::from_utf8_lossy(&theirs.version);
            return Err(error!(Port, "this is {version}, but the other end says {:?}", theirs.trim_end_matches('\0')));
        }
        if theirs.identity.process() == mine.identity.process() {
            return Err(error!(Port, "both ends are this process"));
        }
        self.link_to(&[theirs.identity], ties, |mpi, card| Ok(vec![mpi.swap(socket, card).map_err(broken)?]))?;
        // Every process has this context, whichever job it is in.
        let alone = |peer| Addresses::of(std::iter::once((peer, CommId::WORLD.0)));
        let other = self.peer_of(theirs.identity.process()).expect("it is tied");
        let roster = self.roster(alone(self.me()), Some(alone(other)), None);
        Ok(Venue::tagged(CommId::WORLD, roster, (mine.nonce ^ theirs.nonce) as i32 & TAG_UB))
    }
}
