//! The launcher's flags, input and signals, with programs that do not use MPI.

mod support;

use std::fs;

use rustix::process::Signal;
use support::running::{Running, eventually};
use support::{mpiexec, outcome, shell, shell_job, sorted_lines, succeed};

#[test]
fn all_three_names_launch() {
    for command in ["mpiexec -n 2", "mpirun --oversubscribe --allow-run-as-root -np 2", "dunlin run --np=2"] {
        let output = succeed(&mut shell(&format!("{command} sh -c 'echo $DUNLIN_RANK/$DUNLIN_SIZE'")));
        assert_eq!(sorted_lines(&output), ["0/2", "1/2"]);
    }
}

#[test]
fn each_program_has_its_own_variables_and_folder() {
    let show = "sh -c 'echo $DUNLIN_RANK $A $B $C $(pwd -P)'";
    let line = format!("cd /; C=c mpiexec -genv A a -x B=b -x C -env A=own {show} : -n 2 -wdir /proc -x B=own {show}");
    assert_eq!(sorted_lines(&succeed(&mut shell(&line))), ["0 own b c /", "1 a own c /proc", "2 a own c /proc"]);
}

#[test]
fn arguments_arrive_unchanged() {
    let output = succeed(mpiexec().args(["printf", "<%s>", "a b", "", "$HOME;'\"", "-n", "--", "--help"]));
    assert_eq!(output, "<a b><><$HOME;'\"><-n><--><--help>");
}

#[test]
fn a_program_is_found_in_either_folder() {
    let folder = tempfile::tempdir().unwrap();
    let script = "echo 'echo ran' > job; chmod +x job; mpiexec job; mpiexec -wdir / ./job; cd /; mpiexec -wdir \"$OLDPWD\" ./job";
    assert_eq!(succeed(shell(script).current_dir(&folder)), "ran\nran\nran\n");
}

#[test]
fn a_mistake_gets_one_message_and_starts_nothing() {
    for (line, code, message) in [
        ("mpiexec --fast echo", 1, "unknown flag --fast"),
        ("mpiexec echo : -n 4 no-such-program", 127, "cannot run no-such-program"),
        ("mpiexec -n 4 /etc/passwd", 126, "cannot run /etc/passwd: Permission denied"),
        ("mpiexec -n 4 -wdir /no/folder echo", 1, "cannot use /no/folder"),
        ("MPIEXEC_TIMEOUT=soon mpiexec echo", 1, "MPIEXEC_TIMEOUT is \"soon\""),
        ("mpiexec -n 4 -x DUNLIN_EAGER_BUDGET=lots echo", 1, "DUNLIN_EAGER_BUDGET is \"lots\""),
        ("ulimit -n 100; mpiexec -n 64 echo", 1, "cannot start 64 ranks: they need 288 open files"),
    ] {
        let result = outcome(&mut shell(line));
        assert_eq!((result.code, &*result.stdout, result.stderr.lines().count()), (Some(code), "", 1), "{result:?}");
        assert!(result.stderr.starts_with(&format!("mpiexec: {message}")), "{result:?}");
    }
}

#[test]
fn a_thousand_ranks_start_under_the_usual_descriptor_limit() {
    let output = succeed(&mut shell("ulimit -Sn 1024; mpiexec -n 1024 sh -c 'ulimit -Sn'"));
    assert_eq!(output, "1024\n".repeat(1024));
}

#[test]
fn ranks_inherit_what_they_would_without_a_launcher() {
    let look = "sh -c 'ls /proc/self/fd' && $RUN grep -E '^Sig(Blk|Ign)' /proc/self/status";
    let run = |launcher| succeed(shell(&format!("trap '' HUP; $RUN {look}")).env("RUN", launcher));
    assert_eq!(run("mpiexec"), run("env"));
}

#[test]
fn input_goes_to_rank_0() {
    let folder = tempfile::tempdir().unwrap();
    for line in ["seq 100000 | mpiexec -l -n 2 wc -l", "seq 100000 > in; mpiexec -l -n 2 wc -l < in"] {
        assert_eq!(sorted_lines(&succeed(shell(line).current_dir(&folder))), ["[0] 100000", "[1] 0"]);
    }
}

