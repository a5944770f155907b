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
        let (item, outcome) = (kind.item, outcome.and_then(|mut status| status.error.take().map_or(Ok(status), Err)));
        let mut valid = true;
        if let Some(regions) = self.0 {
            let written = outcome.as_ref().ok().filter(|_| kind.role != Role::Collective);
            for region in *regions {
                // SAFETY: the caller's promise, and the regions held values before the operation.
                valid &= unsafe { mend(&region, written.map_or(usize::MAX, |status| status.bytes), item) };
            }
        }
        let status = outcome?;
        if matches!(kind.role, Role::Receive | Role::Exchange) && !status.bytes.is_multiple_of(item.packed) {
            return Err(not_whole(status.bytes, item));
        }
        if !valid {
            return Err(invalid(item));
        }
        if matches!(kind.role, Role::Send | Role::Collective) {
            return Ok(Status::default());
        }
        let (source, tag) = sender(&status);
        Ok(Status { source, tag, count: status.bytes / item.packed, cancelled: status.cancelled })
    }
}

#[cold]
pub fn not_whole(bytes: usize, item: &Layout) -> engine::Error {
    let (name, size) = (item.name(), item.packed);
    error!(Type, "the message has {bytes} bytes, which are not whole items of {name} of {size} bytes each")
}

#[cold]
pub fn invalid(item: &Layout) -> engine::Error {
    let name = item.name();
    error!(Type, "the message holds a value that is not a valid {name}")
}
