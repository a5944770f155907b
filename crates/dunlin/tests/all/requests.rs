//! Nonblocking and persistent operations, and requests that are dropped or forgotten.

use crate::{LENGTHS, around, assert_fails, numbers};
use dunlin::op::{self, Mode, Operation};
use dunlin::{Comm, ErrorKind, Max, Request, Result, Sum, Tag};
use std::sync::Arc;

#[dunlin::test(ranks = [1, 2, 5])]
fn every_mode_delivers(world: &Comm) -> Result<()> {
    let (next, previous) = around(world);
    for mode in [Mode::Standard, Mode::Buffered, Mode::Synchronous, Mode::Ready] {
        for len in LENGTHS {
            let receiving = world.start(op::recv(vec![0; len], previous))?;
            world.barrier()?;
            world.call(op::send(&numbers(world.rank(), len), next).mode(mode))?;
            let (got, status) = receiving.wait()?;
            assert_eq!((got, status.source, status.count), (numbers(previous, len), Some(previous), len));
        }
    }
    Ok(())
}

#[dunlin::test(ranks = 2)]
fn buffered_sends_wait_for_nobody(world: &Comm) -> Result<()> {
    let other = 1 - world.rank();
    world.call(op::send(numbers(world.rank(), 1 << 20), other).mode(Mode::Buffered))?;
    assert_eq!(world.recv::<Vec<u64>>(other)?, numbers(other, 1 << 20));
    Ok(())
}

#[dunlin::test(ranks = [1, 3])]
fn a_scope_waits_for_forgotten_and_dropped_requests(world: &Comm) -> Result<()> {
    let (next, previous) = around(world);
    let (mine, mut rooms) = (numbers(world.rank(), 100_000), vec![vec![0; 100_000]; 12]);
    world.scope(|scope| {
        for (index, room) in rooms.iter_mut().enumerate() {
            std::mem::forget(scope.start(op::recv(room, previous))?);
            match index % 3 {
                0 => std::mem::forget(scope.start(op::send(&mine, next))?),
                1 => drop(scope.start(op::send(mine.clone(), next))?),
                _ => drop(scope.start(op::send(&mine, next))?.wait()?),
            }
        }
        Ok(())
    })?;
    assert!(rooms.iter().all(|room| *room == numbers(previous, 100_000)));
    Ok(())
}

#[dunlin::test(ranks = 1)]
fn a_failed_scope_cancels_its_receives(world: &Comm) -> Result<()> {
    let mut room = 0;
    let result = world.scope(|scope| {
        scope.start(op::recv(&mut room, 0))?;
        scope.start(op::send(&1, 9)).map(drop)
    });
    assert_eq!(result.unwrap_err().kind(), ErrorKind::Rank);
    world.send(&7, 0)?;
    assert_eq!((world.recv(0), room), (Ok(7), 0));
    Ok(())
}

#[dunlin::test(ranks = 2)]
fn owned_buffers_outlive_their_requests(world: &Comm) -> Result<()> {
    let (other, data) = (1 - world.rank(), Arc::<[u64]>::from(numbers(0, 100_000)));
    drop(world.start(op::recv(vec![0_u64; 100_000], other))?);
    std::mem::forget(world.start(op::recv(vec![0_u64; 100_000], (other, Tag(1))))?);
    world.barrier()?;
    world.send(&*data, (other, Tag(1)))?;
    for _ in 0..20 {
        drop(world.start(op::send(data.clone(), other))?);
        assert_eq!(world.recv::<Vec<u64>>(other)?, *data);
        world.barrier()?;
    }
    assert!(Arc::strong_count(&data) <= 4, "finished sends give up their buffers");
    Ok(())
}

#[dunlin::test(ranks = 4)]
fn wait_any_follows_arrivals(world: &Comm) -> Result<()> {
    if world.rank() > 0 {
        world.recv::<bool>(0)?;
        return world.send(&world.rank(), 0);
    }
    let mut requests = (1..4).map(|rank| world.start(op::recv(vec![0], rank))).collect::<Result<Vec<_>>>()?;
    for rank in [2, 3, 1] {
        world.send(&true, rank)?;
        let index = Request::wait_any(&requests).unwrap();
        assert_eq!(requests.remove(index).wait()?.0, [rank]);
    }
    assert_eq!(Request::wait_any(&requests), None);
    Ok(())
}

#[dunlin::test(ranks = [1, 3])]
fn persistent_operations_repeat(world: &Comm) -> Result<()> {
    let (next, previous) = around(world);
    let mut shift = world.prepare(op::send_recv(vec![0], next, vec![0], previous))?;
    let mut sum = world.prepare(op::all_reduce_in_place(vec![0], Sum))?;
    let mut max = world.prepare(op::all_reduce_in_place(vec![0], Max))?;
    for round in 0..5 {
        shift.buffers_mut().0 = vec![round + world.rank()];
        (sum.buffers_mut()[0], max.buffers_mut()[0]) = (round, round + world.rank());
        world.scope(|scope| {
            let mut collectives = [Some(&mut sum), None];
            collectives.rotate_left(world.rank() % 2);
            let mut max = Some(&mut max);
            // Odd and even ranks start the two in different orders.
            for collective in collectives {
                match collective {
                    Some(sum) => drop(scope.start(sum)?),
                    None => drop(scope.start(max.take().unwrap())?),
                }
            }
            Ok(())
        })?;
        let status;
        (shift, status) = world.start(shift)?.wait()?;
        assert_eq!((shift.buffers().1[0], status.source), (round + previous, Some(previous)));
        assert_eq!((sum.buffers()[0], max.buffers()[0]), (round * world.size(), round + world.size() - 1));
    }
    let elsewhere = "all_reduce_in_place: the operation was prepared on another communicator";
    assert_fails(world.duplicate()?.call(&mut sum), ErrorKind::Comm, elsewhere);
    Ok(())
}
