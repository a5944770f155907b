//! Running a schedule's steps over the message protocol.

use super::reduction::{Scratch, UserStep};
use super::{CollectiveCall, Reduction, Venue};
use crate::matching::Key;
use crate::protocol::{Class, MAX_EAGER, Manner, Publish, Route};
use crate::request::{Owner, Work};
use crate::span::{Operand, Span};
use crate::{Engine, RequestId};
use dunlin_coll::{Area, Member, Place, Schedule, Step};
use dunlin_data::{Buffer, Kernel};
use dunlin_transport::Peer;
use std::rc::Rc;

/// The most scratch that is kept for the next run.
const KEPT_SCRATCH: usize = 4 << 20;

/// What the engine itself does when a run is over.
pub type Finish = Box<dyn FnOnce(&mut Engine)>;

/// A collective under way.
pub struct Run {
    schedule: Rc<Schedule>,
    venue: Venue,
    call: CollectiveCall,
    scratch: Scratch,
    phase: usize,
    pass: usize,
    step: usize,
    /// How far this pass lies into the caller's buffers.
    shift: usize,
    /// The caller stays in MPI until the run is over.
    attended: bool,
    /// The parent of the transfers that did not finish at once. It has one more part, which is the run itself.
    pub(super) tracker: Option<RequestId>,
    /// It is nonblocking, and is to be made ready when its transfers are over.
    pub(crate) parked: bool,
    staging: Option<Box<Staging>>,
    pub(super) finish: Option<Finish>,
}

/// Packed copies of a reduction's buffers, where those have gaps.
struct Staging {
    _copies: [Scratch; 2],
    receive: Buffer,
}

/// Why a run has stopped.
pub enum Stall {
    Finished,
    /// Its transfers are not over.
    Transfers,
    /// It wants a frame from this peer, and has posted no receive for it.
    Frame(Peer),
    /// It has just posted a receive for a message that this peer has begun to send.
    Rest(Peer),
    /// It waits for its readers to free memory.
    Room,
    Callback(UserStep),
}

impl Run {
    #[inline(always)]
    fn span(&mut self, place: Place, len: usize) -> Span {
        match place.area {
            Area::Send => self.call.send.span(place.offset + self.shift, len),
            Area::Receive => self.call.receive.span(place.offset + self.shift, len),
            Area::Scratch => Span::plain(self.scratch.start().wrapping_add(place.offset), len),
        }
    }

    /// Where an operand of a reduction lies.
    #[inline(always)]
    fn address(&mut self, place: Place) -> *mut u8 {
        let packed = |buffer: &Buffer| buffer.as_contiguous().expect("operands are staged").wrapping_add(self.shift);
        let start = match place.area {
            Area::Send => packed(&self.call.send.whole),
            Area::Receive => packed(&self.call.receive.whole),
            Area::Scratch => self.scratch.start(),
        };
        start.wrapping_add(place.offset)
    }

    #[inline(always)]
    fn kernel(&self) -> Option<Kernel> {
        if let Some(Reduction::Predefined(kernel)) = self.call.reduction { Some(kernel) } else { None }
    }

    #[inline(always)]
    fn unit(&self) -> u8 {
        self.kernel().map_or(1, |kernel| kernel.unit() as u8)
    }

    /// # Safety
    /// The call's buffers are readable.
    #[inline(never)]
    unsafe fn stage(&mut self) {
        let receive = self.call.receive.whole.clone();
        let copies = [&mut self.call.send.whole, &mut self.call.receive.whole].map(|buffer| {
            let mut copy = Scratch::new(buffer.len());
            // SAFETY: the caller's promise. The receive side is copied too, since a rank may leave part of it alone.
            unsafe { buffer.pack(0, copy.start(), buffer.len()) };
            *buffer = Buffer::contiguous(copy.start(), buffer.len());
            copy
        });
        self.staging = Some(Box::new(Staging { _copies: copies, receive }));
    }
}

