//! Checking ranks and tags, and turning them into routes and patterns.

use crate::matching::{ANY, Key};
use crate::protocol::{Class, Route};
use crate::{CommId, Engine, Result, error};
use dunlin_transport::Peer;

/// The largest tag.
pub const TAG_UB: i32 = i32::MAX;

/// A source or a destination, as the program gave it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Party {
    Rank(i32),
    /// `MPI_ANY_SOURCE`.
    Any,
    /// `MPI_PROC_NULL`.
    Null,
}

/// A tag, as the program gave it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tag {
    Is(i32),
    Any,
}

impl Tag {
    /// The tag of a message that is to be sent.
    #[inline(always)]
    pub(crate) fn definite(self) -> Result<i32> {
        match self {
            Tag::Is(tag @ 0..) => Ok(tag),
            Tag::Is(tag) => Err(error!(Tag, "tag {tag} is negative; tags run from 0 to {TAG_UB}")),
            Tag::Any => Err(error!(Tag, "the tag is MPI_ANY_TAG, which only a receive can use")),
        }
    }
}

/// What a receive is for.
#[derive(Clone, Copy)]
pub struct Wanted {
    pub pattern: Key,
    /// The sender, unless any will do.
    pub peer: Option<Peer>,
}

impl Engine {
    /// The route to a rank, if the arguments are good.
    #[inline(always)]
    pub(super) fn try_route(&self, id: CommId, to: Party, tag: Tag) -> Option<Route> {
        let (comm, Party::Rank(rank), Tag::Is(tag @ 0..)) = (self.usable_comm(id)?, to, tag) else { return None };
        let (peer, context) = comm.targets.address(comm.target(rank)?);
        Some(Route { peer, key: Key { channel: Class::Program.channel(context), source: comm.rank as i32, tag } })
    }

    /// `None` is the route to `MPI_PROC_NULL`.
    #[inline(always)]
    pub(crate) fn route(&self, id: CommId, to: Party, tag: Tag) -> Result<Option<Route>> {
        match self.try_route(id, to, tag) {
            None if to == Party::Any => {
                Err(error!(Rank, "the destination is MPI_ANY_SOURCE, which only a receive can use"))
            }
            None => self.check_address(id, "destination", to, tag).map(|()| None),
            route => Ok(route),
        }
    }

    /// What a receive from a rank, or from any, is for, if the arguments are good.
    #[inline(always)]
    pub(super) fn try_wanted(&self, id: CommId, from: Party, tag: Tag) -> Option<Wanted> {
        let comm = self.usable_comm(id)?;
        let tag = match tag {
            Tag::Is(tag) => (tag >= 0).then_some(tag)?,
            Tag::Any => ANY,
        };
        let (source, peer) = match from {
            Party::Rank(rank) => (rank, Some(comm.targets.group.peer(comm.target(rank)?))),
            Party::Any => (ANY, None),
            Party::Null => return None,
        };
        Some(Wanted { pattern: Key { channel: Class::Program.channel(id.0), source, tag }, peer })
    }

    /// `None` is a receive from `MPI_PROC_NULL`.
    #[inline(always)]
    pub(super) fn wanted(&self, id: CommId, from: Party, tag: Tag) -> Result<Option<Wanted>> {
        match self.try_wanted(id, from, tag) {
            None => {
                self.check_address(id, "source", from, if tag == Tag::Any { Tag::Is(0) } else { tag }).map(|()| None)
            }
            wanted => Ok(wanted),
        }
    }

    #[inline(never)]
    fn check_address(&self, id: CommId, role: &'static str, party: Party, tag: Tag) -> Result<()> {
        let comm = self.comm(id)?;
        tag.definite()?;
        if let Party::Rank(rank) = party { comm.check_target(role, rank).map(drop) } else { Ok(()) }
    }
}
