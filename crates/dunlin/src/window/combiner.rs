//! How an accumulate combines an item with the target's.

use crate::reducer::word_of;
use crate::{And, Bits, Max, Min, Number, Or, Product, Sum, Xor};
use dunlin_data::{Named, Op};

/// Updates items of type `T` in a window: [`Sum`], [`Product`], [`Min`], [`Max`] or [`Replace`] on [`Number`]s, and
/// [`And`], [`Or`] or [`Xor`] on [`Bits`].
///
/// # Safety
/// Only this crate may implement this trait.
#[diagnostic::on_unimplemented(message = "`{Self}` cannot update items of `{T}` in a window")]
pub unsafe trait Combiner<T>: Copy {
    #[doc(hidden)]
    const OP: Op;
    #[doc(hidden)]
    const ELEMENT: Named;
}

/// Keeps the incoming value. Unlike a put, it is atomic for each number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Replace;

macro_rules! combiners {
    ($($bound:ident, $element:expr => $($name:ident $op:ident),*;)*) => {$($(
        // SAFETY: an item is whole elements, with no gaps.
        unsafe impl<T: $bound> Combiner<T> for $name {
            const OP: Op = Op::$op;
            const ELEMENT: Named = $element;
        }
    )*)*};
}

combiners! {
    Number, T::NAMED => Sum Sum, Product Prod, Min Min, Max Max, Replace Replace;
    Bits, word_of::<T>() => And Band, Or Bor, Xor Bxor;
}
