//! Rust and C ranks in one job.

mod support;

use dunlin::{MaxLoc, Sum, Tag, op};
use support::{Abi, compile, launch_source, mpiexec, succeed};

#[derive(Clone, Copy, Debug, PartialEq, dunlin::Message)]
struct Reading {
    valid: bool,
    value: f64,
    station: i32,
}

#[test]
fn rust_and_c_share_a_job() {
    for abi in [Abi::Mpich, Abi::Standard] {
        let mut command = mpiexec();
        command.arg(compile(&launch_source("mixed.c"), abi)).args([":", "-n", "2"]);
        command.arg(std::env::current_exe().unwrap()).args(["--exact", "rust_rank", "--ignored", "--nocapture"]);
        assert!(succeed(&mut command).contains("C agrees"));
    }
}

/// The counterpart of `mixed.c`.
#[test]
#[ignore = "it is one of the ranks that the test above starts"]
fn rust_rank() {
    dunlin::launch(1);
    dunlin::run(|world| {
        let me = world.rank() as i32;
        assert_eq!(world.size(), 3);
        let mut readings: Vec<Reading> = world.recv((0, Tag(7)))?;
        assert_eq!(readings, [Reading { valid: true, value: 0.5, station: me }; 2]);
        readings[1].value *= 4.0;
        world.send(&readings, 0)?;
        assert_eq!(world.recv::<bool>(0).unwrap_err().kind(), dunlin::ErrorKind::Type);

        let copy = world.duplicate()?;
        assert_eq!(copy.all_reduce(&vec![1.0; 100_000], Sum)?, vec![3.0; 100_000]);
        assert_eq!(copy.all_reduce(&(f64::from(me % 2), me), MaxLoc)?, (1.0, 1));
        let mut sum = copy.prepare(op::all_reduce_in_place(Box::new(me), Sum))?;
        copy.call(&mut sum)?;
        assert_eq!(**op::Operation::buffers(&sum), 3);
        Ok(())
    });
}
