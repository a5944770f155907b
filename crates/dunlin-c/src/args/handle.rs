//! Handles. One that the program made is a tag above the object's bits, the same 32-bit value in every ABI.

use super::{FromC, ToC};
use crate::abi::{Dialect, Family};
use crate::constants::standard;
use crate::fault::Fault;
use dunlin_engine::{Error, ErrorClass};

/// Tags start here, above all of MPICH's predefined handles.
const FIRST_TAG: u64 = 0x9000_0000;

/// Marks a value that is no handle of the caller's ABI, but might pass for a canonical one.
pub(super) const WILD: u64 = 1 << 63;

/// A handle as C holds it.
pub trait RawHandle: Copy {
    fn to_wide(self) -> u64;
    fn narrow(value: u64) -> Self;
}

impl RawHandle for i32 {
    #[inline(always)]
    fn to_wide(self) -> u64 {
        self.cast_unsigned().into()
    }

    #[inline(always)]
    fn narrow(value: u64) -> Self {
        value as i32
    }
}

impl RawHandle for usize {
    #[inline(always)]
    fn to_wide(self) -> u64 {
        self as u64
    }

    #[inline(always)]
    fn narrow(value: u64) -> Self {
        value as usize
    }
}

/// A handle in canonical form, not yet known to be valid.
pub trait Handle: Copy + Eq {
    const NULL: Self;
    const BITS: u32;
    /// What it is a handle of, with its article.
    const NOUN: &'static str;

    fn import(raw: u64, abi: &Dialect) -> Self;
    fn export(self, abi: &Dialect) -> u64;
    fn from_bits(bits: u32) -> Self;
    /// The object's bits, unless the handle is predefined or wild.
    fn bits(self) -> Option<u32>;
    /// The error for using this handle where it names no object.
    fn invalid(self) -> Fault;
}

impl<R: RawHandle, H: Handle> FromC<R> for H {
    #[inline(always)]
    unsafe fn from_c(raw: R, abi: &'static Dialect, _: &'static str) -> Self {
        H::import(raw.to_wide(), abi)
    }
}

impl<R: RawHandle, H: Handle> ToC<R> for H {
    #[inline(always)]
    fn to_c(self, abi: &Dialect) -> R {
        R::narrow(self.export(abi))
    }
}

#[inline(always)]
fn import(raw: u64, abi: &Dialect, family: Family) -> u64 {
    if raw >= FIRST_TAG {
        return raw;
    }
    abi.import(family, raw as i32).map_or(raw | WILD, RawHandle::to_wide)
}

#[inline(always)]
fn export(value: u64, abi: &Dialect, family: Family) -> u64 {
    if value >= FIRST_TAG { value & !WILD } else { abi.export(family, value as i32).to_wide() }
}

#[cold]
#[inline(never)]
fn invalid(class: ErrorClass, noun: &str, null: Option<&str>, value: u64, freed: bool) -> Fault {
    let cause = match null {
        Some(name) => format!("MPI_{name} is not {noun}"),
        None if freed => format!("handle {value:#x} is of {noun} that has been freed"),
        None if value < FIRST_TAG => format!("this predefined handle is not {noun} that the call can take"),
        None => format!("handle {:#x} is not {noun}", value & !WILD),
    };
    Error::new(class, cause).into()
}

macro_rules! handle {
    ($name:ident: $family:ident, $class:ident, $noun:literal, $null:ident, $tag:literal, $bits:literal) => {
        handle!(
            $name,
            $class,
            $noun,
            $null = standard::$null,
            $tag,
            $bits,
            |raw, abi| import(raw, abi, Family::$family),
            |value, abi| export(value, abi, Family::$family)
        );
    };
    ($name:ident, $class:ident, $noun:literal, $null:ident = $value:expr, $tag:literal, $bits:literal,
     |$raw:ident, $from:ident| $import:expr, |$canonical:ident, $to:ident| $export:expr) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub struct $name(pub(super) u64);

        impl Handle for $name {
            const NULL: Self = Self($value as u64);
            const BITS: u32 = $bits;
            const NOUN: &'static str = $noun;

            #[inline(always)]
            fn import($raw: u64, $from: &Dialect) -> Self {
                Self($import)
            }

            #[inline(always)]
            fn export(self, $to: &Dialect) -> u64 {
                let $canonical = self.0;
                $export
            }

            #[inline(always)]
            fn from_bits(bits: u32) -> Self {
                Self($tag + u64::from(bits))
            }

            #[inline(always)]
            fn bits(self) -> Option<u32> {
                let bits = self.0.wrapping_sub($tag);
                (bits < 1 << $bits).then_some(bits as u32)
            }

            #[cold]
            #[inline(never)]
            fn invalid(self) -> Fault {
                let null = (self == Self::NULL).then_some(stringify!($null));
                invalid(ErrorClass::$class, $noun, null, self.0, self.bits().is_some())
            }
        }
    };
}

