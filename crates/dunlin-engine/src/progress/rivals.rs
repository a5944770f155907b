//! Noticing that yielding does not pay.
//!
//! A yield to a process that computes costs a whole time slice, while a sleeper gets its core back as soon as it is
//! woken. So a rank whose yields keep being slow sleeps instead, for longer each time that it finds them slow again.

use std::time::{Duration, Instant};

/// The kernel's shortest time slice is 0.7 ms.
const SLOW: Duration = Duration::from_micros(600);
const FIRST_PAUSE: Duration = Duration::from_millis(2);
const LONGEST_PAUSE: Duration = Duration::from_millis(256);

#[derive(Default)]
pub struct Rivals {
    /// A bit for each of the latest yields, set if it was slow.
    slow: u16,
    pause: Duration,
    pause_ends: Option<Instant>,
}

impl Rivals {
    #[inline]
    pub fn note_yield(&mut self, start: Instant, end: Instant) {
        self.slow = self.slow << 1 | u16::from(end - start > SLOW);
        if self.slow == 0 {
            self.pause = Duration::ZERO;
        } else if self.slow & 1 == 1 && self.slow.count_ones() >= 3 {
            self.pause = (2 * self.pause).clamp(FIRST_PAUSE, LONGEST_PAUSE);
            self.pause_ends = Some(end + self.pause);
        }
    }

    /// Whether to sleep rather than yield.
    #[inline]
    pub fn hold_the_core(&mut self, now: impl FnOnce() -> Instant) -> bool {
        self.pause_ends.take_if(|end| *end <= now());
        self.pause_ends.is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// For how many milliseconds yielding is avoided after yields of these lengths, in microseconds.
    fn pause_after(yields: &[u64]) -> usize {
        let (mut rivals, mut now) = (Rivals::default(), Instant::now());
        for &micros in yields {
            let start = now;
            now += Duration::from_micros(micros);
            rivals.note_yield(start, now);
        }
        (0..).take_while(|&millis| rivals.hold_the_core(|| now + Duration::from_millis(millis))).count()
    }

    #[test]
    fn only_repeated_slow_yields_stop_yielding() {
        assert_eq!(pause_after(&[3000, 5, 5, 3000, 5]), 0);
        assert_eq!(pause_after(&[3000, 5, 3000, 5, 3000]), 2);
        assert_eq!(pause_after(&[3000; 40]), 256);
    }

    #[test]
    fn quick_yields_wipe_the_slate() {
        assert_eq!(pause_after(&[[3000; 16], [5; 16], [3000; 16]].concat()[..35]), 2);
    }
}
