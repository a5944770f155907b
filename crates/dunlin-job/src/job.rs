//! Joining a job, and leaving it.

mod kin;

use std::io::{self, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::OnceLock;
use std::time::Duration;

use crate::figures::Measured;
use crate::foreign::{self, Store};
use crate::protocol::{self, Description, Hello, Layout, Link, Question, Reply, Report};
use crate::{os, settings};

const ADDRESS_KEY: &str = "dunlin-address";
/// Slurm drops output that is still on its way when a job is aborted, and that includes the reason.
const LAST_OUTPUT: Duration = Duration::from_millis(200);

/// Why a process could not join its job, or learn about it.
#[derive(Debug, thiserror::Error)]
pub enum JobError {
    #[error(
        "another launcher started this program ({evidence}), and Dunlin cannot talk to it: {source}; \
         use Dunlin's mpiexec, MPICH's, srun --mpi=pmi2 or srun --mpi=pmix"
    )]
    ForeignLauncher { evidence: String, source: io::Error },
    #[error("cannot meet the other ranks through the launcher: {0}")]
    Meeting(io::Error),
    #[error("{name} is {value:?}, which mpiexec did not set; unset {} to run as a job of one", settings::JOB)]
    BadVariable { name: &'static str, value: String },
    #[error("cannot reach the mpiexec of job {job:x}: {source}; unset {} to run as a job of one", settings::JOB)]
    Unreachable { job: u64, source: io::Error },
    #[error("mpiexec refused this process: {0}")]
    Refused(String),
    #[error("cannot set up a job of one: {0}")]
    Alone(io::Error),
    #[error("cannot exchange rank {rank}'s network address with the launcher: {source}")]
    Address { rank: u32, source: io::Error },
}

/// This process's place in a job.
#[derive(Debug)]
pub struct Job {
    rank: u32,
    description: Description,
    /// By rank.
    nodes: Vec<u32>,
    node_count: u32,
    local_ranks: Vec<u32>,
    memory: OwnedFd,
    launcher: Launcher,
}

#[derive(Debug)]
enum Launcher {
    None {
        address: OnceLock<Vec<u8>>,
    },
    Own {
        pid: Option<u32>,
        /// Open for as long as the process lives, since the launcher takes its closing for the process's end.
        reports: &'static Link,
    },
    Foreign(Box<dyn Store>),
}

impl Job {
    /// Joins the job that the environment names, or makes a job of one.
    ///
    /// Under a launcher, C's `stdout` becomes line-buffered. Under Dunlin's, the process is killed if the launcher
    /// dies. Under another, this waits for all ranks.
    pub fn join() -> Result<Job, JobError> {
        let Some(job) = variable(settings::JOB) else {
            let Some(store) = foreign::connect(variable)? else { return Job::alone().map_err(JobError::Alone) };
            let (description, memory) = foreign::meet(&*store).map_err(JobError::Meeting)?;
            os::buffer_stdout_by_line();
            return Ok(Job::new(store.identity().rank, description, memory, Launcher::Foreign(store)));
        };
        let rank = variable(settings::RANK).unwrap_or_default();
        let job =
            u64::from_str_radix(&job, 16).map_err(|_| JobError::BadVariable { name: settings::JOB, value: job })?;
        let rank = rank.parse().map_err(|_| JobError::BadVariable { name: settings::RANK, value: rank })?;
        Job::ask_launcher(job, rank).map_err(|source| JobError::Unreachable { job, source })?
    }

    fn new(rank: u32, description: Description, memory: OwnedFd, launcher: Launcher) -> Job {
        let nodes: Vec<u32> = description.layout.nodes().collect();
        let node_count = nodes.iter().max().map_or(1, |last| last + 1);
        let local_ranks = description.layout.ranks_on(nodes[rank as usize]);
        Job { rank, description, nodes, node_count, local_ranks, memory, launcher }
    }

