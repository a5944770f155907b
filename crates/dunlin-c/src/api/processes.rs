//! Dynamic processes.

use super::communicators::{derive, free_by};
use super::enter;
use super::info::{check_hints, hint};
use crate::abi::Dialect;
use crate::args::{Array, Comm, Handle, Handles, Info, Text, TextLists, Texts, length};
use crate::constants::mpich;
use crate::fault::{Fault, Result, fault};
use crate::objects::codes;
use crate::objects::comms::register;
use crate::objects::handlers::Handler;
use dunlin_engine::{ErrorClass, Program, Spawned};
use dunlin_job::{settings, spawn};
use std::ffi::OsString;
use std::os::fd::BorrowedFd;
use std::os::unix::ffi::OsStringExt;
use std::sync::Once;
use std::time::Duration;

/// Reads arguments that count only at the root. The engine gives their error to every rank, so that none is left waiting.
fn at_root<T: Default>(comm: Comm, root: i32, read: impl FnOnce() -> Result<T>) -> Result<dunlin_engine::Result<T>> {
    let is_root = enter()?.is_root(comm.id()?, root)?;
    Ok(if is_root { read().map_err(Fault::into_error) } else { Ok(T::default()) })
}

fn word(text: Text) -> Result<OsString> {
    Ok(OsString::from_vec(text.read()?.into()))
}

fn program(command: Text, arguments: Texts, maxprocs: i32, info: Info) -> Result<Program> {
    let key = |key| hint(info, key).map(|value| value.filter(|value| !value.is_empty()));
    let path = |name| key(name).map(|value| value.map(OsString::from));
    let assignment = |line: &str| match line.split_once('=') {
        Some((name, value)) if !name.is_empty() => Ok((name.into(), value.into())),
        _ => Err(fault!(InfoValue, "the info key env has the line {line:?}, which is not NAME=VALUE")),
    };
    let variables = key("env")?.unwrap_or_default();
    let lines = variables.lines().map(str::trim_start).filter(|line| !line.is_empty());
    let errhandler = (settings::INITIAL_ERRHANDLER.into(), path("mpi_initial_errhandler")?.unwrap_or_default());
    let program = spawn::Program {
        command: word(command)?,
        arguments: arguments.iter().map(word).collect::<Result<_>>()?,
        ranks: length("maxprocs", maxprocs)? as u32,
        folder: path("wdir")?,
        search_path: path("path")?,
        hosts: path("host")?,
        hostfile: path("hostfile")?,
        environment: std::iter::once(Ok(errhandler)).chain(lines.map(assignment)).collect::<Result<_>>()?,
    };
    Ok(Program { program, soft: key("soft")? })
}

fn start(
    abi: &Dialect,
    root: i32,
    comm: Comm,
    errcodes: Array<i32>,
    programs: impl FnOnce() -> Result<Vec<Program>>,
) -> Result<Comm> {
    let (programs, failure) = (at_root(comm, root, programs)?, codes::class_number(abi, ErrorClass::Spawn));
    derive(comm, Info::NULL, |mpi, id| {
        let Spawned { comm, counts } = mpi.spawn(id, root, programs)?;
        if !errcodes.is_null() {
            let started = |count| if comm.is_ok() { count } else { 0 };
            let codes = |&[asked, count]: &[u32; 2]| {
                let started = started(count);
                (0..asked).map(move |rank| if rank < started { 0 } else { failure })
            };
            errcodes.write(counts.iter().flat_map(codes).collect::<Vec<_>>())?;
        }
        Ok(comm?)
    })
}

pub fn comm_spawn(
    abi: &Dialect,
    command: Text,
    argv: Texts,
    maxprocs: i32,
    info: Info,
    root: i32,
    comm: Comm,
    errcodes: Array<i32>,
) -> Result<Comm> {
    start(abi, root, comm, errcodes, || Ok(vec![program(command, argv, maxprocs, info)?]))
}

pub fn comm_spawn_multiple(
    abi: &Dialect,
    count: i32,
    commands: Texts,
    argvs: TextLists,
    maxprocs: Array<i32>,
    infos: Handles<Info>,
    root: i32,
    comm: Comm,
    errcodes: Array<i32>,
) -> Result<Comm> {
    start(abi, root, comm, errcodes, || {
        let count = length("count", count)?;
        let each = maxprocs.read(count)?.iter().zip(infos.first(count)?.iter()).enumerate();
        each.map(|(index, (&ranks, info))| program(commands.get(index)?, argvs.get(index)?, ranks, info)).collect()
    })
}

pub fn comm_get_parent() -> Result<Comm> {
    static REGISTERED: Once = Once::new();
    let Some(parent) = enter()?.parent() else { return Ok(Comm::NULL) };
    REGISTERED.call_once(|| drop(register(parent, Handler::initial().0)));
    Ok(parent.into())
}

fn port(name: Text, info: Info) -> Result<String> {
    check_hints(info)?;
    Ok(String::from_utf8_lossy(name.read()?).into_owned())
}

pub fn open_port(info: Info, name: Text) -> Result<()> {
    check_hints(info)?;
    name.write("", 1)?;
    name.write(enter()?.open_port()?, mpich::MAX_PORT_NAME).map(drop)
}

pub fn close_port(name: Text) -> Result<()> {
    Ok(enter()?.close_port(&port(name, Info::NULL)?)?)
}

pub fn comm_accept(name: Text, info: Info, root: i32, comm: Comm) -> Result<Comm> {
    let port = at_root(comm, root, || port(name, info))?;
    derive(comm, Info::NULL, |mpi, id| Ok(mpi.accept(id, root, port)?))
}

pub fn comm_connect(name: Text, info: Info, root: i32, comm: Comm) -> Result<Comm> {
    let seconds = |text: String| {
        let limit = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        limit.ok_or_else(|| fault!(InfoValue, "the info key timeout is {text:?}, which is not a number of seconds"))
    };
    let port = at_root(comm, root, || Ok((port(name, info)?, hint(info, "timeout")?.map(seconds).transpose()?)))?;
    derive(comm, Info::NULL, |mpi, id| Ok(mpi.connect(id, root, port)?))
}

pub fn comm_join(fd: i32) -> Result<Comm> {
    length("fd", fd)?;
    // SAFETY: the C caller keeps the socket open. If it is not, the first system call fails.
    let socket = unsafe { BorrowedFd::borrow_raw(fd) };
    derive(Comm::SELF, Info::NULL, |mpi, _| Ok(mpi.join(socket)?))
}

pub fn comm_disconnect(comm: &mut Comm) -> Result<()> {
    free_by(comm, |mpi, id| mpi.disconnect(id))
}

pub fn publish_name(service: Text, info: Info, name: Text) -> Result<()> {
    let (port, limit) = (port(name, info)?, mpich::MAX_PORT_NAME as usize - 1);
    if port.len() > limit {
        return Err(fault!(Port, "port_name has {} bytes, and the limit is {limit}", port.len()));
    }
    Ok(enter()?.publish_name(service.read()?, port.as_bytes())?)
}

pub fn unpublish_name(service: Text, info: Info, name: Text) -> Result<()> {
    let port = port(name, info)?;
    Ok(enter()?.unpublish_name(service.read()?, port.as_bytes())?)
}

pub fn lookup_name(service: Text, info: Info, name: Text) -> Result<()> {
    check_hints(info)?;
    name.write(enter()?.look_up_name(service.read()?)?, mpich::MAX_PORT_NAME).map(drop)
}
