//! Streams to processes of other jobs. They come connected, and their end is for the layer above to judge.

use super::{Hub, State};
use crate::Peer;
use crate::net::wire::Wire;
use socket2::Socket;
use std::io;

impl<W: Wire + ?Sized> Hub<W> {
    pub fn is_guest(&self, peer: Peer) -> bool {
        peer.index() >= self.ranks
    }

    pub fn admit(&mut self, peer: Peer, socket: Socket) -> io::Result<()> {
        self.streams.resize_with(self.streams.len().max(peer.index() + 1), || None);
        self.wire.admit(peer, socket)?;
        self.open(peer);
        Ok(())
    }

    /// Closes a guest's stream, after one more try at sending what is queued.
    pub fn dismiss(&mut self, peer: Peer) {
        self.flush(peer);
        self.wire.forget(peer);
        self.streams[peer.index()] = None;
        for list in [&mut self.known, &mut self.batched, &mut self.unfinished, &mut self.hung_up] {
            list.retain(|&other| other != peer);
        }
        for list in [&mut self.arrived, &mut self.readable] {
            list.retain(|&other| other != peer);
        }
    }

    pub fn hang_up(&mut self, peer: Peer) {
        self.wire.forget(peer);
        if std::mem::replace(&mut self.stream(peer).state, State::Ended) != State::Ended {
            self.hung_up.push(peer);
        }
    }
}
