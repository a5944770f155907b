//! Collectives in their blocking, nonblocking and persistent forms, which all run the same schedules.

mod agreement;
mod cache;
mod call;
mod internal;
mod plain;
mod reduction;
mod run;
mod series;
mod stamp;

pub use call::{CollectiveCall, Data, Roles, RootArg};
pub(crate) use internal::allgather_call;
pub use plain::PlainCall;
pub use reduction::{Reduction, UserOp};
pub(crate) use run::Run;
pub use series::Series;
pub(crate) use stamp::Stamp;

use crate::access::Awaited;
use crate::comm::Roster;
use crate::p2p::Recipe;
use crate::request::Work;
use crate::{CommId, Engine, Mpi, RequestId, Result, TAG_UB, error};
use agreement::{Entry, Ledger};
use cache::Cache;
use dunlin_coll::{Collective, Figures, Tuning};
use dunlin_job::Settings;
use reduction::Scratch;
use run::{Finish, Patience, Stall};
use std::collections::VecDeque;
use std::rc::Rc;

/// Tags below this count the collectives in a communicator's two lanes; those from it on count its persistent ones.
const PERSISTENT_TAGS: u32 = 2 * LANE_TAGS;
const LANE_TAGS: u32 = 1 << 29;

/// The standard wants one order for all of a communicator's collectives. Other libraries order the nonblocking ones
/// apart from the rest, and programs count on that; so does Dunlin, except under `--check`.
#[derive(Clone, Copy)]
enum Lane {
    Blocking,
    Nonblocking,
}

/// The collectives that have been started in a lane.
#[derive(Clone, Copy, Default)]
pub(crate) struct Sequence {
    pub count: u32,
    latest: Stamp,
}

/// Who runs a collective, and what marks its messages.
#[derive(Clone)]
pub(crate) struct Venue {
    /// The communicator whose contexts the roster has.
    pub comm: CommId,
    pub roster: Rc<Roster>,
    pub tag: i32,
    pub stamp: Stamp,
}

impl Venue {
    /// For some of a communicator's ranks, who are kept apart from other such meetings by the program's tag.
    pub fn tagged(comm: CommId, roster: Rc<Roster>, tag: i32) -> Self {
        Self { comm, roster, tag: -1 - tag % TAG_UB, stamp: Stamp::SETUP }
    }

    /// Is the same for the collectives that all ranks start in one order.
    #[inline(always)]
    pub fn series(&self) -> i32 {
        if (self.tag as u32) < PERSISTENT_TAGS { self.tag & LANE_TAGS as i32 } else { self.tag }
    }
}

pub(crate) struct Collectives {
    figures: Figures,
    cache: Cache,
    spare: Scratch,
    ledger: Ledger,
    recent: plain::Recent,
    /// Nonblocking runs and tasks that may be able to go on.
    ready: VecDeque<RequestId>,
}

impl Collectives {
    pub fn new(settings: &Settings, figures: Figures) -> Result<Self> {
        let mut tuning = Tuning::default();
        tuning.figures = figures;
        for &collective in Collective::ALL.iter() {
            if let Some(algorithm) = settings.algorithm(collective.name()) {
                let setting = collective.name().to_uppercase();
                tuning.force(collective, algorithm).map_err(|cause| error!(Arg, "DUNLIN_{setting}: {cause}"))?;
            }
        }
        Ok(Self {
            figures,
            cache: Cache::new(tuning),
            spare: Scratch::default(),
            ledger: Ledger::default(),
            recent: Default::default(),
            ready: VecDeque::new(),
        })
    }

    /// Takes up the algorithms that `settings` force. Runs under way keep their schedules.
    pub fn retune(&mut self, settings: &Settings) -> Result<()> {
        Self { cache: self.cache, recent: self.recent, .. } = Self::new(settings, self.figures)?;
        Ok(())
    }

    pub fn make_ready(&mut self, id: RequestId) {
        self.ready.push_back(id);
    }

    #[inline(always)]
    pub fn is_only_ready(&self, id: RequestId) -> bool {
        self.ready.len() == 1 && self.ready[0] == id
    }

