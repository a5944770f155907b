//! Ranks claim numbers from a shared counter, and count their Collatz steps in a histogram that is spread over all.

use dunlin::Sum;

const NUMBERS: u64 = 10_000;
const BATCH: u64 = 100;
const BINS: usize = 300;

fn steps(start: u64) -> usize {
    std::iter::successors(Some(start), |&n| Some(if n % 2 == 0 { n / 2 } else { 3 * n + 1 }))
        .take_while(|&n| n != 1)
        .count()
}

fn main() {
    dunlin::launch(4);
    dunlin::run(|world| {
        let ranks = world.size();
        let (counter, bins) = (world.window::<u64>(1)?, world.window::<u32>(BINS.div_ceil(ranks))?);
        bins.fence(|bins| {
            while let first @ ..NUMBERS = counter.lock_shared(0, |counter| counter.fetch(Sum, BATCH, 0, 0))? {
                for bin in (first + 1..=first + BATCH).map(steps) {
                    bins.accumulate(Sum, &1u32, bin % ranks, bin / ranks)?;
                }
            }
            Ok(())
        })?;
        let own = bins.to_vec()?.into_iter().zip((world.rank()..).step_by(ranks));
        let fullest = own.max_by_key(|&(count, _)| count).unwrap_or_default();
        let (count, bin) = world.all_reduce(&fullest, dunlin::MaxLoc)?;
        if world.rank() == 0 {
            println!("{count} numbers take {bin} steps");
        }
        Ok(())
    });
}
