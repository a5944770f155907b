//! A collective under way: its memory, and how far it has got.

mod steps;

use super::reduction::{Scratch, UserStep};
use super::{CollectiveCall, Data, Reduction, UserOp, Venue};
use crate::span::Span;
use crate::{Engine, RequestId};
use dunlin_coll::{Area, Place, Schedule};
use dunlin_data::{Buffer, Kernel};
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
        self.trace_venue(&venue);
        // Changing the run once it is made would have it copied.
        let mut scratch = if schedule.scratch > 0 { self.take_scratch(schedule.scratch) } else { Scratch::default() };
        Run {
            schedule,
            venue,
            starts: [areas[0], areas[1], scratch.start()],
            kernel,
            phase: 0,
            pass: 0,
            step: 0,
            shift: 0,
            attended: false,
            parked: false,
            tracker: None,
            scratch,
            extras: None,
        }
    }

    fn take_scratch(&mut self, bytes: usize) -> Scratch {
        let spare = &mut self.collectives.spare;
        if bytes <= spare.capacity() { std::mem::take(spare) } else { Scratch::new(bytes) }
    }

    /// # Safety
    /// The call's buffers stay valid until the run is over.
    pub(super) unsafe fn new_run(&mut self, venue: Venue, call: CollectiveCall) -> Run {
        let schedule = self.collectives.cache.schedule(&venue.roster, &call);
        let CollectiveCall { send, receive, reduction, .. } = call;
        self.trace_collective_size(send.len().max(receive.len()));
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
}
