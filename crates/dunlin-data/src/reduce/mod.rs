//! The predefined reduction operations.

mod loops;
mod numbers;

use std::sync::OnceLock;

use half::{bf16, f16};
pub(crate) use loops::{Apply, Combine, in_lanes};
use loops::{Locate, keep, one_by_one, widened};
pub(crate) use numbers::*;

use crate::cpu::{LongDouble, widest};
use crate::named::{Class, Scalar};
use crate::{Datatype, Element, Named};

/// A predefined operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum Op {
    Max,
    Min,
    Sum,
    Prod,
    Land,
    Band,
    Lor,
    Bor,
    Lxor,
    Bxor,
    MinLoc,
    MaxLoc,
    /// Gives the left operand: the incoming one, as in `MPI_Reduce_local`.
    Replace,
    /// Gives the right operand.
    NoOp,
}

impl Op {
    /// Every operation, in the order of its discriminant.
    pub const ALL: &[Op] = {
        use Op::*;
        &[Max, Min, Sum, Prod, Land, Band, Lor, Bor, Lxor, Bxor, MinLoc, MaxLoc, Replace, NoOp]
    };

    /// The C name, such as `MPI_SUM`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Max => "MPI_MAX",
            Self::Min => "MPI_MIN",
            Self::Sum => "MPI_SUM",
            Self::Prod => "MPI_PROD",
            Self::Land => "MPI_LAND",
            Self::Band => "MPI_BAND",
            Self::Lor => "MPI_LOR",
            Self::Bor => "MPI_BOR",
            Self::Lxor => "MPI_LXOR",
            Self::Bxor => "MPI_BXOR",
            Self::MinLoc => "MPI_MINLOC",
            Self::MaxLoc => "MPI_MAXLOC",
            Self::Replace => "MPI_REPLACE",
            Self::NoOp => "MPI_NO_OP",
        }
    }
}

/// One operation on packed elements of one type.
#[derive(Clone, Copy, Debug)]
pub struct Kernel {
    apply: Apply,
    unit: u32,
    op: Op,
}

impl Kernel {
    /// The kernel for a type whose data all has one predefined type, or `None` if the operation is not defined on it.
    /// `Replace` and `NoOp` take any type, and every operation takes a type with no data.
    pub fn find(op: Op, datatype: &Datatype) -> Option<Kernel> {
        if datatype.size() == 0 && datatype.element().is_none() {
            return Self::copying(Op::NoOp, 1);
        }
        Self::of_element(op, datatype.element())
    }

    /// Like [`Self::find`], for a type with data, by its [`Datatype::element`].
    pub fn of_element(op: Op, element: Option<Element>) -> Option<Kernel> {
        match element {
            Some(Element::Named(named)) => Self::of_named(op, named),
            Some(Element::Pair(value, index)) => Self::of_pair(op, value, index),
            None => Self::copying(op, 1),
        }
    }

    /// The kernel for a named type, or `None` if the operation is not defined on it.
    #[inline]
    pub fn of_named(op: Op, named: Named) -> Option<Kernel> {
        const OPS: usize = Op::ALL.len();
        static CHOSEN: [[OnceLock<Option<Kernel>>; OPS]; Named::ALL.len()] =
            [const { [const { OnceLock::new() }; OPS] }; Named::ALL.len()];
        *CHOSEN[named as usize][op as usize].get_or_init(|| Self::choose(op, named))
    }

    fn choose(op: Op, named: Named) -> Option<Kernel> {
        use {Class::*, Op::*};
        let apply = match (op, named.class()) {
            (_, Marker) => return None,
            (_, Pair(value, index)) => return Self::of_pair(op, value, index),
            (Replace | NoOp, _) => return Self::copying(op, named.size()),
            (Max, Integer(it) | Float(it)) => extreme::<loops::Max>(it),
            (Min, Integer(it) | Float(it)) => extreme::<loops::Min>(it),
            (Sum, Integer(it) | Float(it) | Complex(it)) => arithmetic::<loops::Sum>(it),
            (Prod, Integer(it) | Float(it)) => arithmetic::<loops::Prod>(it),
            (Prod, Complex(it)) => complex_product(it)?,
            (Land, Integer(it) | Logical(it)) => logical::<loops::Land>(it),
            (Lor, Integer(it) | Logical(it)) => logical::<loops::Lor>(it),
            (Lxor, Integer(it) | Logical(it)) => logical::<loops::Lxor>(it),
            (Band, Integer(_) | Byte) => widest::<u8, loops::Band>(),
            (Bor, Integer(_) | Byte) => widest::<u8, loops::Bor>(),
            (Bxor, Integer(_) | Byte) => widest::<u8, loops::Bxor>(),
            _ => return None,
        };
        Some(Self { apply, unit: named.size() as u32, op })
    }

    pub(crate) fn of_pair(op: Op, value: Named, index: Named) -> Option<Kernel> {
        let unit = value.size() + index.size();
        let apply = match (op, value.class()) {
            (Op::MinLoc, Class::Integer(it) | Class::Float(it)) => locate::<false>(it, index)?,
            (Op::MaxLoc, Class::Integer(it) | Class::Float(it)) => locate::<true>(it, index)?,
            _ => return Self::copying(op, unit),
        };
        Some(Self { apply, unit: unit as u32, op })
    }

