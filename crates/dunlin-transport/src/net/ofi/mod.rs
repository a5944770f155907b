//! Streams over libfabric, cut into numbered messages on one reliable endpoint.
//!
//! Anyone can send to the endpoint, so every message carries its sender's proof of the job's secret, and one without
//! is dropped unread. Messages are matched in order, but may complete out of it.

mod abi;
mod endpoint;
mod provider;

use super::Network;
use super::beside::Beside;
use super::secret::{Proof, Secret, matches};
use super::wire::{Dialer, Event, Failure, Rest, Wire};
use crate::Peer;
use crate::os::net::{has_fabric_adapter, without_signals};
use bytemuck::{Pod, Zeroable};
use endpoint::{Completion, Endpoint, Slot};
use foldhash::HashMap;
use std::collections::VecDeque;
use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::ops::Range;
use std::os::fd::BorrowedFd;
use std::time::Duration;

/// Messages under way to one peer, so that one which does not read holds little.
const WINDOW: u32 = 16;
/// How often to look where nothing tells of progress: while the provider refuses sends, and if it has no descriptor.
const RETRY: Duration = Duration::from_micros(100);
const DOZE: Duration = Duration::from_millis(1);
/// Even a descriptor does not tell of all that a provider has to do, such as sending a lost packet again.
const SLEEP: Duration = Duration::from_millis(50);

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Stamp {
    from: u32,
    number: u32,
    proof: Proof,
}

const STAMP: usize = size_of::<Stamp>();

#[derive(Default)]
struct Channel {
    address: Option<u64>,
    own_proof: Proof,
    peer_proof: Proof,
    /// The number of the next message in each direction. The first is empty, and only says that the sender is there.
    sent: u32,
    read: u32,
    greeted: bool,
    met: bool,
    in_flight: u32,
    /// Messages from number `read` on, as far as they have completed, each with its unread bytes.
    arrived: VecDeque<Option<(Slot, Range<usize>)>>,
}

pub struct Ofi {
    endpoint: Endpoint,
    me: Peer,
    secret: Secret,
    channels: Box<[Option<Box<Channel>>]>,
    destinations: HashMap<usize, Peer>,
    readable: Vec<Peer>,
    /// Peers for whom a send found no room.
    stalled: Vec<Peer>,
    /// The provider itself has refused a send since the last poll.
    refused: bool,
    unposted: Vec<Slot>,
    completions: Vec<Completion>,
}

/// There are no connections to make, only addresses to learn.
pub struct OfiDialer {
    own: Vec<u8>,
    provider: String,
    learnt: Vec<(Peer, Vec<u8>)>,
}

/// Opens an endpoint; the bytes tell peers where it is. Unless `any` provider will do, it needs hardware, or is `None`.
pub fn open(network: &Network<'_>, me: Peer, any: bool) -> io::Result<Option<(Ofi, OfiDialer, Vec<u8>)>> {
    // Loading libfabric takes longer than all the rest of a rank's start.
    if !any && !has_fabric_adapter() {
        return Ok(None);
    }
    let open = |info| Endpoint::open(info, network.ranks as usize);
    let chosen = || provider::choose(network, me, any).or_else(|cause| if any { Err(cause) } else { Ok(None) });
    let Some(mut endpoint) = without_signals(|| chosen()?.map(open).transpose())? else { return Ok(None) };
    let provider = endpoint.info.provider().to_owned();
    let own = [provider.as_bytes(), b"\0", &endpoint.name()?].concat();
    let mut wire = Ofi {
        unposted: endpoint.receive_slots().collect(),
        endpoint,
        me,
        secret: Secret::new(network.secret),
        channels: (0..network.ranks).map(|_| None).collect(),
        destinations: HashMap::default(),
        readable: Vec::new(),
        stalled: Vec::new(),
        refused: false,
        completions: Vec::new(),
    };
    wire.post_receives()?;
    Ok(Some((wire, OfiDialer { own: own.clone(), provider, learnt: Vec::new() }, own)))
}

impl Ofi {
    fn prove(&self, from: Peer, to: Peer) -> Proof {
        self.secret.prove(&[&b"ofi"[..], &from.0.to_le_bytes(), &to.0.to_le_bytes()].concat())
    }

