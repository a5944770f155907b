//! The cost of one round of messages.

use super::Model;
use crate::MAX_PUBLISH;
use std::iter::Sum;
use std::ops::{Add, Mul};

/// The part of the receiving that is still to do when a busy link falls idle, as seen in the simulator: in an
/// exchange, and in a fan.
const BACKLOG: [f64; 2] = [0.7, 0.35];

/// Nanoseconds.
#[derive(Clone, Copy, Default)]
pub(crate) struct Cost {
    /// From start to end.
    pub time: f64,
    /// For which the busiest processor works.
    pub work: f64,
    /// For which the busiest link is taken.
    pub link: f64,
}

impl Cost {
    /// The cost of `passes` that follow each other down a pipeline.
    pub fn pipelined(self, passes: f64) -> Self {
        Self { time: self.time + (passes - 1.0) * self.work.max(self.link), ..self * passes }
    }
}

impl Add for Cost {
    type Output = Self;
    fn add(self, next: Self) -> Self {
        Self { time: self.time + next.time, work: self.work + next.work, link: self.link + next.link }
    }
}

impl Mul<f64> for Cost {
    type Output = Self;
    fn mul(self, times: f64) -> Self {
        Self { time: self.time * times, work: self.work * times, link: self.link * times }
    }
}

impl Sum for Cost {
    fn sum<I: Iterator<Item = Self>>(costs: I) -> Self {
        costs.fold(Self::default(), Add::add)
    }
}

/// A round in which each of `ranks` deals with `near` messages on its node and `far` ones off it, all of `bytes`.
#[derive(Clone, Copy)]
pub(crate) struct Hop<'a> {
    pub model: &'a Model<'a>,
    pub ranks: f64,
    pub near: f64,
    pub far: f64,
    /// How many ranks send their `far` messages over one link.
    pub sharing: f64,
    pub bytes: f64,
}

/// Processor time on one side of a hop: how many ranks, and how long each.
type Effort = (f64, f64);

impl Hop<'_> {
    /// Each rank sends and receives that many messages.
    pub fn exchange(self) -> Cost {
        self.both_ways(self.each_message())
    }

    /// The same, where a rank sends the same bytes to all.
    pub fn exchange_published(self) -> Cost {
        self.both_ways(self.one_copy())
    }

    /// Each rank receives from that many others; or, which costs the same, sends them different bytes.
    pub fn fan(self) -> Cost {
        self.one_way(self.each_message())
    }

    /// Each rank sends the same bytes to that many others.
    pub fn publish(self) -> Cost {
        self.one_way(self.one_copy())
    }

    fn overhead(self, far: bool) -> f64 {
        self.model.figures.overhead(far, self.model.crowded())
    }

    fn copy(self) -> f64 {
        self.model.figures.copy(self.bytes)
    }

    fn one_message(self) -> f64 {
        self.overhead(self.far > 0.0) + self.copy()
    }

    fn each_message(self) -> f64 {
        self.near * (self.overhead(false) + self.copy()) + self.far * (self.overhead(true) + self.copy())
    }

    fn one_copy(self) -> f64 {
        self.each_message() - (self.near - 1.0).max(0.0) * self.copy()
    }

    fn both_ways(self, send: f64) -> Cost {
        self.cost((self.ranks, send), (self.ranks, self.each_message()), send + self.each_message(), BACKLOG[0])
    }

    fn one_way(self, hub: f64) -> Cost {
        let spokes = (self.ranks * (self.near + self.far), self.one_message());
        self.cost((self.ranks, hub), spokes, hub, BACKLOG[1])
    }

    fn cost(self, one_side: Effort, other_side: Effort, busiest: f64, backlog: f64) -> Cost {
        let (model, figures) = (self.model, self.model.figures);
        if self.near + self.far == 0.0 {
            return Cost::default();
        }
        let far = self.far > 0.0;
        let link = self.far * self.sharing * self.bytes / figures.network_rate;
        if model.crowded() {
            let work = model.spread(one_side.0, one_side.1) + model.spread(other_side.0, other_side.1);
            return Cost { time: model.pass() + figures.latency(far) + work + link, work, link };
        }
        // A long message is read while it is still being written.
        let lead = self.overhead(far) + figures.copy(self.bytes.min(MAX_PUBLISH as f64));
        let wire = if far { self.bytes / figures.network_rate } else { 0.0 };
        let hidden = if far { self.near * (self.overhead(false) + self.copy()) } else { 0.0 };
        let processors = (one_side.1.max(other_side.1) - hidden).max(self.one_message()) + wire;
        // Receives are taken in order, and messages from nodes of several ranks do not arrive in that order.
        let backlog = if self.near > 0.0 { (processors - wire).min(link) * backlog } else { 0.0 };
        let time = lead + figures.latency(far) + processors.max(link + self.one_message().max(backlog));
        Cost { time: time.max(busiest), work: busiest, link }
    }
}
