//! Running a schedule's steps over the message protocol.

use super::reduction::{Scratch, UserStep};
use super::{CollectiveCall, Data, Reduction, UserOp, Venue};
use crate::matching::Key;
use crate::protocol::{Class, MAX_EAGER, Manner, Publish, Route};
use crate::request::{Owner, Work};
use crate::span::{Operand, Sink, Span};
use crate::{Engine, RequestId};
use dunlin_coll::{Area, Member, Place, Schedule, Step};
use dunlin_data::{Buffer, Kernel};
use dunlin_transport::Peer;
use std::rc::Rc;
use std::sync::Arc;

/// The most scratch that is kept for the next run.
const KEPT_SCRATCH: usize = 4 << 20;

/// What the engine itself does when a run is over.
pub type Finish = Box<dyn FnOnce(&mut Engine)>;

/// A collective under way.
pub struct Run {
    schedule: Rc<Schedule>,
    venue: Venue,
    /// Where each area begins, unless it has gaps.
    starts: [*mut u8; 3],
    kernel: Option<Kernel>,
    phase: usize,
    pass: usize,
    step: usize,
    /// How far this pass lies into the caller's buffers.
    shift: usize,
    /// The caller stays in MPI until the run is over.
    pub(super) attended: bool,
    /// It is nonblocking, and is to be made ready when its transfers are over.
    pub(crate) parked: bool,
    /// The parent of the transfers that did not finish at once. It has one more part, which is the run itself.
    pub(super) tracker: Option<RequestId>,
    scratch: Scratch,
    extras: Option<Box<Extras>>,
}

/// What most runs do without.
#[derive(Default)]
struct Extras {
    /// The send and receive areas, where one has gaps.
    gapped: Option<[Data; 2]>,
    /// A reduction works on packed copies instead; this is where its result goes.
    staged: Option<([Scratch; 2], Buffer)>,
    user_op: Option<Arc<UserOp>>,
    callback: Option<UserStep>,
    finish: Option<Finish>,
}

/// What a run does about a message that has not come.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Patience {
    /// Waits for it briefly, and then posts a receive.
    Linger,
    Post,
    /// Stops, in case its caller is about to wait for it and can linger then.
    Defer,
}

/// Why a run has stopped.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stall {
    Finished,
    /// Its transfers are not over.
    Transfers,
    Deferred,
    /// It waits for its readers to free memory.
    Room,
    /// The program's operation has to be called; see [`Run::take_callback`].
    Callback,
}

impl Run {
    pub(super) fn set_finish(&mut self, finish: Finish) {
        self.extras.get_or_insert_default().finish = Some(finish);
    }

    #[inline]
    pub(super) fn take_callback(&mut self) -> Option<UserStep> {
        self.extras.as_mut()?.callback.take()
    }

    /// `PLAIN` says that the run has no extras, so that its code is compiled without them.
    #[inline(always)]
    fn span<const PLAIN: bool>(&self, place: Place, len: usize) -> Span {
        if !PLAIN
            && place.area != Area::Scratch
            && let Some(areas) = self.extras.as_ref().and_then(|extras| extras.gapped.as_ref())
        {
            return areas[place.area as usize].span(place.offset + self.shift, len);
        }
        Span::plain(self.address(place), len)
    }

    #[inline(always)]
    fn address(&self, place: Place) -> *mut u8 {
        self.starts[place.area as usize].wrapping_add(place.offset)
    }

    #[inline(always)]
    fn unit(&self) -> u8 {
        self.kernel.map_or(1, |kernel| kernel.unit() as u8)
    }

    fn set_shift(&mut self, shift: usize) {
        let by = shift.wrapping_sub(std::mem::replace(&mut self.shift, shift));
        self.starts[..2].iter_mut().for_each(|start| *start = start.wrapping_add(by));
    }

    /// # Safety
    /// The buffers are readable.
    unsafe fn stage(&mut self, buffers: [Buffer; 2]) {
        let copies = std::array::from_fn(|area| {
            let (buffer, mut copy) = (&buffers[area], Scratch::new(buffers[area].len()));
            self.starts[area] = copy.start();
            // SAFETY: the caller's promise. The receive side is copied too, since a rank may leave part of it alone.
            unsafe { buffer.copy_to(0, &Buffer::contiguous(copy.start(), buffer.len()), 0, buffer.len()) };
            copy
        });
        let [_, receive] = buffers;
        self.extras.get_or_insert_default().staged = Some((copies, receive));
    }
}

