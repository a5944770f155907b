//! The receiver's side.

use super::arrival::{Arrival, Body};
use super::{Class, Envelope, Kind, Label, Words, comm_of};
use crate::collective::Stamp;
use crate::matching::{Key, Lists};
use crate::request::{Owner, Request, Work};
use crate::span::{Sink, Span};
use crate::tools::EventKind;
use crate::{CommId, Engine, Error, RequestId, error};
use dunlin_transport::{Frame, Peer, Transport};

/// The most that is handled in one go, and so kept from its sender, if each frame counts for this much more.
const RUN_OF_BYTES: usize = 4 << 10;
const FRAME_BYTES: usize = 64;

/// An eager message of which more is to come. A sender hears of the match only after the last frame, since that
/// completes its request.
pub(super) enum Partial {
    Matched {
        id: RequestId,
        envelope: Envelope,
    },
    /// It joins the matching when it is whole; nothing else from its sender comes before that.
    Unexpected {
        bytes: Vec<u8>,
        envelope: Envelope,
    },
}

#[cold]
fn truncation(key: Key, size: usize, room: usize) -> Error {
    let Key { channel, source, tag } = key;
    match Class::of(channel) {
        Class::Program => {
            error!(
                Truncate,
                "the message from rank {source} with tag {tag} has {size} bytes, but the buffer holds {room}"
            )
        }
        Class::Collective => error!(Truncate, "world rank {source} sent {size} bytes where this rank expects {room}"),
    }
}

impl Engine {
    /// The lists of a channel of a communicator that exists.
    #[inline(always)]
    fn lists(&self, channel: u32) -> &Lists {
        &self.comms[comm_of(channel)].lists[Class::of(channel) as usize]
    }

    /// Whether the next message that fits `pattern` is still to be read from the transport, and is this caller's.
    #[inline(always)]
    pub(crate) fn is_first_in_line(&mut self, pattern: Key) -> bool {
        let lists = self.lists(pattern.channel);
        lists.posted.is_empty() && (lists.unexpected.is_empty() || self.find_unexpected(pattern).is_none())
    }

    /// For a caller that is first in line: if `peer`'s next frame is a whole message that fits `pattern` and `room`,
    /// writes it to `sink`, and returns its envelope and length. This needs no request.
    ///
    /// # Safety
    /// The sink can take `room` bytes.
    #[inline(always)]
    pub(crate) unsafe fn receive_now(
        &mut self,
        peer: Peer,
        pattern: Key,
        room: usize,
        sink: &impl Sink,
    ) -> Option<(Key, usize)> {
        let (frame, envelope @ Envelope { key, token, .. }) = self.whole_message(peer, pattern)?;
        if frame.len > room || !self.label.fits(envelope.label()) {
            return None;
        }
        self.acknowledge(peer, token);
        // SAFETY: the caller's promise.
        unsafe { sink.write(0, frame.payload, frame.len) };
        self.transport.release(peer, frame);
        self.probed.take_if(|probed| *probed == peer);
        self.trace_received(key, frame.len);
        Some((key, frame.len))
    }

    /// The envelope and length of `peer`'s next frame, if it is a whole message that fits `pattern`.
    pub(crate) fn peek_message(&mut self, peer: Peer, pattern: Key) -> Option<(Key, usize)> {
        self.whole_message(peer, pattern).map(|(frame, envelope)| (envelope.key, frame.len))
    }

    #[inline(always)]
    fn whole_message(&mut self, peer: Peer, pattern: Key) -> Option<(Frame, Envelope)> {
        let frame = self.transport.peek(peer)?;
        let envelope @ Envelope { key, size, .. } = Envelope::of(&frame);
        let whole = envelope.kind() == Kind::EAGER && size as usize == frame.len;
        (whole && key.channel == pattern.channel && pattern.accepts(key)).then_some((frame, envelope))
    }

    /// Like `receive_now`, for a message that has arrived unexpected.
    ///
    /// # Safety
    /// The sink can take `room` bytes.
    #[inline(always)]
    pub(crate) unsafe fn receive_held(&mut self, pattern: Key, room: usize, sink: &impl Sink) -> Option<(Key, usize)> {
        // SAFETY: the caller's promise.
        unsafe { self.receive_held_if(pattern, |arrival| arrival.len() <= room, sink) }
    }

