//! Running a schedule's steps over the message protocol.

use super::{Patience, Run, Stall, UserStep, Venue};
use crate::matching::Key;
use crate::protocol::{Class, MAX_EAGER, Manner, Publish, Route};
use crate::request::{Owner, Work};
use crate::span::{Operand, Sink, Span};
use crate::{Engine, RequestId};
use dunlin_coll::{Member, Place, Step};
use dunlin_transport::Peer;
use std::rc::Rc;

impl Engine {
    /// Runs steps until one has to wait.
    #[inline(always)]
    pub(crate) fn advance(&mut self, run: &mut Run, patience: Patience) -> Stall {
        match run.extras {
            None => self.run_steps::<true>(run, patience),
            Some(_) => self.run_steps::<false>(run, patience),
        }
    }

    #[inline(never)]
    fn run_steps<const PLAIN: bool>(&mut self, run: &mut Run, patience: Patience) -> Stall {
        // SAFETY: the run holds the schedule throughout, and never changes it.
        let schedule = unsafe { &*Rc::as_ptr(&run.schedule) };
        while let Some(phase) = schedule.phases.get(run.phase) {
            for (index, step) in phase.steps.iter().enumerate().skip(run.step) {
                // SAFETY: the run's maker vouched for the buffers, and the schedule keeps within them.
                if let Some(stall) = unsafe { self.run_step::<PLAIN>(run, step, patience) } {
                    self.transport.end_batch();
                    run.step = index + usize::from(stall == Stall::Callback);
                    return stall;
                }
            }
            self.transport.end_batch();
            if self.has_transfers(run) {
                run.step = phase.steps.len();
                return Stall::Transfers;
            }
            (run.step, run.pass) = (0, run.pass + 1);
            if run.pass == phase.repeats {
                (run.phase, run.pass) = (run.phase + 1, 0);
            }
            if phase.repeats > 1 {
                run.set_shift(run.pass * phase.stride);
            }
        }
        Stall::Finished
    }

    #[inline(always)]
    unsafe fn run_step<const PLAIN: bool>(&mut self, run: &mut Run, step: &Step, patience: Patience) -> Option<Stall> {
        // SAFETY: as in `run_steps`.
        unsafe {
            match *step {
                Step::Send { to, from, bytes } => self.send_step::<PLAIN>(run, to, from, bytes),
                Step::Publish { ref to, from, bytes } => return self.publish_step::<PLAIN>(run, to, from, bytes),
                Step::Receive { from, into, bytes } => {
                    let span = run.span::<PLAIN>(into, bytes);
                    match self.receive_step(run, from, bytes, patience, &span) {
                        Outcome::Received => {}
                        Outcome::Deferred => return Some(Stall::Deferred),
                        Outcome::Post { begun } => self.post(run, from, span, begun),
                    }
                }
                Step::ReceiveReduce { from, incoming, with, into, bytes } => {
                    let kernel = run.kernel.expect("the program's operations have steps of their own");
                    let operand = Operand { kernel, incoming, with: run.address(with), into: run.address(into) };
                    match self.receive_step(run, from, bytes, patience, &operand) {
                        Outcome::Received => {}
                        Outcome::Deferred => return Some(Stall::Deferred),
                        Outcome::Post { begun } => self.post(run, from, Span::reduced(operand, bytes), begun),
                    }
                }
                Step::Copy { from, into, bytes } => {
                    self.transport.end_batch();
                    run.span::<PLAIN>(from, bytes).copy_to(&run.span::<PLAIN>(into, bytes), bytes);
                }
                Step::Reduce { left, right, into, bytes } => {
                    self.transport.end_batch();
                    let (left, right, into) = (run.address(left), run.address(right), run.address(into));
                    let Some(kernel) = run.kernel else {
                        let extras = run.extras.as_mut().expect("only reductions reduce");
                        extras.callback = extras.user_op.clone().map(|op| UserStep { op, left, right, into, bytes });
                        return Some(Stall::Callback);
                    };
                    kernel.apply(left, right, into, bytes);
                }
                Step::Wait => return self.has_transfers(run).then_some(Stall::Transfers),
            }
        }
        None
    }

