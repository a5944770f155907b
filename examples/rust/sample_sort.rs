//! Sorts keys that are spread over the ranks, so that each rank ends up with one range of them.

use dunlin::{And, Comm, Sum};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

const KEYS_PER_RANK: usize = 100_000;
/// More samples make the ranks' shares more even.
const SAMPLES_PER_RANK: usize = 64;

fn main() {
    dunlin::launch(4);
    dunlin::run(|world| {
        let random = BuildHasherDefault::<DefaultHasher>::default();
        let keys = (0..KEYS_PER_RANK).map(|index| random.hash_one((world.rank(), index))).collect();
        let keys = sort(world, keys)?;

        let greatest = keys.last().copied().unwrap_or(0);
        let greatest_below = world.exclusive_scan(&greatest, dunlin::Max)?.unwrap_or(0);
        let in_order = keys.is_sorted() && keys.first().is_none_or(|&least| least >= greatest_below);
        let (in_order, count) = (world.all_reduce(&in_order, And)?, world.all_reduce(&keys.len(), Sum)?);
        if world.rank() == 0 {
            println!("{count} keys are {}", if in_order { "in order" } else { "out of order" });
        }
        Ok(())
    })
}

fn sort(world: &Comm, mut keys: Vec<u64>) -> dunlin::Result<Vec<u64>> {
    keys.sort_unstable();
    let mine: Vec<_> = keys.iter().copied().step_by(keys.len().div_ceil(SAMPLES_PER_RANK).max(1)).collect();
    let mut samples = world.all_gather_v(&mine)?.into_items();
    samples.sort_unstable();

    // Every rank picks the same splitters, and cuts its keys at them.
    let mut rest = &keys[..];
    let mut shares = Vec::new();
    for rank in 1..world.size() {
        let splitter = samples.get(rank * samples.len() / world.size());
        let share;
        (share, rest) = rest.split_at(rest.partition_point(|key| Some(key) < splitter));
        shares.push(share);
    }
    shares.push(rest);

    let mut keys = world.all_to_all_v(&shares)?.into_items();
    keys.sort();
    Ok(keys)
}
