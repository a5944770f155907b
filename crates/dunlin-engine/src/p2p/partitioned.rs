//! Partitioned communication.
//!
//! The sender names its side, and introduces that name to the receiver once. From then on each run of ready partitions
//! is an ordinary message that bears the name and its offset in bytes, so the two sides may be partitioned differently,
//! and the sender never waits to hear from the receiver. A message needs no matching: its receive is made as it comes.

use super::Recipe;
use super::address::Wanted;
use crate::matching::{ANY, Key};
use crate::protocol::{Arrival, Manner, Route, comm_of};
use crate::request::{Owner, Work};
use crate::slab::Slab;
use crate::span::Span;
use crate::witness::Subject;
use crate::{CommId, Engine, Label, Mpi, Party, Peer, RequestId, RequestState, Result, Tag, error};
use dunlin_data::Buffer;
use hashbrown::HashMap;
use std::collections::VecDeque;
use std::ops::Range;

/// Marks a channel as a sender's name. No communicator's context has this bit.
const NAMED: u32 = 1 << 30;
/// The most steps that marking a partition ready spends on earlier ones.
const STEPS: usize = 256;

/// One side of a partitioned transfer, by its place in the engine's tables.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Send(u32),
    Receive(u32),
}

/// A buffer, cut into equal partitions.
struct Cut {
    buffer: Buffer,
    partitions: usize,
}

impl Cut {
    fn partition_bytes(&self) -> usize {
        self.buffer.len().checked_div(self.partitions).unwrap_or(0)
    }

    fn check(&self, partition: i32) -> Result<usize> {
        let partitions = self.partitions;
        let found = usize::try_from(partition).ok().filter(|&index| index < partitions);
        found.ok_or_else(|| error!(Arg, "there is no partition {partition}, as the request has {partitions}"))
    }
}

struct Outbound {
    cut: Cut,
    /// The receiver, and this side's name as a channel. `None` is `MPI_PROC_NULL`.
    to: Option<(Peer, u32)>,
    ready: Vec<bool>,
    unready: usize,
}

/// What `MPI_Precv_init` gave.
struct Target {
    cut: Cut,
    /// `None` is `MPI_PROC_NULL`.
    pattern: Option<Key>,
    /// By partition, the bytes that are in place.
    arrived: Vec<usize>,
}

/// What a sender's introduction gave.
#[derive(Clone, Copy)]
struct Origin {
    name: (Peer, u32),
    bytes: usize,
}

/// A receiving side. Its two halves come in either order.
#[derive(Default)]
struct Inbound {
    target: Option<Target>,
    origin: Option<Origin>,
    /// The request was freed before its introduction came, and keeps its turn until then.
    is_freed: bool,
    /// The request of the latest start.
    current: Option<RequestId>,
    /// While that lacks messages, the bytes that it has got messages for.
    open: Option<usize>,
    /// Messages for a start that is yet to come.
    early: VecDeque<(Key, Arrival)>,
}

pub struct Partitioned {
    outbound: Slab<Option<Outbound>, 24>,
    inbound: Slab<Inbound, 24>,
    names_given: u32,
    by_name: HashMap<(Peer, u32), u32>,
    /// Receiving sides that lack a half, oldest first, by context, source and tag. In one queue all lack the same.
    halves: HashMap<[u32; 3], VecDeque<u32>>,
}

fn envelope(key: Key) -> [u32; 3] {
    [key.channel, key.source as u32, key.tag as u32]
}

/// A message's source and tag hold its offset.
fn key_at(name: u32, offset: usize) -> Key {
    Key { channel: name, source: (offset >> 32) as i32, tag: offset as i32 }
}

fn offset_of(key: Key) -> usize {
    (key.source as usize) << 32 | key.tag as u32 as usize
}

impl Partitioned {
    pub fn new() -> Self {
        let (by_name, halves) = Default::default();
        Self { outbound: Slab::new(), inbound: Slab::new(), names_given: 0, by_name, halves }
    }

    /// The oldest side for `key` that `lacks` the caller's half, or else a new one.
    fn meet(&mut self, key: Key, lacks: impl Fn(&Inbound) -> bool) -> u32 {
        let queue = self.halves.entry(envelope(key)).or_default();
        let Some(slot) = queue.pop_front_if(|&mut slot| lacks(self.inbound.live(slot))) else {
            return *queue.push_back_mut(self.inbound.insert(Inbound::default()));
        };
        if queue.is_empty() {
            self.halves.remove(&envelope(key));
        }
        slot
    }

