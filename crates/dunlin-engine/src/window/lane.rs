//! The records on their way to one peer, for all windows.
//!
//! Short ones gather in a batch, which goes as one frame when it is full or the rank next makes progress. Longer data
//! follows its record straight from where it lies.

use super::record::{Data, Record};
use crate::protocol::WindowFrame;
use crate::span::{Source, Span};
use crate::{Engine, RequestId};
use dunlin_data::Buffer;
use dunlin_transport::{MAX_PAYLOAD, Peer};
use std::collections::VecDeque;

/// The longest batch on a node: what every ring can take in one piece.
const NEAR_BATCH: usize = 1 << 10;
/// Across a network, copying this much costs less than a system call.
const FAR_BATCH: usize = 32 << 10;
/// A frame that the kernel still handles as one packet.
const FAR_PIECE: usize = MAX_PAYLOAD - 512;
/// Bytes in batches past which an origin waits for its target.
const MOST_HELD: usize = 4 << 20;

enum Item {
    Batch(Vec<u8>),
    /// No frame ends inside a `unit`. The request completes when all has gone.
    Sequel {
        span: Span,
        moved: usize,
        unit: usize,
        request: Option<RequestId>,
    },
}

#[derive(Default)]
pub struct Lane {
    items: VecDeque<Item>,
    /// How many items have gone.
    sent: u64,
    held: usize,
    spare: Vec<u8>,
    /// The peer's record whose data is coming, and how much has come.
    pub(super) arriving: Option<(Record, usize)>,
}

impl Lane {
    pub fn is_busy(&self) -> bool {
        !self.items.is_empty()
    }

    pub(super) fn is_overfull(&self) -> bool {
        self.held > MOST_HELD
    }

    /// Stands for all that is in the lane now.
    pub(super) fn mark(&self) -> u64 {
        self.sent + self.items.len() as u64
    }

    pub(super) fn has_sent(&self, mark: u64) -> bool {
        self.sent >= mark
    }
}

impl Engine {
    #[inline]
    pub(super) fn lane(&mut self, peer: Peer) -> &mut Lane {
        self.links[peer.index()].lane.get_or_insert_default()
    }

    fn batch_limit(&self, peer: Peer) -> usize {
        if self.transport.is_remote(peer) { FAR_BATCH } else { NEAR_BATCH }
    }

    /// Whether so much data is copied as its record is posted. Both ends agree.
    pub(super) fn goes_inline(&self, peer: Peer, len: usize) -> bool {
        len <= self.batch_limit(peer) - size_of::<Record>()
    }

    /// Adds a record to the batch, and after it `len` bytes that `fill` writes.
    #[inline]
    fn stage(&mut self, peer: Peer, record: Record, len: usize, fill: impl FnOnce(*mut u8)) {
        let (limit, bytes) = (self.batch_limit(peer), size_of::<Record>() + len);
        if !matches!(self.lane(peer).items.back(), Some(Item::Batch(batch)) if batch.len() + bytes <= limit) {
            self.open_batch(peer);
        }
        let lane = self.lane(peer);
        let Some(Item::Batch(batch)) = lane.items.back_mut() else { unreachable!("a batch is open") };
        batch.reserve(bytes);
        batch.extend_from_slice(bytemuck::bytes_of(&record));
        fill(batch.spare_capacity_mut().as_mut_ptr().cast());
        // SAFETY: there was room for the bytes, and they have been written.
        unsafe { batch.set_len(batch.len() + len) };
        lane.held += bytes;
    }

    #[inline(never)]
    fn open_batch(&mut self, peer: Peer) {
        self.send_lane(peer);
        let lane = self.lane(peer);
        lane.items.push_back(Item::Batch(std::mem::take(&mut lane.spare)));
        self.add_to_backlog(peer);
    }

    /// Posts a record that has no data.
    pub(super) fn post_record(&mut self, (peer, record): (Peer, Record)) {
        self.stage(peer, record, 0, |_| ());
    }

    /// Like `post_record`, and sends it at once.
    pub(super) fn send_record(&mut self, (peer, record): (Peer, Record)) {
        self.post_record((peer, record));
        self.send_lane(peer);
    }

