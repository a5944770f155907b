//! Keeping a crowded job's ranks evenly spread over the processors.
//!
//! The scheduler is slow to even out processes that keep yielding, and a round of a collective takes as long as the
//! fullest processor needs. So a waiting rank now and then returns to a processor of its own choice. It is not bound
//! there: the scheduler stays free to move ranks that compute.

use rustix::thread::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity};

/// Yields between looks, so that moving, at some 20 µs, costs at most a few percent.
const YIELDS: u32 = 128;

pub struct Home {
    /// This rank's place among the node's, and how many there are.
    seat: (usize, usize),
    processor: Option<usize>,
    yields: u32,
}

impl Home {
    pub fn new(seat: usize, ranks: usize) -> Self {
        Self { seat: (seat, ranks), processor: None, yields: 0 }
    }

    /// Call it before each yield.
    #[inline]
    pub fn note_yield(&mut self) {
        self.yields = self.yields.wrapping_add(1);
        if self.yields % YIELDS == 8 && self.processor != Some(sched_getcpu()) {
            self.go().ok();
        }
    }

    #[cold]
    fn go(&mut self) -> rustix::io::Result<()> {
        let allowed = sched_getaffinity(None)?;
        let ((seat, ranks), count) = (self.seat, allowed.count() as usize);
        self.processor = (0..CpuSet::MAX_CPU).filter(|&cpu| allowed.is_set(cpu)).nth(seat % count);
        // Under a quota, each rank may have a processor to itself.
        if let Some(processor) = self.processor.filter(|_| ranks > count) {
            let mut only = CpuSet::new();
            only.set(processor);
            sched_setaffinity(None, &only)?;
            sched_setaffinity(None, &allowed)?;
        }
        Ok(())
    }
}