impl Engine {
    /// # Safety
    /// The call's buffers stay valid until the run is over.
    #[inline(always)]
    pub(super) unsafe fn new_run(&mut self, venue: Venue, call: CollectiveCall, attended: bool) -> Run {
        let (described, blocks) = call.describe();
        let user_op = matches!(call.reduction, Some(Reduction::User(_)));
        let schedule = self.collectives.cache.schedule(&venue.roster, described, blocks, user_op);
        let scratch = match schedule.scratch {
            0 => Scratch::default(),
            bytes if bytes <= self.collectives.spare.capacity() => std::mem::take(&mut self.collectives.spare),
            bytes => Scratch::new(bytes),
        };
        let has_gaps = call.send.whole.as_contiguous().is_none() || call.receive.whole.as_contiguous().is_none();
        let staged = has_gaps && call.reduction.is_some();
        let (tracker, staging, finish) = (None, None, None);
        let mut run = Run {
            schedule,
            venue,
            call,
            scratch,
            phase: 0,
            pass: 0,
            step: 0,
            shift: 0,
            attended,
            tracker,
            parked: false,
            staging,
            finish,
        };
        if staged {
            // SAFETY: the caller's promise.
            unsafe { run.stage() };
        }
        run
    }

    /// Does what is left after the last step.
    #[inline(always)]
    pub(super) fn end_run(&mut self, run: &mut Run) {
        if let Some(staging) = run.staging.take() {
            let result = run.call.receive.span(0, staging.receive.len());
            // SAFETY: the run's buffers are valid, and the copy is as long as the original.
            unsafe { result.copy_to(&staging.receive.into(), result.len()) };
        }
        if (self.collectives.spare.capacity() + 1..=KEPT_SCRATCH).contains(&run.scratch.capacity()) {
            self.collectives.spare = std::mem::take(&mut run.scratch);
        }
    }

    #[inline(always)]
    pub(super) fn has_transfers(&self, run: &Run) -> bool {
        run.tracker.is_some_and(|tracker| self.requests[tracker].pending > 1)
    }

    /// Runs steps until one has to wait. If it may `linger`, it stops for a frame rather than post a receive.
    #[inline(always)]
    pub(super) fn advance(&mut self, run: &mut Run, linger: bool) -> Stall {
        // SAFETY: the run holds the schedule throughout, and never changes it.
        let schedule = unsafe { &*Rc::as_ptr(&run.schedule) };
        while let Some(phase) = schedule.phases.get(run.phase) {
            while let Some(step) = phase.steps.get(run.step) {
                run.step += 1;
                // SAFETY: `new_run`'s caller vouched for the buffers, and the schedule keeps within them.
                if let Some(stall) = unsafe { self.run_step(run, step, linger) } {
                    self.transport.end_batch();
                    run.step -= usize::from(!matches!(stall, Stall::Rest(_) | Stall::Callback(_)));
                    return stall;
                }
            }
            self.transport.end_batch();
            if self.has_transfers(run) {
                return Stall::Transfers;
            }
            (run.step, run.pass, run.shift) = (0, run.pass + 1, run.shift + phase.stride);
            if run.pass == phase.repeats {
                (run.phase, run.pass, run.shift) = (run.phase + 1, 0, 0);
            }
        }
        Stall::Finished
    }

