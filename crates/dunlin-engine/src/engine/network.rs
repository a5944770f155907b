//! Which peers are reached through a network, and what the transport needs of the job to reach them.

use crate::{Result, error};
use dunlin_coll::Figures;
use dunlin_job::{Job, Settings, TransportChoice};
use dunlin_transport::{Directory, Medium, Network, Node, Peer, Transport};
use std::sync::Arc;

struct JobDirectory(&'static Job);

impl Directory for JobDirectory {
    fn publish(&self, card: &[u8]) -> Result<(), String> {
        self.0.publish_address(card).map_err(|cause| cause.to_string())
    }

    fn card_of(&self, peer: Peer) -> Result<Vec<u8>, String> {
        self.0.address_of(peer.0).map_err(|cause| cause.to_string())
    }

    fn host_of(&self, peer: Peer) -> String {
        self.0.host_of(peer.0)
    }

    fn fail(&self, message: &str) {
        self.0.abort(1, message)
    }
}

/// The network that the user wants between all ranks, even those of one node.
pub fn forced(settings: &Settings) -> Option<Medium> {
    match settings.transport {
        TransportChoice::Auto => None,
        TransportChoice::Tcp => Some(Medium::Tcp),
        TransportChoice::Ofi => Some(Medium::Ofi),
    }
}

pub fn describe<'a>(job: &'static Job, settings: &'a Settings) -> Network<'a> {
    Network {
        medium: forced(settings),
        ranks: job.size(),
        secret: job.secret(),
        interfaces: &settings.interfaces,
        ports: settings.ports.clone(),
        one_host: job.nodes() == 1,
        patience: settings.host_timeout,
        directory: Arc::new(JobDirectory(job)),
    }
}

pub fn attach(job: &'static Job, settings: &Settings, crowded: bool) -> Result<Transport> {
    let (medium, alone) = (forced(settings), [job.rank()]);
    let ranks = if medium.is_some() { &alone } else { job.local_ranks() };
    let network = (ranks.len() < job.size() as usize).then(|| describe(job, settings));
    let memory = medium.is_none().then(|| job.memory());
    let node = Node { memory, ranks, me: Peer(job.rank()), crowded, ancestor: job.launcher_pid() };
    Transport::attach(node, network).map_err(|cause| error!(Other, "{cause}"))
}

/// What messages cost. All ranks of a job have one medium.
pub fn figures(job: &Job, transport: &Transport) -> Figures {
    job.figures().over(match transport.medium() {
        // On one host there is no link to wait for.
        Some(Medium::Tcp) if job.nodes() == 1 => {
            Figures { network_rate: Figures::default().memory_rate, ..Figures::tcp() }
        }
        Some(Medium::Tcp) => Figures::tcp(),
        Some(Medium::Ofi) | None => Figures::default(),
    })
}
