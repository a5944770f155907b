//! Integrates 4 / (1 + x²) from 0 to 1, which gives pi. The ranks take the strips in turn.

use dunlin::Sum;

const STRIPS: usize = 10_000_000;

fn main() {
    dunlin::launch(4);
    dunlin::run(|world| {
        let middles = (world.rank()..STRIPS).step_by(world.size()).map(|strip| (strip as f64 + 0.5) / STRIPS as f64);
        let area: f64 = middles.map(|x| 4.0 / (1.0 + x * x) / STRIPS as f64).sum();
        if let Some(pi) = world.reduce(&area, Sum, 0)? {
            println!("pi is about {pi:.10}");
        }
        Ok(())
    })
}
