//! Asking the jobs that this user has started on this host what their ranks are doing.
//!
//! Each job's launcher listens on a socket whose name has the user and the job's number. Both ends check the other's
//! user. A connection is the question, and the answer is one text.

use std::time::Duration;

use anyhow::{Context, Result};
use dunlin_job::protocol::Link;

use crate::{Plan, os};

/// A launcher answers in half a second, unless it is stopped or has large programs to read.
const PATIENCE: Duration = Duration::from_secs(5);

/// A job that can be asked.
pub struct RunningJob {
    /// The process id of its `mpiexec`.
    pub number: u32,
    socket: String,
}

fn prefix() -> String {
    format!("dunlin/status/{}/", os::user())
}

/// For the supervisor, whose parent is the process that the user started. Containers may repeat a process id.
pub(crate) fn socket_name(unique: u64) -> String {
    format!("{}{}/{unique:x}", prefix(), std::os::unix::process::parent_id())
}

pub(crate) fn heading(plan: &Plan, age: Duration) -> String {
    let programs: Vec<_> = plan.apps.iter().map(|app| app.program.display().to_string()).collect();
    let (number, seconds) = (std::os::unix::process::parent_id(), age.as_secs());
    let age = format!("{}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
    format!("job {number}: running for {age}, {}", programs.join(" : "))
}

/// In the order of their numbers.
pub fn running_jobs() -> Result<Vec<RunningJob>> {
    let (prefix, mut sockets) = (prefix(), os::abstract_sockets().context("cannot list this host's sockets")?);
    // A connection has its listener's name.
    sockets.sort_unstable();
    sockets.dedup();
    let number = |socket: &str| socket.strip_prefix(&prefix)?.split_once('/')?.0.parse().ok();
    let mut jobs: Vec<_> =
        sockets.into_iter().filter_map(|socket| Some(RunningJob { number: number(&socket)?, socket })).collect();
    jobs.sort_by_key(|job| job.number);
    Ok(jobs)
}

impl RunningJob {
    /// A line for the job, and one for each state that its ranks are in.
    pub fn status(&self) -> Result<String> {
        let link = Link::connect_name(&self.socket, Some(PATIENCE)).context("it has ended")?;
        link.peer()?;
        match link.receive::<String>() {
            Ok(Some((report, _))) => Ok(report),
            Err(error) if error.kind() == std::io::ErrorKind::WouldBlock => {
                anyhow::bail!("its mpiexec gave no answer in {} s; it may be stopped", PATIENCE.as_secs())
            }
            _ => anyhow::bail!("it has ended"),
        }
    }
}
