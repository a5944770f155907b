//! Reduction kernels against scalar references.

use dunlin_data::{Datatype, Kernel, Named, Op};
use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};

fn seeded() -> TestRng {
    TestRng::deterministic_rng(RngAlgorithm::XorShift)
}

fn apply(kernel: Kernel, left: &[u8], right: &[u8]) -> Vec<u8> {
    assert_eq!(left.len(), right.len());
    let mut out = vec![0; left.len()];
    // SAFETY: all three have the same length.
    unsafe { kernel.apply(left.as_ptr(), right.as_ptr(), out.as_mut_ptr(), out.len()) };
    out
}

fn reduce(op: Op, named: Named, left: &[u8], right: &[u8]) -> Vec<u8> {
    apply(Kernel::of_named(op, named).unwrap(), left, right)
}

/// Bytes with many zeros, ties and NaNs.
fn awkward(rng: &mut TestRng, unit: usize, count: usize) -> Vec<u8> {
    let mut bytes = vec![0; unit * count];
    for element in bytes.chunks_mut(unit) {
        match rng.random_range(0..4) {
            0 => {}
            1 => element.fill_with(|| if rng.random_ratio(1, 6) { rng.random() } else { 0xff }),
            _ => element.fill_with(|| rng.random()),
        }
    }
    bytes
}

#[test]
fn bits_do_not_depend_on_count_alignment_or_aliasing() {
    let rng = &mut seeded();
    for (&op, &named) in Op::ALL.iter().flat_map(|op| Named::ALL.iter().map(move |named| (op, named))) {
        let Some(kernel) = Kernel::of_named(op, named) else { continue };
        let (unit, shift) = (kernel.unit(), rng.random_range(0..8));
        assert_eq!(unit, named.size());
        let count = rng.random_range(130..260);
        let [left, right] = [(); 2].map(|()| awkward(rng, unit, count));
        let singly: Vec<_> = left.chunks(unit).zip(right.chunks(unit)).flat_map(|(a, b)| apply(kernel, a, b)).collect();
        assert_eq!(apply(kernel, &left, &right), singly, "{op:?} {named:?}");
        for side in 0..2 {
            let mut shifted = [&left, &right].map(|operand| [&[7; 8][..shift], operand, &[7]].concat());
            let operands = shifted.each_mut().map(|operand| operand[shift..].as_mut_ptr());
            // SAFETY: both operands have that many bytes.
            unsafe { kernel.apply(operands[0], operands[1], operands[side], left.len()) };
            assert_eq!(shifted[side], [&[7; 8][..shift], &singly, &[7]].concat(), "{op:?} {named:?} in place");
        }
    }
}

/// Checks the kernels of some named types against functions on a Rust type.
macro_rules! check {
    ($type:ty, $names:expr, $random:expr, $($op:ident $reference:expr),*) => {{
        let [left, right]: [Vec<$type>; 2] = [(); 2].map(|()| (0..203).map(|_| $random).collect());
        let bytes = |numbers: &[$type]| -> Vec<u8> { numbers.iter().flat_map(|it| it.to_ne_bytes()).collect() };
        for named in $names {$(
            let reference: fn($type, $type) -> $type = $reference;
            let expected: Vec<_> = left.iter().zip(&right).map(|(&a, &b)| reference(a, b)).collect();
            assert_eq!(reduce(Op::$op, named, &bytes(&left), &bytes(&right)), bytes(&expected), "{named:?} {:?}", Op::$op);
        )*}
    }};
}

