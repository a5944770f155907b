//! Making progress, and what to do when there is none to make: spin, give up the core, or sleep.

mod home;
mod rivals;

pub use {home::Home, rivals::Rivals};

use crate::access::{self, Awaited};
use crate::witness::{Idle, TICK};
use crate::{Engine, Mpi};
use dunlin_transport::{Peer, Sleep, Transport};
use std::time::{Duration, Instant};

/// Idle polls before a rank with a core of its own starts to offer it to other programs: some microseconds.
const SPINS: u32 = 400;
/// The same where each poll is a system call.
const NETWORK_SPINS: u32 = 32;
/// How long it goes on doing that. A wake-up takes about 17 µs, so a longer wait loses at most 1%.
const AWAKE: Duration = Duration::from_millis(2);
/// A rank in a crowded job sleeps once it has given up this many turns, and for this long divided by the ranks on
/// a core. A turn costs a third of a sleep and a wake-up, and one or two end most waits; but the more ranks wait long,
/// the more they delay those with work.
const CROWDED_YIELDS: u32 = 3;
const CROWDED_AWAKE: Duration = Duration::from_micros(1600);
/// Looks at one ring before the others get attention.
const LINGER_SPINS: u32 = 400;
const LINGER_READS: u32 = 64;
const LINGER_YIELDS: u32 = 2;
/// The most steps in a call that does not wait, so that a flood cannot hold it up.
const POLL_STEPS: u32 = 1024;

/// How far one wait has gone without progress.
#[derive(Default)]
struct Idleness {
    polls: u32,
    since: Option<Instant>,
    /// Set while the last look before sleeping is taken.
    sleep: Option<Sleep>,
    /// This thread polls for all.
    is_poller: bool,
}

fn timed_yield() -> (Instant, Instant) {
    let start = Instant::now();
    std::thread::yield_now();
    (start, Instant::now())
}

pub fn spins(transport: &Transport) -> u32 {
    if transport.polls_are_slow() { NETWORK_SPINS } else { SPINS }
}

impl Engine {
    #[inline(always)]
    pub(crate) fn has_chores(&self) -> bool {
        !self.backlog.is_empty() | !self.fetchable.is_empty() | self.collectives.has_ready() | self.probed.is_some()
    }

    /// Waits briefly for a frame from `peer` alone, unless other work could be held up. `posted` is how many of the
    /// posted receives are the caller's. Others' frames stay in their rings, from where they can later be taken
    /// straight to their place.
    #[inline(always)]
    pub(crate) fn linger(&mut self, peer: Peer, posted: usize) -> bool {
        self.may_skip_progress(posted)
            && (self.transport.has_frame(peer) || (self.is_at_leisure(posted) && self.watch_ring(peer)))
    }

    /// False now and then, so that a rank whose messages are always there in time still serves its other requests.
    /// That copies early messages aside, so it is rare unless some are known to wait.
    #[inline(always)]
    fn may_skip_progress(&mut self, posted: usize) -> bool {
        self.shortcuts = self.shortcuts.wrapping_add(1);
        !self.shortcuts.is_multiple_of(256) || (self.shortcuts != 0 && self.is_at_leisure(posted))
    }

    /// Like `linger`, for a frame from anyone.
    #[inline(never)]
    pub(crate) fn linger_for_any(&mut self) -> Option<Peer> {
        (self.may_skip_progress(0) && self.is_at_leisure(0))
            .then(|| self.transport.poll().or_else(|| self.keep_looking(self.spins, Transport::poll)))?
    }

    #[inline(always)]
    fn is_at_leisure(&self, posted: usize) -> bool {
        !self.has_chores() && self.posted.len() <= posted
    }

    #[inline(never)]
    fn watch_ring(&mut self, peer: Peer) -> bool {
        if self.transport.is_remote(peer) {
            return self.watch_socket(peer);
        }
        self.keep_looking(LINGER_SPINS, |transport| transport.has_frame(peer).then_some(peer)).is_some()
    }

