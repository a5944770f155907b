//! The ways in which an operation can hold a buffer.

use crate::buffer::region::Region;
use crate::error::Inner;
use crate::{Buffer, BufferMut, Message};
use std::sync::Arc;

/// A [`Buffer`] as an operation holds it: borrowed, or owned in a `Vec`, `String`, `Box` or `Arc`, or as a view.
///
/// What these share is that the items stay where they are when the operation moves.
///
/// # Safety
/// Only this crate may implement this trait.
#[diagnostic::on_unimplemented(
    message = "an operation cannot hold `{Self}`",
    note = "pass a reference to a buffer, or a `Vec`, `Box` or `Arc` that owns one"
)]
pub unsafe trait Operand {
    /// What the buffer holds.
    type Item: Message;

    #[doc(hidden)]
    fn source(&self) -> Inner<Region>;
}

/// An [`Operand`] that can be received into.
///
/// # Safety
/// Only this crate may implement this trait.
#[diagnostic::on_unimplemented(
    message = "an operation cannot receive into `{Self}`",
    note = "pass a `&mut` reference to a buffer, or a `Vec` or `Box` that owns one"
)]
pub unsafe trait OperandMut: Operand {
    #[doc(hidden)]
    fn target(&mut self) -> Inner<Region>;
}

macro_rules! operands {
    ($([$($parameters:tt)*] $holder:ty => $buffer:ty;)*) => {$(
        // SAFETY: the buffer is behind a pointer, which keeps it alive.
        unsafe impl<$($parameters)*> Operand for $holder {
            type Item = <$buffer as Buffer>::Item;

            #[inline(always)]
            fn source(&self) -> Inner<Region> {
                <$buffer as Buffer>::region(self)
            }
        }
    )*};
}

operands! {
    [B: Buffer + ?Sized] &B => B;
    [B: Buffer + ?Sized] &mut B => B;
    [B: Buffer + ?Sized] Box<B> => B;
    [B: Buffer + ?Sized] Arc<B> => B;
    [T: Message] Vec<T> => Vec<T>;
    [] String => String;
}

macro_rules! exclusive_operands {
    ($([$($parameters:tt)*] $holder:ty => $buffer:ty;)*) => {$(
        // SAFETY: as for `Operand`, and the pointer is the only way to the buffer.
        unsafe impl<$($parameters)*> OperandMut for $holder {
            #[inline(always)]
            fn target(&mut self) -> Inner<Region> {
                <$buffer as BufferMut>::region_mut(self)
            }
        }
    )*};
}

exclusive_operands! {
    [B: BufferMut + ?Sized] &mut B => B;
    [B: BufferMut + ?Sized] Box<B> => B;
    [T: Message] Vec<T> => Vec<T>;
}
