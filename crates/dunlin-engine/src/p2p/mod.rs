//! Point-to-point calls.

mod address;
mod buffered;
mod partitioned;
mod persistent;
mod probe;

pub use address::{Party, TAG_UB, Tag};
pub(crate) use buffered::AttachedBuffers;
pub use buffered::Holder;
pub(crate) use partitioned::Partitioned;
pub(crate) use persistent::Recipe;
pub use probe::MessageId;
pub(crate) use probe::Messages;

use crate::protocol::{Manner, Route};
use crate::request::{Owner, Work};
use crate::span::{Sink, Source, Span};
use crate::{CommId, Engine, Mpi, Peer, RequestId, Result, Status};
use address::Wanted;
use dunlin_data::Buffer;
use std::borrow::Borrow;

/// When a send completes. A ready send is a standard one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Standard,
    Buffered,
    Synchronous,
}

impl Engine {
    /// The peer whose next frame may be the wanted message, after a brief wait for one.
    #[inline(always)]
    fn linger_for(&mut self, wanted: Wanted) -> Option<Peer> {
        match wanted.peer {
            Some(peer) => self.linger(peer, 0).then_some(peer),
            None => self.probed.or_else(|| self.linger_for_any()),
        }
    }

    /// The short way of [`Self::isend`], in the standard mode.
    ///
    /// # Safety
    /// As for that.
    #[inline(always)]
    pub unsafe fn try_isend(
        &mut self,
        comm: CommId,
        start: *const u8,
        len: usize,
        to: Party,
        tag: Tag,
    ) -> Option<RequestId> {
        // SAFETY: the caller's promise.
        unsafe { self.send_plain(comm, self.try_route(comm, to, tag)?, start.cast_mut(), len, false) }
    }

    #[inline(always)]
    unsafe fn send_plain(
        &mut self,
        comm: CommId,
        route: Route,
        start: *mut u8,
        len: usize,
        attended: bool,
    ) -> Option<RequestId> {
        // SAFETY: as in `isend`.
        unsafe {
            if self.send_now(route, &Span::plain(start, len), 1) {
                return Some(RequestId::SENT);
            }
            std::hint::cold_path();
            self.send_by_request(comm, route, Span::plain(start, len), Mode::Standard, attended).ok()
        }
    }

    /// The short way of [`Self::irecv`].
    ///
    /// # Safety
    /// As for that.
    #[inline(always)]
    pub unsafe fn try_irecv(
        &mut self,
        comm: CommId,
        start: *mut u8,
        len: usize,
        from: Party,
        tag: Tag,
    ) -> Option<RequestId> {
        let wanted = self.try_wanted(comm, from, tag)?;
        // SAFETY: the caller's promise.
        unsafe { self.try_post(wanted.pattern, start, len) }
    }

    /// # Safety
    /// The buffer stays readable and unchanged until the request completes.
    #[inline(always)]
    pub unsafe fn isend(
        &mut self,
        comm: CommId,
        buffer: impl Borrow<Buffer>,
        to: Party,
        tag: Tag,
        mode: Mode,
    ) -> Result<RequestId> {
        // SAFETY: the caller's promise.
        unsafe { self.begin_send(comm, self.route(comm, to, tag)?, buffer.borrow(), mode, false) }
    }

    /// It takes a share of the datatype only if the message has to wait, since that costs as much as packing a short one.
    #[inline(always)]
    unsafe fn begin_send(
        &mut self,
        comm: CommId,
        route: Option<Route>,
        buffer: &Buffer,
        mode: Mode,
        attended: bool,
    ) -> Result<RequestId> {
        let Some(route) = route else { return Ok(RequestId::SENT) };
        // SAFETY: as in `isend`.
        unsafe {
            match mode {
                Mode::Standard if self.send_now(route, buffer, 1) => Ok(RequestId::SENT),
                _ => self.send_by_request(comm, route, Span::part_of(buffer, 0, buffer.len()), mode, attended),
            }
        }
    }

    #[inline(never)]
    unsafe fn send_by_request(
        &mut self,
        comm: CommId,
        route: Route,
        span: Span,
        mode: Mode,
        attended: bool,
    ) -> Result<RequestId> {
        if mode == Mode::Buffered {
            // SAFETY: as in `isend`.
            return unsafe { self.send_buffered(comm, route, span) }.map(|()| RequestId::SENT);
        }
        self.check_request_room()?;
        let manner = Manner { synchronous: mode == Mode::Synchronous, attended, unit: 1 };
        // SAFETY: as in `isend`.
        let id = unsafe { self.start_send(comm, Owner::Caller, route, span, manner) };
        self.send_turn(route.peer);
        Ok(id)
    }

