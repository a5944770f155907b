//! Deadlocks are proved and explained, long waits are left alone, and `dunlin status` shows them.

mod faulty;
mod support;
mod testbed;

use std::process::Command;

use faulty::{assert_report, fortran, job, placed, source, together};
use support::running::{Running, eventually};
use support::{Abi, compile, mpiexec, outcome, prefix, succeed, tool};

const WAITS: &str = "waits.c";
const HEADING: &str = "mpiexec: deadlock: every rank waits in MPI, and no message is on its way";

const RING: [&str; 2] = [
    "ranks 0-2: MPI_Recv at @ring waits for a message from the next rank with tag 3 on MPI_COMM_WORLD",
    "cycle: rank 0 -> rank 1 -> rank 2 -> rank 0",
];
const ABSENT: [&str; 3] = [
    "ranks 0-2, 4-5: MPI_Allreduce at @present waits for rank 3 to join it (MPI_SUM, 4 bytes) on MPI_COMM_WORLD",
    "rank 3: MPI_Recv at @absent waits for a message from rank 0 with tag 0 on MPI_COMM_WORLD",
    "cycle: rank 0 -> rank 3 -> rank 0",
];
const LONG_SENDS: [&str; 5] = [
    "rank 0: MPI_Send at @long_sends waits to send to rank 1 with tag 0 on MPI_COMM_WORLD",
    "rank 1: MPI_Send at @long_sends waits to send to rank 0 with tag 0 on MPI_COMM_WORLD",
    "cycle: rank 0 -> rank 1 -> rank 0",
    "unreceived on rank 0: a message from rank 1 with tag 0 on MPI_COMM_WORLD",
    "unreceived on rank 1: a message from rank 0 with tag 0 on MPI_COMM_WORLD",
];

#[track_caller]
fn deadlocks(command: &mut Command, lines: &[&str]) {
    assert_report(outcome(command), WAITS, HEADING, lines);
}

#[track_caller]
fn says(command: &mut Command, code: i32, text: &str) {
    let result = outcome(command);
    assert!(result.code == Some(code) && result.stderr.contains(placed(WAITS, text).trim_end()), "{text}: {result:?}");
}

#[test]
fn a_report_has_the_calls_and_the_cycle_on_either_transport() {
    let cases = [(3, "ring", &RING[..]), (6, "absent", &ABSENT), (2, "long_sends", &LONG_SENDS)];
    for transport in ["auto", "tcp"] {
        together(&cases, |&(ranks, case, lines)| {
            deadlocks(job(&[], ranks, WAITS, case).env("DUNLIN_TRANSPORT", transport), lines)
        });
    }
    deadlocks(mpiexec().args(["-n", "3"]).arg(compile(&source(WAITS), Abi::Standard)).arg("ring"), &RING);
}

#[test]
fn a_report_shows_near_misses_and_ranks_in_finalize() {
    let lines = [
        "rank 0: MPI_Recv at @wrong_tag waits for a message from rank 1 with tag 6 on MPI_COMM_WORLD",
        "ranks 1-2: MPI_Finalize at @finalize waits for rank 0 to join it on MPI_COMM_WORLD",
        "cycle: rank 0 -> rank 1 -> rank 0",
        "near miss on rank 0: a message from rank 1 with tag 5 on MPI_COMM_WORLD is waiting, but the receive wants tag 6",
    ];
    deadlocks(&mut job(&[], 3, WAITS, "wrong_tag"), &lines);
}

#[test]
fn every_kind_of_wait_is_named() {
    let cases = [
        (
            "wrong_comm",
            "MPI_Probe at @wrong_comm waits for a message from rank 0 (world rank 1) with any tag on back\\nwards",
        ),
        (
            "requests",
            "MPI_Waitany at @requests waits to send to rank 0 with tag 1 on MPI_COMM_SELF, and for rank 1 to join MPI_Barrier",
        ),
        (
            "crossed_roots",
            "mismatch: the ranks disagree on the root of collective call 1 on MPI_COMM_WORLD: rank 0 calls MPI_Bcast (root 1,",
        ),
        ("fence", "rank 0: MPI_Comm_split at @split waits for rank 1 to join it on MPI_COMM_WORLD"),
        ("fence", "rank 1: MPI_Win_fence at @fence waits for rank 0 to join it on the window"),
        ("partitions", "rank 0: MPI_Wait at @partitions waits for its own MPI_Pready on MPI_COMM_WORLD"),
        ("partitions", "rank 1: MPI_Wait at @partitions waits for a message from rank 0 with tag 4"),
        ("window", "rank 1: MPI_Win_lock at @lock waits for the lock of rank 0 on "),
    ];
    together(&cases, |(case, text)| says(&mut job(&[], 2, WAITS, case), 1, text));
}

#[test]
fn threads_that_cannot_call_mpi_hide_no_deadlock() {
    deadlocks(&mut job(&[], 3, WAITS, "funneled"), &RING);
    says(&mut job(&[], 2, WAITS, "threads_parked"), 1, "on MPI_COMM_WORLD (with 1 more thread waiting in MPI)");
}

#[test]
fn a_job_of_one_needs_no_launcher() {
    let mut alone = Command::new("timeout");
    alone.arg("120").arg(compile(&source(WAITS), Abi::Mpich)).arg("ring").env_remove("LD_LIBRARY_PATH");
    says(&mut alone, 1, "rank 0: MPI_Recv at @ring waits for a message from rank 0 with tag 3 on MPI_COMM_WORLD");
}