#[test]
fn integers_and_logicals() {
    use Named::*;
    let rng = &mut seeded();
    macro_rules! integers {
        ($($type:ty: $c:expr, $other:expr, $logical:expr;)*) => {$(
            let (c, other, logical): (&[Named], &[Named], &[Named]) = (&$c, &$other, &$logical);
            check!($type, [c, other].concat(), rng.random(), Max Ord::max, Min Ord::min, Sum <$type>::wrapping_add,
                Prod <$type>::wrapping_mul, Band |a, b| a & b, Bor |a, b| a | b, Bxor |a, b| a ^ b);
            check!($type, [c, other, logical].concat(), rng.random_range(0..2) << rng.random_range(0..<$type>::BITS),
                Land |a, b| (a != 0 && b != 0).into(), Lor |a, b| (a != 0 || b != 0).into(),
                Lxor |a, b| ((a != 0) != (b != 0)).into());
        )*};
    }
    integers! {
        std::ffi::c_char: [Char], [], [];
        i8: [SignedChar, Int8], [Integer1], [CBool, CxxBool, Logical1];
        i16: [Short, Int16], [Integer2], [Logical2];
        i32: [Int, Int32], [Integer, Integer4], [Logical, Logical4];
        i64: [Long, LongLong, Int64], [Integer8, Aint, Offset, Count], [Logical8];
        i128: [], [Integer16], [Logical16];
        u8: [UnsignedChar, Uint8], [], [];
        u16: [UnsignedShort, Uint16], [], [];
        u32: [Unsigned, Uint32], [], [];
        u64: [UnsignedLong, UnsignedLongLong, Uint64], [], [];
    }
}

#[test]
fn rounded_reals() {
    use Named::*;
    let rng = &mut seeded();
    macro_rules! reals {
        ($($type:ty: $names:expr, $from:expr;)*) => {$(
            check!($type, $names, $from(rng.random_range(-100.0..100.0)),
                Max <$type>::max, Min <$type>::min, Sum |a, b| a + b, Prod |a, b| a * b);
        )*};
    }
    reals! {
        f32: [Float, Real, Real4], |it: f64| it as f32;
        f64: [Double, DoublePrecision, Real8], std::convert::identity;
        half::f16: [Real2, CFloat16], half::f16::from_f64;
        half::bf16: [Bfloat16], half::bf16::from_f64;
    }
}

/// Whole numbers in a real type, built from the format's definition.
fn encode(real: Named, numbers: &[i128]) -> Vec<u8> {
    let x87 = real == Named::LongDouble && cfg!(target_arch = "x86_64");
    let (exponent_bits, precision) = match real.size() {
        2 => (5, 11),
        4 => (8, 24),
        8 => (11, 53),
        _ => (15, if x87 { 64 } else { 113 }),
    };
    let stored = precision - u32::from(!x87);
    let bits = |number: i128| {
        let Some(power) = number.unsigned_abs().checked_ilog2() else { return 0 };
        let exponent = u128::from(number < 0) << exponent_bits | u128::from(power + (1 << (exponent_bits - 1)) - 1);
        exponent << stored | ((number.unsigned_abs() << (precision - 1 - power)) % (1 << stored))
    };
    numbers.iter().flat_map(|&number| bits(number).to_le_bytes().into_iter().take(real.size())).collect()
}

#[test]
fn exact_real_and_complex_arithmetic() {
    use Named::*;
    let kinds: [(Named, &[Named]); 5] = [
        (Real2, &[Complex4]),
        (Float, &[Complex, Complex8, CFloatComplex, CxxFloatComplex]),
        (Double, &[DoubleComplex, Complex16, CDoubleComplex, CxxDoubleComplex]),
        (LongDouble, &[CLongDoubleComplex, CxxLongDoubleComplex]),
        (Real16, &[Complex32]),
    ];
    for (real, complexes) in kinds {
        let (left, right) = (encode(real, &[3, -7, -2, 5]), encode(real, &[-4, -6, 9, 11]));
        let check = |op, named, expected: [i128; 4]| {
            assert_eq!(reduce(op, named, &left, &right), encode(real, &expected), "{op:?} {named:?}");
        };
        check(Op::Max, real, [3, -6, 9, 11]);
        check(Op::Min, real, [-4, -7, -2, 5]);
        check(Op::Sum, real, [-1, -13, 7, 16]);
        check(Op::Prod, real, [-12, 42, -18, 55]);
        for &complex in complexes {
            check(Op::Sum, complex, [-1, -13, 7, 16]);
            check(Op::Prod, complex, [-54, 10, -73, 23]);
        }
    }
}

#[test]
fn wide_reals_keep_their_precision() {
    for (real, large) in [(Named::LongDouble, 1 << 63), (Named::Real16, 1 << 112)] {
        assert_eq!(reduce(Op::Sum, real, &encode(real, &[large]), &encode(real, &[1])), encode(real, &[large + 1]));
    }
}

