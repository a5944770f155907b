//! The protocol's part in ending a link to a process of another job.

use super::{Envelope, Kind, Link, Words};
use crate::{Engine, Peer};

impl Engine {
    pub(crate) fn send_parting(&mut self, peer: Peer, word: u32) {
        self.send_control(peer, Envelope::control(Kind::PARTING, word, 0), Words::default());
    }

    /// Leaves the peer's number ready for another process.
    pub(crate) fn forget_traffic(&mut self, peer: Peer) {
        self.links[peer.index()] = Link::default();
        self.backlog.retain(|&other| other != peer);
        self.fetchable.retain(|&other| other != peer);
        self.probed.take_if(|other| *other == peer);
        self.strays.retain(|stray| stray.0 != peer);
        self.labels.introduced.retain(|known| known.0 != peer);
    }
}
