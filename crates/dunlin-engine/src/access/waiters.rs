//! Threads that wait at the same time. One polls the transport, and calls each of the others when its wait may be over.

use super::lock::{self, Seat};
use super::{Mpi, os};
use crate::{Engine, RequestId};
use smallvec::SmallVec;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

/// The values of a follower's bell. They only say when to take the lock again, which orders everything else.
const WAITING: u32 = 0;
const ASLEEP: u32 = 1;
const CALLED: u32 = 2;

/// Yields before a follower sleeps, about 100 µs, if each thread has a processor. Otherwise they would delay the threads
/// that have work.
const YIELDS: u32 = 200;
/// Space in a ring comes with no event, so a follower that waits for it looks again after this long.
const LOOK_FOR_SPACE: Duration = Duration::from_micros(100);

/// What can end a wait.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Awaited {
    #[default]
    AnyEvent,
    /// The request has at most this many parts pending.
    Parts(RequestId, u32),
}

#[derive(Default)]
pub struct Waiters {
    pub poller: Option<Awaited>,
    followers: Vec<(Awaited, &'static Seat)>,
    /// Followers that have been called, and have not yet taken the lock.
    called: usize,
    /// [`Engine::events`] when they were last told.
    announced: u64,
    processors: Option<usize>,
}

impl Waiters {
    /// What each waiting thread waits for.
    pub fn awaited(&self) -> impl Iterator<Item = Awaited> {
        self.poller.into_iter().chain(self.followers.iter().map(|follower| follower.0))
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.poller.is_none() && self.followers.is_empty() && self.called == 0
    }

    /// Whether the poller can spin without keeping another waiting thread from running.
    pub fn all_have_processors(&mut self) -> bool {
        let others = self.followers.len() + self.called;
        others == 0 || others < *self.processors.get_or_insert_with(os::processors)
    }
}

/// Followers to wake once the lock is free, so that they do not wake only to wait for it.
#[derive(Default)]
pub struct Sleepers(SmallVec<&'static Seat, 4>);

impl Sleepers {
    fn call(&mut self, seat: &'static Seat) {
        if seat.bell.swap(CALLED, Relaxed) == ASLEEP {
            self.0.push(seat);
        }
    }

    pub fn wake(self) {
        self.0.iter().for_each(|seat| os::wake(&seat.bell));
    }
}

impl Engine {
    /// Whether this thread should let go of the lock, for the sake of others.
    #[inline(always)]
    pub(crate) fn keeps_others_waiting(&self) -> bool {
        lock::is_wanted() || (!self.waiters.followers.is_empty() && self.waiters.announced != self.events)
    }

    /// Calls the waiting threads that have something to do.
    pub(super) fn announce(&mut self) -> Sleepers {
        let has_chores = self.has_chores();
        let (Self { waiters, requests, transport, events, .. }, mut sleepers) = (self, Sleepers::default());
        let has_news = std::mem::replace(&mut waiters.announced, *events) != *events;
        let may_be_over = |awaited| match awaited {
            Awaited::AnyEvent => true,
            Awaited::Parts(id, parts) => requests.get(id.0).is_none_or(|request| request.pending <= parts),
        };
        if has_news {
            let called = waiters.followers.extract_if(.., |follower| may_be_over(follower.0));
            waiters.called += called.map(|(_, seat)| sleepers.call(seat)).count();
        }
        match waiters.poller {
            Some(awaited) if has_chores || (has_news && may_be_over(awaited)) => transport.interrupt_sleep(),
            // The longest wait is the least likely to end soon, and to need yet another successor.
            None if waiters.called == 0 && !waiters.followers.is_empty() => {
                sleepers.call(waiters.followers.remove(0).1);
                waiters.called = 1;
            }
            _ => {}
        }
        sleepers
    }
}

impl Mpi {
    /// Waits without the lock while another thread polls, until there is reason to look again.
    pub(crate) fn follow(&mut self, awaited: Awaited, for_space: bool) {
        assert!(self.seat.is_none(), "a thread cannot wait inside a callback from its own wait");
        // SAFETY: with no seat, this thread holds the mutex.
        let (sleepers, seat) = (self.announce(), unsafe { lock::own_seat() });
        let (crowded, may_yield) = (self.crowded, !self.rivals.hold_the_core(Instant::now));
        let waiters = &mut self.waiters;
        seat.bell.store(WAITING, Relaxed);
        waiters.followers.push((awaited, seat));
        let yields = 0..if may_yield && !crowded && waiters.all_have_processors() { YIELDS } else { 0 };
        self.unlocked(|| {
            sleepers.wake();
            yields.take_while(|_| seat.bell.load(Relaxed) == WAITING).for_each(|_| std::thread::yield_now());
            if seat.bell.compare_exchange(WAITING, ASLEEP, Relaxed, Relaxed).is_ok() {
                os::sleep_on(&seat.bell, ASLEEP, for_space.then_some(LOOK_FOR_SPACE));
            }
        });
        match seat.bell.load(Relaxed) {
            CALLED => self.waiters.called -= 1,
            _ => self.waiters.followers.retain(|follower| !std::ptr::eq(follower.1, seat)),
        }
    }
}
