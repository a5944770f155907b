//! Counts the ways to place ten queens. A task is a board with some rows filled, and makes a task for each next queen.

use dunlin::Sum;
use dunlin::balance::Pool;

const N: u32 = 10;

/// The squares of the next row that are attacked, as bits.
#[derive(Clone, Copy, Default, dunlin::Message)]
struct Board {
    columns: u32,
    left: u32,
    right: u32,
}

fn main() {
    dunlin::launch(4);
    dunlin::run(|world| {
        let mut mine = 0;
        let tasks = Pool::default().progress_bar(true).run(world, &[Board::default()], |board, tasks| {
            let Board { columns, left, right } = board;
            mine += u32::from(columns.count_ones() == N);
            let mut free = (0..N).map(|column| 1 << column).filter(|queen| queen & (columns | left | right) == 0);
            free.try_for_each(|queen| {
                tasks.add(&Board { columns: columns | queen, left: (left | queen) << 1, right: (right | queen) >> 1 })
            })
        })?;
        if let Some((tasks, solutions)) = tasks.zip(world.reduce(&mine, Sum, 0)?) {
            println!("{} tasks found {solutions} solutions", tasks.len());
        }
        Ok(())
    })
}
