//! Long messages to and from other nodes, whose bytes go straight between the program's buffer and the network.
//!
//! The sender lends the bytes of an offered message to the transport, which answers the receiver's request for them
//! even while the sender computes. A message with gaps is packed first, or else pushed as on a node.

use super::{Envelope, Kind, Publish, Route};
use crate::request::Work;
use crate::span::{ELEMENTS_ALIGN, Source, Span};
use crate::{Engine, RequestId};
use dunlin_transport::{Landing, MAX_PAYLOAD, Peer};

/// A frame that splits no element of a reduction, and that the kernel still handles as one packet.
const PIECE: usize = (MAX_PAYLOAD - 512) / ELEMENTS_ALIGN * ELEMENTS_ALIGN;
/// A shorter message gains more from sharing a packet than it loses by being copied into a batch.
const UNBATCHED: usize = 16 << 10;
/// The longest message with gaps that is packed whole, so that it can be lent while its sender is away.
const MAX_PACKED: usize = 16 << 20;
/// An offer's address, where the receiver needs to know only that the bytes are lent.
const LENT: u64 = 1;

impl Engine {
    /// Like `share_near`, where some of the open `routes` may lead to other nodes.
    ///
    /// # Safety
    /// The span can be read.
    #[inline(never)]
    pub(super) unsafe fn share_far(
        &mut self,
        routes: &mut dyn Iterator<Item = Route>,
        span: &impl Source,
        unit: u8,
        token: u32,
    ) -> Publish {
        let (far, near): (Routes, Routes) = routes.partition(|route| self.transport.is_remote(route.peer));
        if !far.iter().all(|route| self.transport.has_far_room(route.peer)) {
            return Publish::Separately;
        }
        if !near.is_empty() {
            // SAFETY: the caller's promise.
            let outcome = unsafe { self.share_near(near.iter().copied(), span, unit, token) };
            let Publish::Done = outcome else { return outcome };
        }
        if far.is_empty() {
            return Publish::Done;
        }
        let len = span.len();
        let mut packed = Vec::with_capacity(if span.as_plain().is_some() { 0 } else { len.min(PIECE) });
        for offset in (0..len).step_by(PIECE) {
            let (part, kind) = (PIECE.min(len - offset), if offset == 0 { Kind::EAGER } else { Kind::MORE });
            // SAFETY: the caller's promise, and the vector has room for a part.
            let bytes = unsafe {
                let pack = || {
                    span.read(offset, packed.as_mut_ptr(), part);
                    packed.as_mut_ptr()
                };
                std::slice::from_raw_parts(span.as_plain().map_or_else(pack, |start| start.add(offset)), part)
            };
            for &Route { peer, key } in &far {
                let header = Envelope::new(key, kind, self.label, len as u32, token).header();
                self.transport.send_far(peer, header, bytes, len >= UNBATCHED);
            }
        }
        Publish::Done
    }

    /// Lends a message that is about to be offered, if it can, and returns the offer's address.
    ///
    /// # Safety
    /// The span can be read until the request completes.
    pub(super) unsafe fn lend(&mut self, peer: Peer, id: RequestId, span: &mut Span, attended: bool) -> u64 {
        if span.as_plain().is_none() && !attended && span.len() <= MAX_PACKED {
            // SAFETY: the caller's promise.
            *span = unsafe { span.to_owned() };
        }
        let Some(start) = span.as_plain() else { return 0 };
        // SAFETY: the caller's promise. This frame completes the request, and cancelling it recalls the loan.
        unsafe { self.transport.lend(peer, id.0, start, span.len(), Envelope::control(Kind::DONE, 0, id.0).header()) };
        LENT
    }

    /// Asks for the bytes of a matched receive, which `peer` has lent under `token`.
    pub(super) fn borrow(&mut self, id: RequestId, peer: Peer, token: u32) {
        let request = &self.requests[id];
        let landing =
            request.span.as_plain().filter(|_| request.total > 0).map_or(Landing::InFrames(PIECE), Landing::At);
        let header = Envelope::control(Kind::BORROWED, 0, id.0).header();
        // SAFETY: the span is writable, and `total` within it, until the last frame completes the request.
        unsafe { self.transport.fetch(peer, token, request.total, landing, header) };
    }

    /// An empty frame says that all the bytes are in place.
    pub(super) fn on_borrowed(&mut self, id: RequestId, bytes: &[u8]) {
        let request = &mut self.requests[id];
        assert!(matches!(request.work, Work::Matched), "bytes came for a request that awaits none");
        if bytes.is_empty() || request.fill(bytes, usize::MAX) == request.total {
            self.complete(id);
        }
    }
}

type Routes = smallvec::SmallVec<Route, 8>;