    fn alone() -> io::Result<Job> {
        let description = Description {
            id: os::random_id()?,
            secret: os::random_bytes()?,
            layout: Layout::new(&[0]),
            appnum: 0,
            ranks_per_core: 1,
            local_ranks_per_core: 1,
            caches: Vec::new(),
            profiled: false,
            figures: Box::default(),
            universe: None,
            parent: None,
        };
        Ok(Job::new(0, description, os::shared_memory()?, Launcher::None { address: OnceLock::new() }))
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
        let launcher = Launcher::Own { pid, reports: Box::leak(Box::new(Link::from(reports))) };
        Ok(Ok(Job::new(rank, description, memory, launcher)))
    }

    /// A random number that all ranks share.
    pub fn id(&self) -> u64 {
        self.description.id
    }

    /// Random bytes that only the job's ranks and its launcher know.
    pub fn secret(&self) -> &[u8; 32] {
        &self.description.secret
    }

    pub fn rank(&self) -> u32 {
        self.rank
    }

    pub fn size(&self) -> u32 {
        self.nodes.len() as u32
    }

    /// Which of the command line's programs this rank runs, from 0.
    pub fn appnum(&self) -> u32 {
        self.description.appnum
    }

    pub fn nodes(&self) -> u32 {
        self.node_count
    }

    /// Nodes are numbered from 0, in the order of their first ranks.
    pub fn node_of(&self, rank: u32) -> u32 {
        self.nodes[rank as usize]
    }

    /// The ranks on this node, ascending.
    pub fn local_ranks(&self) -> &[u32] {
        &self.local_ranks
    }

    /// The name of `rank`'s host, for a message. It may ask the launcher, but waits for no other rank.
    pub fn host_of(&self, rank: u32) -> String {
        let node = self.node_of(rank);
        let name = match &self.launcher {
            Launcher::None { .. } => Ok(os::processor_name()),
            Launcher::Own { reports, .. } => ask(reports, Question::Host { node }),
            Launcher::Foreign(store) => foreign::host_name(&**store, node),
        };
        name.unwrap_or_else(|_| format!("node {node}"))
    }

