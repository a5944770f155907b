//! The bytes that come from one peer, checked and cut into frames. It does no I/O.

use super::frame::{Garbage, Kind, MAX_PIECE, PAGE, PREFIX, Prefix, Request};
use crate::{Header, MAX_PAYLOAD, PRESSURES};
use std::collections::VecDeque;
use std::io::IoSliceMut;

/// Holds the longest message that is sent unasked, so that its end is seldom moved to another buffer.
const BUFFER: usize = 5 * MAX_PAYLOAD;
/// How far to read ahead when the next bytes are likely to belong in the program's buffer.
const PEEK: usize = 1024;
const KEPT_SPARES: usize = 16;

/// Buffers that no peer is using. The one that was used last is still in the cache, and is used next.
#[derive(Default)]
pub struct Spares(Vec<Vec<u8>>);

/// A frame for the layer above. Its payload lasts until [`Inflow::recycle`].
#[derive(Clone, Copy)]
pub struct Arrived {
    pub header: Header,
    pub payload: *const u8,
    pub len: usize,
}

impl Arrived {
    pub fn bare(header: Header) -> Self {
        Self { header, payload: std::ptr::null(), len: 0 }
    }
}

/// Where the bytes of a loan go.
#[derive(Clone, Copy)]
pub enum Landing {
    /// Straight to this address. An empty frame then says that all have come.
    At(*mut u8),
    /// Into frames with this many bytes, at most [`MAX_PAYLOAD`], and one with the rest.
    InFrames(usize),
}

/// A loan that has been asked for.
pub struct Fetch {
    /// For the frames that tell of it.
    pub header: Header,
    pub landing: Landing,
    pub left: usize,
}

impl Fetch {
    pub fn piece(&self) -> usize {
        match self.landing {
            Landing::At(_) => MAX_PIECE,
            Landing::InFrames(piece) => piece,
        }
    }
}

/// A frame for the transport itself.
#[derive(Debug, PartialEq, Eq)]
pub enum Notice {
    Request(Request),
    Pressure(u32),
    Goodbye,
    Return,
}

#[derive(Default)]
pub struct Inflow {
    pub frames: VecDeque<Arrived>,
    pub fetches: VecDeque<Fetch>,
    /// Empty while nothing is held. Only raw pointers into it are used, since frames point into it.
    buffer: Vec<u8>,
    /// Earlier buffers, which `frames` may point into.
    full: Vec<Vec<u8>>,
    parsed: usize,
    filled: usize,
    /// The length of the unfinished frame at `parsed`, as far as is known.
    needed: usize,
    /// Bytes of the current piece that have still to land.
    landing: usize,
}

// SAFETY: the pointers are into the inflow's own buffers, or to memory that a fetch's maker has set aside for it.
unsafe impl Send for Inflow {}

impl Inflow {
    /// Where the next bytes go. Say how many came with [`Self::advance`].
    pub fn room(&mut self, spares: &mut Spares) -> [IoSliceMut<'_>; 2] {
        if self.parsed + self.needed.max(PEEK) > self.buffer.len() {
            self.change_buffer(spares);
        }
        let (direct, end): (&mut [u8], _) = match self.fetches.front().map(|fetch| fetch.landing) {
            Some(Landing::At(at)) => (
                // SAFETY: the fetch's maker vouched for `left` bytes there, and `landing` is no more.
                unsafe { std::slice::from_raw_parts_mut(at, self.landing) },
                (self.parsed + self.needed + PEEK).min(BUFFER),
            ),
            _ => (&mut [], BUFFER),
        };
        // SAFETY: the range is in the buffer, past all that frames point to.
        let rest =
            unsafe { std::slice::from_raw_parts_mut(self.buffer.as_mut_ptr().add(self.filled), end - self.filled) };
        [IoSliceMut::new(direct), IoSliceMut::new(rest)]
    }

    fn unparsed(&self) -> &[u8] {
        // SAFETY: the range is in the buffer.
        unsafe { std::slice::from_raw_parts(self.buffer.as_ptr().add(self.parsed), self.filled - self.parsed) }
    }

