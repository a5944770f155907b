//! Memory that MPI allocates for the program.

use super::info::hint;
use crate::args::{Address, Info};
use crate::fault::{Result, fault};
use crate::objects::table::lock;
use std::alloc::{Layout, alloc, dealloc};
use std::collections::BTreeMap;
use std::sync::Mutex;

/// A cache line, so that copies and vector instructions start aligned.
const LEAST_ALIGNMENT: usize = 64;

/// What is allocated, by address.
static BLOCKS: Mutex<BTreeMap<usize, Layout>> = Mutex::new(BTreeMap::new());

pub fn alloc_mem(size: i64, info: Info) -> Result<*mut u8> {
    super::check_running()?;
    let bytes = usize::try_from(size).map_err(|_| fault!(Arg, "size {size} is negative"))?;
    let alignment = match hint(info, "mpi_minimum_memory_alignment")? {
        None => LEAST_ALIGNMENT,
        Some(text) => match text.parse::<usize>() {
            Ok(alignment) if alignment.is_power_of_two() => alignment.max(LEAST_ALIGNMENT),
            _ => return Err(fault!(InfoValue, "mpi_minimum_memory_alignment \"{text}\" is not a power of two")),
        },
    };
    if let Ok(layout) = Layout::from_size_align(bytes.max(1), alignment)
        // SAFETY: the size is not zero.
        && let start = unsafe { alloc(layout) }
        && !start.is_null()
    {
        lock(&BLOCKS).insert(start.addr(), layout);
        return Ok(start);
    }
    Err(fault!(NoMem, "{size} bytes cannot be allocated"))
}

pub fn free_mem(base: Address) -> Result<()> {
    let start = base.start;
    match lock(&BLOCKS).remove(&start.addr()) {
        // SAFETY: the block was allocated with this layout, and has just left the list.
        Some(layout) => unsafe { dealloc(start, layout) },
        None if start.is_null() => {}
        None => return Err(fault!(Base, "{start:p} is not from MPI_Alloc_mem, or has been freed")),
    }
    Ok(())
}