    fn outbound(&mut self, slot: u32) -> &mut Outbound {
        self.outbound.live_mut(slot).as_mut().expect("a live side")
    }

    fn target(&mut self, slot: u32) -> &mut Target {
        self.inbound.live_mut(slot).target.as_mut().expect("a request's side has its target")
    }
}

/// Setting up and freeing.
impl Engine {
    /// `buffer` is all the partitions.
    pub fn psend_init(
        &mut self,
        comm: CommId,
        buffer: Buffer,
        partitions: usize,
        to: (Party, Tag),
    ) -> Result<RequestId> {
        let route = self.route(comm, to.0, to.1)?;
        self.check_request_room()?;
        self.partitioned.names_given = (self.partitioned.names_given + 1) % NAMED;
        let name = NAMED | self.partitioned.names_given;
        if let Some(route) = route {
            self.introduce_partitions(route, name, buffer.len());
        }
        let (cut, to) = (Cut { buffer, partitions }, route.map(|route| (route.peer, name)));
        let slot = self.partitioned.outbound.insert(Some(Outbound { cut, to, ready: Vec::new(), unready: 0 }));
        self.persist(comm, Recipe::Partitioned(Side::Send(slot)))
    }

    /// `buffer` is all the partitions.
    pub fn precv_init(
        &mut self,
        id: CommId,
        buffer: Buffer,
        partitions: usize,
        from: (Party, Tag),
    ) -> Result<RequestId> {
        let pattern = self.wanted(id, from.0, from.1)?.map(|Wanted { pattern, .. }| pattern);
        match pattern {
            Some(Key { source: ANY, .. }) => {
                return Err(error!(Rank, "a partitioned receive cannot use MPI_ANY_SOURCE"));
            }
            Some(Key { tag: ANY, .. }) => return Err(error!(Tag, "a partitioned receive cannot use MPI_ANY_TAG")),
            _ => self.check_request_room()?,
        }
        let slot = match pattern {
            Some(pattern) => self.partitioned.meet(pattern, |side| side.origin.is_some()),
            None => self.partitioned.inbound.insert(Inbound::default()),
        };
        let target = Target { cut: Cut { buffer, partitions }, pattern, arrived: Vec::new() };
        self.partitioned.inbound.live_mut(slot).target = Some(target);
        self.persist(id, Recipe::Partitioned(Side::Receive(slot)))
    }

    pub(crate) fn on_partitions(&mut self, peer: Peer, key: Key, name: u32, bytes: usize) {
        if self.comms.get(comm_of(key.channel).0).is_none() {
            return;
        }
        let slot = self.partitioned.meet(key, |side| side.origin.is_none());
        self.partitioned.by_name.insert((peer, name), slot);
        let side = self.partitioned.inbound.live_mut(slot);
        side.origin = Some(Origin { name: (peer, name), bytes });
        if side.is_freed {
            self.remove_inbound(slot);
        }
    }

    /// Forgets the side of a request that is being freed, if it is partitioned.
    pub(crate) fn free_side(&mut self, id: RequestId) -> Result<()> {
        let Ok((side, current)) = self.side_of(id) else { return Ok(()) };
        if current.is_some_and(|current| self.requests[current].pending > 0) {
            return Err(error!(Request, "a partitioned request cannot be freed while it is active"));
        }
        match side {
            Side::Send(slot) => *self.partitioned.outbound.vacate(slot) = None,
            Side::Receive(slot) => {
                let side = self.partitioned.inbound.live_mut(slot);
                side.is_freed = true;
                if side.target.take().is_some_and(|target| target.pattern.is_none()) || side.origin.is_some() {
                    self.remove_inbound(slot);
                }
            }
        }
        Ok(())
    }

    fn remove_inbound(&mut self, slot: u32) {
        let side = std::mem::take(self.partitioned.inbound.vacate(slot));
        side.origin.map(|origin| self.partitioned.by_name.remove(&origin.name));
        for (_, arrival) in side.early {
            self.let_go_of(&arrival);
            self.drop_stray(&arrival);
        }
    }

    /// Forgets the halves that a communicator never matched.
    pub(crate) fn forget_halves(&mut self, comm: CommId) {
        let halves = self.partitioned.halves.extract_if(|envelope, _| comm_of(envelope[0]) == comm);
        for slot in halves.flat_map(|(_, queue)| queue).collect::<Vec<_>>() {
            self.remove_inbound(slot);
        }
    }

