//! All the state of one MPI process.

pub(crate) mod network;
mod placement;

use crate::access::{Life, Waiters};
use crate::check::Checker;
use crate::collective::Collectives;
use crate::comm::{Comm, Comms};
use crate::dynamic::Outside;
use crate::group::Group;
use crate::matching::{Posted, Queue};
use crate::p2p::{AttachedBuffers, Messages, Partitioned};
use crate::progress::{Home, Rivals};
use crate::protocol::{Arrival, Holdings, Label, Labels, Link};
use crate::request::{Request, Requests};
use crate::tools::Observations;
use crate::trace::Tracer;
use crate::window::Windows;
use crate::witness::Witness;
use crate::{CommId, Result, progress};
use dunlin_job::{Job, Settings};
use dunlin_transport::{Peer, Transport};
use placement::Placements;

/// One process's side of every communicator, request and message.
pub struct Engine {
    pub(crate) transport: Transport,
    pub(crate) links: Vec<Link>,
    pub(crate) comms: Comms,
    pub(crate) requests: Requests,
    pub(crate) posted: Posted,
    pub(crate) unexpected: Queue<Arrival>,
    /// Counts what a waiter could be waiting for: completions, arrivals and new work.
    pub(crate) events: u64,
    /// Peers to whom something is waiting to be sent.
    pub(crate) backlog: Vec<Peer>,
    /// Peers from whom bulk data is due that this rank could fetch itself.
    pub(crate) fetchable: Vec<Peer>,
    /// The sender of a probed message that is still in its ring. It is read first, so that it keeps its turn.
    pub(crate) probed: Option<Peer>,
    /// The label of the operations being started.
    pub(crate) label: Label,
    pub(crate) labels: Labels,
    pub(crate) holdings: Holdings,
    /// Unanswered messages whose communicator is gone, by sender and token, in case they are cancelled.
    pub(crate) strays: Vec<(Peer, u32)>,
    pub(crate) collectives: Collectives,
    pub(crate) placements: Placements,
    pub(crate) messages: Messages,
    pub(crate) attached: AttachedBuffers,
    pub(crate) partitioned: Partitioned,
    pub(crate) observations: Observations,
    pub(crate) tracer: Option<Box<Tracer>>,
    pub(crate) windows: Windows,
    pub(crate) waiters: Waiters,
    pub(crate) witness: Witness,
    pub(crate) checker: Option<Box<Checker>>,
    pub(crate) home: Home,
    pub(crate) rivals: Rivals,
    /// Idle polls before the core is offered to others.
    pub(crate) spins: u32,
    pub(crate) fruitless_polls: u32,
    /// Receives that have looked at one ring only. It wraps.
    pub(crate) shortcuts: u16,
    pub(crate) crowded: bool,
    pub(crate) cross_memory: bool,
    pub(crate) outside: Box<Outside>,
    pub(crate) job: &'static Job,
    pub(crate) life: Life,
}

impl Engine {
    pub(crate) fn new(job: &'static Job, settings: &Settings) -> Result<Self> {
        let (me, crowded) = (Peer(job.rank()), job.local_ranks_per_core() > 1);
        let transport = network::attach(job, settings, crowded)?;
        let collectives = Collectives::new(settings, network::figures(job, &transport))?;
        let mut engine = Self {
            spins: progress::spins(&transport),
            transport,
            links: (0..job.size()).map(|_| Link::default()).collect(),
            comms: Comms::new(),
            requests: Requests::new(),
            posted: Posted::default(),
            unexpected: Queue::default(),
            events: 0,
            backlog: Vec::new(),
            fetchable: Vec::new(),
            probed: None,
            label: Label::NONE,
            labels: Labels::default(),
            holdings: Holdings::new(settings.eager_budget),
            strays: Vec::new(),
            collectives,
            placements: Placements::new(network::forced(settings).is_some()),
            messages: Messages::new(),
            attached: AttachedBuffers::default(),
            partitioned: Partitioned::new(),
            observations: Observations::default(),
            tracer: Tracer::if_profiled(job)?,
            windows: Windows::default(),
            waiters: Waiters::default(),
            home: Home::new(job.local_ranks().partition_point(|&rank| rank < me.0), job.local_ranks().len()),
            rivals: Rivals::default(),
            witness: Witness::new(settings),
            checker: None,
            fruitless_polls: 0,
            shortcuts: 0,
            crowded,
            cross_memory: settings.cross_memory,
            outside: Outside::new(settings),
            job,
            life: Life::new(),
        };
        for (id, name, group) in [
            (CommId::WORLD, "MPI_COMM_WORLD", Group::range(Peer(0), job.size())),
            (CommId::SELF, "MPI_COMM_SELF", Group::range(me, 1)),
        ] {
            let comm = Comm::predefined(&engine, id, name, group);
            assert_eq!(engine.comms.insert(comm), id.0);
        }
        engine.requests.insert(Request::always_complete());
        if settings.check {
            engine.start_checking();
        }
        Ok(engine)
    }

    /// This process, as groups know it.
    pub fn me(&self) -> Peer {
        self.transport.me()
    }
}
