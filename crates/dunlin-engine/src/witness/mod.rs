//! What a rank tells its launcher about a long wait. [`dunlin_job::diagnosis`] explains the proof of a deadlock.
//!
//! All of it happens in a rank that has nothing else to do: as it wakes from a sleep, or after a fruitless test.

mod os;
mod waits;

pub use waits::Subject;

use crate::matching::Key;
use crate::{Engine, Mpi, ThreadLevel};
use dunlin_job::Settings;
use dunlin_job::diagnosis::{Account, Atlas, DEADLOCK_CODE, Evidence, Site, Standstill, report_deadlock};
use dunlin_job::protocol::Link;
use dunlin_trace::{Line, Place, hook, stack};
use std::cell::OnceCell;
use std::time::{Duration, Instant};

/// The longest sleep. A rank looks up at most twice in this time.
pub const TICK: Duration = Duration::from_millis(100);
/// A shorter wait is not worth telling of. The proof does not depend on it.
const LONG_WAIT: Duration = Duration::from_millis(200);

pub struct Witness {
    next_look: Instant,
    /// To the launcher, if that is Dunlin's. It is opened when it is first needed.
    line: OnceCell<Option<Link>>,
    proves_deadlocks: bool,
    /// What the launcher was last told, and the other threads' state at that time.
    told: Option<(Standstill, os::Parking)>,
    changes: u64,
    /// An inquiry to answer once the rank has looked for work again.
    heard: Option<u32>,
    /// The thread that was last found running.
    runner: Option<u32>,
    /// What a wait is for, where no request shows it.
    pub subject: Option<Subject>,
    /// The pattern of a fruitless probe since the last look.
    pub missed: Option<Key>,
}

/// How a rank has been idle.
#[derive(Clone, Copy)]
pub enum Idle {
    Testing,
    Waiting { since: Instant, needs_frame: bool },
}

impl Witness {
    pub fn new(settings: &Settings) -> Self {
        Self {
            next_look: Instant::now() + TICK,
            line: OnceCell::new(),
            proves_deadlocks: settings.deadlocks,
            told: None,
            changes: 0,
            heard: None,
            runner: None,
            subject: None,
            missed: None,
        }
    }

    #[inline(always)]
    pub fn is_due(&self, now: Instant) -> bool {
        now >= self.next_look
    }
}

impl Engine {
    fn line(&self) -> Option<&Link> {
        self.witness.line.get_or_init(|| self.job.open_line()).as_ref()
    }

    /// Says whether a launcher has it.
    pub(crate) fn give_evidence(&self, evidence: &Evidence) -> bool {
        self.line().is_some_and(|line| line.send(evidence, &[]).is_ok())
    }

    /// The wait has made progress, or is over.
    #[inline(always)]
    pub(crate) fn end_standstill(&mut self) {
        if self.witness.told.is_some() {
            self.tell(None);
        }
    }

    #[cold]
    fn tell(&mut self, state: Option<(u64, os::Parking)>) {
        if state != self.witness.told.map(|(standstill, parking)| (standstill.balance, parking)) {
            self.witness.changes += 1;
            let changes = self.witness.changes;
            self.witness.told = state.map(|(balance, parking)| (Standstill { changes, balance }, parking));
            self.give_evidence(&Evidence::Standstill(self.standstill()));
        }
    }

    fn standstill(&self) -> Option<Standstill> {
        self.witness.told.map(|told| told.0)
    }

    /// The balance and the other threads' state, if only a frame can make this process go on. The caller has just
    /// found no work. Unless it is to be `thorough`, it takes parked threads to be parked still.
    fn stillness(&mut self, idle: Idle, thorough: bool) -> Option<(u64, os::Parking)> {
        let Idle::Waiting { since, needs_frame: true } = idle else { return None };
        if !self.witness.proves_deadlocks || since.elapsed() < LONG_WAIT || self.has_chores() {
            return None;
        }
        if self.reaches_other_jobs() {
            return None;
        }
        let balance = self.transport.balance()?;
        let parking = match self.witness.told {
            // No other thread may call MPI while this one is in it.
            _ if self.thread_level() < ThreadLevel::Multiple => os::Parking::default(),
            Some((_, parking)) if !thorough => parking,
            _ => os::other_threads_parked(&mut self.witness.runner)?,
        };
        Some((balance, parking))
    }

    fn latest_inquiry(&self) -> Option<u32> {
        let line = self.line()?;
        std::iter::from_fn(|| line.try_receive::<u32>().ok()?).last().map(|(number, _)| number)
    }
}

impl Mpi {
    /// For a thread that has just found no work. It then looks for work again.
    #[cold]
    pub(crate) fn look_up(&mut self, idle: Idle) {
        self.witness.next_look = Instant::now() + TICK / 2;
        let (before, inquiry) = (self.standstill(), self.witness.heard.take());
        let is_own_judge = before.is_some() && self.job.size() == 1 && self.line().is_none();
        let is_asked = inquiry.is_some() || is_own_judge;
        // A thread that tests says nothing about one that waits.
        if let Idle::Waiting { .. } = idle {
            let state = self.stillness(idle, is_asked);
            self.tell(state);
        }
        if is_asked {
            let testimony = self.testimony(idle);
            let site = self.unlocked(site);
            match inquiry {
                Some(inquiry) => {
                    _ = self.give_evidence(&Evidence::Testimony { inquiry, site, testimony: Box::new(testimony) })
                }
                None if self.standstill() == before && before.is_some_and(|before| before.balance == 0) => {
                    let accounts =
                        [(0, Account { rank: 0, scene: site.scene(&mut OwnStack(stack::described())), testimony })]
                            .into();
                    self.job.abort(DEADLOCK_CODE.into(), &report_deadlock(&accounts, 1))
                }
                None => {}
            }
        }
        self.witness.missed = None;
        self.witness.heard = self.latest_inquiry();
        if self.witness.heard.is_some() {
            self.witness.next_look = Instant::now();
        }
    }
}

fn site() -> Site {
    let known = hook::latest().map(|call| (call.name.into(), call.caller.place()));
    Site { stack: stack::places(), known, python: stack::python_line() }
}

/// For a process that has no launcher to look up its site.
struct OwnStack(Vec<(Place, String, Line)>);

impl Atlas for OwnStack {
    fn symbol(&mut self, place: &Place) -> Option<String> {
        self.0.iter().find(|call| call.0 == *place).map(|call| call.1.clone())
    }

    fn line(&mut self, place: &Place) -> Line {
        match place {
            Place::Source(line) => line.clone(),
            _ => self.0.iter().find(|call| call.0 == *place).map(|call| call.2.clone()).unwrap_or_default(),
        }
    }
}
