//! Copies of blocks, specialised by size.

use std::mem::MaybeUninit;

use crate::cpu::copy_long;

/// Blocks a multiple of this apart share a few cache sets, from which a stride prefetcher evicts lines before they are
/// used. Visiting them in Gray-code order keeps it off: a face of a 64^3 array copied about 25% faster on Zen 5.
const ALIASING_STRIDE: isize = 512;

/// More blocks than this may not be in the first-level cache. They then copy fastest from a loop that is not unrolled,
/// unless several share a line.
const CACHED_BLOCKS: usize = 128;

/// How many blocks [`group`] copies.
pub(super) const GROUP: usize = 8;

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
            copy_long(from, to, len);
        }
    }
}

/// The source and the destination.
#[inline(always)]
pub(super) fn directed<const PACK: bool, T>(memory: T, packed: T) -> (T, T) {
    if PACK { (memory, packed) } else { (packed, memory) }
}

#[inline(always)]
pub(super) unsafe fn copy<const PACK: bool>(memory: *mut u8, packed: *mut u8, len: usize) {
    let (from, to) = directed::<PACK, _>(memory, packed);
    // SAFETY: the caller gives `len` valid bytes at both.
    unsafe { copy_bytes(from, to, len) }
}

/// Copies a block as its first `HEAD` and last `TAIL` bytes, or by a call if both are 0. [`by_size`] chooses them.
#[inline(always)]
pub(super) unsafe fn block<const HEAD: usize, const TAIL: usize>(from: *const u8, to: *mut u8, len: usize) {
    // SAFETY: the caller gives `len` valid bytes at both, which is at least `HEAD` and `TAIL`.
    unsafe {
        if HEAD == 0 {
            return copy_long(from, to, len);
        }
        fixed::<HEAD>(from, to);
        fixed::<TAIL>(from.add(len - TAIL), to.add(len - TAIL));
    }
}

/// Calls the instance of a function whose last two parameters are the [`block`] for `$len` bytes, which is not 0.
macro_rules! by_size {
    ($len:expr, $function:ident $(::<$pack:ident>)? ($($argument:expr),*)) => {
        match $len {
            1 => $function::<$($pack,)? 1, 0>($($argument),*),
            2 => $function::<$($pack,)? 2, 0>($($argument),*),
            3 => $function::<$($pack,)? 2, 1>($($argument),*),
            4 => $function::<$($pack,)? 4, 0>($($argument),*),
            5..8 => $function::<$($pack,)? 4, 4>($($argument),*),
            8 => $function::<$($pack,)? 8, 0>($($argument),*),
            9..16 => $function::<$($pack,)? 8, 8>($($argument),*),
            16 => $function::<$($pack,)? 16, 0>($($argument),*),
            17..=24 => $function::<$($pack,)? 16, 8>($($argument),*),
            25..=32 => $function::<$($pack,)? 16, 16>($($argument),*),
            33..=48 => $function::<$($pack,)? 32, 16>($($argument),*),
            49..=64 => $function::<$($pack,)? 32, 32>($($argument),*),
            65..=96 => $function::<$($pack,)? 64, 32>($($argument),*),
            97..=128 => $function::<$($pack,)? 64, 64>($($argument),*),
            _ => $function::<$($pack,)? 0, 0>($($argument),*),
        }
    };
}
pub(super) use by_size;

/// The address of a first block, and the distance to each next one.
#[derive(Clone, Copy)]
pub(super) struct Steps(pub *mut u8, pub isize);

impl Steps {
    #[inline(always)]
    pub fn at(self, index: usize) -> *mut u8 {
        self.0.wrapping_offset(self.1.wrapping_mul(index as isize))
    }

    #[inline(always)]
    pub fn skip(self, count: usize) -> Self {
        Self(self.at(count), self.1)
    }
}

/// Copies [`GROUP`] blocks. Small ones that end up side by side are stored together.
#[inline(always)]
pub(super) unsafe fn group<const HEAD: usize, const TAIL: usize>(from: Steps, to: Steps, len: usize) {
    // SAFETY: the caller's blocks.
    unsafe {
        if (HEAD, TAIL) == (8, 0) && to.1 == 8 {
            (0..GROUP / 2)
                .for_each(|pair| crate::cpu::join_words(from.at(2 * pair), from.at(2 * pair + 1), to.0.add(16 * pair)));
        } else {
            (0..GROUP).for_each(|index| block::<HEAD, TAIL>(from.at(index), to.at(index), len));
        }
    }
}

/// Copies `count` blocks of `len` bytes.
#[inline]
pub(super) unsafe fn strided<const PACK: bool>(memory: Steps, packed: Steps, len: usize, count: usize) {
    let (from, to) = directed::<PACK, _>(memory, packed);
    // SAFETY: the caller's blocks.
    unsafe { by_size!(len, strided_blocks(from, to, len, count)) }
}

#[inline(never)]
pub(super) unsafe fn strided_blocks<const HEAD: usize, const TAIL: usize>(
    from: Steps,
    to: Steps,
    len: usize,
    count: usize,
) {
    let mut done = 0;
    // SAFETY: every index is below `count`; the Gray code permutes each 16 of them.
    unsafe {
        if count > CACHED_BLOCKS && from.1.unsigned_abs().max(to.1.unsigned_abs()) > 32 {
            if (1..=32).contains(&HEAD) && (from.1 % ALIASING_STRIDE == 0 || to.1 % ALIASING_STRIDE == 0) {
                done = count & !15;
                for index in (0..done).map(|index| index ^ (index >> 1 & 15)) {
                    block::<HEAD, TAIL>(from.at(index), to.at(index), len);
                }
            }
        } else if (1..=16).contains(&HEAD) {
            while count - done >= GROUP {
                group::<HEAD, TAIL>(from.skip(done), to.skip(done), len);
                done += GROUP;
            }
        }
        (done..count).for_each(|index| block::<HEAD, TAIL>(from.at(index), to.at(index), len));
    }
}
