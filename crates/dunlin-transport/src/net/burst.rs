//! Which frames to one peer go at once, and which wait to share a system call with those that follow. It does no I/O.
//!
//! A burst is a run of frames with no poll and no pause between them. Its first frame goes at once, and the rest at the
//! next poll. If the program instead leaves MPI after a short burst, later bursts of that length are not held back.

use std::time::{Duration, Instant};

/// A longer pause ends a burst.
const GAP: Duration = Duration::from_micros(20);
/// A batch that has waited this long has been left behind.
const STALE: Duration = Duration::from_micros(200);
/// The longest burst whose frames may all go at once.
const SHORT: u32 = 8;

#[derive(Default)]
pub struct Burst {
    /// When the last frame went, and how often the rank had polled by then.
    last: Option<(Instant, u64)>,
    frames: u32,
    /// The frames after the first that go at once too.
    spared: u32,
}

impl Burst {
    /// Counts a frame, and says whether it may wait. One that `joins` a batch needs no look at the clock.
    pub fn may_wait(&mut self, polls: u64, joins: bool, now: impl FnOnce() -> Instant) -> bool {
        let follows = joins || self.last.is_some_and(|(when, then)| then == polls && now() - when < GAP);
        self.frames = if follows { self.frames.saturating_add(1) } else { 1 };
        if self.frames > SHORT {
            self.spared = 0;
        }
        self.frames > 1 + self.spared
    }

    pub fn note_write(&mut self, polls: u64, now: Instant) {
        self.last = Some((now, polls));
    }

    /// The helper has found a batch.
    pub fn note_unsent(&mut self, now: Instant) {
        if self.frames <= SHORT && self.last.is_some_and(|(when, _)| now - when > STALE) {
            self.spared = self.frames - 1;
        }
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    /// How many frames of a burst go at once.
    fn at_once(burst: &mut Burst, frames: usize, polls: u64, now: Instant) -> usize {
        let goes = |_: &usize| {
            let waits = burst.may_wait(polls, false, || now);
            burst.note_write(polls, now);
            !waits
        };
        (0..frames).filter(goes).count()
    }

    #[test]
    fn a_poll_or_a_pause_ends_a_burst() {
        let (mut burst, now) = (Burst::default(), Instant::now());
        assert_eq!(
            [(0, now), (0, now), (1, now), (1, now + GAP)].map(|(polls, now)| at_once(&mut burst, 5, polls, now)),
            [1, 0, 1, 1]
        );
    }

    #[test]
    fn a_short_burst_is_left_behind_only_once() {
        let (mut burst, now) = (Burst::default(), Instant::now());
        assert_eq!(at_once(&mut burst, 3, 0, now), 1);
        burst.note_unsent(now + 2 * STALE);
        assert_eq!(
            [(3, 1), (64, 2), (64, 3)].map(|(frames, polls)| at_once(&mut burst, frames, polls, now)),
            [3, 3, 1]
        );
    }
}
