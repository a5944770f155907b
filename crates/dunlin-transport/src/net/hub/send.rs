//! Queueing and writing.

use super::{Hub, State, known};
use crate::net::frame::{Kind, PREFIX, Prefix};
use crate::net::inflow::{Arrived, Fetch};
use crate::net::outflow::Loan;
use crate::net::wire::Wire;
use crate::{Header, Peer};
use std::io::IoSlice;
use std::time::Instant;

/// A batch goes when it is this long, which the kernel still handles as two packets.
const BATCH: usize = 120 << 10;

impl<W: Wire + ?Sized> Hub<W> {
    /// Sends a frame, at once if it is `urgent` or the first of a burst.
    pub fn send(&mut self, peer: Peer, header: Header, payload: &[u8], urgent: bool) {
        self.stream(peer);
        let stream = known(&mut self.streams, peer);
        stream.unheard += PREFIX + payload.len();
        let may_wait = stream.burst.may_wait(self.watch.polls, stream.batched, Instant::now);
        let waits = may_wait && !urgent && stream.outflow.backlog() + payload.len() < BATCH;
        if waits {
            stream.outflow.borrow_memory(&mut self.spare_queue);
        }
        stream.outflow.push_before(Prefix { kind: Kind::FRAME, len: payload.len() as u32, header }, payload.as_ptr());
        if waits {
            stream.outflow.extend(payload);
            if !std::mem::replace(&mut stream.batched, true) {
                self.batched.push(peer);
                self.watch.set();
            }
        } else {
            self.flush_with(peer, payload);
            known(&mut self.streams, peer).burst.note_write(self.watch.polls, Instant::now());
        }
    }

    pub fn backlog(&self, peer: Peer) -> usize {
        self.streams[peer.index()].as_ref().map_or(0, |stream| stream.outflow.backlog())
    }

    pub(super) fn say(&mut self, peer: Peer, prefix: Prefix) {
        self.stream(peer).outflow.push(prefix);
        self.flush(peer);
    }

    pub fn lend(&mut self, peer: Peer, number: u64, loan: Loan) {
        self.stream(peer).outflow.loans.insert(number, loan);
        self.note_unfinished(peer);
    }

    pub fn recall(&mut self, peer: Peer, number: u64) {
        self.stream(peer).outflow.loans.remove(&number);
    }

    pub fn fetch(&mut self, peer: Peer, number: u64, fetch: Fetch) {
        let request = [number, fetch.left as u64, fetch.piece() as u64];
        self.stream(peer).inflow.fetches.push_back(fetch);
        self.say(peer, Prefix::bare(Kind::FETCH, request));
    }

    /// Peers hear at once of pressure that has gone, but of new pressure only when they next send something.
    pub fn set_pressure(&mut self, pressure: u32) {
        self.pressure = pressure;
        for peer in self.known.clone() {
            if known(&mut self.streams, peer).told_pressure & !pressure != 0 {
                self.tell_pressure(peer);
            }
        }
    }

    pub(super) fn tell_pressure(&mut self, peer: Peer) {
        let told = &mut known(&mut self.streams, peer).told_pressure;
        if std::mem::replace(told, self.pressure) != self.pressure && !self.closing {
            self.say(peer, Prefix::bare(Kind::PRESSURE, [self.pressure.into(), 0, 0]));
        }
    }

    pub(super) fn flush(&mut self, peer: Peer) {
        self.flush_with(peer, &[]);
    }

    /// Writes what is due and then `last`, of which it copies only what the wire does not take.
    fn flush_with(&mut self, peer: Peer, mut last: &[u8]) {
        loop {
            let stream = known(&mut self.streams, peer);
            if stream.state != State::Open || stream.outflow.is_empty() {
                stream.outflow.extend(last);
                stream.outflow.return_memory(&mut self.spare_queue);
                return self.note_unfinished(peer);
            }
            let [copied, lent] = stream.outflow.pending();
            let direct = if stream.outflow.is_serving() { &[] } else { last };
            let (due, parts) = (copied.len() + lent.len(), [copied, lent, IoSlice::new(direct)]);
            let written = match self.wire.write(peer, &parts) {
                Ok(written) => written,
                Err(cause) => return self.end(peer, &cause),
            };
            stream.written += written as u64;
            if written < due + direct.len() {
                stream.state = State::Choked;
            }
            last = &last[written.saturating_sub(due)..];
            if let Some(header) = stream.outflow.advance(written.min(due)) {
                stream.inflow.frames.push_back(Arrived::bare(header));
                self.note_arrival(peer);
            }
        }
    }

    pub fn flush_batches(&mut self) {
        while let Some(peer) = self.batched.pop() {
            known(&mut self.streams, peer).batched = false;
            self.flush(peer);
        }
    }

    /// Like `flush_batches`, for the helper.
    pub fn flush_left_batches(&mut self) {
        for &peer in &self.batched {
            known(&mut self.streams, peer).burst.note_unsent(Instant::now());
        }
        self.flush_batches();
    }
}
