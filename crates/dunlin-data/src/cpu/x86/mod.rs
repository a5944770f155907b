//! x86-64, whose vector width is found at run time.

mod long_double;

use std::sync::LazyLock;

pub(crate) use long_double::*;

use crate::reduce::{Apply, Combine, in_lanes};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Level {
    Sse2,
    Avx2,
    Avx512,
}

static LEVEL: LazyLock<Level> = LazyLock::new(|| {
    macro_rules! has {
        ($($feature:tt)*) => { $(is_x86_feature_detected!($feature))&&* };
    }
    if has!("avx512f" "avx512bw" "avx512dq" "avx512vl") {
        Level::Avx512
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
        Level::Avx512 => in_avx512::<T, C>,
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