    fn copying(op: Op, unit: usize) -> Option<Kernel> {
        match op {
            Op::Replace => Some(Self { apply: keep::<true>, unit: unit as u32, op }),
            Op::NoOp => Some(Self { apply: keep::<false>, unit: unit as u32, op }),
            _ => None,
        }
    }

    /// The packed bytes of one element.
    #[inline]
    pub fn unit(self) -> usize {
        self.unit as usize
    }

    #[inline]
    pub fn op(self) -> Op {
        self.op
    }

    /// Sets each element of `out` to that of `left` combined with that of `right`.
    ///
    /// # Safety
    /// All three are valid for `bytes`, a multiple of [`unit`](Self::unit), at any alignment. `out` either equals an
    /// operand or does not overlap it.
    #[inline]
    pub unsafe fn apply(self, left: *const u8, right: *const u8, out: *mut u8, bytes: usize) {
        debug_assert!(bytes.is_multiple_of(self.unit()), "{bytes} bytes are not whole elements of {}", self.unit);
        // SAFETY: the caller's operands; the function uses only instructions that were found on this processor.
        unsafe { (self.apply)(left, right, out, bytes) }
    }
}

/// Evaluates an expression with `$T` naming the Rust type of a scalar: `$lanes` if vectors hold it, `$half` if it is a
/// 16-bit real, else `$other`. The unsigned scalars are given the listed types.
macro_rules! with_type {
    ($scalar:expr, [$u8:ty, $u16:ty, $u32:ty, $u64:ty], $T:ident => $lanes:expr, $half:expr, $other:expr) => {
        with_type!(@match $scalar, $T,
            I8 i8 => $lanes, I16 i16 => $lanes, I32 i32 => $lanes, I64 i64 => $lanes, I128 i128 => $other,
            U8 $u8 => $lanes, U16 $u16 => $lanes, U32 $u32 => $lanes, U64 $u64 => $lanes,
            F32 f32 => $lanes, F64 f64 => $lanes,
            F16 f16 => $half, Bf16 bf16 => $half, F128 Binary128 => $other, LongDouble LongDouble => $other)
    };
    (@match $scalar:expr, $T:ident, $($variant:ident $type:ty => $result:expr),*) => {
        match $scalar {
            $(Scalar::$variant => {
                type $T = $type;
                $result
            })*
        }
    };
}

/// Operations that every listed type has.
macro_rules! combines {
    ($name:ident: $($type:ty),*) => {
        trait $name: Sized $(+ Combine<$type>)* {}
        impl<C: Sized $(+ Combine<$type>)*> $name for C {}
    };
}

combines!(OnIntegers: i8, i16, i32, i64, i128);
combines!(OnUnsigned: u8, u16, u32, u64);
combines!(OnFloats: f32, f64, Binary128, LongDouble);

fn extreme<C: OnIntegers + OnUnsigned + OnFloats>(scalar: Scalar) -> Apply {
    with_type!(scalar, [u8, u16, u32, u64], T => widest::<T, C>(), widened::<T, C>, one_by_one::<T, C>)
}

/// Wrapping sums and products do not depend on signs.
fn arithmetic<C: OnIntegers + OnFloats>(scalar: Scalar) -> Apply {
    with_type!(scalar, [i8, i16, i32, i64], T => widest::<T, C>(), widened::<T, C>, one_by_one::<T, C>)
}

fn logical<C: OnIntegers>(scalar: Scalar) -> Apply {
    match scalar.size() {
        1 => widest::<i8, C>(),
        2 => widest::<i16, C>(),
        4 => widest::<i32, C>(),
        8 => widest::<i64, C>(),
        _ => one_by_one::<i128, C>,
    }
}

fn complex_product(part: Scalar) -> Option<Apply> {
    Some(match part {
        Scalar::F16 => one_by_one::<Complex<f16>, loops::Prod>,
        Scalar::F32 => widest::<Complex<f32>, loops::Prod>(),
        Scalar::F64 => widest::<Complex<f64>, loops::Prod>(),
        Scalar::F128 => one_by_one::<Complex<Binary128>, loops::Prod>,
        Scalar::LongDouble => one_by_one::<Complex<LongDouble>, loops::Prod>,
        _ => return None,
    })
}

fn locate<const MAX: bool>(value: Scalar, index: Named) -> Option<Apply> {
    fn pairs<const MAX: bool, V: Copy + PartialOrd, I: Copy + PartialOrd>() -> Apply {
        one_by_one::<Located<V, I>, Locate<MAX>>
    }
    fn by_value<const MAX: bool, I: Copy + PartialOrd>(value: Scalar) -> Apply {
        with_type!(value, [u8, u16, u32, u64], V => pairs::<MAX, V, I>(), pairs::<MAX, V, I>(), pairs::<MAX, V, I>())
    }
    Some(match index.scalar() {
        Scalar::I8 => by_value::<MAX, i8>(value),
        Scalar::I16 => by_value::<MAX, i16>(value),
        Scalar::I32 => by_value::<MAX, i32>(value),
        Scalar::I64 => by_value::<MAX, i64>(value),
        Scalar::U8 => by_value::<MAX, u8>(value),
        Scalar::U16 => by_value::<MAX, u16>(value),
        Scalar::U32 => by_value::<MAX, u32>(value),
        Scalar::U64 => by_value::<MAX, u64>(value),
        Scalar::F32 => pairs::<MAX, f32, f32>(),
        Scalar::F64 => pairs::<MAX, f64, f64>(),
        _ => return None,
    })
}
