//! Shared memory between the ranks of a node: a ring for each ordered pair, and a pool for each sender.
//!
//! A frame's first line holds the ring's word, the header and up to 32 bytes of payload, so a small message is one
//! line transfer. A longer payload follows in the ring, or lies in the sender's pool.

mod guests;
mod pool;
mod reach;
mod receive;
mod remote;
mod ring;
mod segment;
mod send;
mod signal;
mod sleep;

pub use guests::Invitation;
pub use reach::Reach;
pub use receive::Frame;
pub use segment::segment_bytes;
pub use send::Slot;
pub use sleep::{Sleep, Sleeper};

use crate::atomic::Ordering;
use crate::net::Net;
use crate::{Header, Network, PRESSURES, Peer, os};
use guests::Guests;
use pool::Pool;
use receive::Polling;
use remote::Remote;
use ring::{Reader, Writer};
use segment::{Control, LINE, Ring, Seat, Segment};
use std::io;
use std::os::fd::BorrowedFd;

/// The longest payload of one frame.
pub const MAX_PAYLOAD: usize = pool::BLOCK;

const HEADER_AT: usize = 8;
const SHORT_AT: usize = HEADER_AT + size_of::<Header>();
/// The longest payload that shares the header's line.
const SHORT: usize = LINE - SHORT_AT;

/// A longer payload for another process goes through the pool.
const POOLED_FROM: usize = 1024;

/// A ring entry's note is the payload's length, this flag, and above it the offset in the pool.
const POOLED: u64 = 1 << 20;
const OFFSET_SHIFT: u32 = 21;

/// What the transport needs to know of this rank's node.
pub struct Node<'a> {
    /// A file that all the node's ranks share, empty at first. A rank on its own needs none.
    pub memory: Option<BorrowedFd<'a>>,
    /// The ranks that share it, in order.
    pub ranks: &'a [u32],
    pub me: Peer,
    /// Ranks outnumber cores, so they sleep too often for `membarrier` to pay.
    pub crowded: bool,
    /// A process that all the ranks descend from.
    pub ancestor: Option<u32>,
}

/// This rank's ends of the two rings between it and a peer.
struct Link {
    writer: Writer<Ring>,
    reader: Reader<Ring>,
    control: *const Control,
    pool: *const u8,
    /// `None` for a peer that is reached through the network.
    seat: Option<Seat>,
    /// This rank's seat at the peer's doorbell.
    own_seat: Seat,
    /// The peer's ring is polled whether or not it rings.
    hot: bool,
    /// It is among the rings being polled, hot or not.
    polled: bool,
    /// It has been sent frames in the current batch.
    untold: bool,
    /// Whether its memory can be read, once that has been tried.
    readable: Option<bool>,
}

impl Link {
    fn new(
        writer: Writer<Ring>,
        reader: Reader<Ring>,
        control: *const Control,
        pool: *const u8,
        seat: Option<Seat>,
        own_seat: Seat,
    ) -> Self {
        Self { writer, reader, control, pool, seat, own_seat, hot: false, polled: false, untold: false, readable: None }
    }

    #[inline]
    fn control(&self) -> &Control {
        // SAFETY: the block is all atomics, and lies in the mapping, which the transport keeps as long as its links.
        unsafe { &*self.control }
    }
}

/// This process's links to all its peers, itself included.
pub struct Transport {
    links: Vec<Link>,
    me: Peer,
    seat: Seat,
    /// The peer in each seat.
    seated: Vec<Peer>,
    pool: Pool,
    own_pool: *mut u8,
    /// The longest payload that goes in a ring by choice, and the longest that can.
    inline_limit: usize,
    ring_limit: usize,
    /// This rank takes part in `membarrier`, in both roles.
    shares_fences: bool,
    batching: bool,
    untold: Vec<Peer>,
    polling: Polling,
    /// Before the segment, since its thread uses that until it is dropped.
    remote: Option<Box<Remote>>,
    guests: Guests,
    segment: Segment,
}

impl Transport {
    /// Without a `network`, the node's ranks are all that there are.
    pub fn attach(node: Node<'_>, network: Option<Network<'_>>) -> io::Result<Self> {
        let context = |doing| move |cause| io::Error::other(format!("cannot {doing}: {cause}"));
        let segment = Segment::map(node.memory, node.ranks.len()).map_err(context("share memory"))?;
        let seat_of = |rank| node.ranks.binary_search(&rank).ok().map(|seat| Seat(seat as u16));
        let me = seat_of(node.me.0).expect("a rank is on its own node");
        let polls_often = node.crowded || node.ranks.len() == 1;
        let start = |network| {
            Remote::start(segment.control(me), polls_often, |sleeper| Net::start(network, node.me, sleeper))
                .map(Box::new)
        };
        let remote = network.as_ref().map(start).transpose().map_err(context("start the network"))?;
        let link = |rank| match seat_of(rank) {
            Some(seat) => {
                let (writer, reader) = (Writer::new(segment.ring(me, seat)), Reader::new(segment.ring(seat, me)));
                Link::new(writer, reader, segment.control(seat), segment.pool(seat), Some(seat), me)
            }
            None => remote.as_ref().expect("a rank on another node needs a network").link(),
        };
        let ring_limit = segment.ring_bytes() / 4;
        let transport = Self {
            links: (0..network.map_or(node.ranks.len() as u32, |network| network.ranks)).map(link).collect(),
            me: node.me,
            seat: me,
            seated: node.ranks.iter().copied().map(Peer).collect(),
            pool: Pool::new(segment.pool_blocks()),
            own_pool: segment.pool(me),
            // With no reader on this node, the ring's memory stays in the cache and the pool's does not.
            inline_limit: if node.ranks.len() == 1 { ring_limit / 4 } else { (ring_limit / 4).min(POOLED_FROM) },
            ring_limit,
            shares_fences: !node.crowded && os::join_fences(),
            batching: false,
            untold: Vec::new(),
            polling: Polling::default(),
            remote,
            guests: Guests::default(),
            segment,
        };
        let notices = &transport.own().notices;
        if transport.shares_fences {
            notices.alarm.promise_fences();
        }
        // Peers read these only after a frame from this rank.
        notices.pid.store(std::process::id(), Ordering::Relaxed);
        notices.own_address.store(&raw const notices.own_address as u64, Ordering::Relaxed);
        if let Some(ancestor) = node.ancestor {
            os::allow_readers_under(ancestor);
        }
        Ok(transport)
    }

    #[inline]
    pub fn me(&self) -> Peer {
        self.me
    }

    #[inline]
    fn own(&self) -> &Control {
        self.links[self.me.index()].control()
    }

    /// Shows senders two bits that say how short of memory this rank is. They may see them late.
    pub fn set_pressure(&mut self, pressure: u32) {
        assert!((pressure as usize) < PRESSURES);
        if let Some(remote) = &self.remote {
            remote.net.hub().set_pressure(pressure);
        }
        self.own().notices.pressure.store(pressure, Ordering::Relaxed);
    }

    #[inline]
    pub fn pressure(&self, peer: Peer) -> u32 {
        self.links[peer.index()].control().notices.pressure.load(Ordering::Relaxed)
    }
}

#[cfg(all(test, not(loom)))]
mod tests;
