//! Polling and reading.

use super::{Hub, State, known};
use crate::Peer;
use crate::net::frame::Garbage;
use crate::net::inflow::Notice;
use crate::net::wire::{Event, Failure, Wire};

/// Reads from one peer that may bring no whole frame before others get a turn.
const READS: usize = 4;
/// Bytes sent to a peer after which it is read, unless that many of its own are already waiting.
const LISTEN_AFTER: usize = 512 << 10;
const LISTEN_HOARD: usize = 8 << 20;

impl<W: Wire + ?Sized> Hub<W> {
    pub(super) fn note_arrival(&mut self, peer: Peer) {
        if !std::mem::replace(&mut known(&mut self.streams, peer).arrived, true) {
            self.arrived.push_back(peer);
        }
    }

    fn poll_wire(&mut self) {
        let mut events = std::mem::take(&mut self.events);
        self.wire.poll(&mut events);
        for event in events.drain(..) {
            match event {
                Event::Readable(peer) => self.readable.push_back(peer),
                Event::Writable(peer) if self.stream(peer).state == State::Choked => self.open(peer),
                Event::Writable(_) => {}
                Event::Broken(peer, cause) => self.end(peer, &cause),
                Event::Failed(cause) => self.fail(Failure::Local(cause)),
            }
        }
        self.events = events;
    }

    /// Reads from `peer`, and returns how many more bytes are now held for the rank.
    fn read(&mut self, peer: Peer) -> usize {
        let mut held = 0;
        if self.stream(peer).state == State::Ended {
            return 0;
        }
        for _ in 0..READS {
            let stream = known(&mut self.streams, peer);
            stream.unheard = 0;
            let len = match self.wire.read(peer, &mut stream.inflow.room(&mut self.spares)) {
                Ok(0) => break,
                Ok(len) => len,
                Err(cause) => {
                    self.end(peer, &cause);
                    break;
                }
            };
            stream.read += len as u64;
            held += stream.inflow.advance(len);
            if let Err(garbage) = self.parse(peer) {
                self.end(peer, &garbage);
                break;
            }
            if !known(&mut self.streams, peer).inflow.frames.is_empty() {
                self.note_arrival(peer);
                self.tell_pressure(peer);
                break;
            }
        }
        held
    }

    fn parse(&mut self, peer: Peer) -> Result<(), Garbage> {
        while let Some(notice) = known(&mut self.streams, peer).inflow.parse()? {
            let stream = known(&mut self.streams, peer);
            match notice {
                Notice::Request(request) => {
                    stream.outflow.serve(request)?;
                    self.flush(peer);
                }
                Notice::Pressure(pressure) => {
                    stream.pressure = pressure;
                    self.note_arrival(peer);
                }
                Notice::Goodbye => (stream.heard_goodbye, stream.has_ever_left) = (true, true),
                Notice::Return => stream.heard_goodbye = false,
            }
        }
        Ok(())
    }

    /// The next peer with something for the rank, which holds no frames. With a `guess`, only that peer is read.
    pub fn next_arrival(&mut self, guess: Option<Peer>) -> Option<Peer> {
        if self.arrived.is_empty() {
            let is_open = |peer: &Peer| self.streams[peer.index()].as_ref().is_some_and(|it| it.state == State::Open);
            match guess.filter(|peer| is_open(peer) && self.wire.can_read_unpolled()) {
                Some(peer) => self.read_for_rank(peer),
                None if self.readable.is_empty() => self.poll_wire(),
                None => {}
            }
        }
        // One peer at a time, so that one buffer serves them all.
        while self.arrived.is_empty() {
            let peer = self.readable.pop_front()?;
            self.read_for_rank(peer);
        }
        self.arrived.pop_front().inspect(|&peer| known(&mut self.streams, peer).arrived = false)
    }

    fn read_for_rank(&mut self, peer: Peer) {
        self.read(peer);
        self.recycle(peer);
    }

    /// Takes back the buffers of a peer whose frames the rank no longer reads, or lists it again if it has more.
    pub fn recycle(&mut self, peer: Peer) {
        match &mut known(&mut self.streams, peer).inflow {
            inflow if inflow.frames.is_empty() => inflow.recycle(&mut self.spares),
            _ => self.note_arrival(peer),
        }
    }

    pub fn has_arrivals(&self) -> bool {
        !self.arrived.is_empty()
    }

    /// Writes and reads what it can without the rank, and returns how many more bytes are now held for it.
    pub fn work(&mut self) -> usize {
        self.flush_batches();
        self.poll_wire();
        std::mem::take(&mut self.readable).into_iter().map(|peer| self.read(peer)).sum()
    }

    /// A rank that only sends never polls, but has to hear of its peer's pressure. Says whether it used the wire.
    pub fn listen_if_due(&mut self, peer: Peer) -> bool {
        let stream = known(&mut self.streams, peer);
        if stream.unheard < LISTEN_AFTER || stream.inflow.held() > LISTEN_HOARD {
            return false;
        }
        stream.unheard = 0;
        self.readable.clear();
        self.poll_wire();
        if self.readable.contains(&peer) {
            self.read(peer);
        }
        true
    }
}
