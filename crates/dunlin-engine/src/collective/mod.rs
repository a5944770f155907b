//! Collectives in their blocking, nonblocking and persistent forms, which all run the same schedules.

mod cache;
mod call;
mod internal;
mod reduction;
mod run;
mod series;

pub use call::{CollectiveCall, Data, Roles, RootArg};
pub(crate) use internal::allgather_call;
pub use reduction::{Reduction, UserOp};
pub(crate) use run::Run;
pub use series::Series;

use crate::comm::Roster;
use crate::p2p::Recipe;
use crate::request::{Owner, Work};
use crate::span::Span;
use crate::{CommId, Engine, Mpi, RequestId, Result, TAG_UB, error};
use cache::Cache;
use dunlin_coll::{Collective, Tuning};
use dunlin_job::Settings;
use reduction::{Scratch, UserStep};
use run::{Finish, Stall};
use std::collections::VecDeque;
use std::rc::Rc;

/// Tags below this count a communicator's collectives; those from it on count its persistent ones.
const PERSISTENT_TAGS: u32 = 1 << 30;

/// Who runs a collective, and what marks its messages.
#[derive(Clone)]
pub(crate) struct Venue {
    /// The communicator whose contexts the roster has.
    pub comm: CommId,
    pub roster: Rc<Roster>,
    pub tag: i32,
}

impl Venue {
    /// For some of a communicator's ranks, who are kept apart from other such meetings by the program's tag.
    pub fn tagged(comm: CommId, roster: Rc<Roster>, tag: i32) -> Self {
        Self { comm, roster, tag: -1 - tag % TAG_UB }
    }
}

pub(crate) struct Collectives {
    cache: Cache,
    spare: Scratch,
    /// Nonblocking runs that may be able to go on, each with the call of the program's operation that comes first.
    ready: VecDeque<(RequestId, Option<UserStep>)>,
}

impl Collectives {
    pub fn new(settings: &Settings) -> Result<Self> {
        let mut tuning = Tuning::default();
        for &collective in Collective::ALL.iter() {
            if let Some(algorithm) = settings.algorithm(collective.name()) {
                let setting = collective.name().to_uppercase();
                tuning.force(collective, algorithm).map_err(|cause| error!(Arg, "DUNLIN_{setting}: {cause}"))?;
            }
        }
        Ok(Self { cache: Cache::new(tuning), spare: Scratch::default(), ready: VecDeque::new() })
    }

    pub fn make_ready(&mut self, id: RequestId) {
        self.ready.push_back((id, None));
    }

    #[inline(always)]
    pub fn has_ready(&self) -> bool {
        !self.ready.is_empty()
    }
}

impl Engine {
    /// The venue of the next collective on a communicator that exists.
    #[inline(always)]
    pub(crate) fn next_venue(&mut self, id: CommId) -> Venue {
        let comm = &mut self.comms[id];
        comm.sequence = (comm.sequence + 1) % PERSISTENT_TAGS;
        Venue { comm: id, roster: comm.roster.clone(), tag: comm.sequence as i32 }
    }

    /// # Safety
    /// The buffers match the roles, and stay valid until the request completes.
    #[inline]
    pub unsafe fn icollective(&mut self, call: CollectiveCall) -> Result<RequestId> {
        self.check_request_room()?;
        let venue = self.next_venue(call.roles.comm);
        call.check_own_block(&venue.roster.team)?;
        // SAFETY: the caller's promise.
        Ok(unsafe { self.start_run(venue, call, None) })
    }

    /// A request for [`Self::start`].
    pub fn collective_init(&mut self, call: CollectiveCall) -> Result<RequestId> {
        call.check_own_block(&self.comms[call.roles.comm].roster.team)?;
        let Series(tag) = self.new_series(call.roles.comm)?;
        self.persist(call.roles.comm, Recipe::Collective(call, tag))
    }

    /// # Safety
    /// As for [`Self::icollective`].
    pub(crate) unsafe fn start_collective(&mut self, call: CollectiveCall, tag: i32) -> Result<RequestId> {
        self.check_request_room()?;
        let venue = Venue { comm: call.roles.comm, roster: self.comms[call.roles.comm].roster.clone(), tag };
        // SAFETY: the caller's promise.
        Ok(unsafe { self.start_run(venue, call, None) })
    }

