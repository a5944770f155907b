//! Short ways to mapped memory, for one predefined datatype on both sides.

use super::enter;
use crate::args::{Address, OpHandle, Request, TypeHandle, Win};
use crate::fault::Result;
use crate::objects::types::plain_bytes;
use dunlin_data::{Kernel, Op};
use dunlin_engine::window::Spot;
use dunlin_engine::{Party, RequestId};

/// The length of local data that is plain and just like the target's.
#[inline(always)]
fn alike(data: Address, own: (i64, TypeHandle), target: (i64, TypeHandle)) -> Option<usize> {
    plain_bytes(data, own.0, own.1).filter(|_| own == target)
}

#[inline(always)]
fn kernel(op: OpHandle, of: TypeHandle) -> Option<Kernel> {
    Kernel::of_named(op.predefined()?, of.named()?)
}

/// Defines an operation and its form that gives a request. `$work` has the engine, the spot and the target's items.
macro_rules! operations {
    ($($name:ident $with_request:ident($($argument:ident: $type:ty),*) $($op:ident)? => |$mpi:ident, $spot:ident, $items:ident| $work:expr;)*) => {$(
        #[inline(always)]
        pub fn $name(
            $($argument: $type,)* rank: Party, displacement: i64, count: i64, datatype: TypeHandle,
            $($op: OpHandle,)? win: Win,
        ) -> Option<Result<()>> {
            let ($spot, $items, mut $mpi) = (Spot { window: win.try_id()?, rank, displacement }, (count, datatype), enter()?);
            // SAFETY: the C caller promises the buffers.
            unsafe { $work }.map(Ok)
        }

        #[inline(always)]
        pub fn $with_request(
            $($argument: $type,)* rank: Party, displacement: i64, count: i64, datatype: TypeHandle,
            $($op: OpHandle,)? win: Win,
        ) -> Option<Result<Request>> {
            $name($($argument,)* rank, displacement, count, datatype, $($op,)? win).map(|_| Ok(RequestId::SENT.into()))
        }
    )*};
}

operations! {
    put rput(data: Address, items: i64, of: TypeHandle) =>
        |mpi, spot, target| mpi.try_put(spot, data.start, alike(data, (items, of), target)?);
    get rget(data: Address, items: i64, of: TypeHandle) =>
        |mpi, spot, target| mpi.try_get(spot, data.start, alike(data, (items, of), target)?);
    accumulate raccumulate(data: Address, items: i64, of: TypeHandle) op => |mpi, spot, target| {
        mpi.try_accumulate(spot, Some((kernel(op, of)?, data.start)), None, alike(data, (items, of), target)?)
    };
    get_accumulate rget_accumulate(
        data: Address, items: i64, of: TypeHandle, result: Address, result_items: i64, result_type: TypeHandle
    ) op => |mpi, spot, target| {
        let operand = match op.predefined()? {
            Op::NoOp => None,
            _ => Some((kernel(op, of)?, alike(data, (items, of), target).map(|_| data.start.cast_const())?)),
        };
        mpi.try_accumulate(spot, operand, Some(result.start), alike(result, (result_items, result_type), target)?)
    };
}

#[inline(always)]
pub fn fetch_and_op(
    data: Address,
    result: Address,
    of: TypeHandle,
    rank: Party,
    displacement: i64,
    op: OpHandle,
    win: Win,
) -> Option<Result<()>> {
    get_accumulate(data, 1, of, result, 1, of, rank, displacement, 1, of, op, win)
}

#[inline(always)]
pub fn compare_and_swap(
    new: Address,
    expected: Address,
    result: Address,
    of: TypeHandle,
    rank: Party,
    displacement: i64,
    win: Win,
) -> Option<Result<()>> {
    let len = plain_bytes(new, 1, of).and(plain_bytes(expected, 1, of)).and(plain_bytes(result, 1, of))?;
    let spot =
        Spot { window: win.try_id().filter(|_| of.named().is_some_and(|it| it.can_swap()))?, rank, displacement };
    // SAFETY: the C caller promises the three values.
    unsafe { enter()?.try_swap(spot, [new.start, expected.start, result.start], len) }.map(Ok)
}

#[inline(always)]
pub fn win_flush(rank: Party, win: Win) -> Option<Result<()>> {
    enter()?.try_flush(win.try_id()?, Some(rank)).map(Ok)
}

#[inline(always)]
pub fn win_flush_all(win: Win) -> Option<Result<()>> {
    enter()?.try_flush(win.try_id()?, None).map(Ok)
}

pub use {win_flush as win_flush_local, win_flush_all as win_flush_local_all};
