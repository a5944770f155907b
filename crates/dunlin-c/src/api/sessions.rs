//! Sessions, their process sets, and the communicators that are made from groups alone.

use super::communicators::adopt;
use super::enter;
use super::environment::{THREAD_LEVELS, memory_kinds, prepare_process, thread_level_name};
use super::info::{check_hints, hint, new_info};
use super::p2p::{attach, detach};
use crate::args::{Address, Comm, Errhandler, GroupHandle, Handle, Info, Request, Session, Text, length};
use crate::fault::{Result, fault};
use crate::objects::handlers::{Handler, Owner};
use crate::objects::table::Table;
use dunlin_engine::{Holder, ProcessSet, SessionId, ThreadLevel};

/// Each with the thread level that it asked for.
static SESSIONS: Table<Session, (SessionId, ThreadLevel)> = Table::new();

const PROCESS_SETS: [(&str, ProcessSet); 3] =
    [("mpi://WORLD", ProcessSet::Job), ("mpi://SELF", ProcessSet::Own), ("dunlin://NODE", ProcessSet::Node)];

impl Session {
    fn id(self) -> Result<SessionId> {
        Ok(SESSIONS.get(self)?.0)
    }
}

pub(super) fn process_set(name: &[u8]) -> Option<ProcessSet> {
    PROCESS_SETS.iter().find(|set| set.0.as_bytes().eq_ignore_ascii_case(name)).map(|set| set.1)
}

fn named_set(name: Text) -> Result<ProcessSet> {
    let name = name.read()?;
    let known = || PROCESS_SETS.map(|set| set.0).join(", ");
    process_set(name).ok_or_else(|| {
        fault!(Arg, "pset_name \"{}\" is not a process set; there are {}", String::from_utf8_lossy(name), known())
    })
}

fn wanted_level(info: Info) -> Result<ThreadLevel> {
    let Some(name) = hint(info, "thread_level")? else { return Ok(ThreadLevel::Multiple) };
    let level =
        THREAD_LEVELS.iter().map(|row| row.1).find(|&level| thread_level_name(level).eq_ignore_ascii_case(&name));
    level.ok_or_else(|| fault!(InfoValue, "thread_level \"{name}\" is not the name of an MPI_THREAD_ constant"))
}

pub fn session_init(info: Info, errhandler: Errhandler) -> Result<Session> {
    let (handler, level) = (Handler::new::<Session>(errhandler)?, wanted_level(info)?);
    prepare_process()?;
    let session = SESSIONS.insert((dunlin_engine::open_session()?, level))?;
    Owner::from(session).attach(handler);
    Ok(session)
}

pub fn session_finalize(session: &mut Session) -> Result<()> {
    // SAFETY: this thread holds no guard, and the session is open.
    unsafe { dunlin_engine::close_session(session.id()?) }?;
    SESSIONS.release(*session)?;
    Owner::from(std::mem::replace(session, Session::NULL)).detach();
    Ok(())
}

pub fn session_get_info(session: Session) -> Result<Info> {
    new_info([("thread_level", thread_level_name(SESSIONS.get(session)?.1)), memory_kinds()])
}

pub fn session_get_num_psets(session: Session, info: Info) -> Result<usize> {
    session.id()?;
    check_hints(info).map(|()| PROCESS_SETS.len())
}

pub fn session_get_nth_pset(session: Session, info: Info, n: i32, room: &mut i32, name: Text) -> Result<()> {
    let sets = session_get_num_psets(session, info)?;
    let missing = || fault!(Arg, "there is no process set {n}, as the session has {sets}");
    let found = usize::try_from(n).ok().and_then(|n| PROCESS_SETS.get(n)).ok_or_else(missing)?.0;
    length("pset_len", *room)?;
    name.write(found, *room)?;
    *room = found.len() as i32 + 1;
    Ok(())
}

pub fn session_get_pset_info(session: Session, name: Text) -> Result<Info> {
    session.id()?;
    let size = enter()?.process_set(named_set(name)?).size();
    new_info([("mpi_size", size.to_string())])
}

pub fn group_from_session_pset(session: Session, name: Text) -> Result<GroupHandle> {
    let (session, set) = (session.id()?, named_set(name)?);
    GroupHandle::of_session(enter()?.process_set(set), Some(session))
}

pub fn comm_create_from_group(group: GroupHandle, label: Text, info: Info, errhandler: Errhandler) -> Result<Comm> {
    let (handler, members, session) = (Handler::new::<Comm>(errhandler)?, group.get()?, group.session());
    adopt(handler, info, |mpi| Ok(mpi.comm_from_group(&members, session, label.read()?)?))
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
    let (handler, members) = (Handler::new::<Comm>(errhandler)?, local.get()?);
    if local == GroupHandle::EMPTY || remote == GroupHandle::EMPTY {
        return Ok(Comm::NULL);
    }
    // The remote group counts only at the leader.
    let leads = members.rank_of(enter()?.me()).is_some_and(|rank| rank.cast_signed() == leader);
    let remote = leads.then(|| remote.get()).transpose()?.map(|group| (group, remote_leader));
    adopt(handler, info, |mpi| {
        Ok(mpi.intercomm_from_groups((&members, leader), remote, local.session(), label.read()?)?)
    })
}

pub fn session_attach_buffer(session: Session, space: Address, size: i64) -> Result<()> {
    attach(Holder::Session(session.id()?), space, size)
}

pub fn session_detach_buffer(session: Session) -> Result<(*mut u8, i64)> {
    detach(Holder::Session(session.id()?))
}

pub fn session_flush_buffer(session: Session) -> Result<()> {
    Ok(enter()?.flush_buffer(Holder::Session(session.id()?))?)
}

pub fn session_iflush_buffer(session: Session) -> Result<Request> {
    Ok(enter()?.iflush_buffer(Holder::Session(session.id()?))?.into())
}
