//! Counts how often each remainder of a square occurs. The bins are dealt out, and each hit goes to its bin's rank.

use dunlin::Max;
use dunlin::balance::aggregate;

const SAMPLES: usize = 1_000_000;
const BINS: usize = 1000;

fn main() {
    dunlin::launch(4);
    dunlin::run(|world| {
        let mut bins = [0_u32; BINS];
        let count_hit = |bin: usize, _source, _: &mut _| {
            bins[bin] += 1;
            Ok(())
        };
        let mut mine = (world.rank()..SAMPLES).step_by(world.size()).map(|sample| sample * sample % BINS);
        aggregate(world, count_hit, |hits| mine.try_for_each(|bin| hits.push(bin, bin % world.size())))?;
        if let Some(fullest) = world.reduce(&bins.into_iter().fold(0, u32::max), Max, 0)? {
            println!("the fullest bin has {fullest} hits");
        }
        Ok(())
    })
}
