//! An MPI program in which every rank sends to every other, through the library that users' programs load.

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;

use anyhow::{Result, ensure};
use libloading::Library;

use crate::tree;

/// MPICH's ABI.
const COMM_WORLD: c_int = 0x4400_0000;
const INT: c_int = 0x4c00_0405;

type Init = unsafe extern "C" fn(*mut c_void, *mut c_void) -> c_int;
type Query = unsafe extern "C" fn(c_int, *mut c_int) -> c_int;
type Alltoall = unsafe extern "C" fn(*const c_int, c_int, c_int, *mut c_int, c_int, c_int, c_int) -> c_int;
type Finalize = unsafe extern "C" fn() -> c_int;

pub fn run() -> Result<()> {
    // SAFETY: the library is Dunlin's own, these are its signatures, and both buffers have an element for each rank.
    // An error in a call ends the job.
    unsafe {
        let mpi = Library::new(tree::find()?.join("lib/libmpi.so.12"))?;
        let (mut rank, mut size) = (0, 0);
        mpi.get::<Init>(b"MPI_Init")?(null_mut(), null_mut());
        mpi.get::<Query>(b"MPI_Comm_rank")?(COMM_WORLD, &mut rank);
        mpi.get::<Query>(b"MPI_Comm_size")?(COMM_WORLD, &mut size);
        let (sent, mut received) = (vec![rank; size as usize], vec![-1; size as usize]);
        mpi.get::<Alltoall>(b"MPI_Alltoall")?(sent.as_ptr(), 1, INT, received.as_mut_ptr(), 1, INT, COMM_WORLD);
        ensure!(received.into_iter().eq(0..size), "rank {rank} received wrong values");
        mpi.get::<Finalize>(b"MPI_Finalize")?();
    }
    Ok(())
}
