//! What happens between the engine's finishing an operation and the program's seeing its buffers.

use crate::Tag;
use crate::buffer::region::{Region, mend};
use crate::error::Inner;
use crate::message::layout::Layout;
use dunlin_engine::{self as engine, Party, error};

/// What a receive got. Other operations report an empty status.
///
/// ```
/// # use dunlin::{AnyRank, AnyTag, Tag};
/// # dunlin::launch(1); dunlin::run(|world| {
/// world.send(&[1, 2], (0, Tag(7)))?;
/// let status = world.recv_into(&mut [0; 10], (AnyRank, AnyTag))?;
/// assert_eq!((status.source, status.tag, status.count), (Some(0), Tag(7), 2));
/// # Ok(()) });
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Status {
    /// The sender, or `None` if there was no message.
    pub source: Option<usize>,
    /// The message's tag.
    pub tag: Tag,
    /// How many items arrived. They are at the start of the buffer, and the rest of it is unchanged.
    pub count: usize,
    /// Whether the receive was [cancelled](crate::Request::cancel) before a message met it.
    pub cancelled: bool,
}

#[inline(always)]
pub fn sender(status: &engine::Status) -> (Option<usize>, Tag) {
    match (status.source, status.tag) {
        (Party::Rank(rank), engine::Tag::Is(tag)) => (Some(rank as usize), Tag(tag as u32)),
        _ => (None, Tag(0)),
    }
}

/// What is known of an operation from its type alone.
pub struct Kind {
    pub name: &'static str,
    pub item: &'static Layout,
    pub role: Role,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Send,
    /// It can be cancelled.
    Receive,
    Exchange,
    Collective,
    /// From a file.
    Read,
    /// To a file.
    Write,
}

impl Role {
    fn origin(self) -> &'static str {
        if self == Self::Read { "the file" } else { "the message" }
    }
}

/// The regions that an operation writes, if their items have invalid bit patterns.
#[derive(Default)]
#[expect(clippy::box_collection, reason = "it is nearly always absent, and every request has one")]
pub struct Landing(Option<Box<Vec<Region>>>);

impl Landing {
    #[inline(always)]
    pub fn watch(&mut self, item: &Layout, regions: &[Region]) {
        if item.checked {
            self.0 = Some(Box::new(regions.to_vec()));
        }
    }

    /// Leaves the watched regions valid, even after a failure, and gives the operation's result.
    ///
    /// # Safety
    /// The operation is over, and its buffers have not been given back.
    #[inline(always)]
    pub unsafe fn finish(self, kind: &Kind, outcome: Inner<engine::Status>) -> Inner<Status> {
        match self.0 {
            None => conclude(kind, outcome?),
            // SAFETY: the caller's promise.
            Some(regions) => unsafe { mend_and_conclude(&regions, kind, outcome) },
        }
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }
}

#[inline(never)]
unsafe fn mend_and_conclude(regions: &[Region], kind: &Kind, outcome: Inner<engine::Status>) -> Inner<Status> {
    let message = outcome.as_ref().ok().filter(|status| status.error.is_none() && kind.role != Role::Collective);
    let written = message.map_or(usize::MAX, |status| status.bytes);
    // SAFETY: as in `finish`, and the regions held values before the operation.
    let valid = regions.iter().fold(true, |valid, region| valid & unsafe { mend(region, written, kind.item) });
    conclude(kind, outcome?)
        .and_then(|status| if valid { Ok(status) } else { Err(invalid_in(kind.role.origin(), kind.item)) })
}

/// The result of an operation whose items need no check.
#[inline(always)]
pub fn conclude(kind: &Kind, status: engine::Status) -> Inner<Status> {
    let (source, tag) = sender(&status);
    let engine::Status { bytes, cancelled, error, .. } = status;
    match (error, kind.role) {
        (Some(error), _) => Err(error),
        (None, Role::Send | Role::Collective | Role::Write) => Ok(Status::default()),
        _ if !bytes.is_multiple_of(kind.item.packed) => Err(not_whole(bytes, kind)),
        _ => Ok(Status { source, tag, count: bytes / kind.item.packed, cancelled }),
    }
}

#[cold]
fn not_whole(bytes: usize, kind: &Kind) -> engine::Error {
    let (name, size) = (kind.item.name(), kind.item.packed);
    let what = if kind.role == Role::Read { "the rest of the file" } else { "the message" };
    error!(Type, "{what} has {bytes} bytes, which are not whole items of {name} of {size} bytes each")
}

#[cold]
pub fn invalid(item: &Layout) -> engine::Error {
    invalid_in("the message", item)
}

#[cold]
fn invalid_in(origin: &'static str, item: &Layout) -> engine::Error {
    let name = item.name();
    error!(Type, "{origin} holds a value that is not a valid {name}")
}
