//! Relates the ranks' clock to their launcher's, and that to its parent's.

use std::time::{Duration, Instant};

use dunlin_trace::Clock;
use dunlin_trace::account::Conversion;

/// Long enough to find the rate of ticks to a part in a thousand.
const CALIBRATION: Duration = Duration::from_micros(500);

/// A launcher's clock: nanoseconds since it began to profile.
pub struct Stopwatch {
    /// The ranks' clock.
    pub clock: Clock,
    start: Instant,
    first_tick: u64,
}

/// Both clocks at one moment. Of a few tries, it takes the one that was least interrupted.
fn read_both(clock: Clock) -> (Instant, u64) {
    let tries = (0..8).map(|_| (clock.now(), Instant::now(), clock.now()));
    let (before, time, after) = tries.min_by_key(|(before, _, after)| after.abs_diff(*before)).expect("it tried");
    (time, before.midpoint(after))
}

impl Stopwatch {
    pub fn start() -> Stopwatch {
        let clock = Clock::choose();
        let (start, first_tick) = read_both(clock);
        std::thread::sleep(CALIBRATION);
        Stopwatch { clock, start, first_tick }
    }

    pub fn now(&self) -> u64 {
        self.start.elapsed().as_nanos() as u64
    }

    /// From the ranks' clock to this one, by the rate so far.
    pub fn of_ticks(&self) -> Conversion {
        let (time, tick) = read_both(self.clock);
        let rate = (time - self.start).as_nanos() as f64 / (tick - self.first_tick) as f64;
        Conversion { from: self.first_tick, to: 0, rate }
    }
}

/// One moment on this launcher's clock and on its parent's.
#[derive(Clone, Copy, Debug)]
pub struct Comparison {
    own: u64,
    parents: u64,
    pub error: u64,
}

impl Comparison {
    /// The parent read its clock at some time between the question and the answer.
    pub fn new(asked: u64, parents: u64, answered: u64) -> Comparison {
        Comparison { own: asked.midpoint(answered), parents, error: (answered - asked) / 2 }
    }
}

/// The conversion to the parent's clock, and its error, from comparisons before and after the job.
pub fn to_parent(before: Comparison, after: Comparison) -> (Conversion, u64) {
    let (own, parents) = (after.own.saturating_sub(before.own), after.parents.saturating_sub(before.parents));
    // In a short job the comparisons' errors are larger than any drift.
    if own.abs_diff(parents) <= before.error + after.error || own == 0 {
        let best = if before.error < after.error { before } else { after };
        return (Conversion { from: best.own, to: best.parents, rate: 1.0 }, best.error + own.abs_diff(parents));
    }
    let rate = parents as f64 / own as f64;
    (Conversion { from: before.own, to: before.parents, rate }, before.error.max(after.error))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn offset_and_drift_are_found_within_the_stated_error() {
        // The parent's clock is 7 s ahead and 50 parts in a million faster, and it answers late in each exchange.
        let parents = |own: u64| 7_000_000_000 + own + own / 20_000;
        let compare = |asked| Comparison::new(asked, parents(asked + 90_000), asked + 100_000);
        for length in [10_000_000, 3_600_000_000_000] {
            let (conversion, error) = to_parent(compare(0), compare(length));
            assert!(error < 60_000);
            for own in [0, length / 3, length] {
                assert!(conversion.moment(own).abs_diff(parents(own)) <= error, "{own} of {length}");
            }
        }
    }
}
