//! A layout laid over memory, seen as a stream of packed bytes.

use std::mem::MaybeUninit;

use crate::error::require;
use crate::plan::copy_bytes;
use crate::{DataError, Datatype};

/// The bounce buffer between two layouts. It stays in the first-level cache, and is small enough for any stack.
const BOUNCE_BYTES: usize = 16 << 10;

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

impl Buffer {
    /// `len` bytes from `base`.
    #[inline]
    pub const fn contiguous(base: *mut u8, len: usize) -> Self {
        Self { base, len, layout: None }
    }

    /// `count` items from `base`, which is null if the type's displacements are addresses.
    #[inline]
    pub fn new(base: *mut u8, count: usize, datatype: &Datatype) -> Result<Self, DataError> {
        let (size, extent) = (datatype.size(), datatype.extent());
        let span = count.checked_mul(size.max(extent.unsigned_abs()));
        require!(
            span.is_some_and(|span| span <= isize::MAX as usize),
            Count,
            "{count} items of size {size} and extent {extent} do not fit in 63 bits"
        );
        let len = count * size;
        Ok(match datatype.plan().as_run() {
            _ if len == 0 => Self::contiguous(base, 0),
            Some(offset) if count == 1 || extent == size as isize => {
                Self::contiguous(base.wrapping_offset(offset), len)
            }
            _ => Self { base, len, layout: Some(datatype.clone()) },
        })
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

    /// Fragments that are multiples of this many bytes copy fastest. It is 1 if their length does not matter.
    #[inline]
    pub fn grain(&self) -> usize {
        self.layout.as_ref().map_or(1, |layout| layout.plan().grain(layout.extent(), self.len))
    }

    /// Copies `len` packed bytes, from the one at `offset`, to `out`.
    ///
    /// # Safety
    /// The range lies within [`len`](Self::len), the buffer's data is readable, and `out` is writable for `len` bytes
    /// that overlap none of it.
    #[inline]
    pub unsafe fn pack(&self, offset: usize, out: *mut u8, len: usize) {
        // SAFETY: the caller's promises.
        unsafe { self.transfer::<true>(offset, out, len) }
    }

    /// Replaces `len` packed bytes, from the one at `offset`, with those at `from`. Gaps are never written.
    ///
    /// # Safety
    /// The range lies within [`len`](Self::len), the buffer's data is writable, and `from` is readable for `len` bytes
    /// that overlap none of it.
    #[inline]
    pub unsafe fn unpack(&self, offset: usize, from: *const u8, len: usize) {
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
                (_, Some(out)) => self.pack(offset, out.wrapping_add(to_offset), len),
                (Some(from), None) => to.unpack(to_offset, from.wrapping_add(offset), len),
                (None, None) => self.bounce(offset, to, to_offset, len),
            }
        }
    }

    #[inline(never)]
    unsafe fn bounce(&self, offset: usize, to: &Buffer, to_offset: usize, len: usize) {
        let mut space = MaybeUninit::<[u128; BOUNCE_BYTES / 16]>::uninit();
        for done in (0..len).step_by(BOUNCE_BYTES) {
            let part = BOUNCE_BYTES.min(len - done);
            // SAFETY: the promises of `copy_to`; `part` bytes fit in `space`, and are written before they are read.
            unsafe {
                self.pack(offset + done, space.as_mut_ptr().cast(), part);
                to.unpack(to_offset + done, space.as_ptr().cast(), part);
            }
        }
    }
}
