//! Writes one thread's lane.

use super::sites::Sites;
use super::{Envelope, Gathering};
use crate::Clock;
use crate::format::{Kind, Lane, Link, Meeting, Message, Span, TINY, Terms};

/// A wait up to this long is the link's latency rather than the sender's lateness: on a node, and between nodes.
const LATENCY_MICROSECONDS: [u64; 2] = [2, 50];

/// Stands for the end of the open call, which saves a look at the clock.
const AT_END: u64 = u64::MAX;

pub struct Recorder {
    pub(super) lane: &'static mut Lane,
    pub(super) sites: Sites,
    links: &'static mut [Link],
    clock: Clock,
    terms: Terms,
    /// When the last call that communicated ended.
    last_active: u64,
    /// The last message that the open call got: when, from whom, and whether from another node.
    arrival: Option<(u64, u32, bool)>,
    /// What has to wait for the end of the open call to be logged.
    receipt: Option<Message>,
    meeting: Option<Gathering>,
}

impl Recorder {
    pub(super) fn new(lane: &'static mut Lane, links: &'static mut [Link], terms: Terms) -> Recorder {
        let clock = Clock::agreed(&terms);
        let (sites, last_active) = (Sites::new(), clock.now());
        Recorder { lane, sites, links, clock, terms, last_active, arrival: None, receipt: None, meeting: None }
    }

    #[inline(always)]
    pub(super) fn begin(&mut self, site: u16) {
        let kind = self.lane.sites[usize::from(site)].kind as u16;
        self.lane.open = Span { start: self.clock.now(), length: 0, late: 0, bytes: 0, peer: Span::NOBODY, site, kind };
    }

    #[inline(always)]
    pub(super) fn is_open(&self) -> bool {
        self.lane.open.start != 0
    }

    #[inline(always)]
    pub(super) fn end(&mut self) {
        let start = std::mem::take(&mut self.lane.open.start);
        let end = self.clock.now().max(start);
        let mut span = Span { start, length: end - start, ..self.lane.open };
        let (capacities, index) = (self.terms.capacities, usize::from(span.site));
        if let Some(Message { id, bytes, tag, .. }) = self.receipt {
            self.receipt = None;
            self.lane.messages.push(Message { id, time: end, bytes, tag, received: 1 }, capacities.messages);
        }
        if let Some((time, peer, far)) = self.arrival.take() {
            let latency = LATENCY_MICROSECONDS[usize::from(far)] * self.terms.ticks_per_microsecond;
            let late = time.min(end).saturating_sub(start + latency);
            if late > 0 && span.kind == Kind::Message as u16 {
                (span.late, span.peer) = (late, peer);
                self.link(peer).late.add(late);
                self.lane.sites[index].late.add(late);
                self.spend(Kind::LateSender as u16, start, start + late);
            }
        }
        if let Some(Gathering { id, members, entered }) = self.meeting.take() {
            let meeting = Meeting { id, entered, start: start + span.late, end, members, site: span.site.into() };
            self.lane.meetings.push(meeting, capacities.meetings);
            self.lane.sites[index].meetings.add(span.length - span.late);
            if span.kind == Kind::Message as u16 || span.kind == Kind::Other as u16 {
                span.kind = Kind::Collective as u16;
            }
        }
        let site = &mut self.lane.sites[index];
        site.calls.add(span.length);
        site.longest = site.longest.max(span.length);
        site.bytes += span.bytes;
        if span.kind != Kind::Other as u16 {
            site.before += start.saturating_sub(std::mem::replace(&mut self.last_active, end));
        }
        self.spend(span.kind, start + span.late, end);
        self.lane.spans.push(span, capacities.spans);
        self.lane.last_end = end;
    }

    #[inline(always)]
    fn spend(&mut self, kind: u16, from: u64, to: u64) {
        let [from, to] = [from, to].map(|time| time.saturating_sub(self.terms.origin));
        let bin = (to >> self.lane.shift) as usize;
        if bin < self.terms.capacities.bins && (from >> self.lane.shift) as usize == bin {
            self.lane.bins[bin][usize::from(kind)] += to - from;
        } else {
            self.lane.spread(self.terms.capacities.bins, kind.into(), from, to);
        }
    }

    #[inline(always)]
    fn link(&mut self, peer: u32) -> &mut Link {
        &mut self.links[self.terms.ranks.min(peer as usize)]
    }

    /// What the open call is by its name.
    #[inline(always)]
    pub fn is(&self, kind: Kind) -> bool {
        self.lane.open.kind == kind as u16
    }

    /// The open call has moved `bytes` as one operation of `kind`.
    #[inline(always)]
    pub fn moved(&mut self, kind: Kind, bytes: u64) {
        self.lane.sizes[kind as usize][(u64::BITS - bytes.leading_zeros()) as usize].add(bytes);
        self.lane.open.bytes += bytes;
    }

    /// Like [`Self::moved`], to or from a rank that plays no part in the call.
    #[inline(always)]
    pub fn transferred(&mut self, kind: Kind, peer: u32, bytes: u64) {
        self.moved(kind, bytes);
        self.link(peer).sent.add(bytes);
        self.lane.open.peer = peer;
        if bytes <= TINY {
            self.lane.sites[usize::from(self.lane.open.site)].tiny.add(bytes);
        }
    }

    #[inline(always)]
    pub fn sent(&mut self, Envelope { id, peer, tag, .. }: Envelope, bytes: u64) {
        self.transferred(Kind::Message, peer, bytes);
        let message = Message { id, time: self.lane.open.start, bytes, tag, received: 0 };
        self.lane.messages.push(message, self.terms.capacities.messages);
    }

    /// The open call has got a message that began to arrive at `arrived`, or else just now as the call's last act.
    #[inline(always)]
    pub fn received(&mut self, Envelope { id, peer, far, tag }: Envelope, bytes: u64, arrived: Option<u64>) {
        let message =
            Message { id, time: arrived.unwrap_or(AT_END).max(self.lane.open.start), bytes, tag, received: 1 };
        if arrived.is_some() {
            self.lane.messages.push(message, self.terms.capacities.messages);
        } else {
            if self.receipt.is_some() {
                self.log_earlier_receipt();
            }
            self.receipt = Some(message);
        }
        self.lane.open.bytes += bytes;
        self.awaited(peer, far, arrived);
    }

    #[cold]
    fn log_earlier_receipt(&mut self) {
        if let Some(earlier) = self.receipt.take() {
            self.lane.messages.push(Message { time: self.clock.now(), ..earlier }, self.terms.capacities.messages);
        }
    }

    /// The open call has seen a message, with the time as for [`Self::received`].
    #[inline(always)]
    pub fn awaited(&mut self, peer: u32, far: bool, arrived: Option<u64>) {
        let time = arrived.unwrap_or(AT_END);
        if self.arrival.is_none_or(|latest| latest.0 <= time) {
            self.arrival = Some((time, peer, far));
        }
        self.lane.open.peer = peer;
    }

    /// The open call has started a collective. Unless [`Self::leave`] follows, it also ends it.
    #[inline(always)]
    pub fn join(&mut self, id: u64, members: u32) {
        self.meeting.get_or_insert(Gathering { id, members, entered: self.lane.open.start });
    }

    /// The collective that the open call started goes on without it.
    pub fn leave(&mut self) -> Option<Gathering> {
        self.meeting.take()
    }

    /// The open call ends a collective that an earlier one left.
    pub fn rejoin(&mut self, gathering: Gathering) {
        self.meeting = Some(gathering);
    }
}
