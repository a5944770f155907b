//! What depends on Linux: running before `main`, and finding this program's command line there.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::process::Command;

/// The launcher needs a process with one thread, which a test harness never gives. So it starts before `main`.
#[used]
#[unsafe(link_section = ".init_array")]
static BEFORE_MAIN: extern "C" fn() = {
    extern "C" fn run() {
        super::launcher::serve_if_asked();
    }
    run
};

/// The words after the program's name. Before `main`, `std::env::args` has them only with glibc.
pub fn arguments() -> io::Result<Vec<OsString>> {
    let line = std::fs::read("/proc/self/cmdline")?;
    let words = line.strip_suffix(&[0]).unwrap_or(&line).split(|&byte| byte == 0);
    Ok(words.skip(1).map(|word| OsStr::from_bytes(word).into()).collect())
}

/// Does what Rust's runtime does before `main`, and the launcher counts on.
pub fn ignore_broken_pipes() {
    // SAFETY: ignoring a signal runs no code.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_IGN) };
}

/// Returns only if it fails.
pub fn replace_process(command: &mut Command) -> io::Error {
    command.exec()
}