impl Engine {
    /// A run on contiguous send and receive areas.
    ///
    /// # Safety
    /// They are as long as the schedule needs, and stay valid until the run is over.
    #[inline(always)]
    pub(super) unsafe fn plain_run(
        &mut self,
        schedule: Rc<Schedule>,
        venue: Venue,
        areas: [*mut u8; 2],
        kernel: Option<Kernel>,
    ) -> Run {
        let mut scratch = match schedule.scratch {
            0 => Scratch::default(),
            bytes if bytes <= self.collectives.spare.capacity() => std::mem::take(&mut self.collectives.spare),
            bytes => Scratch::new(bytes),
        };
        let starts = [areas[0], areas[1], scratch.start()];
        let (attended, parked, tracker, extras) = (false, false, None, None);
        Run {
            schedule,
            venue,
            starts,
            kernel,
            phase: 0,
            pass: 0,
            step: 0,
            shift: 0,
            attended,
            parked,
            tracker,
            scratch,
            extras,
        }
    }

    /// # Safety
    /// The call's buffers stay valid until the run is over.
    pub(super) unsafe fn new_run(&mut self, venue: Venue, call: CollectiveCall) -> Run {
        let schedule = self.collectives.cache.schedule(&venue.roster, &call);
        let CollectiveCall { send, receive, reduction, .. } = call;
        let (areas, reduces) = ([send.as_plain(), receive.as_plain()], reduction.is_some());
        let (kernel, user_op) = match reduction {
            Some(Reduction::Predefined(kernel)) => (Some(kernel), None),
            Some(Reduction::User(op)) => (None, Some(op)),
            None => (None, None),
        };
        // SAFETY: the caller's promise; an area with gaps is replaced below.
        let mut run = unsafe { self.plain_run(schedule, venue, areas.map(Option::unwrap_or_default), kernel) };
        if user_op.is_some() {
            run.extras.get_or_insert_default().user_op = user_op;
        }
        if areas.contains(&None) && reduces {
            // SAFETY: the caller's promise.
            unsafe { run.stage([send.whole, receive.whole]) };
        } else if areas.contains(&None) {
            run.extras.get_or_insert_default().gapped = Some([send, receive]);
        }
        run
    }

    /// Does what is left after the last step.
    #[inline(always)]
    pub(super) fn end_run(&mut self, run: &mut Run) {
        let Run { scratch, extras, starts, .. } = run;
        if let Some(extras) = extras.take() {
            self.end_extras(extras, starts[Area::Receive as usize]);
        }
        if (self.collectives.spare.capacity() + 1..=KEPT_SCRATCH).contains(&scratch.capacity()) {
            self.collectives.spare = std::mem::take(scratch);
        }
    }

    #[inline(never)]
    fn end_extras(&mut self, extras: Box<Extras>, result: *mut u8) {
        if let Some((_, receive)) = &extras.staged {
            // SAFETY: the run's buffers are valid, and the copy is as long as the original.
            unsafe { Buffer::contiguous(result, receive.len()).copy_to(0, receive, 0, receive.len()) };
        }
        if let Some(finish) = extras.finish {
            finish(self);
        }
    }

    #[inline(always)]
    pub(super) fn has_transfers(&self, run: &Run) -> bool {
        run.tracker.is_some_and(|tracker| self.requests[tracker].pending > 1)
    }

    /// Runs steps until one has to wait.
    #[inline(always)]
    pub(super) fn advance(&mut self, run: &mut Run, patience: Patience) -> Stall {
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
            if !self.send_now(route, &span, run.unit()) {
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
            match self.publish(routes, &run.span::<PLAIN>(from, bytes), run.unit()) {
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
                self.receive_held(pattern, bytes, sink).map_or(Outcome::Post { begun: false }, |_| Outcome::Received)
            } else if alone && patience == Patience::Defer {
                Outcome::Deferred
            } else if lingers && !self.linger(peer, 0) {
                Outcome::Post { begun: false }
            } else {
                self.receive_now(peer, pattern, bytes, sink)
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

    pub(super) fn tracker(&mut self, run: &mut Run) -> RequestId {
        let comm = run.venue.comm;
        *run.tracker.get_or_insert_with(|| self.new_request(comm, Owner::Caller, Span::EMPTY, Work::Other))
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
        Route { peer, key: Key { channel: Class::Collective.channel(context), source: 0, tag: self.tag } }
    }

    #[inline(always)]
    fn pattern(&self, member: Member) -> (Peer, Key) {
        let peer = self.roster.address(member).0;
        (peer, Key { channel: Class::Collective.channel(self.comm.0), source: peer.0 as i32, tag: self.tag })
    }
}
