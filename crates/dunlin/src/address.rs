//! Where messages go and come from.

use crate::error::Inner;
use dunlin_engine::{self as engine, Error, ErrorClass, Party, RootArg};

/// Tells apart messages between the same two ranks. It runs from 0 to 2³¹ − 1, and is 0 where none is given.
///
/// ```
/// # use dunlin::Tag;
/// # dunlin::launch(1); dunlin::run(|world| {
/// world.send(&'a', (0, Tag(1)))?;
/// world.send(&'b', (0, Tag(2)))?;
/// assert_eq!(world.recv::<char>((0, Tag(2)))?, 'b');
/// # Ok(()) });
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Tag(pub u32);

/// In a [`Source`], accepts a message from every rank.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AnyRank;

/// In a [`Source`], accepts a message with every tag.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AnyTag;

/// Where a message goes: a rank, or a rank and a [`Tag`].
///
/// The rank may be an `Option`. A send to `None` does nothing, which suits the edge of a [`Grid`](crate::Grid).
///
/// ```
/// # use dunlin::Tag;
/// # dunlin::launch(1); dunlin::run(|world| {
/// world.send(&1.5, 0)?;
/// world.send(&1.5, (0, Tag(7)))?;
/// world.send(&1.5, world.rank().checked_sub(1))?;
/// # Ok(()) });
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Destination {
    rank: Option<usize>,
    tag: Tag,
}

/// Which messages a receive accepts: a rank or [`AnyRank`], alone or paired with a [`Tag`] or [`AnyTag`].
///
/// The rank may be an `Option`. A receive from `None` gets an empty message at once.
///
/// ```
/// # use dunlin::{AnyRank, AnyTag, Tag};
/// # dunlin::launch(1); dunlin::run(|world| {
/// world.send(&1.5, (0, Tag(7)))?;
/// assert_eq!(world.recv::<f64>((AnyRank, AnyTag))?, 1.5);
/// assert!(world.recv::<Vec<f64>>(None)?.is_empty());
/// # Ok(()) });
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Source {
    /// `None` is any.
    rank: Option<Option<usize>>,
    tag: Option<Tag>,
}

/// The rank that a collective starts from or ends at. It is made from a `usize`.
///
/// Only [intercommunicators](crate::Comm::connect) need the other two forms.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Root {
    /// This rank of the communicator, or of an intercommunicator's remote group.
    Rank(usize),
    /// The caller is the root of an intercommunicator's collective.
    Me,
    /// Another rank of the caller's group is the root of an intercommunicator's collective.
    Sibling,
}

macro_rules! conversions {
    ($target:ident: $($from:ty, $pattern:pat => $value:expr;)*) => {$(
        impl From<$from> for $target {
            #[inline]
            fn from($pattern: $from) -> Self {
                $value
            }
        }
    )*};
}

conversions! { Destination:
    (Option<usize>, Tag), (rank, tag) => Self { rank, tag };
    (usize, Tag), (rank, tag) => (Some(rank), tag).into();
    Option<usize>, rank => (rank, Tag(0)).into();
    usize, rank => (rank, Tag(0)).into();
}

conversions! { Source:
    (Option<usize>, Tag), (rank, tag) => Self { rank: Some(rank), tag: Some(tag) };
    (Option<usize>, AnyTag), (rank, _) => Self { rank: Some(rank), tag: None };
    (AnyRank, Tag), (_, tag) => Self { rank: None, tag: Some(tag) };
    (AnyRank, AnyTag), _ => Self { rank: None, tag: None };
    (usize, Tag), (rank, tag) => (Some(rank), tag).into();
    (usize, AnyTag), (rank, _) => (Some(rank), AnyTag).into();
    Option<usize>, rank => (rank, Tag(0)).into();
    usize, rank => (rank, Tag(0)).into();
    AnyRank, _ => (AnyRank, Tag(0)).into();
}

conversions! { Root:
    usize, rank => Self::Rank(rank);
}

/// The engine counts in `i32`, as C does.
#[inline(always)]
pub fn narrow(class: ErrorClass, role: &'static str, value: usize) -> Inner<i32> {
    #[cold]
    fn too_large(class: ErrorClass, role: &str, value: usize) -> Error {
        Error::new(class, format_args!("{role} {value} is above the limit of {}", i32::MAX))
    }
    i32::try_from(value).map_err(|_| too_large(class, role, value))
}

pub fn narrow_all(class: ErrorClass, role: &'static str, values: impl IntoIterator<Item = usize>) -> Inner<Vec<i32>> {
    values.into_iter().map(|value| narrow(class, role, value)).collect()
}

#[inline(always)]
fn party(role: &'static str, rank: Option<usize>) -> Inner<Party> {
    rank.map_or(Ok(Party::Null), |rank| narrow(ErrorClass::Rank, role, rank).map(Party::Rank))
}

impl Tag {
    #[inline(always)]
    pub(crate) fn lower(self) -> Inner<engine::Tag> {
        narrow(ErrorClass::Tag, "tag", self.0 as usize).map(engine::Tag::Is)
    }
}

/// The short way of `lower`, which makes no error.
#[inline(always)]
fn try_narrow(value: usize) -> Option<i32> {
    value.try_into().ok()
}

impl Destination {
    #[inline(always)]
    pub(crate) fn try_lower(self) -> Option<(Party, engine::Tag)> {
        Some((Party::Rank(try_narrow(self.rank?)?), engine::Tag::Is(try_narrow(self.tag.0 as usize)?)))
    }

    #[inline(always)]
    pub(crate) fn lower(self) -> Inner<(Party, engine::Tag)> {
        Ok((party("destination", self.rank)?, self.tag.lower()?))
    }
}

impl Source {
    #[inline(always)]
    pub(crate) fn try_lower(self) -> Option<(Party, engine::Tag)> {
        let party = self.rank.map_or(Some(Party::Any), |rank| try_narrow(rank?).map(Party::Rank))?;
        Some((party, self.tag.map_or(Some(engine::Tag::Any), |tag| try_narrow(tag.0 as usize).map(engine::Tag::Is))?))
    }

    #[inline(always)]
    pub(crate) fn lower(self) -> Inner<(Party, engine::Tag)> {
        let party = self.rank.map_or(Ok(Party::Any), |rank| party("source", rank))?;
        Ok((party, self.tag.map_or(Ok(engine::Tag::Any), Tag::lower)?))
    }

    #[inline(always)]
    pub(crate) fn is_nobody(self) -> bool {
        self.rank == Some(None)
    }
}

impl Root {
    #[inline(always)]
    pub(crate) fn lower(root: Option<Self>) -> Inner<RootArg> {
        Ok(match root {
            None => RootArg::None,
            Some(Self::Rank(rank)) => RootArg::Rank(narrow(ErrorClass::Root, "root", rank)?),
            Some(Self::Me) => RootArg::Me,
            Some(Self::Sibling) => RootArg::Null,
        })
    }
}