    #[inline(always)]
    unsafe fn send_step<const PLAIN: bool>(&mut self, run: &mut Run, to: Member, from: Place, bytes: usize) {
        self.transport.begin_batch();
        let (route, span) = (run.venue.route(to), run.span::<PLAIN>(from, bytes));
        // SAFETY: as in `run_steps`.
        unsafe {
            if !self.send_stamped(route, &span, run.unit(), run.venue.stamp) {
                self.send_later(run, to, span);
            }
        }
    }

    #[inline(never)]
    unsafe fn send_later(&mut self, run: &mut Run, to: Member, span: Span) {
        let (owner, manner) =
            (Owner::Parent(self.tracker(run)), Manner { synchronous: false, attended: run.attended, unit: run.unit() });
        // SAFETY: as in `run_steps`; the run outlasts its transfers.
        unsafe { self.start_send(run.venue.comm, owner, run.venue.route(to), span, manner) };
    }

    #[inline(never)]
    unsafe fn publish_step<const PLAIN: bool>(
        &mut self,
        run: &mut Run,
        to: &[Member],
        from: Place,
        bytes: usize,
    ) -> Option<Stall> {
        self.transport.begin_batch();
        let routes = to.iter().map(|&member| run.venue.route(member));
        // SAFETY: as in `run_steps`.
        unsafe {
            match self.publish(routes, &run.span::<PLAIN>(from, bytes), run.unit(), run.venue.stamp) {
                Publish::Done => {}
                Publish::Later => return Some(Stall::Room),
                Publish::Separately => to.iter().for_each(|&to| self.send_step::<PLAIN>(run, to, from, bytes)),
            }
        }
        None
    }

    /// Takes the message without a request if it can.
    #[inline(always)]
    unsafe fn receive_step(
        &mut self,
        run: &Run,
        from: Member,
        bytes: usize,
        patience: Patience,
        sink: &impl Sink,
    ) -> Outcome {
        self.transport.end_batch();
        let (peer, pattern) = run.venue.pattern(from);
        // A message that has to be offered, or one of several under way, needs all rings served.
        let alone = bytes <= MAX_EAGER && !self.has_transfers(run);
        let lingers = alone && patience == Patience::Linger;
        let first = self.is_first_in_line(pattern);
        // SAFETY: as in `run_steps`.
        unsafe {
            if !first {
                self.receive_held_step(pattern, run.venue.stamp, bytes, sink)
                    .map_or(Outcome::Post { begun: false }, |_| Outcome::Received)
            } else if alone && patience == Patience::Defer {
                Outcome::Deferred
            } else if lingers && !self.linger(peer, 0) {
                Outcome::Post { begun: false }
            } else {
                self.receive_step_now(peer, pattern, run.venue.stamp, bytes, sink)
                    .map_or(Outcome::Post { begun: lingers }, |_| Outcome::Received)
            }
        }
    }

    #[inline(never)]
    unsafe fn post(&mut self, run: &mut Run, from: Member, span: Span, begun: bool) {
        let (owner, (peer, pattern)) = (Owner::Parent(self.tracker(run)), run.venue.pattern(from));
        // SAFETY: as in `send_later`.
        unsafe { self.start_receive(owner, pattern, span) };
        while begun && self.has_transfers(run) && self.linger(peer, 1) {
            self.receive_from(peer);
        }
    }

    pub(crate) fn tracker(&mut self, run: &mut Run) -> RequestId {
        *run.tracker.get_or_insert_with(|| {
            let id = self.new_request(run.venue.comm, Owner::Caller, Span::EMPTY, Work::Other);
            self.collectives.ledger.track(id, run.venue.stamp);
            id
        })
    }
}

/// What became of a step's attempt to receive.
enum Outcome {
    Received,
    Deferred,
    /// It needs a request. If the sender has `begun`, its frames are worth lingering for.
    Post {
        begun: bool,
    },
}

impl Venue {
    #[inline(always)]
    fn route(&self, member: Member) -> Route {
        let (peer, context) = self.roster.address(member);
        let source = self.stamp.choices as i32;
        Route { peer, key: Key { channel: Class::Collective.channel(context), source, tag: self.tag } }
    }

    #[inline(always)]
    fn pattern(&self, member: Member) -> (Peer, Key) {
        let peer = self.roster.address(member).0;
        (peer, Key { channel: Class::Collective.channel(self.comm.0), source: peer.0 as i32, tag: self.tag })
    }
}
