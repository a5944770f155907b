//! Programs that were linked to another MPI load Dunlin under `mpiexec`.

mod support;

use std::path::{Path, PathBuf};
use std::process::Command;
use support::{Abi, compile, mpiexec, outcome, prefix, succeed};
use tempfile::TempDir;

const ON_DUNLIN: &str = "2 ranks, CUDA 0\n2 ranks, CUDA 0\n";

fn source(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/prebuilt").join(name)
}

fn library(folder: &TempDir, soname: &str) -> PathBuf {
    let path = folder.path().join(soname);
    let flags = ["-Wall", "-Werror", "-shared", "-fPIC", &format!("-Wl,-soname,{soname}"), "-o"];
    succeed(Command::new("cc").args(flags).arg(&path).arg(source("foreign.c")));
    path
}

/// Links as conda does: with `DT_RPATH`, and every symbol bound at load.
fn prebuilt(sonames: &[&str]) -> (TempDir, PathBuf) {
    let folder = TempDir::new().unwrap();
    let program = folder.path().join("program");
    let mut cc = Command::new("cc");
    cc.args(["-Wall", "-Werror", "-Wl,--disable-new-dtags,-rpath,$ORIGIN,-z,now,--no-as-needed", "-I"]);
    cc.arg(prefix().join("include")).arg(source("program.c")).arg("-o").arg(&program);
    succeed(cc.args(sonames.iter().map(|soname| library(&folder, soname))));
    (folder, program)
}

fn pair() -> Command {
    let mut job = mpiexec();
    job.args(["-n", "2"]);
    job
}

#[test]
fn each_name_of_mpichs_abi_loads_dunlin() {
    for soname in ["libmpi.so.12", "libmpich.so.12", "libmpi.so.0", "libmpi-1a2b3c4d.so.12.4.1"] {
        let (_folder, program) = prebuilt(&[soname]);
        assert_eq!(succeed(pair().arg(&program)), ON_DUNLIN, "{soname}");
        assert_eq!(succeed(pair().args(["sh", "-c", "\"$0\""]).arg(&program)), ON_DUNLIN, "{soname}");
        assert_eq!(succeed(pair().env("DUNLIN_DROP_IN", "off").arg(&program)), "the other MPI\n".repeat(2));
    }
}

#[test]
fn the_other_mpi_need_not_be_installed() {
    let sonames = ["libmpichcxx.so.0", "libmpich.so.12"];
    let (folder, program) = prebuilt(&sonames);
    sonames.iter().for_each(|soname| std::fs::remove_file(folder.path().join(soname)).unwrap());
    assert_eq!(succeed(pair().arg(program)), ON_DUNLIN);
}

#[test]
fn a_library_opened_by_its_path_is_replaced() {
    let (folder, program) = prebuilt(&["libmpi.so.12"]);
    assert_eq!(succeed(pair().arg(program).arg(library(&folder, "libmpi.so"))), ON_DUNLIN);
}

fn fails(job: &mut Command, phrases: &[&str]) {
    let ended = outcome(job);
    assert!(ended.code != Some(0) && phrases.iter().all(|phrase| ended.stderr.contains(phrase)), "{ended:?}");
}

#[test]
fn a_program_for_open_mpi_is_told_what_to_do() {
    let (_folder, program) = prebuilt(&["libmpi.so.40"]);
    fails(pair().arg(program), &["built for Open MPI", "libmpi.so.40", "Rebuild it with Dunlin's mpicc"]);
}

#[test]
fn a_second_mpi_is_refused_by_name() {
    let (folder, program) = prebuilt(&["libmpi.so.12"]);
    let second = library(&folder, "libmpi_vendor.so.3");
    fails(pair().arg(program).arg(second), &["two MPI libraries", "lib/libmpi.so.12", "libmpi_vendor.so.3"]);
}

#[test]
fn calling_an_extension_is_an_error() {
    let (_folder, program) = prebuilt(&["libmpi.so.12"]);
    fails(pair().arg(program).args(["call", "it"]), &["MPIX_Comm_revoke: Dunlin does not have this extension"]);
}

#[test]
fn the_users_own_tunables_stand_and_nested_jobs_add_nothing() {
    let mut job = mpiexec();
    job.env("GLIBC_TUNABLES", "glibc.malloc.perturb=1").args(["-n", "1"]).arg(prefix().join("bin/mpiexec"));
    let printed = succeed(job.args(["-n", "1", "printenv", "LD_AUDIT", "GLIBC_TUNABLES"]));
    let auditor = prefix().join("lib/libdunlin_audit.so");
    assert_eq!(
        printed,
        format!("{}\nglibc.rtld.optional_static_tls=16384:glibc.malloc.perturb=1\n", auditor.display())
    );
}

#[test]
fn a_program_built_with_dunlin_alone_gets_no_auditor() {
    assert_eq!(succeed(pair().arg(compile(&source("audited.c"), Abi::Mpich))), "no\nno\n");
}
