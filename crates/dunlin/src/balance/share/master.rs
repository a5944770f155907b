//! A master that hands out chunks and works too.
//!
//! It answers only between its own items. So it tells workers how long those take, and they ask that much ahead.

use super::{End, Pace, Stock};
use crate::balance::parcel::Words;
use crate::balance::post::{Letter, Note, Post};
use crate::error::Inner;

/// Nanoseconds that a request and its answer take when the master's items are short.
const ROUND_TRIP: f64 = 150e3;
/// What each rank adds to that, so that the master of many is not swamped.
const PER_RANK: f64 = 4e3;
/// An adaptive schedule's first chunk, which only measures, is this many times shorter than factoring's.
const PROBE: f64 = 16.0;
/// A rank that has met only cheap items seems very fast. One that really is just asks more often.
const MOST_WEIGHT: f64 = 1.5;

/// How long a chunk is, of R items that are left for p ranks.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Chunks {
    /// R / p.
    Guided,
    /// R / 2p, worked out once for every p chunks.
    Factoring,
    /// R / 2p, times the worker's rate over the mean, up to [`MOST_WEIGHT`].
    Weighted,
    /// What keeps the worker busy for two round trips, and at most R / 2p. A worker gives back any more that it has.
    Timed,
}

/// How many items that take `item` nanoseconds fill two round trips.
fn timed(delay: f64, item: f64) -> usize {
    if item == 0.0 { 1 } else { (2.0 * delay / item).ceil() as usize }
}

/// How many items a rank should hold: none while it is `busy` with one that has turned out to be long.
fn wanted(delay: f64, pace: &Pace, busy: bool) -> usize {
    if busy && pace.started.elapsed().as_nanos() as f64 > 2.0 * delay { 0 } else { timed(delay, pace.item) }
}

struct Request {
    rank: usize,
    idle: bool,
}

pub struct Master<S> {
    pub queue: S,
    chunks: Chunks,
    rank: usize,
    requests: Vec<Request>,
    /// Each rank's nanoseconds for an item, or 0.
    item_times: Vec<f64>,
    /// How many of those are known, and the sum of their inverses.
    rates: (usize, f64),
    /// Factoring's chunk, and how many more times it is given.
    batch: (usize, usize),
    /// How much of the master's own stock came from the queue.
    granted: usize,
}

impl<S: Stock> Master<S> {
    pub fn new(queue: S, chunks: Chunks, rank: usize, ranks: usize) -> Self {
        let requests = (0..ranks).filter(|&other| other != rank).map(|rank| Request { rank, idle: true }).collect();
        Self { queue, chunks, rank, requests, item_times: vec![0.0; ranks], rates: (0, 0.0), batch: (0, 0), granted: 0 }
    }

    pub fn take(&mut self, source: usize, letter: Letter<u8>) {
        match letter {
            Letter::Items(work, _) => self.queue.put(work, End::Near),
            Letter::Note(Note::Ask, [item_time, idle]) => {
                self.note_time(source, f64::from_bits(item_time));
                self.requests.push(Request { rank: source, idle: idle != 0 });
            }
            Letter::Note(..) => self.requests.iter_mut().for_each(|request| request.idle |= request.rank == source),
        }
    }

    pub fn deal(&mut self, post: &mut Post<u8>, stock: &mut S, kept: usize, busy: bool, pace: &Pace) -> Inner<()> {
        let ranks = self.item_times.len();
        let delay = ROUND_TRIP + PER_RANK * ranks as f64;
        if let Some(count) = surplus(self.chunks, stock.len(), kept, &mut self.granted, wanted(delay, pace, busy)) {
            self.queue.put(stock.give(count, End::Far), End::Near);
        }
        // The last items go only to ranks that can start them at once.
        for (idle, least) in [(true, 1), (false, ranks)] {
            let (mut requests, delay) = (std::mem::take(&mut self.requests), delay + pace.item);
            let mut due = requests.extract_if(.., |request| request.idle == idle);
            while self.queue.len() >= least
                && let Some(request) = due.next()
            {
                let mut work = self.chunk(request.rank, delay);
                work.push_word(delay.to_bits());
                post.send(request.rank, work)?;
            }
            drop(due);
            self.requests = requests;
        }
        if stock.len() == 0 && !busy && self.queue.len() > 0 {
            self.note_time(self.rank, pace.item);
            stock.put(self.chunk(self.rank, delay), End::Far);
            self.granted = stock.len();
        }
        Ok(())
    }

