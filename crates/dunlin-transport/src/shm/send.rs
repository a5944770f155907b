//! Reserving, filling and committing frames, and telling their receivers.

use super::ring::Entry;
use super::segment::LINE;
use super::signal::WANTS_FRAME;
use super::{HEADER_AT, MAX_PAYLOAD, OFFSET_SHIFT, POOLED, SHORT, SHORT_AT, Transport};
use crate::atomic::{Ordering, fence};
use crate::{Header, Peer};
use std::sync::atomic::compiler_fence;

/// Room for one payload. It must be committed before anything else is reserved.
#[derive(Clone, Copy)]
#[must_use]
pub struct Slot {
    payload: *mut u8,
    entry: Entry,
}

impl Slot {
    /// Where to write the payload.
    #[inline]
    pub fn payload(&self) -> *mut u8 {
        self.payload
    }
}

impl Transport {
    /// Takes every rank to be under this pressure, even before it says so. They must all keep it.
    pub fn assume_pressure(&mut self, pressure: u32) {
        for link in &self.links {
            link.control().notices.pressure.fetch_or(pressure, Ordering::Relaxed);
        }
    }

    /// Room for a frame to `peer` with `len` bytes of payload, at most [`MAX_PAYLOAD`].
    #[inline(always)]
    pub fn reserve(&mut self, peer: Peer, len: usize) -> Option<Slot> {
        if len <= SHORT || len <= self.inline_limit {
            self.reserve_in_ring(peer, len)
        } else if self.has_lines(peer, 1) {
            self.reserve_shared(len)
        } else {
            None
        }
    }

    /// Like `reserve`, but when the pool is full of frames for others, it offers the fewer bytes that the ring can take,
    /// in whole `unit`s of at most a line. So a peer that reads is never held up by one that does not.
    #[inline]
    pub fn reserve_some(&mut self, peer: Peer, len: usize, unit: usize) -> Option<(Slot, usize)> {
        if let Some(slot) = self.reserve(peer, len) {
            return Some((slot, len));
        }
        let len = len.min(self.ring_limit / unit * unit);
        self.is_drained(peer).then(|| Some((self.reserve_in_ring(peer, len)?, len)))?
    }

    #[inline(always)]
    fn reserve_in_ring(&mut self, peer: Peer, len: usize) -> Option<Slot> {
        let writer = &mut self.links[peer.index()].writer;
        // A longer payload starts on the second line, so that the line the reader polls is written only once.
        let (lines, at) = if len <= SHORT { (1, SHORT_AT) } else { (1 + len.div_ceil(LINE) as u32, LINE) };
        writer.reserve(lines).then(|| Slot {
            payload: writer.memory.line(writer.head()).wrapping_add(at),
            entry: Entry { lines, note: len as u64 },
        })
    }

    /// Room for a payload that can be committed to any peers for which [`Self::has_lines`] holds.
    #[inline]
    pub fn reserve_shared(&mut self, len: usize) -> Option<Slot> {
        assert!(len <= MAX_PAYLOAD);
        let offset =
            self.pool.allocate(len, |peer, position| self.links[peer.index()].writer.reader_passed(position))?;
        let note = len as u64 | POOLED | (offset as u64) << OFFSET_SHIFT;
        Some(Slot { payload: self.own_pool.wrapping_add(offset), entry: Entry { lines: 1, note } })
    }

    /// Whether `peer`'s ring can take `frames` frames whose payloads are short or shared.
    #[inline]
    pub fn has_lines(&mut self, peer: Peer, frames: usize) -> bool {
        self.links[peer.index()].writer.has_room(frames as u64)
    }

    /// Whether the next `frames` calls of `reserve_shared` for up to `len` bytes will succeed.
    pub fn has_shared_room(&mut self, frames: usize, len: usize) -> bool {
        self.pool.has_room(frames, len, |peer, position| self.links[peer.index()].writer.reader_passed(position))
    }

    /// Whether a payload is so short that a copy for each reader is cheaper than a shared one.
    #[inline]
    pub fn is_short(len: usize) -> bool {
        len <= SHORT
    }

    /// Whether `peer` has released every frame that this rank sent it.
    pub fn is_drained(&mut self, peer: Peer) -> bool {
        let writer = &mut self.links[peer.index()].writer;
        writer.reader_passed(writer.head())
    }

    /// Sends the frame whose payload is in `slot`.
    #[inline(always)]
    pub fn commit(&mut self, peer: Peer, slot: Slot, header: Header) {
        let link = &mut self.links[peer.index()];
        // SAFETY: the line at the head is reserved, so the reader does not look past its first word.
        unsafe { link.writer.memory.line(link.writer.head()).add(HEADER_AT).cast::<Header>().write(header) };
        link.writer.publish(slot.entry);
        if slot.entry.note & POOLED != 0 {
            self.pool.hold(peer, link.writer.head());
        }
        // A peer polls this ring only if it fences for us, before it sleeps and before it stops polling.
        compiler_fence(Ordering::SeqCst);
        let notices = &link.control().notices;
        if self.shares_fences && notices.hot[link.own_seat.word()].load(Ordering::Relaxed) & link.own_seat.bit() != 0 {
            notices.alarm.wake(WANTS_FRAME);
        } else {
            self.tell(peer);
        }
    }

    #[inline(never)]
    fn tell(&mut self, peer: Peer) {
        if self.is_remote(peer) {
            self.tell_remote(peer);
        } else if !self.batching {
            fence(Ordering::SeqCst);
            self.ring_doorbell(peer);
        } else if !std::mem::replace(&mut self.links[peer.index()].untold, true) {
            self.untold.push(peer);
        }
    }

    fn ring_doorbell(&self, peer: Peer) {
        let link = &self.links[peer.index()];
        let control = link.control();
        control.doorbells[link.own_seat.word()].ring(link.own_seat.bit());
        control.notices.alarm.wake(WANTS_FRAME);
    }

    /// Until `end_batch`, receivers may not notice new frames. Their cache lines then travel together, behind one fence.
    #[inline]
    pub fn begin_batch(&mut self) {
        self.batching = true;
    }

    #[inline]
    pub fn end_batch(&mut self) {
        self.batching = false;
        if !self.untold.is_empty() {
            self.tell_batch();
        }
    }

    #[inline(never)]
    fn tell_batch(&mut self) {
        fence(Ordering::SeqCst);
        for &peer in &self.untold {
            self.links[peer.index()].untold = false;
            self.ring_doorbell(peer);
        }
        self.untold.clear();
    }
}
