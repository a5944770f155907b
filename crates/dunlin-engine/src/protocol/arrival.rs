//! Messages that have come before their receive.

use super::{Envelope, Label};
use crate::collective::Stamp;
use dunlin_transport::Peer;

/// A message that no receive has matched.
pub struct Arrival {
    pub(super) peer: Peer,
    pub(super) token: u32,
    pub stamp: Stamp,
    pub(super) body: Body,
}

/// The label is in each variant, where it fills what would be padding.
pub(super) enum Body {
    Tiny(Label, u8, [u8; TINY]),
    Held(Label, Box<[u8]>),
    Offered { label: Label, size: usize, address: usize },
}

/// The most bytes that fit in a [`Body`] at no cost.
const TINY: usize = 18;

impl Body {
    #[inline(always)]
    pub(super) fn new(label: Label, bytes: &[u8]) -> Self {
        if bytes.len() > TINY {
            return Self::Held(label, bytes.into());
        }
        let mut tiny = [0; TINY];
        // SAFETY: the array has room.
        unsafe { dunlin_data::copy_bytes(bytes.as_ptr(), tiny.as_mut_ptr(), bytes.len()) };
        Self::Tiny(label, bytes.len() as u8, tiny)
    }

    #[inline(always)]
    pub(super) fn held(&self) -> &[u8] {
        match self {
            Self::Tiny(_, len, bytes) => &bytes[..usize::from(*len)],
            Self::Held(_, bytes) => bytes,
            Self::Offered { .. } => &[],
        }
    }
}

impl Arrival {
    #[inline(always)]
    pub(super) fn eager(peer: Peer, envelope: Envelope, body: Body) -> Self {
        Self { peer, token: envelope.eager_token(), stamp: envelope.stamp(), body }
    }

    pub fn peer(&self) -> Peer {
        self.peer
    }

    #[inline(always)]
    pub fn label(&self) -> Label {
        let (Body::Tiny(label, ..) | Body::Held(label, _) | Body::Offered { label, .. }) = self.body;
        label
    }

    #[inline]
    pub fn len(&self) -> usize {
        match self.body {
            Body::Offered { size, .. } => size,
            _ => self.body.held().len(),
        }
    }

    /// The whole message, if it is here.
    #[inline(always)]
    pub(super) fn bytes(&self) -> Option<&[u8]> {
        (!matches!(self.body, Body::Offered { .. })).then(|| self.body.held())
    }
}

#[test]
fn an_unexpected_message_is_small() {
    assert_eq!(size_of::<Option<Arrival>>(), 40);
}