#[test]
fn without_debug_information_the_function_is_named() {
    let program = prefix().with_file_name("programs").join("waits-bare");
    succeed(tool("mpicc").arg("-pthread").arg(source(WAITS)).arg("-o").arg(&program));
    says(mpiexec().args(["-n", "3"]).arg(program).arg("ring"), 1, "ranks 0-2: MPI_Recv in ring waits for");
}

#[test]
fn fortran_has_its_lines() {
    let program = fortran("ring.f90");
    assert_report(outcome(mpiexec().args(["-n", "3"]).arg(program)), "ring.f90", HEADING, &RING);
}

#[test]
fn python_has_its_lines_and_its_idle_threads_hide_nothing() {
    let Some(python) = std::env::var_os("MPI4PY_PYTHON") else { return testbed::skip("MPI4PY_PYTHON is unset") };
    let run =
        |arguments: &[&str]| outcome(mpiexec().args(["-n", "3"]).arg(&python).arg(source("ring.py")).args(arguments));
    let state = RING[0].replace("MPI_Recv", "MPI_Mprobe");
    assert_report(run(&[]), "ring.py", HEADING, &[&state, RING[1]]);
    let pooled = run(&["pool"]);
    assert!(pooled.code == Some(1) && pooled.stderr.contains(RING[1]), "{pooled:?}");
}

#[test]
fn rust_has_its_lines() {
    let program = std::env::current_exe().unwrap();
    let result = outcome(mpiexec().args(["-n", "3"]).arg(program).args(["--exact", "rust_rank", "--ignored"]));
    let state =
        format!("ranks 0-2: recv at deadlocks.rs:{RUST_LINE} waits for a message from the next rank with tag 0");
    assert!(result.code == Some(1) && result.stderr.contains(&state) && result.stderr.contains(RING[1]), "{result:?}");
}

const RUST_LINE: u32 = line!() + 5;

#[test]
#[ignore = "it is one of the ranks that the test above starts"]
fn rust_rank() {
    dunlin::run(|world| Ok(world.recv::<f64>((world.rank() + 1) % world.size()).map(drop)?));
}

#[test]
fn many_ranks_fold_into_one_line() {
    let cycle = "cycle: rank 0 -> rank 1 -> rank 2 -> rank 3 -> (59 more) -> rank 63 -> rank 0";
    deadlocks(&mut job(&[], 64, WAITS, "ring"), &[&RING[0].replace("0-2", "0-63"), cycle]);
}

#[test]
fn a_long_wait_is_no_deadlock() {
    let cases = ["slow", "test_loop", "stopped", "threads_slow", "threads_alarm", "slow_lock", "slow_child"];
    for transport in ["auto", "tcp"] {
        together(&cases, |case| _ = succeed(job(&[], 2, WAITS, case).env("DUNLIN_TRANSPORT", transport)));
    }
}

#[test]
fn a_job_may_be_left_waiting() {
    together(&[("open_port", "on"), ("ring", "off")], |(case, setting)| {
        says(job(&["--timeout", "2"], 2, WAITS, case).env("DUNLIN_DEADLOCKS", setting), 124, "timed out")
    });
}

fn shows_status(flags: &[&str]) {
    let mut running = Running::start(&mut job(flags, 5, WAITS, "until_told"));
    running.expect("ready", 5);
    let number = running.pid().as_raw_nonzero().to_string();
    let expected = [
        format!("job {number}: running for 0:"),
        ", 5 ranks\n  rank 0: asleep outside MPI [process ".into(),
        placed(WAITS, "rank 1: MPI_Iprobe at @polling polls for a message from rank 0 with tag 9 on MPI_COMM_WORLD ["),
        placed(WAITS, "ranks 2-4: MPI_Barrier at @told waits for rank"),
    ];
    eventually("the status shows every rank", || {
        let status = succeed(tool("dunlin").args(["status", &number]));
        println!("{status}");
        expected.iter().all(|text| status.contains(text.trim_end()))
    });
    running.type_in("\n");
    let result = running.finish();
    assert_eq!((result.code, &*result.stderr), (Some(0), ""));
    says(tool("dunlin").args(["status", &number]), 1, "is not the mpiexec of a running job");
}

#[test]
fn status_shows_each_rank_and_harms_none() {
    shows_status(&[]);
}

#[test]
fn all_of_it_works_across_hosts() {
    compile(&source(WAITS), Abi::Mpich);
    testbed::on("ssh", || {
        let hosts = ["-hosts", "n1,n2,n3"];
        // Each host logs in to the next, so the middle one passes everything on.
        deadlocks(job(&hosts, 6, WAITS, "absent").env("DUNLIN_FANOUT", "1"), &ABSENT);
        deadlocks(&mut job(&hosts, 2, WAITS, "long_sends"), &LONG_SENDS);
        succeed(&mut job(&hosts, 3, WAITS, "slow"));
        shows_status(&hosts);
        says(tool("dunlin").arg("status"), 1, "you have no running job");
        says(&mut job(&["--check", "-hosts", "n1,n2"], 2, "misuse.c", "types"), 1, "rank 1: mismatched types");
    });
}
