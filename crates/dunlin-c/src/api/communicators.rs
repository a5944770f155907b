//! Communicators.

use super::groups::comparison;
use super::info::{hint, new_info};
use super::{Form, barrier, enter, request_free};
use crate::abi::Family;
use crate::args::{Choice, Comm, Constant, Errhandler, GroupHandle, Handle, Info, Request, Text};
use crate::constants::standard;
use crate::fault::{Result, fault};
use crate::objects::comms::{register, state_of};
use crate::objects::handlers::Handler;
use dunlin_engine::group::Group;
use dunlin_engine::{CommId, Mpi, TAG_UB, Tag};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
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
    let (handler, assertions) = (state_of(parent)?.handler(), assert_from(info, 0)?);
    let Some(id) = make(&mut enter()?, parent.id()?)?.into() else { return Ok(Comm::NULL) };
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

/// The only kind of hardware that ranks are split by is shared memory. For any other, a rank gets the null handle.
pub fn comm_split_type(comm: Comm, kind: Choice, key: i32, info: Info) -> Result<Comm> {
    let shared = match kind.among(Family::Split, "an MPI_COMM_TYPE_ constant or MPI_UNDEFINED")? {
        standard::COMM_TYPE_SHARED => true,
        standard::UNDEFINED | standard::COMM_TYPE_HW_UNGUIDED => false,
        _ => hint(info, "mpi_hw_resource_type")?.is_some_and(|resource| resource == "mpi_shared_memory"),
    };
    derive(comm, info, |mpi, id| Ok(mpi.split_shared(id, shared, key)?))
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

/// Makes a communicator with no parent. Every group is part of `MPI_COMM_WORLD`, so its members meet there, under a tag
/// that stands for `label`.
fn from_groups(
    label: Text,
    info: Info,
    errhandler: Errhandler,
    make: impl FnOnce(&mut Mpi, Tag) -> Result<Option<CommId>>,
) -> Result<Comm> {
    let handler = Handler::new::<Comm>(errhandler)?;
    let made = label.read().and_then(|label| {
        let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(label);
        derive(Comm::WORLD, info, |mpi, _| make(mpi, Tag::Is(hash as i32 & TAG_UB)))
    });
    let comm = made.map_err(|fault| fault.handled_by(handler.clone()))?;
    if comm != Comm::NULL {
        state_of(comm)?.set_handler(handler);
    }
    Ok(comm)
}

pub fn comm_create_from_group(group: GroupHandle, label: Text, info: Info, errhandler: Errhandler) -> Result<Comm> {
    from_groups(label, info, errhandler, |mpi, tag| Ok(mpi.create_group(CommId::WORLD, &group.get()?, tag)?))
}

pub fn intercomm_create_from_groups(
    local: GroupHandle,
    leader: i32,
    remote: GroupHandle,
    remote_leader: i32,
    label: Text,
    info: Info,
    errhandler: Errhandler,
) -> Result<Comm> {
    from_groups(label, info, errhandler, |mpi, tag| {
        if remote == GroupHandle::EMPTY {
            return Ok(None);
        }
        let local = local.get()?;
        // The remote group counts only at the leader.
        let mut bridge = (CommId::WORLD, 0);
        if local.rank_of(mpi.me()) == Some(leader as u32) {
            let rank = remote.get()?.translate(remote_leader, mpi.comm_group(CommId::WORLD)?)?;
            bridge.1 = rank.expect("every process is in MPI_COMM_WORLD") as i32;
        }
        let Some(side) = mpi.create_group(CommId::WORLD, &local, tag)? else { return Ok(None) };
        let joined = mpi.intercomm_create(side, leader, bridge, tag);
        mpi.free_comm(side)?;
        Ok(Some(joined?))
    })
}

pub fn intercomm_merge(comm: Comm, high: bool) -> Result<Comm> {
    derive(comm, Info::NULL, |mpi, id| Ok(mpi.merge(id, high)?))
}

fn is_predefined(comm: Comm) -> bool {
    comm == Comm::WORLD || comm == Comm::SELF
}

pub fn comm_free(comm: &mut Comm) -> Result<()> {
    let state = state_of(*comm)?;
    // The engine refuses to free a predefined one, which must then keep its attributes.
    if !is_predefined(*comm) {
        state.attributes.clear(*comm)?;
    }
    enter()?.free_comm(comm.id()?)?;
    state.freed.store(true, Relaxed);
    *comm = Comm::NULL;
    Ok(())
}

pub fn comm_disconnect(comm: &mut Comm) -> Result<()> {
    if !is_predefined(*comm) {
        barrier(Form::Blocking, *comm)?;
    }
    comm_free(comm)
}

/// No job is spawned by another.
pub fn comm_get_parent() -> Result<Comm> {
    enter().map(|_| Comm::NULL)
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
    GroupHandle::new(enter()?.comm_group(comm.id()?)?.clone())
}

pub fn comm_test_inter(comm: Comm) -> Result<bool> {
    Ok(enter()?.comm_remote_group(comm.id()?)?.is_some())
}

fn remote_group(comm: Comm) -> Result<Group> {
    let group = enter()?.comm_remote_group(comm.id()?)?.cloned();
    group.ok_or_else(|| fault!(Comm, "the communicator is not an intercommunicator"))
}

pub fn comm_remote_group(comm: Comm) -> Result<GroupHandle> {
    GroupHandle::new(remote_group(comm)?)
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
