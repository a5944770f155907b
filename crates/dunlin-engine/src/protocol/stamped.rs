//! How a collective's [`Stamp`] travels, in words of the header that its messages do not otherwise need.
//!
//! The choices take the source's place. The size takes that of an eager message's token, or of an offer's size.

use super::{Arrival, Class, Envelope, Kind};
use crate::Engine;
use crate::collective::Stamp;
use crate::matching::Key;
use crate::span::Sink;
use dunlin_transport::Peer;

/// For a key as it is sent.
#[inline(always)]
pub(super) fn is_stamped(key: Key) -> bool {
    Class::of(key.channel) == Class::Collective && key.source != 0
}

impl Envelope {
    /// That of an eager message or an offer.
    #[inline(always)]
    pub(super) fn stamp(self) -> Stamp {
        let size = if self.kind() == Kind::OFFER { self.size } else { self.token };
        if is_stamped(self.key) { Stamp { choices: self.key.source as u32, size } } else { Stamp::default() }
    }

    /// The request that wants to hear of an eager message's match, or 0.
    #[inline(always)]
    pub(super) fn eager_token(self) -> u32 {
        if is_stamped(self.key) { 0 } else { self.token }
    }
}

impl Engine {
    /// Like `receive_now`, for a message with just this stamp and length.
    ///
    /// # Safety
    /// The sink can take `len` bytes.
    #[inline(always)]
    pub(crate) unsafe fn receive_step_now(
        &mut self,
        peer: Peer,
        pattern: Key,
        stamp: Stamp,
        len: usize,
        sink: &impl Sink,
    ) -> Option<()> {
        let frame = self.transport.peek(peer)?;
        let envelope @ Envelope { key, size, token, .. } = Envelope::of(&frame);
        let is_awaited = key == Key { source: stamp.choices as i32, ..pattern } && token == stamp.size;
        let is_whole = envelope.kind() == Kind::EAGER && (size as usize, frame.len) == (len, len);
        (is_awaited && is_whole && self.label.fits(envelope.label())).then_some(())?;
        // SAFETY: the caller's promise.
        unsafe { sink.write(0, frame.payload, len) };
        self.transport.release(peer, frame);
        Some(())
    }

    /// Like `receive_held`, for a message with just this stamp and length.
    ///
    /// # Safety
    /// The sink can take `len` bytes.
    #[inline(always)]
    pub(crate) unsafe fn receive_held_step(
        &mut self,
        pattern: Key,
        stamp: Stamp,
        len: usize,
        sink: &impl Sink,
    ) -> Option<()> {
        let fits = |arrival: &Arrival| arrival.stamp == stamp && arrival.len() == len;
        // SAFETY: the caller's promise.
        unsafe { self.receive_held_if(pattern, fits, sink) }.map(drop)
    }
}