    /// Reading one peer's socket saves asking the kernel which are ready.
    #[inline(never)]
    fn watch_socket(&mut self, peer: Peer) -> bool {
        let look = |transport: &mut Transport| transport.look_far(peer).then_some(peer);
        let found = look(&mut self.transport).or_else(|| self.keep_looking(LINGER_READS, look));
        found.is_some() && self.transport.has_frame(peer)
    }

    #[inline(always)]
    fn keep_looking(&mut self, spins: u32, look: impl Fn(&mut Transport) -> Option<Peer>) -> Option<Peer> {
        // Other threads are locked out meanwhile.
        let looks = match (self.crowded, !access::is_biased()) {
            (false, false) => spins,
            (false, true) => spins / 8,
            (true, false) => LINGER_YIELDS,
            (true, true) => 0,
        };
        for _ in (0..looks).take_while(|_| !access::is_wanted()) {
            if self.crowded {
                if self.rivals.hold_the_core(Instant::now) {
                    break;
                }
                self.home.note_yield();
                let (start, end) = timed_yield();
                self.rivals.note_yield(start, end);
            } else {
                // Without the pause, the processor takes 20 ns longer to leave the loop.
                std::hint::spin_loop();
            }
            if let Some(peer) = look(&mut self.transport) {
                return Some(peer);
            }
        }
        None
    }

    /// A step for messages alone, which never calls the program. It says whether there was anything to do.
    pub(crate) fn step_messages(&mut self) -> bool {
        self.send_backlog() | self.transport.poll().map(|peer| self.receive_from(peer)).is_some()
    }
}

impl Mpi {
    /// Does a little of each kind of work, and says whether there was any.
    #[inline(always)]
    pub(crate) fn step(&mut self) -> bool {
        let worked = self.has_chores() && self.do_chores();
        let Some(peer) = self.transport.poll() else { return worked };
        self.receive_from(peer);
        true
    }

    #[inline(never)]
    fn do_chores(&mut self) -> bool {
        let probed = self.probed.take().map(|peer| self.receive_from(peer)).is_some();
        probed | self.advance_ready() | self.send_backlog() | self.fetch_stalled()
    }

    /// Makes progress until `done`, which is asked after every step. With `for_space`, it may depend on peers
    /// releasing frames.
    #[inline(always)]
    pub(crate) fn block_on(&mut self, for_space: bool, done: impl FnMut(&mut Engine) -> bool) {
        self.block_for(Awaited::AnyEvent, for_space, done);
    }

    /// Like [`Self::block_on`]. While another thread polls, this one is woken only for what is `awaited`.
    #[inline(always)]
    pub(crate) fn block_for(&mut self, awaited: Awaited, for_space: bool, mut done: impl FnMut(&mut Engine) -> bool) {
        let mut idleness = Idleness::default();
        while !done(self) {
            if !self.step() {
                self.idle(&mut idleness, awaited, for_space);
            } else if idleness.polls > 0 {
                self.rouse(&mut idleness);
            } else if self.keeps_others_waiting() {
                self.let_others_in();
            }
        }
        if idleness.is_poller {
            self.rouse(&mut idleness);
            // A follower takes over when this thread lets go of the lock.
            self.waiters.poller = None;
        }
    }

    /// Makes progress until `done`, which is asked again whenever a request completes or a message arrives.
    #[inline]
    pub fn wait_until(&mut self, mut done: impl FnMut(&mut Engine) -> bool) {
        let mut seen = None;
        self.block_on(false, |engine| seen.replace(engine.events) != Some(engine.events) && done(engine));
    }

    /// Like [`Self::wait_until`], but returns false when there is nothing to do.
    #[inline]
    pub fn poll_until(&mut self, mut done: impl FnMut(&mut Engine) -> bool) -> bool {
        let mut seen = None;
        for _ in 0..POLL_STEPS {
            if seen.replace(self.events) != Some(self.events) && done(self) {
                return true;
            }
            if !self.step() {
                self.note_fruitless_poll();
                break;
            }
        }
        false
    }

