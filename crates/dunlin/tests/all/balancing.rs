//! Loops, pools, rebalancing and aggregation.

use crate::assert_fails;
use dunlin::balance::*;
use dunlin::{AnyRank, AnyTag, Comm, ErrorKind, Max, Result, Sum, op};
use std::cell::Cell;
use std::thread::sleep;
use std::time::Duration;

const SCHEDULES: [Schedule; 4] = [Schedule::Auto, Schedule::Guided, Schedule::Factoring, Schedule::Adaptive];

fn pools(world: &Comm) -> [Pool; 2] {
    [Sharing::Stealing, Sharing::Master].map(|sharing| Pool::default().sharing(sharing).root(world.size() / 2))
}

#[dunlin::test(ranks = [1, 2, 3, 11])]
fn each_index_runs_once(world: &Comm) -> Result<()> {
    let stray = world.start(op::recv(vec![0_u8], (AnyRank, AnyTag)))?;
    for schedule in SCHEDULES {
        for len in [0, 1, 2, 13, 1000, 40_000] {
            let mut runs = vec![0_u8; len];
            parallel_for(world, 5..5 + len, schedule, |index| {
                runs[index - 5] += 1;
                if index % 400 == 9 && len == 1000 {
                    sleep(Duration::from_millis(1));
                }
            })?;
            assert_eq!(world.all_reduce(&runs, Sum)?, vec![1; len], "{schedule:?}");
        }
    }
    assert!(!stray.test());
    world.barrier()
}

#[dunlin::test(ranks = [4])]
fn work_leaves_a_slow_rank(world: &Comm) -> Result<()> {
    for slow in [0, 3] {
        let count = Cell::new(0);
        let work = || {
            count.update(|count| count + 1);
            sleep(Duration::from_millis(if world.rank() == slow { 20 } else { 0 }));
            Result::<()>::Ok(())
        };
        // An equal split would give it 200 of each.
        try_parallel_for(world, 0..800, Schedule::Auto, |_| work())?;
        for pool in pools(world) {
            pool.run(world, &[(); 800], |(), _| work())?;
        }
        assert!(world.rank() != slow || count.get() < 200, "{} ran on the slow rank", count.get());
    }
    Ok(())
}

/// The children of a node in an uneven tree of some thousand.
fn children((depth, number): (u8, u64)) -> impl Iterator<Item = (u8, u64)> {
    let count = if depth < 9 { [0, 3, 1, 4, 2][(number.wrapping_mul(0x9e37_79b9) >> 7) as usize % 5] } else { 0 };
    (0..count).map(move |child| (depth + 1, number * 5 + child + 1))
}

#[dunlin::test(ranks = [1, 2, 3, 11])]
fn results_come_in_the_order_of_a_queue(world: &Comm) -> Result<()> {
    for pool in pools(world) {
        for given in [0, 1, 9] {
            let tasks: Vec<_> = (0..given).map(|number| (0_u8, number + 3)).collect();
            let (mut queue, mut turn) = (tasks.clone(), 0);
            while let Some(&task) = queue.get(turn) {
                queue.extend(children(task));
                turn += 1;
            }
            let mut runs = 0;
            let results = pool.run(world, &tasks, |task, more| {
                runs += 1;
                children(task).try_for_each(|child| more.add(&child))?;
                more.poll().map(|()| format!("{task:?}"))
            })?;
            assert_eq!(world.all_reduce(&runs, Sum)?, queue.len());
            let wanted = queue.iter().map(|task| format!("{task:?}")).collect();
            assert_eq!(results, (world.rank() == world.size() / 2).then_some(wanted));
        }
    }
    Ok(())
}

#[dunlin::test(ranks = [3])]
fn long_chains_and_large_tasks_finish(world: &Comm) -> Result<()> {
    for pool in pools(world) {
        let links = pool.run(world, &[3000_u32], |left, more| if left > 0 { more.add(&(left - 1)) } else { Ok(()) })?;
        assert!(links.is_none_or(|links| links.len() == 3001));
        let tasks: Vec<_> = (0..7).map(|task| vec![task; 100_000 * task]).collect();
        let echoes = pool.run(world, &tasks, |task, _| Result::<_>::Ok(task))?;
        assert!(echoes.is_none_or(|echoes| echoes == tasks));
    }
    Ok(())
}

#[dunlin::test(ranks = [3])]
fn a_long_task_that_polls_lets_go_of_others(world: &Comm) -> Result<()> {
    for pool in pools(world) {
        // The first task ends only once its child has run elsewhere.
        let outcome = pool.run(world, &[usize::MAX], |parent, more| {
            if parent != usize::MAX {
                return world.send(&1_u8, parent);
            }
            more.add(&world.rank())?;
            while world.try_claim(AnyRank)?.is_none() {
                more.poll()?;
            }
            Ok(())
        });
        assert!(outcome?.is_none_or(|tasks| tasks.len() == 2));
    }
    Ok(())
}

#[dunlin::test(ranks = [1, 5])]
fn a_failure_reaches_all_with_its_rank(world: &Comm) -> Result<()> {
    let culprit = Cell::new(0);
    let work = |task: usize| {
        if task != 77 {
            return Ok(());
        }
        culprit.set(world.rank());
        Err("bad input")
    };
    let check = |outcome: Result<()>, what: &str| {
        let rank = world.all_reduce(&culprit.take(), Max).unwrap();
        assert_fails(outcome, ErrorKind::Other, &format!("{what} 77 failed on rank {rank}: bad input"));
    };
    for pool in pools(world) {
        check(pool.run(world, &Vec::from_iter(0..500), |task, _| work(task)).map(drop), "Pool::run: task");
    }
    for schedule in SCHEDULES {
        // It could never end unless the others stopped.
        check(try_parallel_for(world, 0..1 << 60, schedule, work), "try_parallel_for: index");
    }
    Ok(())
}

