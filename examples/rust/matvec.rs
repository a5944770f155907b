//! y = Ax in three ways: the ranks share out A's rows, its columns, or its blocks. Faster ranks get more.

use dunlin::Sum;
use dunlin::balance::{Split, assign, speeds};
use std::ops::Range;

const N: usize = 240;
const BLOCK: usize = 20;
const SIDE: usize = N / BLOCK;

fn main() {
    dunlin::launch(4);
    dunlin::run(|world| {
        let x: Vec<_> = (0..N).map(|j| (j % 3) as f64).collect();
        // A's entries are i + j.
        let dot = |i: usize, columns: Range<usize>| columns.map(|j| (i + j) as f64 * x[j]).sum::<f64>();
        let print = |way: &str, y: Option<Vec<f64>>| {
            if let Some(y) = y {
                println!("by {way}, y adds up to {}", y.iter().sum::<f64>());
            }
        };
        let speeds = speeds(world)?;
        let mine = Split::by_speed(N, &speeds)?.range(world.rank());

        // With rows, each rank has a part of y.
        let part: Vec<_> = mine.clone().map(|i| dot(i, 0..N)).collect();
        print("rows", world.gather_v(&part, 0)?.map(|parts| parts.into_items()));

        // With columns, each has a term of all of y.
        let term: Vec<_> = (0..N).map(|i| dot(i, mine.clone())).collect();
        print("columns", world.reduce(&term, Sum, 0)?);

        // Blocks are tasks, and could differ in cost.
        let owners = assign(&[(BLOCK * BLOCK) as f64; SIDE * SIDE], &speeds)?;
        let mut term = vec![0.0; N];
        for block in (0..SIDE * SIDE).filter(|&block| owners[block] == world.rank()) {
            let (row, column) = (block / SIDE * BLOCK, block % SIDE * BLOCK);
            (row..row + BLOCK).for_each(|i| term[i] += dot(i, column..column + BLOCK));
        }
        print("blocks", world.reduce(&term, Sum, 0)?);
        Ok(())
    })
}
