//! Reading records, and the target's side of them. Nothing that a peer says is trusted to lie in the window.

use super::direct::{Change, Items, LONGEST_SWAP, Memory};
use super::origin::LAYOUTS;
use super::record::{Data, Kind, Record};
use super::{Flavor, LockKind, Window, WindowId};
use crate::Engine;
use dunlin_data::{Buffer, Datatype, Named};
use dunlin_transport::Peer;

/// The state of one origin's records at their target.
#[derive(Default)]
pub struct Incoming {
    layouts: [Option<Datatype>; LAYOUTS],
    /// The start of a serialised datatype.
    unfinished_layout: Vec<u8>,
    /// While the origin waits for the lock, its records, each with an offset in its data and the data from there.
    deferred: Option<Vec<(Record, usize, Vec<u8>)>>,
}

impl Window {
    fn incoming(&mut self, rank: u32) -> &mut Incoming {
        self.member(rank).incoming.get_or_insert_default()
    }

    /// The items at this rank's own addresses, if their `packed` bytes are in its part.
    fn own_memory<'a>(&self, items: Items<'a>, packed: std::ops::Range<usize>) -> Option<Memory<'a>> {
        let own = &self.members[self.rank as usize];
        let memory = Memory::new(items.moved(own.mapped.expose_provenance()), None, self.own_control())?;
        let is_inside = match self.flavor {
            Flavor::Dynamic => self.regions.holds(items, packed),
            _ => items.footprint().is_some_and(|all| all.end <= own.size),
        };
        is_inside.then_some(memory)
    }
}

#[cold]
fn garbled(peer: Peer) -> ! {
    panic!("a garbled one-sided operation came from rank {}", peer.0)
}

