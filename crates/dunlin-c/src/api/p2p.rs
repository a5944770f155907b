//! Point-to-point communication.
//!
//! Every `unsafe` block here rests on the C caller's promise to keep its buffers as the standard requires.

use super::enter;
use crate::args::{Address, Comm, Handle, Message, Request, StatusArg, TypeHandle};
use crate::fault::{Fault, Result, fault};
use crate::objects::types::{borrowed_buffer, buffer};
use dunlin_data::{Buffer, Named};
use dunlin_engine::{Holder, MessageId, Mode, Party, Tag};

pub use {isend as irsend, send as rsend, send_init as rsend_init};

/// Lends the data without taking a share of its datatype, if that can be.
#[inline(always)]
fn with_buffer<T>(data: Address, count: i64, of: TypeHandle, work: impl FnOnce(&Buffer) -> Result<T>) -> Result<T> {
    let borrowed = borrowed_buffer(data, count, &of);
    let data: &Buffer = match &borrowed {
        Some(borrowed) => borrowed,
        None => &buffer(data, count, of)?,
    };
    work(data)
}

macro_rules! send_mode {
    ($mode:ident: $blocking:ident $nonblocking:ident $persistent:ident) => {
        pub fn $blocking(data: Address, count: i64, of: TypeHandle, to: Party, tag: Tag, comm: Comm) -> Result<()> {
            let (mut mpi, comm) = (enter()?, comm.id()?);
            // SAFETY: the C caller's promise.
            with_buffer(data, count, of, |data| Ok(unsafe { mpi.send(comm, data, to, tag, Mode::$mode) }?))
        }

        pub fn $nonblocking(
            data: Address,
            count: i64,
            of: TypeHandle,
            to: Party,
            tag: Tag,
            comm: Comm,
        ) -> Result<Request> {
            let (mut mpi, comm) = (enter()?, comm.id()?);
            // SAFETY: the C caller's promise.
            with_buffer(data, count, of, |data| Ok(unsafe { mpi.isend(comm, data, to, tag, Mode::$mode) }?.into()))
        }

        pub fn $persistent(
            data: Address,
            count: i64,
            of: TypeHandle,
            to: Party,
            tag: Tag,
            comm: Comm,
        ) -> Result<Request> {
            Ok(enter()?.send_init(comm.id()?, buffer(data, count, of)?, to, tag, Mode::$mode)?.into())
        }
    };
}

send_mode!(Standard: send isend send_init);
send_mode!(Buffered: bsend ibsend bsend_init);
send_mode!(Synchronous: ssend issend ssend_init);

pub fn recv(
    data: Address,
    count: i64,
    of: TypeHandle,
    from: Party,
    tag: Tag,
    comm: Comm,
    status: StatusArg,
) -> Result<()> {
    let (mut mpi, comm, status) = (enter()?, comm.id()?, status.place()?);
    // SAFETY: the C caller's promise.
    status.report(with_buffer(data, count, of, |data| Ok(unsafe { mpi.recv_buffer(comm, data, from, tag) }?))?)
}

pub fn irecv(data: Address, count: i64, of: TypeHandle, from: Party, tag: Tag, comm: Comm) -> Result<Request> {
    let (mut mpi, comm, data) = (enter()?, comm.id()?, buffer(data, count, of)?);
    // SAFETY: the C caller's promise.
    Ok(unsafe { mpi.irecv(comm, data, from, tag) }?.into())
}

pub fn recv_init(data: Address, count: i64, of: TypeHandle, from: Party, tag: Tag, comm: Comm) -> Result<Request> {
    Ok(enter()?.recv_init(comm.id()?, buffer(data, count, of)?, from, tag)?.into())
}

/// A send and a receive. Without an outgoing buffer, the incoming one is sent and then replaced.
struct Exchange {
    outgoing: Option<Buffer>,
    to: (Party, Tag),
    incoming: Buffer,
    from: (Party, Tag),
}

impl Exchange {
    #[inline(always)]
    fn run(self, comm: Comm, status: StatusArg) -> Result<()> {
        let (mut mpi, comm, status) = (enter()?, comm.id()?, status.place()?);
        // SAFETY: the C caller's promise.
        status.report(unsafe { mpi.sendrecv(comm, self.outgoing, self.to, self.incoming, self.from) }?)
    }

    fn start(self, comm: Comm) -> Result<Request> {
        let (mut mpi, comm) = (enter()?, comm.id()?);
        // SAFETY: the C caller's promise.
        Ok(unsafe { mpi.isendrecv(comm, self.outgoing, self.to, self.incoming, self.from) }?.into())
    }
}

