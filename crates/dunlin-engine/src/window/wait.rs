//! Waiting for operations to complete.

use super::{Window, WindowId};
use crate::witness::Subject;
use crate::{Engine, Mpi};
use dunlin_transport::Peer;
use smallvec::SmallVec;
use std::sync::atomic::{Ordering, fence};

/// Flushes that make no progress, between those that do: some microseconds.
const PATIENCE: u16 = 512;
/// The same where making progress gives up the core, which takes over a microsecond.
const CROWDED_PATIENCE: u16 = 4096;

/// What a rank waits for in a window, and from which of its ranks.
#[derive(Clone, Copy)]
pub enum Expected {
    Lock(u32),
    Post(u32),
    Completion,
    Answer(u32),
}

/// How far the records that have been posted to a target must have got.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Depth {
    /// The target no longer reads its memory for them.
    Fetched,
    /// Their buffers are free.
    Local,
    /// That, and they have left this rank.
    Sent,
    /// The target has served them.
    Applied,
}

/// What must have happened between this rank and a target.
struct Mark {
    rank: u32,
    peer: Peer,
    answered: u64,
    sent: u64,
}

impl Window {
    /// Keeps this rank's loads and stores of the window from passing those that follow.
    #[inline(always)]
    pub(super) fn order_accesses(&mut self) {
        fence(Ordering::AcqRel);
        if std::mem::take(&mut self.stored) {
            fence(Ordering::SeqCst);
        }
    }

    /// Takes the targets that have nothing under way off the list.
    fn prune_busy(&mut self) {
        self.busy.retain(|&rank| {
            let outgoing = self.members[rank as usize].outgoing.as_mut().expect("it has been posted a record");
            outgoing.listed = outgoing.unconfirmed || outgoing.answered() < outgoing.asked;
            outgoing.listed
        });
    }
}

impl Engine {
    fn mark(&mut self, id: WindowId, rank: u32, depth: Depth) -> Mark {
        if depth == Depth::Applied {
            self.ask_confirmation(id, rank);
        }
        let window = self.windows.live(id);
        let (peer, outgoing) = (window.peer(rank), window.member(rank).outgoing.as_ref());
        let (asked, long_get, sequel) = outgoing.map_or((0, 0, 0), |it| (it.asked, it.last_long_get, it.last_sequel));
        let (answered, sent) = match depth {
            Depth::Fetched => (long_get, 0),
            Depth::Local => (asked, sequel),
            Depth::Sent => (asked, self.lane(peer).mark()),
            Depth::Applied => (asked, 0),
        };
        Mark { rank, peer, answered, sent }
    }

    fn has_reached(&mut self, id: WindowId, mark: &Mark) -> bool {
        let outgoing = &self.windows.live(id).member(mark.rank).outgoing;
        outgoing.as_ref().is_none_or(|outgoing| outgoing.answered() >= mark.answered)
            && (mark.sent == 0 || self.lane(mark.peer).has_sent(mark.sent))
    }
}

impl Mpi {
    /// Every wait of a window's, but for its collectives.
    pub(super) fn wait_on_window(&mut self, id: WindowId, expected: Expected, done: impl FnMut(&mut Engine) -> bool) {
        let (what, rank) = match expected {
            Expected::Lock(rank) => ("the lock of", Some(rank)),
            Expected::Post(rank) => ("MPI_Win_post by", Some(rank)),
            Expected::Completion => ("MPI_Win_complete by each origin", None),
            Expected::Answer(rank) => ("a lock or an answer from", Some(rank)),
        };
        self.wait_about(Subject::Other { what, comm: id.0, rank }, done);
    }

    /// Waits for the records that have been posted to `ranks` so far.
    pub(super) fn finish(&mut self, id: WindowId, ranks: &[u32], depth: Depth) {
        let mut marks = SmallVec::<Mark, 8>::new();
        for &rank in ranks {
            let mark = self.mark(id, rank, depth);
            if !self.has_reached(id, &mark) {
                self.send_lane(mark.peer);
                marks.push(mark);
            }
        }
        for mark in marks {
            self.wait_on_window(id, Expected::Answer(mark.rank), |engine| engine.has_reached(id, &mark));
        }
        let window = self.windows.live(id);
        // Looking at all is in proportion to the work just done.
        if window.busy.len() <= 2 * ranks.len() {
            window.prune_busy();
        }
    }

    pub(super) fn finish_all(&mut self, id: WindowId, depth: Depth) {
        let busy = &self.windows.live(id).busy;
        if !busy.is_empty() {
            let ranks = SmallVec::<u32, 16>::from(busy.as_slice());
            self.finish(id, &ranks, depth);
        }
    }

    /// Makes progress now and then, for calls that need none themselves: a loop of them may be a wait for a rank that
    /// needs this one's help or its core. A flush has a `cost` of 1.
    pub fn breathe(&mut self, id: WindowId, cost: u16) {
        let fresh = if self.crowded { CROWDED_PATIENCE } else { PATIENCE };
        let Some(window) = self.windows.find(id) else { return };
        let left = window.patience.checked_sub(cost);
        window.patience = left.unwrap_or(fresh);
        if left.is_none() {
            self.poll_until(|_| false);
        }
    }
}
