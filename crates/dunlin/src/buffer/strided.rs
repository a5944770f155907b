//! Views of evenly spaced items.

use super::region::{Region, blanks, of_view};
use super::{Buffer, BufferMut};
use crate::error::{During, Inner};
use crate::op::{Operand, OperandMut};
use crate::{Message, Result};
use dunlin_engine::error;
use std::marker::PhantomData;
use std::ops::{Deref, Range};
use std::{array, fmt};

/// A view of evenly spaced items of a slice, such as a matrix's column or a box's face. `S` is `&[T]` or `&mut [T]`.
///
/// It has `N` axes, each with a length and a stride in items. The items travel with the last axis varying fastest,
/// and the other side may hold them in any shape.
///
/// ```
/// use dunlin::Strided;
///
/// # dunlin::launch(1); dunlin::run(|world| {
/// let matrix = [1, 2, 3,
///               4, 5, 6];
/// let transposed = Strided::new(&matrix, [3, 2], [1, 3])?;
/// world.send(&transposed, 0)?;
/// assert_eq!(world.recv::<Vec<i32>>(0)?, [1, 4, 2, 5, 3, 6]);
/// # Ok(()) });
/// ```
#[derive(Clone, Copy)]
pub struct Strided<S, const N: usize> {
    /// Every item of the view is in the slice; and if that is exclusive, in no other view and only once in this one.
    start: *mut u8,
    shape: [usize; N],
    strides: [usize; N],
    slice: PhantomData<S>,
}

// SAFETY: it stands for part of the borrow `S`.
unsafe impl<S: Send, const N: usize> Send for Strided<S, N> {}
// SAFETY: as for `Send`.
unsafe impl<S: Sync, const N: usize> Sync for Strided<S, N> {}

impl<'a, T: Message, const N: usize> Strided<&'a [T], N> {
    /// A view to send from, which starts at the slice's first item. It is an error if it reaches past the last.
    ///
    /// ```
    /// let matrix = [0.0; 4 * 5];
    /// let column_2 = dunlin::Strided::new(&matrix[2..], [4], [5])?;
    /// assert!(dunlin::Strided::new(&matrix[2..], [5], [5]).is_err());
    /// # Ok::<(), dunlin::Error>(())
    /// ```
    pub fn new(items: &'a [T], shape: [usize; N], strides: [usize; N]) -> Result<Self> {
        Self::within(items.as_ptr().cast_mut(), items.len(), shape, strides).during("Strided::new")
    }
}

impl<'a, T: Message, const N: usize> Strided<&'a mut [T], N> {
    /// A view that can also be received into. Each stride must step over all that the smaller strides reach, so that no
    /// item is in the view twice.
    ///
    /// ```
    /// # dunlin::launch(1); dunlin::run(|world| {
    /// let mut matrix = [0; 4];
    /// world.send(&[1, 2], 0)?;
    /// world.recv_into(&mut dunlin::Strided::new_mut(&mut matrix, [2], [3])?, 0)?;
    /// assert_eq!(matrix, [1, 0, 0, 2]);
    /// # Ok(()) });
    /// ```
    pub fn new_mut(items: &'a mut [T], shape: [usize; N], strides: [usize; N]) -> Result<Self> {
        let view = Self::within(items.as_mut_ptr(), items.len(), shape, strides);
        view.and_then(Self::without_repeats).during("Strided::new_mut")
    }

    fn without_repeats(self) -> Inner<Self> {
        let Self { shape, strides, .. } = self;
        let mut axes: [_; N] = array::from_fn(|axis| (strides[axis], shape[axis]));
        axes.sort_unstable();
        let extend = |reach, &(stride, len): &_| (len == 1 || stride > reach).then(|| reach + (len - 1) * stride);
        match shape.contains(&0) || axes.iter().try_fold(0, extend).is_some() {
            true => Ok(self),
            false => Err(error!(Arg, "the axes of shape {shape:?} with strides {strides:?} overlap or interleave")),
        }
    }
}

impl<T: Message, S: Deref<Target = [T]>, const N: usize> Strided<S, N> {
    fn within(start: *mut T, len: usize, shape: [usize; N], strides: [usize; N]) -> Inner<Self> {
        let extend = |reach: usize, axis: usize| reach.checked_add((shape[axis] - 1).checked_mul(strides[axis])?);
        let count = shape.iter().try_fold(1_isize, |count, &len| count.checked_mul(len.try_into().ok()?));
        if shape.contains(&0) || count.is_some() && (0..N).try_fold(0, extend).is_some_and(|last| last < len) {
            return Ok(Self { start: start.cast(), shape, strides, slice: PhantomData });
        }
        Err(error!(Arg, "shape {shape:?} with strides {strides:?} does not fit in {len} items"))
    }

