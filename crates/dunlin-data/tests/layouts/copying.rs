//! Checks a datatype's copies against the displacement of each of its packed bytes.

use std::ops::Range;
use std::{ptr, slice};

use dunlin_data::{Buffer, Datatype};
use proptest::prelude::RngExt;
use proptest::test_runner::TestRng;

/// Random bytes that start or end at a page that faults.
struct Fenced {
    mapping: *mut libc::c_void,
    mapped: usize,
    start: *mut u8,
    len: usize,
}

impl Fenced {
    fn new(rng: &mut TestRng, len: usize) -> Self {
        // SAFETY: only the new mapping is changed, and `start..start + len` lies in its accessible part.
        unsafe {
            let page = libc::sysconf(libc::_SC_PAGESIZE) as usize;
            let usable = len.next_multiple_of(page);
            let (mapped, flags) = (usable + 2 * page, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
            let mapping = libc::mmap(ptr::null_mut(), mapped, libc::PROT_NONE, flags, -1, 0);
            assert_eq!(libc::mprotect(mapping.add(page), usable, libc::PROT_READ | libc::PROT_WRITE), 0);
            let start = mapping.cast::<u8>().add(page + if rng.random() { usable - len } else { 0 });
            let seed: u64 = rng.random();
            for index in 0..len {
                start.add(index).write(((index as u64 ^ seed).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56) as u8);
            }
            Self { mapping, mapped, start, len }
        }
    }

    fn bytes(&self) -> &[u8] {
        // SAFETY: they are mapped, and no test writes them while it holds the slice.
        unsafe { slice::from_raw_parts(self.start, self.len) }
    }
}

impl Drop for Fenced {
    fn drop(&mut self) {
        // SAFETY: the mapping is this value's own.
        unsafe { libc::munmap(self.mapping, self.mapped) };
    }
}

/// A buffer over memory that just holds it.
pub struct Placed {
    memory: Fenced,
    buffer: Buffer,
    /// The index in `memory` of each packed byte.
    places: Vec<usize>,
    overlaps: bool,
}

impl Placed {
    /// `None` if the data is too sparse to test quickly.
    pub fn new(rng: &mut TestRng, datatype: &Datatype, count: usize, displacements: &[i64]) -> Option<Self> {
        let low = displacements.iter().copied().min().unwrap_or(0);
        let places: Vec<_> = displacements.iter().map(|at| (at - low) as usize).collect();
        let span = Some(places.iter().max().map_or(0, |last| last + 1)).filter(|&span| span < 1 << 20)?;
        let (memory, mut seen) = (Fenced::new(rng, span), vec![false; span]);
        let overlaps = places.iter().any(|&place| std::mem::replace(&mut seen[place], true));
        let buffer = Buffer::new(memory.start.wrapping_offset(-low as isize), count, datatype).unwrap();
        assert_eq!(buffer.len(), places.len());
        assert!(buffer.grain() > 0);
        Some(Self { memory, buffer, places, overlaps })
    }

    fn packed(&self, range: Range<usize>) -> Vec<u8> {
        self.places[range].iter().map(|&place| self.memory.bytes()[place]).collect()
    }

    /// Checks that `write` stores `bytes` from a packed offset, and changes nothing else.
    fn check_write(&self, offset: usize, bytes: &[u8], write: impl FnOnce()) {
        let mut expected = self.memory.bytes().to_vec();
        self.places[offset..].iter().zip(bytes).for_each(|(&place, &byte)| expected[place] = byte);
        write();
        assert!(self.memory.bytes() == expected, "writing {} bytes from {offset} of {:?}", bytes.len(), self.buffer);
    }

    pub fn check_range(&self, rng: &mut TestRng, range: Range<usize>) {
        let (offset, len) = (range.start, range.len());
        let out = Fenced::new(rng, len);
        // SAFETY: the range is within the buffer, and `out` holds it.
        unsafe { self.buffer.pack(offset, out.start, len) };
        assert!(out.bytes() == self.packed(range), "packing {len} bytes from {offset} of {:?}", self.buffer);
        if !self.overlaps {
            let from = Fenced::new(rng, len);
            // SAFETY: as above.
            self.check_write(offset, from.bytes(), || unsafe { self.buffer.unpack(offset, from.start, len) });
        }
    }

    /// Checks the whole buffer, a random range and a short one.
    pub fn check(&self, rng: &mut TestRng) {
        let len = self.places.len();
        self.check_range(rng, 0..len);
        for longest in [len, 70] {
            let start = rng.random_range(0..=len);
            let end = rng.random_range(start..=len.min(start + longest));
            self.check_range(rng, start..end);
        }
    }

    pub fn check_copy_to(&self, rng: &mut TestRng, to: &Placed) {
        if to.overlaps {
            return;
        }
        let len = rng.random_range(0..=self.places.len().min(to.places.len()));
        let [offset, to_offset] = [self, to].map(|side| rng.random_range(0..=side.places.len() - len));
        // SAFETY: both ranges are within their buffers, which have their own memory.
        let copy = || unsafe { self.buffer.copy_to(offset, &to.buffer, to_offset, len) };
        to.check_write(to_offset, &self.packed(offset..offset + len), copy);
    }
}
