//! Memory that all ranks of a node can map.
//!
//! It lies in the node's one file, after the rings, so it takes no descriptor and ends with the job. A rank takes whole
//! chunks of the file through a shared counter and cuts them up itself; others map a chunk once, however many blocks
//! they use in it. Where the file cannot grow, chunks are private.

use crate::os::{self, Mapping};
use crate::shm::segment_bytes;
use bytemuck::{Pod, Zeroable};
use std::collections::{BTreeMap, BTreeSet};
use std::os::fd::BorrowedFd;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

/// Blocks are multiples of this, so that no two share a cache line.
const GRAIN: usize = 64;
/// Chunks are multiples of this, which is a multiple of every page size.
const CHUNK_GRAIN: usize = 64 << 10;
/// Pages cost nothing until they are used.
const LEAST_CHUNK: usize = 16 << 20;
/// A longer block has a chunk to itself, which goes back to the system with it.
const LONGEST_SHARING: usize = 64 << 20;

/// Where some bytes are, as any rank of the node can find them. All zeros means private memory.
#[derive(Clone, Copy, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Place {
    chunk: usize,
    chunk_len: usize,
    offset: usize,
}

impl Place {
    /// The same for all places that one mapping serves.
    pub fn chunk(self) -> usize {
        self.chunk
    }
}

/// Some rank's bytes, mapped for as long as this lives.
#[derive(Clone)]
pub struct View {
    pub start: *mut u8,
    _chunk: Arc<Chunk>,
}

struct Chunk {
    mapping: Mapping,
    /// In the file, or 0 if it is private.
    at: usize,
    len: usize,
}

// SAFETY: a chunk is only a range of addresses, which any thread may unmap.
unsafe impl Send for Chunk {}
// SAFETY: as for `Send`.
unsafe impl Sync for Chunk {}

impl Chunk {
    fn start(&self) -> usize {
        self.mapping.at(0).expose_provenance()
    }

    fn place(&self, address: usize, len: usize) -> Option<Place> {
        let offset = address.checked_sub(self.start()).filter(|offset| offset.saturating_add(len) <= self.len)?;
        (self.at != 0).then_some(Place { chunk: self.at, chunk_len: self.len, offset })
    }
}

/// The unused parts of this rank's chunks.
#[derive(Default)]
struct Gaps {
    by_start: BTreeMap<usize, usize>,
    by_len: BTreeSet<(usize, usize)>,
}

impl Gaps {
    fn add(&mut self, start: usize, len: usize) {
        if len > 0 {
            self.by_start.insert(start, len);
            self.by_len.insert((len, start));
        }
    }

    /// Gives the length of the gap that started there, or 0.
    fn remove(&mut self, start: usize) -> usize {
        self.by_start.remove(&start).inspect(|&len| _ = self.by_len.remove(&(len, start))).unwrap_or(0)
    }
}

/// One rank's share of the node's memory, and its views of the others'.
pub struct Heap {
    file: BorrowedFd<'static>,
    /// Where the counter lies in the file. The chunks follow it.
    first: usize,
    counter: Option<Chunk>,
    /// By address.
    chunks: BTreeMap<usize, Arc<Chunk>>,
    gaps: Gaps,
    /// The chunk that last became empty. It is kept, so that a loop of allocating and freeing makes no system call.
    spare: Option<usize>,
    /// By position in the file.
    viewed: BTreeMap<usize, Weak<Chunk>>,
}

impl Heap {
    /// `file` is the one that the node's `ranks` give their transports.
    pub fn new(file: BorrowedFd<'static>, ranks: usize) -> Self {
        let first = segment_bytes(ranks).next_multiple_of(CHUNK_GRAIN);
        let (chunks, gaps, viewed) = Default::default();
        Self { file, first, counter: None, chunks, gaps, spare: None, viewed }
    }

    fn map(&self, at: usize, len: usize) -> Option<Chunk> {
        Some(Chunk { mapping: Mapping::part(self.file, at..at + len).ok()?, at, len })
    }

    fn map_fresh(&self, at: usize, len: usize) -> Option<Chunk> {
        os::grow(self.file, at.checked_add(len)?).ok().and_then(|()| self.map(at, len))
    }

    fn shared_chunk(&mut self, len: usize) -> Option<Chunk> {
        if self.counter.is_none() {
            self.counter = self.map_fresh(self.first, CHUNK_GRAIN);
        }
        // SAFETY: the mapping is aligned, and every rank uses its first word only as this atomic.
        let taken = unsafe { &*self.counter.as_ref()?.mapping.at(0).cast::<AtomicU64>() };
        self.map_fresh(self.first + CHUNK_GRAIN + taken.fetch_add(len as u64, Ordering::Relaxed) as usize, len)
    }

    /// Gives the address and length of a new chunk of at least `len` bytes.
    fn add_chunk(&mut self, len: usize) -> Option<(usize, usize)> {
        // The kernel refuses private memory that could never be used, but does not count a file's.
        let len = len.checked_next_multiple_of(CHUNK_GRAIN).filter(|&len| len <= os::total_memory())?;
        let chunk =
            self.shared_chunk(len).or_else(|| Some(Chunk { mapping: Mapping::private(len).ok()?, at: 0, len }))?;
        let start = chunk.start();
        self.chunks.insert(start, Arc::new(chunk));
        Some((start, len))
    }

