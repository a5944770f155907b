//! Finds the steady heat in a square plate whose top edge is held at 100 and the other edges at 0, by Jacobi iteration.
//! Each rank has a block of the plate, framed by a halo of its neighbours' cells. By symmetry, the mean is 25.

use dunlin::{Grid, Strided, Sum, op};

const N: usize = 24;

fn main() {
    dunlin::launch(4);
    dunlin::run(|world| {
        let grid = world.grid([0, 0], [false, false])?;
        let (shape, place) = (grid.shape(), grid.coordinates());
        if shape[0] > N {
            return Err(format!("a grid of {shape:?} ranks does not fit {N} by {N} cells").into());
        }
        let [rows, columns] = [0, 1].map(|axis| (place[axis] + 1) * N / shape[axis] - place[axis] * N / shape[axis]);
        let width = columns + 2;
        let mut heat = vec![0.0; (rows + 2) * width];
        if place[0] == 0 {
            heat[..width].fill(100.0);
        }

        let total = loop {
            exchange_halos(&grid, &mut heat, rows, columns)?;
            let (old, mut change, mut total) = (heat.clone(), 0.0, 0.0);
            for cell in (1..=rows).flat_map(|row| (1..=columns).map(move |column| row * width + column)) {
                heat[cell] = (old[cell - width] + old[cell + width] + old[cell - 1] + old[cell + 1]) / 4.0;
                change += heat[cell] - old[cell]; // The plate only ever warms.
                total += heat[cell];
            }
            let [change, total] = grid.all_reduce(&[change, total], Sum)?;
            if change < 1e-4 {
                break total;
            }
        };
        if grid.rank() == 0 {
            println!("the mean heat is {:.3}", total / (N * N) as f64);
        }
        Ok(())
    })
}

/// Sends the block's four edges and receives its four halos, all at once and without a copy.
fn exchange_halos(grid: &Grid<2>, heat: &mut [f64], rows: usize, columns: usize) -> dunlin::Result<()> {
    let framed = Strided::new_mut(heat, [rows + 2, columns + 2], [columns + 2, 1])?;
    let (top, rest) = framed.split_at(0, 1)?;
    let (middle, bottom) = rest.split_at(0, rows)?;
    let (left, rest) = middle.split_at(1, 1)?;
    let (block, right) = rest.split_at(1, columns)?;
    let block = block.view();
    let sides = [
        ([-1, 0], block.slice([0..1, 0..columns])?, top.slice([0..1, 1..columns + 1])?),
        ([1, 0], block.slice([rows - 1..rows, 0..columns])?, bottom.slice([0..1, 1..columns + 1])?),
        ([0, -1], block.slice([0..rows, 0..1])?, left),
        ([0, 1], block.slice([0..rows, columns - 1..columns])?, right),
    ];
    grid.scope(|scope| {
        for (direction, edge, halo) in sides {
            let neighbor = grid.neighbor(direction);
            scope.start(op::send_recv(edge, neighbor, halo, neighbor))?;
        }
        Ok(())
    })
}
