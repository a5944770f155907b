//! Blocks of different lengths in one vector.

use super::region::{blanks, no_memory, of_items};
use super::{Blocks, BlocksMut, Regions};
use crate::error::{During, Inner};
use crate::{Message, Result};
use dunlin_engine::error;
use std::fmt;
use std::ops::{Index, IndexMut};

/// Blocks of different lengths, back to back in one `Vec`. It is what the `_v` collectives return, with a block for
/// each rank. Indexing gives a block.
///
/// ```
/// # dunlin::launch(3); dunlin::run(|world| {
/// let all = world.all_gather_v(&vec![7; world.rank()])?;
/// assert_eq!(all[2], [7, 7]);
/// assert_eq!(all.iter().map(<[_]>::len).collect::<Vec<_>>(), [0, 1, 2]);
/// assert_eq!(all.into_items(), [7, 7, 7]);
/// # Ok(()) });
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct Ragged<T> {
    items: Vec<T>,
    /// Where each block starts, and then where the last ends.
    bounds: Vec<usize>,
}

/// `None` if the counts' sum overflows.
fn bounds(counts: impl IntoIterator<Item = usize>) -> Option<Vec<usize>> {
    let ends = counts.into_iter().scan(Some(0_usize), |end, count| {
        *end = end.and_then(|end| end.checked_add(count));
        Some(*end)
    });
    [Some(0)].into_iter().chain(ends).collect()
}

impl<T> Ragged<T> {
    /// Cuts `items` into blocks. It is an error unless the counts add up to its length.
    ///
    /// ```
    /// let blocks = dunlin::Ragged::new(vec![1, 2, 3], [1, 0, 2])?;
    /// assert_eq!(blocks[2], [2, 3]);
    /// # Ok::<(), dunlin::Error>(())
    /// ```
    pub fn new(items: Vec<T>, counts: impl IntoIterator<Item = usize>) -> Result<Self> {
        let len = items.len();
        let bounds = bounds(counts).filter(|bounds| bounds.last() == Some(&len));
        let bounds = bounds.ok_or_else(|| error!(Count, "the counts do not add up to the {len} items"));
        Ok(Self { items, bounds: bounds.during("Ragged::new")? })
    }

    /// The number of blocks.
    pub fn len(&self) -> usize {
        self.bounds.len() - 1
    }

    /// Whether there are no blocks.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The blocks, in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[T]> + DoubleEndedIterator + Clone {
        (0..self.len()).map(|block| &self[block])
    }

    /// All the blocks' items.
    pub fn items(&self) -> &[T] {
        &self.items
    }

    /// All the blocks' items, without a copy.
    pub fn into_items(self) -> Vec<T> {
        self.items
    }
}

impl<T: Message> Ragged<T> {
    pub(crate) fn blank(counts: &[usize]) -> Inner<Self> {
        let bounds = bounds(counts.iter().copied()).ok_or_else(|| no_memory::<T>(usize::MAX))?;
        Ok(Self { items: blanks(bounds[counts.len()])?, bounds })
    }

    fn regions(&self, start: *const T) -> Inner<Regions> {
        self.bounds.array_windows().map(|[from, to]| of_items(start.wrapping_add(*from), to - from)).collect()
    }
}

impl<T> Index<usize> for Ragged<T> {
    type Output = [T];

    fn index(&self, block: usize) -> &[T] {
        &self.items[self.bounds[block]..self.bounds[block + 1]]
    }
}

impl<T> IndexMut<usize> for Ragged<T> {
    fn index_mut(&mut self, block: usize) -> &mut [T] {
        &mut self.items[self.bounds[block]..self.bounds[block + 1]]
    }
}

impl<T: fmt::Debug> fmt::Debug for Ragged<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}

// SAFETY: the bounds rise from 0 to the length of the vector, whose items are on the heap.
unsafe impl<T: Message> Blocks for Ragged<T> {
    type Item = T;

    fn source(&self) -> Inner<Regions> {
        self.regions(self.items.as_ptr())
    }
}

// SAFETY: as for `Blocks`, and the address comes from an exclusive borrow.
unsafe impl<T: Message> BlocksMut for Ragged<T> {
    fn target(&mut self) -> Inner<Regions> {
        let start = self.items.as_mut_ptr();
        self.regions(start)
    }
}
