//! How a message crosses a transport.
//!
//! A message of up to [`MAX_EAGER`] bytes goes at once, as an `Eager` frame and `More` frames. A longer one is offered:
//! `Offer`, then `Accept` once a receive matches, then `Bulk` frames. So is any message to a rank that holds more
//! unexpected bytes than its budget. A sender that gives a token waits for `Done` or `Cancelled`. Between nodes the
//! transport moves an offered message's bytes itself.

mod arrival;
mod cancel;
mod far;
mod fetch;
mod guests;
mod holdings;
mod label;
mod receive;
mod send;
mod stamped;

pub use arrival::Arrival;
pub use holdings::Holdings;
pub use label::{Label, Labels};
pub use send::{Manner, Publish, Sending};

use crate::matching::Key;
use crate::window::Lane;
use crate::{CommId, RequestId};
use bytemuck::{Pod, Zeroable};
use dunlin_transport::{Frame, Header, Peer};
use std::collections::VecDeque;

pub const MAX_EAGER: usize = dunlin_coll::MAX_PUBLISH;

/// The two kinds of traffic in a communicator, which never match each other.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Class {
    /// Sources are ranks.
    Program,
    /// Sources are peers, filled in on arrival, and the tag says which collective.
    Collective,
}

impl Class {
    const SHIFT: u32 = 31;

    #[inline(always)]
    pub fn channel(self, context: u32) -> u32 {
        context & !(1 << Self::SHIFT) | (self as u32) << Self::SHIFT
    }

    #[inline(always)]
    pub fn of(channel: u32) -> Self {
        if channel >> Self::SHIFT == 0 { Self::Program } else { Self::Collective }
    }
}

#[inline(always)]
pub fn comm_of(channel: u32) -> CommId {
    CommId(channel & !(1 << Class::SHIFT))
}

/// Where a message goes, and the envelope that it bears there.
#[derive(Clone, Copy)]
pub struct Route {
    pub peer: Peer,
    pub key: Key,
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Kind(u8);

impl Kind {
    /// `size` is the whole message's. With a token, the sender wants to hear of the match.
    const EAGER: Self = Self(0);
    /// The next bytes of the last eager message.
    const MORE: Self = Self(1);
    /// The payload is the size, and the address if the receiver may fetch the bytes itself.
    const OFFER: Self = Self(2);
    /// `size` numbers the transfer, and the payload is how many bytes to send.
    const ACCEPT: Self = Self(3);
    /// The next bytes of the transfer that `size` numbers.
    const BULK: Self = Self(4);
    const DONE: Self = Self(5);
    const CANCEL: Self = Self(6);
    const CANCELLED: Self = Self(7);
    /// Piece number `size` of the name of the label in `token`.
    const NAME: Self = Self(8);
    /// Bytes that the transport has fetched from another node for the receive in `token`.
    const BORROWED: Self = Self(9);
    /// `size` says whether the sender still needs its link to a process of another job.
    const PARTING: Self = Self(32);
    /// The envelope of a partitioned send. `token` is the name that its messages will bear, and the payload its size.
    const PARTITIONS: Self = Self(10);
    const RECORDS: Self = Self(WindowFrame::Records as u8);
    const SEQUEL: Self = Self(WindowFrame::Sequel as u8);
}

/// The frames of one-sided communication, whose headers say only what kind they are.
#[derive(Clone, Copy)]
pub enum WindowFrame {
    Records = 48,
    Sequel,
}

impl WindowFrame {
    pub fn header(self) -> Header {
        Envelope::control(Kind(self as u8), 0, 0).header()
    }
}

/// A frame's header.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Envelope {
    key: Key,
    /// The kind in the low byte, and above it a message's label.
    kind_and_label: u32,
    size: u32,
    /// The sender's request, or 0; but see [`stamped`].
    token: u32,
}

impl Envelope {
    #[inline(always)]
    fn control(kind: Kind, size: u32, token: u32) -> Self {
        Self::new(Key::default(), kind, Label::NONE, size, token)
    }

    #[inline(always)]
    fn new(key: Key, kind: Kind, label: Label, size: u32, token: u32) -> Self {
        Self { key, kind_and_label: u32::from(kind.0) | label.0, size, token }
    }

    #[inline(always)]
    fn kind(self) -> Kind {
        Kind(self.kind_and_label as u8)
    }

    #[inline(always)]
    fn label(self) -> Label {
        Label(self.kind_and_label & !0xff)
    }

    #[inline(always)]
    fn of(frame: &Frame) -> Self {
        bytemuck::cast(frame.header)
    }

    /// The key that receives are matched against.
    #[inline(always)]
    fn key_from(self, peer: Peer) -> Key {
        let is_collective = Class::of(self.key.channel) == Class::Collective;
        Key { source: if is_collective { peer.0 as i32 } else { self.key.source }, ..self.key }
    }

    /// The same bytes. A cast would read two fields at once from the stack, and such a load waits until all earlier
    /// stores are done, among them the previous frame's.
    #[inline(always)]
    fn header(self) -> Header {
        let Self { key: Key { channel, source, tag }, kind_and_label, size, token } = self;
        let word = |low: u32, high: u32| u64::from(low) | u64::from(high) << 32;
        [word(channel, source as u32), word(tag as u32, kind_and_label), word(size, token)]
    }
}

/// The payload of a frame that carries no data.
type Words = [u64; 2];

/// The state of the traffic with one peer.
#[derive(Default)]
pub struct Link {
    /// What the transport had no room for. Nothing overtakes it.
    outbox: VecDeque<send::Queued>,
    /// Accepted sends, each with its transfer's number. They go when the outbox is empty.
    accepted: VecDeque<(RequestId, u32)>,
    in_backlog: bool,
    /// The eager message that `More` frames continue.
    partial: Option<receive::Partial>,
    /// Receives whose `Bulk` frames are due, in the order that they will come.
    due: VecDeque<fetch::Due>,
    transfers: u32,
    /// A label whose name the peer has been sent.
    last_label: Label,
    /// One-sided operations, which keep an order of their own.
    pub lane: Option<Box<Lane>>,
}
