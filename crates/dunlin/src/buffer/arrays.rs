//! `ndarray`'s arrays and views as buffers.

use super::region::{Region, blanks, of_view};
use super::{Buffer, BufferMut};
use crate::Message;
use crate::error::Inner;
use crate::op::{Operand, OperandMut};
use ndarray::{ArrayBase, ArrayRef, Data, DataMut, Dimension};
use smallvec::SmallVec;

fn of_array<T: Message, D: Dimension>(start: *const T, array: &ArrayRef<T, D>) -> Inner<Region> {
    let axes: SmallVec<_, 6> = array.shape().iter().copied().zip(array.strides().iter().copied()).collect();
    of_view(start, &axes)
}

// SAFETY: the region has the array's own shape and strides.
unsafe impl<T: Message, D: Dimension> Buffer for ArrayRef<T, D> {
    type Item = T;
    type Owned = Vec<T>;

    fn region(&self) -> Inner<Region> {
        of_array(self.as_ptr(), self)
    }

    fn blank(&self) -> Inner<Vec<T>> {
        blanks(self.len())
    }
}

// SAFETY: an exclusive `ArrayRef` shares no item, and holds none twice.
unsafe impl<T: Message, D: Dimension> BufferMut for ArrayRef<T, D> {
    fn region_mut(&mut self) -> Inner<Region> {
        of_array(self.as_mut_ptr(), self)
    }
}

// SAFETY: as for `ArrayRef`.
unsafe impl<T: Message, S: Data<Elem = T>, D: Dimension> Buffer for ArrayBase<S, D, T> {
    type Item = T;
    type Owned = Vec<T>;

    fn region(&self) -> Inner<Region> {
        (**self).region()
    }

    fn blank(&self) -> Inner<Vec<T>> {
        (**self).blank()
    }
}

// SAFETY: as for `ArrayRef`; dereferencing unshares a shared array.
unsafe impl<T: Message, S: DataMut<Elem = T>, D: Dimension> BufferMut for ArrayBase<S, D, T> {
    fn region_mut(&mut self) -> Inner<Region> {
        (**self).region_mut()
    }
}

// SAFETY: an array reaches its items through a pointer, so they do not move with it.
unsafe impl<T: Message, S: Data<Elem = T>, D: Dimension> Operand for ArrayBase<S, D, T> {
    type Item = T;

    fn source(&self) -> Inner<Region> {
        self.region()
    }
}

// SAFETY: as for `Operand` and `BufferMut`.
unsafe impl<T: Message, S: DataMut<Elem = T>, D: Dimension> OperandMut for ArrayBase<S, D, T> {
    fn target(&mut self) -> Inner<Region> {
        self.region_mut()
    }
}
