//! Runs every rank's real schedule with no I/O: [`check`] proves it right, and [`time`] says how long it takes.

mod case;
mod check;
mod expect;
mod memory;
mod timing;

pub use case::{Case, Sizes};
pub use check::{Fault, check, check_schedules};
pub use timing::{Timing, time};

use crate::{Area, Place, Schedule, Step};
use foldhash::HashMap;
use std::collections::VecDeque;

pub const MAX_RANKS: usize = 4096;

/// The most steps that a case's schedules may hold in all, which take about 300 MB.
pub const MAX_STEPS: usize = 1 << 22;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("there are too many ranks or steps to simulate")]
pub struct TooLarge;

/// A position in a schedule, with repeats unrolled and each pass's final wait spelled out.
#[derive(Clone, Copy)]
struct Cursor<'a> {
    schedule: &'a Schedule,
    phase: usize,
    pass: usize,
    step: usize,
}

impl<'a> Cursor<'a> {
    fn new(schedule: &'a Schedule) -> Self {
        Self { schedule, phase: 0, pass: 0, step: 0 }
    }

    fn current(&self) -> Option<&'a Step> {
        Some(self.schedule.phases.get(self.phase)?.steps.get(self.step).unwrap_or(&Step::Wait))
    }

    fn advance(&mut self) {
        let phase = &self.schedule.phases[self.phase];
        (self.phase, self.pass, self.step) = match () {
            () if self.step < phase.steps.len() => (self.phase, self.pass, self.step + 1),
            () if self.pass + 1 < phase.repeats => (self.phase, self.pass + 1, 0),
            () => (self.phase + 1, 0, 0),
        };
    }

    /// Where `place` is in the current pass.
    fn resolve(&self, place: Place) -> Place {
        if place.area == Area::Scratch { place } else { place.at(self.pass * self.schedule.phases[self.phase].stride) }
    }
}

/// The messages that each rank has yet to receive, in order, by sender.
struct Mail<T>(Vec<HashMap<u32, VecDeque<T>>>);

impl<T> Mail<T> {
    fn new(ranks: usize) -> Self {
        Self((0..ranks).map(|_| HashMap::default()).collect())
    }

    fn post(&mut self, from: usize, to: usize, message: T) {
        self.0[to].entry(from as u32).or_insert_with(|| VecDeque::with_capacity(1)).push_back(message);
    }

    fn take_if(&mut self, from: usize, to: usize, ready: impl FnOnce(&T) -> bool) -> Option<T> {
        let queue = self.0[to].get_mut(&(from as u32))?;
        let message = queue.pop_front_if(|message| ready(message));
        if queue.is_empty() {
            self.0[to].remove(&(from as u32));
        }
        message
    }
}

/// The readers of a send or a publish.
fn readers(step: &Step) -> &[u32] {
    match step {
        Step::Send { to, .. } => std::slice::from_ref(to),
        Step::Publish { to, .. } => to,
        _ => &[],
    }
}
