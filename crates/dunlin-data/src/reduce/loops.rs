//! The operations on one pair of elements, and the loops that apply them.

use std::cmp::Ordering;
use std::hint::select_unpredictable;
use std::ops::{BitAnd, BitOr, BitXor};
use std::sync::atomic::{self, compiler_fence};

use half::slice::HalfFloatSliceExt;

use super::numbers::{Located, Real, is_nan};
use crate::copy_bytes;
use crate::cpu::widest;

pub(crate) type Apply = unsafe fn(left: *const u8, right: *const u8, out: *mut u8, bytes: usize);

pub(crate) trait Combine<T> {
    fn combine(left: T, right: T) -> T;
}

pub(super) trait Bits:
    Copy + Eq + From<bool> + BitAnd<Output = Self> + BitOr<Output = Self> + BitXor<Output = Self>
{
    #[inline(always)]
    fn truth(self) -> bool {
        self != false.into()
    }
}

impl<T: Copy + Eq + From<bool> + BitAnd<Output = T> + BitOr<Output = T> + BitXor<Output = T>> Bits for T {}

macro_rules! operations {
    ($($name:ident: $bound:ident |$left:ident, $right:ident| $result:expr;)*) => {$(
        pub(super) struct $name;

        impl<T: Copy + $bound> Combine<T> for $name {
            #[inline(always)]
            fn combine($left: T, $right: T) -> T {
                $result
            }
        }
    )*};
}

// A NaN wins over any number, and a tie goes to the left.
operations! {
    Max: PartialOrd |left, right| if is_nan(left) | (left >= right) { left } else { right };
    Min: PartialOrd |left, right| if is_nan(left) | (left <= right) { left } else { right };
    Sum: Real |left, right| left.plus(right);
    Prod: Real |left, right| left.times(right);
    Land: Bits |left, right| (left.truth() & right.truth()).into();
    Lor: Bits |left, right| (left.truth() | right.truth()).into();
    Lxor: Bits |left, right| (left.truth() ^ right.truth()).into();
    Band: Bits |left, right| left & right;
    Bor: Bits |left, right| left | right;
    Bxor: Bits |left, right| left ^ right;
}

/// `MPI_MAXLOC` or `MPI_MINLOC`. Of equal values, or two NaNs, the lower index wins.
pub(super) struct Locate<const MAX: bool>;

impl<const MAX: bool, V: Copy + PartialOrd, I: Copy + PartialOrd> Combine<Located<V, I>> for Locate<MAX> {
    #[inline(always)]
    fn combine(left: Located<V, I>, right: Located<V, I>) -> Located<V, I> {
        let (Located(a, i), Located(b, j)) = (left, right);
        if !matches!(a.partial_cmp(&b), Some(Ordering::Less | Ordering::Greater)) {
            let keep_left = if is_nan(a) == is_nan(b) { i <= j } else { is_nan(a) };
            return if keep_left { left } else { right };
        }
        let keep_left = (a > b) == MAX;
        Located(select_unpredictable(keep_left, a, b), select_unpredictable(keep_left, i, j))
    }
}

/// Combines groups of `N` elements from `done` while one fits, and returns where it stopped. A group is read whole
/// before it is written, so that the compiler can use vectors although `out` may be an operand.
#[inline(always)]
unsafe fn groups<T: Copy, C: Combine<T>, const N: usize>(
    (left, right, out): (*const u8, *const u8, *mut u8),
    mut done: usize,
    bytes: usize,
) -> usize {
    while bytes - done >= size_of::<[T; N]>() {
        // SAFETY: the group is within the operands, and every bit pattern is a `T`.
        unsafe {
            let mut group = left.add(done).cast::<[T; N]>().read_unaligned();
            let other = right.add(done).cast::<[T; N]>().read_unaligned();
            for lane in 0..N {
                group[lane] = C::combine(group[lane], other[lane]);
            }
            out.add(done).cast::<[T; N]>().write_unaligned(group);
        }
        // Keeps the compiler from vectorising across groups as well, which it does with slow gathers.
        compiler_fence(atomic::Ordering::SeqCst);
        done += size_of::<[T; N]>();
    }
    done
}

/// The loop for elements that fit in vector lanes.
#[inline(always)]
pub(crate) unsafe fn in_lanes<T: Copy, C: Combine<T>>(left: *const u8, right: *const u8, out: *mut u8, bytes: usize) {
    let operands = (left, right, out);
    // SAFETY: the caller's operands.
    unsafe {
        let done = match const { size_of::<T>() } {
            1 => groups::<T, C, 8>(operands, groups::<T, C, 64>(operands, 0, bytes), bytes),
            2 => groups::<T, C, 32>(operands, 0, bytes),
            4 => groups::<T, C, 16>(operands, 0, bytes),
            8 => groups::<T, C, 8>(operands, 0, bytes),
            _ => groups::<T, C, 4>(operands, 0, bytes),
        };
        // Tells the compiler that the rest is too short to be worth vectors.
        std::hint::assert_unchecked(bytes - done < 64);
        groups::<T, C, 1>(operands, done, bytes);
    }
}

/// The loop for other elements.
pub(super) unsafe fn one_by_one<T: Copy, C: Combine<T>>(left: *const u8, right: *const u8, out: *mut u8, bytes: usize) {
    // SAFETY: the caller's operands.
    unsafe { groups::<T, C, 1>((left, right, out), 0, bytes) };
}

/// The loop for 16-bit reals, in single precision. That has enough bits for rounding twice to change nothing.
pub(super) unsafe fn widened<H, C>(left: *const u8, right: *const u8, out: *mut u8, bytes: usize)
where
    H: Copy + Default,
    [H]: HalfFloatSliceExt,
    C: Combine<f32>,
{
    const BATCH: usize = 128;
    let (mut narrow, mut wide) = ([H::default(); BATCH], [[0f32; BATCH]; 2]);
    for done in (0..bytes).step_by(size_of_val(&narrow)) {
        let narrow = &mut narrow[..BATCH.min((bytes - done) / size_of::<H>())];
        let (count, len) = (narrow.len(), size_of_val(narrow));
        // SAFETY: the batch is within the operands and the local arrays, and every bit pattern is an `H`.
        unsafe {
            for (operand, wide) in [left, right].into_iter().zip(&mut wide) {
                copy_bytes(operand.add(done), narrow.as_mut_ptr().cast(), len);
                narrow.convert_to_f32_slice(&mut wide[..count]);
            }
            let [result, other] = wide.each_mut().map(|wide| wide.as_mut_ptr().cast::<u8>());
            widest::<f32, C>()(result, other, result, count * size_of::<f32>());
            narrow.convert_from_f32_slice(&wide[0][..count]);
            copy_bytes(narrow.as_ptr().cast(), out.add(done), len);
        }
    }
}

/// Takes one operand as it is.
pub(super) unsafe fn keep<const LEFT: bool>(left: *const u8, right: *const u8, out: *mut u8, bytes: usize) {
    let kept = if LEFT { left } else { right };
    if kept != out {
        // SAFETY: the caller's operands, which are the same or apart.
        unsafe { copy_bytes(kept, out, bytes) };
    }
}