    /// The length of each axis.
    pub fn shape(&self) -> [usize; N] {
        self.shape
    }

    /// The same items, to send from. That view is `Copy`, so parts of it may overlap.
    pub fn view(&self) -> Strided<&[T], N> {
        Strided { start: self.start, shape: self.shape, strides: self.strides, slice: PhantomData }
    }

    /// The part of the view that lies in these ranges.
    ///
    /// ```
    /// let matrix = dunlin::Strided::new(&[0.0; 4 * 5], [4, 5], [5, 1])?;
    /// assert_eq!(matrix.slice([1..3, 4..5])?.shape(), [2, 1]);
    /// # Ok::<(), dunlin::Error>(())
    /// ```
    pub fn slice(self, ranges: [Range<usize>; N]) -> Result<Self> {
        let mut axes = ranges.into_iter().enumerate();
        axes.try_fold(self, |view, (axis, range)| view.part(axis, range)).during("Strided::slice")
    }

    /// The parts before and from `index` along one axis. With them, one part of a slice can be sent while another
    /// that interleaves with it is received.
    ///
    /// ```
    /// # dunlin::launch(1); dunlin::run(|world| {
    /// let mut matrix = [1, 0,
    ///                   2, 0];
    /// let (left, mut right) = dunlin::Strided::new_mut(&mut matrix, [2, 2], [2, 1])?.split_at(1, 1)?;
    /// world.send_recv(&left, 0, &mut right, 0)?;
    /// assert_eq!(matrix, [1, 1, 2, 2]);
    /// # Ok(()) });
    /// ```
    pub fn split_at(self, axis: usize, index: usize) -> Result<(Self, Self)> {
        let split = || Ok((self.part(axis, 0..index)?, self.part(axis, index..self.shape[axis])?));
        split().during("Strided::split_at")
    }

    /// The caller gives up the items that the part has.
    fn part(&self, axis: usize, range: Range<usize>) -> Inner<Self> {
        let Self { start, mut shape, strides, slice } = *self;
        if shape.get(axis).is_none_or(|&len| range.start > range.end || range.end > len) {
            return Err(error!(Arg, "{range:?} of axis {axis} is not within shape {shape:?}"));
        }
        shape[axis] = range.len();
        // The address of an empty view is never used.
        let start = start.cast::<T>().wrapping_add(range.start.wrapping_mul(strides[axis])).cast();
        Ok(Self { start, shape, strides, slice })
    }
}

impl<S, const N: usize> fmt::Debug for Strided<S, N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Strided").field("shape", &self.shape).field("strides", &self.strides).finish_non_exhaustive()
    }
}

// SAFETY: the constructors checked that the items lie in the borrowed slice.
unsafe impl<T: Message, S: Deref<Target = [T]>, const N: usize> Buffer for Strided<S, N> {
    type Item = T;
    type Owned = Vec<T>;

    #[inline]
    fn region(&self) -> Inner<Region> {
        let axes: [_; N] = array::from_fn(|axis| (self.shape[axis], self.strides[axis] as isize));
        of_view(self.start.cast::<T>(), &axes)
    }

    fn blank(&self) -> Inner<Vec<T>> {
        blanks(super::count(self)?)
    }
}

// SAFETY: the slice is borrowed exclusively, and the view holds no item twice.
unsafe impl<T: Message, const N: usize> BufferMut for Strided<&mut [T], N> {
    #[inline]
    fn region_mut(&mut self) -> Inner<Region> {
        self.region()
    }
}

// SAFETY: the items are in the slice, which does not move with the view.
unsafe impl<T: Message, S: Deref<Target = [T]>, const N: usize> Operand for Strided<S, N> {
    type Item = T;

    #[inline]
    fn source(&self) -> Inner<Region> {
        self.region()
    }
}

// SAFETY: as for `Operand` and `BufferMut`.
unsafe impl<T: Message, const N: usize> OperandMut for Strided<&mut [T], N> {
    #[inline]
    fn target(&mut self) -> Inner<Region> {
        self.region_mut()
    }
}
