//! The routines that C does not have: the predefined callbacks, `MPI_Sizeof`, `MPI_F_sync_reg` and MPICH's extensions.

use crate::constants::mpich::SUCCESS;
use crate::descriptor::Descriptor;
use crate::numbers::finish;
use std::ffi::{CString, c_char, c_void};

unsafe extern "C" {
    fn dunlin_fortran_lacks(extension: *const c_char) -> !;
    fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void;
}

type Unused = *const ();

/// Exports one kind of routine under each of its names.
macro_rules! routine {
    (dup: $names:tt) => { routine!(dup i64: $names); };
    (narrow_dup: $names:tt) => { routine!(dup i32: $names); };
    (dup $value:ty: [$($name:literal),+]) => {
        exports!($($name),+ => (
            _: Unused, _: Unused, _: Unused, value: *const $value, copy: *mut $value, flag: *mut i32, ierror: *mut i32
        ) -> () {
            (*copy, *flag, *ierror) = (*value, 1, SUCCESS);
        });
    };
    (null_copy: [$($name:literal),+]) => {
        exports!($($name),+ =>
            (_: Unused, _: Unused, _: Unused, _: Unused, _: Unused, flag: *mut i32, ierror: *mut i32) -> () {
                (*flag, *ierror) = (0, SUCCESS);
            }
        );
    };
    (null_delete: [$($name:literal),+]) => {
        exports!($($name),+ => (_: Unused, _: Unused, _: Unused, _: Unused, ierror: *mut i32) -> () { *ierror = SUCCESS; });
    };
    // Only its address matters.
    (null_conversion: $names:tt) => {
        routine!(nothing: $names);
        const NULL_CONVERSIONS: &[&str] = &$names;
    };
    // The compiler cannot see that it does nothing.
    (nothing: [$($name:literal),+]) => { exports!($($name),+ => () -> () {}); };
    // Dunlin reads no memory of a graphics card.
    (no: [$($name:literal),+]) => { exports!($($name),+ => () -> i32 { 0 }); };
    (unsupported: [$($name:literal),+]) => {
        exports!($($name),+ => (_: Unused, is_supported: *mut i32, ierror: *mut i32) -> () {
            *is_supported = 0;
            finish(SUCCESS, ierror);
        });
    };
    (absent $extension:literal: [$($name:literal),+]) => {
        exports!($($name),+ => () -> () { dunlin_fortran_lacks($extension.as_ptr()) });
    };
}

include!(concat!(env!("OUT_DIR"), "/other_exports.rs"));

// MPICH needs the last two, which some libraries call.
routine!(nothing: [
    "mpi_f_sync_reg_f08_", "mpi_f_sync_reg_f08ts_", "pmpir_f_sync_reg_f08ts_", "mpirinitf_", "mpirinitc_"
]);

/// The loader is asked, since a program that is not position-independent knows a function by a stub of its own.
pub fn is_null_conversion(function: *const ()) -> bool {
    let mut names = NULL_CONVERSIONS.iter().filter_map(|&name| CString::new(name).ok());
    // SAFETY: null is `RTLD_DEFAULT`.
    names.any(|name| unsafe { dlsym(std::ptr::null_mut(), name.as_ptr()) }.addr() == function.addr())
}

exports!("mpi_sizeof_f08ts_" => (x: Descriptor, size: *mut i32, ierror: *mut i32) -> () {
    *size = x.element_size() as i32;
    finish(SUCCESS, ierror);
});
