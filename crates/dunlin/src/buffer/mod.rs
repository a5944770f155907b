//! The places that messages are sent from and received into.

#[cfg(feature = "ndarray")]
mod arrays;
mod blocks;
mod ragged;
pub mod region;
mod strided;

pub use blocks::{Blocks, BlocksMut, Regions};
pub use ragged::Ragged;
pub use strided::Strided;

use crate::Message;
use crate::error::Inner;
use region::{Region, blanks, of_items, packed};

/// Items that can be sent, without a copy: a [`Message`], a slice or `Vec` of them, a string or a [`Strided`] view.
///
/// With the `ndarray` feature, that crate's arrays and views are buffers too. Their items travel in logical order.
///
/// ```
/// # dunlin::launch(1); dunlin::run(|world| {
/// let numbers = vec![1, 2, 3];
/// world.send(&numbers[0], 0)?;
/// world.send(&numbers[1..], 0)?;
/// world.send(&numbers, 0)?;
/// world.send("text, as bytes", 0)?;
/// # Ok(()) });
/// ```
///
/// # Safety
/// Only this crate may implement this trait.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a buffer of messages",
    note = "add `#[derive(dunlin::Message)]`, or send the value with `dunlin::encode` (feature `serde`)"
)]
pub unsafe trait Buffer {
    /// What it holds.
    type Item: Message;
    /// What holds a reduction's result: `Self` for a single value or an array, and otherwise a `Vec`.
    type Owned: BufferMut<Item = Self::Item>;

    #[doc(hidden)]
    fn region(&self) -> Inner<Region>;

    /// Room for as many items.
    #[doc(hidden)]
    fn blank(&self) -> Inner<Self::Owned>;
}

/// A [`Buffer`] that can be received into. A receive never changes its length.
///
/// # Safety
/// Only this crate may implement this trait.
#[diagnostic::on_unimplemented(message = "a message cannot be received into `{Self}`")]
pub unsafe trait BufferMut: Buffer {
    #[doc(hidden)]
    fn region_mut(&mut self) -> Inner<Region>;
}

/// How many items a buffer holds.
#[inline(always)]
pub fn count<B: Buffer + ?Sized>(buffer: &B) -> Inner<usize> {
    Ok(buffer.region()?.len() / packed::<B::Item>())
}

#[inline(always)]
fn of_value<T: Message>(value: *const T) -> Inner<Region> {
    of_items(value.cast::<T::Element>(), T::LAYOUT.packed / packed::<T::Element>())
}

// SAFETY: a message is some of its elements, back to back.
unsafe impl<T: Message> Buffer for T {
    type Item = T::Element;
    type Owned = T;

    #[inline(always)]
    fn region(&self) -> Inner<Region> {
        of_value(self)
    }

    #[inline(always)]
    fn blank(&self) -> Inner<T> {
        Ok(*self)
    }
}

// SAFETY: as for `Buffer`, and the address comes from an exclusive borrow.
unsafe impl<T: Message> BufferMut for T {
    #[inline(always)]
    fn region_mut(&mut self) -> Inner<Region> {
        of_value(&raw mut *self)
    }
}

macro_rules! slices {
    ($([$($T:ident)?] $type:ty: $item:ty $(, $as_mut_ptr:ident)?;)*) => {$(
        // SAFETY: the region is the slice's.
        unsafe impl<$($T: Message)?> Buffer for $type {
            type Item = $item;
            type Owned = Vec<$item>;

            #[inline(always)]
            fn region(&self) -> Inner<Region> {
                of_items(self.as_ptr(), self.len())
            }

            #[inline]
            fn blank(&self) -> Inner<Self::Owned> {
                blanks(self.len())
            }
        }

        $(
            // SAFETY: as for `Buffer`, and the address comes from an exclusive borrow.
            unsafe impl<T: Message> BufferMut for $type {
                #[inline(always)]
                fn region_mut(&mut self) -> Inner<Region> {
                    of_items(self.$as_mut_ptr(), self.len())
                }
            }
        )?
    )*};
}

slices! {
    [T] [T]: T, as_mut_ptr;
    [T] Vec<T>: T, as_mut_ptr;
    [T] Box<[T]>: T, as_mut_ptr;
    [] str: u8;
    [] String: u8;
}
