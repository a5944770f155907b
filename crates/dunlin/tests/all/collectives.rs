//! Collectives, against results worked out serially.

use crate::messages::{Particle, particle};
use crate::{assert_fails, numbers};
use dunlin::{And, Comm, ErrorKind, Max, MaxLoc, Min, MinLoc, Or, Product, Result, Strided, Sum, Xor, op};

const LENGTHS: [usize; 4] = [0, 1, 7, 40_000];

fn each<T>(comm: &Comm, block: impl Fn(usize) -> Vec<T>) -> Vec<Vec<T>> {
    (0..comm.size()).map(block).collect()
}

#[dunlin::test(ranks = [1, 2, 5])]
fn equal_blocks_move(world: &Comm) -> Result<()> {
    let (me, root) = (world.rank(), world.size() - 1);
    for len in LENGTHS {
        let (mine, all) = (numbers(me, len), each(world, |rank| numbers(rank, len)).concat());
        let mut copy = mine.clone();
        world.broadcast(&mut copy, root)?;
        assert_eq!(copy, numbers(root, len));
        assert_eq!(world.gather(&mine, root)?, (me == root).then(|| all.clone()));
        assert_eq!(world.all_gather(&mine)?, all);
        assert_eq!(world.start(op::scatter(all.clone(), vec![0; len], root))?.wait()?.1, mine);
        assert_eq!(world.start(op::all_gather_in_place(mine.repeat(world.size())))?.wait()?, all);
        assert_eq!(world.all_to_all(&all)?, mine.repeat(world.size()));
        assert_eq!(world.call(op::all_to_all_in_place(all))?, mine.repeat(world.size()));

        let particles = |rank| (rank..rank + len).map(particle).collect();
        assert_eq!(world.all_gather(&particles(me))?, each(world, particles).concat());
    }
    Ok(())
}

#[dunlin::test(ranks = [1, 2, 5])]
fn unequal_blocks_move(world: &Comm) -> Result<()> {
    let (me, root) = (world.rank(), world.size() / 2);
    for scale in LENGTHS {
        let block = |from: usize, to: usize| numbers(10 * from + to, (from + 2 * to + 1) % 3 * scale);
        let all = each(world, |rank| block(rank, 0));
        assert!(world.all_gather_v(&all[me])?.iter().eq(&all));
        assert_eq!(world.gather_v(&all[me], root)?.map(|got| got.iter().eq(&all)), (me == root).then_some(true));
        assert_eq!(world.scatter_v(if me == root { &all[..] } else { &[] }, root)?, all[me]);
        let got = world.all_to_all_v(&each(world, |to| block(me, to)))?;
        assert!(got.iter().eq(&each(world, |from| block(from, me))));
        let back = world.all_to_all_v(&got)?;
        assert!(back.iter().eq(&each(world, |to| block(me, to))));
    }
    Ok(())
}

#[dunlin::test(ranks = 2)]
fn blocks_may_be_views(world: &Comm) -> Result<()> {
    let (rows, mut columns) = (numbers(world.rank(), 8), [0; 8]);
    let (left, right) = Strided::new(&rows, [2, 4], [4, 1])?.split_at(1, 2)?;
    let (upper, lower) = Strided::new_mut(&mut columns, [4, 2], [1, 4])?.split_at(0, 2)?;
    world.call(op::all_to_all_v([left, right], [upper, lower]))?;
    let expected = (0..8).map(|at| numbers(at % 4 / 2, 8)[at % 2 * 4 + 2 * world.rank() + at / 4]);
    assert_eq!(columns.to_vec(), Vec::from_iter(expected));
    Ok(())
}

#[dunlin::test(ranks = [1, 2, 5])]
fn sums_reach_the_right_ranks(world: &Comm) -> Result<()> {
    let (me, size) = (world.rank(), world.size());
    for len in LENGTHS {
        let sum = |ranks: usize| {
            Vec::from_iter((0..len).map(|at| (0..ranks).map(|rank| (rank * 1_000_000 + at) as u64).sum::<u64>()))
        };
        let mine = numbers(me, len);
        assert_eq!(world.all_reduce(&mine, Sum)?, sum(size));
        assert_eq!(world.reduce(&mine, Sum, size - 1)?, (me == size - 1).then(|| sum(size)));
        assert_eq!(
            world.call(op::reduce_in_place(mine.clone(), Sum, 0))?,
            if me == 0 { sum(size) } else { mine.clone() }
        );
        assert_eq!(world.scan(&mine, Sum)?, sum(me + 1));
        assert_eq!(world.exclusive_scan(&mine, Sum)?, (me > 0).then(|| sum(me)));
        assert_eq!(world.reduce_scatter(&mine.repeat(size), Sum)?, sum(size));
        let counts = Vec::from_iter((0..size).map(|rank| if rank == size / 2 { len } else { 0 }));
        let share = world.start(op::reduce_scatter_v(mine, vec![0; counts[me]], counts.clone(), Sum))?.wait()?.1;
        assert_eq!(share, sum(size)[..counts[me]]);
    }
    Ok(())
}