    fn channel(&mut self, peer: Peer) -> &mut Channel {
        if self.channels[peer.index()].is_none() {
            let (own_proof, peer_proof) = (self.prove(self.me, peer), self.prove(peer, self.me));
            self.channels[peer.index()] = Some(Box::new(Channel { own_proof, peer_proof, ..Channel::default() }));
        }
        self.channels[peer.index()].as_mut().expect("it has just been made")
    }

    fn post_receives(&mut self) -> io::Result<()> {
        while let Some(&slot) = self.unposted.last()
            && self.endpoint.receive(slot)?
        {
            self.unposted.pop();
        }
        Ok(())
    }

    /// Sends one message with the first bytes of `parts`, and returns how many; `None` if there is no room.
    fn send(&mut self, peer: Peer, parts: &[IoSlice<'_>]) -> io::Result<Option<usize>> {
        let (from, channel) = (self.me.0, self.channel(peer));
        let (stamp, has_room) =
            (Stamp { from, number: channel.sent, proof: channel.own_proof }, channel.in_flight < WINDOW);
        let address = channel.address.expect("the peer has been adopted");
        if has_room && let Some(slot) = self.endpoint.next_slot()? {
            let (head, mut body) = self.endpoint.bytes(slot).split_at_mut(STAMP);
            head.copy_from_slice(bytemuck::bytes_of(&stamp));
            let len = body.write_vectored(parts)?;
            if self.endpoint.send(STAMP + len, address)? {
                self.destinations.insert(slot.0, peer);
                let channel = self.channel(peer);
                (channel.sent, channel.in_flight, channel.greeted) =
                    (channel.sent.wrapping_add(1), channel.in_flight + 1, true);
                return Ok(Some(len));
            }
            self.refused = true;
        }
        if !self.stalled.contains(&peer) {
            self.stalled.push(peer);
        }
        Ok(None)
    }

    fn greet(&mut self, peer: Peer) -> io::Result<()> {
        if self.channel(peer).greeted { Ok(()) } else { self.send(peer, &[]).map(drop) }
    }

    /// Files a message under its sender. `None` if it is from no rank of this job.
    fn file(&mut self, slot: Slot, len: usize) -> Option<()> {
        let stamp: Stamp = bytemuck::pod_read_unaligned(self.endpoint.bytes(slot).get(..len)?.get(..STAMP)?);
        let peer = Some(Peer(stamp.from)).filter(|&peer| peer != self.me)?;
        let proof = self
            .channels
            .get(peer.index())?
            .as_ref()
            .map_or_else(|| self.prove(peer, self.me), |known| known.peer_proof);
        let slots = self.endpoint.receive_slots().count();
        let channel = matches(&proof, &stamp.proof).then(|| self.channel(peer))?;
        let place = Some(stamp.number.wrapping_sub(channel.read) as usize).filter(|&place| place < slots)?;
        channel.arrived.resize(channel.arrived.len().max(place + 1), None);
        channel.arrived[place].is_none().then(|| channel.arrived[place] = Some((slot, STAMP..len)))?;
        channel.met = true;
        if place == 0 && !self.readable.contains(&peer) {
            self.readable.push(peer);
        }
        Some(())
    }

    fn on_completion(&mut self, Completion { slot, outcome }: Completion, events: &mut Vec<Event>) {
        match (slot, outcome) {
            (Some(slot), outcome) if slot.is_for_sending() => {
                let peer = self.destinations[&slot.0];
                self.channel(peer).in_flight -= 1;
                events.extend(outcome.err().map(|cause| Event::Broken(peer, cause)));
            }
            // A receive that failed may have been a stranger's. If it was a rank's, that rank hears of it too.
            (Some(slot), outcome) => {
                if outcome.ok().and_then(|len| self.file(slot, len)).is_none() {
                    self.unposted.push(slot);
                }
            }
            (None, outcome) => events.extend(outcome.err().map(Event::Failed)),
        }
    }
}

impl Wire for Ofi {
    fn write(&mut self, peer: Peer, parts: &[IoSlice<'_>]) -> io::Result<usize> {
        let (mut parts, mut written) = (smallvec::SmallVec::<_, 3>::from(parts), 0);
        let mut rest = &mut parts[..];
        while !rest.is_empty()
            && let Some(len) = self.send(peer, rest)?
        {
            IoSlice::advance_slices(&mut rest, len);
            written += len;
        }
        Ok(written)
    }

    fn read(&mut self, peer: Peer, mut parts: &mut [IoSliceMut<'_>]) -> io::Result<usize> {
        let Some(channel) = &mut self.channels[peer.index()] else { return Ok(0) };
        let mut total = 0;
        while let Some(Some((slot, unread))) = channel.arrived.front_mut() {
            let len = (&self.endpoint.bytes(*slot)[unread.clone()]).read_vectored(parts)?;
            IoSliceMut::advance_slices(&mut parts, len);
            (total, unread.start) = (total + len, unread.start + len);
            if unread.start < unread.end {
                return Ok(total);
            }
            self.unposted.push(*slot);
            channel.arrived.pop_front();
            channel.read = channel.read.wrapping_add(1);
        }
        self.readable.retain(|&other| other != peer);
        Ok(total)
    }

    fn poll(&mut self, events: &mut Vec<Event>) {
        events.extend(self.post_receives().err().map(Event::Failed));
        let mut completions = std::mem::take(&mut self.completions);
        self.endpoint.complete(&mut completions);
        completions.drain(..).for_each(|completion| self.on_completion(completion, events));
        (self.completions, self.refused) = (completions, false);
        for peer in std::mem::take(&mut self.stalled) {
            events.push(self.greet(peer).map_or_else(|cause| Event::Broken(peer, cause), |()| Event::Writable(peer)));
        }
        events.extend(self.readable.iter().copied().map(Event::Readable));
    }

    fn rest(&mut self) -> Rest {
        // A failure to post shows again at the next poll.
        let has_receives = self.post_receives().is_ok() && self.unposted.is_empty();
        let descriptor = self.endpoint.descriptor;
        let limit = match () {
            _ if !self.readable.is_empty() || descriptor.is_some() && !self.endpoint.may_wait() => Duration::ZERO,
            _ if self.refused || !has_receives || descriptor.is_none() && self.is_busy() => RETRY,
            _ if descriptor.is_none() || self.is_busy() => DOZE,
            _ => SLEEP,
        };
        Rest { descriptor, second: None, limit: Some(limit) }
    }

    fn is_busy(&self) -> bool {
        self.endpoint.is_sending() || !self.stalled.is_empty()
    }

    fn can_read_unpolled(&self) -> bool {
        false
    }

    fn has_met(&self, peer: Peer) -> bool {
        self.channels[peer.index()].as_ref().is_some_and(|channel| channel.met)
    }

    /// Only the provider can tell a dead host from a stopped rank, and it does so by failing a send.
    fn find_silent(&mut self) -> Option<Peer> {
        None
    }

    fn forget(&mut self, peer: Peer) {
        self.readable.retain(|&other| other != peer);
        self.stalled.retain(|&other| other != peer);
    }
}

impl Dialer for OfiDialer {
    type Wire = Beside<Ofi>;
    type Connection = Vec<u8>;

    fn dial(&mut self, peer: Peer, card: &[u8]) -> Result<(), Failure> {
        let name_at = self.provider.len() + 1;
        if card.len() != self.own.len() || card[..name_at] != self.own[..name_at] {
            let advice = "set FI_PROVIDER and DUNLIN_INTERFACE, or DUNLIN_TRANSPORT=tcp";
            let cause = format!("it does not have an address like this rank's from {}; {advice}", self.provider);
            return Err(Failure::Unreachable(peer, cause));
        }
        self.learnt.push((peer, card[name_at..].into()));
        Ok(())
    }

    fn advance(&mut self) -> Result<Vec<(Peer, Vec<u8>)>, Failure> {
        Ok(std::mem::take(&mut self.learnt))
    }

    fn rest(&self) -> (Option<BorrowedFd<'_>>, Option<Duration>) {
        (None, None)
    }

    fn adopt(Beside { own: wire, .. }: &mut Beside<Ofi>, peer: Peer, name: Vec<u8>) -> io::Result<()> {
        // SAFETY: `dial` has checked the provider and the length.
        wire.channel(peer).address = Some(unsafe { wire.endpoint.insert(&name)? });
        wire.greet(peer)
    }
}