    /// Makes the request that stands for one start. Its own part ends with the last message's arrival or departure.
    pub(crate) fn start_side(&mut self, comm: CommId, side: Side) -> Result<RequestId> {
        self.check_request_room()?;
        let slot = match side {
            Side::Receive(slot) => slot,
            Side::Send(slot) => {
                let id = self.new_request(comm, Owner::Caller, Span::EMPTY, Work::Other);
                let side = self.partitioned.outbound(slot);
                side.ready.clear();
                side.ready.resize(side.cut.partitions, false);
                side.unready = side.cut.partitions;
                if side.unready == 0 {
                    // SAFETY: there are no bytes to read.
                    unsafe { self.send_run(slot, id, 0..0) };
                }
                return Ok(id);
            }
        };
        let target = self.partitioned.target(slot);
        let Some(pattern) = target.pattern else { return Ok(self.null_receive(comm)) };
        target.arrived.clear();
        target.arrived.resize(target.cut.partitions, 0);
        let id = self.new_request(comm, Owner::Caller, Span::EMPTY, Work::Matched);
        self.requests[id].key = pattern;
        let side = self.partitioned.inbound.live_mut(slot);
        (side.current, side.open) = (Some(id), Some(0));
        while let side = self.partitioned.inbound.live_mut(slot)
            && side.open.is_some()
            && let Some((key, arrival)) = side.early.pop_front()
        {
            self.let_go_of(&arrival);
            self.on_partition_arrival(key, arrival);
        }
        Ok(id)
    }

    /// The side of a partitioned request, and the request of its current start.
    pub(crate) fn side_of(&self, id: RequestId) -> Result<(Side, Option<RequestId>)> {
        self.request_state(id)?;
        match &self.requests[id].work {
            Work::Persistent(recipe, current) if let Recipe::Partitioned(side) = **recipe => Ok((side, *current)),
            _ => Err(error!(Request, "the request is not partitioned")),
        }
    }

    /// The started transfers that lack partitions, each with what it waits for.
    pub(crate) fn lacking_partitions(&self) -> impl Iterator<Item = (RequestId, Subject)> {
        let persistent = self.requests.iter().filter(|(_, request)| matches!(request.work, Work::Persistent(..)));
        persistent.filter_map(|(id, request)| {
            let (side, current) = self.side_of(RequestId(id)).ok()?;
            let current = current.filter(|&current| self.requests[current].pending > 0)?;
            let subject = match side {
                Side::Receive(slot) => Subject::Message(self.partitioned.inbound.live(slot).target.as_ref()?.pattern?),
                Side::Send(slot) => {
                    self.partitioned.outbound.live(slot).as_ref().filter(|side| side.unready > 0)?;
                    Subject::Other { what: "its own MPI_Pready", comm: request.comm, rank: None }
                }
            };
            Some((current, subject))
        })
    }
}

/// Sending.
impl Engine {
    /// Marks runs of partitions as ready, each given by its first and last, and sends them.
    ///
    /// # Safety
    /// They stay readable and unchanged until the request completes.
    pub unsafe fn pready(&mut self, id: RequestId, runs: impl Iterator<Item = (i32, i32)>) -> Result<()> {
        let (Side::Send(slot), current) = self.side_of(id)? else {
            return Err(error!(Request, "the request is a partitioned receive, not a send"));
        };
        let current = current.ok_or_else(|| error!(Request, "the partitioned request has not been started"))?;
        for (first, last) in runs {
            let side = self.partitioned.outbound(slot);
            let run = side.cut.check(first)?..side.cut.check(last)? + 1;
            if run.is_empty() {
                return Err(error!(Arg, "partition_low {first} is above partition_high {last}"));
            }
            if let Some(twice) = run.clone().find(|&partition| side.ready[partition]) {
                return Err(error!(Arg, "partition {twice} has already been marked as ready"));
            }
            side.ready[run.clone()].fill(true);
            side.unready -= run.len();
            // SAFETY: the caller's promise.
            unsafe { self.send_run(slot, current, run) };
        }
        // The program may not call MPI again until its next partition is ready.
        let own_part = u32::from(self.partitioned.outbound(slot).unready > 0);
        (0..STEPS).all(|_| self.requests[current].pending > own_part && self.step_messages());
        Ok(())
    }