#[dunlin::test(ranks = 3)]
fn built_in_reducers_do_what_they_say(world: &Comm) -> Result<()> {
    let me = world.rank();
    assert_eq!(world.all_reduce(&[-2_i8, 3, 100][me], Product)?, (-600_i32) as i8);
    assert_eq!(world.all_reduce(&[1, u64::MAX, 2][me], Max)?, u64::MAX);
    assert_eq!(world.all_reduce(&[1, i128::MIN, 2][me], Min)?, i128::MIN);
    assert_eq!(world.all_reduce(&vec![[0.5_f32, 1.0]], Sum)?, [[1.5, 3.0]]);
    assert_eq!(world.all_reduce(&[true, me == 1, false], And)?, [true, false, false]);
    assert_eq!(world.all_reduce(&[true, me == 1, false], Or)?, [true, true, false]);
    assert_eq!(world.all_reduce(&(3_u128 << (50 * me)), Xor)?, 3 | 3 << 50 | 3 << 100);
    assert_eq!(world.all_reduce(&([1.0, 7.0, 7.0][me], me as i32), MaxLoc)?, (7.0, 1));
    assert_eq!(world.all_reduce(&vec![([4_u8, 9, 3][me], me); 2], MinLoc)?, [(3, 2); 2]);
    let undefined = "all_reduce: MinLoc is not defined on (u8, f32)";
    assert_fails(world.all_reduce(&(0_u8, 0_f32), MinLoc), ErrorKind::Op, undefined);
    Ok(())
}

#[dunlin::test(ranks = [1, 2, 5])]
fn closures_combine_in_rank_order(world: &Comm) -> Result<()> {
    let base = 10;
    let append = |a: (u64, u8), b: (u64, u8)| (a.0 * u64::pow(base, b.1.into()) + b.0, a.1 + b.1);
    let digits = |ranks: usize| ("12345"[..ranks].parse().unwrap(), ranks as u8);
    for len in LENGTHS {
        let mine = vec![(world.rank() as u64 + 1, 1); len];
        assert_eq!(world.all_reduce(&mine, append)?, vec![digits(world.size()); len]);
        let mut prefix = mine.clone();
        world.scope(|scope| scope.start(op::scan_in_place(&mut prefix, append)).map(drop))?;
        assert_eq!(prefix, vec![digits(world.rank() + 1); len]);
        assert_eq!(world.all_reduce(&numbers(world.rank(), len), |first: u64, _| first)?, numbers(0, len));
    }
    let last = world.all_reduce(&particle(world.rank()), |_, last: Particle| last)?;
    assert_eq!(last, particle(world.size() - 1));
    Ok(())
}

#[dunlin::test(ranks = 2)]
fn buffers_that_do_not_fit_are_refused(world: &Comm) {
    let fails = |result: Result<()>, message| assert_fails(result, ErrorKind::Count, message);
    fails(world.all_to_all(&[0; 3]).map(drop), "all_to_all: the 3 items to send cannot be cut into 2 equal blocks");
    fails(world.all_to_all_v(&["a"]).map(drop), "all_to_all_v: there are 1 blocks to send, but there must be 2");
    fails(
        world.call(op::all_gather_v("a", vec![vec![0]; 3])).map(drop),
        "all_gather_v: there are 3 blocks to receive, but there must be 2",
    );
    fails(
        world.call(op::all_reduce(&[0; 3], &mut [0; 2], Sum)).map(drop),
        "all_reduce: there are 3 items to reduce, but room for 2 results",
    );
    fails(
        world.call(op::reduce_scatter(&[0; 4], &mut [0; 4], Sum)).map(drop),
        "reduce_scatter: there are 4 items to reduce, but 2 ranks with room for 4 each",
    );
    fails(
        world.call(op::reduce_scatter_v(&[0; 2], &mut [0], [1, usize::MAX], Sum)).map(drop),
        "reduce_scatter_v: the counts add up to 18446744073709551616, but there are 2 items to reduce",
    );
    assert_eq!(world.call(op::all_gather(&[0; 2], &mut [0; 2])).unwrap_err().kind(), ErrorKind::Truncate);
    assert_eq!(world.broadcast(&mut 0, 2).unwrap_err().kind(), ErrorKind::Root);
    assert_eq!(world.neighbor_all_gather_v(&0).unwrap_err().kind(), ErrorKind::Topology);
}
