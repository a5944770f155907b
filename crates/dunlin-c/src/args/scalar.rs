//! Numbers, constants and addresses.

use super::{FromC, ToC};
use crate::abi::{Dialect, Family};
use crate::constants::standard::UNDEFINED;
use crate::fault::{Result, null_pointer};
use dunlin_engine::{Error, ErrorClass, Party, RootArg, Tag};

macro_rules! from_c {
    ($($raw:ty => $type:ty: |$value:ident, $abi:pat_param, $name:pat_param| $converted:expr;)*) => {$(
        impl FromC<$raw> for $type {
            #[inline(always)]
            unsafe fn from_c($value: $raw, $abi: &'static Dialect, $name: &'static str) -> Self {
                $converted
            }
        }
    )*};
}

macro_rules! to_c {
    ($($type:ty => $raw:ty: |$value:pat_param, $abi:pat_param| $converted:expr;)*) => {$(
        impl ToC<$raw> for $type {
            #[inline(always)]
            fn to_c(self, $abi: &Dialect) -> $raw {
                let $value = self;
                $converted
            }
        }
    )*};
}

from_c! {
    i32 => i32: |value, _, _| value;
    i32 => i64: |value, _, _| value.into();
    i64 => i64: |value, _, _| value;
    i32 => Option<usize>: |value, _, _| value.try_into().ok();
    i32 => bool: |value, _, _| value != 0;
    i32 => Tag: |tag, abi, _| if tag == abi.any_tag { Tag::Any } else { Tag::Is(tag) };
    i32 => Party: |rank, abi, _| match rank {
        0.. => Party::Rank(rank),
        _ if rank == abi.any_source => Party::Any,
        _ if rank == abi.proc_null => Party::Null,
        _ => Party::Rank(rank),
    };
    i32 => RootArg: |rank, abi, _| match rank {
        0.. => RootArg::Rank(rank),
        _ if rank == abi.root => RootArg::Me,
        _ if rank == abi.proc_null => RootArg::Null,
        _ => RootArg::Rank(rank),
    };
    i32 => Choice: |value, abi, name| Choice { value, abi, name };
    *mut u8 => Address: |start, abi, name| Address { start, abi, name };
    *mut u8 => Callback: |function, abi, name| Callback { function: function.expose_provenance(), abi, name };
}

// `None`, or a number that does not fit, is `MPI_UNDEFINED`, which is the same in every ABI.
to_c! {
    i32 => i32: |value, _| value;
    u32 => i32: |value, _| value.cast_signed();
    usize => i32: |value, _| value.try_into().unwrap_or(UNDEFINED);
    i64 => i32: |value, _| value.try_into().unwrap_or(UNDEFINED);
    i64 => i64: |value, _| value;
    f64 => f64: |value, _| value;
    bool => i32: |value, _| value.into();
    *mut u8 => *mut u8: |value, _| value;
    Option<u32> => i32: |value, abi| value.map_or(UNDEFINED, |value| value.to_c(abi));
    Option<usize> => i32: |value, abi| value.map_or(UNDEFINED, |value| value.to_c(abi));
    Option<usize> => i64: |value, _| value.map_or(UNDEFINED.into(), |value| value as i64);
    Constant => i32: |Constant(family, value), abi| abi.export(family, value);
    Tag => i32: |tag, abi| if let Tag::Is(tag) = tag { tag } else { abi.any_tag };
    Party => i32: |party, abi| match party {
        Party::Rank(rank) => rank,
        Party::Any => abi.any_source,
        Party::Null => abi.proc_null,
    };
}

/// An argument that must be one of a family of constants.
#[derive(Clone, Copy)]
pub struct Choice {
    value: i32,
    abi: &'static Dialect,
    name: &'static str,
}

impl Choice {
    /// The canonical value. `wanted` describes the family.
    pub fn among(self, family: Family, wanted: &'static str) -> Result<i32> {
        self.among_or(ErrorClass::Arg, family, wanted)
    }

    /// Like [`Self::among`], for an argument that has an error class of its own.
    #[inline(always)]
    pub fn among_or(self, class: ErrorClass, family: Family, wanted: &'static str) -> Result<i32> {
        let Self { value, abi, name } = self;
        abi.import(family, value)
            .ok_or_else(|| Error::new(class, format_args!("{name} {value} is not {wanted}")).into())
    }
}

/// A result that is a constant, by its canonical value.
pub struct Constant(pub Family, pub i32);

/// Whether a pointer is null, or could be a sentinel or stand for an array section.
#[inline(always)]
pub fn is_special(start: *mut u8) -> bool {
    start.addr().cast_signed() <= 2
}

/// A buffer, or any other pointer of the program's.
#[derive(Clone, Copy)]
pub struct Address {
    pub start: *mut u8,
    pub(super) abi: &'static Dialect,
    pub name: &'static str,
}

impl Address {
    #[inline(always)]
    pub fn is_in_place(self) -> bool {
        self.start.addr() == self.abi.in_place
    }

    pub fn is_automatic(self) -> bool {
        self.start.addr() == self.abi.automatic_buffer
    }

    /// The pointer as a value to keep for the program.
    pub fn value(self) -> usize {
        self.start.expose_provenance()
    }

    #[inline(always)]
    pub fn offset(self, bytes: isize) -> Self {
        Self { start: self.start.wrapping_offset(bytes), ..self }
    }
}

/// A function of the program's, which takes arguments in `abi`.
#[derive(Clone, Copy)]
pub struct Callback {
    function: usize,
    pub abi: &'static Dialect,
    name: &'static str,
}

impl Callback {
    pub fn address(self) -> usize {
        self.function
    }

    pub fn required(self) -> Result<Self> {
        if self.function == 0 { Err(null_pointer(self.name)) } else { Ok(self) }
    }

    /// # Safety
    /// The callback is a function, and `F` is its pointer type.
    pub unsafe fn cast<F: Copy>(self) -> F {
        const { assert!(size_of::<F>() == size_of::<usize>()) };
        // SAFETY: the caller's promise.
        unsafe { std::mem::transmute_copy(&std::ptr::with_exposed_provenance::<()>(self.function)) }
    }
}
