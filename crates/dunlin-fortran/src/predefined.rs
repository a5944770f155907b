//! The routines that C does not have: the predefined callbacks, `MPI_Sizeof` and `MPI_F_sync_reg`.

use crate::constants::mpich::SUCCESS;
use crate::descriptor::Descriptor;
use crate::numbers::finish;
use std::ffi::{c_char, c_void};

/// Exports a callback under its names in `mpif.h`, and in MPICH's `mpi_f08`.
macro_rules! callbacks {
    ($($name:literal)+ => $parameters:tt $body:block) => {
        exports!($(
            concat!("mpi_", $name, "_"), concat!("mpi_", $name, "__"), concat!("__mpi_f08_callbacks_MOD_mpi_", $name)
        ),+ => $parameters -> () $body);
    };
}

type Unused = *const ();

callbacks!("comm_dup_fn" "type_dup_fn" "win_dup_fn" =>
    (_: Unused, _: Unused, _: Unused, value: *const i64, copy: *mut i64, flag: *mut i32, ierror: *mut i32) {
        (*copy, *flag, *ierror) = (*value, 1, SUCCESS);
    }
);
callbacks!("dup_fn" =>
    (_: Unused, _: Unused, _: Unused, value: *const i32, copy: *mut i32, flag: *mut i32, ierror: *mut i32) {
        (*copy, *flag, *ierror) = (*value, 1, SUCCESS);
    }
);
callbacks!("null_copy_fn" "comm_null_copy_fn" "type_null_copy_fn" "win_null_copy_fn" =>
    (_: Unused, _: Unused, _: Unused, _: Unused, _: Unused, flag: *mut i32, ierror: *mut i32) {
        (*flag, *ierror) = (0, SUCCESS);
    }
);
callbacks!("null_delete_fn" "comm_null_delete_fn" "type_null_delete_fn" "win_null_delete_fn" =>
    (_: Unused, _: Unused, _: Unused, _: Unused, ierror: *mut i32) { *ierror = SUCCESS; }
);

// Only their addresses matter.
callbacks!("conversion_fn_null" "conversion_fn_null_c" => () {});

/// The loader is asked, since a program that is not position-independent knows a function by a stub of its own.
pub fn is_null_conversion(function: *const ()) -> bool {
    unsafe extern "C" {
        fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void;
    }
    let names = [
        c"mpi_conversion_fn_null_",
        c"mpi_conversion_fn_null__",
        c"mpi_conversion_fn_null_c_",
        c"__mpi_f08_callbacks_MOD_mpi_conversion_fn_null",
        c"__mpi_f08_callbacks_MOD_mpi_conversion_fn_null_c",
    ];
    // SAFETY: null is `RTLD_DEFAULT`.
    names.iter().any(|name| unsafe { dlsym(std::ptr::null_mut(), name.as_ptr()) }.addr() == function.addr())
}

exports!("mpi_sizeof_f08ts_" => (x: Descriptor, size: *mut i32, ierror: *mut i32) -> () {
    *size = x.element_size() as i32;
    finish(SUCCESS, ierror);
});

// The compiler cannot see that these do nothing. MPICH needs the last, which some libraries call.
exports!(
    "mpi_f_sync_reg_", "mpi_f_sync_reg__", "mpi_f_sync_reg_f08_", "mpi_f_sync_reg_f08ts_", "pmpi_f_sync_reg_",
    "pmpi_f_sync_reg__", "pmpir_f_sync_reg_f08ts_", "mpirinitf_" => () -> () {}
);
