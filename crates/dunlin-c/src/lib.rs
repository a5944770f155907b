//! Dunlin's C entry points.
//!
//! A `cdylib` whose whole source is [`export_mpich_abi!`] or [`export_standard_abi!`] is an MPI library. Each exported
//! name jumps to a generated shim, which converts the arguments (`args`) and calls the function's one body (`api`).

mod abi;
#[doc(hidden)]
pub mod addon;
mod alone;
mod api;
mod args;
mod check;
#[doc(hidden)]
pub mod extensions;
mod fault;
#[doc(hidden)]
pub mod fortran;
pub mod guest;
mod objects;
mod os;

pub use abi::{Abi, Mpich, Standard};

/// Generated: every constant of each ABI, whether or not a body needs it.
#[allow(dead_code)]
mod constants {
    include!(concat!(env!("OUT_DIR"), "/constants.rs"));
}

/// Generated: a shim for each function. The caller must pass arguments as the standard requires.
#[doc(hidden)]
#[allow(non_snake_case, unused_parens, unused_variables, unsafe_op_in_unsafe_fn, clippy::all)]
pub mod shims {
    use crate::Abi;
    use crate::api::{self, Form, Width};
    use crate::args::{Comm, File, FromC, GroupHandle, Handle, Message, OpHandle, Request, ToC, TypeHandle, Win};
    use crate::check::Call;
    use crate::fault::{null_argument, raise};
    use crate::objects::handlers::Owner;
    use dunlin_engine::{Collective, Party, RootArg};

    include!(concat!(env!("OUT_DIR"), "/shims.rs"));
}

include!(concat!(env!("OUT_DIR"), "/exports.rs"));

#[doc(hidden)]
pub use args::{UNWEIGHTED, WEIGHTS_EMPTY};
#[doc(hidden)]
pub use dunlin_trace::entry_point;
#[doc(hidden)]
pub use objects::attributes::duplicate_attribute;

/// Defines the symbols of `libmpi_abi.so.1`.
#[macro_export]
macro_rules! export_standard_abi {
    () => {
        $crate::export_standard_functions!();
    };
}

/// Defines the symbols of `libmpi.so.12`.
#[macro_export]
macro_rules! export_mpich_abi {
    () => {
        $crate::export_mpich_functions!();
        $crate::export_extensions!();
        $crate::export_for_fortran!();

        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn MPIR_Dup_fn(
            _: i32,
            _: i32,
            _: usize,
            value: usize,
            copy: *mut usize,
            flag: *mut i32,
        ) -> i32 {
            // SAFETY: the caller passes places for the copy and the flag.
            unsafe { $crate::duplicate_attribute(value, &mut *copy, &mut *flag) }
        }

        #[unsafe(no_mangle)]
        pub static MPI_UNWEIGHTED: usize = $crate::UNWEIGHTED;
        #[unsafe(no_mangle)]
        pub static MPI_WEIGHTS_EMPTY: usize = $crate::WEIGHTS_EMPTY;
        #[unsafe(no_mangle)]
        pub static MPI_T_PVAR_ALL_HANDLES: usize = 1;
    };
}
