//! Turns the addresses of Fortran's special variables into C's special pointers.
//!
//! `libmpi` defines the variables, and a program that has its own copy of one takes its place for both libraries.

use crate::constants::{mpich, standard};
use std::ptr::without_provenance_mut;

unsafe extern "C" {
    /// `MPI_BOTTOM`, `MPI_IN_PLACE` and `MPI_STATUS_IGNORE`.
    static mpipriv1_: [i32; 7];
    /// `MPI_STATUSES_IGNORE` and `MPI_ERRCODES_IGNORE`.
    static mpipriv2_: [i32; 6];
    /// `MPI_ARGVS_NULL` and `MPI_ARGV_NULL`.
    static mpiprivc_: [u8; 2];
    #[link_name = "mpifcmb5_"]
    static UNWEIGHTED: i32;
    #[link_name = "mpifcmb9_"]
    static WEIGHTS_EMPTY: i32;
    #[link_name = "mpifcmba_"]
    static AUTOMATIC: u8;

    #[link_name = "MPIR_F08_MPI_BOTTOM"]
    static F08_BOTTOM: u8;
    #[link_name = "MPIR_F08_MPI_IN_PLACE"]
    static F08_IN_PLACE: u8;
    #[link_name = "MPIR_F08_MPI_STATUS_IGNORE_OBJ"]
    static F08_STATUS: i32;
    #[link_name = "MPIR_F08_MPI_STATUSES_IGNORE_OBJ"]
    static F08_STATUSES: i32;
    #[link_name = "__mpi_f08_link_constants_MOD_mpi_errcodes_ignore"]
    static F08_ERRCODES: i32;
    #[link_name = "__mpi_f08_link_constants_MOD_mpi_unweighted"]
    static F08_UNWEIGHTED: i32;
    #[link_name = "__mpi_f08_link_constants_MOD_mpi_weights_empty"]
    static F08_WEIGHTS_EMPTY: i32;
    #[link_name = "__mpi_f08_link_constants_MOD_mpi_buffer_automatic"]
    static F08_AUTOMATIC: u8;
    #[link_name = "__mpi_f08_link_constants_MOD_mpi_argv_null"]
    static F08_ARGV: u8;
    #[link_name = "__mpi_f08_link_constants_MOD_mpi_argvs_null"]
    static F08_ARGVS: u8;
}

/// `special` if `start` is either of `sentinels`.
#[inline(always)]
fn replace<T>(start: *mut T, sentinels: [*const T; 2], special: i32) -> *mut T {
    let is_sentinel = start.cast_const() == sentinels[0] || start.cast_const() == sentinels[1];
    if is_sentinel { without_provenance_mut(special as usize) } else { start }
}

#[inline(always)]
fn member<T, const N: usize>(block: *const [T; N], index: usize) -> *const T {
    block.cast::<T>().wrapping_add(index)
}

#[inline]
pub fn buffer(start: *mut u8) -> *mut u8 {
    let start = replace(start, [member(&raw const mpipriv1_, 0).cast(), &raw const F08_BOTTOM], mpich::BOTTOM);
    replace(start, [member(&raw const mpipriv1_, 1).cast(), &raw const F08_IN_PLACE], mpich::IN_PLACE)
}

/// A buffer for buffered sends.
pub fn attached(start: *mut u8) -> *mut u8 {
    replace(start, [&raw const AUTOMATIC, &raw const F08_AUTOMATIC], mpich::BUFFER_AUTOMATIC)
}

/// The place for the address of a buffer that is being detached.
pub struct Detached(pub *mut *mut u8);

impl Detached {
    pub fn as_ptr(&self) -> *mut *mut u8 {
        self.0
    }
}

impl Drop for Detached {
    fn drop(&mut self) {
        // SAFETY: the program passed a `C_PTR`.
        let address = unsafe { &mut *self.0 };
        if address.addr() == mpich::BUFFER_AUTOMATIC as usize {
            *address = (&raw const F08_AUTOMATIC).cast_mut();
        }
    }
}

#[inline]
pub fn status(start: *mut i32) -> *mut i32 {
    replace(start, [member(&raw const mpipriv1_, 2), &raw const F08_STATUS], mpich::STATUS_IGNORE)
}

/// Old programs pass the sentinel for one status here too, and it has no room for many.
#[inline]
pub fn statuses(start: *mut i32) -> *mut i32 {
    replace(status(start), [member(&raw const mpipriv2_, 0), &raw const F08_STATUSES], mpich::STATUSES_IGNORE)
}

pub fn error_codes(start: *mut i32) -> *mut i32 {
    replace(start, [member(&raw const mpipriv2_, 5), &raw const F08_ERRCODES], mpich::ERRCODES_IGNORE)
}

/// C's two sentinels have the standard ABI's values in both.
pub fn weights(start: *mut i32) -> *mut i32 {
    let start = replace(start, [&raw const UNWEIGHTED, &raw const F08_UNWEIGHTED], standard::UNWEIGHTED);
    replace(start, [&raw const WEIGHTS_EMPTY, &raw const F08_WEIGHTS_EMPTY], standard::WEIGHTS_EMPTY)
}

/// Whether this is `MPI_ARGV_NULL` or `MPI_ARGVS_NULL`.
pub fn is_no_arguments(start: *const u8) -> bool {
    [member(&raw const mpiprivc_, 0), member(&raw const mpiprivc_, 1), &raw const F08_ARGV, &raw const F08_ARGVS]
        .contains(&start)
}
