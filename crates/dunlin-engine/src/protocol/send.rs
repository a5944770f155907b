//! The sender's side.

use super::stamped::is_stamped;
use super::{Envelope, Kind, MAX_EAGER, Route, Words};
use crate::collective::Stamp;
use crate::request::{Owner, Work};
use crate::span::{Source, Span};
use crate::{CommId, Engine, Label, RequestId};
use dunlin_transport::{MAX_PAYLOAD, Peer, Transport};

/// A message up to this long is one frame.
const UNCUT: usize = 2 << 10;
/// A longer message whose sender may leave MPI is offered, unless all of it can go at once; then its receiver can fetch it.
const QUEUED_UNATTENDED: usize = 16 << 10;
/// Bytes sent to one peer before incoming frames get a turn.
const TURN: usize = 8 << 10;

/// How a message is to be sent.
#[derive(Clone, Copy)]
pub struct Manner {
    /// It completes only once it is matched.
    pub synchronous: bool,
    /// The sender stays in MPI until it completes.
    pub attended: bool,
    /// No frame may end inside an element of this size.
    pub unit: u8,
}

#[derive(Clone, Copy)]
pub struct Sending {
    pub(super) peer: Peer,
    unit: u8,
    /// The receiver will answer with `Done`, which completes the request.
    awaits_done: bool,
    pub(super) cancelling: bool,
}

impl Sending {
    pub fn peer(self) -> Peer {
        self.peer
    }
}

pub(super) enum Queued {
    Control(Envelope, Words),
    /// An eager message, with its first frame's header.
    Message(Envelope, RequestId),
}

/// The outcome of [`Engine::publish`].
pub enum Publish {
    Done,
    /// There will be room once the readers have caught up.
    Later,
    /// Each reader needs a send of its own.
    Separately,
}

impl Engine {
    /// The length of a message's frames.
    #[inline]
    fn fragment(span: &impl Source, unit: u8) -> usize {
        let len = span.fragment().min(MAX_PAYLOAD);
        if unit.is_power_of_two() { len & !(usize::from(unit) - 1) } else { len - len % usize::from(unit) }
    }

    #[inline(always)]
    fn is_open(&mut self, route: Route) -> bool {
        self.introduce_label(route.peer);
        (self.backlog.is_empty() || self.links[route.peer.index()].outbox.is_empty())
            && self.takes_eager(route.peer, route.key.channel)
    }

    /// Sends the whole message at once if it can, which needs no request.
    ///
    /// # Safety
    /// The span can be read.
    #[inline(always)]
    pub(crate) unsafe fn send_now(&mut self, route: Route, span: &impl Source, unit: u8) -> bool {
        // SAFETY: the caller's promise.
        let sent = unsafe { self.send_eager(route, span, unit, 0) };
        if sent {
            self.trace_sent(route, span.len());
        }
        sent
    }

    /// Like `send_now`, for a step whose route has the stamp's choices.
    ///
    /// # Safety
    /// The span can be read.
    #[inline(always)]
    pub(crate) unsafe fn send_stamped(&mut self, route: Route, span: &impl Source, unit: u8, stamp: Stamp) -> bool {
        // SAFETY: the caller's promise.
        unsafe { self.send_eager(route, span, unit, stamp.size) }
    }

    #[inline(always)]
    unsafe fn send_eager(&mut self, route: Route, span: &impl Source, unit: u8, token: u32) -> bool {
        // SAFETY: as in `send_now`.
        unsafe {
            match span.as_plain() {
                Some(start) if Transport::is_short(span.len()) => {
                    self.send_frame(route, &Span::plain(start, span.len()), token)
                }
                Some(start) => self.send_long(route, &Span::plain(start, span.len()), unit, token),
                None => self.send_long(route, span, unit, token),
            }
        }
    }

    #[inline(never)]
    unsafe fn send_long(&mut self, route: Route, span: &impl Source, unit: u8, token: u32) -> bool {
        // SAFETY: as in `send_now`.
        unsafe {
            match span.len() {
                ..=UNCUT => self.send_frame(route, span, token),
                _ => matches!(self.share(std::iter::once(route), span, unit, token), Publish::Done),
            }
        }
    }

    #[inline(always)]
    unsafe fn send_frame(&mut self, route: Route, span: &impl Source, token: u32) -> bool {
        let len = span.len();
        if self.is_open(route)
            && let Some(slot) = self.transport.reserve(route.peer, len)
        {
            // SAFETY: as in `send_now`, and the slot has `len` bytes.
            unsafe { span.read(0, slot.payload(), len) };
            let envelope = Envelope::new(route.key, Kind::EAGER, self.label, len as u32, token);
            self.transport.commit(route.peer, slot, envelope.header());
            return true;
        }
        false
    }

