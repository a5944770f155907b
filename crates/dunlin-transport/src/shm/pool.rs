//! A rank's memory for long payloads, which frames to any number of peers can point into.
//!
//! Readers do nothing to free it: a block is free once each reader's ring has moved past the frames that use it.

use super::segment::LINE;
use crate::Peer;
use smallvec::SmallVec;

pub const BLOCK: usize = 64 << 10;

/// Going round many blocks is up to a fifth quicker than round few, but a block's first use costs as much as some dozens
/// of later ones, in page faults. So the round grows by one block after this many.
const BLOCKS_TO_GROW: usize = 64;

/// The ring positions that must be passed before a block is free.
type Holds = SmallVec<(Peer, u64), 2>;

pub struct Pool {
    blocks: Box<[Holds]>,
    current: usize,
    /// Bytes of the current block that are handed out.
    used: usize,
    /// How many blocks have been filled.
    filled: usize,
}

impl Pool {
    pub fn new(blocks: usize) -> Self {
        Self { blocks: vec![Holds::new(); blocks].into(), current: 0, used: 0, filled: 0 }
    }

    fn is_free(&mut self, block: usize, passed: &mut impl FnMut(Peer, u64) -> bool) -> bool {
        let holds = &mut self.blocks[block];
        while holds.last().is_some_and(|&(peer, position)| passed(peer, position)) {
            holds.pop();
        }
        holds.is_empty()
    }

    /// The other blocks of the round, oldest first, and then the rest.
    fn others(&self) -> impl Iterator<Item = usize> + use<> {
        let round = (2 + self.filled / BLOCKS_TO_GROW).clamp(self.current + 1, self.blocks.len());
        (self.current + 1..round).chain(0..self.current).chain(round..self.blocks.len())
    }

    /// The offset of `len` free bytes. The caller records their readers with `hold` before it allocates again.
    #[inline]
    pub fn allocate(&mut self, len: usize, mut passed: impl FnMut(Peer, u64) -> bool) -> Option<usize> {
        if self.used + len > BLOCK {
            self.current = self.others().find(|&block| self.is_free(block, &mut passed))?;
            (self.used, self.filled) = (0, self.filled + 1);
        }
        let offset = self.current * BLOCK + self.used;
        self.used += len.next_multiple_of(LINE);
        Some(offset)
    }

    /// Whether `count` allocations of `len` bytes will succeed.
    pub fn has_room(&mut self, count: usize, len: usize, mut passed: impl FnMut(Peer, u64) -> bool) -> bool {
        let len = len.next_multiple_of(LINE);
        let needed = count.saturating_sub((BLOCK - self.used) / len).div_ceil(BLOCK / len);
        self.others().filter(|&block| self.is_free(block, &mut passed)).take(needed).count() == needed
    }

    /// Drops the holds of a reader that has left.
    pub fn forget(&mut self, reader: Peer) {
        self.blocks.iter_mut().for_each(|holds| holds.retain(|hold| hold.0 != reader));
    }

    /// Keeps the latest allocation until `reader` has passed `position`.
    #[inline]
    pub fn hold(&mut self, reader: Peer, position: u64) {
        let holds = &mut self.blocks[self.current];
        match holds.last_mut() {
            Some(last) if last.0 == reader => last.1 = position,
            _ => holds.push((reader, position)),
        }
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    #[test]
    fn a_slow_reader_keeps_only_its_own_block() {
        let mut pool = Pool::new(4);
        let kept = pool.allocate(BLOCK, |_, _| false).unwrap();
        pool.hold(Peer(1), 1);
        for position in 0..20 {
            assert_ne!(pool.allocate(BLOCK, |peer, _| peer != Peer(1)).unwrap(), kept);
            pool.hold(Peer(2), position);
        }
    }

    #[test]
    fn has_room_predicts_allocate() {
        for len in [100, 5000, 24_000, BLOCK] {
            let mut pool = Pool::new(3);
            let promised = (0..).take_while(|&count| pool.has_room(count, len, |_, _| false)).last().unwrap();
            let allocate = || pool.allocate(len, |_, _| false).map(|_| pool.hold(Peer(0), 1));
            assert_eq!(std::iter::from_fn(allocate).count(), promised);
        }
    }
}
