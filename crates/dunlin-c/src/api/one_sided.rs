//! One-sided operations, and the calls that synchronise them.

use super::enter;
use crate::abi::Family;
use crate::args::{Address, Choice, GroupHandle, Handle, OpHandle, Request, TypeHandle, Win};
use crate::constants::standard::{self, MODE_NOCHECK, MODE_NOPRECEDE, MODE_NOPUT, MODE_NOSTORE, MODE_NOSUCCEED};
use crate::fault::{Result, fault};
use crate::objects::types::{buffer, item_count};
use dunlin_data::{Buffer, Datatype, Named, Op};
use dunlin_engine::Party;
use dunlin_engine::window::{Action, LockKind, Operation, Target};

/// The three arguments that describe local data.
type Local = (Address, i64, TypeHandle);
/// The four that describe the target's.
type Remote = (Party, i64, i64, TypeHandle);

fn target((rank, displacement, count, datatype): &Remote) -> Result<Target<'_>> {
    // Programs pass no type where there is no data.
    let has_none = *count == 0 && *datatype == TypeHandle::NULL;
    let datatype = if has_none { Datatype::named(Named::Int) } else { datatype.committed()? };
    Ok(Target { rank: *rank, displacement: *displacement, count: item_count(*count)?, datatype })
}

fn start(
    action: Action,
    origin: Option<Local>,
    result: Option<Local>,
    to: Remote,
    win: Win,
    request: bool,
) -> Result<Request> {
    let (mut mpi, id) = (enter()?, win.id()?);
    let local = |data: Option<Local>| match data.filter(|_| to.0 != Party::Null) {
        Some((address, count, datatype)) => buffer(address, count, datatype),
        None => Ok(Buffer::contiguous(std::ptr::null_mut(), 0)),
    };
    let operation = Operation { action, origin: &local(origin)?, result: &local(result)? };
    // SAFETY: the C caller promises that the buffers are valid until the operation completes.
    Ok(unsafe { mpi.access_window(id, operation, target(&to)?, request) }?.into())
}

impl OpHandle {
    fn one_sided(self) -> Result<Op> {
        let refusal = || match self.bits() {
            Some(_) => fault!(Op, "one-sided calls take only predefined operations"),
            None => self.invalid(),
        };
        self.predefined().ok_or_else(refusal)
    }
}

/// Defines an operation and its form that gives a request.
macro_rules! operations {
    ($($name:ident $with_request:ident($($argument:ident: $type:ty),*) $($op:ident)? => $parts:expr;)*) => {$(
        operations!(@form $name -> (), |_| (), false, ($($argument: $type),*) $($op)? => $parts);
        operations!(@form $with_request -> Request, |request| request, true, ($($argument: $type),*) $($op)? => $parts);
    )*};
    (@form $name:ident -> $result:ty, $keep:expr, $request:literal, ($($argument:ident: $type:ty),*) $($op:ident)? => $parts:expr) => {
        pub fn $name(
            $($argument: $type,)* rank: Party, displacement: i64, count: i64, datatype: TypeHandle,
            $($op: OpHandle,)? win: Win,
        ) -> Result<$result> {
            $(let $op = $op.one_sided()?;)?
            let (action, origin, result) = $parts;
            start(action, origin, result, (rank, displacement, count, datatype), win, $request).map($keep)
        }
    };
}

operations! {
    put rput(data: Address, items: i64, of: TypeHandle) => (Action::Put, Some((data, items, of)), None);
    get rget(data: Address, items: i64, of: TypeHandle) => (Action::Get, None, Some((data, items, of)));
    accumulate raccumulate(data: Address, items: i64, of: TypeHandle) op =>
        (Action::Accumulate(op), Some((data, items, of)), None);
    get_accumulate rget_accumulate(
        data: Address, items: i64, of: TypeHandle, result: Address, result_items: i64, result_type: TypeHandle
    ) op => (Action::GetAccumulate(op), (op != Op::NoOp).then_some((data, items, of)), Some((result, result_items, result_type)));
}