    /// Sends one copy of the message to all of `routes`, or nothing to any.
    ///
    /// # Safety
    /// The span can be read.
    #[inline]
    pub(crate) unsafe fn publish(
        &mut self,
        routes: impl Iterator<Item = Route> + Clone,
        span: &impl Source,
        unit: u8,
        stamp: Stamp,
    ) -> Publish {
        if Transport::is_short(span.len()) {
            return Publish::Separately;
        }
        // SAFETY: the caller's promise.
        unsafe { self.share(routes, span, unit, stamp.size) }
    }

    #[inline(never)]
    unsafe fn share(
        &mut self,
        routes: impl Iterator<Item = Route> + Clone,
        span: &impl Source,
        unit: u8,
        token: u32,
    ) -> Publish {
        if span.len() > MAX_EAGER || !routes.clone().all(|route| self.is_open(route)) {
            return Publish::Separately;
        }
        // SAFETY: as in `publish`.
        unsafe {
            match self.transport.medium() {
                None => self.share_near(routes, span, unit, token),
                Some(_) => self.share_far(&mut { routes }, span, unit, token),
            }
        }
    }

    /// Like `share`, for open routes on this node.
    #[inline(always)]
    pub(super) unsafe fn share_near(
        &mut self,
        routes: impl Iterator<Item = Route> + Clone,
        span: &impl Source,
        unit: u8,
        token: u32,
    ) -> Publish {
        let len = span.len();
        let fragment = Self::fragment(span, unit).min(len);
        let (frames, transport) = (len.div_ceil(fragment), &mut self.transport);
        if !(routes.clone().all(|route| transport.has_lines(route.peer, frames))
            && transport.has_shared_room(frames, fragment))
        {
            let readers_lag = routes.clone().any(|route| !transport.is_drained(route.peer));
            return if readers_lag { Publish::Later } else { Publish::Separately };
        }
        for offset in (0..frames).map(|frame| frame * fragment) {
            let part = fragment.min(len - offset);
            let slot = transport.reserve_shared(part).expect("room was checked");
            // SAFETY: as in `publish`, and the slot has `part` bytes.
            unsafe { span.read(offset, slot.payload(), part) };
            let kind = if offset == 0 { Kind::EAGER } else { Kind::MORE };
            for Route { peer, key } in routes.clone() {
                transport.commit(peer, slot, Envelope::new(key, kind, self.label, len as u32, token).header());
            }
        }
        Publish::Done
    }

    /// Starts a send that is synchronous, or that `send_now` could not finish.
    ///
    /// # Safety
    /// The span can be read until the request completes.
    pub(crate) unsafe fn start_send(
        &mut self,
        comm: CommId,
        owner: Owner,
        route: Route,
        mut span: Span,
        manner: Manner,
    ) -> RequestId {
        let (Route { peer, key }, len, unit) = (route, span.len(), manner.unit);
        let id = self.new_request(comm, owner, Span::EMPTY, Work::Other);
        let mut sending = Sending { peer, unit, awaits_done: manner.synchronous, cancelling: false };
        // SAFETY: the caller's promise.
        let sent = manner.synchronous && unsafe { self.send_eager(route, &span, unit, id.0) };
        if !sent {
            self.introduce_label(peer);
            let stamped = if is_stamped(key) { self.stamp_of(owner).size } else { 0 };
            let limit = if manner.attended { MAX_EAGER } else { QUEUED_UNATTENDED };
            if len <= limit && self.takes_eager(peer, key.channel) {
                let token = if manner.synchronous { id.0 } else { stamped };
                self.enqueue(peer, Queued::Message(Envelope::new(key, Kind::EAGER, self.label, len as u32, token), id));
            } else {
                let address = match self.transport.is_remote(peer) {
                    // SAFETY: the caller's promise.
                    true => unsafe { self.lend(peer, id, &mut span, manner.attended) },
                    false => {
                        span.as_plain().filter(|_| !manner.attended && self.cross_memory).map_or(0, |at| at as u64)
                    }
                };
                sending.awaits_done = address != 0;
                self.observations.note_offer(route, len);
                self.send_control(
                    peer,
                    Envelope::new(key, Kind::OFFER, self.label, stamped, id.0),
                    [len as u64, address],
                );
            }
        }
        self.trace_sent(route, len);
        let request = &mut self.requests[id];
        (request.key, request.total, request.span, request.work) = (key, len, span, Work::Send(sending));
        id
    }