    fn change_buffer(&mut self, spares: &mut Spares) {
        let (mut next, unparsed) = (spares.0.pop().unwrap_or_else(|| vec![0; BUFFER]), self.unparsed());
        // In the middle of a page; see `PAGE`.
        let start = (PAGE / 2).wrapping_sub(next.as_ptr().addr()) % PAGE;
        next[start..][..unparsed.len()].copy_from_slice(unparsed);
        (self.parsed, self.filled) = (start, start + unparsed.len());
        let old = std::mem::replace(&mut self.buffer, next);
        if !old.is_empty() {
            self.full.push(old);
        }
    }

    pub fn held(&self) -> usize {
        self.full.len() * BUFFER
    }

    /// Takes back the buffers. All frames have been taken from `frames`, and are no longer read.
    pub fn recycle(&mut self, spares: &mut Spares) {
        spares.0.append(&mut self.full);
        if self.parsed == self.filled && !self.buffer.is_empty() {
            spares.0.push(std::mem::take(&mut self.buffer));
            (self.parsed, self.filled) = (0, 0);
        }
        spares.0.truncate(KEPT_SPARES);
    }

    /// Notes that `len` bytes have been written to the room, and returns how many of them it has to hold.
    pub fn advance(&mut self, len: usize) -> usize {
        let landed = len.min(self.landing);
        if landed > 0 {
            self.land(landed);
        }
        self.filled += len - landed;
        len - landed
    }

    fn land(&mut self, len: usize) {
        self.landing -= len;
        let fetch = &mut self.fetches[0];
        fetch.left -= len;
        if let Landing::At(at) = &mut fetch.landing {
            *at = at.wrapping_add(len);
        }
        if fetch.left == 0 {
            self.frames.push_back(Arrived::bare(fetch.header));
            self.fetches.pop_front();
        }
    }

    /// Adds whole frames to `frames`, until it comes to a notice or to the end of what has arrived.
    pub fn parse(&mut self) -> Result<Option<Notice>, Garbage> {
        while let Some(bytes) = self.unparsed().get(..PREFIX) {
            let Prefix { kind, len, mut header } = bytemuck::pod_read_unaligned(bytes);
            let len = len as usize;
            let (payload, here) = (self.unparsed()[PREFIX..].as_ptr(), len.min(self.unparsed().len() - PREFIX));
            match (kind, len) {
                (Kind::FRAME, ..=MAX_PAYLOAD) => {}
                (Kind::PIECE, _) => {
                    let fetch = self.fetches.front().filter(|fetch| len == fetch.left.min(fetch.piece()));
                    let fetch = fetch.ok_or(Garbage::Piece(len))?;
                    header = fetch.header;
                    if let Landing::At(at) = fetch.landing {
                        // SAFETY: `here` bytes have arrived, and are no more than the fetch has left.
                        unsafe { payload.copy_to_nonoverlapping(at, here) };
                        (self.parsed, self.landing) = (self.parsed + PREFIX + here, len);
                        self.land(here);
                        continue;
                    }
                }
                (Kind::FETCH | Kind::PRESSURE | Kind::GOODBYE, 0) => {
                    self.parsed += PREFIX;
                    return notice(kind, header).map(Some);
                }
                (Kind::PADDING, 0) => {
                    self.parsed += PREFIX;
                    continue;
                }
                _ => return Err(Garbage::Frame { kind, len }),
            }
            if here < len {
                self.needed = PREFIX + len;
                return Ok(None);
            }
            self.parsed += PREFIX + len;
            self.frames.push_back(Arrived { header, payload, len });
            if kind == Kind::PIECE {
                self.fetches[0].left -= len;
                self.fetches.pop_front_if(|fetch| fetch.left == 0);
            }
        }
        self.needed = 0;
        Ok(None)
    }
}

fn notice(kind: Kind, [first, len, piece]: Header) -> Result<Notice, Garbage> {
    match kind {
        Kind::FETCH => Ok(Notice::Request(Request { loan: first, len, piece })),
        Kind::PRESSURE if first < PRESSURES as u64 => Ok(Notice::Pressure(first as u32)),
        Kind::PRESSURE => Err(Garbage::Pressure(first)),
        _ => Ok(if first == 0 { Notice::Goodbye } else { Notice::Return }),
    }
}
