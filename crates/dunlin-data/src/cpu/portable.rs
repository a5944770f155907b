//! Processors with one vector width, whose `long double` is binary128, such as AArch64 and RISC-V.

pub use std::convert::{identity as long_double_from_binary128, identity as long_double_to_binary128};

pub use std::ptr::{copy_nonoverlapping as copy_in_vectors, copy_nonoverlapping as copy_long};

use crate::plan::Window;
pub(crate) use crate::reduce::Binary128 as LongDouble;
use crate::reduce::{Apply, Combine, in_lanes};

pub const LONG_DOUBLE_DIGITS: i64 = 33;

pub(crate) fn widest<T: Copy, C: Combine<T>>() -> Apply {
    in_lanes::<T, C>
}

/// Copies two 8-byte words to 16 adjacent bytes.
#[inline(always)]
pub(crate) unsafe fn join_words(first: *const u8, second: *const u8, to: *mut u8) {
    type Word = std::mem::MaybeUninit<[u8; 8]>;
    // SAFETY: the caller gives valid bytes.
    unsafe { to.cast::<[Word; 2]>().write([first.cast::<Word>().read(), second.cast::<Word>().read()]) }
}

/// Leaves fetching ahead to the hardware.
pub(crate) fn prefetch(_: *const u8) {}

/// Has no values, as these processors have no masked moves that Dunlin uses.
#[derive(Clone, Copy)]
pub(crate) enum MaskedMoves {}

impl MaskedMoves {
    pub fn detect() -> Option<Self> {
        None
    }

    pub unsafe fn copy_range<const PACK: bool>(self, _: &[Window], _: *mut u8, _: usize, _: *mut u8, _: usize) {
        match self {}
    }

    pub unsafe fn copy_items<const PACK: bool>(self, _: &[Window], _: *mut u8, _: isize, _: *mut u8, _: usize) {
        match self {}
    }
}
