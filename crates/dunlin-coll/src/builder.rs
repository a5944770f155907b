//! Writes a schedule step by step. Empty transfers and idle waits are dropped here, so no algorithm tests for them.

use crate::{Area, Member, Phase, Place, Schedule, Side, Step};
use smallvec::SmallVec;

pub(crate) const SEND: Place = Place { area: Area::Send, offset: 0 };
pub(crate) const RECEIVE: Place = Place { area: Area::Receive, offset: 0 };
const SCRATCH: Place = Place { area: Area::Scratch, offset: 0 };

impl Place {
    /// The place `bytes` further on.
    pub const fn at(self, bytes: usize) -> Self {
        Self { area: self.area, offset: self.offset + bytes }
    }
}

/// The part of every block that one pass moves.
#[derive(Clone, Copy)]
pub(crate) struct Window {
    pub offset: usize,
    piece: usize,
}

impl Window {
    /// How many bytes of a block of `size` it covers.
    pub fn of(self, size: usize) -> usize {
        size.saturating_sub(self.offset).min(self.piece)
    }
}

#[derive(Default)]
pub(crate) struct Builder {
    schedule: Schedule,
    steps: Vec<Step>,
    under_way: bool,
    scratch_used: usize,
}

impl Builder {
    pub fn finish(mut self) -> Schedule {
        self.end_phase(1, 0);
        self.schedule
    }

    fn transfer(&mut self, step: Step) {
        self.under_way = true;
        self.steps.push(step);
    }

    fn send_to_each(&mut self, to: impl IntoIterator<Item = usize>, from: Place, bytes: usize) {
        let to: SmallVec<Member, 4> = to.into_iter().map(|rank| rank as Member).collect();
        match to[..] {
            [] => {}
            [to] => self.transfer(Step::Send { to, from, bytes }),
            _ => self.transfer(Step::Publish { to: to.into_boxed_slice(), from, bytes }),
        }
    }

    pub fn send(&mut self, to: usize, from: Place, bytes: usize) {
        if bytes > 0 {
            self.transfer(Step::Send { to: to as Member, from, bytes });
        }
    }

    pub fn publish(&mut self, to: impl IntoIterator<Item = usize>, from: Place, bytes: usize) {
        if bytes > 0 {
            self.send_to_each(to, from, bytes);
        }
    }

    pub fn receive(&mut self, from: usize, into: Place, bytes: usize) {
        if bytes > 0 {
            self.transfer(Step::Receive { from: from as Member, into, bytes });
        }
    }

    pub fn receive_reduce(&mut self, from: usize, incoming: Side, with: Place, into: Place, bytes: usize) {
        if bytes > 0 {
            self.transfer(Step::ReceiveReduce { from: from as Member, incoming, with, into, bytes });
        }
    }

    pub fn signal(&mut self, to: impl IntoIterator<Item = usize>) {
        self.send_to_each(to, SCRATCH, 0);
    }

    /// Ends the round once each of `from` has signalled.
    pub fn await_signals(&mut self, from: impl IntoIterator<Item = usize>) {
        for from in from {
            self.transfer(Step::Receive { from: from as Member, into: SCRATCH, bytes: 0 });
        }
        self.wait();
    }

    pub fn copy(&mut self, from: Place, into: Place, bytes: usize) {
        if bytes == 0 || from == into {
            return;
        }
        // Between different areas a longer copy cannot come to overlap itself.
        if let Some(Step::Copy { from: last_from, into: last_into, bytes: last }) = self.steps.last_mut()
            && from.area != into.area
            && (last_from.at(*last), last_into.at(*last)) == (from, into)
        {
            *last += bytes;
        } else {
            self.steps.push(Step::Copy { from, into, bytes });
        }
    }

    pub fn reduce(&mut self, left: Place, right: Place, into: Place, bytes: usize) {
        if bytes > 0 {
            self.steps.push(Step::Reduce { left, right, into, bytes });
        }
    }

    pub fn wait(&mut self) {
        if std::mem::take(&mut self.under_way) {
            self.steps.push(Step::Wait);
        }
    }

    /// Reserves scratch until the enclosing [`Self::scope`] or phase ends.
    pub fn scratch(&mut self, bytes: usize) -> Place {
        let place = SCRATCH.at(self.scratch_used);
        self.scratch_used += bytes;
        self.schedule.scratch = self.schedule.scratch.max(self.scratch_used);
        place
    }

    /// Frees the scratch that `body` reserves. It must leave no transfer under way there.
    pub fn scope<T>(&mut self, body: impl FnOnce(&mut Self) -> T) -> T {
        let used = self.scratch_used;
        let result = body(self);
        self.scratch_used = used;
        result
    }

    fn end_phase(&mut self, repeats: usize, stride: usize) {
        self.under_way = false;
        self.steps.pop_if(|step| *step == Step::Wait);
        if !self.steps.is_empty() {
            self.schedule.phases.push(Phase { steps: std::mem::take(&mut self.steps), repeats, stride });
        }
    }

    pub fn repeat(&mut self, repeats: usize, stride: usize, pass: impl FnOnce(&mut Self)) {
        self.end_phase(1, 0);
        self.scope(pass);
        self.end_phase(repeats, stride);
    }

    /// Cuts blocks of these `sizes` into pieces, and runs `pass` on the first piece of each, then the second, and so on.
    pub fn pieces(
        &mut self,
        sizes: impl Iterator<Item = usize> + Clone,
        piece: usize,
        mut pass: impl FnMut(&mut Self, Window),
    ) {
        let mut offset = 0;
        while let Some(shortest) = sizes.clone().filter(|&size| size > offset).min() {
            let repeats = ((shortest - offset) / piece).max(1);
            self.repeat(repeats, piece, |b| pass(b, Window { offset, piece }));
            offset += repeats * piece;
        }
    }

    /// Cuts a vector into segments, and runs `pass` with the offset and length of each.
    pub fn segments(&mut self, bytes: usize, segment: usize, mut pass: impl FnMut(&mut Self, usize, usize)) {
        self.pieces([bytes].into_iter(), segment, |b, window| pass(b, window.offset, window.of(bytes)));
    }
}
