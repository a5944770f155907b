//! Long copies. From about 2 KiB `memcpy` uses `rep movsb`, which is not always the fastest.

use super::{LEVEL, Level, prefetch};
use crate::cpu::LINE;
use std::arch::x86_64::__cpuid;
use std::mem::MaybeUninit;
use std::ops::RangeInclusive;
use std::sync::LazyLock;

/// Beyond these, `memcpy` has a vector loop of its own, which can also bypass the cache.
const STRING_LENGTHS: RangeInclusive<usize> = 2 << 10..=512 << 10;
const PAGE: usize = 4096;
/// How far ahead the source is fetched. Between cores that saves a twentieth.
const AHEAD: usize = 1024;

/// On Zen 3, vectors move bytes between cores an eighth faster than `rep movsb`; on Zen 5 they do not. Zen 4, which has
/// not been measured, shares the family number of Zen 3.
static STRINGS_ARE_SLOW: LazyLock<bool> = LazyLock::new(|| {
    let (is_amd, signature) = (__cpuid(0).ebx.to_le_bytes() == *b"Auth", __cpuid(1).eax);
    is_amd && (signature >> 8 & 0xf) + (signature >> 20 & 0xff) == 0x19
});

/// Like [`crate::copy_bytes`], for more than a line.
#[inline(always)]
pub(crate) unsafe fn copy_long(from: *const u8, to: *mut u8, len: usize) {
    // SAFETY: the caller's promise.
    unsafe {
        if STRING_LENGTHS.contains(&len) { copy_string(from, to, len) } else { to.copy_from_nonoverlapping(from, len) }
    }
}

#[inline(never)]
unsafe fn copy_string(from: *const u8, to: *mut u8, len: usize) {
    // With the target just past the source within a page, `rep movsb` was nine times slower on Zen 3. That is how a
    // large block from `malloc` lies to a buffer that starts a page.
    let trails_closely = (1..LINE).contains(&(to.addr().wrapping_sub(from.addr()) % PAGE));
    // SAFETY: the caller's promise.
    unsafe {
        if trails_closely || *STRINGS_ARE_SLOW {
            copy_in_vectors(from, to, len)
        } else {
            to.copy_from_nonoverlapping(from, len)
        }
    }
}

/// Copies with vector moves, which leave the bytes in the nearest cache. For some kilobytes that come from another core
/// and are then read, that is a tenth quicker than `rep movsb`.
///
/// # Safety
/// As for [`crate::copy_bytes`], and `len` is at least 128.
#[inline]
pub unsafe fn copy_in_vectors(from: *const u8, to: *mut u8, len: usize) {
    #[target_feature(enable = "avx2")]
    unsafe fn in_avx2(from: *const u8, to: *mut u8, len: usize) {
        // SAFETY: the caller's promise.
        unsafe { in_lines(from, to, len) }
    }
    #[target_feature(enable = "avx512f")]
    unsafe fn in_avx512(from: *const u8, to: *mut u8, len: usize) {
        // SAFETY: the caller's promise.
        unsafe { in_lines(from, to, len) }
    }
    // SAFETY: the caller's promise, and the processor has the instructions.
    unsafe {
        match *LEVEL {
            Level::Sse2 => to.copy_from_nonoverlapping(from, len),
            Level::Avx2 => in_avx2(from, to, len),
            Level::Avx512 | Level::Avx512Vbmi2 => in_avx512(from, to, len),
        }
    }
}

/// All but the first and last moves fill whole lines of the target.
#[inline(always)]
unsafe fn in_lines(from: *const u8, to: *mut u8, len: usize) {
    let line = |at: usize| {
        type Line = MaybeUninit<[u8; LINE]>;
        // SAFETY: every `at` below is at most `len - LINE`.
        unsafe { to.add(at).cast::<Line>().write(from.add(at).cast::<Line>().read()) }
    };
    let last = len - LINE;
    let mut at = LINE - to.addr() % LINE;
    line(0);
    while at + LINE < last {
        // Past the end lies what another core may be writing.
        let ahead = from.wrapping_add((at + AHEAD).min(last - LINE));
        prefetch(ahead);
        prefetch(ahead.wrapping_add(LINE));
        line(at);
        line(at + LINE);
        at += 2 * LINE;
    }
    line(at.min(last));
    line(last);
}

#[test]
fn every_length_and_alignment_is_copied_exactly() {
    let source: Vec<u8> = (0..6000u32).map(|at| (at % 251) as u8 + 1).collect();
    for len in (128..400).chain([2048, 2049, 5000]) {
        for (from, to) in (0..LINE).map(|to| (to * 7 % LINE, to)) {
            let mut target = vec![0; len + 2 * LINE];
            // SAFETY: both have `len` bytes from there.
            unsafe { copy_in_vectors(source[from..].as_ptr(), target[to..].as_mut_ptr(), len) };
            assert_eq!(target[to..to + len], source[from..from + len]);
            assert_eq!(target.iter().filter(|&&byte| byte != 0).count(), len);
        }
    }
}
