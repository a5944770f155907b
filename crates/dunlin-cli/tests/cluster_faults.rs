//! Hosts that cannot be reached, fail or are merely slow.

mod support;
mod testbed;

use std::fs;
use std::io::Write;
use std::net::TcpStream;
use std::process::Command;

use rustix::process::Signal;
use support::running::{Running, eventually};
use support::{Abi, compile, launch_source, mpiexec, outcome, shell, shell_job, succeed};

fn fails(command: &mut Command, code: i32, texts: &[&str]) {
    let result = outcome(command);
    assert!(
        result.code == Some(code) && texts.iter().all(|text| result.stderr.contains(text)),
        "{texts:?}: {result:?}"
    );
}

/// Hosts count as lost after 3 s.
fn impatient(hosts: &str, script: &str) -> Command {
    let mut job = shell_job(&["-hosts", hosts], hosts.split(',').count(), script);
    job.env("DUNLIN_HOST_TIMEOUT", "3");
    job
}

fn wait_until_hosts_are_clean() {
    let names = "for host in n1 n2 n3; do for pid in $(ip netns pids $host); do cat /proc/$pid/comm; done; done";
    eventually("only sshd is left", || outcome(&mut shell(names)).stdout.lines().all(|name| name.starts_with("sshd")));
}

#[test]
fn a_host_that_cannot_start_is_named_and_no_rank_runs() {
    testbed::on("ssh", || {
        let job = |hosts| impatient(hosts, "touch /run/ran");
        fails(&mut job("n1,head,n9"), 1, &["cannot start on host n9", "resolve"]);
        fails(&mut job("n1,nobody@n2"), 1, &["cannot start on host n2", "Permission denied", "ssh-copy-id"]);
        fails(job("n1,n2 port=1").env("DUNLIN_FANOUT", "1"), 1, &["on n1: cannot start on host n2", "refused"]);
        fails(job("n1").env("DUNLIN_SSH", "absent"), 1, &["cannot start on host n1: cannot run absent"]);

        // Each host has a /dev/shm of its own.
        succeed(&mut shell("cp /bin/true /dev/shm/here; dunlin install --prefix /dev/shm/dunlin"));
        let mut programs = mpiexec();
        fails(programs.args(["-hosts", "head,n1", "/dev/shm/here"]), 127, &["mpiexec on n1: cannot run /dev/shm/here"]);
        fails(
            job("n2").current_dir("/dev/shm/dunlin"),
            1,
            &["on n2: cannot use /dev/shm/dunlin as the working folder"],
        );
        let elsewhere = "/dev/shm/dunlin/bin/mpiexec -hosts n3 true";
        fails(&mut shell(elsewhere), 1, &["host n3", "install Dunlin there too, as /dev/shm/dunlin/bin/dunlin"]);
        let older =
            "cd /dev/shm; mkdir -p dunlin/bin; cd dunlin/bin; echo echo dunlin-agent 0.0.1 > dunlin; chmod +x *";
        succeed(Command::new("ssh").args(["-n", "n3", older]));
        fails(&mut shell(elsewhere), 1, &["host n3: it has Dunlin 0.0.1, but this is Dunlin"]);

        succeed(&mut shell("ip link set v3 down"));
        fails(&mut job("n1,n3"), 1, &["cannot start on host n3", "timed out"]);
        assert!(!fs::exists("/run/ran").unwrap());
        wait_until_hosts_are_clean();
    });
}

#[test]
fn a_ranks_fault_names_its_host() {
    testbed::on("ssh", || {
        let fault = compile(&launch_source("fault.c"), Abi::Mpich);
        let job = |words: &[&str]| {
            let mut job = mpiexec();
            job.args(["-hosts", "n1,n2,n3"]).arg(&fault).args(words).env("DUNLIN_FANOUT", "1");
            job
        };
        fails(&mut job(&["abort", "7"]), 7, &["rank 1 on n2: "]);
        fails(&mut job(&["crash", "9"]), 137, &["rank 1 on n2: was killed by SIGKILL"]);
        fails(&mut job(&["exit", "0"]), 1, &["rank 1 on n2: exited with code 0 without calling MPI_Finalize"]);
        let result = outcome(&mut job(&["late-exit", "4"]));
        assert_eq!((result.code, result.stdout.matches("finished").count()), (Some(4), 2), "{result:?}");
        let mut skips = impatient("n1,n2", "[ $DUNLIN_RANK = 1 ] || exec \"$0\" none");
        fails(skips.arg(&fault), 1, &["rank 1 on n2: exited with code 0 without calling MPI_Init"]);
        fails(&mut shell_job(&["-hosts", "n1", "--timeout", "1"], 1, "sleep 100"), 124, &["timed out"]);
        wait_until_hosts_are_clean();
    });
}

fn start_sleepers(fanout: &str) -> Running {
    let mut job = impatient("n1,n2,n3,head", "setsid sleep 100 & echo up; sleep 100");
    let mut job = Running::start(job.env("DUNLIN_FANOUT", fanout));
    job.expect("up", 4);
    job
}

