//! Turns the addresses of Fortran's special variables into C's special pointers.
//!
//! `libmpi` defines the variables, and a program that has its own copy of one takes its place for both libraries.

use crate::constants::{mpich, standard};
use std::ptr::without_provenance_mut;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Declares common blocks by the names that compilers give them, and for each a function that lists their addresses.
macro_rules! common_blocks {
    ($($(#[$doc:meta])* $block:ident: $type:ty = $($symbol:ident)+;)+) => {$(
        $(#[$doc])*
        #[inline(always)]
        fn $block() -> [*const $type; 3] {
            unsafe extern "C" {
                $(static $symbol: $type;)+
            }
            [$(&raw const $symbol),+]
        }
    )+};
}

common_blocks! {
    /// `MPI_BOTTOM`, `MPI_IN_PLACE` and `MPI_STATUS_IGNORE`.
    first_block: i32 = mpipriv1_ mpipriv1 MPIPRIV1;
    /// `MPI_STATUSES_IGNORE` and `MPI_ERRCODES_IGNORE`.
    second_block: i32 = mpipriv2_ mpipriv2 MPIPRIV2;
    /// `MPI_ARGVS_NULL` and `MPI_ARGV_NULL`.
    argument_block: u8 = mpiprivc_ mpiprivc MPIPRIVC;
    unweighted: i32 = mpifcmb5_ mpifcmb5 MPIFCMB5;
    weights_empty: i32 = mpifcmb9_ mpifcmb9 MPIFCMB9;
    automatic: u8 = mpifcmba_ mpifcmba MPIFCMBA;
}

unsafe extern "C" {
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

/// Whether `start` is the `index`th member of the common block, or else `mpi_f08`'s variable.
#[inline(always)]
fn is<T, U>(start: *const T, block: [*const U; 3], index: usize, in_f08: *const T) -> bool {
    let origin = start.cast::<U>().wrapping_sub(index);
    origin == block[0] || start == in_f08 || origin == block[1] || origin == block[2]
}

#[inline(always)]
fn replace<T, U>(start: *mut T, block: [*const U; 3], index: usize, in_f08: *const T, special: i32) -> *mut T {
    if is(start, block, index, in_f08) { without_provenance_mut(special as usize) } else { start }
}

/// The `filter_bit` of each address of `MPI_BOTTOM` and `MPI_IN_PLACE`. Until `buffer` learns them, every bit is set.
static BUFFER_FILTER: AtomicU64 = AtomicU64::new(u64::MAX);

/// Arrays and common blocks are aligned alike, so their low bits alone would often match.
#[inline(always)]
fn filter_bit<T>(start: *const T) -> u64 {
    1 << ((start.addr() as u32).wrapping_mul(0x9e37_79b1) >> 26)
}

/// One test in place of `buffer`'s eight. Some data fails it too.
#[inline(always)]
pub fn is_surely_data(start: *mut u8) -> bool {
    BUFFER_FILTER.load(Relaxed) & filter_bit(start) == 0
}

#[cold]
fn learn_filter() {
    let members = first_block().into_iter().flat_map(|block| [block, block.wrapping_add(1)]).map(filter_bit);
    let in_f08 = filter_bit(&raw const F08_BOTTOM) | filter_bit(&raw const F08_IN_PLACE);
    BUFFER_FILTER.store(members.fold(in_f08, |bits, bit| bits | bit), Relaxed);
}

pub fn buffer(start: *mut u8) -> *mut u8 {
    if BUFFER_FILTER.load(Relaxed) == u64::MAX {
        learn_filter();
    }
    if is(start, first_block(), 1, &raw const F08_IN_PLACE) {
        return without_provenance_mut(mpich::IN_PLACE as usize);
    }
    replace(start, first_block(), 0, &raw const F08_BOTTOM, mpich::BOTTOM)
}

/// A buffer for buffered sends.
pub fn attached(start: *mut u8) -> *mut u8 {
    replace(start, automatic(), 0, &raw const F08_AUTOMATIC, mpich::BUFFER_AUTOMATIC)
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
    replace(start, first_block(), 2, &raw const F08_STATUS, mpich::STATUS_IGNORE)
}

/// Old programs pass the sentinel for one status here too, and it has no room for many.
#[inline]
pub fn statuses(start: *mut i32) -> *mut i32 {
    replace(status(start), second_block(), 0, &raw const F08_STATUSES, mpich::STATUSES_IGNORE)
}

pub fn error_codes(start: *mut i32) -> *mut i32 {
    replace(start, second_block(), 5, &raw const F08_ERRCODES, mpich::ERRCODES_IGNORE)
}

/// C's two sentinels have the standard ABI's values in both.
pub fn weights(start: *mut i32) -> *mut i32 {
    let start = replace(start, unweighted(), 0, &raw const F08_UNWEIGHTED, standard::UNWEIGHTED);
    replace(start, weights_empty(), 0, &raw const F08_WEIGHTS_EMPTY, standard::WEIGHTS_EMPTY)
}

/// Whether this is `MPI_ARGV_NULL` or `MPI_ARGVS_NULL`.
pub fn is_no_arguments(start: *const u8) -> bool {
    is(start, argument_block(), 0, &raw const F08_ARGVS) || is(start, argument_block(), 1, &raw const F08_ARGV)
}
