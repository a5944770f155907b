//! An MPI program in which every rank sends to every other.

use anyhow::{Result, ensure};

use crate::library::{BYTE, Mpi, WORLD, place};

pub fn run() -> Result<()> {
    Mpi::run(|mpi| {
        let (mut sent, mut received) = (vec![mpi.rank; mpi.size as usize], vec![-1; mpi.size as usize]);
        // SAFETY: both buffers have four bytes for each rank.
        unsafe { (mpi.alltoall)(place(&mut *sent), 4, BYTE, place(&mut *received), 4, BYTE, WORLD) };
        ensure!(received.into_iter().eq(0..mpi.size), "rank {} received wrong values", mpi.rank);
        Ok(())
    })
}
