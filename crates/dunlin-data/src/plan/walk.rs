//! Runs a plan over any range of packed bytes. `PACK` is the direction: from memory to the packed form, or back.
//!
//! Every function here requires that the range lies within the layout, that the layout's data in that range and the
//! packed bytes are valid for the direction, and that the two do not overlap.

use super::grid::Grid;
use super::moves::{Steps, copy, strided};
use super::windows;
use super::{Plan, Shape};

/// Cuts a range of packed bytes into a partial item, whole items and another partial item. `part` gets an item's
/// index, a range's start within it, its packed bytes and their length; `whole` an index, packed bytes and a count.
#[inline(always)]
pub(super) fn split(
    size: usize,
    (start, mut packed, mut len): (usize, *mut u8, usize),
    part: impl Fn(usize, usize, *mut u8, usize),
    whole: impl FnOnce(usize, *mut u8, usize),
) {
    let (mut index, within) = if start < size { (0, start) } else { (start / size, start % size) };
    if within > 0 {
        let head = len.min(size - within);
        part(index, within, packed, head);
        (index, packed, len) = (index + 1, packed.wrapping_add(head), len - head);
    }
    let (count, tail) = if size.is_power_of_two() {
        (len >> size.trailing_zeros(), len & (size - 1))
    } else {
        (len / size, len % size)
    };
    if count > 0 {
        whole(index, packed, count);
    }
    if tail > 0 {
        part(index + count, 0, packed.wrapping_add(len - tail), tail);
    }
}

impl Plan {
    /// Copies `len` packed bytes from `start`, of items that are `stride` apart from `base`.
    #[inline(never)]
    pub unsafe fn copy_array<const PACK: bool>(
        &self,
        base: *mut u8,
        stride: isize,
        start: usize,
        packed: *mut u8,
        len: usize,
    ) {
        // SAFETY: the caller's range.
        unsafe {
            match &self.shape {
                // The commonest small message, one short vector, goes straight to its loop.
                &Shape::Loop { count: count @ ..windows::MANY_ITEMS, stride, ref body }
                    if start == 0 && len == self.size && matches!(body.shape, Shape::Run) =>
                {
                    let memory = Steps(base.wrapping_offset(self.offset), stride);
                    strided::<PACK>(memory, Steps(packed, body.size as isize), body.size, count);
                }
                _ if len == 0 => {}
                _ if start + len <= self.size => self.copy_part::<PACK>(base, start, packed, len),
                _ => self.copy_across_items::<PACK>(base, stride, start, packed, len),
            }
        }
    }

    #[inline(never)]
    unsafe fn copy_across_items<const PACK: bool>(
        &self,
        base: *mut u8,
        stride: isize,
        start: usize,
        packed: *mut u8,
        len: usize,
    ) {
        let item = |index: usize| base.wrapping_offset(index as isize * stride);
        split(
            self.size,
            (start, packed, len),
            // SAFETY: a part of the caller's range.
            |index, start, packed, len| unsafe { self.copy_part::<PACK>(item(index), start, packed, len) },
            // SAFETY: a part of the caller's range.
            |index, packed, count| unsafe { self.copy_items::<PACK>(item(index), stride, packed, count) },
        );
    }

    /// Copies a range within one item.
    #[inline(never)]
    unsafe fn copy_part<const PACK: bool>(&self, base: *mut u8, start: usize, packed: *mut u8, len: usize) {
        let base = base.wrapping_offset(self.offset);
        // SAFETY: each shape is given the caller's range.
        unsafe {
            match &self.shape {
                Shape::Run => copy::<PACK>(base.wrapping_add(start), packed, len),
                Shape::Loop { count, stride, body } if len == self.size => {
                    body.copy_items::<PACK>(base, *stride, packed, *count);
                }
                Shape::Loop { stride, body, .. } => body.copy_array::<PACK>(base, *stride, start, packed, len),
                Shape::List(list) => list.copy_part::<PACK>(base, start, packed, len),
                Shape::Sequence(parts) => copy_sequence::<PACK>(parts, base, start, packed, len),
            }
        }
    }

    /// Copies `count` whole items.
    unsafe fn copy_items<const PACK: bool>(&self, base: *mut u8, stride: isize, packed: *mut u8, count: usize) {
        let first = base.wrapping_offset(self.offset);
        // SAFETY: each shape is given the caller's items.
        unsafe {
            match &self.shape {
                Shape::Run if windows::copy_close_runs::<PACK>(Steps(first, stride), packed, self.size, count) => {}
                Shape::Run => {
                    strided::<PACK>(Steps(first, stride), Steps(packed, self.size as isize), self.size, count)
                }
                &Shape::Loop { count: rows, stride: row_stride, ref body } if matches!(body.shape, Shape::Run) => {
                    Grid { columns: count, column_stride: stride, rows, row_stride, cell: body.size }
                        .copy::<PACK>(first, packed);
                }
                Shape::List(list) => list.copy_items::<PACK>(Steps(first, stride), packed, self.size, count),
                _ => {
                    for index in 0..count {
                        let item = base.wrapping_offset(index as isize * stride);
                        self.copy_part::<PACK>(item, 0, packed.add(index * self.size), self.size);
                    }
                }
            }
        }
    }
}

#[inline(never)]
unsafe fn copy_sequence<const PACK: bool>(
    parts: &[(usize, Plan)],
    base: *mut u8,
    start: usize,
    packed: *mut u8,
    len: usize,
) {
    let first = parts.partition_point(|(at, _)| *at <= start) - 1;
    let end = start + len;
    for (at, part) in parts[first..].iter().take_while(|(at, _)| *at < end) {
        let (from, to) = (start.max(*at), end.min(at + part.size));
        // SAFETY: this is where the caller's range meets the part.
        unsafe { part.copy_part::<PACK>(base, from - at, packed.add(from - start), to - from) };
    }
}
