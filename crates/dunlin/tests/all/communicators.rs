//! Communicators, groups and topologies.

use crate::{assert_fails, numbers};
use dunlin::{Comm, Edge, ErrorKind, Result, Root, Sum, Tag, op};

#[dunlin::test(ranks = 5)]
fn splits_and_groups_order_their_ranks(world: &Comm) -> Result<()> {
    let me = world.rank();
    let half = world.split(me % 2, 10 - me)?;
    let members = if me.is_multiple_of(2) { vec![4, 2, 0] } else { vec![3, 1] };
    assert_eq!(half.all_gather(&me)?, members);
    assert_eq!(half.group()?, world.group()?.include(members)?);
    let chosen = world.restrict(&world.group()?.include([3, 0])?, Tag(0))?;
    assert_eq!(chosen.map(|comm| comm.all_gather(&me)).transpose()?, [3, 0].contains(&me).then(|| vec![3, 0]));
    assert_eq!(world.group()?.include(0..).unwrap_err().kind(), ErrorKind::Rank);
    Ok(())
}

#[dunlin::test(ranks = 2)]
fn operations_outlive_their_communicator(world: &Comm) -> Result<()> {
    let other = 1 - world.rank();
    let request =
        world.duplicate()?.start(op::send_recv(numbers(world.rank(), 100_000), other, vec![0; 100_000], other))?;
    assert_eq!(request.wait()?.0.1, numbers(other, 100_000));
    Ok(())
}

#[dunlin::test(ranks = 5)]
fn intercommunicators_carry_data_across(world: &Comm) -> Result<()> {
    let (me, is_low) = (world.rank(), world.rank() < 2);
    let both = world.split(is_low.into(), 0)?.connect(0, world, (if is_low { 2 } else { 0 }, Tag(5)))?;
    let others = if is_low { vec![2, 3, 4] } else { vec![0, 1] };
    assert_eq!(both.remote_group()?, Some(world.group()?.include(others.clone())?));
    assert_eq!(both.all_gather_v(&me)?.items(), others);
    assert_eq!(both.all_reduce(&me, Sum)?, others.iter().sum::<usize>());
    assert_eq!(both.all_to_all(&vec![me; others.len()])?, others);

    let root = [Root::Sibling, Root::Me].get(me).copied().unwrap_or(Root::Rank(1));
    assert_eq!(both.gather(&me, root)?, (me == 1).then(|| others.clone()));
    assert_eq!(both.reduce(&me, Sum, root)?, (me == 1).then_some(9));
    let mut items = vec![me; me];
    both.broadcast_v(&mut items, root)?;
    assert_eq!(items, if me == 0 { vec![] } else { vec![1] });
    Ok(())
}

#[dunlin::test(ranks = [1, 4, 6])]
fn grids_know_their_neighbours(world: &Comm) -> Result<()> {
    let grid = world.grid([0, 0], [true, false])?;
    let around = [[-1, 0], [1, 0], [0, -1], [0, 1]].map(|offset| grid.neighbor(offset));
    assert_eq!((grid.sources()?, grid.destinations()?), (around.to_vec(), around.to_vec()));
    let got = grid.call(op::neighbor_all_gather(&grid.rank(), vec![usize::MAX; 4]))?.1;
    assert_eq!(got, around.map(|rank| rank.unwrap_or(usize::MAX)));
    let got = grid.neighbor_all_to_all_v(&["up", "down", "left", "right"])?;
    let expected =
        ["down", "up", "right", "left"].into_iter().zip(around).map(|(word, rank)| rank.map_or("", |_| word));
    assert!(got.iter().eq(expected.map(str::as_bytes)));
    let ([row, column], [rows, _]) = (grid.coordinates(), grid.shape());
    assert_eq!(grid.along([0])?.all_gather(&(row, column))?, Vec::from_iter((0..rows).map(|row| (row, column))));
    assert_fails(grid.along([1, 0]), ErrorKind::Dims, "along: the axes are [1, 0], but must rise and be below 2");
    assert_eq!(world.grid([7], [false]).unwrap_err().kind(), ErrorKind::Dims);
    Ok(())
}

#[dunlin::test(ranks = 4)]
fn one_rank_may_describe_a_graph(world: &Comm) -> Result<()> {
    let edges = Vec::from_iter((1..4).map(|to| Edge { from: 0, to, weight: to }));
    let star = world.graph(if world.rank() == 2 { &edges } else { &[] }, false)?;
    let outgoing = Vec::from_iter(star.destinations()?.into_iter().flatten());
    let got = star.call(op::neighbor_all_to_all(&outgoing, vec![0; star.sources()?.len()]))?.1;
    assert_eq!(got, if star.rank() == 0 { vec![] } else { vec![star.rank()] });
    assert_eq!(world.graph(&[Edge { from: 0, to: 4, weight: 1 }], false).unwrap_err().kind(), ErrorKind::Rank);
    Ok(())
}
