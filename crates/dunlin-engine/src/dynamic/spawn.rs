//! Starting a job and meeting it. The root opens a door, and the new job connects to it while MPI starts there.

use super::guests::Tie;
use crate::collective::Venue;
use crate::{CommId, Engine, Mpi, Result, error};
use dunlin_job::spawn::{self, Offspring, Order};
use dunlin_transport::Door;
use std::io;
use std::os::fd::{AsFd, OwnedFd};

/// A program to start, and the value of its `soft` key.
pub struct Program {
    pub program: spawn::Program,
    pub soft: Option<String>,
}

pub struct Spawned {
    pub comm: Result<CommId>,
    /// For each program, the ranks that were asked for, and how many of them run if `comm` is no error.
    pub counts: Vec<[u32; 2]>,
}

impl Engine {
    /// How many processes it is useful to have in all.
    pub fn universe_size(&self) -> u32 {
        self.outside.settings.universe_size.unwrap_or_else(|| self.job.universe_size())
    }

    /// The intercommunicator to the ranks that spawned this job, until it is freed.
    pub fn parent(&self) -> Option<CommId> {
        self.outside.parent
    }

    pub(crate) fn forget_parent(&mut self, freed: CommId) {
        self.outside.parent.take_if(|parent| *parent == freed);
    }

    /// Settles how many ranks each program gets, and notes that in `counts`.
    fn order(&self, programs: Vec<Program>, counts: &mut Vec<[u32; 2]>) -> Result<Order> {
        let mut room = self.universe_size().saturating_sub(self.job.size());
        let settle = |Program { program, soft }| {
            let most = program.ranks;
            let ranks = soft.as_deref().map_or(Ok(most), |soft| {
                let refuse = || error!(Spawn, "the info key soft is {soft:?}, which allows no number from 1 to {most}");
                spawn::soft_count(soft, most, room).ok_or_else(refuse)
            })?;
            room = room.saturating_sub(ranks);
            counts.push([most, ranks]);
            Ok(spawn::Program { ranks, ..program })
        };
        let programs = programs.into_iter().map(settle).collect::<Result<Vec<_>>>()?;
        if programs.iter().all(|program| program.ranks == 0) {
            return Err(error!(Arg, "maxprocs is 0, so there is nothing to start"));
        }
        let (slots, processors) = (self.job.slots(), self.job.processors());
        Ok(Order { programs, slots, filled: self.outside.spawned, universe: self.universe_size(), processors })
    }
}

impl Mpi {
    /// `programs` counts only at the root, as does an error in its place.
    pub fn spawn(&mut self, comm: CommId, root: i32, programs: Result<Vec<Program>>) -> Result<Spawned> {
        self.is_root(comm, root)?;
        let mut counts = Vec::new();
        let met = self.meet_through(comm, root, |mpi, ties| {
            let order = mpi.order(programs?, &mut counts)?;
            mpi.start_job(&order, ties)
        });
        Ok(Spawned { comm: met, counts: self.spread(comm, &counts)? })
    }

    fn start_job(&mut self, order: &Order, ties: &mut Vec<Tie>) -> Result<Venue> {
        let failed = |cause: &dyn std::error::Error| {
            let commands: Vec<_> = order.programs.iter().map(|it| it.command.display().to_string()).collect();
            error!(Spawn, "cannot start {}: {cause}", commands.join(" and "))
        };
        self.outside.offspring.retain_mut(|offspring| !offspring.has_ended());
        self.outside.spawned += order.programs.iter().map(|program| u64::from(program.ranks)).sum::<u64>();
        let mut offspring = self.unlocked(|| Offspring::start(order)).map_err(|cause| failed(&cause))?;
        let caller = self.await_call(&offspring).map_err(|cause| failed(&cause));
        match caller {
            Ok(_) => offspring.adopt(self.job),
            Err(_) => offspring.abandon(),
        }
        self.outside.offspring.push(offspring);
        self.introduce(caller?.as_fd(), ties).map_err(|cause| failed(&cause))
    }

    /// It waits as long as the job runs, since a program may do much before it starts MPI.
    fn await_call(&mut self, offspring: &Offspring) -> io::Result<OwnedFd> {
        let distant = self.await_sockets(None, |_, watched| {
            watched.add(offspring);
            offspring.hear()
        })?;
        let mut door = Door::open(self.own_identity().place, distant.then(|| self.network(false)).as_ref())?;
        offspring.send_port(door.address.to_string());
        self.await_sockets(None, |_, watched| {
            watched.add(offspring);
            watched.add(&door);
            offspring.hear().and_then(|_| door.accept())
        })
    }

    /// Meets the ranks that spawned this job, if any did.
    pub(crate) fn meet_parent(&mut self) -> Result<()> {
        let Some(port) = self.job.parent_port() else { return Ok(()) };
        // Until the call, the parent takes a rank's failure for a failure to start, and can go on.
        self.barrier(CommId::WORLD)?;
        let parent = self.connect(CommId::WORLD, 0, Ok((port.into(), None)));
        let parent = parent.map_err(|cause| error!(Spawn, "cannot reach the job that spawned this one: {cause}"))?;
        self.outside.parent = Some(parent);
        self.set_comm_name(parent, "MPI_COMM_PARENT")
    }
}
