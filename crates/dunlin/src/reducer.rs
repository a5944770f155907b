//! How a reduction combines two items.

use crate::Message;
use crate::buffer::region::{blanks, mend, of_items, packed};
use crate::error::{Inner, bad_shape};
use crate::job::abort;
use crate::landing::invalid;
use crate::message::datatypes::of_packed;
use dunlin_data::{Datatype, Kernel, Named, Op};
use dunlin_engine::{Reduction, UserOp, error};
use std::sync::Arc;

/// Combines items of type `T` in a reduction: a built-in operation, or a closure.
///
/// | reducer | items |
/// | --- | --- |
/// | [`Sum`], [`Product`], [`Min`], [`Max`] | [`Number`]s |
/// | [`And`], [`Or`], [`Xor`] | [`Bits`] |
/// | [`MinLoc`], [`MaxLoc`] | a number and an integer index |
/// | `Fn(T, T) -> T` | any [`Message`] |
///
/// A closure must be associative, but need not be commutative: its first argument comes from the lower ranks. It must
/// be `Copy`, which one that only borrows is. For given ranks and placement, a result has the same bits in every run.
///
/// ```
/// # dunlin::launch(3); dunlin::run(|world| {
/// let mine = world.rank() as f64;
/// assert_eq!(world.all_reduce(&mine, dunlin::Max)?, 2.0);
///
/// let span = |a: (f64, f64), b: (f64, f64)| (a.0.min(b.0), a.1.max(b.1));
/// assert_eq!(world.all_reduce(&(mine, mine), span)?, (0.0, 2.0));
/// # Ok(()) });
/// ```
///
/// # Safety
/// Only this crate may implement this trait.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot reduce items of `{T}`",
    note = "a closure `|a: {T}, b: {T}| ...` can reduce any message"
)]
pub unsafe trait Reducer<T>: Copy {
    /// # Safety
    /// The result is not used once anything that `self` borrows is gone.
    #[doc(hidden)]
    unsafe fn reduction(self) -> Inner<Reduction>;

    /// A built-in operation's loop.
    #[doc(hidden)]
    #[inline(always)]
    fn kernel(self) -> Option<Kernel> {
        None
    }
}

/// The integers (but not `u128`), `f32` and `f64`, and arrays of them, which are reduced element by element.
///
/// # Safety
/// Only this crate may implement this trait.
#[diagnostic::on_unimplemented(message = "`{Self}` is not a number", note = "a closure can reduce any message")]
pub unsafe trait Number: Message {
    #[doc(hidden)]
    const NAMED: Named;
}

/// The integers and `bool`, and arrays of them, which are reduced bit by bit.
///
/// # Safety
/// Only this crate may implement this trait.
#[diagnostic::on_unimplemented(message = "`{Self}` is not an integer or a `bool`")]
pub unsafe trait Bits: Message {}

macro_rules! numbers {
    ($($type:ty: $named:ident),*) => {$(
        // SAFETY: the named type has this size and meaning.
        unsafe impl Number for $type {
            const NAMED: Named = Named::$named;
        }
    )*};
}

numbers!(u8: Uint8, u16: Uint16, u32: Uint32, u64: Uint64, usize: Uint64, f32: Float, f64: Double);
numbers!(i8: Int8, i16: Int16, i32: Int32, i64: Int64, isize: Int64, i128: Integer16);

// SAFETY: an array is so many of its numbers.
unsafe impl<T: Number, const N: usize> Number for [T; N] {
    const NAMED: Named = T::NAMED;
}

macro_rules! bits {
    ($($type:ty)*) => {$(
        // SAFETY: combining bytes keeps within any type.
        unsafe impl Bits for $type {}
    )*};
}

bits!(bool u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize);

// SAFETY: as for its elements.
unsafe impl<T: Bits, const N: usize> Bits for [T; N] {}

