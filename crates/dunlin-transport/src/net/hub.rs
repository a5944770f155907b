//! The streams to all remote peers, which the rank and its helper thread share under one lock.

use super::burst::Burst;
use super::frame::{Garbage, Kind, Prefix};
use super::inflow::{Arrived, Fetch, Inflow, Notice, Spares};
use super::outflow::{Loan, Outflow};
use super::watch::{TICK, Watch};
use super::wire::{Event, Failure, Wire};
use crate::{Header, Peer};
use std::collections::VecDeque;
use std::io::IoSlice;
use std::time::{Duration, Instant};

/// A batch goes when it is this long, which the kernel still handles as two packets.
const BATCH: usize = 120 << 10;
/// Reads from one peer that may bring no whole frame before others get a turn.
const READS: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Dialing,
    Open,
    /// Open, but the wire has no room.
    Choked,
    Ended,
}

pub struct Stream {
    pub inflow: Inflow,
    outflow: Outflow,
    state: State,
    burst: Burst,
    /// It is in the hub's list of the same name.
    batched: bool,
    unfinished: bool,
    arrived: bool,
    pub pressure: u32,
    told_pressure: u32,
    heard_goodbye: bool,
}

impl Stream {
    fn has_work(&self) -> bool {
        matches!(self.state, State::Open | State::Choked)
            && !(self.outflow.is_empty() && self.outflow.loans.is_empty() && self.inflow.fetches.is_empty())
    }
}

pub struct Hub<W: ?Sized> {
    streams: Box<[Option<Box<Stream>>]>,
    /// The peers that have a stream.
    known: Vec<Peer>,
    /// Peers for the helper to connect to.
    pub dials: Vec<Peer>,
    batched: Vec<Peer>,
    /// Peers whose streams may need the helper, should the rank leave MPI.
    unfinished: Vec<Peer>,
    /// Peers with frames or a new pressure for the rank.
    arrived: VecDeque<Peer>,
    readable: VecDeque<Peer>,
    events: Vec<Event>,
    spares: Spares,
    spare_queue: Vec<u8>,
    pressure: u32,
    pub watch: Watch,
    closing: bool,
    /// The first thing that went wrong, and when, for the helper to report.
    pub failure: Option<(Failure, Instant)>,
    pub wire: W,
}

impl<W> Hub<W> {
    pub fn new(wire: W, ranks: usize, watch: Watch) -> Self {
        Self {
            streams: std::iter::repeat_with(|| None).take(ranks).collect(),
            known: Vec::new(),
            dials: Vec::new(),
            batched: Vec::new(),
            unfinished: Vec::new(),
            arrived: VecDeque::new(),
            readable: VecDeque::new(),
            events: Vec::new(),
            spares: Spares::default(),
            spare_queue: Vec::new(),
            pressure: 0,
            watch,
            closing: false,
            failure: None,
            wire,
        }
    }
}

/// The stream of a known peer. It borrows only the table, and so leaves the wire free.
fn known(streams: &mut [Option<Box<Stream>>], peer: Peer) -> &mut Stream {
    streams[peer.index()].as_mut().expect("the peer is known")
}

impl<W: Wire + ?Sized> Hub<W> {
    /// The stream to `peer`, which is dialled if it is new.
    pub fn stream(&mut self, peer: Peer) -> &mut Stream {
        if self.streams[peer.index()].is_none() {
            self.add(peer);
            self.dials.push(peer);
            self.watch.restart(Duration::ZERO);
        }
        known(&mut self.streams, peer)
    }

    #[cold]
    fn add(&mut self, peer: Peer) {
        self.known.push(peer);
        self.streams[peer.index()] = Some(Box::new(Stream {
            inflow: Inflow::default(),
            outflow: Outflow::default(),
            state: State::Dialing,
            burst: Burst::default(),
            batched: false,
            unfinished: false,
            arrived: false,
            pressure: 0,
            told_pressure: 0,
            heard_goodbye: false,
        }));
        self.tell_pressure(peer);
        if self.closing {
            self.say(peer, Prefix::bare(Kind::GOODBYE, [0; 3]));
        }
    }

    /// Notes that the wire has adopted `peer`.
    pub fn open(&mut self, peer: Peer) {
        if self.streams[peer.index()].is_none() {
            self.add(peer);
        }
        known(&mut self.streams, peer).state = State::Open;
        self.flush(peer);
    }