    /// The memory that the local ranks share: a file that starts empty, for the transport to size and map.
    pub fn memory(&self) -> BorrowedFd<'_> {
        self.memory.as_fd()
    }

    /// The file in which this rank is to record its profile, if the launcher wants one.
    pub fn recording(&self) -> io::Result<Option<OwnedFd>> {
        let (Launcher::Own { reports, .. }, true) = (&self.launcher, self.description.profiled) else {
            return Ok(None);
        };
        let (_, mut files) = ask_with_files::<bool>(reports, Question::Recording)?;
        files.pop().map(Some).ok_or_else(|| io::Error::other("this process has no free file descriptor"))
    }

    /// An ancestor of the local ranks, if there is one that this process can see.
    pub fn launcher_pid(&self) -> Option<u32> {
        match self.launcher {
            Launcher::None { .. } => None,
            Launcher::Own { pid, .. } => pid,
            Launcher::Foreign(_) => Some(std::os::unix::process::parent_id()).filter(|&pid| pid > 1),
        }
    }

    /// How many ranks share a processor on the most crowded node, rounded up. All ranks get the same answer.
    pub fn ranks_per_core(&self) -> u32 {
        self.description.ranks_per_core
    }

    /// The machine's figures, as far as the user has given them. All ranks get the same answer.
    pub fn figures(&self) -> Measured {
        *self.description.figures
    }

    /// How many ranks share a processor on this node, rounded up.
    pub fn local_ranks_per_core(&self) -> u32 {
        self.description.local_ranks_per_core
    }

    /// The last-level cache in which `rank`'s cores start, numbered from 0. All ranks get the same answer, which is 0
    /// unless Dunlin's launcher bound the job to one node's cores.
    pub fn cache_of(&self, rank: u32) -> u32 {
        self.description.caches.get(rank as usize).copied().unwrap_or(0)
    }

    /// Tells the others how to reach this rank. Either every rank calls it once or none does, since under another
    /// launcher it waits for all.
    pub fn publish_address(&self, card: &[u8]) -> Result<(), JobError> {
        let published = match &self.launcher {
            Launcher::None { address } => address.set(card.into()).map_err(|_| io::Error::other("it is already set")),
            Launcher::Own { reports, .. } => reports.send(&Report::Address(card.into()), &[]),
            Launcher::Foreign(store) => store.put(ADDRESS_KEY, card).and_then(|()| store.fence()),
        };
        published.map_err(|source| JobError::Address { rank: self.rank, source })
    }

    /// What `rank` published, waiting until it has. Each call asks the launcher, and any thread may make one.
    pub fn address_of(&self, rank: u32) -> Result<Vec<u8>, JobError> {
        let card = match &self.launcher {
            Launcher::None { address } => Ok(address.wait().clone()),
            Launcher::Own { reports, .. } => ask(reports, Question::Address { rank }),
            Launcher::Foreign(store) => store.get(rank, ADDRESS_KEY),
        };
        card.map_err(|source| JobError::Address { rank, source })
    }

    /// Tells the launcher that this process may now exit. It waits for no other rank.
    pub fn finalize(&self) {
        if let Launcher::Own { reports, .. } = &self.launcher {
            _ = reports.send(&Report::Finalize, &[]);
        }
    }

    /// A link for [`Evidence`](crate::diagnosis::Evidence), if the launcher is Dunlin's. It waits for nothing.
    pub fn open_line(&self) -> Option<Link> {
        let Launcher::Own { reports, .. } = &self.launcher else { return None };
        let (ours, theirs) = Link::pair().ok()?;
        reports.send(&Report::Line, &[theirs.as_fd()]).ok().map(|()| ours)
    }

    /// Undoes [`Self::finalize`].
    pub fn resume(&self) {
        if let Launcher::Own { reports, .. } = &self.launcher {
            _ = reports.send(&Report::Resume, &[]);
        }
    }

    /// Parts for good from another launcher, which would not take this process back.
    pub fn leave(&self) {
        if let Launcher::Foreign(store) = &self.launcher {
            store.finalize();
        }
    }

    /// Ends the whole job. The user sees `rank N: {message}` once, so `message` should not name the rank.
    pub fn abort(&self, code: i32, message: &str) -> ! {
        self.end(protocol::failure_code(code), message)
    }

    /// Like [`Self::abort`], for the failure of a connected job. If this job spawned that one, it gets its exit code.
    pub fn abort_for_other_job(&self, message: &str) -> ! {
        self.end(0, message)
    }

    fn end(&self, reported_code: u8, message: &str) -> ! {
        let code = reported_code.max(1);
        let message = &message[..message.floor_char_boundary(protocol::LONGEST_MESSAGE)];
        // Reporting comes first, so that the job ends even if another thread holds a stream's lock.
        let reported = matches!(self.launcher, Launcher::Own { reports, .. }
            if reports.send(&Report::Abort { code: reported_code, message: message.into() }, &[]).is_ok());
        os::flush_streams();
        if !reported {
            let _ = io::stderr().write_all(format!("rank {}: {message}\n", self.rank).as_bytes());
        }
        if let Launcher::Foreign(store) = &self.launcher {
            std::thread::sleep(LAST_OUTPUT);
            store.abort(code);
        }
        os::exit_at_once(code)
    }
}

fn ask<T: serde::de::DeserializeOwned>(reports: &Link, question: Question) -> io::Result<T> {
    ask_with_files(reports, question).map(|(answer, _)| answer)
}

/// Each question has a link of its own for the answer, so one that waits holds up no other.
fn ask_with_files<T: serde::de::DeserializeOwned>(reports: &Link, question: Question) -> io::Result<(T, Vec<OwnedFd>)> {
    let (ours, theirs) = Link::pair()?;
    reports.send(&Report::Ask(question), &[theirs.as_fd()])?;
    drop(theirs);
    ours.receive()?.ok_or_else(|| io::Error::other("it gave no answer"))
}

fn variable(name: &str) -> Option<String> {
    std::env::var_os(name).map(|value| value.to_string_lossy().into_owned())
}