    /// # Safety
    /// The sink can take a message that `fits`.
    #[inline(always)]
    pub(super) unsafe fn receive_held_if(
        &mut self,
        pattern: Key,
        fits: impl Fn(&Arrival) -> bool,
        sink: &impl Sink,
    ) -> Option<(Key, usize)> {
        let node = self.find_unexpected(pattern)?;
        let arrival = self.unexpected.get(node).1;
        let bytes = arrival.bytes().filter(|_| fits(arrival) && self.label.fits(arrival.label()))?;
        let len = bytes.len();
        // SAFETY: the caller's promise.
        unsafe { sink.write(0, bytes.as_ptr(), len) };
        let (key, arrival) = self.remove_unexpected(pattern.channel, node);
        self.acknowledge(arrival.peer, arrival.token);
        self.trace_received(key, len);
        Some((key, len))
    }

    #[inline(always)]
    pub(crate) fn find_unexpected(&mut self, pattern: Key) -> Option<u32> {
        let lists = &mut self.comms[comm_of(pattern.channel)].lists[Class::of(pattern.channel) as usize];
        if lists.unexpected.is_empty() { None } else { self.unexpected.oldest_fitting(&mut lists.unexpected, pattern) }
    }

    #[inline]
    pub(crate) fn remove_unexpected(&mut self, channel: u32, node: u32) -> (Key, Arrival) {
        let lists = &mut self.comms[comm_of(channel)].lists[Class::of(channel) as usize];
        let (key, arrival) = self.unexpected.remove(&mut lists.unexpected, node);
        self.let_go(Class::of(channel), arrival.body.held().len());
        (key, arrival)
    }

    /// # Safety
    /// The span can be written until the request completes.
    pub(crate) unsafe fn start_receive(&mut self, owner: Owner, pattern: Key, span: Span) -> RequestId {
        let comm = comm_of(pattern.channel);
        if let Some(node) = self.find_unexpected(pattern) {
            let (key, arrival) = self.remove_unexpected(pattern.channel, node);
            // SAFETY: the caller's promise.
            return unsafe { self.receive_arrival(comm, owner, key, arrival, span) };
        }
        let id = self.new_request(comm, owner, span, Work::Other);
        let lists = &mut self.comms[comm].lists[Class::of(pattern.channel) as usize];
        self.requests[id].work = Work::Posted(self.posted.push(&mut lists.posted, pattern, id));
        id
    }

    /// The short way of `start_receive`, for the program's channel when it has no unexpected message.
    ///
    /// # Safety
    /// As for that.
    #[inline(always)]
    pub(crate) unsafe fn try_post(&mut self, pattern: Key, start: *mut u8, len: usize) -> Option<RequestId> {
        let comm = &mut self.comms[comm_of(pattern.channel)];
        let lists = &mut comm.lists[Class::Program as usize];
        if !lists.unexpected.is_empty() {
            return None;
        }
        let (id, vacant) = self.requests.reuse()?;
        comm.users += 1;
        let work = Work::Posted(self.posted.push(&mut lists.posted, pattern, RequestId(id)));
        vacant.renew(Request::new(comm_of(pattern.channel), Owner::Caller, self.label, Span::plain(start, len), work));
        Some(RequestId(id))
    }

    /// # Safety
    /// As for `start_receive`.
    #[inline(never)]
    pub(crate) unsafe fn receive_arrival(
        &mut self,
        comm: CommId,
        owner: Owner,
        key: Key,
        arrival: Arrival,
        span: Span,
    ) -> RequestId {
        let id = self.new_request(comm, owner, span, Work::Other);
        self.deliver(id, key, arrival);
        id
    }

    /// Handles `peer`'s next frame, if there is one. While receives are posted, it goes on through short messages.
    #[inline(never)]
    pub(crate) fn receive_from(&mut self, peer: Peer) {
        let (mut frames, mut bytes) = (self.transport.frames(peer), 0);
        while let Some(frame) = frames.peek() {
            let goes_on = self.on_frame(peer, frame);
            frames.skip(frame);
            bytes += frame.len + FRAME_BYTES;
            if !goes_on || bytes >= RUN_OF_BYTES || self.posted.len() == 0 {
                break;
            }
        }
        if bytes > 0 {
            self.transport.release_skipped(peer, frames);
        }
    }