    /// # Safety
    /// The buffer stays writable and unused until the request completes.
    #[inline(always)]
    pub unsafe fn irecv(&mut self, comm: CommId, buffer: Buffer, from: Party, tag: Tag) -> Result<RequestId> {
        // SAFETY: the caller's promise.
        unsafe {
            match buffer.as_contiguous().and_then(|start| self.try_irecv(comm, start, buffer.len(), from, tag)) {
                Some(id) => Ok(id),
                None => self.begin_receive(comm, self.wanted(comm, from, tag)?, buffer.into()),
            }
        }
    }

    #[inline(never)]
    unsafe fn begin_receive(&mut self, comm: CommId, wanted: Option<Wanted>, span: Span) -> Result<RequestId> {
        self.check_request_room()?;
        Ok(match wanted {
            // SAFETY: as in `irecv`.
            Some(wanted) => unsafe { self.start_receive(Owner::Caller, wanted.pattern, span) },
            None => self.null_receive(comm),
        })
    }

    #[inline(never)]
    fn null_receive(&mut self, comm: CommId) -> RequestId {
        let id = self.new_request(comm, Owner::Caller, Span::EMPTY, Work::NullReceive);
        self.complete(id);
        id
    }

    /// A send and a receive under one request. Without an `outgoing` buffer, `incoming` is sent and then replaced.
    ///
    /// # Safety
    /// As for [`Self::isend`] and [`Self::irecv`].
    pub unsafe fn isendrecv(
        &mut self,
        comm: CommId,
        outgoing: Option<Buffer>,
        to: (Party, Tag),
        incoming: Buffer,
        from: (Party, Tag),
    ) -> Result<RequestId> {
        let (route, wanted) = (self.route(comm, to.0, to.1)?, self.wanted(comm, from.0, from.1)?);
        self.check_request_room()?;
        let incoming = Span::from(incoming);
        // SAFETY: the caller's promise.
        unsafe {
            let unsent = self.send_half(route, outgoing, &incoming);
            self.receive_half(comm, unsent, wanted, incoming, false)
        }
    }

    /// Sends the outgoing half of an exchange at once, or returns what is left to do.
    #[inline(always)]
    unsafe fn send_half(
        &mut self,
        route: Option<Route>,
        outgoing: Option<Buffer>,
        incoming: &Span,
    ) -> Option<(Route, Span)> {
        let (route, outgoing) = (route?, outgoing.map(Span::from));
        // SAFETY: as in `isendrecv`.
        unsafe {
            let sent = self.send_now(route, outgoing.as_ref().unwrap_or(incoming), 1);
            (!sent).then(|| (route, outgoing.unwrap_or_else(|| incoming.to_owned())))
        }
    }

    unsafe fn receive_half(
        &mut self,
        comm: CommId,
        unsent: Option<(Route, Span)>,
        wanted: Option<Wanted>,
        incoming: Span,
        attended: bool,
    ) -> Result<RequestId> {
        // SAFETY: as in `isendrecv`.
        unsafe {
            let id = self.begin_receive(comm, wanted, incoming)?;
            if let Some((route, span)) = unsent {
                self.start_send(comm, Owner::Parent(id), route, span, Manner { synchronous: false, attended, unit: 1 });
            }
            Ok(id)
        }
    }
}

impl Mpi {
    /// # Safety
    /// The buffer is readable.
    #[inline(always)]
    pub unsafe fn send(
        &mut self,
        comm: CommId,
        buffer: impl Borrow<Buffer>,
        to: Party,
        tag: Tag,
        mode: Mode,
    ) -> Result<()> {
        let route = self.route(comm, to, tag)?;
        // SAFETY: the caller's promise, and the request completes before this returns.
        match unsafe { self.begin_send(comm, route, buffer.borrow(), mode, true)? } {
            RequestId::SENT => Ok(()),
            id => self.wait_out_of_line(id).map(drop),
        }
    }

    /// The short way of [`Self::send`], in the standard mode.
    ///
    /// # Safety
    /// As for that.
    #[inline(always)]
    pub unsafe fn try_send(&mut self, comm: CommId, start: *const u8, len: usize, to: Party, tag: Tag) -> Option<()> {
        let route = self.try_route(comm, to, tag)?;
        // SAFETY: as in `send`.
        let id = unsafe { self.send_plain(comm, route, start.cast_mut(), len, true)? };
        if id != RequestId::SENT {
            self.wait_for_own(id);
        }
        Some(())
    }

    #[inline(never)]
    fn wait_for_own(&mut self, id: RequestId) {
        self.wait(id).expect("the request is this call's own");
    }

    #[inline(never)]
    fn wait_out_of_line(&mut self, id: RequestId) -> Result<Status> {
        self.wait(id)
    }

