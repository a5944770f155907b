//! The origin's side of operations that travel as records.

use super::direct::Change;
use super::operation::{Action, Checked, unattached};
use super::record::{Kind, Record};
use super::wait::{Depth, Expected};
use super::{Epoch, Hold, LockKind, Window, WindowId};
use crate::request::{Owner, Work};
use crate::span::{Sink, Source, Span};
use crate::{Engine, Mpi, RequestId};
use dunlin_data::{Datatype, Op};
use std::collections::VecDeque;

/// How many of an origin's datatypes a target keeps.
pub const LAYOUTS: usize = 8;
/// The bytes that a target may have to keep while the origin waits for its lock.
const MOST_DEFERRED: usize = 64 << 10;
/// An origin reads replies after this many requests for them, so that they do not pile up at the target.
const UNREAD_REPLIES: u64 = 1024;

/// Bytes that a target owes.
struct Reply {
    span: Span,
    moved: usize,
    request: Option<RequestId>,
}

/// The state of one origin's records to one target.
#[derive(Default)]
pub struct Outgoing {
    /// In the order that they will come.
    replies: VecDeque<Reply>,
    /// How many have been asked for.
    pub asked: u64,
    /// What `asked` was after the last reply that the target reads from the window as it sends it.
    pub last_long_get: u64,
    /// The lane's mark for the last data that is read as it is sent.
    pub last_sequel: u64,
    /// A record has been posted that no reply will follow.
    pub unconfirmed: bool,
    /// It is in the window's `busy`.
    pub listed: bool,
    /// Until the lock is known to be held, what `asked` was when it was requested, and the bytes posted since.
    applying: Option<(u64, usize)>,
    /// The datatypes that the target has, and how many it has been sent.
    layouts: (Vec<Datatype>, usize),
}

impl Outgoing {
    pub fn answered(&self) -> u64 {
        self.asked - self.replies.len() as u64
    }

    fn expect(&mut self, span: Span, request: Option<RequestId>) {
        self.replies.push_back(Reply { span, moved: 0, request });
        (self.asked, self.unconfirmed) = (self.asked + 1, false);
    }

    /// Counts bytes that are about to be posted, and says whether the lock must be waited for first.
    fn overdraws(&mut self, bytes: usize) -> bool {
        let answered = self.answered();
        self.applying.take_if(|(asked, _)| answered > *asked);
        self.applying.as_mut().is_some_and(|(_, posted)| {
            *posted = posted.saturating_add(bytes);
            *posted > MOST_DEFERRED
        })
    }
}

impl Window {
    /// For a target that is about to be posted a record.
    pub(super) fn outgoing(&mut self, rank: u32) -> &mut Outgoing {
        let outgoing = self.members[rank as usize].outgoing.get_or_insert_default();
        if !std::mem::replace(&mut outgoing.listed, true) {
            self.busy.push(rank);
        }
        outgoing
    }
}

impl Engine {
    /// Makes sure that a reply is due after all that has been posted to `rank`.
    pub(super) fn ask_confirmation(&mut self, id: WindowId, rank: u32) {
        let window = self.windows.live(id);
        if let Some(outgoing) = window.member(rank).outgoing.as_mut().filter(|outgoing| outgoing.unconfirmed) {
            outgoing.expect(Span::EMPTY, None);
            let record = window.record(rank, Kind::Flush);
            self.post_record(record);
        }
    }

    /// Posts [`Kind::Lock`] or [`Kind::Unlock`].
    pub(super) fn post_locking(&mut self, id: WindowId, rank: u32, kind: Kind, lock: LockKind) {
        let window = self.windows.live(id);
        let ((peer, record), outgoing) = (window.record(rank, kind), window.outgoing(rank));
        (outgoing.applying, outgoing.unconfirmed) = ((kind == Kind::Lock).then_some((outgoing.asked, 0)), true);
        self.post_record((peer, Record { at: (lock == LockKind::Exclusive).into(), ..record }));
    }

    fn window_request(&mut self, id: WindowId) -> RequestId {
        self.new_request(id.0, Owner::Caller, Span::EMPTY, Work::Other)
    }

    /// Takes the next `len` bytes that `rank` owes, which are `data` unless it has refused. `None` if it owes fewer.
    pub(super) fn take_reply(&mut self, id: WindowId, rank: u32, len: usize, data: Option<&[u8]>) -> Option<()> {
        let replies = &mut self.windows.live(id).member(rank).outgoing.as_mut()?.replies;
        let reply = replies.front_mut().filter(|reply| len <= reply.span.len() - reply.moved)?;
        if let Some(data) = data.filter(|data| !data.is_empty()) {
            // SAFETY: the span is writable until its operation completes, and has room.
            unsafe { reply.span.write(reply.moved, data.as_ptr(), len) };
        }
        reply.moved += len;
        if let Some(Reply { request: Some(request), .. }) =
            replies.pop_front_if(|reply| reply.moved == reply.span.len())
        {
            self.complete(request);
        }
        Some(())
    }