    #[inline(always)]
    unsafe fn run_step(&mut self, run: &mut Run, step: &Step, linger: bool) -> Option<Stall> {
        match step {
            Step::Send { .. } | Step::Publish { .. } => self.transport.begin_batch(),
            _ => self.transport.end_batch(),
        }
        // SAFETY: as in `advance`.
        unsafe {
            match *step {
                Step::Send { to, from, bytes } => self.send_step(run, to, from, bytes),
                Step::Publish { ref to, from, bytes } => {
                    let span = run.span(from, bytes);
                    match self.publish(to.iter().map(|&member| run.venue.route(member)), &span, run.unit()) {
                        Publish::Done => {}
                        Publish::Later => return Some(Stall::Room),
                        Publish::Separately => to.iter().for_each(|&to| self.send_step(run, to, from, bytes)),
                    }
                }
                Step::Receive { from, into, bytes } => {
                    let span = run.span(into, bytes);
                    let deliver = |message, len| span.write(0, message, len);
                    let waiting = self.receive_step(run, from, bytes, linger, deliver)?;
                    return self.post_step(run, waiting, || span);
                }
                Step::ReceiveReduce { from, incoming, with, into, bytes } => {
                    let kernel = run.kernel().expect("the program's operations have steps of their own");
                    let (operand, into) = (Operand { kernel, incoming, with: run.address(with) }, run.address(into));
                    let deliver = |message, len| operand.reduce(0, message, into, len);
                    let waiting = self.receive_step(run, from, bytes, linger, deliver)?;
                    return self.post_step(run, waiting, || Span::reduced(operand, into, bytes));
                }
                Step::Copy { from, into, bytes } => run.span(from, bytes).copy_to(&run.span(into, bytes), bytes),
                Step::Reduce { left, right, into, bytes } => {
                    let (left, right, into) = (run.address(left), run.address(right), run.address(into));
                    match run.call.reduction.as_ref().expect("only reductions reduce") {
                        Reduction::Predefined(kernel) => kernel.apply(left, right, into, bytes),
                        Reduction::User(op) => {
                            return Some(Stall::Callback(UserStep { op: op.clone(), left, right, into, bytes }));
                        }
                    }
                }
                Step::Wait => return self.has_transfers(run).then_some(Stall::Transfers),
            }
        }
        None
    }

    #[inline(always)]
    unsafe fn send_step(&mut self, run: &mut Run, to: Member, from: Place, bytes: usize) {
        let (route, span, unit) = (run.venue.route(to), run.span(from, bytes), run.unit());
        // SAFETY: as in `advance`; the run outlasts its transfers.
        unsafe {
            if !self.send_now(route, &span, unit) {
                let (owner, manner) = (self.tracker(run), Manner { synchronous: false, attended: run.attended, unit });
                self.start_send(run.venue.comm, owner, route, span, manner);
            }
        }
    }

    /// Takes the message at once, or says how it has to be waited for.
    #[inline(always)]
    fn receive_step(
        &mut self,
        run: &Run,
        from: Member,
        bytes: usize,
        linger: bool,
        deliver: impl FnOnce(*const u8, usize),
    ) -> Option<Waiting> {
        let (peer, pattern) = run.venue.pattern(from);
        if !self.is_first_in_line(pattern) {
            return self.receive_held(pattern, bytes, deliver).is_none().then_some(Waiting::Post(pattern, None));
        }
        let linger = linger && bytes <= MAX_EAGER && !self.has_transfers(run);
        if !self.transport.has_frame(peer) {
            return Some(if linger { Waiting::Linger(peer) } else { Waiting::Post(pattern, None) });
        }
        self.receive_now(peer, pattern, bytes, deliver)
            .is_none()
            .then_some(Waiting::Post(pattern, linger.then_some(peer)))
    }

    #[inline(always)]
    unsafe fn post_step(&mut self, run: &mut Run, waiting: Waiting, span: impl FnOnce() -> Span) -> Option<Stall> {
        match waiting {
            Waiting::Linger(peer) => Some(Stall::Frame(peer)),
            Waiting::Post(pattern, sender) => {
                // SAFETY: as in `send_step`.
                unsafe { self.post(run, pattern, span()) };
                sender.map(Stall::Rest)
            }
        }
    }

    #[inline(never)]
    unsafe fn post(&mut self, run: &mut Run, pattern: Key, span: Span) {
        let owner = self.tracker(run);
        // SAFETY: as in `send_step`.
        unsafe { self.start_receive(owner, pattern, span) };
    }

    #[inline(never)]
    fn tracker(&mut self, run: &mut Run) -> Owner {
        let comm = run.venue.comm;
        Owner::Parent(
            *run.tracker.get_or_insert_with(|| self.new_request(comm, Owner::Caller, Span::EMPTY, Work::Other)),
        )
    }
}

/// What to do about a message that cannot be taken at once.
enum Waiting {
    Linger(Peer),
    /// Post a receive; and then read on from this peer, if one is given.
    Post(Key, Option<Peer>),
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
