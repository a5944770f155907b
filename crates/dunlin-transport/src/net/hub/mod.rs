//! The streams to all remote peers, which the rank and its helper thread share under one lock.

mod guests;
mod receive;
mod send;

use super::burst::Burst;
use super::frame::{Kind, Prefix};
use super::inflow::{Inflow, Spares};
use super::outflow::Outflow;
use super::watch::{TICK, Watch};
use super::wire::{Event, Failure, Wire};
use crate::Peer;
use std::collections::VecDeque;
use std::time::{Duration, Instant};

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
    /// Bytes sent since the peer was last read.
    unheard: usize,
    /// All the bytes that the wire has taken, and given.
    written: u64,
    read: u64,
    /// It is in the hub's list of the same name.
    batched: bool,
    unfinished: bool,
    arrived: bool,
    pub pressure: u32,
    told_pressure: u32,
    heard_goodbye: bool,
    has_ever_left: bool,
}

impl Stream {
    fn has_work(&self) -> bool {
        matches!(self.state, State::Open | State::Choked)
            && !(self.outflow.is_empty() && self.outflow.loans.is_empty() && self.inflow.fetches.is_empty())
    }
}

pub struct Hub<W: ?Sized> {
    streams: Vec<Option<Box<Stream>>>,
    /// In the job. Later peers are guests.
    ranks: usize,
    /// Guests whose streams have ended, for the rank to take.
    pub hung_up: Vec<Peer>,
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
            ranks,
            hung_up: Vec::new(),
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
            unheard: 0,
            written: 0,
            read: 0,
            batched: false,
            unfinished: false,
            arrived: false,
            pressure: 0,
            told_pressure: 0,
            heard_goodbye: false,
            has_ever_left: false,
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

    #[cold]
    fn end(&mut self, peer: Peer, cause: &dyn std::error::Error) {
        if self.is_guest(peer) {
            return self.hang_up(peer);
        }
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

    /// The bytes written to and read from each of the job's ranks, unless some wait to be written or taken.
    pub fn traffic(&self) -> Option<Vec<(Peer, u64, u64)>> {
        let streams = self.known.iter().filter_map(|&peer| Some((peer, self.streams[peer.index()].as_ref()?)));
        let counts = streams.filter(|(peer, _)| peer.index() < self.ranks).map(|(peer, stream)| {
            let is_idle = stream.outflow.is_empty() && stream.inflow.frames.is_empty() && !stream.arrived;
            is_idle.then_some((peer, stream.written, stream.read))
        });
        counts.collect()
    }

    /// Whether every peer that this rank has addressed knows of it, and so will say goodbye.
    pub fn has_met_all(&self) -> bool {
        self.all_known(|peer, stream| stream.state != State::Dialing && self.wire.has_met(peer))
    }

    /// Says goodbye to all peers, or takes it back.
    pub fn set_closing(&mut self, closing: bool) {
        if std::mem::replace(&mut self.closing, closing) != closing {
            for peer in self.known.clone() {
                self.say(peer, Prefix::bare(Kind::GOODBYE, [u64::from(!closing), 0, 0]));
            }
        }
    }

    /// Whether all has been sent and, if it must be `mutual`, each peer has at some time said goodbye too.
    pub fn has_taken_leave(&self, mutual: bool) -> bool {
        self.all_known(|_, it| it.state == State::Ended || it.outflow.is_empty() && (it.has_ever_left || !mutual))
    }

    /// Whether all has been sent and nothing more will come, so that closing can lose nothing.
    pub fn is_finished(&self) -> bool {
        self.all_known(|_, stream| stream.state == State::Ended || stream.heard_goodbye && stream.outflow.is_empty())
    }
}