    fn note_time(&mut self, rank: usize, item_time: f64) {
        if item_time > 0.0 {
            let (known, sum) = self.rates;
            self.rates = match std::mem::replace(&mut self.item_times[rank], item_time) {
                0.0 => (known + 1, sum + item_time.recip()),
                old => (known, sum + item_time.recip() - old.recip()),
            };
        }
    }

    fn chunk(&mut self, rank: usize, delay: f64) -> Vec<u8> {
        let (left, ranks, item_time) = (self.queue.len(), self.item_times.len(), self.item_times[rank]);
        let half_share = left.div_ceil(2 * ranks);
        let count = match self.chunks {
            Chunks::Guided => left.div_ceil(ranks),
            Chunks::Factoring => {
                let (count, times) = if self.batch.1 == 0 { (half_share, ranks) } else { self.batch };
                self.batch = (count, times - 1);
                count
            }
            Chunks::Weighted => {
                let weight =
                    if item_time == 0.0 { PROBE.recip() } else { self.rates.0 as f64 / self.rates.1 / item_time };
                (weight.min(MOST_WEIGHT) * half_share as f64).round() as usize
            }
            Chunks::Timed => timed(delay, item_time).min(half_share),
        };
        self.queue.give(count.clamp(1, left), End::Near)
    }
}

/// How many of the `held` items go back to the queue: those beyond what was granted, or far beyond what is wanted.
fn surplus(chunks: Chunks, held: usize, kept: usize, granted: &mut usize, wanted: usize) -> Option<usize> {
    *granted = held.min(*granted).min(wanted.saturating_mul(2));
    Some(held - kept.max(*granted)).filter(|&count| count > 0 && chunks == Chunks::Timed)
}

pub struct Worker {
    master: usize,
    chunks: Chunks,
    /// Whether the master holds a request, and if so whether it knows that this rank is idle.
    asked: Option<bool>,
    /// Nanoseconds until the master answers.
    delay: f64,
    granted: usize,
}

impl Worker {
    pub fn new(master: usize, chunks: Chunks) -> Self {
        Self { master, chunks, asked: Some(true), delay: 0.0, granted: 0 }
    }

    pub fn take(&mut self, letter: Letter<u8>, stock: &mut impl Stock) {
        if let Letter::Items(mut work, _) = letter {
            let held = stock.len();
            (self.delay, self.asked) = (f64::from_bits(work.pop_word()), None);
            stock.put(work, End::Far);
            self.granted += stock.len() - held;
        }
    }

    pub fn deal(
        &mut self,
        post: &mut Post<u8>,
        stock: &mut impl Stock,
        kept: usize,
        busy: bool,
        pace: &Pace,
    ) -> Inner<()> {
        if let Some(count) = surplus(self.chunks, stock.len(), kept, &mut self.granted, wanted(self.delay, pace, busy))
        {
            post.send(self.master, stock.give(count, End::Far))?;
        }
        let idle = stock.len() == 0 && !busy;
        let runs_low = !busy && pace.item > 0.0 && (stock.len() - kept) as f64 * pace.item <= self.delay;
        match self.asked {
            None if idle || runs_low => post.note(self.master, Note::Ask, [pace.item.to_bits(), idle.into()])?,
            Some(false) if idle => post.note(self.master, Note::Idle, [0; 2])?,
            _ => return Ok(()),
        }
        self.asked = Some(idle);
        Ok(())
    }
}
