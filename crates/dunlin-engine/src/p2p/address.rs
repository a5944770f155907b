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
    /// `None` is the route to `MPI_PROC_NULL`.
    #[inline(always)]
    pub(crate) fn route(&self, id: CommId, to: Party, tag: Tag) -> Result<Option<Route>> {
        let (comm, tag) = (self.comm(id)?, tag.definite()?);
        match to {
            Party::Rank(rank) => {
                let (peer, context) = comm.targets.address(comm.check_target("destination", rank)?);
                let key = Key { channel: Class::Program.channel(context), source: comm.rank as i32, tag };
                Ok(Some(Route { peer, key }))
            }
            Party::Null => Ok(None),
            Party::Any => Err(error!(Rank, "the destination is MPI_ANY_SOURCE, which only a receive can use")),
        }
    }

    /// `None` is a receive from `MPI_PROC_NULL`.
    #[inline(always)]
    pub(super) fn wanted(&self, id: CommId, from: Party, tag: Tag) -> Result<Option<Wanted>> {
        let comm = self.comm(id)?;
        let tag = if tag == Tag::Any { ANY } else { tag.definite()? };
        let (source, peer) = match from {
            Party::Rank(rank) => (rank, Some(comm.targets.group.peer(comm.check_target("source", rank)?))),
            Party::Any => (ANY, None),
            Party::Null => return Ok(None),
        };
        Ok(Some(Wanted { pattern: Key { channel: Class::Program.channel(id.0), source, tag }, peer }))
    }
}
