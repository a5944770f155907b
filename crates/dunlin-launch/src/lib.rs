//! Starts, watches and ends jobs.
//!
//! A launch is two processes. The front is the one that the user started: it passes signals on and returns the exit
//! code. Its child, the supervisor, does the work. Both adopt orphans, so whichever outlives the other finds and kills
//! everything that the job started.

mod binding;
mod command_line;
mod directory;
mod hosts;
mod os;
mod output;
mod plan;
mod profile;
mod roster;
mod spawned;
mod start;
pub mod status;
mod supervisor;
pub mod symbols;
mod tree;

use std::io::{IsTerminal, Write};
use std::os::fd::AsFd;
use std::process::ExitCode;

use anyhow::Context;

pub use command_line::{Request, USAGE, parse};
pub use hosts::Host;
pub use plan::{App, Plan};
pub use profile::offer_reports;
pub use spawned::serve_for_rank;
pub use start::offer_libraries;
pub use tree::agent::FLAG as AGENT_FLAG;

use os::family::{self, Ending, Role};
use os::signals::Signals;
use os::streams;

/// Why a job failed, and the exit code that says so.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
struct Failure {
    code: u8,
    /// The rank that is to blame.
    rank: Option<usize>,
    /// Empty if there is nothing to say.
    message: String,
}

impl Failure {
    fn of_launcher(code: u8, cause: impl std::fmt::Display) -> Failure {
        Failure { code, rank: None, message: format!("mpiexec: {cause}") }
    }

    /// Names the host after the message's speaker, as in `rank 1 on n2: ...`.
    fn on(self, host: Option<&str>) -> Failure {
        let Some(host) = host else { return self };
        Failure { message: self.message.replacen(": ", &format!(" on {host}: "), 1), ..self }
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
    // Only the front may read the terminal for a rank 0 that is elsewhere, since the supervisor leaves its group.
    let relays_typing = plan.hosts[0].access != hosts::Access::Direct && std::io::stdin().is_terminal();
    let conclude = |failure| match spawned::origin() {
        Some(origin) => origin.conclude(failure, plan),
        None => failure,
    };
    let supervise = |signals: &Signals| supervisor::run(plan, signals).map_err(conclude);
    ExitCode::from(split(relays_typing, supervise).map_err(conclude).unwrap_or_else(Failure::report))
}

/// Runs this host's part of a job that another host's launcher describes on standard input. See [`launch`].
pub fn serve_as_agent() -> ExitCode {
    ExitCode::from(split(false, tree::agent::serve).unwrap_or_else(Failure::report))
}

fn split(relays_typing: bool, supervise: impl FnOnce(&Signals) -> Result<(), Failure>) -> Result<u8, Failure> {
    let signals = Signals::take_over().context("cannot watch for signals")?;
    let typing = relays_typing.then(std::io::pipe).transpose().context("cannot pass on standard input")?;
    let role = family::split().context("cannot start a process")?;
    let connect = |(reader, writer): (std::io::PipeReader, std::io::PipeWriter)| match role {
        Role::Supervisor => streams::replace(0, reader.as_fd()),
        Role::Front { .. } => streams::relay_typing(writer.into()),
    };
    typing.map(connect).transpose().context("cannot pass on standard input")?;
    match role {
        Role::Supervisor => Ok(supervise(&signals).map_or_else(Failure::report, |()| 0)),
        Role::Front { supervisor } => match signals.relay_until_end(supervisor).context("cannot watch the job")? {
            (Ending::Exited(code), _) => Ok(code),
            (ending, stopped_by) => {
                family::kill_descendants(&[]);
                // The supervisor gave up on a stalled reader, so a message here could stall too.
                if let Some(signal) = stopped_by {
                    return Ok(128 + signal as u8);
                }
                Err(Failure::of_launcher(ending.code(), format_args!("the job's supervisor {ending}")))
            }
        },
    }
}

#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { rng_seed, failure_persistence: None, ..Default::default() }
}
