//! Threads that communicate at once.

use crate::{LENGTHS, around, numbers};
use dunlin::{Comm, Result, Shared, Sum, Tag, op};
use std::thread;

fn work(world: &Comm, own: &Comm, number: u32) -> Result<()> {
    let ((next, previous), tag) = (around(world), Tag(number));
    for len in LENGTHS.repeat(3) {
        let sending = world.start(op::send(numbers(world.rank(), len), (next, tag)))?;
        assert_eq!(world.recv::<Vec<u64>>((previous, tag))?, numbers(previous, len));
        sending.wait()?;
        // Each thread uses other types than its neighbour, whose labels must not leak into its messages.
        match number % 2 {
            0 => assert_eq!(own.all_reduce(&1.0, Sum)?, own.size() as f64),
            _ => assert_eq!(own.duplicate()?.all_reduce(&1, |a: usize, b| a + b)?, own.size()),
        }
    }
    Ok(())
}

#[dunlin::test(ranks = [1, 3])]
fn threads_share_the_engine(world: Shared) -> Result<()> {
    let comms = (0..4).map(|_| world.duplicate()).collect::<Result<Vec<_>>>()?;
    thread::scope(|threads| {
        for (number, own) in (0..).zip(&comms) {
            let own = world.share(own);
            threads.spawn(move || work(&world, &own, number).unwrap());
        }
    });
    Ok(())
}