    #[inline(always)]
    pub fn has_ready(&self) -> bool {
        !self.ready.is_empty()
    }
}

impl Engine {
    /// The venue of the engine's own next collective on a communicator that exists.
    pub(crate) fn next_venue(&mut self, id: CommId) -> Venue {
        self.next_stamped(id, Lane::Blocking, Stamp::SETUP)
    }

    #[inline(always)]
    fn next_venue_for(&mut self, call: &CollectiveCall, lane: Lane) -> Venue {
        self.next_stamped(call.roles.comm, lane, Stamp::of(call, &self.comms[call.roles.comm].roster.team))
    }

    #[inline(always)]
    fn next_stamped(&mut self, id: CommId, lane: Lane, stamp: Stamp) -> Venue {
        let lane = if matches!(lane, Lane::Nonblocking) && self.checker.is_none() { 1 } else { 0 };
        let comm = &mut self.comms[id];
        let sequence = &mut comm.sequences[lane as usize];
        sequence.count = (sequence.count + 1) % LANE_TAGS;
        let (tag, roster) = (lane * LANE_TAGS + sequence.count, comm.roster.clone());
        if sequence.latest != stamp {
            sequence.latest = stamp;
            self.enter_in_ledger(Entry { comm: id, tag, stamp });
        }
        Venue { comm: id, roster, tag: tag as i32, stamp }
    }

    /// # Safety
    /// The buffers match the roles, and stay valid until the request completes.
    #[inline]
    pub unsafe fn icollective(&mut self, call: CollectiveCall) -> Result<RequestId> {
        self.check_request_room()?;
        let venue = self.next_venue_for(&call, Lane::Nonblocking);
        call.check_own_block(&venue.roster.team)?;
        // SAFETY: the caller's promise.
        Ok(unsafe { self.start_run(venue, call, None) })
    }

    /// A request for [`Self::start`].
    pub fn collective_init(&mut self, call: CollectiveCall) -> Result<RequestId> {
        call.check_own_block(&self.comms[call.roles.comm].roster.team)?;
        let Series(tag) = self.new_series(call.roles.comm)?;
        let stamp = Stamp::of(&call, &self.comms[call.roles.comm].roster.team);
        self.enter_in_ledger(Entry { comm: call.roles.comm, tag: tag as u32, stamp });
        self.persist(call.roles.comm, Recipe::Collective(call, tag))
    }

    /// # Safety
    /// As for [`Self::icollective`].
    pub(crate) unsafe fn start_collective(&mut self, call: CollectiveCall, tag: i32) -> Result<RequestId> {
        self.check_request_room()?;
        let (comm, roster) = (call.roles.comm, self.comms[call.roles.comm].roster.clone());
        let venue = Venue { comm, tag, stamp: Stamp::of(&call, &roster.team), roster };
        // SAFETY: the caller's promise.
        Ok(unsafe { self.start_run(venue, call, None) })
    }

    /// # Safety
    /// As for [`Self::icollective`].
    pub(crate) unsafe fn start_run(&mut self, venue: Venue, call: CollectiveCall, finish: Option<Finish>) -> RequestId {
        // SAFETY: the caller's promise.
        let mut run = unsafe { self.new_run(venue, call) };
        if let Some(finish) = finish {
            run.set_finish(finish);
        }
        self.launch(run)
    }

    /// The first messages leave before the run gets its request and its place on the heap.
    #[inline(always)]
    fn launch(&mut self, mut run: Run) -> RequestId {
        let stall = self.advance(&mut run, Patience::Defer);
        let id = self.tracker(&mut run);
        self.trace_nonblocking(id);
        self.set_aside(id, Box::new(run), stall);
        id
    }

    /// Advances a nonblocking run, and says whether it has got past a wait for room.
    fn resume(&mut self, id: RequestId, mut run: Box<Run>) -> bool {
        let label = std::mem::replace(&mut self.label, self.requests[id].label);
        let stall = self.advance(&mut run, Patience::Post);
        self.label = label;
        self.set_aside(id, run, stall);
        stall != Stall::Room
    }

