//! Looking at a message before receiving it.

use super::{Comm, Receive};
use crate::access::Permit;
use crate::buffer::region::{EMPTY, Region, packed};
use crate::error::{During, Inner};
use crate::landing::{Kind, Landing, Role, sender};
use crate::{BufferMut, Message, Result, Source, Status, Tag};
use dunlin_engine::{self as engine, MessageId, error};
use dunlin_trace::hook;
use std::fmt;
use std::ops::Deref;

/// What can be known of a message before it is received.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Envelope {
    /// The sender's rank.
    pub source: usize,
    /// The message's tag.
    pub tag: Tag,
    /// The length of its data, which has no padding.
    pub bytes: usize,
}

impl Envelope {
    /// How many items of `T` the message would be, if a whole number.
    pub fn count<T: Message>(&self) -> Option<usize> {
        self.bytes.is_multiple_of(packed::<T>()).then(|| self.bytes / packed::<T>())
    }

    #[inline]
    fn new(status: &engine::Status) -> Self {
        let (source, tag) = sender(status);
        Self { source: source.unwrap_or(0), tag, bytes: status.bytes }
    }
}

/// A message that no other receive can now take. It dereferences to its [`Envelope`]. Dropping it discards the message.
#[must_use = "dropping a claimed message discards it"]
pub struct Claimed {
    envelope: Envelope,
    /// `None` once it has been received, or for the empty message of no rank.
    id: Option<MessageId>,
    permit: Permit,
}

impl Claimed {
    /// Receives the message as a value, a `Vec` or a `String`.
    #[track_caller]
    pub fn recv<R: Receive>(self) -> Result<R> {
        let _call = hook::enter("recv");
        R::from_claimed(self).during("recv")
    }

    /// Receives the message into the start of a buffer. It is an error if the message is longer.
    #[track_caller]
    pub fn recv_into<B: BufferMut + ?Sized>(self, buffer: &mut B) -> Result<Status> {
        let _call = hook::enter("recv_into");
        self.fill(buffer).during("recv_into")
    }

    pub(super) fn fill<B: BufferMut + ?Sized>(self, buffer: &mut B) -> Inner<Status> {
        // SAFETY: the buffer is borrowed throughout.
        unsafe { self.deliver::<B::Item>(buffer.region_mut()?) }
    }

    /// # Safety
    /// `room` is this call's to write, and holds values if `T` has invalid bit patterns.
    #[inline]
    pub(super) unsafe fn deliver<T: Message>(mut self, room: Region) -> Inner<Status> {
        let (mut landing, id) = (Landing::default(), self.id.take());
        landing.watch(T::LAYOUT, std::slice::from_ref(&room));
        // SAFETY: the caller's promise, and the receive is over before the landing is finished.
        unsafe {
            let outcome = self.permit.enter_as::<T, _>(|mpi| mpi.imrecv(id, room).and_then(|id| mpi.wait(id)));
            landing.finish(&Kind { name: "recv", item: T::LAYOUT, role: Role::Receive }, outcome)
        }
    }
}

impl Deref for Claimed {
    type Target = Envelope;

    #[inline]
    fn deref(&self) -> &Envelope {
        &self.envelope
    }
}

impl Drop for Claimed {
    #[inline]
    fn drop(&mut self) {
        if self.id.is_some() {
            // SAFETY: nothing is written. The sender may be waiting for a receive, so there has to be one.
            self.permit.enter(|mpi| unsafe { mpi.imrecv(self.id, EMPTY) }.and_then(|id| mpi.free_request(id))).ok();
        }
    }
}

impl fmt::Debug for Claimed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Claimed").field(&self.envelope).finish()
    }
}

#[inline]
fn somebody(from: Source) -> Inner<Source> {
    if from.is_nobody() { Err(error!(Rank, "the source is None, which sends no messages")) } else { Ok(from) }
}

impl Comm {
    /// Waits for a message, and describes it. It stays to be received.
    ///
    /// ```
    /// # dunlin::launch(1); dunlin::run(|world| {
    /// world.send(&[1_u32, 2, 3], 0)?;
    /// let envelope = world.probe(dunlin::AnyRank)?;
    /// assert_eq!((envelope.source, envelope.count::<u32>()), (0, Some(3)));
    /// # Ok(()) });
    /// ```
    #[inline]
    #[track_caller]
    pub fn probe(&self, from: impl Into<Source>) -> Result<Envelope> {
        let _call = hook::enter("probe");
        Ok(self.look(from.into(), true).during("probe")?.expect("it waits for a message"))
    }

    /// Like [`probe`](Self::probe), but gives `None` rather than wait.
    ///
    /// ```
    /// # dunlin::launch(1); dunlin::run(|world| {
    /// assert_eq!(world.try_probe(dunlin::AnyRank)?, None);
    /// # Ok(()) });
    /// ```
    #[inline]
    #[track_caller]
    pub fn try_probe(&self, from: impl Into<Source>) -> Result<Option<Envelope>> {
        let _call = hook::enter("try_probe");
        self.look(from.into(), false).during("try_probe")
    }

    /// Waits for a message, and sets it aside for the caller alone. This is MPI's matched probe.
    ///
    /// ```
    /// # use dunlin::{AnyRank, AnyTag, Tag};
    /// # dunlin::launch(1); dunlin::run(|world| {
    /// world.send("stop", (0, Tag(9)))?;
    /// let message = world.claim((AnyRank, AnyTag))?;
    /// assert_eq!((message.source, message.tag), (0, Tag(9)));
    /// assert_eq!(message.recv::<String>()?, "stop");
    /// # Ok(()) });
    /// ```
    #[inline]
    #[track_caller]
    pub fn claim(&self, from: impl Into<Source>) -> Result<Claimed> {
        let _call = hook::enter("claim");
        let claimed = somebody(from.into()).and_then(|from| self.claim_next(from, true));
        Ok(claimed.during("claim")?.expect("it waits for a message"))
    }

    /// Like [`claim`](Self::claim), but gives `None` rather than wait.
    ///
    /// ```
    /// # dunlin::launch(1); dunlin::run(|world| {
    /// assert!(world.try_claim(dunlin::AnyRank)?.is_none());
    /// # Ok(()) });
    /// ```
    #[inline]
    #[track_caller]
    pub fn try_claim(&self, from: impl Into<Source>) -> Result<Option<Claimed>> {
        let _call = hook::enter("try_claim");
        somebody(from.into()).and_then(|from| self.claim_next(from, false)).during("try_claim")
    }

    #[inline]
    fn look(&self, from: Source, block: bool) -> Inner<Option<Envelope>> {
        let (from, tag) = somebody(from)?.lower()?;
        Ok(self.permit.enter(|mpi| mpi.probe(self.id, from, tag, block))?.as_ref().map(Envelope::new))
    }

    #[inline]
    pub(super) fn claim_next(&self, from: Source, block: bool) -> Inner<Option<Claimed>> {
        let (from, tag) = from.lower()?;
        let found = self.permit.enter(|mpi| mpi.mprobe(self.id, from, tag, block))?;
        Ok(found.map(|(id, status)| Claimed { envelope: Envelope::new(&status), id, permit: self.permit }))
    }
}