    /// # Safety
    /// As for [`Self::icollective`].
    pub(crate) unsafe fn start_run(&mut self, venue: Venue, call: CollectiveCall, finish: Option<Finish>) -> RequestId {
        let id = self.new_request(venue.comm, Owner::Caller, Span::EMPTY, Work::Collective(None));
        // SAFETY: the caller's promise.
        let mut run = Box::new(unsafe { self.new_run(venue, call, false) });
        (run.tracker, run.finish) = (Some(id), finish);
        self.resume(id, run);
        id
    }

    /// Advances a nonblocking run, and says whether it has got past a wait for room.
    fn resume(&mut self, id: RequestId, mut run: Box<Run>) -> bool {
        let label = std::mem::replace(&mut self.label, self.requests[id].label);
        let stall = self.advance(&mut run, false);
        self.label = label;
        let had_room = !matches!(stall, Stall::Room);
        run.parked = matches!(stall, Stall::Transfers);
        match stall {
            Stall::Finished => {
                self.end_run(&mut run);
                if let Some(finish) = run.finish.take() {
                    finish(self);
                }
                self.complete(id);
                return true;
            }
            Stall::Room => self.collectives.make_ready(id),
            Stall::Callback(step) => self.collectives.ready.push_back((id, Some(step))),
            Stall::Transfers | Stall::Frame(_) | Stall::Rest(_) => {}
        }
        self.requests[id].work = Work::Collective(Some(run));
        had_room
    }
}

impl Mpi {
    /// Gives each ready run a turn, and says whether any got further.
    pub(crate) fn advance_ready(&mut self) -> bool {
        let mut worked = false;
        for _ in 0..self.collectives.ready.len() {
            let Some((id, callback)) = self.collectives.ready.pop_front() else { break };
            let Work::Collective(run) = &mut self.requests[id].work else { unreachable!("only runs are ready") };
            let run = run.take().expect("a run is in the queue once");
            if let Some(step) = callback {
                // SAFETY: the run, whose buffers these are, is not over.
                self.unlocked(|| unsafe { step.run() });
            }
            worked |= self.resume(id, run);
        }
        worked
    }

    /// # Safety
    /// The buffers are valid, and match the roles.
    #[inline(always)]
    pub unsafe fn collective(&mut self, call: CollectiveCall) -> Result<()> {
        let venue = self.next_venue(call.roles.comm);
        call.check_own_block(&venue.roster.team)?;
        // SAFETY: the caller's promise.
        unsafe { self.run_at(venue, call) }
    }

    #[inline(never)]
    unsafe fn run_at(&mut self, venue: Venue, call: CollectiveCall) -> Result<()> {
        // SAFETY: as in `collective`; the run is over before this returns.
        let mut run = unsafe { self.new_run(venue, call, true) };
        let mut linger = true;
        loop {
            let stall = self.advance(&mut run, linger);
            linger = match stall {
                Stall::Finished => break,
                Stall::Frame(peer) => self.linger(peer, 0),
                stall => self.sit_out(&mut run, stall),
            };
        }
        self.end_run(&mut run);
        run.tracker.and_then(|tracker| self.discard(tracker)).map_or(Ok(()), Err)
    }

    /// Deals with a stall of a blocking run. Returns true, since the run may linger again afterwards.
    #[inline(never)]
    fn sit_out(&mut self, run: &mut Run, mut stall: Stall) -> bool {
        if let Stall::Room = stall {
            self.block_on(true, |engine| {
                stall = engine.advance(run, true);
                !matches!(stall, Stall::Room)
            });
        }
        match stall {
            Stall::Transfers => self.block_on(false, |engine| !engine.has_transfers(run)),
            Stall::Rest(peer) => {
                while self.has_transfers(run) && self.linger(peer, 1) {
                    self.receive_from(peer);
                }
            }
            // SAFETY: the run, whose buffers these are, is not over.
            Stall::Callback(step) => self.unlocked(|| unsafe { step.run() }),
            Stall::Finished | Stall::Frame(_) | Stall::Room => {}
        }
        true
    }
}