    /// Completes a nonblocking run, or leaves it with its request until it can go on.
    fn set_aside(&mut self, id: RequestId, mut run: Box<Run>, stall: Stall) {
        if stall == Stall::Finished {
            self.requests[id].work = Work::Collective(None);
            self.end_run(&mut run);
            return self.complete(id);
        }
        run.parked = stall == Stall::Transfers;
        if !run.parked {
            self.collectives.make_ready(id);
        }
        self.requests[id].work = Work::Collective(Some(run));
    }

    #[inline]
    fn take_ready(&mut self) -> Option<(RequestId, Box<Run>)> {
        let id = self.collectives.ready.pop_front()?;
        let Work::Collective(run) = &mut self.requests[id].work else { unreachable!("only runs are ready") };
        Some((id, run.take().expect("a run is in the queue once")))
    }
}

impl Mpi {
    #[inline]
    fn call_back(&mut self, run: &mut Run) {
        if let Some(step) = run.take_callback() {
            // SAFETY: the run, whose buffers these are, is not over.
            self.unlocked(|| unsafe { step.run() });
        }
    }

    /// Gives each ready run a turn, and says whether any got further.
    pub(crate) fn advance_ready(&mut self) -> bool {
        let mut worked = false;
        for _ in 0..self.collectives.ready.len() {
            if let Some(&id) = self.collectives.ready.front().filter(|&&id| self.is_task(id)) {
                self.collectives.ready.pop_front();
                self.resume_task(id);
                worked = true;
                continue;
            }
            let Some((id, mut run)) = self.take_ready() else { break };
            self.call_back(&mut run);
            worked |= self.resume(id, run);
        }
        worked
    }

    /// Finishes the one ready run as if it were a blocking call, which is quicker than posting its receives.
    pub(crate) fn attend(&mut self, id: RequestId) {
        let (_, mut run) = self.take_ready().expect("it is ready");
        let label = self.requests[id].label;
        let label = std::mem::replace(&mut self.label, label);
        self.call_back(&mut run);
        self.drive(&mut run);
        self.label = label;
        self.end_run(&mut run);
        self.complete(id);
    }

    /// # Safety
    /// The buffers are valid, and match the roles.
    pub unsafe fn collective(&mut self, call: CollectiveCall) -> Result<()> {
        let venue = self.next_venue_for(&call, Lane::Blocking);
        call.check_own_block(&venue.roster.team)?;
        // SAFETY: the caller's promise.
        unsafe { self.run_at(venue, call) }
    }

    unsafe fn run_at(&mut self, venue: Venue, call: CollectiveCall) -> Result<()> {
        // SAFETY: as in `collective`; the run is over before this returns.
        let mut run = unsafe { self.new_run(venue, call) };
        self.run_to_end(&mut run)
    }

    #[inline(always)]
    fn run_to_end(&mut self, run: &mut Run) -> Result<()> {
        self.drive(run);
        self.end_run(run);
        run.tracker.and_then(|tracker| self.discard(tracker)).map_or(Ok(()), Err)
    }

    #[inline(always)]
    fn drive(&mut self, run: &mut Run) {
        (run.attended, run.parked) = (true, false);
        let stall = self.advance(run, Patience::Linger);
        if stall != Stall::Finished {
            self.sit_out(run, stall);
        }
    }

    #[inline(never)]
    fn sit_out(&mut self, run: &mut Run, mut stall: Stall) {
        // Another thread, or the program's operation, may free the communicator meanwhile.
        let tracker = self.tracker(run);
        while stall != Stall::Finished {
            self.call_back(run);
            let waiting = stall;
            let awaited = if waiting == Stall::Transfers { Awaited::Parts(tracker, 1) } else { Awaited::AnyEvent };
            self.block_for(awaited, stall == Stall::Room, |engine| {
                if waiting == Stall::Transfers && engine.has_transfers(run) {
                    return false;
                }
                stall = engine.advance(run, Patience::Linger);
                waiting != Stall::Room || stall != Stall::Room
            });
        }
    }
}