impl Engine {
    pub(crate) fn on_records(&mut self, peer: Peer, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            self.take_record(peer, &mut bytes).unwrap_or_else(|| garbled(peer));
        }
        self.after_serving(peer);
    }

    fn after_serving(&mut self, peer: Peer) {
        self.send_lane(peer);
        // Any frame makes waiters look again, since a nudge may be stuck behind it.
        self.events += 1;
    }

    fn take_record(&mut self, peer: Peer, bytes: &mut &[u8]) -> Option<()> {
        let record: Record = bytemuck::checked::try_pod_read_unaligned(bytes.split_off(..size_of::<Record>())?).ok()?;
        match record.data {
            Data::Absent => self.serve(peer, record, 0, &[]),
            Data::Inline => self.serve(peer, record, 0, bytes.split_off(..record.len)?),
            Data::Sequel => self.lane(peer).arriving.replace((record, 0)).is_none().then_some(()),
        }
    }

    pub(crate) fn on_sequel(&mut self, peer: Peer, bytes: &[u8]) {
        let arriving = &mut self.lane(peer).arriving;
        let Some((record, offset)) = arriving.take().filter(|(record, offset)| bytes.len() <= record.len - offset)
        else {
            garbled(peer)
        };
        *arriving = Some((record, offset + bytes.len())).filter(|(_, end)| *end < record.len);
        self.serve(peer, record, offset, bytes).unwrap_or_else(|| garbled(peer));
        self.after_serving(peer);
    }

    /// Acts on a record and its data from `offset`. `None` if it makes no sense.
    fn serve(&mut self, peer: Peer, record: Record, offset: usize, data: &[u8]) -> Option<()> {
        let (id, rank) = (record.window(), record.sender);
        // A nudge can outlast its window.
        let Some(window) = self.windows.find(id) else { return Some(()) };
        if rank as usize >= window.members.len() || window.peer(rank) != peer {
            return (record.kind == Kind::Nudge).then_some(());
        }
        let lock = if record.at == 1 { LockKind::Exclusive } else { LockKind::Shared };
        match record.kind {
            Kind::Reply => return self.take_reply(id, rank, data.len(), Some(data)),
            Kind::Refusal => return self.on_refusal(record),
            Kind::Post => window.member(rank).posts += 1,
            Kind::Complete => window.exposed_to = window.exposed_to.map(|origins| origins.saturating_sub(1)),
            Kind::Nudge => self.admit_applicants(id),
            _ if let Some(deferred) = window.member(rank).incoming.as_mut().and_then(|it| it.deferred.as_mut()) => {
                deferred.push((record, offset, data.into()));
            }
            Kind::Lock => {
                window.incoming(rank).deferred = Some(Vec::new());
                window.applicants.push_back((rank, window.own_control().take_ticket(lock)));
                self.admit_applicants(id);
            }
            Kind::Unlock => {
                let own = window.rank;
                self.release_lock(id, own, lock);
            }
            Kind::Flush => {
                let reply = window.record(rank, Kind::Reply);
                self.post_record(reply);
            }
            Kind::Layout => {
                let Incoming { layouts, unfinished_layout: bytes, .. } = window.incoming(rank);
                bytes.extend_from_slice(data);
                if bytes.len() == record.len {
                    let datatype = Datatype::deserialize(&std::mem::take(bytes)).ok().filter(|it| it.size() > 0)?;
                    *layouts.get_mut(usize::from(record.layout).checked_sub(1)?)? = Some(datatype);
                }
            }
            Kind::Put | Kind::Get | Kind::Accumulate | Kind::GetAccumulate | Kind::Swap => {
                self.serve_operation(record, offset, data)?;
            }
        }
        Some(())
    }

    fn serve_operation(&mut self, record: Record, offset: usize, data: &[u8]) -> Option<()> {
        let (window, has_data) = (self.windows.live(record.window()), record.data != Data::Absent);
        let len = if has_data { data.len() } else { record.len };
        let (change, len, total) = match record.kind {
            Kind::Put if has_data => (Change::Put, len, record.len),
            Kind::Get if !has_data => (Change::Get, len, record.len),
            Kind::Accumulate | Kind::GetAccumulate => {
                (Change::Combine(record.kernel().filter(|it| len.is_multiple_of(it.unit()))?), len, record.len)
            }
            Kind::Swap if record.data == Data::Inline && len <= 2 * LONGEST_SWAP => (Change::Swap, len / 2, len / 2),
            _ => return None,
        };
        let layout = match usize::from(record.layout).checked_sub(1) {
            Some(index) => Some(window.incoming(record.sender).layouts.get(index)?.clone()?),
            None => None,
        };
        let datatype = layout.as_ref().unwrap_or(Datatype::named(Named::Byte));
        let count = (len > 0).then(|| total.div_ceil(datatype.size()))?;
        let (packed, fetches) = (offset..offset + len, !matches!(record.kind, Kind::Put | Kind::Accumulate));
        let (peer, mut reply) = window.record(record.sender, Kind::Reply);
        reply.len = if fetches { len } else { 0 };
        let Some(memory) = window.own_memory(Items { at: record.at, count, datatype }, packed.clone()) else {
            (reply.kind, reply.at) = (Kind::Refusal, record.at);
            self.post_record((peer, reply));
            return Some(());
        };
        let origin = Buffer::contiguous(data.as_ptr().cast_mut(), data.len());
        // SAFETY: the bytes are in the window, which the origin keeps open until it has its reply. The data is only
        // read, and a result fills all its room.
        unsafe {
            let apply = |room| _ = memory.apply(change, packed, &origin, &Buffer::contiguous(room, reply.len));
            match change {
                Change::Get => _ = self.post_buffer((peer, reply), memory.buffer(), 1, |_| None),
                _ if fetches => self.post_filled((peer, reply), apply),
                _ => apply(std::ptr::null_mut()),
            }
        }
        Some(())
    }

    /// Serves the origins whose turn for this rank's lock has come.
    pub(super) fn admit_applicants(&mut self, id: WindowId) {
        if std::mem::replace(&mut self.windows.live(id).admitting, true) {
            return;
        }
        loop {
            let window = self.windows.live(id);
            let (control, own, ranks) = (window.own_control(), window.rank, window.members.len());
            let next = window.applicants.pop_front_if(|(_, ticket)| control.admits_or_signs(*ticket, own, ranks));
            let Some((rank, _)) = next else { break window.admitting = false };
            let peer = window.peer(rank);
            if let Some(deferred) = window.incoming(rank).deferred.take().filter(|deferred| !deferred.is_empty()) {
                for (record, offset, data) in deferred {
                    self.serve(peer, record, offset, &data).unwrap_or_else(|| garbled(peer));
                }
                self.send_lane(peer);
            }
        }
    }
}
