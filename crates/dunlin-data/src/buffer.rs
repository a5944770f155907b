//! A layout laid over memory, seen as a stream of packed bytes.

use std::marker::PhantomData;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::ops::{Deref, RangeInclusive};

use crate::cpu::{self, LINE};
use crate::error::require;
use crate::plan::{LONGEST_GRAIN, copy_bytes};
use crate::{DataError, Datatype};

/// The bounce buffer between two layouts. It stays in the first-level cache.
const BOUNCE: usize = 16 << 10;

/// Lengths that are packed on the stack and then copied out. Small stores must first fetch each line from the core
/// that last read it, and one long copy need not: between Zen 5 cores with no cache in common, messages took half the
/// time or less, and up to 5% more between others. Shorter copies gained nothing, and longer ones are not fragments.
const FRAGMENTS: RangeInclusive<usize> = 4 << 10..=LONGEST_GRAIN;

/// Some items of a datatype in memory that the buffer does not own.
#[derive(Clone, Debug)]
pub struct Buffer {
    base: *mut u8,
    len: usize,
    /// `None` when the bytes are contiguous from `base`.
    layout: Option<Datatype>,
}

// SAFETY: a buffer is only an address. Each access is an unsafe call, whose caller rules out races.
unsafe impl Send for Buffer {}
// SAFETY: as for `Send`.
unsafe impl Sync for Buffer {}

const _: () = assert!(size_of::<Buffer>() == 24);

/// A buffer that borrows its datatype.
pub struct Borrowed<'a>(ManuallyDrop<Buffer>, PhantomData<&'a Datatype>);

impl Deref for Borrowed<'_> {
    type Target = Buffer;

    #[inline]
    fn deref(&self) -> &Buffer {
        &self.0
    }
}

impl Buffer {
    /// `len` bytes from `base`.
    #[inline]
    pub const fn contiguous(base: *mut u8, len: usize) -> Self {
        Self { base, len, layout: None }
    }

    /// `count` items from `base`, which is null if the type's displacements are addresses.
    #[inline]
    pub fn new(base: *mut u8, count: usize, datatype: &Datatype) -> Result<Self, DataError> {
        Self::borrowing(base, count, datatype).map(|buffer| buffer.clone())
    }

