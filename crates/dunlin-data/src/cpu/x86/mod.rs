//! x86-64, whose vector width is found at run time.

mod copy;
mod long_double;
mod masked;

use std::arch::x86_64::*;
use std::sync::LazyLock;

pub use copy::copy_in_vectors;
pub(crate) use copy::copy_long;
pub(crate) use long_double::*;
pub(crate) use masked::MaskedMoves;

use crate::reduce::{Apply, Combine, in_lanes};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Level {
    Sse2,
    Avx2,
    Avx512,
    /// With instructions that compress and expand bytes.
    Avx512Vbmi2,
}

static LEVEL: LazyLock<Level> = LazyLock::new(|| {
    macro_rules! has {
        ($($feature:tt)*) => { $(is_x86_feature_detected!($feature))&&* };
    }
    if has!("avx512f" "avx512bw" "avx512dq" "avx512vl") {
        if has!("avx512vbmi2" "bmi2" "popcnt") { Level::Avx512Vbmi2 } else { Level::Avx512 }
    } else if has!("avx2") {
        Level::Avx2
    } else {
        Level::Sse2
    }
});

/// The reduction loop in the widest vectors that this processor has.
#[inline]
pub(crate) fn widest<T: Copy, C: Combine<T>>() -> Apply {
    match *LEVEL {
        Level::Sse2 => in_lanes::<T, C>,
        Level::Avx2 => in_avx2::<T, C>,
        Level::Avx512 | Level::Avx512Vbmi2 => in_avx512::<T, C>,
    }
}

#[target_feature(enable = "avx2")]
unsafe fn in_avx2<T: Copy, C: Combine<T>>(left: *const u8, right: *const u8, out: *mut u8, bytes: usize) {
    // SAFETY: the caller's operands.
    unsafe { in_lanes::<T, C>(left, right, out, bytes) }
}

#[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl")]
unsafe fn in_avx512<T: Copy, C: Combine<T>>(left: *const u8, right: *const u8, out: *mut u8, bytes: usize) {
    // SAFETY: the caller's operands.
    unsafe { in_lanes::<T, C>(left, right, out, bytes) }
}

/// Copies two 8-byte words to 16 adjacent bytes with one store, which the compiler would not do by itself.
#[inline(always)]
pub(crate) unsafe fn join_words(first: *const u8, second: *const u8, to: *mut u8) {
    // SAFETY: the caller gives valid bytes; none of these instructions needs alignment.
    unsafe {
        let (low, high) = (_mm_loadl_epi64(first.cast()), _mm_loadl_epi64(second.cast()));
        _mm_storeu_si128(to.cast(), _mm_unpacklo_epi64(low, high));
    }
}

/// Starts to fetch a cache line.
#[inline(always)]
pub(crate) fn prefetch(address: *const u8) {
    // SAFETY: a prefetch never faults, whatever the address.
    unsafe { _mm_prefetch::<_MM_HINT_T0>(address.cast()) }
}
