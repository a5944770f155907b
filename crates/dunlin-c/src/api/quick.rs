//! Short ways through the hottest functions, for predefined datatypes and good arguments.
//!
//! Each takes the arguments of the body that has its name. `None` means that nothing has happened, and the shim then
//! calls that body, which also explains errors. Keeping the two apart keeps these free of spills and drop code.

mod one_sided;

pub use one_sided::*;

use super::Form;
use super::collectives::back_to_back;
use crate::args::{Address, Counts, Handle, OpHandle, Request, StatusArg, TypeHandle};
use crate::fault::Result;
use crate::objects::types::{dense_bytes, plain_bytes};
use dunlin_engine::{Collective, CommId, Mpi, Party, PlainCall, RootArg, Tag};

#[inline(always)]
fn enter() -> Option<Mpi> {
    // SAFETY: as in the general `enter`.
    unsafe { dunlin_engine::try_enter() }
}

// To the engine a special destination or tag is just a bad one, which it leaves to the general way.

#[inline(always)]
pub fn send(data: Address, count: i64, of: TypeHandle, to: i32, tag: i32, comm: CommId) -> Option<Result<()>> {
    let len = plain_bytes(data, count, of)?;
    // SAFETY: the C caller's promise.
    unsafe { enter()?.try_send(comm, data.start, len, Party::Rank(to), Tag::Is(tag)) }.map(Ok)
}

#[inline(always)]
pub fn isend(data: Address, count: i64, of: TypeHandle, to: i32, tag: i32, comm: CommId) -> Option<Result<Request>> {
    let len = plain_bytes(data, count, of)?;
    // SAFETY: the C caller's promise.
    Some(Ok(unsafe { enter()?.try_isend(comm, data.start, len, Party::Rank(to), Tag::Is(tag))? }.into()))
}

#[inline(always)]
pub fn recv(
    data: Address,
    count: i64,
    of: TypeHandle,
    from: Party,
    tag: Tag,
    comm: CommId,
    status: StatusArg,
) -> Option<Result<()>> {
    let (len, status) = (plain_bytes(data, count, of)?, status.place().ok()?);
    // SAFETY: the C caller's promise.
    Some(status.report(unsafe { enter()?.try_recv(comm, data.start, len, from, tag)? }))
}

#[inline(always)]
pub fn irecv(
    data: Address,
    count: i64,
    of: TypeHandle,
    from: Party,
    tag: Tag,
    comm: CommId,
) -> Option<Result<Request>> {
    let len = plain_bytes(data, count, of)?;
    // SAFETY: the C caller's promise.
    Some(Ok(unsafe { enter()?.try_irecv(comm, data.start, len, from, tag)? }.into()))
}

#[inline(always)]
pub fn sendrecv(
    send: Address,
    send_count: i64,
    send_type: TypeHandle,
    to: i32,
    send_tag: i32,
    receive: Address,
    count: i64,
    datatype: TypeHandle,
    from: Party,
    tag: Tag,
    comm: CommId,
    status: StatusArg,
) -> Option<Result<()>> {
    let (to, status) = ((Party::Rank(to), Tag::Is(send_tag)), status.place().ok()?);
    let outgoing = (send.start, plain_bytes(send, send_count, send_type)?);
    let incoming = (receive.start, plain_bytes(receive, count, datatype)?);
    // SAFETY: the C caller's promise.
    Some(status.report(unsafe { enter()?.try_sendrecv(comm, outgoing, to, incoming, (from, tag))? }))
}

#[inline(always)]
fn launch(form: Form, call: PlainCall) -> Option<Result<Request>> {
    // SAFETY: the C caller promises that the buffers are valid until the operation completes.
    unsafe {
        match form {
            Form::Blocking => Some(enter()?.try_collective(call)?.map(|()| Request::NULL).map_err(Into::into)),
            Form::Nonblocking => Some(Ok(enter()?.try_icollective(call)?.into())),
            Form::Persistent(_) => None,
        }
    }
}

#[inline(always)]
pub fn barrier(form: Form, comm: CommId) -> Option<Result<Request>> {
    launch(form, PlainCall::new(comm, Collective::Barrier))
}