macro_rules! built_in {
    ($($(#[$doc:meta])* $name:ident<$($T:ident: $bound:path),*> for $item:ty = $kernel:expr;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub struct $name;

        // SAFETY: an item's packed form is whole elements of the kernel.
        unsafe impl<$($T: $bound),*> Reducer<$item> for $name {
            #[inline(always)]
            unsafe fn reduction(self) -> Inner<Reduction> {
                let kernel = Reducer::<$item>::kernel(self);
                kernel.map(Reduction::Predefined).ok_or_else(|| undefined::<$item>(stringify!($name)))
            }

            #[inline(always)]
            fn kernel(self) -> Option<Kernel> {
                $kernel
            }
        }
    )*};
}

built_in! {
    /// Adds. Integers wrap.
    Sum<T: Number> for T = Kernel::of_named(Op::Sum, T::NAMED);
    /// Multiplies. Integers wrap.
    Product<T: Number> for T = Kernel::of_named(Op::Prod, T::NAMED);
    /// Keeps the least.
    Min<T: Number> for T = Kernel::of_named(Op::Min, T::NAMED);
    /// Keeps the greatest.
    Max<T: Number> for T = Kernel::of_named(Op::Max, T::NAMED);
    /// Combines as `&` does.
    And<T: Bits> for T = bitwise::<T>(Op::Band);
    /// Combines as `|` does.
    Or<T: Bits> for T = bitwise::<T>(Op::Bor);
    /// Combines as `^` does.
    Xor<T: Bits> for T = bitwise::<T>(Op::Bxor);
    /// Keeps the `(value, index)` with the least value; among equals, that with the least index.
    ///
    /// ```
    /// # dunlin::launch(3); dunlin::run(|world| {
    /// let cost = [5.0, 2.0, 2.0][world.rank()];
    /// assert_eq!(world.all_reduce(&(cost, world.rank()), dunlin::MinLoc)?, (2.0, 1));
    /// # Ok(()) });
    /// ```
    MinLoc<V: Number, I: Number> for (V, I) = locating::<V, I>(Op::MinLoc);
    /// Keeps the `(value, index)` with the greatest value; among equals, that with the least index.
    MaxLoc<V: Number, I: Number> for (V, I) = locating::<V, I>(Op::MaxLoc);
}

/// The unit is that of C's type of the same size, since ranks choose their algorithm by it.
#[inline(always)]
fn bitwise<T: Bits>(op: Op) -> Option<Kernel> {
    Kernel::of_named(op, word_of::<T>())
}

/// The type of the integers that a `T` is made of.
pub const fn word_of<T: Bits>() -> Named {
    match align_of::<T>() {
        1 => Named::Uint8,
        2 => Named::Uint16,
        4 => Named::Uint32,
        8 => Named::Uint64,
        _ => Named::Integer16,
    }
}

fn locating<V: Number, I: Number>(op: Op) -> Option<Kernel> {
    let pair = Datatype::value_index(Datatype::named(V::NAMED), Datatype::named(I::NAMED)).ok()?;
    Kernel::find(op, &pair).filter(|kernel| kernel.unit() == packed::<(V, I)>())
}

#[cold]
fn undefined<T>(name: &'static str) -> dunlin_engine::Error {
    error!(Op, "{name} is not defined on {}", std::any::type_name::<T>())
}

// SAFETY: the engine gives the function whole packed items. It may drop the closure at any time, which runs no code
// since that is `Copy`, and may call it on any thread.
unsafe impl<T: Message, F: Fn(T, T) -> T + Copy + Send + Sync> Reducer<T> for F {
    unsafe fn reduction(self) -> Inner<Reduction> {
        type Function<'a> = Box<dyn Fn(*const u8, *mut u8, usize) + Send + Sync + 'a>;
        let function: Function<'_> = Box::new(move |left, right, count| {
            // SAFETY: the engine passes `count` packed items on each side, and nothing else uses `right`.
            if let Err(cause) = unsafe { combine(self, left, right, count) } {
                abort(1, &format!("a reduction cannot go on: {cause}"));
            }
        });
        // SAFETY: the caller's promise.
        let function = unsafe { std::mem::transmute::<Function<'_>, Function<'static>>(function) };
        Ok(Reduction::User(Arc::new(UserOp { datatype: of_packed(T::LAYOUT).map_err(bad_shape)?, function })))
    }
}

/// # Safety
/// Both pointers lead to `count` packed items, at any alignment, and those at `right` are this call's to write.
unsafe fn combine<T: Message>(
    function: impl Fn(T, T) -> T,
    left: *const u8,
    right: *mut u8,
    count: usize,
) -> Inner<()> {
    let bytes = count * packed::<T>();
    // SAFETY: the caller's promise. Bytes are read as a `T` only if all patterns are valid, or once they are mended.
    unsafe {
        if T::LAYOUT.dense && !T::LAYOUT.checked {
            let (left, right) = (left.cast::<T>(), right.cast::<T>());
            for (left, right) in (0..count).map(|index| (left.add(index), right.add(index))) {
                right.write_unaligned(function(left.read_unaligned(), right.read_unaligned()));
            }
            return Ok(());
        }
        let unpack = |from: *const u8| -> Inner<Vec<T>> {
            let mut items = blanks(count)?;
            let region = of_items(items.as_mut_ptr(), count)?;
            region.unpack(0, from, bytes);
            if !T::LAYOUT.checked || mend(&region, bytes, T::LAYOUT) { Ok(items) } else { Err(invalid(T::LAYOUT)) }
        };
        let (lefts, mut rights) = (unpack(left)?, unpack(right)?);
        rights.iter_mut().zip(lefts).for_each(|(right, left)| *right = function(left, *right));
        of_items(rights.as_ptr(), count)?.pack(0, right, bytes);
    }
    Ok(())
}
