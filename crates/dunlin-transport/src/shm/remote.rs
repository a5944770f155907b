//! Links to peers on other nodes. They look like any other, so the paths for shared memory need no test for them.
//!
//! All remote peers share the same few rings in private memory, and none is ever hot. So a commit ends in `tell`, which
//! passes the frame to the network and rewinds the ring. In the other direction one peer at a time has the reading end
//! of a ring, whose entries point into the network's buffers as they would into a pool.

use super::ring::{Entry, Memory, Reader, Writer};
use super::segment::{Control, LINE, Ring, Seat};
use super::signal::WANTS_SPACE;
use super::{Frame, HEADER_AT, Link, MAX_PAYLOAD, OFFSET_SHIFT, POOLED, Sleeper, Transport};
use crate::atomic::Ordering;
use crate::net::{Arrived, Fetch, Landing, Loan, Medium, Net};
use crate::os::Mapping;
use crate::{Header, PRESSURES, Peer};
use std::io;
use std::rc::Rc;
use std::time::{Duration, Instant};

/// Bytes waiting for a peer, past which it takes no long frames; and past which it takes none.
const SOFT_BACKLOG: usize = 256 << 10;
const HARD_BACKLOG: usize = 1 << 20;
/// Where peers share this node, idle polls leave the network alone for this long, since a look at it is a system call.
const POLL_GAP: Duration = Duration::from_micros(1);
const INCOMING_LINES: u64 = 256;
/// The longest frame in a ring is a quarter of the longest ring.
const OUTGOING_LINES: u64 = 512;

/// The private memory that stands in for a remote peer's.
#[repr(C)]
struct StandIns {
    /// One for each pressure.
    controls: [Control; PRESSURES],
    outgoing: RingMemory<{ OUTGOING_LINES as usize }>,
    incoming: RingMemory<{ INCOMING_LINES as usize }>,
    empty: RingMemory<1>,
    full: RingMemory<2>,
}

#[repr(C, align(64))]
struct RingMemory<const LINES: usize> {
    lines: [[u8; LINE]; LINES],
    tail: u64,
}

macro_rules! ring {
    ($memory:expr, $name:ident) => {{
        let stand_ins = $memory.at(0).cast::<StandIns>();
        // SAFETY: the mapping holds a `StandIns`, and nothing is read here.
        let (lines, tail) = unsafe { (&raw mut (*stand_ins).$name.lines, &raw const (*stand_ins).$name.tail) };
        Ring::over(lines as *mut [[u8; LINE]], tail.cast())
    }};
}

pub(super) struct Remote {
    /// Apart from the rest, which other threads change while one sleeps on this.
    pub(super) net: Rc<Net>,
    rings: Rings,
    /// The peer that has the reading end of the incoming ring.
    showing: Option<Peer>,
    incoming: Writer<Ring>,
    /// Peers whose links take nothing, because too much waits for them.
    blocked: Vec<Peer>,
    polls_often: bool,
    /// When the network was last found idle, if the next poll may pass it over.
    idle_at: Option<Instant>,
}

struct Rings {
    memory: Mapping,
    /// The incoming ring's reading end, or in its place an empty ring's.
    spare_reader: Reader<Ring>,
}

impl Rings {
    fn new() -> io::Result<Self> {
        let memory = Mapping::private(size_of::<StandIns>())?;
        // A frame in the pool is the first in its ring, and has been copied by the time anyone asks.
        ring!(memory, outgoing).tail().store(1, Ordering::Relaxed);
        ring!(memory, full).tail().store(1, Ordering::Relaxed);
        Ok(Self { spare_reader: Reader::new(ring!(memory, incoming)), memory })
    }

    fn control(&self, pressure: u32) -> *const Control {
        self.memory.at(pressure as usize * size_of::<Control>()).cast()
    }

    fn open_writer(&self) -> Writer<Ring> {
        Writer::new(ring!(self.memory, outgoing))
    }

    fn full_writer(&self) -> Writer<Ring> {
        let mut writer = Writer::new(ring!(self.memory, full));
        writer.publish(Entry { lines: 2, note: 0 });
        writer
    }
}

impl Remote {
    pub(super) fn start(
        own: *const Control,
        polls_often: bool,
        net: impl FnOnce(Sleeper) -> io::Result<Net>,
    ) -> io::Result<Self> {
        let rings = Rings::new()?;
        for pressure in 0..PRESSURES as u32 {
            // SAFETY: the block is all atomics, and lies in the mapping.
            let notices = unsafe { &(*rings.control(pressure)).notices };
            notices.pressure.store(pressure, Ordering::Relaxed);
            notices.alarm.promise_fences();
        }
        // SAFETY: the block lies in the transport's segment, which is dropped after this.
        let sleeper = unsafe { Sleeper::new(&(*own).notices.alarm)? };
        Ok(Self {
            net: Rc::new(net(sleeper)?),
            incoming: Writer::new(ring!(rings.memory, incoming)),
            rings,
            showing: None,
            blocked: Vec::new(),
            polls_often,
            idle_at: None,
        })
    }