    pub(super) fn on_refusal(&mut self, record: Record) -> Option<()> {
        let (id, rank, error) = (record.window(), record.sender, unattached(record.sender, record.at));
        let window = self.windows.live(id);
        let reply = window.member(rank).outgoing.as_ref()?.replies.front().filter(|_| record.len > 0);
        match reply.and_then(|reply| reply.request) {
            Some(request) => self.requests[request].error = Some(error),
            None => _ = window.refusal.get_or_insert(error),
        }
        if record.len > 0 { self.take_reply(id, rank, record.len, None) } else { Some(()) }
    }
}

impl Mpi {
    /// Waits, if posting so many more bytes would make the target or this rank keep too many.
    fn make_room(&mut self, id: WindowId, rank: u32, bytes: usize) {
        let window = self.windows.live(id);
        let peer = window.peer(rank);
        if window.outgoing(rank).overdraws(bytes + size_of::<Record>()) {
            self.finish(id, &[rank], Depth::Applied);
        } else if self.lane(peer).is_overfull() {
            self.wait_on_window(id, Expected::Answer(rank), |engine| !engine.lane(peer).is_overfull());
        }
    }

    /// Makes sure that the target has the datatype, and gives its number there.
    fn introduce_layout(&mut self, id: WindowId, rank: u32, datatype: &Datatype) -> u16 {
        if let Some(index) = self.windows.live(id).outgoing(rank).layouts.0.iter().position(|it| it.is(datatype)) {
            return index as u16 + 1;
        }
        let bytes = datatype.serialize();
        self.make_room(id, rank, bytes.len());
        let window = self.windows.live(id);
        let ((peer, mut record), (known, sent)) =
            (window.record(rank, Kind::Layout), &mut window.outgoing(rank).layouts);
        let index = *sent % LAYOUTS;
        known.splice(index..known.len().min(index + 1), [datatype.clone()]);
        (*sent, record.layout, record.len) = (*sent + 1, index as u16 + 1, bytes.len());
        // SAFETY: there is room for the bytes, and they are all written.
        unsafe { self.post_filled((peer, record), |room| room.copy_from(bytes.as_ptr(), bytes.len())) };
        record.layout
    }

    /// # Safety
    /// As for [`Self::access_window`].
    pub(super) unsafe fn post_operation(&mut self, id: WindowId, checked: &Checked, wants_request: bool) -> RequestId {
        let &Checked { operation, change, rank, items, len } = checked;
        let window = self.windows.live(id);
        // A lock on all is taken at a distant target only once that is used.
        if window.epoch.locks_all() && window.member(rank).hold == Hold::Free {
            let is_checked = window.epoch == Epoch::LockedAll;
            window.held.push(rank);
            window.member(rank).hold = if is_checked { Hold::Locked(LockKind::Shared) } else { Hold::Unchecked };
            if is_checked {
                self.post_locking(id, rank, Kind::Lock, LockKind::Shared);
            }
        }
        let (kind, op, given) = match operation.action {
            Action::Put => (Kind::Put, None, len),
            Action::Get => (Kind::Get, None, 0),
            Action::Accumulate(op) => (Kind::Accumulate, Some(op), len),
            Action::GetAccumulate(op) => (Kind::GetAccumulate, Some(op), if op == Op::NoOp { 0 } else { len }),
            Action::Swap => (Kind::Swap, None, 2 * len),
        };
        self.make_room(id, rank, given);
        let (peer, mut record) = self.windows.live(id).record(rank, kind);
        (record.at, record.layout) = match items.buffer().and_then(|buffer| buffer.as_contiguous()) {
            Some(start) => (start.addr(), 0),
            None => (items.at, self.introduce_layout(id, rank, items.datatype)),
        };
        record.len = len.max(given);
        if let Some(op) = op {
            record.set_reduction(op, items.datatype.element());
        }

        let (fetches, mut request) = (!matches!(kind, Kind::Put | Kind::Accumulate), None);
        let sequel = if given == 0 {
            self.post_record((peer, record));
            None
        } else {
            let unit = if let Change::Combine(kernel) = change { kernel.unit() } else { 1 };
            let sending = |engine: &mut Engine| {
                request = (wants_request && !fetches).then(|| engine.window_request(id));
                request
            };
            // SAFETY: the caller's promise.
            unsafe { self.post_buffer((peer, record), operation.origin, unit, sending) }
        };
        if fetches && wants_request {
            request = Some(self.window_request(id));
            self.send_lane(peer);
        }
        let is_long_get = kind == Kind::Get && !self.goes_inline(peer, len);
        let outgoing = self.windows.live(id).outgoing(rank);
        (outgoing.last_sequel, outgoing.unconfirmed) = (sequel.unwrap_or(outgoing.last_sequel), true);
        if fetches {
            outgoing.expect(Span::part_of(operation.result, 0, len), request);
            if is_long_get {
                outgoing.last_long_get = outgoing.asked;
            }
            if outgoing.asked.is_multiple_of(UNREAD_REPLIES) && outgoing.replies.len() > 1 {
                self.poll_until(|_| false);
            }
        }
        request.unwrap_or(RequestId::SENT)
    }
}