    /// Posts a record whose data `fill` writes now.
    ///
    /// # Safety
    /// It writes all `len` bytes of the record.
    #[inline]
    pub(super) unsafe fn post_filled(&mut self, (peer, record): (Peer, Record), fill: impl FnOnce(*mut u8)) {
        if self.goes_inline(peer, record.len) {
            return self.stage(peer, Record { data: Data::Inline, ..record }, record.len, fill);
        }
        self.post_sequel(peer, record, Span::filled(record.len, fill), 1, None);
    }

    /// Posts a record whose data is the start of `buffer`. If it gives a mark, that stands for the data, and the
    /// request is completed when the data has gone.
    ///
    /// # Safety
    /// The buffer can be read until then.
    #[inline]
    pub(super) unsafe fn post_buffer(
        &mut self,
        (peer, record): (Peer, Record),
        buffer: &Buffer,
        unit: usize,
        request: impl FnOnce(&mut Self) -> Option<RequestId>,
    ) -> Option<u64> {
        if self.goes_inline(peer, record.len) {
            // SAFETY: the caller's promise, and there is room for all the bytes.
            unsafe { self.post_filled((peer, record), |room| buffer.pack(0, room, record.len)) };
            return None;
        }
        let request = request(self);
        Some(self.post_sequel(peer, record, Span::part_of(buffer, 0, record.len), unit, request))
    }

    fn post_sequel(&mut self, peer: Peer, record: Record, span: Span, unit: usize, request: Option<RequestId>) -> u64 {
        self.post_record((peer, Record { data: Data::Sequel, ..record }));
        self.lane(peer).items.push_back(Item::Sequel { span, moved: 0, unit, request });
        self.send_lane(peer);
        self.lane(peer).mark()
    }

    /// Sends as much as the transport takes, and says whether anything went.
    pub(crate) fn send_lane(&mut self, peer: Peer) -> bool {
        let mut worked = false;
        while self.send_lane_frame(peer).is_some() {
            worked = true;
        }
        worked
    }

    fn send_lane_frame(&mut self, peer: Peer) -> Option<()> {
        let (lane, transport) = (self.links[peer.index()].lane.as_deref_mut()?, &mut self.transport);
        let is_far = transport.is_remote(peer);
        // A frame of `wanted` bytes from `offset`, or on a node as many whole units as there is room for.
        let mut send = |kind: WindowFrame, span: &Span, offset: usize, wanted: usize, unit: usize| {
            // SAFETY: an item can be read until it has gone, and the slot has `len` bytes.
            unsafe {
                if let Some(start) = span.as_plain().filter(|_| is_far) {
                    transport.has_lines(peer, 1).then_some(())?;
                    let bytes = std::slice::from_raw_parts(start.add(offset), wanted);
                    transport.send_far(peer, kind.header(), bytes, wanted > FAR_BATCH);
                    return Some(wanted);
                }
                let (slot, len) = transport.reserve_some(peer, wanted, unit)?;
                span.read(offset, slot.payload(), len);
                transport.commit(peer, slot, kind.header());
                Some(len)
            }
        };
        match lane.items.front_mut()? {
            Item::Batch(batch) => {
                let sent =
                    send(WindowFrame::Records, &Span::plain(batch.as_mut_ptr(), batch.len()), 0, batch.len(), 1)?;
                assert_eq!(sent, batch.len(), "every ring takes a whole batch");
                lane.held -= sent;
                batch.clear();
                lane.spare = std::mem::take(batch);
            }
            Item::Sequel { span, moved, unit, .. } => {
                let piece = if is_far { FAR_PIECE } else { span.fragment().min(MAX_PAYLOAD) };
                *moved +=
                    send(WindowFrame::Sequel, span, *moved, (piece - piece % *unit).min(span.len() - *moved), *unit)?;
                if *moved < span.len() {
                    return Some(());
                }
            }
        }
        lane.sent += 1;
        self.events += 1;
        if let Some(Item::Sequel { request: Some(request), .. }) = lane.items.pop_front() {
            self.complete(request);
        }
        Some(())
    }
}
