//! MPI programs over TCP and libfabric, on one host and on several.

mod support;
mod testbed;

use std::path::Path;
use std::process::Command;

use support::running::Running;
use support::{Abi, compile, launch_source, mpiexec, outcome, shell, succeed};

/// `words` are `NAME=value` settings and the launcher's flags, then a file in `tests/c` and the cases to run if not all.
fn job(words: &str) -> Command {
    let mut job = mpiexec();
    for word in words.split_whitespace() {
        match word.split_once('=') {
            Some((name, value)) => job.env(name, value),
            None if word.ends_with(".c") => {
                job.arg(compile(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/c").join(word), Abi::Mpich))
            }
            None => job.arg(word),
        };
    }
    job
}

fn passes(words: &str) {
    let printed = succeed(&mut job(words));
    assert!(printed.ends_with("all passed\n"), "{words}:\n{printed}");
}

fn fails(words: &str, phrases: &[&str]) {
    let result = outcome(&mut job(words));
    assert!(result.code != Some(0) && phrases.iter().all(|phrase| result.stderr.contains(phrase)), "{result:?}");
}

#[test]
fn programs_pass_over_tcp() {
    for words in [
        "-n 2 modes.c",
        "DUNLIN_EAGER_BUDGET=64K -n 3 matching.c",
        "-n 6 traffic.c",
        "-n 2 requests.c",
        "-n 2 progress.c",
        "-n 3 threads.c",
        "-n 3 sessions.c",
        "-n 2 partitioned.c",
        "-n 2 datatypes.c",
        "-n 2 environment.c",
        "-n 5 communicators.c",
        "-n 5 collectives.c",
        "-n 5 reductions.c",
    ] {
        passes(&format!("DUNLIN_TRANSPORT=tcp {words}"));
    }
}

#[test]
fn programs_pass_over_libfabric() {
    for words in [
        "-n 2 modes.c",
        "DUNLIN_EAGER_BUDGET=64K -n 3 traffic.c",
        "-n 2 threads.c",
        "-n 2 sessions.c",
        "-n 3 reductions.c",
        "-n 2 windows.c",
    ] {
        passes(&format!("DUNLIN_TRANSPORT=ofi {words}"));
    }
}

#[test]
fn programs_pass_on_shared_memory_and_a_network_together() {
    testbed::on("ssh", || {
        for words in [
            "-hosts n1,n2 -ppn 2 -n 4 matching.c",
            "-hosts n1,n2 -ppn 2 -n 4 DUNLIN_EAGER_BUDGET=64K traffic.c",
            "-hosts n1:2,n2:1 threads.c",
            "-hosts n1:2,n2:1 sessions.c",
            "-hosts n1:3,n2:1,n3:2 collectives.c",
            "-hosts n1:2,n2:2,n3:1 --map-by node reductions.c",
            "-hosts n1:3,n2:3 topologies.c",
            "-hosts n1:2,n2:2 one_sided.c",
            "-hosts n1:2,n2:1 windows.c",
            "-hosts n1:2,n2:1 DUNLIN_TRANSPORT=ofi collectives.c",
        ] {
            passes(words);
        }
    });
}

#[test]
fn bridges_dead_interfaces_and_firewalls_do_not_hang_a_job() {
    testbed::on("ssh", || {
        // Each host gets Docker's address, and a subnet whose packets vanish.
        succeed(&mut shell(
            "for i in 1 2; do printf '%s\\n' 'link add docker0 type veth peer name dead0' \
                 'addr add 172.17.0.1/16 dev docker0' \"addr add 10.9.0.$i/24 dev dead0\" \
                 'link set docker0 up' 'link set dead0 up arp off' | ip -n n$i -batch - || exit; done",
        ));
        let pair = |settings| format!("-hosts n1,n2 DUNLIN_HOST_TIMEOUT=3 {settings} requests.c");
        passes(&pair(""));
        passes(&pair("DUNLIN_INTERFACE=docker0,dead0,fd77::/64"));
        fails(&pair("DUNLIN_INTERFACE=dead0"), &["cannot connect to rank", "on host n", "10.9.0.", "firewall"]);
        fails(&pair("DUNLIN_INTERFACE=ib0"), &["DUNLIN_INTERFACE is \"ib0\"", "eth0 (10.77.0."]);
        fails("-hosts n1:2,n2:1 DUNLIN_PORTS=5000 requests.c", &["DUNLIN_PORTS is 5000-5000, and all are taken"]);
    });
}

#[test]
fn a_quiet_link_that_is_cut_is_named() {
    testbed::on("ssh", || {
        let mut job = job("-hosts n1,n2 DUNLIN_HOST_TIMEOUT=3");
        let mut job = Running::start(job.arg(compile(&launch_source("../testbed/idle.c"), Abi::Mpich)));
        job.expect("up", 2);
        // Isolated ports of a bridge reach all but each other, so the launcher notices nothing.
        succeed(&mut shell("for port in v1 v2; do bridge link set dev $port isolated on; done"));
        let result = job.finish();
        let phrases = ["lost the link to rank", "on host n", "has not answered for 3 seconds"];
        assert!(phrases.iter().all(|phrase| result.stderr.contains(phrase)), "{result:?}");
    });
}

#[test]
fn isends_arrive_while_their_sender_is_away_and_a_stopped_rank_is_waited_for() {
    let away = compile(&launch_source("../testbed/away.c"), Abi::Mpich);
    for transport in ["tcp", "ofi"] {
        let folder = tempfile::tempdir().unwrap();
        let mut job = job(&format!("DUNLIN_TRANSPORT={transport} DUNLIN_HOST_TIMEOUT=2 -n 2"));
        succeed(job.arg(&away).arg(folder.path().join("arrived")));
    }
}

#[test]
fn a_job_on_one_host_opens_no_port_to_others() {
    testbed::on("ssh", || {
        for (transport, listeners) in [("auto", ""), ("tcp", "127.0.0.1\n127.0.0.1\n")] {
            let mut job = job(&format!("DUNLIN_TRANSPORT={transport} -n 2"));
            let mut job = Running::start(job.arg(compile(&launch_source("../testbed/idle.c"), Abi::Mpich)));
            job.expect("up", 2);
            assert_eq!(succeed(&mut shell("ss -Hltu | awk '{ sub(/:[^:]*$/, \"\", $5); print $5 }'")), listeners);
            job.signal(rustix::process::Signal::TERM);
            job.finish();
        }
    });
}

#[test]
fn a_missing_provider_is_named() {
    fails("DUNLIN_TRANSPORT=ofi FI_PROVIDER=absent -n 2 requests.c", &["fi_getinfo", "FI_PROVIDER"]);
}
