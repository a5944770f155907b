//! The types that travel as they lie in memory.

pub mod datatypes;
#[cfg(feature = "serde")]
pub mod encoded;
pub mod layout;

use dunlin_engine::Label;
use layout::{Field, Layout, replace_invalid};
use std::marker::PhantomData;
use std::mem::offset_of;

/// Plain data, which can be sent as it lies in memory.
///
/// Numbers, `bool` and `char` are messages, and so are arrays and tuples of messages. Your own types
/// [derive](macro@crate::Message) it.
///
/// Each message carries a hash of its type's name and structure, and a receiver that expects another type gets an error
/// that names both. An array counts as so many of its elements. Types with invalid bit patterns (`bool`, `char` and
/// enums) are also checked on arrival, so not even a sender in C can make one invalid.
///
/// ```
/// # dunlin::launch(1); dunlin::run(|world| {
/// world.send(&[[1_i32, 2], [3, 4]], 0)?;
/// assert_eq!(world.recv::<Vec<i32>>(0)?, [1, 2, 3, 4]);
///
/// world.send(&1_i32, 0)?;
/// let error = world.recv::<f32>(0).unwrap_err();
/// assert_eq!(error.to_string(), "recv: the message holds i32, but this rank expects f32");
/// # Ok(()) });
/// ```
///
/// # Safety
/// Only the derive macro may implement this trait.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not plain data, so it cannot be a message",
    note = "add `#[derive(dunlin::Message)]`, or send the value with `dunlin::encode` (feature `serde`)"
)]
pub unsafe trait Message: Copy + Send + Sync + 'static {
    /// What a value is made of when it is used as a [`Buffer`](crate::Buffer): `T` for `[T; N]`, and otherwise `Self`.
    type Element: Message;

    #[doc(hidden)]
    const LAYOUT: &'static Layout;

    #[doc(hidden)]
    #[inline(always)]
    fn label() -> Label {
        const { Label::new(Self::LAYOUT.hash) }
    }
}

macro_rules! scalars {
    ($($($type:ty)* => $mend:expr;)*) => {$($(
        // SAFETY: a scalar has no padding, and those with invalid values are given a way to mend them.
        unsafe impl Message for $type {
            type Element = Self;
            const LAYOUT: &'static Layout = &Layout::scalar::<Self>(stringify!($type), $mend);
        }
    )*)*};
}

scalars! {
    u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize f32 f64 => None;
    bool => Some(|bytes| replace_invalid(bytes, 0_u8, |value| value <= 1));
    char => Some(|bytes| replace_invalid(bytes, 0_u32, |value| char::from_u32(value).is_some()));
}

// SAFETY: an array is its items, back to back.
unsafe impl<T: Message, const N: usize> Message for [T; N] {
    type Element = T;
    const LAYOUT: &'static Layout = &Layout::array(T::LAYOUT, N);

    #[inline(always)]
    fn label() -> Label {
        T::label()
    }
}

// SAFETY: it has no bytes.
unsafe impl<T: ?Sized + Send + Sync + 'static> Message for PhantomData<T> {
    type Element = Self;
    const LAYOUT: &'static Layout = &Layout::structure::<Self>("PhantomData", &[]);
}

macro_rules! tuples {
    ($(($($index:tt $T:ident)*))*) => {$(
        // SAFETY: every field is listed, with its own offset and type.
        unsafe impl<$($T: Message),*> Message for ($($T,)*) {
            type Element = Self;
            const LAYOUT: &'static Layout = &Layout::structure::<Self>("", &[
                $(Field::new::<Self, $T>(stringify!($index), offset_of!(Self, $index), |it| &raw const it.$index)),*
            ]);
        }
    )*};
}

tuples!((0 A) (0 A 1 B) (0 A 1 B 2 C) (0 A 1 B 2 C 3 D) (0 A 1 B 2 C 3 D 4 E) (0 A 1 B 2 C 3 D 4 E 5 F));
