//! Jobs that go wrong. `Running::finish` checks that each leaves no process.

mod support;

use std::process::Command;

use rustix::process::{Signal, kill_process, kill_process_group};
use support::running::{Running, eventually};
use support::{Abi, Outcome, compile, launch_source, shell, shell_job, sorted_lines};

/// A script that can run `$FAULT` and `$HELLO`.
fn script(text: &str) -> Command {
    let mut command = shell(&format!("ulimit -c 0; {text}"));
    for (variable, source) in [("FAULT", "fault.c"), ("HELLO", "hello.c")] {
        command.env(variable, compile(&launch_source(source), Abi::Mpich));
    }
    command
}

fn run(text: &str) -> Outcome {
    Running::start(&mut script(text)).finish()
}

#[track_caller]
fn assert_fails(result: &Outcome, code: i32, start: &str, cause: &str) {
    assert_eq!((result.code, result.stderr.lines().count()), (Some(code), 1), "{result:?}");
    assert!(result.stderr.starts_with(start) && result.stderr.contains(cause), "{result:?}");
}

#[test]
fn a_failing_rank_is_named_once_and_its_output_kept() {
    for (how, code, cause) in [
        ("crash 11", 139, "SIGSEGV"),
        ("crash 9", 137, "SIGKILL"),
        ("exit 3", 3, "exited with code 3 without calling MPI_Finalize"),
        ("exit 0", 1, "without calling MPI_Finalize"),
        ("abort 7", 7, "MPI_Abort"),
        ("abort 0", 1, "MPI_Abort"),
        ("abort 256", 1, "MPI_Abort"),
    ] {
        let result = run(&format!("mpiexec -n 3 \"$FAULT\" {how}"));
        assert_fails(&result, code, "rank 1: ", cause);
        assert_eq!(result.stdout, if how.starts_with("abort") { "last words\nunfinished" } else { "last words\n" });
    }
}

#[test]
fn many_aborts_make_one_message() {
    assert_fails(&run("mpiexec -n 8 \"$FAULT\" all-abort 5"), 5, "rank ", "MPI_Abort");
}

#[test]
fn a_job_of_one_aborts_by_itself() {
    assert_fails(&run("\"$FAULT\" all-abort 0"), 1, "rank 0: ", "MPI_Abort");
}

#[test]
fn a_code_after_finalize_lets_the_others_finish() {
    let result = run("mpiexec -n 3 \"$FAULT\" late-exit 4");
    assert_eq!((result.code, result.stderr.as_str()), (Some(4), ""));
    assert_eq!(result.stdout.matches("finished").count(), 2);
}

#[test]
fn a_rank_that_never_calls_init_ends_the_job() {
    for line in ["mpiexec \"$HELLO\" : sleep 0.2", "mpiexec sh -c 'sleep 0.2; exec \"$HELLO\"' : true"] {
        assert_fails(&run(line), 1, "rank 1: ", "without calling MPI_Init");
    }
}

#[test]
fn a_failing_plain_program_ends_the_job() {
    assert_fails(&run("mpiexec sleep 1000 : sh -c 'exit 6'"), 6, "rank 1: ", "exited with code 6");
}

#[test]
fn a_wrapper_cannot_hide_a_fault() {
    for after in ["true", "sleep 1000"] {
        let result = run(&format!("mpiexec -n 2 sh -c '\"$FAULT\" exit 3; {after}'"));
        assert_fails(&result, 1, "rank 1: ", "without calling MPI_Finalize");
    }
}

#[test]
fn a_wrapper_may_close_descriptors_and_run_programs_in_turn() {
    let close = "for n in $(seq 3 64); do eval \"exec $n>&-\"; done";
    let result = run(&format!("mpiexec -n 2 bash -c '{close}; \"$HELLO\" && \"$HELLO\" && true'"));
    assert_eq!(result.code, Some(0), "{result:?}");
    assert_eq!(sorted_lines(&result.stdout), ["0 of 2: 1", "0 of 2: 1", "1 of 2: 1", "1 of 2: 1"]);
}

#[test]
fn a_program_that_a_rank_starts_is_a_job_of_its_own() {
    for (command, lines) in [
        ("\"$HELLO\"", &["0 of 1: 0", "last words"][..]),
        ("mpiexec -n 2 \"$HELLO\"", &["0 of 2: 1", "1 of 2: 1", "last words"]),
    ] {
        let result = run(&format!("mpiexec -n 3 \"$FAULT\" system '{command}'"));
        assert_eq!((result.code, &*sorted_lines(&result.stdout)), (Some(0), lines), "{result:?}");
    }
}

#[test]
fn a_rank_that_cannot_join_never_runs_alone() {
    for (line, cause) in [
        ("PMI_SIZE=2 \"$HELLO\"", "PMI_SIZE=2"),
        ("DUNLIN_JOB=1 DUNLIN_RANK=0 \"$HELLO\"", "cannot reach the mpiexec of job 1"),
        ("mpiexec env DUNLIN_RANK=5 \"$HELLO\"", "it claims rank 5"),
    ] {
        let result = run(line);
        assert!(result.code != Some(0) && result.stdout.is_empty() && result.stderr.contains(cause), "{result:?}");
    }
}

#[test]
fn killing_the_launcher_leaves_no_process() {
    let ways: [fn(&Running); 3] = [
        |job| job.signal(Signal::KILL),
        |job| kill_process_group(job.pid(), Signal::KILL).unwrap(),
        |job| kill_process(launcher_processes(job).find(|&pid| pid != job.pid()).unwrap(), Signal::KILL).unwrap(),
    ];
    for kill in ways {
        let mut job = Running::start(&mut shell_job(&[], 2, "(setsid sleep 1000 &); sleep 1000 & echo ready; wait"));
        job.expect("ready", 2);
        kill(&job);
        assert_ne!(job.finish().code, Some(0));
    }
}

#[test]
fn a_wrapped_program_dies_even_with_both_launcher_processes() {
    let mut job = Running::start(&mut script("exec mpiexec -n 2 sh -c '\"$FAULT\" hang; true'"));
    job.expect("ready", 2);
    let both: Vec<_> = launcher_processes(&job).collect();
    // Stopped first, so that neither can clean up. The front dies last, or the kernel would wake its orphan.
    both.iter().for_each(|&pid| kill_process(pid, Signal::STOP).unwrap());
    both.iter().filter(|&&pid| pid != job.pid()).for_each(|&pid| kill_process(pid, Signal::KILL).unwrap());
    job.signal(Signal::KILL);
    assert_eq!(job.finish().code, None);
}

fn launcher_processes(job: &Running) -> impl Iterator<Item = rustix::process::Pid> {
    let is_launcher =
        |pid: &_| std::fs::read_link(format!("/proc/{pid}/exe")).is_ok_and(|path| path.ends_with("dunlin"));
    job.processes().into_iter().filter(is_launcher)
}

#[test]
fn a_stalled_reader_does_not_keep_a_job_alive() {
    for signal in [Signal::KILL, Signal::TERM] {
        let mut job = Running::start(&mut shell("exec mpiexec sh -c 'read line; exit 3' : yes"));
        job.expect("y", 1);
        job.type_in("\n");
        eventually("the ranks end", || job.processes().len() == 2);
        job.signal(signal);
        eventually("the launcher ends", || job.processes().is_empty());
    }
}

#[test]
fn a_finished_job_leaves_no_daemon() {
    assert_eq!(Running::start(&mut shell_job(&[], 2, "setsid sleep 1000 &")).finish().code, Some(0));
}
