//! The predefined datatypes.

use crate::cpu;

/// How a number is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scalar {
    I8,
    I16,
    I32,
    I64,
    I128,
    U8,
    U16,
    U32,
    U64,
    F16,
    Bf16,
    F32,
    F64,
    F128,
    LongDouble,
}

impl Scalar {
    pub const fn size(self) -> usize {
        match self {
            Self::I8 | Self::U8 => 1,
            Self::I16 | Self::U16 | Self::F16 | Self::Bf16 => 2,
            Self::I32 | Self::U32 | Self::F32 => 4,
            Self::I64 | Self::U64 | Self::F64 => 8,
            Self::I128 | Self::F128 | Self::LongDouble => 16,
        }
    }
}

/// What a named type holds, in the groups by which the standard allows reductions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Class {
    /// The standard gives logical operations to C's integers only, but programs use them on `MPI_AINT` and the rest.
    Integer(Scalar),
    Float(Scalar),
    Complex(Scalar),
    Logical(Scalar),
    Byte,
    /// Text and packed data, which have no arithmetic.
    Opaque(Scalar),
    /// A value and an index.
    Pair(Named, Named),
    Marker,
}

macro_rules! named {
    ($($variant:ident $name:literal $class:expr,)*) => {
        /// A predefined datatype. `MPI_LONG_LONG` is `LongLong`, and `MPI_C_COMPLEX` is `CFloatComplex`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[repr(u8)]
        pub enum Named {
            $(#[doc = concat!("`", $name, "`")] $variant,)*
        }

        impl Named {
            /// Every named type, in the order of its discriminant.
            pub const ALL: &[Named] = &[$(Self::$variant),*];

            /// The C name, such as `MPI_INT`.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            #[inline]
            pub(crate) const fn class(self) -> Class {
                use {Class::*, Scalar::*};
                match self {
                    $(Self::$variant => $class,)*
                }
            }
        }
    };
}

named! {
    Char "MPI_CHAR" Integer(cpu::C_CHAR),
    SignedChar "MPI_SIGNED_CHAR" Integer(I8),
    UnsignedChar "MPI_UNSIGNED_CHAR" Integer(U8),
    Short "MPI_SHORT" Integer(I16),
    UnsignedShort "MPI_UNSIGNED_SHORT" Integer(U16),
    Int "MPI_INT" Integer(I32),
    Unsigned "MPI_UNSIGNED" Integer(U32),
    Long "MPI_LONG" Integer(I64),
    UnsignedLong "MPI_UNSIGNED_LONG" Integer(U64),
    LongLong "MPI_LONG_LONG_INT" Integer(I64),
    UnsignedLongLong "MPI_UNSIGNED_LONG_LONG" Integer(U64),
    Int8 "MPI_INT8_T" Integer(I8),
    Int16 "MPI_INT16_T" Integer(I16),
    Int32 "MPI_INT32_T" Integer(I32),
    Int64 "MPI_INT64_T" Integer(I64),
    Uint8 "MPI_UINT8_T" Integer(U8),
    Uint16 "MPI_UINT16_T" Integer(U16),
    Uint32 "MPI_UINT32_T" Integer(U32),
    Uint64 "MPI_UINT64_T" Integer(U64),
    Aint "MPI_AINT" Integer(I64),
    Offset "MPI_OFFSET" Integer(I64),
    Count "MPI_COUNT" Integer(I64),
    Float "MPI_FLOAT" Float(F32),
    Double "MPI_DOUBLE" Float(F64),
    LongDouble "MPI_LONG_DOUBLE" Float(LongDouble),
    CFloat16 "MPIX_C_FLOAT16" Float(F16),
    Bfloat16 "MPIX_BFLOAT16" Float(Bf16),
    CBool "MPI_C_BOOL" Logical(I8),
    CFloatComplex "MPI_C_FLOAT_COMPLEX" Complex(F32),
    CDoubleComplex "MPI_C_DOUBLE_COMPLEX" Complex(F64),
    CLongDoubleComplex "MPI_C_LONG_DOUBLE_COMPLEX" Complex(LongDouble),
    CxxBool "MPI_CXX_BOOL" Logical(I8),
    CxxFloatComplex "MPI_CXX_FLOAT_COMPLEX" Complex(F32),
    CxxDoubleComplex "MPI_CXX_DOUBLE_COMPLEX" Complex(F64),
    CxxLongDoubleComplex "MPI_CXX_LONG_DOUBLE_COMPLEX" Complex(LongDouble),
    Byte "MPI_BYTE" Byte,
    Packed "MPI_PACKED" Opaque(U8),
    Wchar "MPI_WCHAR" Opaque(U32),
    Character "MPI_CHARACTER" Opaque(U8),
    Integer "MPI_INTEGER" Integer(I32),
    Integer1 "MPI_INTEGER1" Integer(I8),
    Integer2 "MPI_INTEGER2" Integer(I16),
    Integer4 "MPI_INTEGER4" Integer(I32),
    Integer8 "MPI_INTEGER8" Integer(I64),
    Integer16 "MPI_INTEGER16" Integer(I128),
    Real "MPI_REAL" Float(F32),
    DoublePrecision "MPI_DOUBLE_PRECISION" Float(F64),
    Real2 "MPI_REAL2" Float(F16),
    Real4 "MPI_REAL4" Float(F32),
    Real8 "MPI_REAL8" Float(F64),
    Real16 "MPI_REAL16" Float(F128),
    Complex "MPI_COMPLEX" Complex(F32),
    DoubleComplex "MPI_DOUBLE_COMPLEX" Complex(F64),
    Complex4 "MPI_COMPLEX4" Complex(F16),
    Complex8 "MPI_COMPLEX8" Complex(F32),
    Complex16 "MPI_COMPLEX16" Complex(F64),
    Complex32 "MPI_COMPLEX32" Complex(F128),
    Logical "MPI_LOGICAL" Logical(I32),
    Logical1 "MPI_LOGICAL1" Logical(I8),
    Logical2 "MPI_LOGICAL2" Logical(I16),
    Logical4 "MPI_LOGICAL4" Logical(I32),
    Logical8 "MPI_LOGICAL8" Logical(I64),
    Logical16 "MPI_LOGICAL16" Logical(I128),
    FloatInt "MPI_FLOAT_INT" Pair(Self::Float, Self::Int),
    DoubleInt "MPI_DOUBLE_INT" Pair(Self::Double, Self::Int),
    LongInt "MPI_LONG_INT" Pair(Self::Long, Self::Int),
    ShortInt "MPI_SHORT_INT" Pair(Self::Short, Self::Int),
    LongDoubleInt "MPI_LONG_DOUBLE_INT" Pair(Self::LongDouble, Self::Int),
    TwoInt "MPI_2INT" Pair(Self::Int, Self::Int),
    TwoInteger "MPI_2INTEGER" Pair(Self::Integer, Self::Integer),
    TwoReal "MPI_2REAL" Pair(Self::Real, Self::Real),
    TwoDoublePrecision "MPI_2DOUBLE_PRECISION" Pair(Self::DoublePrecision, Self::DoublePrecision),
    Lb "MPI_LB" Marker,
    Ub "MPI_UB" Marker,
}

impl Named {
    /// Whether both are names for one kind of value, as `MPI_LONG` and `MPI_INT64_T` are.
    pub fn is_represented_like(self, other: Self) -> bool {
        self.class() == other.class()
    }

    /// The bytes of data in one item, without padding.
    #[inline]
    pub const fn size(self) -> usize {
        match self.class() {
            Class::Pair(value, index) => value.size() + index.size(),
            Class::Marker => 0,
            Class::Complex(part) => 2 * part.size(),
            _ => self.scalar().size(),
        }
    }

    /// The size, if an array of this type has data and no gaps.
    pub const fn dense_size(self) -> Option<usize> {
        match self.class() {
            Class::Marker => None,
            Class::Pair(value, index) if value.size() != index.size() => None,
            _ => Some(self.size()),
        }
    }

    /// Whether `MPI_Compare_and_swap` takes it: an integer, a logical or a byte.
    #[inline]
    pub const fn can_swap(self) -> bool {
        matches!(self.class(), Class::Integer(_) | Class::Logical(_) | Class::Byte)
    }

    /// The number that the type starts with. Its size is the type's alignment.
    pub(crate) const fn scalar(self) -> Scalar {
        use Class::*;
        match self.class() {
            Integer(it) | Float(it) | Complex(it) | Logical(it) | Opaque(it) => it,
            Byte | Marker => Scalar::U8,
            Pair(value, _) => value.scalar(),
        }
    }
}
