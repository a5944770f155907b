//! Reading and writing files.
//!
//! Every `unsafe` block here rests on the C caller's promise to keep its buffer as the standard requires.

use super::enter;
use crate::args::{Address, File, Request, StatusArg, TypeHandle};
use crate::fault::{Result, fault};
use crate::objects::datareps::Datarep;
use crate::objects::files::FileObject;
use crate::objects::table::lock;
use crate::objects::types::buffer;
use dunlin_data::{Datatype, Named};
use dunlin_engine::{RequestId, Status};
use dunlin_io::Direction::{self, Read, Write};
use dunlin_io::Manner::{Collective, Independent};
use dunlin_io::Position::{At, Individual, Shared};
use dunlin_io::{Access, Items};

type Data = (Address, i64, TypeHandle);

fn items(object: &FileObject, direction: Direction, data @ (address, count, datatype): Data) -> Result<Items> {
    let (memory, datarep) = (buffer(address, count, datatype)?, lock(&object.view).datarep);
    let converter = match datarep {
        Datarep::Registered(registered) => registered.converter(direction, data, &memory)?,
        _ => None,
    };
    let datatype = if memory.is_empty() { Datatype::named(Named::Byte) } else { datatype.get()? };
    Ok(Items { memory, datatype: datatype.clone(), converter })
}

fn blocking(fh: File, access: Access, data: Data, status: StatusArg) -> Result<()> {
    let (object, status) = (fh.get()?, status.place()?);
    // SAFETY: the C caller's promise.
    let outcome = unsafe { object.file.access(access, items(&object, access.direction, data)?) };
    status.report(Status { bytes: *outcome.as_ref().unwrap_or(&0), error: outcome.err(), ..Status::EMPTY })
}

fn start(object: &FileObject, access: Access, data: Data) -> Result<RequestId> {
    // SAFETY: the C caller's promise.
    Ok(unsafe { object.file.start(access, items(object, access.direction, data)?) }?)
}

/// What an `_end` call has in common with its `_begin`.
fn kind(access: Access) -> Access {
    if let At(_) = access.position { Access { position: At(0), ..access } } else { access }
}

fn begin(fh: File, access: Access, data: Data) -> Result<()> {
    let object = fh.get()?;
    if lock(&object.split).is_some() {
        return Err(fault!(Io, "another split collective access has begun on the file, and has not ended"));
    }
    let request = start(&object, access, data)?;
    *lock(&object.split) = Some((kind(access), request));
    Ok(())
}

fn end(fh: File, access: Access, status: StatusArg) -> Result<()> {
    let (object, status) = (fh.get()?, status.place()?);
    let begun = lock(&object.split).take_if(|(begun, _)| *begun == access);
    let (_, request) = begun.ok_or_else(|| fault!(Io, "the matching _begin call has not been made on the file"))?;
    status.report(enter()?.wait(request)?)
}

/// A line is a direction, a manner and a position, and then the functions that there are for them.
macro_rules! accesses {
    ($($direction:ident $manner:ident $position:ident $arguments:tt: $($form:ident $name:ident),*;)*) => {
        $($(accesses!(@$form $name, $direction $manner $position $arguments);)*)*
    };
    (@blocking $name:ident, $direction:ident $manner:ident $position:ident [$($offset:ident)?]) => {
        pub fn $name(fh: File, $($offset: i64,)? buf: Address, count: i64, of: TypeHandle, status: StatusArg) -> Result<()> {
            blocking(fh, accesses!(@access $direction $manner $position $($offset)?), (buf, count, of), status)
        }
    };
    (@nonblocking $name:ident, $direction:ident $manner:ident $position:ident [$($offset:ident)?]) => {
        pub fn $name(fh: File, $($offset: i64,)? buf: Address, count: i64, of: TypeHandle) -> Result<Request> {
            Ok(start(&*fh.get()?, accesses!(@access $direction $manner $position $($offset)?), (buf, count, of))?.into())
        }
    };
    (@begin $name:ident, $direction:ident $manner:ident $position:ident [$($offset:ident)?]) => {
        pub fn $name(fh: File, $($offset: i64,)? buf: Address, count: i64, of: TypeHandle) -> Result<()> {
            begin(fh, accesses!(@access $direction $manner $position $($offset)?), (buf, count, of))
        }
    };
    (@end $name:ident, $direction:ident $manner:ident $position:ident [$($offset:ident)?]) => {
        pub fn $name(fh: File, _buf: Address, status: StatusArg) -> Result<()> {
            $(let $offset = 0;)?
            end(fh, accesses!(@access $direction $manner $position $($offset)?), status)
        }
    };
    (@access $direction:ident $manner:ident $position:ident $($offset:ident)?) => {
        Access { direction: $direction, manner: $manner, position: $position$(($offset))? }
    };
}

accesses! {
    Read Independent At[offset]: blocking file_read_at, nonblocking file_iread_at;
    Write Independent At[offset]: blocking file_write_at, nonblocking file_iwrite_at;
    Read Independent Individual[]: blocking file_read, nonblocking file_iread;
    Write Independent Individual[]: blocking file_write, nonblocking file_iwrite;
    Read Independent Shared[]: blocking file_read_shared, nonblocking file_iread_shared;
    Write Independent Shared[]: blocking file_write_shared, nonblocking file_iwrite_shared;
    Read Collective At[offset]: blocking file_read_at_all, nonblocking file_iread_at_all,
        begin file_read_at_all_begin, end file_read_at_all_end;
    Write Collective At[offset]: blocking file_write_at_all, nonblocking file_iwrite_at_all,
        begin file_write_at_all_begin, end file_write_at_all_end;
    Read Collective Individual[]: blocking file_read_all, nonblocking file_iread_all,
        begin file_read_all_begin, end file_read_all_end;
    Write Collective Individual[]: blocking file_write_all, nonblocking file_iwrite_all,
        begin file_write_all_begin, end file_write_all_end;
    Read Collective Shared[]: blocking file_read_ordered, begin file_read_ordered_begin, end file_read_ordered_end;
    Write Collective Shared[]: blocking file_write_ordered, begin file_write_ordered_begin, end file_write_ordered_end;
}