#[test]
fn a_nan_wins_on_either_side() {
    for real in [Named::Real2, Named::Float, Named::Double, Named::LongDouble, Named::Real16] {
        let (nan, one) = (vec![0xff; real.size()], encode(real, &[1]));
        for op in [Op::Max, Op::Min] {
            assert_eq!([reduce(op, real, &nan, &one), reduce(op, real, &one, &nan)], [&nan[..]; 2], "{real:?}");
        }
    }
}

#[test]
fn locations_prefer_the_lower_index() {
    use Named::*;
    let number = |named: Named, number: i128| match named {
        Float | Double | LongDouble | Real | DoublePrecision => encode(named, &[number]),
        _ => number.to_le_bytes()[..named.size()].to_vec(),
    };
    let named_pairs = [(Float, Int), (Double, Int), (Long, Int), (Short, Int), (LongDouble, Int), (Int, Int)];
    let others = [(Integer, Integer), (Real, Real), (DoublePrecision, DoublePrecision), (Float, Uint64), (Int8, Short)];
    for (value, index) in named_pairs.into_iter().chain(others) {
        let pair = Datatype::value_index(Datatype::named(value), Datatype::named(index)).unwrap();
        let pairs =
            |all: [(i128, i128); 4]| all.map(|(it, at)| [number(value, it), number(index, at)].concat()).concat();
        let (left, right) = (pairs([(-1, 1), (5, 9), (3, 2), (3, 8)]), pairs([(2, 7), (4, 3), (3, 6), (3, 4)]));
        let result = |op| apply(Kernel::find(op, &pair).unwrap(), &left, &right);
        assert_eq!(result(Op::MaxLoc), pairs([(2, 7), (5, 9), (3, 2), (3, 4)]), "{pair:?}");
        assert_eq!(result(Op::MinLoc), pairs([(-1, 1), (4, 3), (3, 2), (3, 4)]), "{pair:?}");
    }
}

#[test]
fn undefined_combinations_have_no_kernel() {
    use {Named::*, Op::*};
    let numbers = [(Band, Double), (Land, Float), (Max, Complex), (Band, Logical), (MinLoc, Int), (Sum, DoubleInt)];
    for (op, named) in numbers.into_iter().chain([(Sum, Byte), (Sum, CBool), (Max, Wchar), (Bor, Packed), (NoOp, Lb)]) {
        assert!(Kernel::of_named(op, named).is_none(), "{op:?} {named:?}");
    }
}

#[test]
fn derived_types_reduce_by_their_one_element() {
    let [int, float, pair] = [Named::Int, Named::Float, Named::DoubleInt].map(|named| Datatype::named(named).clone());
    let unit = |op, datatype: &Datatype| Kernel::find(op, datatype).map(Kernel::unit);
    let fields = |lengths| Datatype::structure(lengths, &[0, 8], &[int.clone(), float.clone()]).unwrap();
    assert_eq!(unit(Op::Sum, &Datatype::vector(3, 1, 2, &int).unwrap()), Some(4));
    assert_eq!(unit(Op::MaxLoc, &Datatype::contiguous(3, &pair).unwrap()), Some(12));
    assert_eq!(unit(Op::Sum, &Datatype::f90_complex(Some(10), None).unwrap()), Some(16));
    assert_eq!(unit(Op::Band, &fields(&[2, 0])), Some(4));
    assert_eq!(unit(Op::Sum, &fields(&[1, 1])), None);
    let keep = |op| apply(Kernel::find(op, &fields(&[1, 1])).unwrap(), &[1; 8], &[2; 8]);
    assert_eq!([keep(Op::Replace), keep(Op::NoOp)], [[1; 8], [2; 8]]);
}

#[test]
fn unsigned_minimum_and_wrapping_lanes() {
    assert_eq!(reduce(Op::Min, Named::UnsignedLong, &[0xff; 8], &7u64.to_ne_bytes()), 7u64.to_ne_bytes());
    assert_eq!(reduce(Op::Sum, Named::Uint8, &[200; 257], &[100; 257]), [44; 257]);
}
