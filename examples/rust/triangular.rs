//! y = Lx, where L is lower triangular. Later rows cost more, and the parallel loop evens that out as it runs.

use dunlin::Sum;
use dunlin::balance::{Schedule, parallel_for};

const N: usize = 2000;

fn main() {
    dunlin::launch(4);
    dunlin::run(|world| {
        let x: Vec<_> = (0..N).map(|j| (j % 3) as f64).collect();
        let mut mine = vec![0.0; N];
        parallel_for(world, 0..N, Schedule::Auto, |i| mine[i] = (0..=i).map(|j| (i + j) as f64 * x[j]).sum())?;
        if let Some(y) = world.reduce(&mine, Sum, 0)? {
            println!("y adds up to {}", y.iter().sum::<f64>());
        }
        Ok(())
    })
}
