//! Layouts as masks over 64 bytes of memory at a time, for processors that move the chosen bytes in one step.

use super::list::Run;
use super::moves::Steps;
use crate::cpu::MaskedMoves;

const WIDTH: usize = 64;

/// Fewer items than this do not repay building a mask that covers several.
pub(super) const MANY_ITEMS: usize = 64;

/// Bytes at `at` plus the position of each bit of `mask`, which are packed from offset `start`.
#[derive(Clone, Copy)]
pub(crate) struct Window {
    pub at: i32,
    pub start: u32,
    pub mask: u64,
}

impl Window {
    /// The distance from `at` to just past the last byte.
    fn span(self) -> usize {
        WIDTH - self.mask.leading_zeros() as usize
    }
}

fn low_bits(count: usize) -> u64 {
    u64::MAX >> (WIDTH - count)
}

pub(super) struct Windows {
    moves: MaskedMoves,
    windows: Box<[Window]>,
}

impl Windows {
    /// `None` if the processor has no masked moves, or the runs need more than `most` windows or are too far apart.
    pub fn new(runs: impl Iterator<Item = Run>, most: usize) -> Option<Self> {
        let moves = MaskedMoves::detect()?;
        let (mut windows, mut start) = (Vec::<Window>::new(), 0);
        for Run { mut at, mut len } in runs {
            while len > 0 {
                let shift = |last: &Window| at.wrapping_sub(last.at as isize) as usize;
                if !windows.last().is_some_and(|last| (last.span()..WIDTH).contains(&shift(last))) {
                    if windows.len() == most {
                        return None;
                    }
                    windows.push(Window { at: at.try_into().ok()?, start: u32::try_from(start).ok()?, mask: 0 });
                }
                let last = windows.last_mut()?;
                let shift = shift(last);
                let taken = len.min(WIDTH - shift);
                last.mask |= low_bits(taken) << shift;
                (at, len, start) = (at + taken as isize, len - taken, start + taken);
            }
        }
        Some(Self { moves, windows: windows.into() })
    }

    /// Copies a range of one item, under the requirements of [`super::walk`].
    #[inline]
    pub unsafe fn copy_part<const PACK: bool>(&self, base: *mut u8, start: usize, packed: *mut u8, len: usize) {
        let first = if start == 0 { 0 } else { self.windows.partition_point(|it| it.start as usize <= start) - 1 };
        let skip = start - self.windows[first].start as usize;
        // SAFETY: the caller's range.
        unsafe { self.moves.copy_range::<PACK>(&self.windows[first..], base, skip, packed, len) }
    }

    /// Copies `count` whole items, under the requirements of [`super::walk`].
    #[inline]
    pub unsafe fn copy_items<const PACK: bool>(&self, items: Steps, packed: *mut u8, count: usize) {
        // SAFETY: the caller's items.
        unsafe {
            match *self.windows {
                [only] if count >= MANY_ITEMS && (only.span() as isize..=WIDTH as isize / 2).contains(&items.1) => {
                    copy_several_at_once::<PACK>(self.moves, only, items, packed, count);
                }
                _ => self.moves.copy_items::<PACK>(&self.windows, items.0, items.1, packed, count),
            }
        }
    }
}

/// Copies `count` runs of `len` bytes if many fit in a window, and says whether it did.
#[inline]
pub(super) unsafe fn copy_close_runs<const PACK: bool>(runs: Steps, packed: *mut u8, len: usize, count: usize) -> bool {
    let close = count >= MANY_ITEMS && (len as isize..=WIDTH as isize / 4).contains(&runs.1);
    let Some(moves) = close.then(MaskedMoves::detect).flatten() else { return false };
    // SAFETY: the caller's runs.
    unsafe {
        copy_several_at_once::<PACK>(moves, Window { at: 0, start: 0, mask: low_bits(len) }, runs, packed, count)
    };
    true
}

/// Requires that the items ascend without overlapping, and that their stride is at most a window's width.
#[inline(never)]
unsafe fn copy_several_at_once<const PACK: bool>(
    moves: MaskedMoves,
    item: Window,
    items: Steps,
    packed: *mut u8,
    count: usize,
) {
    let stride = items.1 as usize;
    let (several, mut mask, mut covered) = (WIDTH / stride, item.mask, stride);
    while covered < WIDTH {
        (mask, covered) = (mask | mask << covered, 2 * covered);
    }
    let first = |count: usize| [Window { mask: mask & low_bits(count * stride), ..item }];
    let (groups, rest) = (count / several, count % several);
    // SAFETY: the groups and the rest are the caller's items.
    unsafe {
        moves.copy_items::<PACK>(&first(several), items.0, (several * stride) as isize, packed, groups);
        if rest > 0 {
            let packed = packed.add((count - rest) * item.mask.count_ones() as usize);
            moves.copy_items::<PACK>(&first(rest), items.at(count - rest), 0, packed, 1);
        }
    }
}
