//! The routines of MPI-1 whose addresses and extents are default integers.

use crate::constants::mpich::{SUCCESS, UNDEFINED};
use crate::prelude::*;

/// Gives the low 32 bits, so the difference of two addresses is right if it fits.
pub unsafe extern "C-unwind" fn address(location: *mut u8, address: *mut i32, ierror: *mut i32) {
    let mut wide = 0;
    finish(c::MPI_Address(sentinel::buffer(location), &mut wide), ierror);
    *address = wide as i32;
}

macro_rules! measures {
    ($($name:ident = $function:ident),*) => {$(
        pub unsafe extern "C-unwind" fn $name(datatype: &i32, bytes: *mut i32, ierror: *mut i32) {
            let mut wide = 0;
            let code = c::$function(*datatype, &mut wide);
            if code == SUCCESS {
                *bytes = wide.try_into().unwrap_or(UNDEFINED);
            }
            finish(code, ierror);
        }
    )*};
}

measures!(type_extent = MPI_Type_extent, type_lb = MPI_Type_lb, type_ub = MPI_Type_ub);

unsafe fn widened(displacements: *const i32, count: i32) -> Vec<i64> {
    (0..count).map(|index| (*displacements.add(index as usize)).into()).collect()
}

pub unsafe extern "C-unwind" fn type_hvector(
    count: &i32,
    length: &i32,
    stride: &i32,
    old: &i32,
    new: *mut i32,
    ierror: *mut i32,
) {
    finish(c::MPI_Type_hvector(*count, *length, (*stride).into(), *old, new), ierror);
}

pub unsafe extern "C-unwind" fn type_hindexed(
    count: &i32,
    lengths: *mut i32,
    displacements: *const i32,
    old: &i32,
    new: *mut i32,
    ierror: *mut i32,
) {
    finish(c::MPI_Type_hindexed(*count, lengths, widened(displacements, *count).as_mut_ptr(), *old, new), ierror);
}

pub unsafe extern "C-unwind" fn type_struct(
    count: &i32,
    lengths: *mut i32,
    displacements: *const i32,
    types: *mut i32,
    new: *mut i32,
    ierror: *mut i32,
) {
    finish(c::MPI_Type_struct(*count, lengths, widened(displacements, *count).as_mut_ptr(), types, new), ierror);
}
