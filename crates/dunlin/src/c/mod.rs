//! Sharing the engine with C code in the same program, and giving C the [`balance`](crate::balance) module.

#![allow(missing_docs, clippy::too_many_arguments, reason = "`dunlin.h` gives both")]

pub mod aggregators;
mod entry;
pub mod loops;
pub mod migration;
pub mod plans;
pub mod pools;

/// For the macros' expansions.
pub mod exports {
    pub use super::entry::Entry;
    pub use super::{aggregators, loops, migration, plans, pools};
    pub use dunlin_c::{Abi, Mpich, Standard, addon};
    pub use dunlin_trace::export_with_caller;
    pub use dunlin_trace::hook::Caller;
}

use crate::Comm;
use crate::job::abort;
use dunlin_c::guest;
use dunlin_engine::ThreadLevel;

/// Defines the C functions of `mpi.h` and `dunlin.h` in this program, with MPICH's ABI, so that the C code linked into it uses Dunlin.
///
/// Write it once, in the crate that has `main`. The C code is compiled against Dunlin's or MPICH's `mpi.h`, and linked
/// against no MPI library. Inside [`run`](crate::run) it finds MPI initialized, and must not call `MPI_Init` or
/// `MPI_Finalize`.
///
/// ```ignore (the C library is in examples/rust/c_library)
/// dunlin::export_mpi!();
/// ```
#[macro_export]
macro_rules! export_mpi {
    () => {
        const _: () = {
            $crate::export_library!(Mpich);
        };
    };
}

/// Defines all the symbols of the MPI library of an ABI.
#[doc(hidden)]
#[macro_export]
macro_rules! export_library {
    (Mpich) => {
        $crate::__private::export_mpich_abi!();
        $crate::export_balancing!(Mpich, i32);
    };
    (Standard) => {
        $crate::__private::export_standard_abi!();
        $crate::export_balancing!(Standard, usize);
    };
}

#[doc(hidden)]
impl From<crate::Error> for dunlin_c::addon::Fault {
    fn from(error: crate::Error) -> Self {
        dunlin_engine::Error::from(error).into()
    }
}

impl Comm {
    /// The communicator as C's `MPI_Comm`, for code that [`export_mpi!`] serves.
    ///
    /// The handle is valid until `self` is dropped, and C must not free it. C may use it on the threads where Rust may.
    /// Errors in C's calls end the job, unless C sets another error handler.
    ///
    /// ```
    /// # dunlin::run(|world| {
    /// const MPI_COMM_WORLD: std::ffi::c_int = 0x4400_0000;
    /// assert_eq!(world.to_raw(), MPI_COMM_WORLD);
    /// # Ok(()) });
    /// ```
    pub fn to_raw(&self) -> std::ffi::c_int {
        // SAFETY: the communicator's permit shows that this thread may use the engine, and it is not inside it.
        unsafe { guest::lend(self.id) }
    }
}

pub fn start(threads: ThreadLevel) {
    guest::started(threads);
}

/// Runs the callbacks of the attributes that C has put on a communicator.
pub fn withdraw(comm: &Comm) {
    // SAFETY: as in `to_raw`.
    unsafe { guest::withdraw(comm.id) }.unwrap_or_else(|cause| abort(1, &cause));
}

/// Lets C libraries clean up, as `MPI_Finalize` does.
pub fn finish(_world: &Comm) {
    // SAFETY: as in `to_raw`.
    unsafe { guest::finishing() }.unwrap_or_else(|cause| abort(1, &cause));
}
