//! Files: opening them, and all that moves no data.

use super::environment::memory_kinds;
use super::info::{check_hints, hint, new_info};
use super::{Width, check_running, enter};
use crate::abi::{Dialect, Family};
use crate::args::{Address, Callback, Choice, Comm, File, GroupHandle, Handle, Info, Text, TypeHandle};
use crate::constants::standard;
use crate::fault::{Result, fault};
use crate::objects::datareps::{Datarep, Registered};
use crate::objects::files::{GivenType, GivenView};
use crate::objects::handlers::Owner;
use crate::objects::table::lock;
use dunlin_io::{Displacement, Hints, Mode, Whence};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

fn path(filename: &Text) -> Result<&Path> {
    Ok(Path::new(OsStr::from_bytes(filename.read()?)))
}

fn hints(info: Info) -> Result<impl Fn(&str) -> Option<String>> {
    check_hints(info).map(|()| move |key: &str| hint(info, key).ok().flatten())
}

fn map_flags(flags: i32, map: impl Fn(i32) -> i32) -> i32 {
    (0..i32::BITS).map(|bit| flags & 1 << bit).filter(|&flag| flag != 0).fold(0, |all, flag| all | map(flag))
}

pub fn file_open(abi: &Dialect, comm: Comm, filename: Text, amode: i32, info: Info) -> Result<File> {
    comm.check()?;
    let mode = Mode(map_flags(amode, |flag| abi.import(Family::Mode, flag).unwrap_or(flag)));
    let (hints, handler) = (Hints::default().updated(hints(info)?), Owner::from(File::NULL).handler()?);
    // SAFETY: the C caller keeps to its thread level, and no body holds the engine while it uses a file.
    let file = File::new(unsafe { dunlin_io::File::open(comm.id()?, path(&filename)?, mode, hints) }?)?;
    Owner::from(file).attach(handler);
    Ok(file)
}

/// A file that fails to close is closed too, and the handler that it had hears of it.
pub fn file_close(fh: &mut File) -> Result<()> {
    let (object, handler) = (fh.get()?, Owner::from(*fh).handler()?);
    let outcome = object.file.close();
    if let Some((_, request)) = lock(&object.split).take() {
        enter()?.wait(request)?;
    }
    fh.release()?;
    Owner::from(std::mem::replace(fh, File::NULL)).detach();
    outcome.map_err(|error| crate::fault::Fault::from(error).on(Some(File::NULL)).handled_by(handler))
}

pub fn file_delete(filename: Text, info: Info) -> Result<()> {
    check_running().and(check_hints(info))?;
    Ok(dunlin_io::delete(path(&filename)?)?)
}

pub fn file_set_size(fh: File, size: i64) -> Result<()> {
    Ok(fh.get()?.file.set_size(size)?)
}

pub fn file_preallocate(fh: File, size: i64) -> Result<()> {
    Ok(fh.get()?.file.preallocate(size)?)
}

pub fn file_get_size(fh: File) -> Result<i64> {
    Ok(fh.get()?.file.size()? as i64)
}

pub fn file_get_group(fh: File) -> Result<GroupHandle> {
    let comm = fh.get()?.file.comm();
    let group = enter()?.comm_group(comm)?.clone();
    GroupHandle::new(group)
}

pub fn file_get_amode(abi: &Dialect, fh: File) -> Result<i32> {
    Ok(map_flags(fh.get()?.file.mode().0, |flag| abi.export(Family::Mode, flag)))
}

pub fn file_set_info(fh: File, info: Info) -> Result<()> {
    fh.get()?.file.set_hints(hints(info)?);
    Ok(())
}

pub fn file_get_info(fh: File) -> Result<Info> {
    let hints = fh.get()?.file.hints().into_iter().filter(|(_, value)| value.len() < standard::MAX_INFO_VAL as usize);
    new_info(hints.chain([memory_kinds()]))
}

pub fn file_set_view(
    abi: &Dialect,
    fh: File,
    disp: i64,
    etype: TypeHandle,
    filetype: TypeHandle,
    datarep: Text,
    info: Info,
) -> Result<()> {
    let (object, etype, filetype) = (fh.get()?, GivenType::of(etype)?, GivenType::of(filetype)?);
    let (datarep, hints) = (Datarep::named(datarep.read()?)?, hints(info)?);
    let is_current = disp == abi.export(Family::Offset, standard::DISPLACEMENT_CURRENT).into();
    let displacement = if is_current { Displacement::Current } else { Displacement::Byte(disp) };
    let displacement = object.file.set_view(displacement, &etype.0, &filetype.0, datarep.representation())?;
    object.file.set_hints(hints);
    *lock(&object.view) = GivenView { displacement, etype, filetype, datarep };
    Ok(())
}

pub fn file_get_view(fh: File, datarep: Text) -> Result<(i64, TypeHandle, TypeHandle)> {
    let view = lock(&fh.get()?.view).clone();
    datarep.write(view.datarep.name(), standard::MAX_DATAREP_STRING)?;
    Ok((view.displacement as i64, view.etype.into_handle()?, view.filetype.into_handle()?))
}

fn origin(whence: Choice) -> Result<Whence> {
    Ok(match whence.among(Family::Whence, "MPI_SEEK_SET, MPI_SEEK_CUR or MPI_SEEK_END")? {
        standard::SEEK_SET => Whence::Start,
        standard::SEEK_CUR => Whence::Current,
        _ => Whence::End,
    })
}

pub fn file_seek(fh: File, offset: i64, whence: Choice) -> Result<()> {
    Ok(fh.get()?.file.seek(offset, origin(whence)?).map(drop)?)
}

pub fn file_seek_shared(fh: File, offset: i64, whence: Choice) -> Result<()> {
    Ok(fh.get()?.file.seek_shared(offset, origin(whence)?)?)
}

pub fn file_get_position(fh: File) -> Result<i64> {
    Ok(fh.get()?.file.position()? as i64)
}

pub fn file_get_position_shared(fh: File) -> Result<i64> {
    Ok(fh.get()?.file.shared_position()? as i64)
}

pub fn file_get_byte_offset(fh: File, offset: i64) -> Result<i64> {
    Ok(fh.get()?.file.byte_offset(offset)? as i64)
}

pub fn file_get_type_extent(fh: File, datatype: TypeHandle) -> Result<i64> {
    let (object, datatype) = (fh.get()?, datatype.get()?.clone());
    Ok(object.file.type_extent(&datatype)? as i64)
}

pub fn file_set_atomicity(fh: File, flag: bool) -> Result<()> {
    Ok(fh.get()?.file.set_atomic(flag)?)
}

pub fn file_get_atomicity(fh: File) -> Result<bool> {
    Ok(fh.get()?.file.is_atomic())
}

pub fn file_sync(fh: File) -> Result<()> {
    let object = fh.get()?;
    if lock(&object.split).is_some() {
        return Err(fault!(Io, "a split collective access has begun on the file, and has not ended"));
    }
    Ok(object.file.sync()?)
}

pub fn register_datarep(
    width: Width,
    datarep: Text,
    read: Callback,
    write: Callback,
    extent: Callback,
    extra_state: Address,
) -> Result<()> {
    check_running()?;
    let (name, extent) = (datarep.read()?.into(), extent.required()?);
    Registered { name, read, write, extent, extra_state: extra_state.value(), width }.add()
}
