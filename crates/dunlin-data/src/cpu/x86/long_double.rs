//! The x87's 80-bit numbers, which C stores in 16 bytes.

use std::arch::asm;
use std::cmp::Ordering;

use rustc_apfloat::ieee::{Quad, X87DoubleExtended};
use rustc_apfloat::{Float, FloatConvert};

use crate::reduce::{Real, compare_floats};

pub const LONG_DOUBLE_DIGITS: i64 = 18;

const USED_BITS: u32 = 80;
const INFINITY: u128 = 0x7fff_8000_0000_0000_0000;

pub fn long_double_to_binary128(bits: u128) -> u128 {
    let wide: Quad = X87DoubleExtended::from_bits(bits % (1 << USED_BITS)).convert(&mut false).value;
    wide.to_bits()
}

pub fn long_double_from_binary128(bits: u128) -> u128 {
    let narrow: X87DoubleExtended = Quad::from_bits(bits).convert(&mut false).value;
    narrow.to_bits()
}

#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct LongDouble(u128);

impl PartialEq for LongDouble {
    fn eq(&self, other: &Self) -> bool {
        self.partial_cmp(other) == Some(Ordering::Equal)
    }
}

impl PartialOrd for LongDouble {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        let padding = u128::BITS - USED_BITS;
        compare_floats(self.0 << padding, other.0 << padding, INFINITY << padding)
    }
}

macro_rules! x87 {
    ($($method:ident $instruction:literal)*) => {$(
        #[inline]
        fn $method(self, other: Self) -> Self {
            let mut scratch = 0u128;
            let (significand, exponent): (u64, u64);
            // SAFETY: it reads and writes ten bytes of 16-byte locals, and leaves the x87's stack empty.
            unsafe {
                asm!(
                    "fld tbyte ptr [{right}]",
                    "fld tbyte ptr [{left}]",
                    concat!($instruction, " st, st(1)"),
                    "fstp tbyte ptr [{scratch}]",
                    "fstp st(0)",
                    // A wider load could not be forwarded from the store, and would wait for it.
                    "mov {significand}, qword ptr [{scratch}]",
                    "movzx {exponent:e}, word ptr [{scratch} + 8]",
                    left = in(reg) &self.0,
                    right = in(reg) &other.0,
                    scratch = in(reg) &mut scratch,
                    significand = out(reg) significand,
                    exponent = out(reg) exponent,
                    out("st(0)") _, out("st(1)") _, out("st(2)") _, out("st(3)") _,
                    out("st(4)") _, out("st(5)") _, out("st(6)") _, out("st(7)") _,
                    options(nostack),
                );
            }
            Self(u128::from(exponent) << 64 | u128::from(significand))
        }
    )*};
}

impl Real for LongDouble {
    x87!(plus "fadd" minus "fsub" times "fmul");
}
