//! MPI's files, over shared memory and TCP, and across hosts.

mod support;
mod testbed;

use std::path::Path;
use std::process::Command;
use support::{Abi, compile, mpiexec, succeed};

fn job(program: &str, abi: Abi, ranks: u32) -> Command {
    let mut job = mpiexec();
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/c").join(program);
    job.args(["-n", &ranks.to_string()]).arg(compile(&source, abi));
    job
}

fn passes(job: &mut Command) {
    let printed = succeed(job);
    assert!(printed.ends_with("all passed\n"), "{job:?}:\n{printed}");
}

fn passes_everywhere(program: &str) {
    for (abi, ranks) in [(Abi::Standard, 1), (Abi::Mpich, 2), (Abi::Standard, 6)] {
        passes(&mut job(program, abi, ranks));
    }
    passes(job(program, Abi::Mpich, 3).env("DUNLIN_TRANSPORT", "tcp"));
}

#[test]
fn pointers_and_forms_of_access() {
    passes_everywhere("files.c");
}

#[test]
fn views() {
    passes_everywhere("file_views.c");
}

#[test]
fn faults() {
    passes_everywhere("file_faults.c");
}

#[test]
fn across_hosts() {
    testbed::on("ssh", || {
        for program in ["files.c", "file_views.c"] {
            let job = job(program, Abi::Mpich, 4);
            passes(mpiexec().args(["-hosts", "n1,n2", "-ppn", "2"]).args(job.get_args()));
        }
    });
}

/// The job gets a small file system that only it can see.
#[test]
fn a_full_disk() {
    let folder = tempfile::tempdir().unwrap();
    let confined = || {
        let mut unshare = Command::new("unshare");
        let script = "mount -t tmpfs -o size=128k small \"$0\" && exec \"$@\"";
        unshare.args(["--map-root-user", "--mount", "sh", "-c", script]).arg(folder.path());
        unshare
    };
    if !confined().arg("true").status().is_ok_and(|status| status.success()) {
        return eprintln!("skipped: this system does not allow a mount namespace");
    }
    let (job, mut confined) = (job("file_faults.c", Abi::Mpich, 3), confined());
    confined.arg(job.get_program()).args(job.get_args()).arg("a_full_disk");
    confined.envs(job.get_envs().filter_map(|(name, value)| Some((name, value?))));
    passes(confined.env("FULL_DISK", folder.path().join("file")));
}
