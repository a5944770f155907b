//! The part of the table of peers that follows the job's ranks.

use super::identity::{Identity, Process};
use crate::protocol::Link;
use crate::{Engine, Peer, Result, error, group, progress};
use hashbrown::HashMap;
use std::cell::OnceCell;
use std::collections::VecDeque;
use std::rc::{Rc, Weak};
use std::time::Instant;

/// Places that are tried for a new guest before the table grows. A group that the program keeps holds on to one.
const TRIES: usize = 4;

/// Keeps a guest's link. A communicator has one for each guest in it, and so does a meeting.
pub type Tie = Rc<Peer>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Unlinked,
    /// This process is calling at its door.
    Called,
    Linked,
    /// It has been told that this process has no tie to it.
    Idle,
    /// It has been asked to forget that, and has not answered.
    Resuming,
    /// Neither side has a tie.
    Closing,
}

pub struct Guest {
    pub identity: Identity,
    pub tie: Tie,
    pub state: State,
    /// It has said that it has no tie to this process.
    pub is_idle: bool,
    in_spare: bool,
}

impl Guest {
    pub fn is_tied(&self) -> bool {
        Rc::strong_count(&self.tie) > 1
    }
}

#[derive(Default)]
pub struct Guests {
    pub me: OnceCell<Identity>,
    /// Ranks of this job that have met other jobs together with this one.
    pub kin: HashMap<Peer, Identity>,
    pub all: Vec<Guest>,
    peers: HashMap<Process, Peer>,
    /// Those whose links have ended, oldest first.
    spare: VecDeque<Peer>,
    /// How many have a link, and how many of those are on this host.
    pub linked: usize,
    neighbours: usize,
    pub closing: Vec<Peer>,
    /// Those that had hung up at the last check, although this process had a tie to them.
    pub lost: Vec<Peer>,
    pub checked_at: Option<Instant>,
}

impl Engine {
    pub(super) fn guest(&self, peer: Peer) -> &Guest {
        &self.outside.guests.all[peer.index() - self.job.size() as usize]
    }

    pub(super) fn guest_mut(&mut self, peer: Peer) -> &mut Guest {
        &mut self.outside.guests.all[peer.index() - self.job.size() as usize]
    }

    /// What a communicator of these members has to tie.
    pub(crate) fn guests_among(&self, members: impl Iterator<Item = Peer>) -> Box<[Weak<Peer>]> {
        if self.outside.guests.all.is_empty() {
            return Box::default();
        }
        members.filter(|&peer| self.is_guest(peer)).map(|peer| Rc::downgrade(&self.guest(peer).tie)).collect()
    }

    /// Whether messages can be sent to `peer`.
    pub(super) fn is_connected(&self, peer: Peer) -> bool {
        !self.is_guest(peer) || self.guest(peer).state == State::Linked
    }

    pub(crate) fn check_connected(&self, peers: impl IntoIterator<Item = Peer>) -> Result<()> {
        let connected = peers.into_iter().all(|peer| self.is_connected(peer));
        connected.ok_or_else(|| error!(Group, "the group has a process of another job that is no longer connected"))
    }

    /// `None` for a process of another job that has no place in the table.
    pub(super) fn peer_of(&self, process: Process) -> Option<Peer> {
        if process.0 == self.job.id() {
            Some(Peer(process.1))
        } else {
            self.outside.guests.peers.get(&process).copied()
        }
    }

    /// Finds a process of another job in the table, or gives it a place there.
    pub(super) fn tie(&mut self, identity: Identity) -> Tie {
        let peer = self.peer_of(identity.process()).unwrap_or_else(|| {
            let peer = self.reuse_place().unwrap_or_else(|| self.add_place(identity));
            self.guest_mut(peer).identity = identity;
            self.outside.guests.peers.insert(identity.process(), peer);
            peer
        });
        self.guest(peer).tie.clone()
    }

    fn reuse_place(&mut self) -> Option<Peer> {
        for _ in 0..TRIES {
            let peer = self.outside.guests.spare.pop_front()?;
            let guest = self.guest_mut(peer);
            if guest.state != State::Unlinked {
                guest.in_spare = false;
            } else if guest.is_tied() || group::has_guest(peer) {
                self.outside.guests.spare.push_back(peer);
            } else {
                guest.in_spare = false;
                let process = guest.identity.process();
                return self.outside.guests.peers.remove(&process);
            }
        }
        None
    }

    fn add_place(&mut self, identity: Identity) -> Peer {
        group::note_job_size(self.job.size());
        let peer = Peer(self.links.len() as u32);
        self.links.push(Link::default());
        self.transport.grow(self.links.len());
        let guest = Guest { identity, tie: Rc::new(peer), state: State::Unlinked, is_idle: false, in_spare: false };
        self.outside.guests.all.push(guest);
        peer
    }

    /// Notes that the transport has a link to `peer`.
    pub(super) fn note_link(&mut self, peer: Peer) {
        self.guest_mut(peer).state = State::Linked;
        self.count_link(peer, 1);
    }

    /// Ends a guest's link. No frame may be in use.
    pub(super) fn dismiss(&mut self, peer: Peer) {
        self.transport.dismiss(peer);
        self.forget_traffic(peer);
        let guest = self.guest_mut(peer);
        (guest.state, guest.is_idle) = (State::Unlinked, false);
        if !std::mem::replace(&mut guest.in_spare, true) {
            self.outside.guests.spare.push_back(peer);
        }
        self.outside.guests.lost.retain(|&other| other != peer);
        self.count_link(peer, -1);
    }

    /// Guests on this host compete for its processors, which changes how to wait.
    fn count_link(&mut self, peer: Peer, change: isize) {
        let me = self.own_identity();
        let is_neighbour = self.guest(peer).identity.place == me.place;
        let guests = &mut self.outside.guests;
        guests.linked = guests.linked.strict_add_signed(change);
        guests.neighbours = guests.neighbours.strict_add_signed(if is_neighbour { change } else { 0 });
        let ranks = self.job.local_ranks().len() + guests.neighbours;
        self.crowded = self.job.local_ranks_per_core() > 1 || guests.neighbours > 0 && ranks > me.processors as usize;
        self.spins = progress::spins(&self.transport);
        self.events += 1;
    }
}
