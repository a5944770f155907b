//! Ordered sets of processes.

use super::Comm;
use crate::Result;
use crate::address::narrow_all;
use crate::error::During;
use dunlin_engine::ErrorClass;
use dunlin_engine::group::{self, Similarity};

/// An ordered set of processes, from which [`Comm::restrict`] makes a communicator. Groups are equal if they have the
/// same members in the same order. Making one involves no other rank.
///
/// ```
/// # dunlin::launch(4); dunlin::run(|world| {
/// let all = world.group()?;
/// let (low, even) = (all.include(0..2)?, all.include([0, 2])?);
/// assert_eq!(low.union(&even), all.exclude([3])?);
/// assert_eq!(low.intersection(&even), all.include([0])?);
/// assert_eq!(low.difference(&even), all.include([1])?);
/// assert_eq!((even.size(), even.translate(1, &all)), (2, Some(2)));
/// # Ok(()) });
/// ```
#[derive(Clone, Debug)]
pub struct Group(pub(crate) group::Group);

impl Group {
    /// The number of members.
    pub fn size(&self) -> usize {
        self.0.size() as usize
    }

    /// The members that have these ranks, in this order. It is an error if a rank is repeated or not in the group.
    pub fn include(&self, ranks: impl IntoIterator<Item = usize>) -> Result<Self> {
        let ranks = narrow_all(ErrorClass::Rank, "rank", ranks.into_iter().take(self.size() + 1));
        ranks.and_then(|ranks| self.0.incl(&ranks)).map(Self).during("include")
    }

    /// The members that do not have these ranks. It is an error if a rank is repeated or not in the group.
    pub fn exclude(&self, ranks: impl IntoIterator<Item = usize>) -> Result<Self> {
        let ranks = narrow_all(ErrorClass::Rank, "rank", ranks.into_iter().take(self.size() + 1));
        ranks.and_then(|ranks| self.0.excl(&ranks)).map(Self).during("exclude")
    }

    /// This group's members, and then the rest of the other's.
    pub fn union(&self, other: &Self) -> Self {
        Self(self.0.union(&other.0))
    }

    /// This group's members that are also in the other.
    pub fn intersection(&self, other: &Self) -> Self {
        Self(self.0.intersection(&other.0))
    }

    /// This group's members that are not in the other.
    pub fn difference(&self, other: &Self) -> Self {
        Self(self.0.difference(&other.0))
    }

    /// The rank in `other` of the process that has `rank` here, if both groups have it.
    pub fn translate(&self, rank: usize, other: &Self) -> Option<usize> {
        let peer = (rank < self.size()).then(|| self.0.peer(rank as u32))?;
        other.0.rank_of(peer).map(|rank| rank as usize)
    }
}

impl PartialEq for Group {
    fn eq(&self, other: &Self) -> bool {
        self.0.compare(&other.0) == Similarity::Identical
    }
}

impl Eq for Group {}

impl Comm {
    /// The communicator's processes; for an intercommunicator, those on this side.
    pub fn group(&self) -> Result<Group> {
        self.permit.enter(|mpi| mpi.comm_group(self.id).cloned()).map(Group).during("group")
    }

    /// The processes on the other side, if this is an [intercommunicator](Self::connect).
    pub fn remote_group(&self) -> Result<Option<Group>> {
        self.permit.enter(|mpi| Ok(mpi.comm_remote_group(self.id)?.cloned().map(Group))).during("remote_group")
    }
}
