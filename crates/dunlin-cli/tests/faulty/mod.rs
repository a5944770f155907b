//! Runs the faulty programs in this folder, and compares what Dunlin says of them.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::{Abi, Outcome, compile, mpiexec, prefix, succeed, tool};

pub fn source(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/faulty").join(name)
}

pub fn job(flags: &[&str], ranks: usize, program: &str, case: &str) -> Command {
    let mut command = mpiexec();
    command.args(flags).args(["-n", &ranks.to_string()]).arg(compile(&source(program), Abi::Mpich)).arg(case);
    command
}

/// Builds a Fortran program. Only one test may use each.
pub fn fortran(name: &str) -> PathBuf {
    let program = prefix().with_file_name("programs").join(format!("faulty-{}", name.replace('.', "-")));
    succeed(tool("mpifort").args(["-Wall", "-Werror", "-g"]).arg(source(name)).arg("-o").arg(&program));
    program
}

/// Replaces each `@mark` with the place of that mark in the program, as in `waits.c:12`.
pub fn placed(program: &str, text: &str) -> String {
    let find = |name: &str, mark: &str| {
        let text = std::fs::read_to_string(source(name)).unwrap();
        let line = text.lines().position(|line| line.split(' ').any(|word| word == mark))?;
        Some(format!("{name}:{}", line + 1))
    };
    let place = |word: &str| match word.starts_with('@') {
        true => find(program, word).or_else(|| find("case.h", word)).unwrap_or_else(|| panic!("no mark {word}")),
        false => word.into(),
    };
    text.lines().map(|line| line.split(' ').map(place).collect::<Vec<_>>().join(" ") + "\n").collect()
}

/// The job failed with code 1, and said just `heading` and then `lines`, indented.
#[track_caller]
pub fn assert_report(outcome: Outcome, program: &str, heading: &str, lines: &[&str]) {
    let expected = placed(program, &[&[heading], lines].concat().join("\n  "));
    assert_eq!((outcome.code, outcome.stderr), (Some(1), expected));
}

/// Runs jobs that mostly sleep, all at once.
pub fn together<T: Sync>(cases: &[T], run: impl Fn(&T) + Sync) {
    std::thread::scope(|threads| cases.iter().for_each(|case| _ = threads.spawn(|| run(case))));
}