    pub(super) fn link(&self) -> Link {
        let (reader, control) = (Reader::new(ring!(self.rings.memory, empty)), self.rings.control(0));
        Link {
            readable: Some(false),
            ..Link::new(self.rings.open_writer(), reader, control, std::ptr::null(), None, Seat(0))
        }
    }

    pub(super) fn before_sleep(&mut self) -> *const Net {
        self.idle_at = None;
        Rc::as_ptr(&self.net)
    }

    pub(super) fn after_sleep(&mut self) {
        self.idle_at = None;
        let mut hub = self.net.hub();
        if hub.has_work() {
            hub.watch.set();
        }
    }

    fn send(&mut self, peer: Peer, link: &mut Link, header: Header, payload: &[u8], urgent: bool) {
        let (backlog, pressure) = self.net.send(peer, header, payload, urgent);
        link.control = self.rings.control(pressure);
        link.writer = if backlog > HARD_BACKLOG { self.rings.full_writer() } else { self.rings.open_writer() };
        if backlog > HARD_BACKLOG && !self.blocked.contains(&peer) {
            self.blocked.push(peer);
        }
    }
}

/// Adds a frame to the incoming ring, if there is room and it lies within reach of the link's pool.
fn show(incoming: &mut Writer<Ring>, link: &mut Link, frame: &Arrived) -> bool {
    const REACH: usize = 16 * MAX_PAYLOAD;
    if link.pool.is_null() {
        link.pool = frame.payload;
    }
    let offset = frame.payload.addr().wrapping_sub(link.pool.addr());
    let note = if frame.len == 0 { 0 } else { frame.len as u64 | POOLED | (offset as u64) << OFFSET_SHIFT };
    (frame.len == 0 || offset < REACH) && incoming.reserve(1) && {
        // SAFETY: the line is reserved.
        unsafe { incoming.memory.line(incoming.head()).add(HEADER_AT).cast::<Header>().write(frame.header) };
        incoming.publish(Entry { lines: 1, note });
        true
    }
}

impl Transport {
    /// What carries frames to the peers that share no memory with this rank, if there are any.
    #[inline]
    pub fn medium(&self) -> Option<Medium> {
        self.remote.as_ref().map(|remote| remote.net.medium)
    }

    #[inline]
    pub fn is_remote(&self, peer: Peer) -> bool {
        self.links[peer.index()].seat.is_none()
    }

    /// Whether every idle poll asks the network.
    pub fn polls_are_slow(&self) -> bool {
        self.remote.as_ref().is_some_and(|remote| remote.polls_often)
    }

    fn net(&self) -> &Net {
        &self.remote.as_ref().expect("a remote peer has a network").net
    }

    /// Passes on the frame that has just been committed.
    pub(super) fn tell_remote(&mut self, peer: Peer) {
        let (Some(remote), link) = (&mut self.remote, &mut self.links[peer.index()]) else { return };
        let mut reader = Reader::new(ring!(remote.rings.memory, outgoing));
        let (entry, line) = (reader.peek().expect("a frame has been committed"), reader.memory.line(0));
        // SAFETY: the line holds the frame, whose payload stays until the next is reserved.
        let (header, payload) = unsafe {
            let frame = Frame::read(line, entry, self.own_pool);
            (frame.header, std::slice::from_raw_parts(frame.payload, frame.len))
        };
        remote.send(peer, link, header, payload, self.batching);
    }

    /// Whether a remote peer takes frames by [`Self::send_far`] now.
    pub fn has_far_room(&self, peer: Peer) -> bool {
        self.net().hub().backlog(peer) <= SOFT_BACKLOG
    }

    /// Sends a frame to a remote peer from where its payload lies. If it is not `urgent`, it may wait for others.
    pub fn send_far(&mut self, peer: Peer, header: Header, payload: &[u8], urgent: bool) {
        assert!(self.is_remote(peer) && payload.len() <= MAX_PAYLOAD);
        if let Some(remote) = &mut self.remote {
            remote.send(peer, &mut self.links[peer.index()], header, payload, urgent || self.batching);
        }
    }

    /// Lets a remote peer [`Self::fetch`] the bytes once, even while this rank is away. When they have gone, an empty
    /// frame with `header` comes as if from the peer.
    ///
    /// # Safety
    /// The bytes stay readable and unchanged until then, or until the loan is recalled.
    pub unsafe fn lend(&mut self, peer: Peer, number: u32, at: *const u8, len: usize, header: Header) {
        self.net().hub().lend(peer, number.into(), Loan { at, len, header });
    }

