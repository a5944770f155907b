//! Hands communicators to a C library that uses MPI. Rust and C share one engine.

use std::ffi::c_int;

dunlin::export_mpi!();

#[link(name = "mean", kind = "static")]
unsafe extern "C" {
    fn mean(comm: c_int, value: f64) -> f64;
    fn mean_duplicates() -> c_int;
}

fn main() {
    dunlin::launch(4);
    dunlin::run(|world| {
        let half = world.split(world.rank() % 2, 0)?;
        let mine = world.rank() as f64;
        // SAFETY: both communicators are alive, and all their ranks make these calls.
        let (of_half, of_all) = unsafe { (mean(half.to_raw(), mine), mean(world.to_raw(), mine)) };
        if let Some(of_halves) = world.gather(&of_half, 0)? {
            println!("the mean rank is {of_all}, and in each rank's half {of_halves:?}");
        }
        Ok(())
    });
    // SAFETY: it only reads a counter.
    assert_eq!(unsafe { mean_duplicates() }, 0, "the library has cleaned up");
}
