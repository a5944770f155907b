//! The timer that calls the helper when the rank has left work undone.
//!
//! Each call takes the core from the rank, and slowed long messages by a sixth. So a rank that polls keeps putting the
//! timer off, and it runs out only once the rank has left MPI.

use crate::os::net::Timer;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// How long unfinished work waits for the rank.
pub const TICK: Duration = Duration::from_micros(500);

pub struct Watch {
    timer: Arc<Timer>,
    /// When the timer was set, unless it has been heard since.
    set_at: Option<Instant>,
    /// How often the rank has looked for frames.
    pub polls: u64,
    /// The same when the timer was last set or heard.
    polls_then: u64,
}

impl Watch {
    pub fn new(timer: Arc<Timer>) -> Self {
        Self { timer, set_at: None, polls: 0, polls_then: 0 }
    }

    pub fn is_set(&self) -> bool {
        self.set_at.is_some()
    }

    pub fn set(&mut self) {
        if !self.is_set() {
            self.restart(TICK);
        }
    }

    pub fn restart(&mut self, delay: Duration) {
        self.timer.set(delay);
        (self.set_at, self.polls_then) = (Some(Instant::now()), self.polls);
    }

    pub fn stop(&mut self) {
        self.timer.stop();
        self.set_at = None;
    }

    pub fn is_half_over(&self) -> bool {
        self.set_at.is_some_and(|set_at| set_at.elapsed() > TICK / 2)
    }

    /// For the helper. Says whether the rank has been away since the timer was set, or since the last call.
    pub fn look(&mut self, ticked: bool) -> bool {
        if ticked {
            self.stop();
        }
        std::mem::replace(&mut self.polls_then, self.polls) == self.polls
    }
}
