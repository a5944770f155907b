//! Types chosen by size, or by precision and range as Fortran's `selected_real_kind` and `selected_int_kind` do.

use super::{Constructor, Datatype};
use crate::error::require;
use crate::{DataError, ErrorKind, Named, cpu};

/// The kinds of number that [`Datatype::match_size`] chooses among.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TypeClass {
    Integer,
    Real,
    Complex,
    Logical,
}

/// Decimal digits, decimal exponent range, the real type and the complex type.
const REAL_KINDS: [(i64, i64, Named, Named); 4] = [
    (6, 37, Named::Real4, Named::Complex8),
    (15, 307, Named::Real8, Named::Complex16),
    (cpu::LONG_DOUBLE_DIGITS, 4931, Named::LongDouble, Named::CLongDoubleComplex),
    (33, 4931, Named::Real16, Named::Complex32),
];

const INTEGER_KINDS: [(i64, Named); 5] =
    [(2, Named::Integer1), (4, Named::Integer2), (9, Named::Integer4), (18, Named::Integer8), (38, Named::Integer16)];

fn real_kind(precision: Option<i64>, range: Option<i64>) -> Result<(Named, Named), DataError> {
    require!(precision.is_some() || range.is_some(), Arg, "the precision and the range are both undefined");
    let (precision, range) = (precision.unwrap_or(0), range.unwrap_or(0));
    let kind = REAL_KINDS.iter().find(|kind| precision <= kind.0 && range <= kind.1);
    kind.map(|kind| (kind.2, kind.3)).ok_or_else(|| {
        DataError::new(ErrorKind::Arg, format_args!("no real kind has precision {precision} and range {range}"))
    })
}

impl Datatype {
    /// The smallest real type with this decimal precision and exponent range.
    pub fn f90_real(precision: Option<i64>, range: Option<i64>) -> Result<Datatype, DataError> {
        let (real, _) = real_kind(precision, range)?;
        Self::new(Constructor::F90Real { precision, range }, Some(Self::named(real).clone()))
    }

    /// The smallest complex type with this decimal precision and exponent range.
    pub fn f90_complex(precision: Option<i64>, range: Option<i64>) -> Result<Datatype, DataError> {
        let (_, complex) = real_kind(precision, range)?;
        Self::new(Constructor::F90Complex { precision, range }, Some(Self::named(complex).clone()))
    }

    /// The smallest integer type that holds every number of `range` decimal digits.
    pub fn f90_integer(range: i64) -> Result<Datatype, DataError> {
        let kind = INTEGER_KINDS.iter().find(|kind| range <= kind.0);
        let kind = kind.ok_or_else(|| DataError::new(ErrorKind::Arg, format_args!("no integer has range {range}")))?;
        Self::new(Constructor::F90Integer { range }, Some(Self::named(kind.1).clone()))
    }

    /// Fortran's named type of this class and size in bytes.
    pub fn match_size(class: TypeClass, size: i64) -> Result<Datatype, DataError> {
        use Named::*;
        let choices: &[Named] = match class {
            TypeClass::Integer => &[Integer1, Integer2, Integer4, Integer8, Integer16],
            TypeClass::Real => &[Real2, Real4, Real8, Real16],
            TypeClass::Complex => &[Complex4, Complex8, Complex16, Complex32],
            TypeClass::Logical => &[Logical1, Logical2, Logical4, Logical8, Logical16],
        };
        let found = choices.iter().find(|named| named.size() as i64 == size);
        found
            .map(|&named| Self::named(named).clone())
            .ok_or_else(|| DataError::new(ErrorKind::Arg, format_args!("no {class:?} type has {size} bytes")))
    }
}
