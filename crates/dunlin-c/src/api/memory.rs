//! Memory that MPI allocates for the program.

use super::info::hint;
use crate::args::{Address, Info};
use crate::fault::{Result, fault};
use crate::objects::table::lock;
use dunlin_engine::Block;
use std::collections::BTreeMap;
use std::sync::Mutex;

/// What is allocated, by address.
static BLOCKS: Mutex<BTreeMap<usize, Block>> = Mutex::new(BTreeMap::new());

pub(super) fn byte_count(size: i64) -> Result<usize> {
    usize::try_from(size).map_err(|_| fault!(Size, "size {size} is negative"))
}

/// The alignment that `info` asks for.
pub(super) fn alignment(info: Info) -> Result<usize> {
    let Some(text) = hint(info, "mpi_minimum_memory_alignment")? else { return Ok(1) };
    let alignment = text.parse::<usize>().ok().filter(|alignment| alignment.is_power_of_two());
    alignment.ok_or_else(|| fault!(InfoValue, "mpi_minimum_memory_alignment \"{text}\" is not a power of two"))
}

pub fn alloc_mem(size: i64, info: Info) -> Result<*mut u8> {
    let bytes = usize::try_from(size).map_err(|_| fault!(Arg, "size {size} is negative"))?;
    let block = super::enter()?.allocate(bytes, alignment(info)?)?;
    let start = block.start();
    lock(&BLOCKS).insert(start.addr(), block);
    Ok(start)
}

pub fn free_mem(base: Address) -> Result<()> {
    let start = base.start;
    match lock(&BLOCKS).remove(&start.addr()) {
        None if !start.is_null() => Err(fault!(Base, "{start:p} is not from MPI_Alloc_mem, or has been freed")),
        _ => Ok(()),
    }
}
