//! TCP to processes of other jobs, beside whatever the job itself uses.

use super::tcp::Tcp;
use super::wire::{Dialer, Event, Failure, Rest, Wire};
use crate::Peer;
use socket2::Socket;
use std::io::{self, IoSlice, IoSliceMut};
use std::os::fd::BorrowedFd;
use std::time::Duration;

pub struct Beside<W> {
    pub own: W,
    ranks: u32,
    patience: Duration,
    /// Made for the first guest, so that a job without any pays nothing for it.
    guests: Option<Tcp>,
}

impl<W: Wire> Beside<W> {
    pub fn new(own: W, ranks: u32, patience: Duration) -> Self {
        Self { own, ranks, patience, guests: None }
    }

    fn wire_to(&mut self, peer: Peer) -> &mut dyn Wire {
        match &mut self.guests {
            Some(guests) if peer.0 >= self.ranks => guests,
            _ => &mut self.own,
        }
    }
}

impl<W: Wire> Wire for Beside<W> {
    fn write(&mut self, peer: Peer, parts: &[IoSlice<'_>]) -> io::Result<usize> {
        self.wire_to(peer).write(peer, parts)
    }

    fn read(&mut self, peer: Peer, parts: &mut [IoSliceMut<'_>]) -> io::Result<usize> {
        self.wire_to(peer).read(peer, parts)
    }

    fn poll(&mut self, events: &mut Vec<Event>) {
        self.own.poll(events);
        self.guests.iter_mut().for_each(|guests| guests.poll(events));
    }

    fn rest(&mut self) -> Rest {
        Rest { second: self.guests.as_mut().and_then(|guests| guests.rest().descriptor), ..self.own.rest() }
    }

    fn is_busy(&self) -> bool {
        self.own.is_busy()
    }

    fn can_read_unpolled(&self) -> bool {
        self.own.can_read_unpolled()
    }

    fn has_met(&self, peer: Peer) -> bool {
        peer.0 >= self.ranks || self.own.has_met(peer)
    }

    fn find_silent(&mut self) -> Option<Peer> {
        self.own.find_silent().or_else(|| self.guests.as_mut()?.find_silent())
    }

    fn forget(&mut self, peer: Peer) {
        self.wire_to(peer).forget(peer);
    }

    fn admit(&mut self, peer: Peer, socket: Socket) -> io::Result<()> {
        match &mut self.guests {
            Some(guests) => guests,
            none => none.insert(Tcp::new(self.patience)?),
        }
        .admit(peer, socket)
    }
}

/// For a job that has no network of its own.
pub struct NoDialer;

impl Dialer for NoDialer {
    type Wire = Tcp;
    type Connection = std::convert::Infallible;

    fn dial(&mut self, peer: Peer, _: &[u8]) -> Result<(), Failure> {
        Err(Failure::Unreachable(peer, "this job has no network".into()))
    }

    fn advance(&mut self) -> Result<Vec<(Peer, Self::Connection)>, Failure> {
        Ok(Vec::new())
    }

    fn rest(&self) -> (Option<BorrowedFd<'_>>, Option<Duration>) {
        (None, None)
    }

    fn adopt(_: &mut Tcp, _: Peer, connection: Self::Connection) -> io::Result<()> {
        match connection {}
    }
}
