//! What a stream between two ranks is made of: prefixes, each followed by `len` bytes.

use crate::Header;
use bytemuck::{Pod, Zeroable};

pub const PREFIX: usize = size_of::<Prefix>();
/// The longest piece of a loan. Other frames get a turn between pieces.
pub const MAX_PIECE: usize = 1 << 20;

/// The kernel copies with `rep movsb`, which Zen 3 runs 20 times slower if the target's offset in its page is just past
/// the source's, by less than a prefix. A socket's buffer starts a page, and a large block from `malloc` lies 16 bytes
/// into one, so both directions have to avoid that.
pub const PAGE: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub struct Kind(pub u32);

impl Kind {
    /// A frame of the layer above.
    pub const FRAME: Self = Self(1);
    /// Asks for a loan. The header is its number, how many bytes, and the length of a piece.
    pub const FETCH: Self = Self(2);
    /// The next piece of the oldest loan that was asked for.
    pub const PIECE: Self = Self(3);
    /// The header's first word is the sender's pressure.
    pub const PRESSURE: Self = Self(4);
    /// The sender has finished, and may close the stream once it hears the same.
    /// With a first word of 1, it takes that back.
    pub const GOODBYE: Self = Self(5);
    /// Means nothing, and moves what follows.
    pub const PADDING: Self = Self(6);
}

#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Prefix {
    pub kind: Kind,
    pub len: u32,
    pub header: Header,
}

impl Prefix {
    pub fn bare(kind: Kind, header: Header) -> Self {
        Self { kind, len: 0, header }
    }
}

/// What a peer asks of a loan.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Request {
    pub loan: u64,
    pub len: u64,
    pub piece: u64,
}

/// A way in which a peer has broken the protocol.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Garbage {
    #[error("it sent a frame of kind {} with {len} bytes", kind.0)]
    Frame { kind: Kind, len: usize },
    #[error("it sent {0} bytes that were not asked for")]
    Piece(usize),
    #[error("it sent {0} for its pressure")]
    Pressure(u64),
    #[error("it asked for bytes that were not offered ({0:?})")]
    Request(Request),
}
