//! Dynamic processes: jobs that spawn each other, or meet at a port.

mod support;
mod testbed;

use std::path::{Path, PathBuf};
use std::process::Command;

use rustix::process::Signal;
use support::running::Running;
use support::{Abi, compile, mpiexec, outcome, shell, sorted_lines, succeed};

fn program(name: &str, abi: Abi) -> PathBuf {
    compile(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/dynamic").join(name), abi)
}

/// Runs a script in which `$FAMILY` and `$FATE` are the programs, with a cache folder of its own.
fn script(text: &str) -> Command {
    let mut command = shell(&format!("export XDG_CACHE_HOME=$(mktemp -d); trap 'rm -r $XDG_CACHE_HOME' EXIT; {text}"));
    command.env("FAMILY", program("family.c", Abi::Mpich)).env("FATE", program("fate.c", Abi::Mpich));
    command
}

fn passes(command: &mut Command) {
    let result = outcome(command);
    assert!(
        result.code == Some(0) && result.stdout.ends_with("all passed\n") && result.stderr.is_empty(),
        "{result:?}"
    );
}

#[test]
fn families_work_over_shared_memory() {
    passes(&mut script("MPIEXEC_UNIVERSE_SIZE=9 mpiexec -n 2 $FAMILY"));
}

#[test]
fn families_work_over_tcp_on_the_standard_abi() {
    let family = program("family.c", Abi::Standard);
    passes(script("DUNLIN_TRANSPORT=tcp mpiexec -n 3 $FAMILY").env("FAMILY", family));
}

#[test]
fn a_job_of_one_spawns_without_mpiexec() {
    passes(&mut script("timeout 120 env PATH=/usr/bin:/bin $FAMILY merge several_programs failures_to_start"));
}

#[test]
fn a_child_that_outlives_its_parent_is_awaited_and_heard() {
    for (launcher, code) in [("mpiexec -n 2", 3), ("timeout 60", 0)] {
        let result = outcome(&mut script(&format!("{launcher} $FATE spawn outlive")));
        assert!(result.code == Some(code) && result.stdout.ends_with("last words\n"), "{result:?}");
        assert!(result.stderr.starts_with("spawned ") && result.stderr.ends_with(": rank 1: exited with code 3\n"));
    }
}

#[test]
fn a_failing_child_ends_its_parent_with_its_code() {
    for (start, code, cause) in [
        ("mpiexec -n 2 $FATE spawn abort", 7, "rank 1: MPI_Abort was called with error code 7"),
        ("DUNLIN_TRANSPORT=tcp mpiexec -n 2 $FATE spawn crash", 137, "rank 1: was killed by SIGKILL"),
        ("timeout 60 $FATE spawn abort", 7, "rank 1: MPI_Abort was called with error code 7"),
    ] {
        let result = outcome(&mut script(start));
        assert!(result.code == Some(code) && result.stderr.contains(cause), "{start}: {result:?}");
        assert!(result.stderr.contains("of a connected job has failed"), "{start}: {result:?}");
    }
}

/// The output ends only when every process that could write to it has.
#[test]
fn children_end_with_their_parent() {
    for launcher in ["mpiexec -n 2", "timeout 60"] {
        assert_eq!(outcome(&mut script(&format!("{launcher} $FATE spawn orphan"))).code, Some(137));
    }
}

#[test]
fn spawning_on_one_host_opens_no_port_and_a_signal_ends_all() {
    let mut job =
        Running::start(mpiexec().args(["-n", "2"]).arg(program("fate.c", Abi::Mpich)).args(["spawn", "linger"]));
    job.expect("guest", 2);
    let tables = ["tcp", "tcp6"].map(|name| std::fs::read_to_string(format!("/proc/net/{name}")).unwrap_or_default());
    let rows = tables.iter().flat_map(|table| table.lines());
    let sockets: Vec<_> = rows.filter_map(|row| Some(format!("socket:[{}]", row.split_whitespace().nth(9)?))).collect();
    assert!(job.processes().len() >= 7);
    for pid in job.processes() {
        for file in std::fs::read_dir(format!("/proc/{}/fd", pid.as_raw_pid())).unwrap().flatten() {
            assert!(!sockets.contains(&file.path().read_link().unwrap_or_default().display().to_string()));
        }
    }
    job.signal(Signal::TERM);
    assert_eq!(job.finish().code, Some(143));
}

#[test]
fn separate_jobs_meet_by_name_whatever_their_settings() {
    let printed = succeed(&mut script(
        "mpiexec -n 2 $FATE serve 'a/b' & DUNLIN_TRANSPORT=tcp DUNLIN_ALLREDUCE=rabenseifner \
         mpiexec -n 3 $FATE call 'a/b' part && wait $! && ls $XDG_CACHE_HOME/dunlin/names",
    ));
    assert!(printed.lines().count() == 3 && printed.contains("guest 2 of 5 in all"), "{printed}");
    let result = outcome(&mut script("mpiexec -n 2 $FATE call x crash & mpiexec -n 2 $FATE serve x"));
    assert!(result.code == Some(1) && result.stderr.contains("of a connected job has failed"), "{result:?}");
}

#[test]
fn jobs_meet_across_hosts() {
    testbed::on("ssh", || {
        let hosts = |text: &str| {
            let printed = succeed(&mut script(text));
            sorted_lines(&printed).iter().map(|line| line.rsplit(' ').next().unwrap()).collect::<Vec<_>>().join(" ")
        };
        assert_eq!(hosts("timeout 60 $FATE spawn part host n2,head"), "n2 head");
        assert_eq!(hosts("mpiexec -hosts n1:2,n2,n3 -n 2 $FATE spawn part"), "n2 n3");
        assert_eq!(hosts("printf 'n3:2\\r\\n' > /run/list; mpiexec $FATE spawn part hostfile /run/list"), "n3 n3");
        assert_eq!(
            hosts("mpiexec -hosts n1,n2 $FATE serve x & mpiexec -hosts n3,n1 $FATE call x part; wait $!"),
            "n3 n1"
        );
        passes(&mut script("mpiexec -hosts n1,head,n2 -n 2 $FAMILY merge storage third_job ports_and_names"));
        let result = outcome(&mut script("mpiexec -hosts n1,n2,n3 -n 2 $FATE spawn abort"));
        assert!(result.code == Some(7) && result.stderr.contains("error code 7"), "{result:?}");
    });
}
