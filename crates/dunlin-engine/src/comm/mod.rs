//! Communicators.
//!
//! Each member knows a communicator by an id of its own choice, its context, and senders stamp the receiver's. So
//! making one takes a single exchange, and it owns no shared memory.

mod create;
mod hardware;
mod inter;
mod parentless;
mod roster;
mod shaped;

pub use hardware::Resource;
pub use parentless::ProcessSet;
pub(crate) use roster::{Addresses, Roster};

use crate::collective::Sequence;
use crate::dynamic::Tie;
use crate::group::{Group, Similarity};
use crate::matching::Lists;
use crate::slab::slab_id;
use crate::topology::Topology;
use crate::{Engine, Error, Result, SessionId, error};
use std::rc::Rc;
use std::sync::Arc;

slab_id! {
    /// A communicator. It fits in 26 bits.
    CommId, 21, Comms of Comm
}

impl CommId {
    pub const WORLD: Self = Self(0);
    pub const SELF: Self = Self(1);
}

pub struct Comm {
    pub rank: u32,
    /// The group that point-to-point ranks refer to.
    pub targets: Addresses,
    pub roster: Rc<Roster>,
    /// By class.
    pub lists: [Lists; 2],
    /// By lane.
    pub sequences: [Sequence; 2],
    /// Persistent collectives made.
    pub persistent_sequence: u32,
    /// The program's handle, and each request and message that needs the context to stay.
    pub users: u32,
    pub freed: bool,
    pub session: Option<SessionId>,
    ties: Vec<Tie>,
    pub name: Box<str>,
    topology: Option<Arc<Topology>>,
}

impl Comm {
    fn new(roster: Rc<Roster>) -> Self {
        Self {
            rank: roster.team.rank,
            targets: roster.targets().clone(),
            ties: roster.ties(),
            roster,
            lists: Default::default(),
            sequences: Default::default(),
            persistent_sequence: 0,
            users: 1,
            freed: false,
            session: None,
            name: Box::default(),
            topology: None,
        }
    }

    pub fn predefined(engine: &Engine, id: CommId, name: &str, group: Group) -> Self {
        Self { name: name.into(), ..Self::new(engine.roster(Addresses::with_context(group, id.0), None, None)) }
    }

    pub(crate) fn set_roster(&mut self, roster: Rc<Roster>) {
        self.ties = roster.ties();
        (self.rank, self.targets, self.roster) = (roster.team.rank, roster.targets().clone(), roster);
    }

    /// A point-to-point rank, if there is such a one.
    #[inline(always)]
    pub fn target(&self, rank: i32) -> Option<u32> {
        Some(rank as u32).filter(|&rank| rank < self.targets.group.size())
    }

    /// Checks a point-to-point rank, which is the program's `role`.
    pub fn check_target(&self, role: &'static str, rank: i32) -> Result<u32> {
        self.target(rank).ok_or_else(|| self.no_such_rank(crate::ErrorClass::Rank, role, rank))
    }

    #[cold]
    pub fn no_such_rank(&self, class: crate::ErrorClass, role: &str, rank: i32) -> Error {
        let part = if self.roster.remote.is_some() { "the remote group of " } else { "" };
        let (name, last) = (self.title(), self.targets.group.size() - 1);
        Error::new(class, format_args!("{role} {rank} is not in {part}{name}, which has ranks 0 to {last}"))
    }

    /// What to call it in a message.
    pub fn title(&self) -> &str {
        if self.name.is_empty() { "the communicator" } else { &self.name }
    }
}

#[cold]
fn no_such(id: CommId) -> Error {
    match id {
        CommId::WORLD | CommId::SELF => crate::access::not_running(),
        _ => error!(Comm, "communicator {:#x} does not exist, or has been freed", id.0),
    }
}

impl Engine {
    #[inline(always)]
    pub(crate) fn comm(&self, id: CommId) -> Result<&Comm> {
        self.usable_comm(id).ok_or_else(|| no_such(id))
    }

    #[inline(always)]
    pub(crate) fn usable_comm(&self, id: CommId) -> Option<&Comm> {
        self.comms.get(id.0).filter(|comm| !comm.freed)
    }

    /// Like `comm`, for calls that an intercommunicator does not have.
    pub(crate) fn intracomm(&self, id: CommId) -> Result<&Comm> {
        let comm = self.comm(id)?;
        match comm.roster.remote {
            None => Ok(comm),
            Some(_) => Err(error!(Comm, "{} is an intercommunicator, which this call does not take", comm.title())),
        }
    }

    #[inline(always)]
    pub(crate) fn release_comm(&mut self, id: CommId) {
        let comm = &mut self.comms[id];
        comm.users -= 1;
        if comm.users == 0 {
            self.destroy_comm(id);
        }
    }

    #[inline(never)]
    fn destroy_comm(&mut self, id: CommId) {
        self.attached.forget(id);
        self.drop_unexpected(id);
        self.forget_halves(id);
        let comm = self.comms.vacate(id.0);
        comm.topology = None;
        if !comm.ties.is_empty() {
            let ties = std::mem::take(&mut comm.ties);
            self.untie(ties);
        }
    }

    /// Operations under way on it go on.
    pub fn free_comm(&mut self, id: CommId) -> Result<()> {
        let comm = self.comm(id)?;
        if id == CommId::WORLD || id == CommId::SELF {
            return Err(error!(Comm, "{} is predefined, and cannot be freed", comm.title()));
        }
        self.comms[id].freed = true;
        self.forget_parent(id);
        self.collectives.forget(id);
        self.release_comm(id);
        Ok(())
    }

    #[inline]
    pub fn comm_rank(&self, id: CommId) -> Result<u32> {
        Ok(self.comm(id)?.rank)
    }

    /// The size of the local group.
    #[inline]
    pub fn comm_size(&self, id: CommId) -> Result<u32> {
        Ok(self.comm(id)?.roster.team.size)
    }

    pub fn comm_group(&self, id: CommId) -> Result<&Group> {
        Ok(&self.comm(id)?.roster.local.group)
    }

    /// `None` unless it is an intercommunicator.
    pub fn comm_remote_group(&self, id: CommId) -> Result<Option<&Group>> {
        Ok(self.comm(id)?.roster.remote.as_ref().map(|remote| &remote.group))
    }

    pub fn comm_topology(&self, id: CommId) -> Result<Option<&Arc<Topology>>> {
        Ok(self.comm(id)?.topology.as_ref())
    }

    pub fn comm_name(&self, id: CommId) -> Result<&str> {
        Ok(&self.comm(id)?.name)
    }

    pub fn set_comm_name(&mut self, id: CommId, name: &str) -> Result<()> {
        self.comm(id)?;
        self.comms[id].name = name.into();
        Ok(())
    }

    pub fn compare_comms(&self, first: CommId, second: CommId) -> Result<Similarity> {
        let (one, other) = (&self.comm(first)?.roster, &self.comm(second)?.roster);
        let remote = match (&one.remote, &other.remote) {
            (None, None) => Similarity::Identical,
            (Some(one), Some(other)) => one.group.compare(&other.group),
            _ => Similarity::Unequal,
        };
        Ok(match (one.local.group.compare(&other.local.group), remote) {
            _ if first == second => Similarity::Identical,
            (Similarity::Identical, Similarity::Identical) => Similarity::Congruent,
            (Similarity::Unequal, _) | (_, Similarity::Unequal) => Similarity::Unequal,
            _ => Similarity::Similar,
        })
    }
}
