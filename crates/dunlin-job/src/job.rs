//! Joining a job, and leaving it.

use std::io::{self, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use crate::protocol::{self, Description, Hello, Link, Reply, Report};
use crate::{foreign, os, settings};

/// Why a process could not join its job.
#[derive(Debug, thiserror::Error)]
pub enum JobError {
    #[error("another launcher started this program ({0}), and Dunlin cannot talk to it; use Dunlin's mpiexec")]
    ForeignLauncher(String),
    #[error("{name} is {value:?}, which mpiexec did not set; unset {} to run as a job of one", settings::JOB)]
    BadVariable { name: &'static str, value: String },
    #[error("cannot reach the mpiexec of job {job:x}: {source}; unset {} to run as a job of one", settings::JOB)]
    Unreachable { job: u64, source: io::Error },
    #[error("mpiexec refused this process: {0}")]
    Refused(String),
    #[error("cannot set up a job of one: {0}")]
    Alone(io::Error),
}

/// This process's place in a job.
#[derive(Debug)]
pub struct Job {
    rank: u32,
    description: Description,
    memory: OwnedFd,
    launcher: Option<Launcher>,
}

#[derive(Debug)]
struct Launcher {
    pid: Option<u32>,
    /// Open for as long as the process lives, since the launcher takes its closing for the process's end.
    reports: &'static Link,
}

impl Job {
    /// Joins the job that the environment names, or makes a job of one.
    ///
    /// Under the launcher, C's `stdout` becomes line-buffered, and the process is killed if the launcher dies.
    pub fn join() -> Result<Job, JobError> {
        let Some(job) = variable(settings::JOB) else {
            return match foreign::evidence(variable) {
                Some(evidence) => Err(JobError::ForeignLauncher(evidence)),
                None => Job::alone().map_err(JobError::Alone),
            };
        };
        let rank = variable(settings::RANK).unwrap_or_default();
        let job =
            u64::from_str_radix(&job, 16).map_err(|_| JobError::BadVariable { name: settings::JOB, value: job })?;
        let rank = rank.parse().map_err(|_| JobError::BadVariable { name: settings::RANK, value: rank })?;
        Job::ask_launcher(job, rank).map_err(|source| JobError::Unreachable { job, source })?
    }

    fn alone() -> io::Result<Job> {
        let description = Description { id: os::random_id()?, size: 1, appnum: 0, ranks_per_core: 1, caches: vec![] };
        Ok(Job { rank: 0, description, memory: os::shared_memory()?, launcher: None })
    }

    fn ask_launcher(job: u64, rank: u32) -> io::Result<Result<Job, JobError>> {
        let link = Link::connect(job)?;
        let pid = link.peer()?;
        link.send(&Hello { version: protocol::VERSION.into(), rank }, &[])?;
        let (reply, descriptors) = link.receive()?.ok_or_else(|| io::Error::other("it closed the connection"))?;
        let description = match reply {
            Reply::Refused(reason) => return Ok(Err(JobError::Refused(reason))),
            Reply::Alone => return Ok(Job::alone().map_err(JobError::Alone)),
            Reply::Welcome(description) => description,
        };
        let [memory, reports] = <[OwnedFd; 2]>::try_from(descriptors)
            .map_err(|_| io::Error::other("this process has no free file descriptor for the job's memory"))?;
        os::die_when_closed(reports.as_fd())?;
        os::buffer_stdout_by_line();
        let launcher = Launcher { pid, reports: Box::leak(Box::new(Link::from(reports))) };
        Ok(Ok(Job { rank, description, memory, launcher: Some(launcher) }))
    }

    /// A random number that all ranks share.
    pub fn id(&self) -> u64 {
        self.description.id
    }

    pub fn rank(&self) -> u32 {
        self.rank
    }

    pub fn size(&self) -> u32 {
        self.description.size
    }

    /// Which of the command line's programs this rank runs, from 0.
    pub fn appnum(&self) -> u32 {
        self.description.appnum
    }

    /// The node's shared memory: a file that starts empty, for the transport to size and map.
    pub fn memory(&self) -> BorrowedFd<'_> {
        self.memory.as_fd()
    }

    /// An ancestor of all ranks, if there is one that this process can see.
    pub fn launcher_pid(&self) -> Option<u32> {
        self.launcher.as_ref()?.pid
    }

    /// How many ranks share a processor, rounded up. All ranks get the same answer.
    pub fn ranks_per_core(&self) -> u32 {
        self.description.ranks_per_core
    }

    /// The last-level cache in which `rank`'s cores start, numbered from 0. It is 0 for all ranks of an unbound job.
    pub fn cache_of(&self, rank: u32) -> u32 {
        self.description.caches.get(rank as usize).copied().unwrap_or(0)
    }

    /// Tells the launcher that this process may now exit. It does not wait.
    pub fn finalize(&self) {
        self.report(&Report::Finalize);
    }

    /// Ends the whole job. The user sees `rank N: {message}` once, so `message` should not name the rank.
    pub fn abort(&self, code: i32, message: &str) -> ! {
        let code = protocol::failure_code(code);
        let message = &message[..message.floor_char_boundary(protocol::LONGEST_MESSAGE)];
        // Reporting comes first, so that the job ends even if another thread holds a stream's lock.
        let reported = self.report(&Report::Abort { code, message: message.into() });
        os::flush_streams();
        if !reported {
            let _ = io::stderr().write_all(format!("rank {}: {message}\n", self.rank).as_bytes());
        }
        os::exit_at_once(code)
    }

    fn report(&self, report: &Report) -> bool {
        self.launcher.as_ref().is_some_and(|launcher| launcher.reports.send(report, &[]).is_ok())
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var_os(name).map(|value| value.to_string_lossy().into_owned())
}
