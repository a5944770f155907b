//! What `libmpifort` needs to say and C's functions cannot. These symbols are private to the two libraries.

use crate::args::{Comm, FromC, Handle, Keyval, ToC};
use crate::extensions::ABSENT;
use crate::fault::{abort, fault, raise};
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
            dunlin_fortran_lacks = lacks(extension: *const std::ffi::c_char) -> !;
            dunlin_fortran_has_rank = has_rank(comm: i32, rank: i32) -> bool;
        }

        #[cfg(target_arch = "x86_64")]
        #[unsafe(no_mangle)]
        static dunlin_fortran_hook: $crate::fortran::Hook = $crate::fortran::Hook::THIS;

        // Fortran's sentinels are here so that C's pointers to them are right as soon as the program is loaded.
        $crate::export_for_fortran! {
            sentinels:
            mpipriv1_[28] mpipriv2_[24] mpiprivc_[2] mpifcmb5_[4] mpifcmb9_[4] mpifcmba_[4]
            mpipriv1[28] mpipriv2[24] mpiprivc[2] mpifcmb5[4] mpifcmb9[4] mpifcmba[4]
            MPIPRIV1[28] MPIPRIV2[24] MPIPRIVC[2] MPIFCMB5[4] MPIFCMB9[4] MPIFCMBA[4]
            MPIR_F08_MPI_BOTTOM[4] MPIR_F08_MPI_IN_PLACE[4]
            MPIR_F08_MPI_STATUS_IGNORE_OBJ[20] MPIR_F08_MPI_STATUSES_IGNORE_OBJ[20]
            __mpi_f08_link_constants_MOD_mpi_argv_null[1] __mpi_f08_link_constants_MOD_mpi_argvs_null[1]
            __mpi_f08_link_constants_MOD_mpi_errcodes_ignore[4] __mpi_f08_link_constants_MOD_mpi_buffer_automatic[4]
            __mpi_f08_link_constants_MOD_mpi_unweighted[4] __mpi_f08_link_constants_MOD_mpi_weights_empty[4]
        }
        #[unsafe(no_mangle)]
        static mut MPI_F_STATUS_IGNORE: *mut u8 = (&raw mut mpipriv1_).cast::<u8>().wrapping_add(8);
        #[unsafe(no_mangle)]
        static mut MPI_F_STATUSES_IGNORE: *mut u8 = (&raw mut mpipriv2_).cast();
        #[unsafe(no_mangle)]
        static mut MPI_F08_STATUS_IGNORE: *mut u8 = (&raw mut MPIR_F08_MPI_STATUS_IGNORE_OBJ).cast();
        #[unsafe(no_mangle)]
        static mut MPI_F08_STATUSES_IGNORE: *mut u8 = (&raw mut MPIR_F08_MPI_STATUSES_IGNORE_OBJ).cast();
    };
    (sentinels: $($symbol:ident[$bytes:literal])+) => {$(
        #[unsafe(no_mangle)]
        static mut $symbol: [u8; $bytes] = [0; $bytes];
    )+};
    ($($symbol:ident = $name:ident($($argument:ident: $type:ty),*) -> $result:ty;)+) => {$(
        #[unsafe(no_mangle)]
        pub unsafe extern "C-unwind" fn $symbol($($argument: $type),*) -> $result {
            // SAFETY: `libmpifort` keeps the function's conditions.
            unsafe { $crate::fortran::$name($($argument),*) }
        }
    )+};
}

/// What `libmpifort`'s entry points need, to pass through this library's hook.
#[cfg(target_arch = "x86_64")]
#[repr(C)]
pub struct Hook {
    on: &'static std::sync::atomic::AtomicBool,
    detour: unsafe extern "C-unwind" fn(),
}

#[cfg(target_arch = "x86_64")]
impl Hook {
    pub const THIS: Self = Self { on: &dunlin_trace::hook::ON, detour: dunlin_trace::cpu::detour };
}

/// Whether this process has that rank. A bad communicator is left for the call that follows to report.
///
/// # Safety
/// None beyond that of any entry point.
pub unsafe fn has_rank(comm: i32, rank: i32) -> bool {
    let comm = Comm::import(comm.cast_unsigned().into(), Mpich::DIALECT);
    crate::api::comm_rank(comm).is_ok_and(|own| own.cast_signed() == rank)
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

/// Ends the job for a call of one of MPICH's extensions. Their arguments are not described, so no `ierror` can be set.
///
/// # Safety
/// `extension` is a C string.
pub unsafe fn lacks(extension: *const c_char) -> ! {
    // SAFETY: the caller's promise.
    abort(1, &format!("{}: {ABSENT}", unsafe { CStr::from_ptr(extension) }.to_string_lossy()))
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
