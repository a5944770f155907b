//! The cases of `balancing/rates.c`, through the Rust interface.

use dunlin::balance::{Pool, Sharing, aggregate};
use dunlin::{Comm, Max, Result, Sum};
use std::time::Instant;

/// Returns how many things this rank got through, or 0 if one was wrong.
fn run(world: &Comm, name: &str, count: usize) -> Result<usize> {
    if let "stream" | "exchange" = name {
        let (mut sum, next) = (0, (world.rank() + 1) % world.size());
        let sent = if name == "stream" && world.rank() % 2 == 1 { 0 } else { count };
        let add_up = |item: usize, _, _: &mut _| {
            sum += item;
            Ok(())
        };
        aggregate(world, add_up, |items| (0..sent).try_for_each(|item| items.push(item, next)))?;
        return Ok(if sum == count * (count - 1) / 2 { count } else { 0 });
    }
    let tasks = Vec::from_iter(0..if world.rank() == 0 { count } else { 0 });
    let pool = Pool::default().sharing(if name == "master" { Sharing::Master } else { Sharing::Stealing });
    let results = pool.run(world, &tasks, |task, _| Result::<_>::Ok(task))?;
    Ok(if results == Some(tasks) { count } else { 0 })
}

fn main() {
    dunlin::launch(2);
    dunlin::run(|world| {
        for name in std::env::args().skip(1) {
            let (mut count, mut batches) = (64, 0);
            while batches < 3 {
                world.barrier()?;
                let start = Instant::now();
                let done = world.all_reduce(&run(world, &name, count)?, Sum)?;
                let seconds = world.all_reduce(&start.elapsed().as_secs_f64(), Max)?;
                if done > 0 && batches == 0 && seconds < 0.03 {
                    count *= 2;
                    continue;
                }
                batches += 1;
                match (world.rank(), done) {
                    (0, 0) => println!("{name} wrong"),
                    (0, _) => println!("{name} {}", done as f64 / seconds / 1e6),
                    _ => {}
                }
            }
        }
        Ok(())
    })
}
