//! What `libmpifort` needs to say and C's functions cannot. These symbols are private to the two libraries.

use crate::args::{Comm, FromC, Handle, Keyval, ToC};
use crate::fault::{fault, raise};
use crate::objects::attributes::{self, Language};
use crate::objects::handlers::Owner;
use crate::objects::sections;
use crate::{Abi, Mpich};
use dunlin_data::Section;
use std::ffi::{CStr, c_char};

/// Defines the symbols.
#[doc(hidden)]
#[macro_export]
macro_rules! export_for_fortran {
    () => {
        $crate::export_for_fortran! {
            dunlin_fortran_section = section(slot: usize, base: *mut u8, element: usize, shape: *const [isize; 2], rank: usize) -> *mut u8;
            dunlin_fortran_refuse_section = refuse_section(call: *const std::ffi::c_char) -> i32;
            dunlin_fortran_adopt_key = adopt_key(keyval: i32, narrow: bool) -> ();
            dunlin_fortran_integer_key = integer_key(keyval: i32) -> i32;
        }
    };
    ($($symbol:ident = $name:ident($($argument:ident: $type:ty),*) -> $result:ty;)+) => {$(
        #[unsafe(no_mangle)]
        pub unsafe extern "C-unwind" fn $symbol($($argument: $type),*) -> $result {
            // SAFETY: `libmpifort` keeps the function's conditions.
            unsafe { $crate::fortran::$name($($argument),*) }
        }
    )+};
}

/// The address to pass for an array section, as the buffer that comes `slot`th in this thread's next call.
///
/// # Safety
/// `shape` has a count and a stride in bytes for each of `rank` dimensions.
pub unsafe fn section(slot: usize, base: *mut u8, element: usize, shape: *const [isize; 2], rank: usize) -> *mut u8 {
    // SAFETY: the caller's promise.
    let shape = unsafe { std::slice::from_raw_parts(shape, rank) };
    sections::stand_in(slot, base, Section::new(element, shape.iter().map(|&[count, stride]| (count as usize, stride))))
}

/// Fails a call that keeps its buffer as plain memory.
///
/// # Safety
/// `call` is a C string.
pub unsafe fn refuse_section(call: *const c_char) -> i32 {
    let fault = fault!(Buffer, "the array section has gaps, and this call needs contiguous memory");
    // SAFETY: the caller's promise.
    raise(Mpich::DIALECT, &unsafe { CStr::from_ptr(call) }.to_string_lossy(), Owner::Comm(Comm::NULL), fault)
}

/// Says that a new key's callbacks are Fortran's, and take default integers if `narrow`.
///
/// # Safety
/// The callbacks are such subroutines.
pub unsafe fn adopt_key(keyval: i32, narrow: bool) {
    let language = if narrow { Language::OldFortran } else { Language::Fortran };
    attributes::set_language(Keyval::import(keyval.cast_unsigned().into(), Mpich::DIALECT), language);
}

/// The key to pass to set or get an attribute as an integer.
///
/// # Safety
/// None beyond that of any entry point.
pub unsafe fn integer_key(keyval: i32) -> i32 {
    // SAFETY: a key points to nothing.
    unsafe { Keyval::from_c(keyval, Mpich::DIALECT, "keyval") }.for_integers().to_c(Mpich::DIALECT)
}
