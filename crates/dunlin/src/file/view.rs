//! Which of a file's items a rank sees.

use crate::error::{Inner, bad_shape};
use dunlin_data::{Datatype, Order};
use dunlin_engine::error;
use std::ops::Range;

/// Some of a [`File`](crate::File)'s items. A view's pattern repeats without end, so that a file can hold one array
/// after another.
///
/// ```
/// // This rank's columns of a matrix with 100 rows of 80, behind a header of 16 bytes.
/// # let columns = 20..40;
/// let view = dunlin::View::block([100, 80], [0..100, columns]).after(16);
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct View {
    pub(super) start: u64,
    pattern: Pattern,
}

#[derive(Clone, Debug)]
enum Pattern {
    Block(Vec<(usize, Range<usize>)>),
    Runs(Vec<Range<usize>>, usize),
}

impl View {
    /// Every item.
    pub fn all() -> Self {
        Self::cyclic(1, 0, 1)
    }

    /// A range of each axis of an array of this shape, whose last axis varies fastest.
    pub fn block<const N: usize>(shape: [usize; N], ranges: [Range<usize>; N]) -> Self {
        Self { start: 0, pattern: Pattern::Block(shape.into_iter().zip(ranges).collect()) }
    }

    /// What `player` gets when blocks of `len` items are dealt to so many `players` in turn.
    pub fn cyclic(len: usize, player: usize, players: usize) -> Self {
        Self::block([players, len], [player..player.saturating_add(1), 0..len])
    }

    /// These ranges of every `period` items. If the file can be written, each must follow the one before.
    pub fn runs(runs: impl IntoIterator<Item = Range<usize>>, period: usize) -> Self {
        Self { start: 0, pattern: Pattern::Runs(runs.into_iter().collect(), period) }
    }

    /// The same pattern, starting so many bytes into the file.
    pub fn after(self, bytes: u64) -> Self {
        Self { start: bytes, ..self }
    }

    pub(super) fn filetype(&self, item: &Datatype) -> Inner<Datatype> {
        let within = |range: &Range<usize>, len: usize| match range.clone() {
            Range { start, end } if start <= end && end <= len && i64::try_from(len).is_ok() => {
                Ok((start as i64, (end - start) as i64))
            }
            range => Err(error!(Arg, "the view's range {range:?} is not within 0..{len}")),
        };
        let filetype = match &self.pattern {
            Pattern::Block(axes) => {
                let (starts, lens): (Vec<_>, Vec<_>) =
                    axes.iter().map(|(len, range)| within(range, *len)).collect::<Inner<_>>()?;
                let shape: Vec<_> = axes.iter().map(|axis| axis.0 as i64).collect();
                match shape.contains(&0) {
                    true => Datatype::contiguous(0, item),
                    false => Datatype::subarray(&shape, &lens, &starts, Order::C, item),
                }
            }
            Pattern::Runs(runs, period) => {
                let (starts, lens): (Vec<_>, Vec<_>) =
                    runs.iter().map(|run| within(run, *period)).collect::<Inner<_>>()?;
                let extent = Datatype::contiguous(*period as i64, item).map_err(bad_shape)?.extent();
                Datatype::indexed(&lens, &starts, item).and_then(|runs| Datatype::resized(0, extent as i64, &runs))
            }
        };
        filetype.map_err(bad_shape)
    }
}
