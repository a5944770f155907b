//! Times schedules with the machine's [`Figures`]. All ranks start together, and sends are buffered.
//!
//! With a core each, ranks run on their own clocks, and a message between nodes queues for its sender's link and then
//! for its receiver's. In a crowded team, time goes in passes of the scheduler: each rank runs until it needs a message
//! that was not sent in an earlier pass, or has filled its pool; and the cores share that work.

use super::{Case, Cursor, Mail, TooLarge, readers};
use crate::{Figures, MAX_PUBLISH, Step, Tuning};
use foldhash::HashMap;
use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// The most messages and other steps to run, with repeats counted: a few seconds' work.
const MAX_EVENTS: usize = 1 << 24;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Timing {
    /// Until the last rank has finished.
    pub nanoseconds: f64,
    /// The longest chain of messages, each sent after the one before had arrived.
    pub steps: usize,
    pub bytes_between_nodes: usize,
}

struct Message {
    /// Infinite until it is known.
    arrives: f64,
    steps: usize,
}

struct Rank<'a> {
    cursor: Cursor<'a>,
    clock: f64,
    steps: usize,
    steps_after_round: usize,
    blocked: bool,
}

/// A message on its way.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Flight {
    message: usize,
    to: usize,
    bytes: usize,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Event {
    Runs(usize),
    /// From this rank.
    Queues(usize, Flight),
    Departs(Flight),
}

struct Run<'a> {
    case: &'a Case,
    figures: &'a Figures,
    ranks: Vec<Rank<'a>>,
    messages: Vec<Message>,
    mail: Mail<usize>,
    /// Sent by the step just taken: when each is ready, and whether it leaves the node.
    sent: Vec<(f64, bool, Flight)>,
    /// When each node's link is next free, outwards (true) and inwards.
    links: HashMap<(u32, bool), f64>,
    bytes_between_nodes: usize,
}

pub fn time(case: &Case, tuning: &Tuning) -> Result<Timing, TooLarge> {
    let schedules = case.schedules(tuning)?;
    let phases = schedules.iter().flat_map(|schedule| &schedule.phases);
    let events =
        phases.map(|phase| phase.repeats * phase.steps.iter().map(|step| readers(step).len().max(1)).sum::<usize>());
    if events.sum::<usize>() > MAX_EVENTS {
        return Err(TooLarge);
    }
    let start =
        |schedule| Rank { cursor: Cursor::new(schedule), clock: 0.0, steps: 0, steps_after_round: 0, blocked: false };
    let mut run = Run {
        case,
        figures: &tuning.figures,
        ranks: schedules.iter().map(start).collect(),
        messages: Vec::new(),
        mail: Mail::new(case.ranks()),
        sent: Vec::new(),
        links: HashMap::default(),
        bytes_between_nodes: 0,
    };
    let nanoseconds = if case.ranks_per_core > 1 { run.in_passes() } else { run.by_events() };
    assert!(run.ranks.iter().all(|rank| rank.cursor.current().is_none()), "the schedules deadlock");
    let steps = run.ranks.iter().map(|rank| rank.steps).max().unwrap_or(0);
    Ok(Timing { nanoseconds, steps, bytes_between_nodes: run.bytes_between_nodes })
}