    /// Returns the time afterwards.
    fn offer_core(&mut self) -> Instant {
        self.tend_guests();
        if self.crowded {
            self.home.note_yield();
        }
        let (start, end) = self.unlocked(timed_yield);
        self.rivals.note_yield(start, end);
        end
    }

    /// Gives the threads that want the engine a turn.
    #[inline(never)]
    fn let_others_in(&mut self) {
        // The mutex is not fair, and a thread that waits for it may need this one's processor.
        if access::is_wanted() && !self.rivals.hold_the_core(Instant::now) {
            self.offer_core();
        } else {
            self.unlocked(std::hint::spin_loop);
        }
    }

    /// A loop of tests is a wait too, and must not keep the core from the rank that it waits for.
    fn note_fruitless_poll(&mut self) {
        self.fruitless_polls += 1;
        if self.crowded || self.fruitless_polls >= self.spins {
            self.fruitless_polls = 0;
            let now = self.offer_core();
            if self.witness.is_due(now) {
                self.look_up(Idle::Testing);
            }
        }
    }

    #[inline(always)]
    fn idle(&mut self, idleness: &mut Idleness, awaited: Awaited, for_space: bool) {
        idleness.polls = idleness.polls.saturating_add(1);
        // Among threads a short spin often ends the wait, and saves handing the polling to and fro.
        let spins = if access::is_biased() { self.spins } else { self.spins / 8 * u32::from(!access::is_wanted()) };
        if self.crowded || idleness.polls > spins {
            self.rest(idleness, awaited, for_space);
        } else {
            std::hint::spin_loop();
        }
    }

    #[inline(never)]
    fn rest(&mut self, idleness: &mut Idleness, awaited: Awaited, for_space: bool) {
        if !idleness.is_poller {
            if self.waiters.poller.is_some() {
                return self.follow(awaited, for_space);
            }
            (idleness.is_poller, self.waiters.poller) = (true, Some(awaited));
        }
        if let (Some(sleep), Some(since)) = (idleness.sleep, idleness.since) {
            let start = Instant::now();
            if self.witness.is_due(start) {
                return self.look_up(Idle::Waiting { since, needs_frame: !for_space });
            }
            // SAFETY: the engine, and so its transport, lasts as long as the process.
            self.unlocked(|| unsafe { sleep.wait(TICK) });
            let slept = start.elapsed();
            self.observations.note_sleep(slept);
            // Asking afresh to be woken would interrupt every rank that computes.
            if slept < TICK || !self.transport.is_unwoken() {
                idleness.sleep = None;
                self.transport.end_sleep();
            }
            return self.tend_guests();
        }
        if !self.crowded && idleness.polls <= self.spins && self.waiters.all_have_processors() {
            return if self.keeps_others_waiting() { self.let_others_in() } else { std::hint::spin_loop() };
        }
        let awake = if self.crowded { CROWDED_AWAKE / self.job.local_ranks_per_core() } else { AWAKE };
        let now = Instant::now();
        let tired = now - *idleness.since.get_or_insert(now) > awake && idleness.polls > CROWDED_YIELDS;
        if (tired || self.rivals.hold_the_core(|| now)) && self.fetchable.is_empty() {
            let for_space = for_space || self.has_chores();
            idleness.sleep = Some(self.transport.prepare_sleep(for_space));
        } else {
            self.offer_core();
        }
    }

    /// Ends a stretch of idleness.
    #[inline(always)]
    fn rouse(&mut self, idleness: &mut Idleness) {
        idleness.polls = 0;
        if idleness.is_poller {
            if idleness.sleep.take().is_some() {
                self.transport.end_sleep();
            }
            idleness.since = None;
            self.end_standstill();
        }
    }
}