#[test]
fn a_prompt_can_be_answered() {
    let ask = || shell_job(&[], 2, "[ $DUNLIN_RANK = 1 ] || { printf 'name? '; read name; echo \"hello $name\"; }");
    for mut job in [Running::start(&mut ask()), Running::on_terminal(ask())] {
        job.expect("name? ", 1);
        job.type_in("you\n");
        job.expect("hello you", 1);
        assert_eq!(job.finish().code, Some(0));
    }
}

#[test]
fn a_time_limit_ends_the_job() {
    for line in ["mpiexec --timeout 0.1 -n 2 sleep 1000", "MPIEXEC_TIMEOUT=0.1 mpiexec -n 2 sleep 1000"] {
        let result = Running::start(&mut shell(line)).finish();
        assert_eq!((result.code, &*result.stderr), (Some(124), "mpiexec: the job timed out after 0.1 s\n"));
    }
}

#[test]
fn signals_reach_every_rank() {
    let script = "trap 'echo usr1' USR1; trap 'echo term; exit' TERM; echo ready; while :; do sleep 0.01; done";
    let mut job = Running::start(&mut shell_job(&["--grace", "60"], 3, script));
    job.expect("ready", 3);
    job.signal(Signal::USR1);
    job.expect("usr1", 3);
    job.signal(Signal::TERM);
    job.expect("term", 3);
    let result = job.finish();
    assert_eq!((result.code, &*result.stderr), (Some(143), "mpiexec: SIGTERM ended the job\n"));
}

#[test]
fn control_c_reaches_each_rank_once_and_ends_even_a_stubborn_job() {
    let script = "trap 'echo caught' INT; echo ready; while :; do sleep 0.01; done";
    let mut job = Running::on_terminal(shell_job(&["--grace", "1"], 2, script));
    job.expect("ready", 2);
    job.type_in("\x03");
    let result = job.finish();
    assert_eq!((result.code, result.stdout.matches("caught").count()), (Some(130), 2), "{result:?}");
}

#[test]
fn a_job_can_be_suspended_and_the_launcher_sleeps() {
    let mut job = Running::start(&mut shell_job(&[], 2, "echo ready; exec sleep 1000"));
    job.expect("ready", 2);
    let all_are = |state: &str| {
        let status = |pid| fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
        let statuses = job.processes().into_iter().map(status);
        statuses.filter(|status| status.contains(&format!("State:\t{state}"))).count()
    };
    eventually("all sleep", || all_are("S") == 4);
    job.signal(Signal::TSTP);
    eventually("all but the supervisor stop", || all_are("T") == 3);
    job.signal(Signal::CONT);
    eventually("all go on", || all_are("S") == 4);
    job.signal(Signal::TERM);
    assert_eq!(job.finish().code, Some(143));
}

#[test]
fn binding_respects_affinity_threads_and_crowding() {
    let look = "grep Cpus_allowed_list /proc/self/status";
    let distinct = |prefix: &str| {
        let output = succeed(&mut shell(&format!("{prefix} {look}")));
        output.lines().map(String::from).collect::<std::collections::BTreeSet<_>>()
    };
    let all = distinct("");
    let processors = dunlin_job::machine::allowed_processors().unwrap();
    assert_eq!(distinct("mpiexec --bind-to none -n 2"), all);
    assert_eq!(distinct(&format!("mpiexec -n {}", processors.len() + 1)), all);
    assert_eq!(distinct(&format!("OMP_NUM_THREADS={} mpiexec -n 2", processors.len())), all);
    assert_eq!(distinct(&format!("mpiexec --bind-to hwthread -n {}", processors.len())).len(), processors.len());
    let narrow = format!("taskset -c {}", processors.last().unwrap());
    assert_eq!(distinct(&format!("{narrow} mpiexec --bind-to core -n 2")), distinct(&narrow));
}