    /// Takes back a loan that the peer will not fetch.
    pub fn recall(&mut self, peer: Peer, number: u32) {
        self.net().hub().recall(peer, number.into());
    }

    /// Asks a remote peer for the first `len` bytes of a loan. Frames with `header` bring them, or say that they came.
    ///
    /// # Safety
    /// An address in `landing` is valid for writes of `len` bytes until then.
    pub unsafe fn fetch(&mut self, peer: Peer, number: u32, len: usize, landing: Landing, header: Header) {
        assert!(!matches!(landing, Landing::InFrames(piece) if piece > MAX_PAYLOAD));
        self.net().hub().fetch(peer, number.into(), Fetch { header, landing, left: len });
    }

    /// Looks for a frame from one remote peer, and says whether any peer's frames now wait to be read.
    pub fn look_far(&mut self, peer: Peer) -> bool {
        self.pump(Some(peer))
    }

    #[inline(never)]
    pub(super) fn poll_remote(&mut self) {
        if self.remote.as_ref().and_then(|remote| remote.idle_at).is_some_and(|idle_at| idle_at.elapsed() < POLL_GAP) {
            return;
        }
        if !self.pump(None)
            && let Some(remote) = &mut self.remote
        {
            remote.idle_at = (!remote.polls_often).then(Instant::now);
        }
    }

    /// Sends what has been batched, and shows the next peer's frames. Says whether any are on show.
    fn pump(&mut self, guess: Option<Peer>) -> bool {
        let Some(remote) = self.remote.as_deref_mut() else { return false };
        remote.idle_at = None;
        let Remote { net, rings, showing, incoming, blocked, .. } = remote;
        let mut hub = net.hub();
        hub.watch.polls += 1;
        hub.flush_batches();
        if showing.is_some() && !incoming.reader_passed(incoming.head()) {
            return true;
        }
        if let Some(peer) = showing.take() {
            std::mem::swap(&mut self.links[peer.index()].reader, &mut rings.spare_reader);
            hub.recycle(peer);
        }
        *showing = hub.next_arrival(guess);
        if let Some(peer) = *showing {
            let (link, stream) = (&mut self.links[peer.index()], hub.stream(peer));
            std::mem::swap(&mut link.reader, &mut rings.spare_reader);
            (link.control, link.pool) = (rings.control(stream.pressure), std::ptr::null());
            while stream.inflow.frames.pop_front_if(|frame| show(incoming, link, frame)).is_some() {}
        } else {
            hub.put_off_helper();
        }
        let freed = blocked.extract_if(.., |&mut peer| hub.backlog(peer) <= SOFT_BACKLOG);
        let freed = freed.map(|peer| self.links[peer.index()].writer = rings.open_writer()).count();
        let showing = *showing;
        drop(hub);
        if freed > 0 {
            self.own().notices.alarm.wake(WANTS_SPACE);
        }
        // The bytes have left the wire, so it would not wake another thread that sleeps for them.
        showing.inspect(|&peer| self.start_polling(peer)).map(|_| self.interrupt_sleep()).is_some()
    }

    pub(super) fn dismiss_far(&mut self, peer: Peer) {
        while let Some(frame) = self.peek(peer) {
            self.release(peer, frame);
        }
        let Some(remote) = &mut self.remote else { return };
        if remote.showing.take_if(|showing| *showing == peer).is_some() {
            std::mem::swap(&mut self.links[peer.index()].reader, &mut remote.rings.spare_reader);
        }
        remote.blocked.retain(|&other| other != peer);
        remote.net.hub().dismiss(peer);
    }

    /// Waits until every remote peer that this rank has addressed knows of it. Call it before the job's last barrier.
    pub fn finish_connecting(&mut self) {
        self.remote.iter().for_each(|remote| remote.net.finish_connecting());
    }

    /// Sends what is still queued, and tells the network's peers that this process may exit. If that is `mutual`, it
    /// waits to hear the same.
    pub fn take_leave(&mut self, mutual: bool) {
        self.remote.iter().for_each(|remote| remote.net.take_leave(mutual));
    }

    /// Undoes [`Self::take_leave`].
    pub fn come_back(&mut self) {
        self.remote.iter().for_each(|remote| remote.net.hub().set_closing(false));
    }

    /// Delivers what is still queued and leaves the network, once the peers on it do. Call nothing else afterwards.
    pub fn close(&mut self) {
        if let Some(remote) = self.remote.take() {
            remote.net.close();
            self.links = Vec::new();
        }
    }
}