macro_rules! exchanges {
    ($separate:ident $replacing:ident: $method:ident($($status:ident)?) -> $result:ty) => {
        #[cfg_attr(not(debug_assertions), inline(always))]
        pub fn $separate(
            send: Address, send_count: i64, send_type: TypeHandle, dest: Party, send_tag: Tag,
            receive: Address, count: i64, datatype: TypeHandle, source: Party, tag: Tag,
            comm: Comm, $($status: StatusArg)?
        ) -> Result<$result> {
            let (outgoing, incoming) = (Some(buffer(send, send_count, send_type)?), buffer(receive, count, datatype)?);
            Exchange { outgoing, to: (dest, send_tag), incoming, from: (source, tag) }.$method(comm, $($status)?)
        }

        pub fn $replacing(
            data: Address, count: i64, datatype: TypeHandle, dest: Party, send_tag: Tag, source: Party, tag: Tag,
            comm: Comm, $($status: StatusArg)?
        ) -> Result<$result> {
            let incoming = buffer(data, count, datatype)?;
            Exchange { outgoing: None, to: (dest, send_tag), incoming, from: (source, tag) }.$method(comm, $($status)?)
        }
    };
}

exchanges!(sendrecv sendrecv_replace: run(status) -> ());
exchanges!(isendrecv isendrecv_replace: start() -> Request);

#[inline(always)]
fn look(from: Party, tag: Tag, comm: Comm, status: StatusArg, block: bool) -> Result<bool> {
    let status = status.place()?;
    let Some(found) = enter()?.probe(comm.id()?, from, tag, block)? else { return Ok(false) };
    status.report(found).map(|()| true)
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub fn probe(from: Party, tag: Tag, comm: Comm, status: StatusArg) -> Result<()> {
    look(from, tag, comm, status, true).map(drop)
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub fn iprobe(from: Party, tag: Tag, comm: Comm, status: StatusArg) -> Result<bool> {
    look(from, tag, comm, status, false)
}

fn set_aside(from: Party, tag: Tag, comm: Comm, status: StatusArg, block: bool) -> Result<Message> {
    let status = status.place()?;
    let Some((id, found)) = enter()?.mprobe(comm.id()?, from, tag, block)? else { return Ok(Message::NULL) };
    status.report(found)?;
    Ok(id.map_or(Message::NO_PROC, |id| Message::from_bits(id.bits())))
}

pub fn mprobe(from: Party, tag: Tag, comm: Comm, status: StatusArg) -> Result<Message> {
    set_aside(from, tag, comm, status, true)
}

pub fn improbe(from: Party, tag: Tag, comm: Comm, status: StatusArg) -> Result<(bool, Message)> {
    set_aside(from, tag, comm, status, false).map(|message| (message != Message::NULL, message))
}

pub fn imrecv(data: Address, count: i64, datatype: TypeHandle, message: &mut Message) -> Result<Request> {
    let mut mpi = enter()?;
    let id = match *message {
        Message::NO_PROC => None,
        _ => Some(MessageId::from_bits(message.bits().ok_or_else(|| message.invalid())?)),
    };
    let blame = |fault: Fault| fault.on(id.and_then(|id| mpi.message_comm(id)));
    let data = buffer(data, count, datatype).map_err(blame)?;
    // SAFETY: the C caller's promise.
    let request = unsafe { mpi.imrecv(id, data) }?;
    *message = Message::NULL;
    Ok(request.into())
}

pub fn mrecv(data: Address, count: i64, datatype: TypeHandle, message: &mut Message, status: StatusArg) -> Result<()> {
    status.place()?;
    super::wait(&mut imrecv(data, count, datatype, message)?, status)
}

pub(super) fn attach(holder: Holder, space: Address, size: i64) -> Result<()> {
    let size = match size {
        _ if space.is_automatic() => usize::MAX,
        ..0 => return Err(fault!(Arg, "size {size} is negative")),
        _ => buffer(space, size, TypeHandle::of(Named::Byte))?.len(),
    };
    Ok(enter()?.attach_buffer(holder, space.start, size)?)
}

pub(super) fn detach(holder: Holder) -> Result<(*mut u8, i64)> {
    let (space, size) = enter()?.detach_buffer(holder)?.unwrap_or_default();
    // `MPI_BUFFER_AUTOMATIC` has no limit, and is reported with size 0.
    Ok((space, size.try_into().unwrap_or(0)))
}

pub fn buffer_attach(space: Address, size: i64) -> Result<()> {
    attach(Holder::Process, space, size)
}

pub fn buffer_detach() -> Result<(*mut u8, i64)> {
    detach(Holder::Process)
}

pub fn buffer_flush() -> Result<()> {
    Ok(enter()?.flush_buffer(Holder::Process)?)
}

pub fn buffer_iflush() -> Result<Request> {
    Ok(enter()?.iflush_buffer(Holder::Process)?.into())
}

pub fn comm_attach_buffer(comm: Comm, space: Address, size: i64) -> Result<()> {
    attach(Holder::Comm(comm.id()?), space, size)
}

pub fn comm_detach_buffer(comm: Comm) -> Result<(*mut u8, i64)> {
    detach(Holder::Comm(comm.id()?))
}

pub fn comm_flush_buffer(comm: Comm) -> Result<()> {
    Ok(enter()?.flush_buffer(Holder::Comm(comm.id()?))?)
}

pub fn comm_iflush_buffer(comm: Comm) -> Result<Request> {
    Ok(enter()?.iflush_buffer(Holder::Comm(comm.id()?))?.into())
}