impl Run<'_> {
    /// Takes the next step of `rank`, if it has one and can.
    fn step(&mut self, rank: usize) -> bool {
        let (case, figures, state) = (self.case, self.figures, &mut self.ranks[rank]);
        let Some(step) = state.cursor.current() else { return false };
        let is_far = |other: usize| case.nodes[other] != case.nodes[rank];
        let overhead = |other| figures.overhead(is_far(other), case.ranks_per_core > 1);
        match *step {
            Step::Send { bytes, .. } | Step::Publish { bytes, .. } => {
                // A long message can be read while it is still being written.
                let (copy, lead) = (figures.copy(bytes as f64), figures.copy(bytes.min(MAX_PUBLISH) as f64));
                let mut shared = false;
                for to in readers(step).iter().map(|&member| case.rank_of(rank, member)) {
                    let (lead, copy) = if shared && !is_far(to) { (0.0, 0.0) } else { (lead, copy) };
                    shared |= !is_far(to) && bytes <= MAX_PUBLISH;
                    let flight = Flight { message: self.messages.len(), to, bytes };
                    self.sent.push((state.clock + overhead(to) + lead, is_far(to), flight));
                    self.messages.push(Message { arrives: f64::INFINITY, steps: state.steps + 1 });
                    self.mail.post(rank, to, flight.message);
                    self.bytes_between_nodes += if is_far(to) { bytes } else { 0 };
                    state.clock += overhead(to) + copy;
                }
            }
            Step::Receive { from, bytes, .. } | Step::ReceiveReduce { from, bytes, .. } => {
                let from = case.rank_of(rank, from);
                let Some(message) =
                    self.mail.take_if(from, rank, |&message| self.messages[message].arrives.is_finite())
                else {
                    state.blocked = true;
                    return false;
                };
                let Message { arrives, steps } = self.messages[message];
                state.clock = state.clock.max(arrives) + overhead(from) + figures.copy(bytes as f64);
                state.steps_after_round = state.steps_after_round.max(steps);
            }
            Step::Copy { bytes, .. } | Step::Reduce { bytes, .. } => {
                state.clock += figures.step_overhead + figures.copy(bytes as f64)
            }
            Step::Wait => state.steps = state.steps_after_round,
        }
        state.cursor.advance();
        true
    }

    /// Queues `bytes` for a link from `ready` on, and returns when they start and finish crossing it.
    fn occupy(&mut self, rank: usize, outwards: bool, ready: f64, bytes: usize) -> (f64, f64) {
        let free = self.links.entry((self.case.nodes[rank], outwards)).or_default();
        let start = free.max(ready);
        *free = start + bytes as f64 / self.figures.network_rate;
        (start, *free)
    }

    fn by_events(&mut self) -> f64 {
        // Times are not negative, so their bits sort as they do.
        let at = |time: f64, event| Reverse((time.to_bits(), event));
        let mut events: BinaryHeap<_> = (0..self.ranks.len()).map(|rank| at(0.0, Event::Runs(rank))).collect();
        let mut landed = Vec::new();
        while let Some(Reverse((time, event))) = events.pop() {
            match event {
                Event::Runs(rank) => {
                    if self.step(rank) {
                        events.push(at(self.ranks[rank].clock, Event::Runs(rank)));
                    }
                    for (ready, far, flight) in std::mem::take(&mut self.sent) {
                        if far {
                            events.push(at(ready, Event::Queues(rank, flight)));
                        } else {
                            landed.push((flight, ready + self.figures.node_latency));
                        }
                    }
                }
                Event::Queues(rank, flight) => {
                    let (start, _) = self.occupy(rank, true, f64::from_bits(time), flight.bytes);
                    events.push(at(start, Event::Departs(flight)));
                }
                Event::Departs(flight) => {
                    let (_, crossed) = self.occupy(flight.to, false, f64::from_bits(time), flight.bytes);
                    landed.push((flight, crossed + self.figures.network_latency));
                }
            }
            for (Flight { message, to, .. }, arrives) in landed.drain(..) {
                self.messages[message].arrives = arrives;
                if std::mem::take(&mut self.ranks[to].blocked) {
                    events.push(at(self.ranks[to].clock, Event::Runs(to)));
                }
            }
        }
        self.ranks.iter().map(|rank| rank.clock).fold(0.0, f64::max)
    }

    fn in_passes(&mut self) -> f64 {
        let crowding = self.case.ranks_per_core as usize;
        let (cores, mut time) = (self.ranks.len().div_ceil(crowding) as f64, 0.0);
        loop {
            let (first_message, mut longest, mut total) = (self.messages.len(), 0.0, 0.0);
            for rank in 0..self.ranks.len() {
                let mut pooled = 0;
                while let Some(step) = self.ranks[rank].cursor.current() {
                    if let Step::Send { bytes, .. } | Step::Publish { bytes, .. } = *step {
                        if pooled >= self.figures.pool_bytes {
                            break;
                        }
                        pooled += bytes;
                    }
                    if !self.step(rank) {
                        break;
                    }
                }
                let work = std::mem::take(&mut self.ranks[rank].clock);
                (longest, total) = (work.max(longest), total + work);
                for (_, _, flight) in std::mem::take(&mut self.sent).into_iter().filter(|&(_, far, _)| far) {
                    self.occupy(rank, true, 0.0, flight.bytes);
                    self.occupy(flight.to, false, 0.0, flight.bytes);
                }
            }
            time += f64::max(longest, total / cores);
            if self.messages.len() == first_message {
                return time;
            }
            time += self.figures.context_switch * crowding as f64 + self.figures.latency(!self.links.is_empty());
            time += self.links.drain().map(|(_, free)| free).fold(0.0, f64::max);
            self.messages[first_message..].iter_mut().for_each(|message| message.arrives = 0.0);
        }
    }
}
