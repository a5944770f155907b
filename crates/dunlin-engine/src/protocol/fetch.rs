//! Receiving an offered message. The sender pushes it from the front, which is fastest. While the sender is away
//! computing, the receiver fetches it from the back by cross-memory attach, until the two meet.

use super::{Envelope, Kind};
use crate::request::Request;
use crate::span::{ELEMENTS_ALIGN, Sink, Source};
use crate::{Engine, RequestId};
use dunlin_transport::Peer;
use std::time::{Duration, Instant};

/// Bytes fetched between looks at the rings.
const PIECE: usize = 512 * ELEMENTS_ALIGN;
/// Silence after which the sender is taken to be away: a few wake-ups, or a few passes of a crowded scheduler.
const SILENCE: Duration = Duration::from_micros(50);
const CROWDED_SILENCE: Duration = Duration::from_millis(1);

/// An accepted message.
pub(super) struct Due {
    id: RequestId,
    /// `Bulk` frames bear this number, and not the request's id, because they may come after the request is gone.
    transfer: u32,
    /// The sender's request, if that waits for `Done`.
    token: u32,
    /// Where the sender has the bytes, if they can be fetched.
    address: Option<usize>,
    /// The bytes from here on have been fetched.
    end: usize,
    silent_since: Option<Instant>,
}

impl Engine {
    pub(super) fn accept(&mut self, id: RequestId, peer: Peer, token: u32, address: usize) {
        let Request { total, ref span, .. } = self.requests[id];
        if peer == self.me() {
            // SAFETY: both requests are pending, and `total` is within both spans.
            unsafe { self.requests[RequestId(token)].span.copy_to(span, total) };
        }
        if peer == self.me() || total == 0 {
            self.acknowledge(peer, token);
            return self.complete(id);
        }
        let link = &mut self.links[peer.index()];
        link.transfers = link.transfers.wrapping_add(1);
        let transfer = link.transfers;
        let (done_token, address) = if address == 0 { (0, None) } else { (token, Some(address)) };
        link.due.push_back(Due { id, transfer, token: done_token, address, end: total, silent_since: None });
        if link.due.len() == 1 {
            self.watch(peer);
        }
        self.send_control(peer, Envelope::control(Kind::ACCEPT, transfer, token), [total as u64, 0]);
    }

    /// Keeps `fetchable` true to the first transfer due from `peer`.
    fn watch(&mut self, peer: Peer) {
        self.fetchable.retain(|&other| other != peer);
        if self.links[peer.index()].due.front().is_some_and(|due| due.address.is_some()) {
            self.fetchable.push(peer);
            self.events += 1;
        }
    }

    pub(super) fn on_bulk(&mut self, peer: Peer, transfer: u32, bytes: &[u8]) {
        let Some(due) = self.links[peer.index()].due.front_mut() else { return };
        due.silent_since = None;
        if due.transfer == transfer && self.requests[due.id].fill(bytes, due.end) >= due.end {
            self.finish_due(peer);
        }
    }

    fn finish_due(&mut self, peer: Peer) {
        let due = self.links[peer.index()].due.pop_front().expect("a transfer is due");
        self.watch(peer);
        self.acknowledge(peer, due.token);
        self.complete(due.id);
    }

    /// Fetches a piece from a sender that has gone silent, and says whether there was one.
    pub(crate) fn fetch_stalled(&mut self) -> bool {
        let (silence, mut now) = (if self.crowded { CROWDED_SILENCE } else { SILENCE }, None);
        let stalled = self.fetchable.iter().copied().find(|&peer| {
            !self.transport.has_frame(peer) && {
                let now = *now.get_or_insert_with(Instant::now);
                now - *self.links[peer.index()].due[0].silent_since.get_or_insert(now) >= silence
            }
        });
        stalled.map(|peer| self.fetch_piece(peer)).is_some()
    }

    fn fetch_piece(&mut self, peer: Peer) {
        let due = &mut self.links[peer.index()].due[0];
        let request = &self.requests[due.id];
        let start = ((due.end - 1) / PIECE * PIECE).max(request.moved);
        let (from, len) = (due.address.expect("it is fetchable") + start, due.end - start);
        // SAFETY: the span is writable while the request is pending, and the vector has room for `len` bytes.
        let fetched = unsafe {
            match request.span.as_plain() {
                Some(into) => self.transport.read_from(peer, from, into.add(start), len),
                None => {
                    let mut piece = Vec::with_capacity(len);
                    let read = self.transport.read_from(peer, from, piece.as_mut_ptr(), len);
                    read.then(|| request.span.write(start, piece.as_ptr(), len)).is_some()
                }
            }
        };
        if !fetched {
            due.address = None;
            self.watch(peer);
        } else if start > request.moved {
            due.end = start;
        } else {
            // The sender is still away, so the next transfer need not wait out the silence again.
            let silent_since = due.silent_since;
            self.finish_due(peer);
            if let Some(next) = self.links[peer.index()].due.front_mut() {
                next.silent_since = silent_since;
            }
        }
    }
}
