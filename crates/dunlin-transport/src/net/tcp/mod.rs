//! One TCP connection to each peer, made when either first has something to send.

mod dialer;
pub mod door;
mod handshake;
mod routes;

use super::wire::{Event, Rest, Wire};
use super::{Network, interfaces};
use crate::Peer;
use crate::os::net::{Poller, end_handshake, is_silent, receive, send};
use dialer::TcpDialer;
use socket2::Socket;
use std::io::{self, IoSlice, IoSliceMut};
use std::os::fd::{AsFd, AsRawFd};
use std::time::Duration;

struct Connection {
    socket: Socket,
    /// The poller reports when there is room to write.
    choked: bool,
    /// Its host was silent at the last check.
    suspect: bool,
}

pub struct Tcp {
    connections: Vec<Option<Connection>>,
    poller: Poller,
    patience: Duration,
}

/// Starts to listen. The bytes tell peers where.
pub fn open(network: &Network<'_>, me: Peer) -> io::Result<(Tcp, TcpDialer, Vec<u8>)> {
    let (dialer, address) = TcpDialer::listen(network, me, interfaces::usable(network)?)?;
    Ok((Tcp::new(network.patience)?, dialer, address))
}

impl Tcp {
    pub fn new(patience: Duration) -> io::Result<Self> {
        Ok(Self { connections: Vec::new(), poller: Poller::new()?, patience })
    }

    fn adopt(&mut self, peer: Peer, socket: Socket) -> io::Result<()> {
        self.connections.resize_with(self.connections.len().max(peer.index() + 1), || None);
        self.poller.add(socket.as_fd(), peer.0.into(), false)?;
        self.connections[peer.index()] = Some(Connection { socket, choked: false, suspect: false });
        Ok(())
    }
}

impl Wire for Tcp {
    fn write(&mut self, peer: Peer, parts: &[IoSlice<'_>]) -> io::Result<usize> {
        let connection = self.connections[peer.index()].as_mut().expect("the peer has been adopted");
        let written = send(connection.socket.as_fd(), parts)?;
        let choked = written < parts.iter().map(|part| part.len()).sum();
        if std::mem::replace(&mut connection.choked, choked) != choked {
            self.poller.change(connection.socket.as_fd(), peer.0.into(), choked)?;
        }
        Ok(written)
    }

    fn read(&mut self, peer: Peer, parts: &mut [IoSliceMut<'_>]) -> io::Result<usize> {
        let connection = self.connections.get(peer.index()).and_then(Option::as_ref);
        connection.map_or(Ok(0), |connection| receive(connection.socket.as_fd(), parts))
    }

    fn poll(&mut self, events: &mut Vec<Event>) {
        for ready in self.poller.poll() {
            let peer = Peer(ready.token as u32);
            // A write that fell short has something left, so another follows and ends the reports.
            events.extend(ready.writable.then_some(Event::Writable(peer)));
            events.extend(ready.readable.then_some(Event::Readable(peer)));
        }
    }

    fn rest(&mut self) -> Rest {
        Rest { descriptor: Some(self.poller.as_fd().as_raw_fd()), second: None, limit: None }
    }

    fn is_busy(&self) -> bool {
        false
    }

    fn can_read_unpolled(&self) -> bool {
        true
    }

    fn has_met(&self, _: Peer) -> bool {
        true
    }

    fn find_silent(&mut self) -> Option<Peer> {
        // Twice in a row, since a probe of a long-closed window may have only just left.
        let is_dead = |connection: &mut Connection| {
            let silent = is_silent(connection.socket.as_fd(), self.patience);
            std::mem::replace(&mut connection.suspect, silent) && silent
        };
        self.connections.iter_mut().position(|slot| slot.as_mut().is_some_and(is_dead)).map(|rank| Peer(rank as u32))
    }

    fn forget(&mut self, peer: Peer) {
        if let Some(connection) = self.connections.get_mut(peer.index()).and_then(Option::take) {
            self.poller.remove(connection.socket.as_fd());
        }
    }

    fn admit(&mut self, peer: Peer, socket: Socket) -> io::Result<()> {
        end_handshake(&socket)?;
        self.adopt(peer, socket)
    }
}
