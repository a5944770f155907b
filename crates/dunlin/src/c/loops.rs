//! The parallel loop.

use super::entry::{Entry, Object, Own, blame};
use crate::balance::Schedule;
use crate::balance::loops::Loop;
use dunlin_c::addon::{Array, Comm, Handle, Result, Table};
use dunlin_engine::error;
use std::cell::RefCell;

type LoopHandle = Own<1>;

/// Each loop, with its first index.
static LOOPS: Table<LoopHandle, Object<(RefCell<Loop>, i64)>> = Table::new();

/// In the order of the `DUNLIN_SCHEDULE_` constants.
const SCHEDULES: [Schedule; 4] = [Schedule::Auto, Schedule::Guided, Schedule::Factoring, Schedule::Adaptive];

pub fn start(entry: Entry, first: i64, end: i64, schedule: i32, comm: Comm, mut place: Array<i32>) -> Result<()> {
    place.name = "loop";
    let pieces = entry.on(comm, |comm| {
        let unknown = || error!(Arg, "schedule {schedule} is not a DUNLIN_SCHEDULE_ constant");
        let check = || {
            place.write([LoopHandle::NULL.0])?;
            SCHEDULES.get(schedule as usize).copied().ok_or_else(unknown)
        };
        Loop::start(comm, entry.site(), [first, end], end.max(first).abs_diff(first) as usize, check())
    })?;
    place.write([LOOPS.insert(Object { comm, state: (RefCell::new(pieces), first) })?.0])
}

pub fn next(entry: Entry, mut place: Array<i32>, first: Array<i64>, end: Array<i64>, flag: Array<i32>) -> Result<()> {
    place.name = "loop";
    // SAFETY: only this thread uses the handle, and releases it after the borrow.
    let Object { comm, state: (pieces, origin) } = unsafe { LOOPS.peek(LoopHandle::at(&place)?)? };
    first.check(1).and(end.check(1)).and(flag.check(1)).map_err(|fault| fault.on(Some(*comm)))?;
    let piece = pieces.borrow_mut().during(entry.site()).next().map_err(blame(*comm))?;
    flag.write([piece.is_some().into()])?;
    let Some(piece) = piece else { return free(&place) };
    first.write([origin.wrapping_add(piece.start as i64)]).and(end.write([origin.wrapping_add(piece.end as i64)]))
}

pub fn cancel(entry: Entry, mut place: Array<i32>) -> Result<()> {
    place.name = "loop";
    let object = LOOPS.get(LoopHandle::at(&place)?)?;
    object.state.0.borrow_mut().during(entry.site()).cancel().map_err(blame(object.comm))?;
    free(&place)
}

fn free(place: &Array<i32>) -> Result<()> {
    LOOPS.release(LoopHandle::at(place)?).and(place.write([LoopHandle::NULL.0]))
}
