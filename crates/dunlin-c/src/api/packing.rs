//! Packing data into the program's own buffer, natively or as external32.

use crate::args::{Address, Comm, Text, TypeHandle};
use crate::fault::{Result, fault};
use crate::objects::types::{buffer, item_count};
use dunlin_data::{Buffer, Named};

/// Gives the address of `bytes` bytes at `position` in `packed`, which has `size` bytes, and moves past them.
fn advance(packed: Address, size: i64, position: &mut i64, bytes: i64) -> Result<*mut u8> {
    let (start, name) = (*position, packed.name);
    if size < 0 || !(0..=size).contains(&start) {
        return Err(fault!(Arg, "position {start} is not within the {size} bytes of {name}"));
    } else if bytes > size - start {
        return Err(fault!(Truncate, "{bytes} bytes do not fit after position {start} in the {size} bytes of {name}"));
    }
    buffer(packed, bytes, TypeHandle::of(Named::Packed))?;
    *position += bytes;
    Ok(packed.start.wrapping_add(start as usize))
}

fn total(count: i64, size: usize) -> Result<i64> {
    item_count(count)?;
    count.checked_mul(size as i64).ok_or_else(|| fault!(Count, "{count} items of {size} bytes do not fit in 63 bits"))
}

pub fn pack(
    data: Address,
    count: i64,
    datatype: TypeHandle,
    packed: Address,
    size: i64,
    position: &mut i64,
    comm: Comm,
) -> Result<()> {
    comm.check()?;
    let data = buffer(data, count, datatype)?;
    let out = advance(packed, size, position, data.len() as i64)?;
    // SAFETY: the C caller promises the data, and `size` bytes apart from it.
    unsafe { data.copy_to(0, &Buffer::contiguous(out, data.len()), 0, data.len()) };
    Ok(())
}

pub fn unpack(
    packed: Address,
    size: i64,
    position: &mut i64,
    data: Address,
    count: i64,
    datatype: TypeHandle,
    comm: Comm,
) -> Result<()> {
    comm.check()?;
    let data = buffer(data, count, datatype)?;
    let from = advance(packed, size, position, data.len() as i64)?;
    // SAFETY: the C caller promises room for the data, and `size` bytes apart from it.
    unsafe { data.unpack(0, from, data.len()) };
    Ok(())
}

pub fn pack_size(count: i64, datatype: TypeHandle, comm: Comm) -> Result<i64> {
    comm.check()?;
    total(count, datatype.size()?)
}

pub fn pack_external_size(datarep: Text, count: i64, datatype: TypeHandle) -> Result<i64> {
    match datarep.read()? {
        b"external32" => total(count, datatype.get()?.external_size()),
        other => {
            Err(fault!(UnsupportedDatarep, "datarep \"{}\" is not \"external32\"", String::from_utf8_lossy(other)))
        }
    }
}

pub fn pack_external(
    datarep: Text,
    data: Address,
    count: i64,
    datatype: TypeHandle,
    packed: Address,
    size: i64,
    position: &mut i64,
) -> Result<()> {
    buffer(data, count, datatype)?;
    let out = advance(packed, size, position, pack_external_size(datarep, count, datatype)?)?;
    // SAFETY: the C caller promises the data, and `size` bytes apart from it.
    Ok(unsafe { datatype.get()?.pack_external(data.start, count as usize, out) }?)
}

pub fn unpack_external(
    datarep: Text,
    packed: Address,
    size: i64,
    position: &mut i64,
    data: Address,
    count: i64,
    datatype: TypeHandle,
) -> Result<()> {
    buffer(data, count, datatype)?;
    let from = advance(packed, size, position, pack_external_size(datarep, count, datatype)?)?;
    // SAFETY: the C caller promises room for the data, and `size` bytes apart from it.
    Ok(unsafe { datatype.get()?.unpack_external(from, data.start, count as usize) }?)
}
