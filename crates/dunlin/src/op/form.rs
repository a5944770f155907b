//! The engine's blocking and nonblocking calls under common names, so that an operation is written once.

use super::Operation;
use crate::buffer::region::Region;
use crate::error::Inner;
use crate::landing::Landing;
use crate::request::Pending;
use crate::{Comm, Status};
use dunlin_engine::{self as engine, CollectiveCall, CommId, Mode, Mpi, Party, RequestId, Series, Tag};
use dunlin_io::{Access, File, Items};

pub struct Context<'a> {
    pub comm: &'a Comm,
    /// Set for a persistent collective.
    pub series: Option<Series>,
    pub landing: &'a mut Landing,
}

type Address = (Party, Tag);

/// Each function's buffers must stay valid until its operation is over.
pub trait Form {
    type Done;

    unsafe fn send(mpi: &mut Mpi, comm: CommId, data: Region, to: Address, mode: Mode) -> Inner<Self::Done>;

    unsafe fn recv(mpi: &mut Mpi, comm: CommId, room: Region, from: Address) -> Inner<Self::Done>;

    unsafe fn exchange(
        mpi: &mut Mpi,
        comm: CommId,
        send: (Option<Region>, Address),
        receive: (Region, Address),
    ) -> Inner<Self::Done>;

    unsafe fn collective(mpi: &mut Mpi, call: CollectiveCall, series: Option<Series>) -> Inner<Self::Done>;

    unsafe fn file(file: &File, access: Access, items: Items) -> Inner<Self::Done>;
}

pub(super) struct Blocking;

impl Form for Blocking {
    type Done = engine::Status;

    #[inline(always)]
    unsafe fn send(mpi: &mut Mpi, comm: CommId, data: Region, to: Address, mode: Mode) -> Inner<Self::Done> {
        // SAFETY: the caller's promise.
        unsafe { mpi.send(comm, data, to.0, to.1, mode).map(|()| engine::Status::EMPTY) }
    }

    #[inline(always)]
    unsafe fn recv(mpi: &mut Mpi, comm: CommId, room: Region, from: Address) -> Inner<Self::Done> {
        // SAFETY: the caller's promise.
        unsafe { mpi.recv(comm, room, from.0, from.1) }
    }

    #[inline(always)]
    unsafe fn exchange(
        mpi: &mut Mpi,
        comm: CommId,
        (data, to): (Option<Region>, Address),
        (room, from): (Region, Address),
    ) -> Inner<Self::Done> {
        // SAFETY: the caller's promise.
        unsafe { mpi.sendrecv(comm, data, to, room, from) }
    }

    #[inline(always)]
    unsafe fn collective(mpi: &mut Mpi, call: CollectiveCall, series: Option<Series>) -> Inner<Self::Done> {
        // SAFETY: the caller's promise.
        unsafe {
            match series {
                None => mpi.collective(call).map(|()| engine::Status::EMPTY),
                Some(series) => mpi.start_series(series, call).and_then(|id| mpi.wait(id)),
            }
        }
    }

    unsafe fn file(file: &File, access: Access, items: Items) -> Inner<Self::Done> {
        // SAFETY: the caller's promise.
        unsafe { file.access(access, items) }.map(|bytes| engine::Status { bytes, ..engine::Status::EMPTY })
    }
}

struct Nonblocking;

impl Form for Nonblocking {
    type Done = RequestId;

    #[inline(always)]
    unsafe fn send(mpi: &mut Mpi, comm: CommId, data: Region, to: Address, mode: Mode) -> Inner<RequestId> {
        // SAFETY: the caller's promise.
        unsafe { mpi.isend(comm, data, to.0, to.1, mode) }
    }

    #[inline(always)]
    unsafe fn recv(mpi: &mut Mpi, comm: CommId, room: Region, from: Address) -> Inner<RequestId> {
        // SAFETY: the caller's promise.
        unsafe { mpi.irecv(comm, room, from.0, from.1) }
    }

    #[inline(always)]
    unsafe fn exchange(
        mpi: &mut Mpi,
        comm: CommId,
        (data, to): (Option<Region>, Address),
        (room, from): (Region, Address),
    ) -> Inner<RequestId> {
        // SAFETY: the caller's promise.
        unsafe { mpi.isendrecv(comm, data, to, room, from) }
    }

    #[inline(always)]
    unsafe fn collective(mpi: &mut Mpi, call: CollectiveCall, series: Option<Series>) -> Inner<RequestId> {
        // SAFETY: the caller's promise.
        unsafe {
            match series {
                None => mpi.icollective(call),
                Some(series) => mpi.start_series(series, call),
            }
        }
    }

    unsafe fn file(file: &File, access: Access, items: Items) -> Inner<RequestId> {
        // SAFETY: the caller's promise.
        unsafe { file.start(access, items) }
    }
}

/// Runs an operation to its end.
#[inline(always)]
pub fn complete<O: Operation>(comm: &Comm, operation: &mut O) -> Inner<Status> {
    operation.try_complete(comm).unwrap_or_else(|| complete_in_full(comm, operation))
}

#[inline(never)]
pub fn complete_in_full<O: Operation>(comm: &Comm, operation: &mut O) -> Inner<Status> {
    let mut landing = Landing::default();
    // SAFETY: the operation is borrowed throughout, and is over when `perform` returns.
    unsafe {
        let outcome = operation.perform::<Blocking>(Context { comm, series: None, landing: &mut landing });
        landing.finish(O::KIND, outcome)
    }
}

/// # Safety
/// The operation may move, but is neither used nor dropped until the result has been waited for.
#[inline(always)]
pub unsafe fn begin<O: Operation>(comm: &Comm, operation: &mut O) -> Inner<Pending> {
    let mut landing = Landing::default();
    // SAFETY: the caller's promise.
    let id = unsafe { operation.perform::<Nonblocking>(Context { comm, series: None, landing: &mut landing }) }?;
    Ok(Pending { id, kind: O::KIND, landing })
}
