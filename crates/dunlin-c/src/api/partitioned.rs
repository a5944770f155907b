//! Partitioned communication.

use super::enter;
use super::info::check_hints;
use crate::args::{Address, Array, Comm, Handle, Info, Request, TypeHandle, length};
use crate::fault::{Fault, Result, fault};
use crate::objects::types::buffer;
use dunlin_data::Buffer;
use dunlin_engine::{Party, Tag};

/// All the partitions as one buffer, and how many they are.
fn partitioned(data: Address, partitions: i32, count: i64, of: TypeHandle, info: Info) -> Result<(Buffer, usize)> {
    check_hints(info)?;
    let pieces = length("partitions", partitions)?;
    length("count", count)?;
    let too_many = || fault!(Count, "{partitions} partitions of count {count} are more than memory can hold");
    Ok((buffer(data, count.checked_mul(partitions.into()).ok_or_else(too_many)?, of)?, pieces))
}

macro_rules! sides {
    ($($name:ident)*) => {$(
        pub fn $name(
            data: Address, partitions: i32, count: i64, of: TypeHandle, other: Party, tag: Tag, comm: Comm, info: Info,
        ) -> Result<Request> {
            let (data, partitions) = partitioned(data, partitions, count, of, info)?;
            Ok(enter()?.$name(comm.id()?, data, partitions, (other, tag))?.into())
        }
    )*};
}
sides!(psend_init precv_init);

fn mark_ready(request: Request, runs: impl Iterator<Item = (i32, i32)>) -> Result<()> {
    let (mut mpi, id) = (enter()?, request.id()?);
    // SAFETY: the C caller leaves these partitions alone until the request completes.
    unsafe { mpi.pready(id, runs) }.map_err(|error| Fault::from(error).on(mpi.request_comm(id)))
}

pub fn pready(partition: i32, request: Request) -> Result<()> {
    pready_range(partition, partition, request)
}

pub fn pready_range(low: i32, high: i32, request: Request) -> Result<()> {
    mark_ready(request, std::iter::once((low, high)))
}

pub fn pready_list(count: i32, partitions: Array<i32>, request: Request) -> Result<()> {
    let blame = |fault: Fault| fault.on(enter().ok().and_then(|mpi| mpi.request_comm(request.id().ok()?)));
    let partitions = length("length", count).and_then(|count| partitions.read(count)).map_err(blame)?;
    // Neighbours go as one message.
    let runs = partitions.chunk_by(|&one, &next| one.checked_add(1) == Some(next));
    mark_ready(request, runs.map(|run| (run[0], run[run.len() - 1])))
}

pub fn parrived(request: Request, partition: i32) -> Result<bool> {
    let mut mpi = enter()?;
    if request == Request::NULL {
        return Ok(true);
    }
    let id = request.id()?;
    mpi.parrived(id, partition).map_err(|error| Fault::from(error).on(mpi.request_comm(id)))
}
