//! Starting another job from a rank.
//!
//! The rank starts a launcher of its own, whose standard input is a [`Link`]. It sends [`Hello`] and an [`Order`], hears
//! [`News::Planned`], and answers with the port at which the new job is to call. From then on the job ends if the link
//! closes. A rank under `mpiexec` hands the link to its supervisor, which then waits for both jobs.

use std::ffi::OsString;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::PathBuf;
use std::process::{Child, Command};

use serde::{Deserialize, Serialize};

use crate::protocol::{Hello, Link, VERSION};
use crate::{Job, os, settings};

/// The launcher's only argument when a rank starts it.
pub const FLAG: &str = "--dunlin-spawn";

/// One program of a new job.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Program {
    pub command: OsString,
    pub arguments: Vec<OsString>,
    pub ranks: u32,
    pub folder: Option<OsString>,
    /// Folders in which to look for the command first, as in `PATH`.
    pub search_path: Option<OsString>,
    /// As for `-host`.
    pub hosts: Option<OsString>,
    pub hostfile: Option<OsString>,
    pub environment: Vec<(OsString, OsString)>,
}

/// Hosts as items of `-hosts`, with their slots, in the order in which further ranks would fill them.
pub type Slots = Vec<(String, u32)>;

#[derive(Debug, Serialize, Deserialize)]
pub struct Order {
    pub programs: Vec<Program>,
    /// For programs that name no host; if there are none, they run on the rank's.
    pub slots: Slots,
    /// How many of those this rank has filled before.
    pub filled: u64,
    pub universe: u32,
    /// Those of the rank's whole job, since the rank itself may be bound to one.
    pub processors: Vec<usize>,
}

/// What the new launcher says.
#[derive(Debug, Serialize, Deserialize)]
pub enum News {
    /// It stays first, so that every version can read it.
    Failed { code: u8, message: String },
    /// `distant` if the first rank will run on another host.
    Planned { distant: bool },
}

/// What the new launcher hears, once it has its order.
#[derive(Debug, Serialize, Deserialize)]
pub enum Word {
    Port(String),
    /// The job has met its parent, which therefore will not report a failure for it.
    Met,
    Signal(i32),
}

/// The launcher of a job that this process has started.
pub struct Offspring {
    process: Child,
    /// `None` once the supervisor has it, or the start has failed.
    link: Option<Link>,
}

impl Offspring {
    pub fn start(order: &Order) -> io::Result<Offspring> {
        let ((link, theirs), launcher) = (Link::pair()?, launcher());
        let process = Command::new(&launcher).arg(FLAG).stdin(OwnedFd::from(theirs)).spawn().map_err(|cause| {
            let advice = format!("add Dunlin's bin folder to PATH, or set {}", settings::LAUNCHER);
            io::Error::other(format!("cannot run the launcher {}: {cause}; {advice}", launcher.display()))
        })?;
        let mut offspring = Offspring { process, link: None };
        let sent = link.send(&Hello { version: VERSION.into(), rank: 0 }, &[]).and_then(|()| link.send(order, &[]));
        match sent {
            // A launcher that has already ended may have said why.
            Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => {
                drop(link);
                offspring.wait();
                Err(io::Error::other(format!("cannot pass on the commands and their arguments: {cause}")))
            }
            _ => Ok(Offspring { link: Some(link), ..offspring }),
        }
    }

    fn link(&self) -> &Link {
        self.link.as_ref().expect("the job has not yet met its parent")
    }

    /// Whether the job's first rank is distant, once that is known. It fails if the job has failed or ended.
    pub fn hear(&self) -> io::Result<Option<bool>> {
        match self.link().try_receive() {
            Ok(Some((News::Planned { distant }, _))) => Ok(Some(distant)),
            Ok(Some((News::Failed { message, .. }, _))) => Err(io::Error::other(message)),
            Err(cause) if cause.kind() == io::ErrorKind::WouldBlock => Ok(None),
            Ok(None) | Err(_) => Err(io::Error::other("it ended without calling MPI_Init")),
        }
    }

    pub fn send_port(&self, port: String) {
        // If the launcher has gone, `hear` says so.
        let _ = self.link().send(&Word::Port(port), &[]);
    }

    /// Notes that the job has called at the port.
    pub fn adopt(&mut self, parent: &Job) {
        let _ = self.link().send(&Word::Met, &[]);
        self.link.take_if(|link| parent.hand_over(link));
    }

    /// Ends a job that has not been adopted.
    pub fn abandon(&mut self) {
        self.link = None;
    }

    /// The job's exit code, if it has failed and no supervisor has heard of that.
    pub fn failure(&self) -> Option<u8> {
        match self.link.as_ref()?.try_receive() {
            Ok(Some((News::Failed { code, .. }, _))) => Some(code),
            _ => None,
        }
    }

    pub fn has_ended(&mut self) -> bool {
        // An error means that the program has reaped it.
        !matches!(self.process.try_wait(), Ok(None))
    }

    pub fn wait(&mut self) {
        let _ = self.process.wait();
    }
}

/// Readable when there is something to [`Offspring::hear`].
impl AsFd for Offspring {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.link().as_fd()
    }
}

/// The one that started this job, or the one that is installed with this library, or the first in `PATH`.
fn launcher() -> PathBuf {
    let named = std::env::var_os(settings::LAUNCHER).filter(|path| !path.is_empty()).map(PathBuf::from);
    let installed = || Some(os::this_library()?.parent()?.with_file_name("bin/dunlin")).filter(|path| path.exists());
    named.or_else(installed).unwrap_or_else(|| "dunlin".into())
}

/// How many ranks to start for the `soft` key's triplets: the most that it allows, up to `most`, that fit in `room`;
/// or else the fewest. `None` if it is garbled, or allows no number from 1 to `most`.
pub fn soft_count(triplets: &str, most: u32, room: u32) -> Option<u32> {
    let (mut fitting, mut fewest) = (None, None);
    for triplet in triplets.split(',') {
        let numbers: Vec<_> = triplet.split(':').map(|it| it.trim().parse::<i32>().ok().map(i64::from)).collect();
        let (first, last, stride) = match numbers[..] {
            [Some(only)] => (only, only, 1),
            [Some(first), Some(last)] => (first, last, 1),
            [Some(first), Some(last), Some(stride)] if stride != 0 => (first, last, stride),
            _ => return None,
        };
        let (low, high) = if stride > 0 { (first, last) } else { (last, first) };
        let (low, high, step) = (low.max(1), high.min(most.into()), stride.abs());
        let top = high.min(room.into());
        let allowed = |count: i64| (low..=high).contains(&count).then_some(count as u32);
        fitting = fitting.max(allowed(top - (top - first).rem_euclid(step)));
        fewest = fewest.into_iter().chain(allowed(low + (first - low).rem_euclid(step))).min();
    }
    fitting.or(fewest)
}

#[cfg(test)]
mod tests {
    use super::soft_count;

    #[test]
    fn soft_takes_the_most_that_fit_or_else_the_fewest() {
        for (triplets, most, room, expected) in [
            ("2:10:2,7", 100, 100, Some(10)),
            ("2:10:2,7", 7, 100, Some(7)),
            ("2:10:2, 7", 100, 5, Some(4)),
            ("10:1:-3", 9, 6, Some(4)),
            ("-5:2147483647:4", 9, 0, Some(3)),
            ("0:4", 4, 0, Some(1)),
            ("5:9,0,4:1", 4, 9, None),
            ("1:4:0", 4, 4, None),
            ("1,many", 4, 4, None),
        ] {
            assert_eq!(soft_count(triplets, most, room), expected, "{triplets}");
        }
    }
}
