//! Two nested loops over blocks of one size, in the order that suits the cache.

use super::moves::strided;

const LINE: usize = 64;

/// Cells in memory, whose packed form is one column after another.
pub(super) struct Grid {
    pub columns: usize,
    pub column_stride: isize,
    pub rows: usize,
    pub row_stride: isize,
    pub cell: usize,
}

/// How many columns to copy together, if columns share cache lines and rows do not: a transpose.
pub(super) fn panel_width(column_stride: isize, row_stride: isize) -> Option<usize> {
    let (across, down) = (column_stride.unsigned_abs(), row_stride.unsigned_abs());
    ((1..LINE).contains(&across) && down >= LINE).then(|| (2 * LINE).div_ceil(across))
}

impl Grid {
    /// Requires that every cell and the packed form are valid for the direction, and do not overlap.
    pub unsafe fn copy<const PACK: bool>(&self, memory: *mut u8, packed: *mut u8) {
        let &Self { columns, column_stride, rows, row_stride, cell } = self;
        for column in 0..columns {
            let top = memory.wrapping_offset(column as isize * column_stride);
            // SAFETY: one of the caller's columns.
            unsafe { strided::<PACK>(top, row_stride, packed.add(column * rows * cell), cell, cell, rows) };
        }
    }
}