pub fn fetch_and_op(
    data: Address,
    result: Address,
    of: TypeHandle,
    rank: Party,
    displacement: i64,
    op: OpHandle,
    win: Win,
) -> Result<()> {
    get_accumulate(data, 1, of, result, 1, of, rank, displacement, 1, of, op, win)
}

pub fn compare_and_swap(
    new: Address,
    expected: Address,
    result: Address,
    of: TypeHandle,
    rank: Party,
    displacement: i64,
    win: Win,
) -> Result<()> {
    let (mut mpi, items) = (enter()?, (rank != Party::Null).into());
    let values = [&buffer(new, items, of)?, &buffer(expected, items, of)?, &buffer(result, items, of)?];
    // SAFETY: the C caller promises the three values, and that the result is valid until the operation completes.
    Ok(unsafe { mpi.compare_and_swap(win.id()?, values, target(&(rank, displacement, 1, of))?) }?)
}

/// Whether the program asserts `mode`, which is one of the two that have the same value in both ABIs and matter here.
fn asserts(assertion: i32, mode: i32) -> Result<bool> {
    match assertion & !(MODE_NOCHECK | MODE_NOPRECEDE | MODE_NOPUT | MODE_NOSTORE | MODE_NOSUCCEED) {
        0 => Ok(assertion & mode != 0),
        _ => Err(fault!(Assert, "assert {assertion} is not 0 or a union of MPI_MODE_NO constants")),
    }
}

pub fn win_fence(assertion: i32, win: Win) -> Result<()> {
    Ok(enter()?.fence(win.id()?, !asserts(assertion, MODE_NOSUCCEED)?)?)
}

pub fn win_post(group: GroupHandle, assertion: i32, win: Win) -> Result<()> {
    Ok(enter()?.post(win.id()?, &group.get()?, asserts(assertion, MODE_NOCHECK)?)?)
}

pub fn win_start(group: GroupHandle, assertion: i32, win: Win) -> Result<()> {
    Ok(enter()?.start_access(win.id()?, &group.get()?, asserts(assertion, MODE_NOCHECK)?)?)
}

pub fn win_complete(win: Win) -> Result<()> {
    Ok(enter()?.complete_access(win.id()?)?)
}

pub fn win_wait(win: Win) -> Result<()> {
    Ok(enter()?.wait_exposure(win.id()?)?)
}

pub fn win_test(win: Win) -> Result<bool> {
    Ok(enter()?.test_exposure(win.id()?)?)
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub fn win_lock(kind: Choice, rank: Party, assertion: i32, win: Win) -> Result<()> {
    let kind =
        kind.among_or(dunlin_engine::ErrorClass::Locktype, Family::Lock, "MPI_LOCK_SHARED or MPI_LOCK_EXCLUSIVE")?;
    let kind = if kind == standard::LOCK_SHARED { LockKind::Shared } else { LockKind::Exclusive };
    Ok(enter()?.lock_window(win.id()?, rank, kind, asserts(assertion, MODE_NOCHECK)?)?)
}

pub fn win_lock_all(assertion: i32, win: Win) -> Result<()> {
    Ok(enter()?.lock_all(win.id()?, asserts(assertion, MODE_NOCHECK)?)?)
}

pub fn win_unlock(rank: Party, win: Win) -> Result<()> {
    Ok(enter()?.unlock_window(win.id()?, rank)?)
}

pub fn win_unlock_all(win: Win) -> Result<()> {
    Ok(enter()?.unlock_all(win.id()?)?)
}

pub fn win_flush(rank: Party, win: Win) -> Result<()> {
    Ok(enter()?.flush(win.id()?, Some(rank), false)?)
}

pub fn win_flush_all(win: Win) -> Result<()> {
    Ok(enter()?.flush(win.id()?, None, false)?)
}

pub fn win_flush_local(rank: Party, win: Win) -> Result<()> {
    Ok(enter()?.flush(win.id()?, Some(rank), true)?)
}

pub fn win_flush_local_all(win: Win) -> Result<()> {
    Ok(enter()?.flush(win.id()?, None, true)?)
}

pub fn win_sync(win: Win) -> Result<()> {
    Ok(enter()?.sync_window(win.id()?)?)
}