    /// Like [`Self::new`], without the atomic operations that sharing the datatype takes.
    #[inline(always)]
    pub fn borrowing(base: *mut u8, count: usize, datatype: &Datatype) -> Result<Borrowed<'_>, DataError> {
        let (size, extent) = (datatype.size(), datatype.extent());
        let span = count.checked_mul(size.max(extent.unsigned_abs()));
        require!(
            span.is_some_and(|span| span <= isize::MAX as usize),
            Count,
            "{count} items of size {size} and extent {extent} do not fit in 63 bits"
        );
        let len = count * size;
        let buffer = match datatype.plan().as_run() {
            _ if len == 0 => Self::contiguous(base, 0),
            Some(offset) if count == 1 || extent == size as isize => {
                Self::contiguous(base.wrapping_offset(offset), len)
            }
            // SAFETY: the copy is never dropped, and does not outlive the original.
            _ => Self { base, len, layout: Some(unsafe { std::ptr::read(datatype) }) },
        };
        Ok(Borrowed(ManuallyDrop::new(buffer), PhantomData))
    }

    /// The number of packed bytes.
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there is no data.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The address of the first byte, if memory already holds the packed form.
    #[inline]
    pub fn as_contiguous(&self) -> Option<*mut u8> {
        self.layout.is_none().then_some(self.base)
    }

    /// The addresses of the data, in packed order.
    pub fn stretches(&self) -> impl Iterator<Item = std::ops::Range<usize>> {
        let segments = self.layout.iter().flat_map(|layout| layout.segments(0..self.len));
        let runs = segments.flat_map(|segment| segment.starts().map(move |at| (at, segment.len)));
        let whole = (self.layout.is_none() && self.len > 0).then_some((0, self.len));
        runs.chain(whole).map(|(at, len)| {
            let start = self.base.wrapping_offset(at).addr();
            start..start.saturating_add(len)
        })
    }

    /// Fragments that are multiples of this many bytes copy fastest. It is 1 if their length does not matter.
    #[inline]
    pub fn grain(&self) -> usize {
        self.layout.as_ref().map_or(1, |layout| layout.plan().grain(layout.extent(), self.len))
    }

    /// Whether short runs of data lie so far apart that most of each cache line they touch is gap.
    #[inline]
    pub fn is_sparse(&self) -> bool {
        self.layout.as_ref().is_some_and(|layout| {
            let spread = layout.extent().unsigned_abs().max(layout.true_extent().unsigned_abs());
            layout.plan().mean_run() < LINE / 2 && spread / 8 >= layout.size()
        })
    }

    /// Copies `len` packed bytes, from the one at `offset`, to `out`. It is tuned for an `out` that another core
    /// reads; [`copy_to`](Self::copy_to) is a little faster for private memory.
    ///
    /// # Safety
    /// The range lies within [`len`](Self::len), the buffer's data is readable, and `out` is writable for `len` bytes
    /// that overlap none of it.
    #[inline]
    pub unsafe fn pack(&self, offset: usize, out: *mut u8, len: usize) {
        // SAFETY: the caller's promises.
        unsafe {
            match &self.layout {
                Some(layout) if FRAGMENTS.contains(&len) && layout.plan().mean_run() < *FRAGMENTS.start() => {
                    self.bounce(offset, &Self::contiguous(out, len), 0, len);
                }
                _ => self.transfer::<true>(offset, out, len),
            }
        }
    }

    /// Replaces `len` packed bytes, from the one at `offset`, with those at `from`. Gaps are never written.
    ///
    /// # Safety
    /// The range lies within [`len`](Self::len), the buffer's data is writable, and `from` is readable for `len` bytes
    /// that overlap none of it.
    #[inline]
    pub unsafe fn unpack(&self, offset: usize, from: *const u8, len: usize) {
        if self.layout.is_some() && FRAGMENTS.contains(&len) {
            // Small moves ask another core for too few lines at a time.
            (0..len.min(BOUNCE)).step_by(LINE).for_each(|at| cpu::prefetch(from.wrapping_add(at)));
        }
        // SAFETY: the caller's promises; unpacking only reads `from`.
        unsafe { self.transfer::<false>(offset, from.cast_mut(), len) }
    }

    #[inline(always)]
    unsafe fn transfer<const PACK: bool>(&self, offset: usize, packed: *mut u8, len: usize) {
        debug_assert!(offset + len <= self.len, "bytes {offset}..+{len} are not within {}", self.len);
        // SAFETY: the promises of `pack` or `unpack`.
        unsafe {
            match &self.layout {
                None if PACK => copy_bytes(self.base.wrapping_add(offset), packed, len),
                None => copy_bytes(packed, self.base.wrapping_add(offset), len),
                Some(layout) => layout.plan().copy_array::<PACK>(self.base, layout.extent(), offset, packed, len),
            }
        }
    }

    /// Copies `len` packed bytes, from the one at `offset`, to those of `to` from `to_offset`.
    ///
    /// # Safety
    /// As for packing this buffer and unpacking `to`; their data do not overlap.
    #[inline]
    pub unsafe fn copy_to(&self, offset: usize, to: &Buffer, to_offset: usize, len: usize) {
        debug_assert!(offset + len <= self.len && to_offset + len <= to.len);
        // SAFETY: the caller's promises; a contiguous buffer is its own packed form.
        unsafe {
            match (self.as_contiguous(), to.as_contiguous()) {
                (_, Some(out)) => self.transfer::<true>(offset, out.wrapping_add(to_offset), len),
                (Some(from), None) => to.transfer::<false>(to_offset, from.wrapping_add(offset), len),
                (None, None) => self.bounce(offset, to, to_offset, len),
            }
        }
    }

    /// Copies through the stack, using more of it only for a transpose.
    unsafe fn bounce(&self, offset: usize, to: &Buffer, to_offset: usize, len: usize) {
        let grain = self.grain().max(to.grain());
        // SAFETY: the promises of `copy_to`.
        unsafe {
            if grain.min(len) <= BOUNCE {
                self.bounce_through::<BOUNCE>(offset, to, to_offset, len, grain);
            } else {
                self.bounce_through::<LONGEST_GRAIN>(offset, to, to_offset, len, grain);
            }
        }
    }

    #[inline(never)]
    unsafe fn bounce_through<const ROOM: usize>(
        &self,
        offset: usize,
        to: &Buffer,
        to_offset: usize,
        len: usize,
        grain: usize,
    ) {
        #[repr(align(64))]
        struct Aligned<const ROOM: usize>(MaybeUninit<[u8; ROOM]>);
        let mut space = Aligned::<ROOM>(MaybeUninit::uninit());
        let (space, step) = (space.0.as_mut_ptr().cast(), ROOM - ROOM % grain.min(ROOM));
        for done in (0..len).step_by(step) {
            let part = step.min(len - done);
            // SAFETY: the promises of `copy_to`; `part` bytes fit in `space`, and are written before they are read.
            unsafe {
                self.transfer::<true>(offset + done, space, part);
                to.transfer::<false>(to_offset + done, space, part);
            }
        }
    }
}