    /// Sends a frame, at once if it is `urgent` or the first of a burst. Returns the bytes that now wait for the peer.
    pub fn send(&mut self, peer: Peer, header: Header, payload: &[u8], urgent: bool) -> usize {
        self.stream(peer);
        let stream = known(&mut self.streams, peer);
        let may_wait = stream.burst.may_wait(self.watch.polls, stream.batched, Instant::now);
        let waits = may_wait && !urgent && stream.outflow.backlog() + payload.len() < BATCH;
        if waits {
            stream.outflow.borrow_memory(&mut self.spare_queue);
        }
        stream.outflow.push(Prefix { kind: Kind::FRAME, len: payload.len() as u32, header });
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
        self.backlog(peer)
    }

    pub fn backlog(&self, peer: Peer) -> usize {
        self.streams[peer.index()].as_ref().map_or(0, |stream| stream.outflow.backlog())
    }

    fn say(&mut self, peer: Peer, prefix: Prefix) {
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

    fn tell_pressure(&mut self, peer: Peer) {
        let told = &mut known(&mut self.streams, peer).told_pressure;
        if std::mem::replace(told, self.pressure) != self.pressure && !self.closing {
            self.say(peer, Prefix::bare(Kind::PRESSURE, [self.pressure.into(), 0, 0]));
        }
    }

    fn flush(&mut self, peer: Peer) {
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

    fn note_unfinished(&mut self, peer: Peer) {
        let stream = known(&mut self.streams, peer);
        let has_work = stream.has_work();
        if has_work && !std::mem::replace(&mut stream.unfinished, true) {
            self.unfinished.push(peer);
        }
        if !self.watch.is_set() && (has_work || self.wire.is_busy()) {
            self.watch.set();
        }
    }

    /// Whether anything would be held up if nobody polled.
    pub fn has_work(&mut self) -> bool {
        self.unfinished.retain(|&peer| {
            let stream = known(&mut self.streams, peer);
            stream.unfinished = stream.has_work();
            stream.unfinished
        });
        !self.unfinished.is_empty() || self.wire.is_busy()
    }

    /// For a rank that has found nothing to do: tells the helper that it is still here.
    pub fn put_off_helper(&mut self) {
        if self.watch.is_half_over() && self.dials.is_empty() {
            if self.has_work() { self.watch.restart(TICK) } else { self.watch.stop() }
        }
    }

    fn note_arrival(&mut self, peer: Peer) {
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
            let len = match self.wire.read(peer, &mut stream.inflow.room(&mut self.spares)) {
                Ok(0) => break,
                Ok(len) => len,
                Err(cause) => {
                    self.end(peer, &cause);
                    break;
                }
            };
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
                Notice::Goodbye => stream.heard_goodbye = true,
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

    #[cold]
    fn end(&mut self, peer: Peer, cause: &dyn std::error::Error) {
        self.wire.forget(peer);
        let stream = self.stream(peer);
        stream.state = State::Ended;
        if !stream.heard_goodbye {
            self.fail(Failure::Lost(peer, cause.to_string()));
        }
    }

    fn fail(&mut self, failure: Failure) {
        if !self.closing {
            self.failure.get_or_insert((failure, Instant::now()));
        }
    }

    fn all_known(&self, test: impl Fn(Peer, &Stream) -> bool) -> bool {
        self.known.iter().all(|&peer| self.streams[peer.index()].as_ref().is_some_and(|stream| test(peer, stream)))
    }

    /// Whether every peer that this rank has addressed knows of it, and so will say goodbye.
    pub fn has_met_all(&self) -> bool {
        self.all_known(|peer, stream| stream.state != State::Dialing && self.wire.has_met(peer))
    }

    pub fn say_goodbye(&mut self) {
        self.closing = true;
        for peer in self.known.clone() {
            self.say(peer, Prefix::bare(Kind::GOODBYE, [0; 3]));
        }
    }

    /// Whether all has been sent and nothing more will come, so that closing can lose nothing.
    pub fn is_finished(&self) -> bool {
        self.all_known(|_, stream| stream.state == State::Ended || stream.heard_goodbye && stream.outflow.is_empty())
    }
}
