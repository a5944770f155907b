//! Refuses to start beside a second MPI library. Some of the program's calls would reach each, with the other's handles.

use crate::fault::{Result, fault};
use crate::os;

pub fn check() -> Result<()> {
    // Tools that wrap calls define the `MPI_` names only.
    match &os::libraries_defining(c"PMPI_Comm_dup_with_info")[..] {
        [first, second, ..] => Err(fault!(
            Other,
            "this process has loaded two MPI libraries, {} and {}; build all its parts for one ABI, and start it with \
             Dunlin's mpiexec",
            first.to_string_lossy(),
            second.to_string_lossy()
        )),
        _ => Ok(()),
    }
}
