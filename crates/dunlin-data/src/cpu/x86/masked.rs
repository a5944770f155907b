//! AVX-512 moves that touch only the bytes of a mask: the others are neither written nor able to fault.

use std::arch::x86_64::*;

use super::{LEVEL, Level};
use crate::plan::Window;

/// Proof that the processor has the instructions.
#[derive(Clone, Copy)]
pub(crate) struct MaskedMoves(());

impl MaskedMoves {
    #[inline]
    pub fn detect() -> Option<Self> {
        (*LEVEL == Level::Avx512Vbmi2).then_some(Self(()))
    }

    /// Copies `len` of the windows' bytes, after the first `skip`, which are all in the first window.
    #[target_feature(enable = "avx512f,avx512bw,avx512vl,avx512vbmi2,bmi2,popcnt")]
    pub unsafe fn copy_range<const PACK: bool>(
        self,
        windows: &[Window],
        base: *mut u8,
        skip: usize,
        mut packed: *mut u8,
        mut len: usize,
    ) {
        let mut wanted = _pdep_u64(u64::MAX << skip, windows[0].mask);
        for window in windows {
            let (memory, mask) = (base.wrapping_offset(window.at as isize), window.mask & wanted);
            let bytes = mask.count_ones() as usize;
            // SAFETY: the masks choose bytes of the caller's range.
            unsafe {
                if bytes >= len {
                    transfer::<PACK, false>(memory, _pdep_u64(_bzhi_u64(u64::MAX, len as u32), mask), packed);
                    return;
                }
                packed = transfer::<PACK, false>(memory, mask, packed);
            }
            (wanted, len) = (u64::MAX, len - bytes);
        }
    }

    /// Copies all the windows of `count` items that are `stride` apart.
    #[target_feature(enable = "avx512f,avx512bw,avx512vl,avx512vbmi2,bmi2,popcnt")]
    pub unsafe fn copy_items<const PACK: bool>(
        self,
        windows: &[Window],
        base: *mut u8,
        stride: isize,
        mut packed: *mut u8,
        count: usize,
    ) {
        macro_rules! each {
            ($windows:expr, $narrow:literal) => {
                for item in (0..count as isize).map(|index| base.wrapping_offset(index * stride)) {
                    for window in $windows {
                        let memory = item.wrapping_offset(window.at as isize);
                        // SAFETY: the mask chooses bytes of one of the caller's items.
                        packed = unsafe { transfer::<PACK, $narrow>(memory, window.mask, packed) };
                    }
                }
            };
        }
        // With few windows the masks stay in registers.
        match *windows {
            [only] => each!([only], false),
            [first, second] if (first.mask | second.mask) >> 32 == 0 => each!([first, second], true),
            [first, second] => each!([first, second], false),
            _ => each!(windows, false),
        }
    }
}

/// Returns the end of the packed bytes. A `NARROW` move takes masks of 32 bits, and straddles fewer cache lines.
#[inline]
#[target_feature(enable = "avx512f,avx512bw,avx512vl,avx512vbmi2,bmi2,popcnt")]
unsafe fn transfer<const PACK: bool, const NARROW: bool>(memory: *mut u8, mask: u64, packed: *mut u8) -> *mut u8 {
    let bytes = mask.count_ones();
    let (dense, end) = (_bzhi_u64(u64::MAX, bytes), packed.wrapping_add(bytes as usize));
    let (memory, packed) = (memory.cast(), packed.cast());
    // SAFETY: the caller gives the masked bytes of memory, and as many packed ones.
    unsafe {
        // Bytes are compressed in a register, since doing it straight to memory is microcoded on some processors.
        match (PACK, NARROW.then_some((mask as u32, dense as u32))) {
            (true, None) => {
                let data = _mm512_maskz_loadu_epi8(mask, memory);
                _mm512_mask_storeu_epi8(packed, dense, _mm512_maskz_compress_epi8(mask, data));
            }
            (false, None) => {
                let data = _mm512_maskz_loadu_epi8(dense, packed);
                _mm512_mask_storeu_epi8(memory, mask, _mm512_maskz_expand_epi8(mask, data));
            }
            (true, Some((mask, dense))) => {
                let data = _mm256_maskz_loadu_epi8(mask, memory);
                _mm256_mask_storeu_epi8(packed, dense, _mm256_maskz_compress_epi8(mask, data));
            }
            (false, Some((mask, dense))) => {
                let data = _mm256_maskz_loadu_epi8(dense, packed);
                _mm256_mask_storeu_epi8(memory, mask, _mm256_maskz_expand_epi8(mask, data));
            }
        }
    }
    end
}
