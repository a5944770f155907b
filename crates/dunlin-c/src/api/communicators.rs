//! Communicators.

use super::groups::comparison;
use super::info::{hint, new_info};
use super::{enter, request_free};
use crate::args::{Comm, Constant, GroupHandle, Handle, Info, Request, Text};
use crate::constants::standard;
use crate::fault::{Result, fault};
use crate::objects::comms::{register, state_of};
use crate::objects::handlers::Handler;
use dunlin_engine::group::Group;
use dunlin_engine::{CommId, Mpi, Tag};
use std::sync::atomic::Ordering::Relaxed;

/// The hints that are kept for the program to read back.
const ASSERTIONS: [&str; 5] = [
    "mpi_assert_no_any_tag",
    "mpi_assert_no_any_source",
    "mpi_assert_exact_length",
    "mpi_assert_allow_overtaking",
    "mpi_assert_strict_persistent_collective_ordering",
];

/// `assertions`, with the changes that `info` asks for.
fn assert_from(info: Info, mut assertions: u8) -> Result<u8> {
    for (bit, key) in ASSERTIONS.iter().enumerate() {
        match hint(info, key)?.as_deref() {
            Some("true") => assertions |= 1 << bit,
            Some("false") => assertions &= !(1 << bit),
            _ => {}
        }
    }
    Ok(assertions)
}

/// Makes a communicator from `parent`, whose error handler it inherits.
pub(super) fn derive<Id: Into<Option<CommId>>>(
    parent: Comm,
    info: Info,
    make: impl FnOnce(&mut Mpi, CommId) -> Result<Id>,
) -> Result<Comm> {
    adopt(state_of(parent)?.handler(), info, |mpi| Ok(make(mpi, parent.id()?)?.into()))
}

/// Gives a handle to the communicator that the engine makes, if it makes one.
pub(super) fn adopt(
    handler: Handler,
    info: Info,
    make: impl FnOnce(&mut Mpi) -> Result<Option<CommId>>,
) -> Result<Comm> {
    let assertions = assert_from(info, 0)?;
    let Some(id) = make(&mut enter()?)? else { return Ok(Comm::NULL) };
    register(id, handler).assertions.store(assertions, Relaxed);
    Ok(id.into())
}

fn copy_attributes(original: Comm, mut copy: Comm) -> Result<Comm> {
    let copied = state_of(original)?.attributes.copy_to(original, &state_of(copy)?.attributes);
    copied.inspect_err(|_| drop(comm_free(&mut copy)))?;
    Ok(copy)
}

pub fn comm_dup(comm: Comm) -> Result<Comm> {
    comm_dup_with_info(comm, Info::NULL)
}

pub fn comm_dup_with_info(comm: Comm, info: Info) -> Result<Comm> {
    copy_attributes(comm, derive(comm, info, |mpi, id| Ok(mpi.dup(id)?))?)
}

pub fn comm_idup(comm: Comm) -> Result<(Comm, Request)> {
    comm_idup_with_info(comm, Info::NULL)
}

pub fn comm_idup_with_info(comm: Comm, info: Info) -> Result<(Comm, Request)> {
    let mut request = Request::NULL;
    let copy = derive(comm, info, |mpi, id| {
        let (copy, started) = mpi.idup(id)?;
        request = started.into();
        Ok(copy)
    })?;
    Ok((copy_attributes(comm, copy).inspect_err(|_| drop(request_free(&mut request)))?, request))
}

pub fn comm_split(comm: Comm, color: i32, key: i32) -> Result<Comm> {
    derive(comm, Info::NULL, |mpi, id| Ok(mpi.split(id, (color != standard::UNDEFINED).then_some(color), key)?))
}

pub fn comm_create(comm: Comm, group: GroupHandle) -> Result<Comm> {
    derive(comm, Info::NULL, |mpi, id| Ok(mpi.create(id, &group.get()?)?))
}

pub fn comm_create_group(comm: Comm, group: GroupHandle, tag: Tag) -> Result<Comm> {
    derive(comm, Info::NULL, |mpi, id| Ok(mpi.create_group(id, &group.get()?, tag)?))
}