    fn remove_chunk(&mut self, start: usize) {
        self.gaps.remove(start);
        if let Some(chunk) = self.chunks.remove(&start).filter(|chunk| chunk.at != 0) {
            os::discard(self.file, chunk.at..chunk.at + chunk.len);
        }
    }

    /// A block of `len` bytes that hold anything. `align` is a power of two.
    pub fn allocate(&mut self, len: usize, align: usize) -> Option<*mut u8> {
        let len = len.max(1).checked_next_multiple_of(GRAIN)?;
        let room = len.checked_add(align.saturating_sub(GRAIN))?;
        if len > LONGEST_SHARING {
            return Some(std::ptr::with_exposed_provenance_mut(self.add_chunk(room)?.0.next_multiple_of(align)));
        }
        let (start, gap) = match self.gaps.by_len.range((room, 0)..).next() {
            Some(&(_, start)) => (start, self.gaps.remove(start)),
            None => self.add_chunk(room.max(LEAST_CHUNK))?,
        };
        let block = start.next_multiple_of(align);
        self.gaps.add(start, block - start);
        self.gaps.add(block + len, start + gap - block - len);
        Some(std::ptr::with_exposed_provenance_mut(block))
    }

    /// # Safety
    /// The block came from [`Self::allocate`] with this length, and no rank uses it any more.
    pub unsafe fn free(&mut self, block: *mut u8, len: usize) {
        let (mut start, mut len) = (block.addr(), len.max(1).next_multiple_of(GRAIN));
        let (&chunk, owner) = self.chunks.range(..=start).next_back().expect("a block lies in a chunk");
        let whole = owner.len;
        if len > LONGEST_SHARING {
            return self.remove_chunk(chunk);
        }
        if start + len < chunk + whole {
            len += self.gaps.remove(start + len);
        }
        if let Some((&before, &gap)) = self.gaps.by_start.range(chunk..start).next_back()
            && before + gap == start
        {
            (start, len) = (before, len + self.gaps.remove(before));
        }
        self.gaps.add(start, len);
        if len == whole
            && let Some(old) = self.spare.replace(chunk).filter(|&old| old != chunk)
            && self.gaps.by_start.get(&old) == Some(&self.chunks[&old].len)
        {
            self.remove_chunk(old);
        }
    }

    /// Where other ranks find `len` bytes at `address`, which may be anywhere.
    pub fn place(&self, address: usize, len: usize) -> Place {
        let own = self.chunks.range(..=address).next_back().and_then(|(_, chunk)| chunk.place(address, len));
        own.or_else(|| self.viewed.values().find_map(|chunk| chunk.upgrade()?.place(address, len))).unwrap_or_default()
    }

    /// Maps the `len` bytes at a place that a rank of this node gave.
    pub fn view(&mut self, place: Place, len: usize) -> Option<View> {
        if place.chunk == 0 || place.offset.checked_add(len)? > place.chunk_len {
            return None;
        }
        let chunk = match self.viewed.get(&place.chunk).and_then(Weak::upgrade) {
            Some(chunk) => chunk,
            None => {
                let chunk = Arc::new(self.map(place.chunk, place.chunk_len)?);
                if self.viewed.len().is_power_of_two() {
                    self.viewed.retain(|_, chunk| chunk.strong_count() > 0);
                }
                self.viewed.insert(place.chunk, Arc::downgrade(&chunk));
                chunk
            }
        };
        Some(View { start: chunk.mapping.at(place.offset), _chunk: chunk })
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use std::os::fd::{AsFd, OwnedFd};

    fn two_ranks() -> [Heap; 2] {
        let file: &OwnedFd = Box::leak(Box::new(os::shared_file(0).unwrap()));
        [(); 2].map(|()| Heap::new(file.as_fd(), 2))
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 32, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn blocks_stay_apart_are_seen_by_others_and_go_back(
            steps in prop::collection::vec((0..28u32, 0..4096usize, 0..22u32, any::<bool>()), 1..60),
        ) {
            let ([mut owner, mut other], mut live) = (two_ranks(), Vec::<(*mut u8, usize)>::new());
            for (mark, (bits, extra, align, frees)) in (1u8..).zip(steps) {
                let len = (1 << bits) + extra;
                let block = owner.allocate(len, 1 << align).unwrap();
                prop_assert!(block.addr().is_multiple_of(1 << align));
                prop_assert!(live.iter().all(|&(at, bytes)| at.addr() + bytes <= block.addr() || block.addr() + len <= at.addr()));
                let view = other.view(owner.place(block.addr(), len), len).unwrap();
                prop_assert!(other.place(view.start.addr(), len) == owner.place(block.addr(), len));
                live.push((block, len));
                // SAFETY: the block and its view have `len` bytes, and a block is freed once.
                unsafe {
                    block.add(len - 1).write_volatile(mark);
                    prop_assert_eq!(view.start.add(len - 1).read_volatile(), mark);
                    if frees {
                        let (block, len) = live.swap_remove(extra % live.len());
                        owner.free(block, len);
                    }
                }
            }
            // SAFETY: as above.
            live.into_iter().for_each(|(block, len)| unsafe { owner.free(block, len) });
            prop_assert!(owner.chunks.len() <= 1);
        }
    }

    #[test]
    fn more_than_the_machine_has_is_refused() {
        let [mut heap, _] = two_ranks();
        assert_eq!([1 << 50, usize::MAX].map(|len| heap.allocate(len, 64)), [None; 2]);
    }
}
