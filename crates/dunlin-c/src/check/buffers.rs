//! The memory that pending receives will write, and what is in a send's.

use dunlin_data::Buffer;
use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hasher};

/// Stretches of memory that do not overlap, each with its end and its owner, by their starts.
pub struct Claims<T>(BTreeMap<usize, (usize, T)>);

impl<T: Copy + PartialEq> Claims<T> {
    pub const fn new() -> Self {
        Self(BTreeMap::new())
    }

    fn owner_within(&self, stretch: &std::ops::Range<usize>) -> Option<T> {
        self.0.range(..stretch.end).next_back().filter(|(_, claim)| claim.0 > stretch.start).map(|(_, claim)| claim.1)
    }

    /// An owner of some of the buffer's memory.
    pub fn owner(&self, buffer: &Buffer) -> Option<T> {
        (!self.0.is_empty()).then(|| buffer.stretches().find_map(|stretch| self.owner_within(&stretch)))?
    }

    /// Claims what is free of the buffer's memory.
    pub fn claim(&mut self, buffer: &Buffer, owner: T) {
        for stretch in buffer.stretches() {
            if self.owner_within(&stretch).is_none() {
                self.0.insert(stretch.start, (stretch.end, owner));
            }
        }
    }

    pub fn release(&mut self, buffer: &Buffer, owner: T) {
        for stretch in buffer.stretches() {
            if self.0.get(&stretch.start).is_some_and(|claim| claim.1 == owner) {
                self.0.remove(&stretch.start);
            }
        }
    }
}

/// Whether a receive into the buffer could write a byte twice.
pub fn overlaps_itself(buffer: &Buffer) -> bool {
    let mut end = 0;
    if buffer.stretches().all(|stretch| std::mem::replace(&mut end, stretch.end) <= stretch.start) {
        return false;
    }
    let mut stretches: Vec<_> = buffer.stretches().collect();
    stretches.sort_unstable_by_key(|stretch| stretch.start);
    stretches.windows(2).any(|pair| pair[0].end > pair[1].start)
}

/// # Safety
/// The buffer is readable.
pub unsafe fn fingerprint(buffer: &Buffer) -> u64 {
    const PIECE: usize = 64 << 10;
    let (mut hasher, mut piece) = (DefaultHasher::new(), vec![0; PIECE.min(buffer.len())]);
    for offset in (0..buffer.len()).step_by(PIECE) {
        let piece = &mut piece[..PIECE.min(buffer.len() - offset)];
        // SAFETY: the caller's promise, and the range is within the buffer.
        unsafe { buffer.pack(offset, piece.as_mut_ptr(), piece.len()) };
        hasher.write(piece);
    }
    hasher.finish()
}
