//! Copies of blocks, specialised by size.

use std::mem::MaybeUninit;

/// Copies `N` bytes, which need not be initialised.
#[inline(always)]
unsafe fn fixed<const N: usize>(from: *const u8, to: *mut u8) {
    // SAFETY: the caller gives `N` valid bytes at both.
    unsafe { to.cast::<MaybeUninit<[u8; N]>>().write(from.cast::<MaybeUninit<[u8; N]>>().read()) }
}

/// Copies between `N` and `2 * N` bytes, as a first and a last `N` that may overlap.
#[inline(always)]
unsafe fn both_ends<const N: usize>(from: *const u8, to: *mut u8, len: usize) {
    // SAFETY: the caller gives `len >= N` valid bytes at both.
    unsafe {
        fixed::<N>(from, to);
        fixed::<N>(from.add(len - N), to.add(len - N));
    }
}

/// Copies `len` bytes, with no call if there are at most 64.
///
/// # Safety
/// `from` is readable and `to` writable for `len` bytes, which do not overlap. Either may be null if `len` is 0.
#[inline(always)]
pub unsafe fn copy_bytes(from: *const u8, to: *mut u8, len: usize) {
    // SAFETY: each branch stays within `len` bytes.
    unsafe {
        if len <= 16 {
            if len >= 8 {
                both_ends::<8>(from, to, len);
            } else if len >= 4 {
                both_ends::<4>(from, to, len);
            } else if len > 0 {
                both_ends::<1>(from, to, len);
                fixed::<1>(from.add(len / 2), to.add(len / 2));
            }
        } else if len <= 32 {
            both_ends::<16>(from, to, len);
        } else if len <= 64 {
            both_ends::<32>(from, to, len);
        } else {
            std::ptr::copy_nonoverlapping(from, to, len);
        }
    }
}

/// The source and the destination.
#[inline(always)]
pub(super) fn directed<const PACK: bool>(memory: *mut u8, packed: *mut u8) -> (*const u8, *mut u8) {
    if PACK { (memory, packed) } else { (packed, memory) }
}

#[inline(always)]
pub(super) unsafe fn copy<const PACK: bool>(memory: *mut u8, packed: *mut u8, len: usize) {
    let (from, to) = directed::<PACK>(memory, packed);
    // SAFETY: the caller gives `len` valid bytes at both.
    unsafe { copy_bytes(from, to, len) }
}

/// Copies a block of a size class that [`by_size`] chose: exactly `N` bytes, up to twice that, or any size if `N` is 0.
#[inline(always)]
pub(super) unsafe fn block<const PACK: bool, const N: usize, const EXACT: bool>(
    memory: *mut u8,
    packed: *mut u8,
    len: usize,
) {
    let (from, to) = directed::<PACK>(memory, packed);
    // SAFETY: the caller gives `len` valid bytes at both, and `len` is in the class.
    unsafe {
        match (N, EXACT) {
            (0, _) => std::ptr::copy_nonoverlapping(from, to, len),
            (_, true) => fixed::<N>(from, to),
            (_, false) => both_ends::<N>(from, to, len),
        }
    }
}

/// Calls the instance of a function that is specialised for blocks of `$len` bytes, which is not 0.
macro_rules! by_size {
    ($len:expr, $function:ident::<$pack:ident> $arguments:tt) => {
        match $len {
            1 => $function::<$pack, 1, true> $arguments,
            2 => $function::<$pack, 2, true> $arguments,
            3 => $function::<$pack, 2, false> $arguments,
            4 => $function::<$pack, 4, true> $arguments,
            5..8 => $function::<$pack, 4, false> $arguments,
            8 => $function::<$pack, 8, true> $arguments,
            9..16 => $function::<$pack, 8, false> $arguments,
            16 => $function::<$pack, 16, true> $arguments,
            17..=32 => $function::<$pack, 16, false> $arguments,
            33..=64 => $function::<$pack, 32, false> $arguments,
            _ => $function::<$pack, 0, false> $arguments,
        }
    };
}
pub(super) use by_size;

/// Copies `count` blocks of `len` bytes, which are `stride` apart in memory and `pitch` apart in the packed form.
#[inline]
pub(super) unsafe fn strided<const PACK: bool>(
    memory: *mut u8,
    stride: isize,
    packed: *mut u8,
    pitch: usize,
    len: usize,
    count: usize,
) {
    // SAFETY: the caller's blocks.
    unsafe { by_size!(len, strided_blocks::<PACK>(memory, stride, packed, pitch, len, count)) }
}

#[inline(never)]
unsafe fn strided_blocks<const PACK: bool, const N: usize, const EXACT: bool>(
    mut memory: *mut u8,
    stride: isize,
    mut packed: *mut u8,
    pitch: usize,
    len: usize,
    count: usize,
) {
    for _ in 0..count {
        // SAFETY: one of the caller's blocks.
        unsafe { block::<PACK, N, EXACT>(memory, packed, len) };
        (memory, packed) = (memory.wrapping_offset(stride), packed.wrapping_add(pitch));
    }
}
