//! Where the blocks of a buffer lie.

use std::ops::Range;

pub(crate) enum Layout {
    Even(usize),
    /// Each block's offset, then the end.
    Uneven(Vec<usize>),
}

impl Layout {
    /// The `sizes` of a `v` form or, if there are none, blocks of `even` bytes.
    pub fn new(even: usize, sizes: &[usize]) -> Self {
        if sizes.is_empty() { Self::Even(even) } else { Self::of(sizes.iter().copied()) }
    }

    pub fn of(sizes: impl Iterator<Item = usize>) -> Self {
        let mut end = 0;
        let ends = sizes.map(|size| {
            end += size;
            end
        });
        Self::Uneven(std::iter::once(0).chain(ends).collect())
    }

    pub fn offset(&self, block: usize) -> usize {
        match self {
            Self::Even(size) => block * size,
            Self::Uneven(offsets) => offsets[block],
        }
    }

    pub fn span(&self, blocks: Range<usize>) -> Range<usize> {
        self.offset(blocks.start)..self.offset(blocks.end)
    }

    pub fn block(&self, block: usize) -> Range<usize> {
        self.span(block..block + 1)
    }

    pub fn size(&self, block: usize) -> usize {
        self.block(block).len()
    }

    /// The block that holds `byte`.
    pub fn holding(&self, byte: usize) -> usize {
        match self {
            Self::Even(size) => byte / size,
            Self::Uneven(offsets) => offsets.partition_point(|&offset| offset <= byte) - 1,
        }
    }
}

/// The `index`-th of `count` nearly equal parts of `whole`, cut between elements of `unit` bytes.
pub(crate) fn share(whole: &Range<usize>, unit: usize, index: usize, count: usize) -> Range<usize> {
    let elements = whole.len() / unit;
    let cut = |index| whole.start + (elements / count * index + elements % count * index / count) * unit;
    cut(index)..cut(index + 1)
}

pub(crate) fn overlap(a: &Range<usize>, b: &Range<usize>) -> Range<usize> {
    let start = a.start.max(b.start);
    start..a.end.min(b.end).max(start)
}