    pub(crate) fn introduce_partitions(&mut self, route: Route, name: u32, bytes: usize) {
        let envelope = Envelope::new(route.key, Kind::PARTITIONS, Label::NONE, 0, name);
        self.send_control(route.peer, envelope, [bytes as u64, 0]);
    }

    #[inline]
    pub(super) fn send_control(&mut self, peer: Peer, envelope: Envelope, words: Words) {
        if !(self.links[peer.index()].outbox.is_empty() && self.write_control(peer, envelope, words)) {
            self.enqueue(peer, Queued::Control(envelope, words));
        }
    }

    #[inline]
    fn write_control(&mut self, peer: Peer, envelope: Envelope, words: Words) -> bool {
        let Some(slot) = self.transport.reserve(peer, size_of::<Words>()) else { return false };
        // SAFETY: the slot has room for the words.
        unsafe { slot.payload().cast::<Words>().write_unaligned(words) };
        self.transport.commit(peer, slot, envelope.header());
        true
    }

    fn enqueue(&mut self, peer: Peer, queued: Queued) {
        self.links[peer.index()].outbox.push_back(queued);
        self.add_to_backlog(peer);
    }

    pub(crate) fn add_to_backlog(&mut self, peer: Peer) {
        if !std::mem::replace(&mut self.links[peer.index()].in_backlog, true) {
            self.backlog.push(peer);
            self.events += 1;
        }
    }

    pub(super) fn on_accept(&mut self, peer: Peer, id: RequestId, transfer: u32, bytes: usize) {
        let request = &mut self.requests[id];
        let is_offered = matches!(request.work, Work::Send(sending) if sending.peer == peer) && request.moved == 0;
        assert!(is_offered, "rank {} accepted a message that was not offered to it", peer.0);
        request.total = bytes.min(request.span.len());
        self.links[peer.index()].accepted.push_back((id, transfer));
        self.add_to_backlog(peer);
    }

    #[inline]
    pub(super) fn on_done(&mut self, peer: Peer, id: RequestId) {
        // A receiver that has fetched the bytes itself, or wants none, is done before the sender.
        let link = &mut self.links[peer.index()];
        if link.accepted.front().is_some_and(|front| front.0 == id) {
            link.accepted.pop_front();
        }
        self.complete(id);
    }

    /// Gives each peer in the backlog a turn, and says whether anything went.
    pub(crate) fn send_backlog(&mut self) -> bool {
        let (mut worked, mut next) = (false, 0);
        while let Some(&peer) = self.backlog.get(next) {
            worked |= self.send_turn(peer) | self.send_lane(peer);
            let link = &mut self.links[peer.index()];
            link.in_backlog = !link.outbox.is_empty()
                || !link.accepted.is_empty()
                || link.lane.as_ref().is_some_and(|lane| lane.is_busy());
            if link.in_backlog {
                next += 1;
            } else {
                self.backlog.swap_remove(next);
            }
        }
        worked
    }

    /// Says whether anything went.
    pub(crate) fn send_turn(&mut self, peer: Peer) -> bool {
        let mut sent = 0;
        while sent < TURN
            && let Some(bytes) = self.send_next_frame(peer)
        {
            sent += bytes + size_of::<Envelope>();
        }
        sent > 0
    }

    fn send_next_frame(&mut self, peer: Peer) -> Option<usize> {
        let link = &self.links[peer.index()];
        let (id, envelope) = match link.outbox.front() {
            Some(&Queued::Control(envelope, words)) => {
                self.write_control(peer, envelope, words).then_some(())?;
                self.links[peer.index()].outbox.pop_front();
                return Some(0);
            }
            Some(&Queued::Message(envelope, id)) if self.requests[id].moved == 0 => (id, envelope),
            Some(&Queued::Message(_, id)) => (id, Envelope::control(Kind::MORE, 0, 0)),
            None => link.accepted.front().map(|&(id, transfer)| (id, Envelope::control(Kind::BULK, transfer, 0)))?,
        };
        let request = &self.requests[id];
        let Work::Send(sending) = request.work else { unreachable!("only sends are queued") };
        let wanted = Self::fragment(&request.span, sending.unit).min(request.total - request.moved);
        let (slot, len) = self.transport.reserve_some(peer, wanted, sending.unit.into())?;
        let request = &mut self.requests[id];
        // SAFETY: the span is readable while the request is pending, and the slot has `len` bytes.
        unsafe { request.span.read(request.moved, slot.payload(), len) };
        self.transport.commit(peer, slot, envelope.header());
        request.moved += len;
        if request.moved == request.total {
            let link = &mut self.links[peer.index()];
            if link.outbox.pop_front().is_none() {
                link.accepted.pop_front();
            }
            if !sending.awaits_done {
                self.complete(id);
            }
        }
        Some(len)
    }
}
