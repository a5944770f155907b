//! Starts, watches and ends jobs.
//!
//! A launch is two processes. The front is the one that the user started: it passes signals on and returns the exit
//! code. Its child, the supervisor, does the work. Both adopt orphans, so whichever outlives the other finds and kills
//! everything that the job started.

mod binding;
mod command_line;
mod os;
mod output;
mod plan;
mod roster;
mod start;
mod supervisor;

use std::io::Write;
use std::process::ExitCode;

use anyhow::Context;

pub use command_line::{Request, USAGE, parse};
pub use plan::{App, Plan};

use os::family::{self, Ending, Role};
use os::signals::Signals;

/// Why a job failed, and the exit code that says so.
#[derive(Debug, PartialEq)]
struct Failure {
    code: u8,
    /// Empty if there is nothing to say.
    message: String,
}

impl Failure {
    fn of_launcher(code: u8, cause: impl std::fmt::Display) -> Failure {
        Failure { code, message: format!("mpiexec: {cause}") }
    }

    fn report(self) -> u8 {
        if !self.message.is_empty() {
            let _ = std::io::stderr().write_all(format!("{}\n", self.message).as_bytes());
        }
        self.code
    }
}

impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Failure {
        Failure::of_launcher(1, format_args!("{error:#}"))
    }
}

/// Runs a job to its end. The calling process must have a single thread, and should exit afterwards.
pub fn launch(plan: &Plan) -> ExitCode {
    ExitCode::from(split(plan).unwrap_or_else(Failure::report))
}

fn split(plan: &Plan) -> Result<u8, Failure> {
    let signals = Signals::take_over().context("cannot watch for signals")?;
    match family::split().context("cannot start a process")? {
        Role::Supervisor => Ok(supervisor::run(plan, &signals).map_or_else(Failure::report, |()| 0)),
        Role::Front { supervisor } => match signals.relay_until_end(supervisor).context("cannot watch the job")? {
            (Ending::Exited(code), _) => Ok(code),
            (ending, stopped_by) => {
                family::kill_descendants();
                // The supervisor gave up on a stalled reader, so a message here could stall too.
                if let Some(signal) = stopped_by {
                    return Ok(128 + signal as u8);
                }
                Err(Failure::of_launcher(ending.code(), format_args!("the job's supervisor {ending}")))
            }
        },
    }
}
