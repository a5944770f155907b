//! Two nested loops over blocks of one size, in the order that suits the cache.

use super::moves::{GROUP, Steps, by_size, directed, group, strided_blocks};
use crate::cpu::LINE;

/// The bytes of each row that a transpose covers before it moves down. Two lines halve the cost of rows that do not
/// start on a line; when unpacking, more are better still.
const PANEL: usize = 2 * LINE;

/// How many records are copied together, few enough to stay in the first-level cache from one field to the next.
pub(super) const RECORD_BATCH: usize = 64;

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
    ((1..LINE).contains(&across) && down >= LINE).then(|| PANEL.div_ceil(across).next_multiple_of(GROUP))
}

impl Grid {
    /// Requires that every cell and the packed form are valid for the direction, and do not overlap.
    pub unsafe fn copy<const PACK: bool>(&self, memory: *mut u8, packed: *mut u8) {
        // SAFETY: the caller's cells.
        unsafe { by_size!(self.cell, copy_cells::<PACK>(self, memory, packed)) }
    }
}

#[inline(never)]
unsafe fn copy_cells<const PACK: bool, const HEAD: usize, const TAIL: usize>(
    grid: &Grid,
    memory: *mut u8,
    packed: *mut u8,
) {
    let &Grid { columns, column_stride, rows, row_stride, cell } = grid;
    let cell = if HEAD > 0 && TAIL == 0 { HEAD } else { cell };
    let (tops, packed_tops) = (Steps(memory, column_stride), Steps(packed, (rows * cell) as isize));
    // The source and destination of the cells below a cell, and of those beside it.
    let down = |column: usize, row: usize| {
        let packed = Steps(packed_tops.at(column), cell as isize);
        directed::<PACK, _>(Steps(tops.at(column), row_stride).skip(row), packed.skip(row))
    };
    let across = |column: usize, row: usize| {
        let ((from, to), steps) = (down(column, row), directed::<PACK, _>(tops.1, packed_tops.1));
        (Steps(from.0, steps.0), Steps(to.0, steps.1))
    };
    // SAFETY: every use below stays within the grid.
    let line = |(from, to), count| unsafe { strided_blocks::<HEAD, TAIL>(from, to, cell, count) };
    // SAFETY: as for `line`.
    let tile_line = |(from, to)| unsafe { group::<HEAD, TAIL>(from, to, cell) };

    let width = match panel_width(column_stride, row_stride) {
        _ if rows < GROUP && columns > rows && HEAD > 0 => RECORD_BATCH,
        Some(width) if columns > 1 && (1..=32).contains(&HEAD) => width * if PACK { 1 } else { 2 },
        _ => return (0..columns).for_each(|column| line(down(column, 0), rows)),
    };
    let tiled_rows = rows - rows % GROUP;
    for left in (0..columns).step_by(width) {
        let right = columns.min(left + width);
        // A tile reads from `GROUP` lines, which fit even in one cache set, and fills one line before the next.
        for top in (0..tiled_rows).step_by(GROUP) {
            let mut column = left;
            while !PACK && right - column >= GROUP {
                (top..top + GROUP).for_each(|row| tile_line(across(column, row)));
                column += GROUP;
            }
            (column..right).for_each(|column| tile_line(down(column, top)));
        }
        (tiled_rows..rows).for_each(|row| line(across(left, row), right - left));
    }
}
