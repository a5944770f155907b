//! Views.

use crate::messages::particle;
use crate::{assert_fails, numbers};
use dunlin::{Comm, ErrorKind, Result, Strided, Sum, op};
use ndarray::{Array2, Array3, array, s};

#[dunlin::test(ranks = 1)]
fn views_agree_with_indexing(world: &Comm) -> Result<()> {
    let items: Vec<_> = (0..200).map(particle).collect();
    // More shapes than a thread keeps datatypes for.
    for code in 0..4 * 4 * 10 * 10 {
        let (shape, strides) = ([code % 4, code / 4 % 4], [code / 16 % 10, code / 160]);
        let expected: Vec<_> =
            (0..shape[0] * shape[1]).map(|at| items[at / shape[1] * strides[0] + at % shape[1] * strides[1]]).collect();
        world.send(&Strided::new(&items, shape, strides)?, 0)?;
        assert_eq!(world.recv::<Vec<crate::messages::Particle>>(0)?, expected, "{shape:?} {strides:?}");
    }
    Ok(())
}

#[test]
fn views_stay_within_their_slice() -> Result<()> {
    let mut items = [0; 6];
    let outside = "Strided::new: shape [2, 3] with strides [4, 1] does not fit in 6 items";
    assert_fails(Strided::new(&items, [2, 3], [4, 1]), ErrorKind::Arg, outside);
    assert!(Strided::new(&items, [3], [usize::MAX / 2 + 1]).is_err());
    assert!(Strided::new(&items, [1 << 32, 1 << 32], [0, 0]).is_err());
    assert!(Strided::new(&items[..0], [], []).is_err());
    let twice = "Strided::new_mut: the axes of shape [2, 2] with strides [1, 1] overlap or interleave";
    assert_fails(Strided::new_mut(&mut items, [2, 2], [1, 1]), ErrorKind::Arg, twice);
    assert!(Strided::new_mut(&mut items, [2], [0]).is_err());
    let view = Strided::new(&items, [2, 3], [3, 1])?;
    assert_fails(view.slice([0..2, 1..4]), ErrorKind::Arg, "Strided::slice: 1..4 of axis 1 is not within shape [2, 3]");
    assert!(view.split_at(2, 0).is_err() && view.split_at(0, 3).is_err());
    Ok(())
}

#[dunlin::test(ranks = 2)]
fn long_views_cross_between_ranks(world: &Comm) -> Result<()> {
    let (other, edge) = (1 - world.rank(), 300);
    let (mine, mut theirs) = (numbers(world.rank(), edge * edge), vec![0; edge * edge]);
    world.send_recv(&mine, other, &mut Strided::new_mut(&mut theirs, [edge, edge], [1, edge])?, other)?;
    let sent = numbers(other, edge * edge);
    assert!((0..edge * edge).all(|at| theirs[at % edge * edge + at / edge] == sent[at]));
    Ok(())
}

#[dunlin::test(ranks = 2)]
fn arrays_travel_in_logical_order(world: &Comm) -> Result<()> {
    let me = world.rank();
    let cube = Array3::from_shape_fn((3, 4, 5), |(i, j, k)| 100 * i + 10 * j + k);
    let view = cube.slice(s![..;-1, 1..;2, ..;-2]).reversed_axes();
    world.send(&view, me)?;
    assert_eq!(world.recv::<Vec<usize>>(me)?, Vec::from_iter(view.iter().copied()));

    let mut matrix = array![[me, 0], [me + 10, 0]];
    let (left, right) = matrix.multi_slice_mut((s![.., 0], s![..;-1, 1]));
    world.scope(|scope| scope.start(op::send_recv(left, 1 - me, right, 1 - me)).map(drop))?;
    assert_eq!(matrix, array![[me, 11 - me], [me + 10, 1 - me]]);

    world.call(op::all_reduce_in_place(matrix.column_mut(0), Sum))?;
    assert_eq!(matrix.column(0), array![1, 21]);

    let shared = Array2::from_elem((2, 2), me).into_shared();
    let request = world.start(op::broadcast(shared.clone(), 0))?;
    assert_eq!((request.wait()?.sum(), shared.sum()), (0, 4 * me));
    Ok(())
}
