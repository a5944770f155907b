//! Runs a test on the head of the private cluster that `scripts/testbed` makes.

use std::io::Write;
use std::path::Path;
use std::process::Command;

use crate::support::{outcome, prefix};

const INSIDE: &str = "DUNLIN_TEST_ON_TESTBED";
const UNAVAILABLE: i32 = 77;

/// Starts the current test again on a cluster of `kind`, where it runs `body`.
pub fn on(kind: &str, body: impl FnOnce()) {
    if std::env::var_os(INSIDE).is_some() {
        return body();
    }
    prefix();
    let mut command = Command::new(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../scripts/testbed"));
    command.args([kind, "timeout", "300"]).arg(std::env::current_exe().unwrap());
    let result = outcome(command.args(["--exact", &name(), "--nocapture"]).env(INSIDE, "1"));
    match result.code {
        Some(UNAVAILABLE) => skip(result.stderr.trim()),
        code => assert!(code == Some(0) && result.stdout.contains("1 passed"), "{}{}", result.stdout, result.stderr),
    }
}

/// Writes past the harness, which hides what a passing test prints.
pub fn skip(reason: &str) {
    std::io::stderr().write_all(format!("skipped {}: {reason}\n", name()).as_bytes()).unwrap();
}

fn name() -> String {
    std::thread::current().name().expect("the harness names a test's thread").into()
}