pub fn intercomm_create(local: Comm, leader: i32, bridge: Comm, remote_leader: i32, tag: Tag) -> Result<Comm> {
    derive(local, Info::NULL, |mpi, id| {
        let bridge = if mpi.comm_rank(id)? == leader as u32 { bridge.id()? } else { id };
        Ok(mpi.intercomm_create(id, leader, (bridge, remote_leader), tag)?)
    })
}

pub fn intercomm_merge(comm: Comm, high: bool) -> Result<Comm> {
    derive(comm, Info::NULL, |mpi, id| Ok(mpi.merge(id, high)?))
}

fn is_predefined(comm: Comm) -> bool {
    comm == Comm::WORLD || comm == Comm::SELF
}

pub fn comm_free(comm: &mut Comm) -> Result<()> {
    free_by(comm, |mpi, id| mpi.free_comm(id))
}

pub(super) fn free_by(comm: &mut Comm, free: impl FnOnce(&mut Mpi, CommId) -> dunlin_engine::Result<()>) -> Result<()> {
    let state = state_of(*comm)?;
    // The engine refuses to free a predefined one, which must then keep its attributes.
    if !is_predefined(*comm) {
        state.attributes.clear(*comm)?;
    }
    free(&mut enter()?, comm.id()?)?;
    state.freed.store(true, Relaxed);
    *comm = Comm::NULL;
    Ok(())
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub fn comm_rank(comm: Comm) -> Result<u32> {
    Ok(enter()?.comm_rank(comm.id()?)?)
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub fn comm_size(comm: Comm) -> Result<u32> {
    Ok(enter()?.comm_size(comm.id()?)?)
}

pub fn comm_group(comm: Comm) -> Result<GroupHandle> {
    let (mpi, id) = (enter()?, comm.id()?);
    GroupHandle::of_session(mpi.comm_group(id)?.clone(), mpi.comm_session(id)?)
}

pub fn comm_test_inter(comm: Comm) -> Result<bool> {
    Ok(enter()?.comm_remote_group(comm.id()?)?.is_some())
}

fn remote_group(comm: Comm) -> Result<Group> {
    let group = enter()?.comm_remote_group(comm.id()?)?.cloned();
    group.ok_or_else(|| fault!(Comm, "the communicator is not an intercommunicator"))
}

pub fn comm_remote_group(comm: Comm) -> Result<GroupHandle> {
    let group = remote_group(comm)?;
    GroupHandle::of_session(group, enter()?.comm_session(comm.id()?)?)
}

pub fn comm_remote_size(comm: Comm) -> Result<u32> {
    Ok(remote_group(comm)?.size())
}

pub fn comm_compare(first: Comm, second: Comm) -> Result<Constant> {
    Ok(comparison(enter()?.compare_comms(first.id()?, second.id()?)?))
}

pub fn comm_set_name(comm: Comm, name: Text) -> Result<()> {
    Ok(enter()?.set_comm_name(comm.id()?, &String::from_utf8_lossy(name.object_name()?))?)
}

pub fn comm_get_name(comm: Comm, name: Text) -> Result<i32> {
    let mpi = enter()?;
    name.write(if comm == Comm::NULL { "MPI_COMM_NULL" } else { mpi.comm_name(comm.id()?)? }, standard::MAX_OBJECT_NAME)
}

pub fn comm_set_info(comm: Comm, info: Info) -> Result<()> {
    let assertions = &state_of(comm)?.assertions;
    assertions.store(assert_from(info, assertions.load(Relaxed))?, Relaxed);
    Ok(())
}

pub fn comm_get_info(comm: Comm) -> Result<Info> {
    let assertions = state_of(comm)?.assertions.load(Relaxed);
    let hints = ASSERTIONS.into_iter().enumerate().map(|(bit, key)| (key, (assertions >> bit & 1 == 1).to_string()));
    new_info(hints.chain([super::environment::memory_kinds()]))
}
