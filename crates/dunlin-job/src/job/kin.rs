//! What a job knows of the one that spawned it, and of the room for those that it spawns.

use std::os::fd::AsFd;

use super::{Job, Launcher, ask};
use crate::machine;
use crate::os::topology::processors_of;
use crate::protocol::{Link, Question, Report};
use crate::spawn::Slots;

impl Job {
    pub fn parent_port(&self) -> Option<&str> {
        self.description.parent.as_deref()
    }

    /// The slots of the job's hosts, or else this host's processors. Since ranks can share those, there is always room
    /// for one more.
    pub fn universe_size(&self) -> u32 {
        self.description.universe.unwrap_or_else(|| self.usable_processors()).max(self.size() + 1)
    }

    /// Those that the job's launcher may use on this host, since the rank itself may be bound to one.
    pub fn processors(&self) -> Vec<usize> {
        processors_of(self.launcher_pid()).or_else(|_| machine::allowed_processors()).unwrap_or_default()
    }

    /// How many of those it may use at once.
    pub fn usable_processors(&self) -> u32 {
        self.processors().len().min(machine::processor_quota().unwrap_or(usize::MAX)).max(1) as u32
    }

    pub fn slots(&self) -> Slots {
        match self.launcher {
            Launcher::Own { reports, .. } => ask(reports, Question::Slots).unwrap_or_default(),
            _ => Slots::new(),
        }
    }

    /// Whether Dunlin's launcher started this job.
    pub fn has_supervisor(&self) -> bool {
        matches!(self.launcher, Launcher::Own { .. })
    }

    /// Gives the supervisor the link to a spawned job's launcher. False if there is none to take it.
    pub(crate) fn hand_over(&self, link: &Link) -> bool {
        matches!(self.launcher, Launcher::Own { reports, .. } if reports.send(&Report::Spawned, &[link.as_fd()]).is_ok())
    }
}