#[inline(always)]
pub fn bcast(
    form: Form,
    data: Address,
    count: i64,
    of: TypeHandle,
    root: RootArg,
    comm: CommId,
) -> Option<Result<Request>> {
    let receive = (data.start, dense_bytes(count, of));
    launch(form, PlainCall { root, receive, ..PlainCall::new(comm, Collective::Bcast) })
}

/// Fills `sizes` with the bytes of each block, and gives the first block's address, if they lie back to back.
#[inline(always)]
fn packed_blocks(side: (Address, Counts, Counts, TypeHandle), blocks: usize, sizes: &mut Sizes) -> Option<*mut u8> {
    let (address, counts, size) = (side.0, side.1.read(blocks).ok()?, side.3.dense_size()?);
    let (first, total) = back_to_back(counts.clone().zip(side.2.read(blocks).ok()?))?;
    plain_bytes(address, total, side.3)?;
    sizes.extend(counts.map(|count| count as usize * size));
    Some(address.offset((first as isize).wrapping_mul(size as isize)).start)
}

type Sizes = smallvec::SmallVec<usize, 64>;

#[inline(always)]
pub fn alltoallv(
    form: Form,
    send: Address,
    send_counts: Counts,
    send_places: Counts,
    send_type: TypeHandle,
    receive: Address,
    counts: Counts,
    places: Counts,
    datatype: TypeHandle,
    comm: CommId,
) -> Option<Result<Request>> {
    let mut mpi = enter().filter(|_| matches!(form, Form::Blocking) && !send.is_in_place())?;
    let ranks = mpi.comm_size(comm).ok().filter(|_| mpi.comm_remote_group(comm) == Ok(None))? as usize;
    let (mut sent, mut received) = (Sizes::new(), Sizes::new());
    let send = packed_blocks((send, send_counts, send_places, send_type), ranks, &mut sent)?;
    let receive = packed_blocks((receive, counts, places, datatype), ranks, &mut received)?;
    // SAFETY: the C caller's promise.
    let outcome = unsafe { mpi.try_alltoallv(comm, (send, &sent), (receive, &received)) }?;
    Some(outcome.map(|()| Request::NULL).map_err(Into::into))
}

macro_rules! movers {
    ($($name:ident: $collective:ident $($root:ident)?,)*) => {$(
        #[inline(always)]
        pub fn $name(
            form: Form, send: Address, send_count: i64, send_type: TypeHandle,
            receive: Address, count: i64, datatype: TypeHandle, $($root: RootArg,)? comm: CommId,
        ) -> Option<Result<Request>> {
            let collective = Collective::$collective;
            let in_place = if collective == Collective::Scatter { receive } else { send }.is_in_place();
            let send = (send.start.cast_const(), dense_bytes(send_count, send_type));
            let receive = (receive.start, dense_bytes(count, datatype));
            launch(form, PlainCall { $($root,)? in_place, send, receive, ..PlainCall::new(comm, collective) })
        }
    )*};
}

movers! {
    gather: Gather root,
    scatter: Scatter root,
    allgather: Allgather,
    alltoall: Alltoall,
    neighbor_allgather: NeighborAllgather,
    neighbor_alltoall: NeighborAlltoall,
}

macro_rules! reducers {
    ($($name:ident: $collective:ident $($root:ident)?,)*) => {$(
        #[inline(always)]
        pub fn $name(
            form: Form, send: Address, receive: Address, count: i64, datatype: TypeHandle, op: OpHandle,
            $($root: RootArg,)? comm: CommId,
        ) -> Option<Result<Request>> {
            let (bytes, kernel) = (Some(dense_bytes(count, datatype)?), Some(op.kernel(datatype)?));
            let (in_place, send, receive) = (send.is_in_place(), (send.start.cast_const(), bytes), (receive.start, bytes));
            let bare = PlainCall::new(comm, Collective::$collective);
            launch(form, PlainCall { $($root,)? in_place, send, receive, kernel, ..bare })
        }
    )*};
}

reducers! {
    reduce: Reduce root,
    allreduce: Allreduce,
    scan: Scan,
    exscan: Exscan,
    reduce_scatter_block: ReduceScatterBlock,
}