    /// Truncation is reported in the status.
    ///
    /// # Safety
    /// The buffer is writable.
    #[inline(always)]
    pub unsafe fn recv(&mut self, comm: CommId, buffer: Buffer, from: Party, tag: Tag) -> Result<Status> {
        // SAFETY: the caller's promise.
        unsafe {
            match buffer.as_contiguous().and_then(|start| self.try_recv(comm, start, buffer.len(), from, tag)) {
                Some(status) => Ok(status),
                None => self.recv_buffer(comm, &buffer, from, tag),
            }
        }
    }

    /// The short way of [`Self::recv`].
    ///
    /// # Safety
    /// As for that.
    #[inline(always)]
    pub unsafe fn try_recv(
        &mut self,
        comm: CommId,
        start: *mut u8,
        len: usize,
        from: Party,
        tag: Tag,
    ) -> Option<Status> {
        let wanted = self.try_wanted(comm, from, tag)?;
        // SAFETY: the caller's promise.
        Some(unsafe { self.receive(wanted, Span::plain(start, len)) })
    }

    /// Like [`Self::recv`], but it keeps a share of the datatype only if the message is long or late.
    ///
    /// # Safety
    /// As for that.
    #[inline(never)]
    pub unsafe fn recv_buffer(&mut self, comm: CommId, buffer: &Buffer, from: Party, tag: Tag) -> Result<Status> {
        let Some(wanted) = self.wanted(comm, from, tag)? else { return Ok(Status::NULL) };
        // SAFETY: the caller's promise.
        unsafe {
            let received = self.receive_directly(wanted, buffer.len(), buffer);
            Ok(received.unwrap_or_else(|| self.receive_by_request(wanted, buffer.clone().into())))
        }
    }

    #[inline(always)]
    unsafe fn receive(&mut self, wanted: Wanted, span: Span) -> Status {
        // SAFETY: as in `recv`.
        unsafe {
            match self.receive_directly(wanted, span.len(), &span) {
                Some(status) => status,
                None => self.receive_by_request(wanted, span),
            }
        }
    }

    #[inline(always)]
    unsafe fn receive_directly(&mut self, wanted: Wanted, room: usize, sink: &impl Sink) -> Option<Status> {
        // SAFETY: as in `recv`.
        let (key, bytes) = unsafe {
            if self.is_first_in_line(wanted.pattern) {
                let peer = self.linger_for(wanted)?;
                self.receive_now(peer, wanted.pattern, room, sink)?
            } else {
                self.receive_held(wanted.pattern, room, sink)?
            }
        };
        Some(Status::of_message(key, bytes))
    }

    #[inline(never)]
    unsafe fn receive_by_request(&mut self, wanted: Wanted, span: Span) -> Status {
        // SAFETY: as in `recv`; the request completes before this returns.
        let id = unsafe { self.start_receive(Owner::Caller, wanted.pattern, span) };
        self.wait(id).expect("the request is this call's own")
    }

    /// The short way of [`Self::sendrecv`], for a message that can go at once. Each side is an address and a length.
    ///
    /// # Safety
    /// As for that.
    #[inline(always)]
    pub unsafe fn try_sendrecv(
        &mut self,
        comm: CommId,
        outgoing: (*mut u8, usize),
        to: (Party, Tag),
        incoming: (*mut u8, usize),
        from: (Party, Tag),
    ) -> Option<Status> {
        let (route, wanted) = (self.try_route(comm, to.0, to.1)?, self.try_wanted(comm, from.0, from.1)?);
        // SAFETY: the caller's promise.
        unsafe {
            self.send_now(route, &Span::plain(outgoing.0, outgoing.1), 1).then_some(())?;
            Some(self.receive(wanted, Span::plain(incoming.0, incoming.1)))
        }
    }

    /// The blocking form of [`Engine::isendrecv`].
    ///
    /// # Safety
    /// As for [`Self::send`] and [`Self::recv`].
    #[inline]
    pub unsafe fn sendrecv(
        &mut self,
        comm: CommId,
        outgoing: Option<Buffer>,
        to: (Party, Tag),
        incoming: Buffer,
        from: (Party, Tag),
    ) -> Result<Status> {
        let (route, wanted) = (self.route(comm, to.0, to.1)?, self.wanted(comm, from.0, from.1)?);
        let incoming = Span::from(incoming);
        // SAFETY: the caller's promise, and both halves complete before this returns.
        unsafe {
            match (self.send_half(route, outgoing, &incoming), wanted) {
                (None, Some(wanted)) => Ok(self.receive(wanted, incoming)),
                (unsent, _) => {
                    let id = self.receive_half(comm, unsent, wanted, incoming, true)?;
                    self.wait_out_of_line(id)
                }
            }
        }
    }
}