#[test]
fn a_cut_link_or_a_killed_host_ends_the_job_everywhere() {
    testbed::on("ssh", || {
        let job = start_sleepers("32");
        job.signal(Signal::KILL);
        job.finish();
        wait_until_hosts_are_clean();

        for (fanout, damage, message) in [
            ("1", "ip link set v2 down", "mpiexec on n1: lost host n2: it has been silent for 3 s\n"),
            ("32", "kill -9 $(ip netns pids n3)", "mpiexec: lost host n3: "),
        ] {
            let job = start_sleepers(fanout);
            outcome(&mut shell(damage));
            let result = job.finish();
            // A dying agent may still get a word out.
            assert!(result.stderr.starts_with(message) || result.stderr.contains(" on n3: "), "{result:?}");
            assert_ne!(result.code, Some(0));
            wait_until_hosts_are_clean();
            succeed(&mut shell("ip link set v2 up; ip neigh flush all; ip -all netns exec ip neigh flush all"));
        }
    });
}

#[test]
fn slowness_is_not_a_fault() {
    testbed::on("ssh", || {
        succeed(&mut shell("tc -n n1 qdisc add dev eth0 root tbf rate 1mbit burst 16kb latency 100ms"));
        let mut slow_link = impatient("n1", "head -c 600000 /dev/urandom | tr '\\200-\\377' x");
        let mut stopped_rank = impatient("n2,n3", "(sleep 5; kill -CONT $$) & kill -STOP $$; echo woke");
        let mut stalled_reader = shell("mpiexec -hosts n2 head -c 9000000 /dev/zero | (sleep 5; wc -c)");
        std::thread::scope(|scope| {
            scope.spawn(|| assert_eq!(succeed(&mut slow_link).len(), 600_000));
            scope.spawn(|| assert_eq!(succeed(&mut stopped_rank), "woke\nwoke\n"));
            assert_eq!(succeed(stalled_reader.env("DUNLIN_HOST_TIMEOUT", "3")), "9000000\n");
        });
    });
}

#[test]
fn a_rank_that_cannot_talk_to_its_launcher_fails() {
    let hello = compile(&launch_source("hello.c"), Abi::Mpich);
    for (variables, cause) in [
        ("PMI_RANK=1 PMI_SIZE=2 PMI_FD=77", "PMI_FD is 77, which is not its socket"),
        ("PMI_RANK=1 PMI_SIZE=2 PMI_FD=1", "PMI_FD is 1, which is not its socket"),
        ("PMIX_RANK=1 PMIX_NAMESPACE=gone", "PMIX_RANK=1"),
        ("OMPI_COMM_WORLD_SIZE=4", "neither PMI_FD nor PMIx"),
    ] {
        let result = outcome(shell(&format!("{variables} timeout 120 \"$0\"")).arg(&hello));
        assert!(result.code != Some(0) && result.stdout.is_empty() && result.stderr.contains(cause), "{result:?}");
    }
}

/// Three ranks that exchange messages until `/run/stop` exists.
fn start_chatter() -> Running {
    let chatter = compile(&launch_source("../testbed/chatter.c"), Abi::Mpich);
    let mut job = impatient("n1,n2,n3", "echo $$ > /run/pid-$DUNLIN_RANK; exec \"$0\" /run/stop");
    let mut job = Running::start(job.arg(chatter).env("DUNLIN_PORTS", "5000"));
    job.expect("up", 3);
    job
}

#[test]
fn an_mpi_job_outlasts_strangers_a_slow_link_and_a_stopped_rank() {
    testbed::on("ssh", || {
        let job = start_chatter();
        let mut strangers = ["n1", "n2", "n3", "n1", "n2"].map(|host| TcpStream::connect((host, 5000)).unwrap());
        // A rank may hang up before it has read everything.
        strangers[..3].iter_mut().for_each(|stranger| _ = stranger.write_all(&[0xA5; 4096]));
        succeed(&mut shell("tc -n n1 qdisc add dev eth0 root tbf rate 2mbit burst 16kb latency 100ms"));
        succeed(&mut shell("kill -STOP $(< /run/pid-1); sleep 5; kill -CONT $(< /run/pid-1); touch /run/stop"));
        let result = job.finish();
        assert_eq!((result.code, &*result.stderr), (Some(0), ""));
    });
}

#[test]
fn a_cut_that_only_the_ranks_can_see_ends_the_job() {
    testbed::on("ssh", || {
        let job = start_chatter();
        // Isolated ports of a bridge reach all but each other.
        succeed(&mut shell("for port in v1 v2; do bridge link set dev $port isolated on; done"));
        let result = job.finish();
        assert!(result.code == Some(1) && ["n1", "n2"].iter().all(|host| result.stderr.contains(host)), "{result:?}");
        wait_until_hosts_are_clean();
    });
}
