//! What differs between networks. Each gives an ordered stream of bytes to every peer, and nothing here blocks.

use crate::Peer;
use socket2::Socket;
use std::io::{self, IoSlice, IoSliceMut};
use std::os::fd::{BorrowedFd, RawFd};
use std::time::Duration;

pub enum Event {
    /// It is reported at every poll until all has been read.
    Readable(Peer),
    /// It follows a write that fell short.
    Writable(Peer),
    Broken(Peer, io::Error),
    /// The wire as a whole.
    Failed(io::Error),
}

/// How to wait for the next event.
#[derive(Clone, Copy, Default)]
pub struct Rest {
    /// It becomes readable, and stays open as long as the wire.
    pub descriptor: Option<RawFd>,
    /// Another such descriptor.
    pub second: Option<RawFd>,
    pub limit: Option<Duration>,
}

pub trait Wire: Send {
    /// Takes as many bytes as it can, for a peer that has been adopted.
    fn write(&mut self, peer: Peer, parts: &[IoSlice<'_>]) -> io::Result<usize>;
    /// Gives as many bytes as have come, which may be none. The end of the stream is an error.
    fn read(&mut self, peer: Peer, parts: &mut [IoSliceMut<'_>]) -> io::Result<usize>;
    fn poll(&mut self, events: &mut Vec<Event>);
    fn rest(&mut self) -> Rest;
    /// Whether bytes that it has taken will leave only if it is polled.
    fn is_busy(&self) -> bool;
    /// Whether `read` finds bytes that no poll has reported.
    fn can_read_unpolled(&self) -> bool;
    /// Whether an adopted peer is known to know of this rank.
    fn has_met(&self, peer: Peer) -> bool;
    /// A peer whose host no longer answers. It is asked ten times in each period of patience.
    fn find_silent(&mut self) -> Option<Peer>;
    /// Stops reporting a peer whose stream has ended.
    fn forget(&mut self, peer: Peer);
    /// Takes a connection to a process of another job.
    fn admit(&mut self, _: Peer, _: Socket) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

/// Makes a wire's connections, on the helper thread.
pub trait Dialer: Send + 'static {
    type Wire: Wire + 'static;
    type Connection;

    /// Starts to connect to the peer that published `address`.
    fn dial(&mut self, peer: Peer, address: &[u8]) -> Result<(), Failure>;
    /// Returns new connections, whichever side asked for them. There is one for each peer.
    fn advance(&mut self) -> Result<Vec<(Peer, Self::Connection)>, Failure>;
    /// What to wait for before the next `advance`, and how long at most.
    fn rest(&self) -> (Option<BorrowedFd<'_>>, Option<Duration>);
    fn adopt(wire: &mut Self::Wire, peer: Peer, connection: Self::Connection) -> io::Result<()>;
}

/// Why the job cannot go on.
#[derive(Debug)]
pub enum Failure {
    Unreachable(Peer, String),
    Lost(Peer, String),
    Local(io::Error),
}
