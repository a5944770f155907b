//! The `dunlin` command. Started under another name, it is `mpiexec` or a compiler wrapper.

mod bench;
mod completions;
mod doctor;
mod drop_in;
mod explain;
mod library;
mod modules;
mod run;
mod status;
mod tree;
mod wrapper;

use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

use wrapper::Wrapper;

const VERSION: &str = env!("CARGO_PKG_VERSION");
const LAUNCHERS: [&str; 2] = ["mpiexec", "mpirun"];

/// An MPI library, launcher and toolbox
#[derive(Parser)]
#[command(name = "dunlin", version)]
enum Command {
    /// Run a program or a C or C++ source file as a job; the same as mpiexec
    Run,
    /// Write the commands, headers and libraries into a folder
    Install {
        /// The folder that gets bin/, include/ and lib/
        #[arg(long, value_name = "DIR")]
        prefix: PathBuf,
    },
    /// Show what each rank of a running job is doing
    Status(status::Status),
    /// Check hosts, limits and transports, and say what to change
    Doctor,
    /// Measure messages, collectives or load balancing on this machine or a cluster
    Bench,
    /// Compare a collective's algorithms, and show which one is chosen
    Explain(explain::Explain),
    /// Print a script that completes the words of dunlin and mpiexec
    Completions { shell: clap_complete::Shell },
}

fn main() -> ExitCode {
    let words: Vec<OsString> = std::env::args_os().collect();
    let name = words.first().and_then(|path| Path::new(path).file_name()?.to_str()).unwrap_or("dunlin");
    dispatch(name, words.get(1..).unwrap_or_default()).unwrap_or_else(|error| {
        let _ = writeln!(std::io::stderr(), "{name}: {error:#}");
        ExitCode::FAILURE
    })
}

fn dispatch(name: &str, words: &[OsString]) -> Result<ExitCode> {
    dunlin_launch::offer_libraries(drop_in::arrange);
    dunlin_launch::offer_reports(dunlin_profile::check_path, dunlin_profile::write);
    if words == [dunlin_launch::AGENT_FLAG] {
        return Ok(dunlin_launch::serve_as_agent());
    }
    if words == [dunlin_job::spawn::FLAG] {
        return Ok(dunlin_launch::serve_for_rank());
    }
    // `dunlin mpicc` is `mpicc`, for where there are no links, as in a wheel.
    let alias = words.first().and_then(|word| word.to_str()).filter(|word| aliases().any(|alias| alias == *word));
    let (name, words) = match alias {
        Some(alias) if aliases().all(|alias| alias != name) => (alias, &words[1..]),
        _ => (name, words),
    };
    if LAUNCHERS.contains(&name) {
        return run::run(words);
    }
    if let Some(wrapper) = Wrapper::named(name) {
        return wrapper.run(words);
    }
    // These have the launcher's grammar, so clap sees only their names.
    let has_launcher_flags = |word: &OsString| ["run", "doctor", "bench"].iter().any(|command| word == command);
    let visible = if words.first().is_some_and(has_launcher_flags) { &words[..1] } else { words };
    match Command::parse_from([&name.into()].into_iter().chain(visible)) {
        Command::Run => run::run(&words[1..]),
        Command::Status(status) => status.run(),
        Command::Doctor => doctor::run(&words[1..]),
        Command::Bench => bench::run(&words[1..]),
        Command::Explain(explain) => explain.run().map(|()| ExitCode::SUCCESS),
        Command::Completions { shell } => print(completions::script(shell)),
        Command::Install { prefix } => {
            tree::install(&prefix)?;
            print(format!("Installed Dunlin {VERSION}. Add {} to PATH.\n", prefix.join("bin").display()))
        }
    }
}

/// The other names that this program answers to.
fn aliases() -> impl Iterator<Item = &'static str> {
    LAUNCHERS.into_iter().chain(wrapper::WRAPPERS.iter().map(|wrapper| wrapper.name))
}

fn say(text: impl AsRef<[u8]>) -> Result<()> {
    Ok(std::io::stdout().write_all(text.as_ref())?)
}

/// Ends a command with its answer.
fn print(text: impl AsRef<[u8]>) -> Result<ExitCode> {
    say(text).map(|()| ExitCode::SUCCESS)
}
