//! Finding, reading and releasing frames.
//!
//! A rank polls a bounded set of hot rings, and other senders ring its doorbell, so an idle poll costs the same however
//! many ranks there are.

use super::ring::{Entry, Reader};
use super::segment::{LINE, Ring};
use super::signal::WANTS_SPACE;
use super::{HEADER_AT, OFFSET_SHIFT, POOLED, SHORT_AT, Transport};
use crate::atomic::{Ordering, fence};
use crate::{Header, Peer, os};
use std::sync::atomic::compiler_fence;

const MAX_HOT: usize = 16;
/// Frames from cold rings after which the hot set is chosen afresh; enough to hide the `membarrier` that it takes.
const COLD_FRAMES: u32 = 16_384;
/// Frames from one peer before the others get a turn.
const BURST: u32 = 64;

/// A frame that is still in the transport's memory.
#[derive(Clone, Copy)]
pub struct Frame {
    pub header: Header,
    /// Valid for reads of `len` bytes until the frame is released.
    pub payload: *const u8,
    pub len: usize,
    lines: u32,
}

impl Frame {
    /// # Safety
    /// `line` is the first of a published frame.
    #[inline(always)]
    pub(super) unsafe fn read(line: *const u8, entry: Entry, pool: *const u8) -> Self {
        let payload = if entry.note & POOLED != 0 {
            pool.wrapping_add((entry.note >> OFFSET_SHIFT) as usize)
        } else {
            line.wrapping_add(if entry.lines == 1 { SHORT_AT } else { LINE })
        };
        // SAFETY: the caller's promise.
        let header = unsafe { line.add(HEADER_AT).cast::<Header>().read() };
        Self { header, payload, len: (entry.note % POOLED) as usize, lines: entry.lines }
    }
}

/// A walk through one peer's frames, which are then released together. Nothing else may read that peer's meanwhile.
pub struct Frames {
    reader: Reader<Ring>,
    pool: *const u8,
}

impl Frames {
    #[inline(always)]
    pub fn peek(&mut self) -> Option<Frame> {
        peek(&mut self.reader, self.pool)
    }

    /// Moves past the frame that `peek` returned.
    #[inline(always)]
    pub fn skip(&mut self, frame: Frame) {
        self.reader.skip(frame.lines);
    }
}

#[inline(always)]
fn peek(reader: &mut Reader<Ring>, pool: *const u8) -> Option<Frame> {
    let entry = reader.peek()?;
    // SAFETY: the line is published, and the writer leaves it alone until it is released.
    Some(unsafe { Frame::read(reader.memory.line(reader.position()), entry, pool) })
}

#[derive(Default)]
pub struct Polling {
    /// The hot rings, and those that have rung and are not yet empty.
    rings: Vec<Peer>,
    cursor: usize,
    burst: u32,
    hot: usize,
    cold_frames: u32,
}

impl Polling {
    pub fn forget(&mut self, peer: Peer, was_hot: bool) {
        self.rings.retain(|&other| other != peer);
        self.hot -= usize::from(was_hot);
    }
}

impl Transport {
    /// The oldest frame from `peer`.
    #[inline(always)]
    pub fn peek(&mut self, peer: Peer) -> Option<Frame> {
        let link = &mut self.links[peer.index()];
        peek(&mut link.reader, link.pool)
    }

    #[inline(always)]
    pub fn frames(&self, peer: Peer) -> Frames {
        let link = &self.links[peer.index()];
        Frames { reader: link.reader.clone(), pool: link.pool }
    }

    /// Gives back the memory of the frames that the walk has skipped.
    #[inline(always)]
    pub fn release_skipped(&mut self, peer: Peer, frames: Frames) {
        self.links[peer.index()].reader.catch_up(&frames.reader);
        self.release_lines(peer, 0);
    }

    #[inline(always)]
    pub fn has_frame(&mut self, peer: Peer) -> bool {
        self.links[peer.index()].reader.peek().is_some()
    }

    /// Gives back the memory of the frame that `peek` returned.
    #[inline(always)]
    pub fn release(&mut self, peer: Peer, frame: Frame) {
        self.release_lines(peer, frame.lines);
    }

    #[inline(always)]
    fn release_lines(&mut self, peer: Peer, lines: u32) {
        let link = &mut self.links[peer.index()];
        link.reader.release(lines);
        let alarm = &link.control().notices.alarm;
        if self.shares_fences && alarm.fences_for_peers() {
            compiler_fence(Ordering::SeqCst);
        } else {
            fence(Ordering::SeqCst);
        }
        alarm.wake(WANTS_SPACE);
        if !link.hot && self.shares_fences {
            self.warm(peer);
        }
    }

    /// A peer that has a frame waiting. `None` means that every ring was found empty.
    #[inline(always)]
    pub fn poll(&mut self) -> Option<Peer> {
        if self.polling.burst < BURST
            && let Some(&peer) = self.polling.rings.get(self.polling.cursor)
            && self.has_frame(peer)
        {
            self.polling.burst += 1;
            return Some(peer);
        }
        self.poll_all()
    }

    fn poll_all(&mut self) -> Option<Peer> {
        if self.remote.is_some() {
            self.poll_remote();
        }
        for word in 0..self.seated.len().div_ceil(64) {
            let mut senders = self.own().doorbells[word].answer();
            while senders != 0 {
                self.start_polling(self.seated[word * 64 + senders.trailing_zeros() as usize]);
                senders &= senders - 1;
            }
        }
        let Polling { rings, cursor, burst, .. } = &mut self.polling;
        *burst = 0;
        for _ in 0..rings.len() {
            *cursor = if *cursor + 1 < rings.len() { *cursor + 1 } else { 0 };
            let link = &mut self.links[rings[*cursor].index()];
            if link.reader.peek().is_some() {
                return Some(rings[*cursor]);
            }
            if !link.hot {
                link.polled = false;
                rings.remove(*cursor);
                *cursor = cursor.checked_sub(1).unwrap_or(rings.len());
            }
        }
        None
    }

    pub(super) fn start_polling(&mut self, peer: Peer) {
        if !std::mem::replace(&mut self.links[peer.index()].polled, true) {
            self.polling.rings.push(peer);
        }
    }

    /// Notes a frame from a cold ring, and makes the ring hot if there is room.
    #[inline(never)]
    fn warm(&mut self, peer: Peer) {
        let Some(seat) = self.links[peer.index()].seat else { return };
        if self.polling.hot < MAX_HOT {
            self.polling.hot += 1;
            self.links[peer.index()].hot = true;
            self.start_polling(peer);
            self.own().notices.hot[seat.word()].fetch_or(seat.bit(), Ordering::Relaxed);
            return;
        }
        self.polling.cold_frames += 1;
        if self.polling.cold_frames == COLD_FRAMES {
            self.cool_all();
        }
    }

    fn cool_all(&mut self) {
        for &peer in &self.polling.rings {
            self.links[peer.index()].hot = false;
        }
        for word in &self.own().notices.hot[..self.seated.len().div_ceil(64)] {
            word.store(0, Ordering::Relaxed);
        }
        // After this, a sender has either seen its bit cleared, or its frame is visible to the next poll.
        os::fence_everyone();
        (self.polling.hot, self.polling.cold_frames) = (0, 0);
    }
}
