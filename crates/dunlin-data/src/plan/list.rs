//! Irregular lists of runs, as tables that a loop can follow without unpredictable branches.

use super::moves::{block, by_size, copy, strided};
use super::walk::split;

/// Runs are cut into equal pieces if that makes at most this many pieces of each on average. A mispredicted branch on
/// a run's length costs more than these moves.
const PIECES_PER_RUN: usize = 6;

/// An item with no more runs than this is a record: its arrays are copied one field at a time.
const RECORD_RUNS: usize = 16;

/// How many records are copied together, few enough to stay in the first-level cache from one field to the next.
const RECORD_BATCH: usize = 32;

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
    places: Box<[(isize, usize)]>,
    faster: Option<Table>,
}

enum Table {
    /// The displacements of pieces that all have `unit` bytes.
    Pieces { unit: usize, at: Box<[i32]> },
}

impl Table {
    fn pieces(runs: impl ExactSizeIterator<Item = Run> + Clone, size: usize) -> Option<Self> {
        let unit = runs.clone().fold(0, |unit, run| gcd(unit, run.len));
        if size / unit > PIECES_PER_RUN * runs.len() {
            return None;
        }
        let pieces = runs.flat_map(|run| (0..run.len).step_by(unit).map(move |within| run.at + within as isize));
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
        Self { places: places.into(), faster: Table::pieces(runs, size) }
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
    pub unsafe fn copy_items<const PACK: bool>(
        &self,
        base: *mut u8,
        stride: isize,
        packed: *mut u8,
        size: usize,
        count: usize,
    ) {
        let item = |index: usize| (base.wrapping_offset(index as isize * stride), packed.wrapping_add(index * size));
        if self.places.len() > RECORD_RUNS + 1 || count < 4 {
            // SAFETY: one of the caller's items.
            return (0..count)
                .map(item)
                .for_each(|(base, packed)| unsafe { self.copy_part::<PACK>(base, 0, packed, size) });
        }
        for first in (0..count).step_by(RECORD_BATCH) {
            let ((base, packed), batch) = (item(first), RECORD_BATCH.min(count - first));
            for (run, place) in self.runs().zip(&self.places) {
                // SAFETY: one field of some of the caller's items.
                unsafe {
                    strided::<PACK>(base.wrapping_offset(run.at), stride, packed.add(place.1), size, run.len, batch)
                };
            }
        }
    }
}

unsafe fn copy_pieces<const PACK: bool, const N: usize, const EXACT: bool>(
    base: *mut u8,
    pieces: &[i32],
    packed: *mut u8,
    unit: usize,
) {
    let unit = if EXACT { N } else { unit };
    for (index, &at) in pieces.iter().enumerate() {
        // SAFETY: one of the caller's pieces.
        unsafe { block::<PACK, N, EXACT>(base.wrapping_offset(at as isize), packed.add(index * unit), unit) };
    }
}
