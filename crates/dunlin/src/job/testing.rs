//! Tests that run as jobs. The test starts copies of its own binary, each of which runs only that test.

use super::{launcher, run, run_threaded};
use crate::{Comm, Shared};
use std::error::Error;
use std::fmt::Debug;
use std::io::Write;

/// Holds the test's name in the processes that are its ranks.
const TEST: &str = "DUNLIN_TEST";
const TIMEOUT: &str = "MPIEXEC_TIMEOUT";
const DEFAULT_SECONDS: &str = "300";
/// What the harness prints in each rank before the test starts.
const BANNER: &str = "running 1 test";

/// What a test may return.
pub trait Outcome {
    fn into_result(self) -> Result<(), Box<dyn Error>>;
}

impl Outcome for () {
    fn into_result(self) -> Result<(), Box<dyn Error>> {
        Ok(())
    }
}

impl<E: Debug> Outcome for Result<(), E> {
    fn into_result(self) -> Result<(), Box<dyn Error>> {
        self.map_err(|error| format!("{error:?}").into())
    }
}

/// A test's function. `THREADED` only keeps the two implementations apart.
#[diagnostic::on_unimplemented(message = "a test must take `&Comm` or `Shared`, and return `()` or `Result<(), _>`")]
pub trait Body<const THREADED: bool> {
    fn run_as_rank(self);
}

impl<F: FnOnce(&Comm) -> O, O: Outcome> Body<false> for F {
    fn run_as_rank(self) {
        run(|world| self(world).into_result());
    }
}

impl<F: FnOnce(Shared<'_>) -> O, O: Outcome> Body<true> for F {
    fn run_as_rank(self) {
        run_threaded(|world| self(world).into_result());
    }
}

/// `path` starts with the crate's name, which the harness leaves out.
#[track_caller]
pub fn test<const THREADED: bool>(path: &str, ranks: usize, body: impl Body<THREADED>) {
    let name = path.split_once("::").expect("a test is in a crate").1;
    if std::env::var_os(TEST).is_some_and(|test| test == name) {
        body.run_as_rank();
        std::io::stdout().flush().ok();
        std::process::exit(0);
    }
    supervise(name, ranks);
}

#[track_caller]
fn supervise(name: &str, ranks: usize) {
    let output = launcher::command(ranks).and_then(|mut command| {
        if std::env::var_os(TIMEOUT).is_none() {
            command.env(TIMEOUT, DEFAULT_SECONDS);
        }
        command.env(TEST, name).args(["--exact", name, "--include-ignored", "--nocapture", "--format=terse"]).output()
    });
    let output = output.unwrap_or_else(|cause| panic!("cannot start {ranks} ranks: {cause}"));
    let (printed, errors) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    printed.lines().filter(|line| !["", BANNER].contains(line)).for_each(|line| println!("{line}"));
    assert!(output.status.success(), "the job of {ranks} failed ({}):\n{}", output.status, errors.trim());
    assert!(printed.contains(BANNER), "the harness did not find a test named {name} to run in the ranks");
    eprint!("{errors}");
}