    /// # Safety
    /// As for [`Self::pready`].
    unsafe fn send_run(&mut self, slot: u32, id: RequestId, run: Range<usize>) {
        let side = self.partitioned.outbound(slot);
        let (size, is_last) = (side.cut.partition_bytes(), side.unready == 0);
        // Partitions with no bytes make one empty message between them.
        if let Some((peer, name)) = side.to.filter(|_| size > 0 || is_last) {
            let route = Route { peer, key: key_at(name, run.start * size) };
            let span = Span::part_of(&side.cut.buffer, run.start * size, run.len() * size);
            // SAFETY: the caller's promise.
            unsafe {
                if !self.send_now(route, &span, 1) {
                    let manner = Manner { synchronous: false, attended: false, unit: 1 };
                    self.start_send(self.requests[id].comm, Owner::Parent(id), route, span, manner);
                }
            }
        }
        if is_last {
            self.complete(id);
        }
    }
}

/// Receiving.
impl Engine {
    /// Makes the receive for a message of `bytes` from `peer`, if it holds partitions of a started request.
    #[inline(always)]
    pub(crate) fn receive_partitions(&mut self, peer: Peer, key: Key, bytes: usize) -> Option<RequestId> {
        if key.channel & NAMED == 0 { None } else { self.receive_run(peer, key, bytes) }
    }

    #[inline(never)]
    fn receive_run(&mut self, peer: Peer, key: Key, bytes: usize) -> Option<RequestId> {
        let slot = *self.partitioned.by_name.get(&(peer, key.channel))?;
        let Inbound { target, origin, current, open, .. } = self.partitioned.inbound.live_mut(slot);
        let (target, origin, parent, claimed) = (target.as_ref()?, (*origin)?, (*current)?, (*open)? + bytes);
        let (sent, room) = (origin.bytes, target.cut.buffer.len());
        *open = (claimed < sent).then_some(claimed);
        let offset = offset_of(key).min(room);
        let span = Span::part_of(&target.cut.buffer, offset, bytes.min(room - offset));
        let id = self.new_request(self.requests[parent].comm, Owner::Partitions(slot), span, Work::Other);
        self.requests[id].label = Label::NONE;
        let whole = &mut self.requests[parent];
        whole.total = sent.min(room);
        // The last message's receive takes the place of the request's own part.
        whole.pending += u32::from(claimed < sent);
        if sent > room {
            let cause =
                || error!(Truncate, "the partitions that are sent have {sent} bytes, but the buffer holds {room}");
            whole.error.get_or_insert_with(cause);
        }
        Some(id)
    }

    /// Takes a whole or offered message that is for no communicator.
    #[inline(never)]
    pub(crate) fn on_partition_arrival(&mut self, key: Key, arrival: Arrival) {
        if let Some(id) = self.receive_partitions(arrival.peer(), key, arrival.len()) {
            return self.deliver(id, key, arrival);
        }
        let Some(&slot) = self.partitioned.by_name.get(&(arrival.peer(), key.channel)) else {
            return self.drop_stray(&arrival);
        };
        self.hold_on_to(&arrival);
        self.partitioned.inbound.live_mut(slot).early.push_back((key, arrival));
    }

    /// Counts the bytes of a finished receive towards the partitions that they fill, and gives its parent.
    pub(crate) fn note_partitions(&mut self, slot: u32, id: RequestId) -> RequestId {
        let (request, target) = (&self.requests[id], self.partitioned.target(slot));
        let (size, start) = (target.cut.partition_bytes(), offset_of(request.key));
        let end = start + request.total;
        if end > start {
            for (partition, arrived) in target.arrived[..end.div_ceil(size)].iter_mut().enumerate().skip(start / size) {
                *arrived += end.min((partition + 1) * size) - start.max(partition * size);
            }
        }
        self.partitioned.inbound.live(slot).current.expect("only a started request receives")
    }
}

impl Mpi {
    /// Makes progress without waiting, and says whether all of a partition is in place.
    pub fn parrived(&mut self, id: RequestId, partition: i32) -> Result<bool> {
        let (Side::Receive(slot), _) = self.side_of(id)? else {
            return Err(error!(Request, "the request is a partitioned send, not a receive"));
        };
        let cut = &self.partitioned.target(slot).cut;
        let (partition, size) = (cut.check(partition)?, cut.partition_bytes());
        Ok(self.poll_until(|engine| {
            engine.request_state(id) != Ok(RequestState::Pending)
                || (size > 0 && engine.partitioned.target(slot).arrived[partition] == size)
        }))
    }
}