    /// Says whether the frame was a whole message of the program's that took little work.
    #[inline(always)]
    fn on_frame(&mut self, peer: Peer, frame: Frame) -> bool {
        let envelope @ Envelope { key, size, token, .. } = Envelope::of(&frame);
        // SAFETY: the payload is valid until the frame is released.
        let bytes = unsafe { std::slice::from_raw_parts(frame.payload, frame.len) };
        let is_simple = envelope.kind() == Kind::EAGER && size as usize == bytes.len() && token == 0;
        // Only the program's channel is a communicator's id.
        let Some(comm) = self.comms.get_mut(key.channel).filter(|_| is_simple) else {
            self.on_other(peer, envelope, bytes);
            return false;
        };
        let Some(id) = self.posted.take(&mut comm.lists[Class::Program as usize].posted, key) else {
            self.keep_whole(peer, envelope, bytes);
            return Transport::is_short(bytes.len());
        };
        let request = &mut self.requests[id];
        if !(request.owner == Owner::Caller && bytes.len() <= request.total && request.label.fits(envelope.label())) {
            self.on_first_frame(peer, id, envelope, bytes);
            return false;
        }
        request.set_matched(key);
        (request.total, request.pending) = (bytes.len(), request.pending - 1);
        self.events += 1;
        // SAFETY: the span is writable while the request is pending, and has room.
        unsafe { request.span.write(0, bytes.as_ptr(), bytes.len()) };
        self.trace_match(id);
        true
    }

    #[inline(never)]
    fn on_other(&mut self, peer: Peer, envelope: Envelope, bytes: &[u8]) {
        let Envelope { key, size, token, .. } = envelope;
        let words = || bytemuck::pod_read_unaligned::<Words>(bytes).map(|word| word as usize);
        match envelope.kind() {
            Kind::EAGER => match self.take_posted(envelope.key_from(peer)) {
                Some(id) => self.on_first_frame(peer, id, envelope, bytes),
                None => self.on_unexpected_eager(peer, envelope, bytes),
            },
            Kind::MORE => self.on_more(peer, bytes),
            Kind::BULK => self.on_bulk(peer, size, bytes),
            Kind::BORROWED => self.on_borrowed(RequestId(token), bytes),
            Kind::OFFER => {
                let [size, address] = words();
                self.on_arrival(
                    envelope.key_from(peer),
                    Arrival {
                        peer,
                        token,
                        stamp: envelope.stamp(),
                        body: Body::Offered { label: envelope.label(), size, address },
                    },
                );
            }
            Kind::ACCEPT => self.on_accept(peer, RequestId(token), size, words()[0]),
            Kind::DONE => self.on_done(peer, RequestId(token)),
            Kind::CANCEL => self.on_cancel(peer, key, token),
            Kind::CANCELLED => self.on_cancelled(RequestId(token)),
            Kind::PARTITIONS => self.on_partitions(peer, key, token, words()[0]),
            Kind::PARTING => self.on_parting(peer, size),
            Kind::NAME => self.on_name(peer, envelope, bytes),
            Kind::RECORDS => self.on_records(peer, bytes),
            Kind::SEQUEL => self.on_sequel(peer, bytes),
            Kind(unknown) => panic!("a frame of unknown kind {unknown} came from rank {}", peer.0),
        }
    }

    #[inline(always)]
    fn take_posted(&mut self, key: Key) -> Option<RequestId> {
        let comm = self.comms.get_mut(comm_of(key.channel).0)?;
        self.posted.take(&mut comm.lists[Class::of(key.channel) as usize].posted, key)
    }

    #[inline(never)]
    fn on_first_frame(&mut self, peer: Peer, id: RequestId, envelope: Envelope, bytes: &[u8]) {
        self.pair(id, envelope.key_from(peer), envelope.label(), envelope.stamp(), envelope.size as usize);
        if self.fill(id, bytes) == envelope.size as usize {
            self.acknowledge(peer, envelope.eager_token());
            self.complete(id);
        } else {
            self.links[peer.index()].partial = Some(Partial::Matched { id, envelope });
        }
    }

    #[inline(never)]
    fn on_unexpected_eager(&mut self, peer: Peer, envelope: Envelope, first: &[u8]) {
        if let Some(id) = self.receive_partitions(peer, envelope.key, envelope.size as usize) {
            return self.on_first_frame(peer, id, envelope, first);
        }
        if first.len() == envelope.size as usize {
            return self.keep_whole(peer, envelope, first);
        }
        let mut bytes = Vec::with_capacity(envelope.size as usize);
        bytes.extend_from_slice(first);
        self.links[peer.index()].partial = Some(Partial::Unexpected { bytes, envelope });
    }

    #[inline(never)]
    fn keep_whole(&mut self, peer: Peer, envelope: Envelope, bytes: &[u8]) {
        self.keep(envelope.key_from(peer), Arrival::eager(peer, envelope, Body::new(envelope.label(), bytes)));
    }

