//! What a tool can learn of the engine, and change in it. Nothing is counted on the paths of expected short messages.

mod settings;

pub(crate) use settings::fix_settings;
pub use settings::{change_setting, settings};

use crate::protocol::{Class, Route};
use crate::{CommId, Engine, Result, inspect};
use dunlin_job::Settings;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// The most events that wait for the end of a call. Later ones are counted as dropped.
const MAX_EVENTS: usize = 4096;

/// A bit for each [`EventKind`] that is recorded.
static WATCHED: AtomicU8 = AtomicU8::new(0);
static LISTENER: OnceLock<fn()> = OnceLock::new();

/// Something that can be read at any moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gauge {
    UnexpectedMessages,
    UnexpectedBytes,
    UnexpectedArrivals,
    PostedReceives,
    ReceivesEverPosted,
    Offers,
    OfferedBytes,
    BackloggedPeers,
    Requests,
    Communicators,
    Collectives(CommId),
    Sleeps,
    NanosecondsAsleep,
    /// 0 for none, 1 for TCP and 2 for libfabric.
    Network,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EventKind {
    /// A program's message has come before its receive: its source, tag and bytes.
    Unexpected,
    /// A program's message has to wait for its receive: the receiving process, the tag and the bytes.
    Offered,
    /// The rank has woken: the nanoseconds that it slept.
    Slept,
}

impl EventKind {
    pub const ALL: [Self; 3] = [Self::Unexpected, Self::Offered, Self::Slept];
}

#[derive(Clone, Copy, Debug)]
pub struct Event {
    pub kind: EventKind,
    pub time: Instant,
    pub values: [i64; 3],
}

/// The events since they were last taken, and how many of each kind were dropped.
#[derive(Default)]
pub struct Events {
    pub recorded: Vec<Event>,
    pub dropped: [u64; EventKind::ALL.len()],
}

#[derive(Default)]
pub(crate) struct Observations {
    offers: u64,
    offered_bytes: u64,
    sleeps: u64,
    asleep: Duration,
    events: Events,
}

impl Observations {
    pub fn has_events(&self) -> bool {
        !self.events.recorded.is_empty()
    }

    #[inline(always)]
    pub fn record(&mut self, kind: EventKind, values: impl FnOnce() -> [i64; 3]) {
        if WATCHED.load(Relaxed) >> kind as u8 & 1 == 1 {
            self.keep(kind, values());
        }
    }

    #[cold]
    fn keep(&mut self, kind: EventKind, values: [i64; 3]) {
        match self.events.recorded.len() {
            MAX_EVENTS.. => self.events.dropped[kind as usize] += 1,
            _ => self.events.recorded.push(Event { kind, time: Instant::now(), values }),
        }
    }

    pub fn note_offer(&mut self, route: Route, bytes: usize) {
        if Class::of(route.key.channel) == Class::Program {
            self.offers += 1;
            self.offered_bytes += bytes as u64;
            self.record(EventKind::Offered, || [route.peer.0.into(), route.key.tag.into(), bytes as i64]);
        }
    }

    pub fn note_sleep(&mut self, length: Duration) {
        self.sleeps += 1;
        self.asleep += length;
        self.record(EventKind::Slept, || [length.as_nanos() as i64, 0, 0]);
    }
}

/// Records events of these kinds, and no others. `listener` is called without the lock at the end of a call that left
/// some.
pub fn watch(kinds: impl Iterator<Item = EventKind>, listener: fn()) {
    LISTENER.get_or_init(|| listener);
    WATCHED.store(kinds.fold(0, |bits, kind| bits | 1 << kind as u8), Relaxed);
    // This takes away the lock's bias, whose holder would not look for events.
    inspect(|_| ());
}

pub(crate) fn is_watched() -> bool {
    WATCHED.load(Relaxed) != 0
}

pub(crate) fn notify() {
    if let Some(listener) = LISTENER.get() {
        listener();
    }
}

impl Engine {
    pub fn read(&self, gauge: Gauge) -> Result<u64> {
        let (held, seen) = (self.holdings.of_program(), &self.observations);
        Ok(match gauge {
            Gauge::UnexpectedMessages => held.messages as u64,
            Gauge::UnexpectedBytes => held.bytes as u64,
            Gauge::UnexpectedArrivals => held.arrivals,
            Gauge::PostedReceives => self.posted.len() as u64,
            Gauge::ReceivesEverPosted => self.posted.total(),
            Gauge::Offers => seen.offers,
            Gauge::OfferedBytes => seen.offered_bytes,
            Gauge::BackloggedPeers => self.backlog.len() as u64,
            // One request stands for all finished sends.
            Gauge::Requests => self.requests.iter().count() as u64 - 1,
            Gauge::Communicators => self.comms.iter().filter(|(_, comm)| !comm.freed).count() as u64,
            Gauge::Collectives(id) => self.comm(id)?.sequences.iter().map(|lane| u64::from(lane.count)).sum(),
            Gauge::Sleeps => seen.sleeps,
            Gauge::NanosecondsAsleep => seen.asleep.as_nanos() as u64,
            Gauge::Network => self.transport.medium().map_or(0, |medium| medium as u64),
        })
    }

    /// The most unexpected messages that were held at once, since this was last asked.
    pub fn take_unexpected_peak(&mut self) -> u64 {
        self.holdings.take_peak() as u64
    }

    pub fn take_events(&mut self) -> Events {
        std::mem::take(&mut self.observations.events)
    }

    /// Follows the settings that can change in a running job.
    fn retune(&mut self, settings: &Settings) -> Result<()> {
        self.collectives.retune(settings)?;
        self.set_eager_budget(settings.eager_budget);
        self.cross_memory = settings.cross_memory;
        Ok(())
    }
}
