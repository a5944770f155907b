//! Load balancing and aggregation from C, on both ABIs and both transports.

mod support;

use std::path::Path;
use std::process::Command;
use support::{Abi, compile, mpiexec, outcome, succeed};

fn job(source: &str, abi: Abi, ranks: u32) -> Command {
    let mut job = mpiexec();
    job.args(["-n", &ranks.to_string()]).arg(compile(&Path::new(env!("CARGO_MANIFEST_DIR")).join(source), abi));
    job
}

#[test]
fn every_function_works() {
    for (abi, ranks, transport) in
        [(Abi::Mpich, 1, "auto"), (Abi::Standard, 2, "auto"), (Abi::Mpich, 7, "auto"), (Abi::Standard, 4, "tcp")]
    {
        let ended = outcome(job("tests/c/balancing.c", abi, ranks).env("DUNLIN_TRANSPORT", transport));
        assert!(ended.stdout.ends_with("all passed\n"), "{ranks} ranks, {abi:?} ABI, {transport}: {ended:?}");
        // The program makes this mistake before MPI_Init.
        assert!(ended.stderr.contains("Dunlin_Assign: cost[0] is NaN, but must be finite and not negative\n"));
    }
}

#[test]
fn examples_print_their_answers() {
    let products = ["rows", "columns", "blocks"].map(|way| format!("by {way}, y adds up to 13804800\n")).concat();
    for (name, answer) in [
        ("matvec", &*products),
        ("triangular", "y adds up to 3998665667\n"),
        ("histogram", "the fullest bin has 40000 hits\n"),
    ] {
        assert_eq!(succeed(&mut job(&format!("../../examples/c/{name}.c"), Abi::Mpich, 3)), answer);
    }
}

#[test]
fn progress_goes_to_a_log_as_lines() {
    let ended = outcome(&mut job("../../examples/c/queens.c", Abi::Standard, 3));
    assert_eq!(ended.stdout, "35539 tasks found 724 solutions\n");
    assert!(ended.stderr.ends_with("35539/35539 tasks\n") && ended.stderr.lines().count() <= 10, "{ended:?}");
}

#[test]
fn a_deadlock_names_the_programs_call() {
    let ended = outcome(&mut job("tests/c/unflushed.c", Abi::Mpich, 2));
    assert!(ended.stderr.contains("rank 0: Dunlin_Aggregator_push at "), "{ended:?}");
}
