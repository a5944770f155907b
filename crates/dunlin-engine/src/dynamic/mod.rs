//! Dynamic processes: meeting processes of other jobs, which are this one's *guests*, and parting from them.
//!
//! A meeting of two groups links each pair of their members directly. A link lasts while either side has a
//! communicator with the other in it.

mod guests;
mod identity;
mod linking;
mod meeting;
mod names;
mod parting;
mod ports;
mod spawn;
mod waiting;

pub(crate) use guests::Tie;
pub use spawn::{Program, Spawned};

use crate::{CommId, Engine, Mpi};
use dunlin_job::Settings;
use dunlin_job::names::Names;
use dunlin_job::spawn::Offspring;
use guests::Guests;
use ports::Ports;

/// All that a process knows of other jobs.
pub(crate) struct Outside {
    guests: Guests,
    ports: Ports,
    names: Option<Names>,
    offspring: Vec<Offspring>,
    /// The ranks that this one has started.
    spawned: u64,
    parent: Option<CommId>,
    settings: Settings,
}

impl Outside {
    pub fn new(settings: &Settings) -> Box<Self> {
        Box::new(Self {
            guests: Guests::default(),
            ports: Ports::default(),
            names: None,
            offspring: Vec::new(),
            spawned: 0,
            parent: None,
            settings: settings.clone(),
        })
    }
}

impl Engine {
    /// Whether something that no rank of this job does could end a wait: the rank has a guest or an open port.
    #[inline]
    pub fn reaches_other_jobs(&self) -> bool {
        self.outside.guests.linked > 0 || !self.outside.ports.is_empty()
    }
}

impl Mpi {
    /// Closes ports, takes back names, and serves the guests until none of them has a communicator with this process.
    pub(crate) fn leave_other_jobs(&mut self) {
        self.outside.ports.clear();
        self.part_from_all();
    }

    /// For a job whose ranks have all left the others.
    pub(crate) fn outlast_offspring(&mut self) {
        self.outside.names = None;
        // Only Dunlin's launcher waits for them on this process's behalf.
        if !self.job.has_supervisor() {
            std::mem::take(&mut self.outside.offspring).iter_mut().for_each(Offspring::wait);
        }
    }
}
