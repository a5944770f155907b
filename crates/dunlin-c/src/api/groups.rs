//! Groups.

use crate::abi::{Dialect, Family};
use crate::args::{Array, Constant, GroupHandle, Handle, length};
use crate::constants::standard;
use crate::fault::Result;
use crate::objects::table::Table;
use dunlin_engine::SessionId;
use dunlin_engine::group::{Group, Similarity};

/// Each with the session that it derives from.
static GROUPS: Table<GroupHandle, (Group, Option<SessionId>)> = Table::new();

impl GroupHandle {
    pub(super) fn new(group: Group) -> Result<Self> {
        Self::of_session(group, None)
    }

    pub(super) fn of_session(group: Group, session: Option<SessionId>) -> Result<Self> {
        if group.size() == 0 { Ok(Self::EMPTY) } else { GROUPS.insert((group, session)) }
    }

    fn derived(self, group: Group) -> Result<Self> {
        Self::of_session(group, self.session())
    }

    pub(super) fn session(self) -> Option<SessionId> {
        GROUPS.get(self).ok()?.1
    }

    pub(super) fn get(self) -> Result<Group> {
        super::check_running()?;
        Ok(if self == Self::EMPTY { Group::empty() } else { GROUPS.get(self)?.0.clone() })
    }
}

pub(super) fn comparison(similarity: Similarity) -> Constant {
    let value = match similarity {
        Similarity::Identical => standard::IDENT,
        Similarity::Congruent => standard::CONGRUENT,
        Similarity::Similar => standard::SIMILAR,
        Similarity::Unequal => standard::UNEQUAL,
    };
    Constant(Family::Comparison, value)
}

pub fn group_size(group: GroupHandle) -> Result<u32> {
    Ok(group.get()?.size())
}

pub fn group_rank(group: GroupHandle) -> Result<Option<u32>> {
    Ok(group.get()?.rank_of(super::enter()?.me()))
}

pub fn group_translate_ranks(
    abi: &Dialect,
    from: GroupHandle,
    n: i32,
    ranks: Array<i32>,
    to: GroupHandle,
    translated: Array<i32>,
) -> Result<()> {
    let (from, to) = (from.get()?, to.get()?);
    let translate = |&rank: &i32| match rank == abi.proc_null {
        true => Ok(rank),
        false => Ok(from.translate(rank, &to)?.map_or(standard::UNDEFINED, u32::cast_signed)),
    };
    translated.write(ranks.read(length("n", n)?)?.iter().map(translate).collect::<Result<Vec<_>>>()?)
}

pub fn group_compare(first: GroupHandle, second: GroupHandle) -> Result<Constant> {
    Ok(comparison(first.get()?.compare(&second.get()?)))
}

pub fn group_union(first: GroupHandle, second: GroupHandle) -> Result<GroupHandle> {
    first.derived(first.get()?.union(&second.get()?))
}

pub fn group_intersection(first: GroupHandle, second: GroupHandle) -> Result<GroupHandle> {
    first.derived(first.get()?.intersection(&second.get()?))
}

pub fn group_difference(first: GroupHandle, second: GroupHandle) -> Result<GroupHandle> {
    first.derived(first.get()?.difference(&second.get()?))
}

pub fn group_incl(group: GroupHandle, n: i32, ranks: Array<i32>) -> Result<GroupHandle> {
    group.derived(group.get()?.incl(ranks.read(length("n", n)?)?)?)
}

pub fn group_excl(group: GroupHandle, n: i32, ranks: Array<i32>) -> Result<GroupHandle> {
    group.derived(group.get()?.excl(ranks.read(length("n", n)?)?)?)
}

pub fn group_range_incl(group: GroupHandle, n: i32, ranges: Array<[i32; 3]>) -> Result<GroupHandle> {
    group.derived(group.get()?.range_incl(ranges.read(length("n", n)?)?)?)
}

pub fn group_range_excl(group: GroupHandle, n: i32, ranges: Array<[i32; 3]>) -> Result<GroupHandle> {
    group.derived(group.get()?.range_excl(ranges.read(length("n", n)?)?)?)
}

pub fn group_free(group: &mut GroupHandle) -> Result<()> {
    // A group may outlast its session.
    if *group != GroupHandle::EMPTY {
        GROUPS.release(*group)?;
    }
    *group = GroupHandle::NULL;
    Ok(())
}
