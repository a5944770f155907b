//! Where everything lies in a node's shared memory. All zeros is a valid start, so no rank waits for another to attach.
//!
//! First come all ranks' [`Control`] blocks, then for each rank its tails, the rings that it reads, and its pool.

use super::pool::BLOCK;
use super::ring::Memory;
use super::signal::{Alarm, Doorbell};
use crate::atomic::{AtomicU32, AtomicU64};
use crate::os::Mapping;
use std::io;
use std::ops::Range;
use std::os::fd::BorrowedFd;

pub const LINE: usize = 64;
const PAGE: usize = 4096;
/// The most ranks on one node.
pub const MAX_RANKS: usize = 4096;
const WORDS: usize = MAX_RANKS / 64;

/// A rank's place among those that share the memory.
#[derive(Clone, Copy)]
pub struct Seat(pub u16);

impl Seat {
    #[inline]
    pub fn index(self) -> usize {
        self.0.into()
    }

    /// Its word of a doorbell or a hot set.
    #[inline]
    pub fn word(self) -> usize {
        self.index() / 64 % WORDS
    }

    #[inline]
    pub fn bit(self) -> u64 {
        1 << (self.0 % 64)
    }
}

/// What peers read on every send. Its owner seldom writes it, so it stays in their caches.
#[repr(C, align(128))]
pub struct Notices {
    pub alarm: Alarm,
    pub pressure: AtomicU32,
    pub pid: AtomicU32,
    /// Where this field lies in its owner's address space. Reading it there proves that `pid` is the owner.
    pub own_address: AtomicU64,
    /// A bit for each sender whose ring the owner polls.
    pub hot: [AtomicU64; WORDS],
}

#[repr(C)]
pub struct Control {
    pub notices: Notices,
    pub doorbells: [Doorbell; WORDS],
}

/// One direction between two ranks.
#[derive(Clone)]
pub struct Ring {
    start: *mut u8,
    tail: *const AtomicU64,
    lines: u64,
}

impl Ring {
    /// A ring in other memory than a segment's, which outlasts it.
    pub fn over(lines: *mut [[u8; LINE]], tail: *const AtomicU64) -> Self {
        Self { start: lines.cast(), tail, lines: lines.len() as u64 }
    }

    #[inline]
    pub fn line(&self, position: u64) -> *mut u8 {
        self.start.wrapping_add((position & (self.lines - 1)) as usize * LINE)
    }
}

impl Memory for Ring {
    #[inline]
    fn lines(&self) -> u64 {
        self.lines
    }

    #[inline]
    fn word(&self, position: u64) -> &AtomicU64 {
        // SAFETY: the line is aligned and inside the mapping, which the transport keeps as long as its rings.
        unsafe { &*self.line(position).cast() }
    }

    #[inline]
    fn tail(&self) -> &AtomicU64 {
        // SAFETY: as in `word`.
        unsafe { &*self.tail }
    }
}

pub struct Segment {
    mapping: Mapping,
    shape: Shape,
    pub ranks: usize,
}

#[derive(Clone, Copy)]
pub struct Shape {
    controls: usize,
    tails: usize,
    pub ring: usize,
    rings: usize,
    pool: usize,
}

impl Shape {
    /// A rank's rings add up to half a megabyte until they are down to a page each.
    pub fn new(ranks: usize) -> Self {
        let ring = ((512 << 10) / ranks.next_power_of_two()).clamp(PAGE, 64 << 10);
        Self {
            controls: (ranks * size_of::<Control>()).next_multiple_of(PAGE),
            tails: (ranks * LINE).next_multiple_of(PAGE),
            ring,
            rings: ranks * ring,
            pool: if ranks <= 16 { 16 * BLOCK } else { 8 * BLOCK },
        }
    }

    pub fn control(&self, rank: Seat) -> Range<usize> {
        rank.index() * size_of::<Control>()..(rank.index() + 1) * size_of::<Control>()
    }

    pub fn pool(&self, rank: Seat) -> Range<usize> {
        let end = self.region(rank.index() + 1);
        end - self.pool..end
    }

    fn region(&self, rank: usize) -> usize {
        self.controls + rank * (self.tails + self.rings + self.pool)
    }
}

/// How much of the node's file the segment takes.
pub fn segment_bytes(ranks: usize) -> usize {
    Shape::new(ranks).region(ranks)
}

impl Segment {
    pub fn map(file: Option<BorrowedFd<'_>>, ranks: usize) -> io::Result<Self> {
        if ranks > MAX_RANKS {
            return Err(io::Error::other(format!("a node holds at most {MAX_RANKS} ranks, not {ranks}")));
        }
        let (shape, len) = (Shape::new(ranks), segment_bytes(ranks));
        Ok(Self { mapping: file.map_or_else(|| Mapping::private(len), |file| Mapping::new(file, len))?, shape, ranks })
    }

    pub fn control(&self, rank: Seat) -> *const Control {
        self.mapping.at(self.shape.control(rank).start).cast()
    }

    pub fn ring(&self, from: Seat, to: Seat) -> Ring {
        let region = self.shape.region(to.index());
        Ring {
            start: self.mapping.at(region + self.shape.tails + from.index() * self.shape.ring),
            tail: self.mapping.at(region + from.index() * LINE).cast(),
            lines: (self.shape.ring / LINE) as u64,
        }
    }

    pub fn ring_bytes(&self) -> usize {
        self.shape.ring
    }

    pub fn pool(&self, rank: Seat) -> *mut u8 {
        self.mapping.at(self.shape.pool(rank).start)
    }

    pub fn pool_blocks(&self) -> usize {
        self.shape.pool / BLOCK
    }
}
