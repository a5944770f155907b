//! The arithmetic of each kind of element.

use std::cmp::Ordering;

use half::f16;
use rustc_apfloat::Float;
use rustc_apfloat::ieee::Quad;

/// Arithmetic whose result has the same bits however it is compiled. Integers wrap.
pub(crate) trait Real: Copy {
    fn plus(self, other: Self) -> Self;
    fn minus(self, other: Self) -> Self;
    fn times(self, other: Self) -> Self;
}

#[inline(always)]
pub(super) fn is_nan<T: PartialOrd>(number: T) -> bool {
    number.partial_cmp(&number).is_none()
}

macro_rules! real {
    ($($type:ty),* => |$a:ident, $b:ident| $plus:expr, $minus:expr, $times:expr) => {$(
        impl Real for $type {
            real!(@method plus $a $b $plus);
            real!(@method minus $a $b $minus);
            real!(@method times $a $b $times);
        }
    )*};
    (@method $name:ident $a:ident $b:ident $result:expr) => {
        #[inline(always)]
        fn $name(self, $b: Self) -> Self {
            let $a = self;
            $result
        }
    };
}

/// Of two NaNs the processor keeps the first, but the compiler may swap operands, and differently in each loop.
#[inline(always)]
fn unless_nan<T: Copy + PartialOrd>(left: T, result: T) -> T {
    if is_nan(left) { left } else { result }
}

real!(i8, i16, i32, i64, i128 => |a, b| a.wrapping_add(b), a.wrapping_sub(b), a.wrapping_mul(b));
real!(f16, f32, f64 => |a, b| unless_nan(a, a + b), unless_nan(a, a - b), unless_nan(a, a * b));
real!(Binary128 => |a, b| a.with(b, |a, b| (a + b).value), a.with(b, |a, b| (a - b).value), a.with(b, |a, b| (a * b).value));

/// IEEE quadruple precision, in software.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Binary128(u128);

impl Binary128 {
    #[inline(never)]
    fn with(self, other: Self, operation: fn(Quad, Quad) -> Quad) -> Self {
        Self(operation(Quad::from_bits(self.0), Quad::from_bits(other.0)).to_bits())
    }
}

impl PartialEq for Binary128 {
    fn eq(&self, other: &Self) -> bool {
        self.partial_cmp(other) == Some(Ordering::Equal)
    }
}

impl PartialOrd for Binary128 {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        compare_floats(self.0, other.0, 0x7fff << 112)
    }
}

/// Compares floating-point numbers by their bits, the highest of which is the sign.
#[inline]
pub(crate) fn compare_floats(left: u128, right: u128, infinity: u128) -> Option<Ordering> {
    let key = |bits: u128| {
        let magnitude = bits as i128 & i128::MAX;
        (magnitude <= infinity as i128).then(|| if (bits as i128) < 0 { -magnitude } else { magnitude })
    };
    Some(key(left)?.cmp(&key(right)?))
}

#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Complex<T>(T, T);

impl<T: Real> Real for Complex<T> {
    #[inline(always)]
    fn plus(self, other: Self) -> Self {
        Self(self.0.plus(other.0), self.1.plus(other.1))
    }

    #[inline(always)]
    fn minus(self, other: Self) -> Self {
        Self(self.0.minus(other.0), self.1.minus(other.1))
    }

    #[inline(always)]
    fn times(self, Self(c, d): Self) -> Self {
        let Self(a, b) = self;
        Self(a.times(c).minus(b.times(d)), a.times(d).plus(b.times(c)))
    }
}

/// A value and its index, packed.
#[derive(Clone, Copy)]
#[repr(C, packed)]
pub(super) struct Located<V: Copy, I: Copy>(pub V, pub I);