#[dunlin::test(ranks = [3])]
fn one_ranks_bad_argument_fails_on_all(world: &Comm) {
    let rank = world.rank();
    let message = "parallel_for: the ranks disagree on the end: it is both 10 and 12";
    assert_fails(parallel_for(world, 0..10 + rank, Schedule::Auto, drop), ErrorKind::NotSame, message);
    let message = "migrate: dest[0] is 4, but the ranks are 0 to 2, on rank 2";
    assert_fails(migrate(world, vec![1_u8], &[2 * rank]), ErrorKind::Rank, message);
    let message = "rebalance: time[0] is -1.0, but must be finite and not negative, on rank 2";
    assert_fails(rebalance(world, &[1.0 - rank as f64], 1.0, 0.0), ErrorKind::Arg, message);
    let message = "Pool::run: root is 3, but the ranks are 0 to 2, on rank 0";
    assert_fails(Pool::default().root(3).run(world, &[()], |(), _| Result::<()>::Ok(())), ErrorKind::Root, message);
    let pushed = aggregate(world, |_: u8, _, _| Ok(()), |items| Result::<_>::Ok(items.push(1, 3))).unwrap();
    assert_fails(pushed, ErrorKind::Rank, "push: the destination is 3, but the ranks are 0 to 2");
}

#[dunlin::test(ranks = [7])]
fn groups_follow_the_costs(world: &Comm) -> Result<()> {
    let (group, tasks) = split_by_cost(world, &[1.0, 2.0, 4.0])?;
    let task = [0, 1, 1, 2, 2, 2, 2][world.rank()];
    assert_eq!((group.size(), tasks), (1 << task, vec![task]));
    let (group, tasks) = split_by_cost(world, &[1.0; 14])?;
    assert_eq!((group.size(), tasks.len(), world.all_reduce(&tasks.iter().sum::<usize>(), Sum)?), (1, 2, 91));
    Ok(())
}

#[dunlin::test(ranks = [2])]
fn speeds_tell_the_slow_rank(world: &Comm) -> Result<()> {
    let speeds = speeds_at(world, || sleep(Duration::from_millis([1, 200][world.rank()])))?;
    assert!(speeds[0] > speeds[1] && (speeds[0] + speeds[1] - 2.0).abs() < 1e-9, "{speeds:?}");
    Ok(())
}

#[dunlin::test(ranks = [1, 4])]
fn items_migrate_until_times_are_even(world: &Comm) -> Result<()> {
    let (rank, speed) = (world.rank(), world.rank() as f64 + 1.0);
    let items: Vec<_> = (0..100).map(|number| format!("{number} of {rank}")).collect();
    let destinations = rebalance(world, &[1.0 / speed; 100], speed, 0.0)?;
    let moves = world.all_reduce(&destinations.iter().filter(|&&to| to != rank).count(), Sum)?;
    let items = migrate(world, items, &destinations)?;
    assert_eq!((items.len(), moves), if world.size() == 1 { (100, 0) } else { (40 * (rank + 1), 80) });

    let all = world.all_gather_v(&(items.join(",") + ","))?.into_items();
    let distinct: std::collections::BTreeSet<_> = str::from_utf8(&all).unwrap().split_terminator(',').collect();
    assert_eq!(distinct.len(), 100 * world.size());
    assert_eq!(rebalance(world, &vec![1.0 / speed; items.len()], speed, 0.01)?, vec![rank; items.len()]);
    Ok(())
}

#[dunlin::test(ranks = [1, 2, 5, 11])]
fn items_arrive_once_in_order_and_in_their_round(world: &Comm) -> Result<()> {
    const EACH: u32 = 9000;
    let (round, mut next) = (Cell::new(0), vec![0; world.size()]);
    let handle = |(its_round, number): (u8, u32), source: usize, _: &mut _| {
        assert_eq!((its_round, number), (round.get(), next[source] % EACH));
        next[source] += 1;
        Ok(())
    };
    aggregate(world, handle, |items| {
        for _ in 0..3 {
            (0..EACH)
                .try_for_each(|number| (0..world.size()).try_for_each(|to| items.push((round.get(), number), to)))?;
            items.flush()?;
            round.update(|round| round + 1);
        }
        Result::<()>::Ok(())
    })?;
    assert_eq!(next, vec![3 * EACH; world.size()]);
    Ok(())
}

#[dunlin::test(ranks = [1, 3, 11])]
fn handlers_push_more(world: &Comm) -> Result<()> {
    let (mut leaves, ranks, rank) = (0, world.size(), world.rank());
    // One chain of 200 hops, and then a tree.
    let handle = |left: u8, _, more: &mut Outbox<u8>| match left {
        0 => {
            leaves += 1;
            Ok(())
        }
        1..=16 => (1..=2).try_for_each(|step| more.push(left - 1, (rank * 2 + step) % ranks)),
        _ => more.push(left - 1, (rank + 1) % ranks),
    };
    aggregate(world, handle, |items| if rank == 0 { items.push(216, 0) } else { Ok(()) })?;
    assert_eq!(world.all_reduce(&leaves, Sum)?, 1 << 16);
    Ok(())
}