    fn on_more(&mut self, peer: Peer, more: &[u8]) {
        let partial = &mut self.links[peer.index()].partial;
        match *partial.as_mut().expect("an eager message is under way") {
            Partial::Matched { id, envelope } => {
                if self.fill(id, more) == envelope.size as usize {
                    self.links[peer.index()].partial = None;
                    self.acknowledge(peer, envelope.eager_token());
                    self.complete(id);
                }
            }
            Partial::Unexpected { ref mut bytes, envelope } => {
                bytes.extend_from_slice(more);
                let key = envelope.key_from(peer);
                if bytes.len() == envelope.size as usize {
                    let body = Body::Held(envelope.label(), std::mem::take(bytes).into());
                    self.on_arrival(key, Arrival::eager(peer, envelope, body));
                } else if let Some(id) = self.take_posted(key) {
                    // A receive has been posted meanwhile, so the rest need not be copied twice.
                    let adopted = self.links[peer.index()].partial.replace(Partial::Matched { id, envelope });
                    let Some(Partial::Unexpected { bytes, .. }) = adopted else { unreachable!() };
                    self.pair(id, key, envelope.label(), envelope.stamp(), envelope.size as usize);
                    self.fill(id, &bytes);
                }
            }
        }
    }

    fn on_arrival(&mut self, key: Key, arrival: Arrival) {
        match self.take_posted(key) {
            Some(id) => self.deliver(id, key, arrival),
            None => self.keep(key, arrival),
        }
    }

    #[inline(always)]
    fn keep(&mut self, key: Key, arrival: Arrival) {
        let Some(comm) = self.comms.get_mut(comm_of(key.channel).0) else {
            self.note_leftover(key, &arrival);
            return self.on_partition_arrival(key, arrival);
        };
        let (class, held) = (Class::of(key.channel), arrival.body.held().len());
        if class == Class::Program {
            self.observations
                .record(EventKind::Unexpected, || [key.source.into(), key.tag.into(), arrival.len() as i64]);
        }
        self.unexpected.push(&mut comm.lists[class as usize].unexpected, key, arrival);
        self.hold(class, held);
        self.events += 1;
    }

    #[inline(always)]
    pub(crate) fn deliver(&mut self, id: RequestId, key: Key, arrival: Arrival) {
        self.pair(id, key, arrival.label(), arrival.stamp, arrival.len());
        if let Body::Offered { address, .. } = arrival.body {
            return self.accept(id, arrival.peer, arrival.token, address);
        }
        self.fill(id, arrival.body.held());
        self.acknowledge(arrival.peer, arrival.token);
        self.complete(id);
    }

    /// Records that a receive has met a message of `size` bytes.
    #[inline(always)]
    fn pair(&mut self, id: RequestId, key: Key, label: Label, stamp: Stamp, size: usize) {
        self.requests[id].set_matched(key);
        self.trace_match(id);
        let request = &mut self.requests[id];
        let (room, expected) = (request.total, request.label);
        request.total = size.min(room);
        if stamp.choices != 0 {
            self.check_step(id, stamp, size, room);
        } else if size > room {
            request.error = Some(truncation(key, size, room));
        }
        if !expected.fits(label) {
            self.on_other_label(id, label, size);
        }
    }

    /// Stores a message's next bytes, as far as the receive wants them, and returns how many have come in all.
    #[inline(always)]
    fn fill(&mut self, id: RequestId, bytes: &[u8]) -> usize {
        self.requests[id].fill(bytes, usize::MAX)
    }

    #[inline(always)]
    pub(super) fn acknowledge(&mut self, peer: Peer, token: u32) {
        if token != 0 {
            self.send_done(peer, token);
        }
    }

    #[inline(never)]
    fn send_done(&mut self, peer: Peer, token: u32) {
        self.send_control(peer, Envelope::control(Kind::DONE, 0, token), Words::default());
    }
}

impl Request {
    /// A receive's state has nothing to drop, so the old one is forgotten rather than examined.
    #[inline(always)]
    fn set_matched(&mut self, key: Key) {
        self.key = key;
        std::mem::forget(std::mem::replace(&mut self.work, Work::Matched));
    }

    /// Stores the next bytes of the message, except those from `end` on, and returns how many have come in all.
    #[inline(always)]
    pub(super) fn fill(&mut self, bytes: &[u8], end: usize) -> usize {
        let wanted = self.total.min(end).saturating_sub(self.moved).min(bytes.len());
        if wanted > 0 {
            // SAFETY: the span is writable while the request is pending, and `total` is within it.
            unsafe { self.span.write(self.moved, bytes.as_ptr(), wanted) };
        }
        self.moved += bytes.len();
        self.moved
    }
}