handle!(Keyval: Keyval, Keyval, "an attribute key", KEYVAL_INVALID, 0x9000_0000, 26);
handle!(Win: Win, Win, "a window", WIN_NULL, 0x9400_0000, 26);
handle!(File: File, File, "a file", FILE_NULL, 0x9800_0000, 26);
handle!(Session: Session, Session, "a session", SESSION_NULL, 0x9c00_0000, 26);
handle!(Request: Request, Request, "a request", REQUEST_NULL, 0xa000_0000, 29);
handle!(Message: Message, Request, "a message", MESSAGE_NULL, 0xc000_0000, 29);
handle!(Comm: Comm, Comm, "a communicator", COMM_NULL, 0xe000_0000, 26);
handle!(GroupHandle: Group, Group, "a group", GROUP_NULL, 0xe400_0000, 26);
handle!(OpHandle: Op, Op, "a reduction operation", OP_NULL, 0xe800_0000, 26);
handle!(Info: Info, Info, "an info object", INFO_NULL, 0xec00_0000, 26);
handle!(Errhandler: Errhandler, Errhandler, "an error handler", ERRHANDLER_NULL, 0xf000_0000, 26);
handle!(
    TypeHandle,
    Type,
    "a datatype",
    DATATYPE_NULL = super::predefined::NULL,
    0xf400_0000,
    26,
    |raw, abi| abi.datatypes.import(raw).unwrap_or(if raw >= FIRST_TAG { raw } else { raw | WILD }),
    |value, abi| if value >= FIRST_TAG { value & !WILD } else { abi.datatypes.export(value) }
);

impl Keyval {
    /// Each key has a twin with this tag, through which Fortran's attributes are integers rather than addresses.
    const FOR_INTEGERS: u64 = 0xfc00_0000;

    pub fn for_integers(self) -> Self {
        self.bits().map_or(self, |bits| Self(Self::FOR_INTEGERS + u64::from(bits)))
    }

    /// The key itself, and whether this was its twin.
    pub fn plain(self) -> (Self, bool) {
        match self.0.wrapping_sub(Self::FOR_INTEGERS) {
            bits if bits < 1 << Self::BITS => (Self::from_bits(bits as u32), true),
            _ => (self, false),
        }
    }
}

macro_rules! predefined {
    ($handle:ident: $($name:ident = $constant:ident),*) => {
        impl $handle {
            $(pub const $name: Self = Self(standard::$constant as u64);)*
        }
    };
}

predefined!(Comm: WORLD = COMM_WORLD, SELF = COMM_SELF);
predefined!(GroupHandle: EMPTY = GROUP_EMPTY);
predefined!(Info: ENV = INFO_ENV);
predefined!(Message: NO_PROC = MESSAGE_NO_PROC);
predefined!(Errhandler: FATAL = ERRORS_ARE_FATAL, ABORT = ERRORS_ABORT, RETURN = ERRORS_RETURN);
predefined!(Keyval: TAG_UB = TAG_UB, IO = IO, HOST = HOST, WTIME_IS_GLOBAL = WTIME_IS_GLOBAL, APPNUM = APPNUM,
    LASTUSEDCODE = LASTUSEDCODE, UNIVERSE_SIZE = UNIVERSE_SIZE, WIN_BASE = WIN_BASE, WIN_SIZE = WIN_SIZE,
    WIN_DISP_UNIT = WIN_DISP_UNIT, WIN_CREATE_FLAVOR = WIN_CREATE_FLAVOR, WIN_MODEL = WIN_MODEL);
predefined!(OpHandle: SUM = SUM, MIN = MIN, MAX = MAX, PROD = PROD, BAND = BAND, BOR = BOR, BXOR = BXOR, LAND = LAND,
    LOR = LOR, LXOR = LXOR, MINLOC = MINLOC, MAXLOC = MAXLOC, REPLACE = REPLACE, NO_OP = NO_OP);
