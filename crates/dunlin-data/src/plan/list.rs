//! Irregular lists of runs, as tables that a loop can follow without unpredictable branches.

use super::grid::RECORD_BATCH;
use super::moves::{Steps, block, by_size, copy, directed, strided};
use super::walk::split;
use super::windows::Windows;

/// Runs are cut into equal pieces if that makes at most this many pieces of each on average. A mispredicted branch on
/// a run's length costs more than these moves.
const PIECES_PER_RUN: usize = 6;

/// An item with no more runs than this is a record: its arrays are copied one field at a time.
const RECORD_RUNS: usize = 16;

/// Contiguous bytes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Run {
    pub at: isize,
    pub len: usize,
}

impl Run {
    pub fn moved(self, by: isize) -> Self {
        Self { at: self.at.wrapping_add(by), ..self }
    }

    /// Pushes the run, or merges it with the last one.
    pub fn append_to(self, runs: &mut Vec<Run>) {
        match runs.last_mut() {
            Some(last) if last.at.wrapping_add_unsigned(last.len) == self.at => last.len += self.len,
            _ => runs.push(self),
        }
    }
}

/// Runs, at displacements from the first.
pub(super) struct List {
    /// Each run's displacement and packed offset, and at the end the packed size.
    pub places: Box<[(isize, usize)]>,
    faster: Option<Table>,
}

enum Table {
    /// The displacements of pieces that all have `unit` bytes.
    Pieces {
        unit: usize,
        at: Box<[i32]>,
    },
    Windows(Windows),
}

impl Table {
    /// The table that takes the least time, counting a window as two moves.
    fn best(runs: impl ExactSizeIterator<Item = Run> + Clone, size: usize) -> Option<Self> {
        let pieces = Self::pieces(runs.clone(), size);
        let most_windows = match &pieces {
            Some(Self::Pieces { at, .. }) => (at.len() / 2).min(2 * runs.len()),
            _ => 2 * runs.len(),
        };
        Windows::new(runs, most_windows).map(Self::Windows).or(pieces)
    }

    fn pieces(runs: impl ExactSizeIterator<Item = Run> + Clone, size: usize) -> Option<Self> {
        let unit = runs.clone().fold(0, |unit, run| gcd(unit, run.len));
        if size / unit > PIECES_PER_RUN * runs.len() {
            return None;
        }
        let pieces =
            runs.flat_map(|run| (0..run.len).step_by(unit).map(move |within| run.at.wrapping_add_unsigned(within)));
        Some(Self::Pieces { unit, at: pieces.map(|at| i32::try_from(at).ok()).collect::<Option<_>>()? })
    }
}

fn gcd(a: usize, b: usize) -> usize {
    if b == 0 { a } else { gcd(b, a % b) }
}

impl List {
    pub fn new(runs: &[Run]) -> Self {
        let origin = runs[0].at;
        let runs = runs.iter().map(|run| run.moved(origin.wrapping_neg()));
        let (mut places, mut size) = (Vec::with_capacity(runs.len() + 1), 0);
        for run in runs.clone() {
            places.push((run.at, size));
            size += run.len;
        }
        places.push((0, size));
        Self { places: places.into(), faster: Table::best(runs, size) }
    }

    pub fn runs(&self) -> impl Iterator<Item = Run> {
        self.places.windows(2).map(|pair| Run { at: pair[0].0, len: pair[1].1 - pair[0].1 })
    }

    /// Copies a range of one item, under the requirements of [`super::walk`].
    pub unsafe fn copy_part<const PACK: bool>(&self, base: *mut u8, start: usize, packed: *mut u8, len: usize) {
        match &self.faster {
            &Some(Table::Pieces { unit, ref at }) => split(
                unit,
                (start, packed, len),
                // SAFETY: a part of the caller's range.
                |index, start, packed, len| unsafe {
                    copy::<PACK>(base.wrapping_offset(at[index] as isize).wrapping_add(start), packed, len);
                },
                // SAFETY: a part of the caller's range.
                |index, packed, count| unsafe {
                    by_size!(unit, copy_pieces::<PACK>(base, &at[index..index + count], packed, unit));
                },
            ),
            // SAFETY: the caller's range.
            Some(Table::Windows(windows)) => unsafe { windows.copy_part::<PACK>(base, start, packed, len) },
            None => {
                let (first, end) = (self.places.partition_point(|place| place.1 <= start) - 1, start + len);
                for pair in self.places[first..].windows(2).take_while(|pair| pair[0].1 < end) {
                    let (from, to) = (start.max(pair[0].1), end.min(pair[1].1));
                    let memory = base.wrapping_offset(pair[0].0).wrapping_add(from - pair[0].1);
                    // SAFETY: this is where the caller's range meets the run.
                    unsafe { copy::<PACK>(memory, packed.add(from - start), to - from) };
                }
            }
        }
    }

    /// Copies `count` whole items of `size` packed bytes, under the requirements of [`super::walk`].
    pub unsafe fn copy_items<const PACK: bool>(&self, items: Steps, packed: *mut u8, size: usize, count: usize) {
        let packed = Steps(packed, size as isize);
        // SAFETY: each call is given some of the caller's items, or one field of them.
        unsafe {
            if let Some(Table::Windows(windows)) = &self.faster {
                return windows.copy_items::<PACK>(items, packed.0, count);
            }
            if self.places.len() > RECORD_RUNS + 1 || count < 4 {
                return (0..count).for_each(|index| self.copy_part::<PACK>(items.at(index), 0, packed.at(index), size));
            }
            for first in (0..count).step_by(RECORD_BATCH) {
                for (run, place) in self.runs().zip(&self.places) {
                    let field = Steps(items.at(first).wrapping_offset(run.at), items.1);
                    let packed_field = Steps(packed.at(first).add(place.1), packed.1);
                    strided::<PACK>(field, packed_field, run.len, RECORD_BATCH.min(count - first));
                }
            }
        }
    }
}

unsafe fn copy_pieces<const PACK: bool, const HEAD: usize, const TAIL: usize>(
    base: *mut u8,
    pieces: &[i32],
    packed: *mut u8,
    unit: usize,
) {
    let unit = if HEAD > 0 && TAIL == 0 { HEAD } else { unit };
    for (index, &at) in pieces.iter().enumerate() {
        let (from, to) = directed::<PACK, _>(base.wrapping_offset(at as isize), packed.wrapping_add(index * unit));
        // SAFETY: one of the caller's pieces.
        unsafe { block::<HEAD, TAIL>(from, to, unit) };
    }
}
