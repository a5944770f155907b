//! A program as its own `mpiexec`: it runs itself again with a variable set, and that copy becomes the launcher.

use super::{abort, os};
use dunlin_job::settings;
use dunlin_launch::Request;
use std::error::Error;
use std::ffi::OsString;
use std::io::{self, Write};
use std::process::{Command, ExitCode};

/// Holds the number of ranks, for the copy of the program that is to be the launcher.
const LAUNCH: &str = "DUNLIN_LAUNCH";

/// A launcher sets one of these for each process that it starts.
const SIGNS_OF_A_JOB: [&str; 6] =
    [settings::JOB, "PMI_RANK", "PMI_ID", "PMIX_RANK", "OMPI_COMM_WORLD_RANK", "SLURM_STEP_NUM_TASKS"];

/// Starts this program as a job of `ranks` processes on this machine, unless it is already one of a job's ranks.
///
/// Call it first in `main`. Under `cargo run` it does not return: the process becomes the launcher, runs the program
/// again for each rank with the same arguments, and exits with the job's code. In those ranks, and under `mpiexec` or
/// `srun`, it returns at once, so one binary serves everywhere.
///
/// ```
/// dunlin::launch(3);
/// assert_eq!(dunlin::run(|world| Ok(world.size())), 3);
/// ```
pub fn launch(ranks: usize) {
    if dunlin_engine::job().is_some() || SIGNS_OF_A_JOB.iter().any(|name| std::env::var_os(name).is_some()) {
        return;
    }
    io::stdout().flush().ok();
    let cause = match command(ranks) {
        Ok(mut command) => os::replace_process(command.args(std::env::args_os().skip(1))),
        Err(cause) => cause,
    };
    abort(1, &format!("cannot start {ranks} ranks: {cause}"))
}

/// Runs this program as a job. Its arguments go to each rank.
pub fn command(ranks: usize) -> io::Result<Command> {
    let mut command = Command::new(std::env::current_exe()?);
    command.env(LAUNCH, ranks.to_string());
    Ok(command)
}

/// Runs before `main`, and does not return in the launcher.
pub fn serve_if_asked() {
    let Some(ranks) = std::env::var_os(LAUNCH) else { return };
    // SAFETY: the program has not yet started a thread.
    unsafe { std::env::remove_var(LAUNCH) };
    os::ignore_broken_pipes();
    let code =
        serve(&ranks).unwrap_or_else(|cause| abort(1, &format!("cannot start {} ranks: {cause}", ranks.display())));
    // `ExitCode` can only be compared.
    std::process::exit((0..=u8::MAX).find(|&number| ExitCode::from(number) == code).map_or(1, i32::from))
}

fn serve(ranks: &OsString) -> Result<ExitCode, Box<dyn Error>> {
    // In a Slurm allocation the default would be all its hosts, where this program cannot be the launcher's agent.
    let flags = ["-hosts".into(), "localhost".into(), "-n".into(), ranks.clone()];
    let words = flags.into_iter().chain(["--".into(), std::env::current_exe()?.into()]);
    let Request::Run(mut plan) = dunlin_launch::parse(words)? else { unreachable!("it names a program") };
    plan.apps[0].arguments = os::arguments()?;
    Ok(dunlin_launch::launch(&plan))
}
