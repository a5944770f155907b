//! Measuring how fast each rank is.

use super::Site;
use super::agree::one_sided;
use crate::{Comm, Result};
use std::hint::black_box;
use std::time::{Duration, Instant};

/// Ranks that share a core each get several turns in this time.
const TRIAL: Duration = Duration::from_millis(100);

/// Every rank's speed at arithmetic, with a mean of 1. All ranks compute at once for 0.1 s, so a shared core shows.
///
/// ```
/// # dunlin::launch(2); dunlin::run(|world| {
/// let speeds = dunlin::balance::speeds(world)?;
/// let mine = dunlin::balance::Split::by_speed(1000, &speeds)?.range(world.rank());
/// # assert_eq!(world.all_reduce(&mine.len(), dunlin::Sum)?, 1000);
/// # Ok(()) });
/// ```
#[track_caller]
pub fn speeds(comm: &Comm) -> Result<Vec<f64>> {
    let mut values = [1.0_f64; 2048];
    measure(Site::here("speeds"), comm, || {
        black_box(&mut values).iter_mut().for_each(|value| *value = *value * 0.5 + 1.0)
    })
}

/// Like [`speeds`], for a short sample of the program's own work. Ranks repeat it different numbers of times, so it must
/// not communicate.
#[track_caller]
pub fn speeds_at(comm: &Comm, work: impl FnMut()) -> Result<Vec<f64>> {
    measure(Site::here("speeds_at"), comm, work)
}

fn measure(site: Site, comm: &Comm, mut work: impl FnMut()) -> Result<Vec<f64>> {
    site.run(|site| {
        one_sided(comm)?;
        (site.mark(), comm.barrier()).1?;
        let (start, mut rounds) = (Instant::now(), 0.0);
        while rounds == 0.0 || start.elapsed() < TRIAL {
            work();
            rounds += 1.0;
        }
        let _call = site.mark();
        let rates = comm.all_gather(&(rounds / start.elapsed().as_secs_f64()))?;
        let mean = rates.iter().sum::<f64>() / rates.len() as f64;
        Ok(rates.iter().map(|rate| rate / mean).collect())
    })
}
