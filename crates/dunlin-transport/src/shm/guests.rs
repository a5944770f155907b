//! Links to processes of other jobs, which come and go. They follow the job's ranks in the table of peers.
//!
//! On one host each side maps the other's control block and pool, makes the ring that it writes, and gives the other a
//! seat at its doorbell. Frames then move exactly as they do within a job. Otherwise the link is a TCP stream.

use super::remote::Remote;
use super::ring::{Reader, Writer};
use super::segment::{LINE, MAX_RANKS, Ring, Seat, Shape};
use super::{Link, POOLED_FROM, Transport};
use crate::atomic::{AtomicU64, Ordering};
use crate::net::Net;
use crate::os::net::Poller;
use crate::os::{self, Mapping};
use crate::{Network, Peer};
use foldhash::HashMap;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::Duration;

/// How long a rank with guests sleeps, since the end of one wakes nobody.
pub const GUEST_CHECK: Duration = Duration::from_millis(100);

/// What one side tells the other: the ranks in its node's memory, its seat there, and the seat that it gives.
pub type Invitation = [u16; 3];

/// What a link on one host rests on.
struct Near {
    /// It closes when the guest ends.
    socket: OwnedFd,
    _memory: [Mapping; 4],
}

#[derive(Default)]
pub(super) struct Guests {
    near: HashMap<Peer, Near>,
    far: usize,
    sockets: Option<Poller>,
    free_seats: Vec<Seat>,
}

impl Guests {
    pub(super) fn any(&self) -> bool {
        self.far > 0 || !self.near.is_empty()
    }
}

/// The lines come first, and then the tail.
fn ring_in(memory: &Mapping, bytes: usize) -> Ring {
    Ring::over(std::ptr::slice_from_raw_parts_mut(memory.at(0).cast(), bytes / LINE), memory.at(bytes).cast())
}

impl Transport {
    /// A link that has no frames and takes none.
    fn vacant_link(&self) -> Link {
        #[repr(C, align(64))]
        struct Zeros([std::sync::atomic::AtomicU64; LINE / 8]);
        static ZEROS: Zeros = Zeros([const { std::sync::atomic::AtomicU64::new(0) }; LINE / 8]);
        let start = ZEROS.0.as_ptr();
        let ring =
            || Ring::over(std::ptr::slice_from_raw_parts_mut(start.cast_mut().cast(), 1), start.cast::<AtomicU64>());
        Link::new(Writer::new(ring()), Reader::new(ring()), self.own(), std::ptr::null(), Some(self.seat), self.seat)
    }

    /// Makes the table hold this many peers. The new ones have no link yet.
    pub fn grow(&mut self, peers: usize) {
        while self.links.len() < peers {
            self.links.push(self.vacant_link());
        }
    }

    /// The first half of a link on one host. The guest needs the invitation, the node's memory, and this file.
    pub fn invite(&mut self, peer: Peer) -> io::Result<(Invitation, OwnedFd)> {
        let ring = os::shared_file(self.segment.ring_bytes() + LINE)?;
        let seat = match self.guests.free_seats.pop() {
            Some(seat) => seat,
            None if self.seated.len() < MAX_RANKS => {
                self.seated.push(self.me);
                Seat(self.seated.len() as u16 - 1)
            }
            None => return Err(io::Error::other(format!("at most {MAX_RANKS} processes of a host can be connected"))),
        };
        self.links[peer.index()].seat = Some(seat);
        Ok(([self.segment.ranks as u16, self.seat.0, seat.0], ring))
    }

    /// The second half. `theirs` is the guest's node's memory and its file from [`Self::invite`].
    pub fn admit_near(
        &mut self,
        peer: Peer,
        [ranks, seat, given]: Invitation,
        ours: BorrowedFd<'_>,
        theirs: [BorrowedFd<'_>; 2],
        socket: OwnedFd,
    ) -> io::Result<()> {
        if seat >= ranks || usize::from(ranks.max(given.saturating_add(1))) > MAX_RANKS {
            return Err(io::Error::other("its invitation is garbled"));
        }
        let (shape, outgoing_bytes) = (Shape::new(ranks.into()), self.segment.ring_bytes());
        let control = Mapping::part(theirs[0], shape.control(Seat(seat)))?;
        let pool = Mapping::part(theirs[0], shape.pool(Seat(seat)))?;
        let incoming = Mapping::part(theirs[1], 0..shape.ring + LINE)?;
        let outgoing = Mapping::part(ours, 0..outgoing_bytes + LINE)?;
        match &mut self.guests.sockets {
            Some(sockets) => sockets,
            none => none.insert(Poller::new()?),
        }
        .add(socket.as_fd(), peer.0.into(), false)?;

        let (writer, reader) =
            (Writer::new(ring_in(&outgoing, outgoing_bytes)), Reader::new(ring_in(&incoming, shape.ring)));
        let link = &mut self.links[peer.index()];
        *link = Link::new(writer, reader, control.at(0).cast(), pool.at(0), link.seat, Seat(given));
        self.seated[link.seat.expect("it was invited").index()] = peer;
        self.guests.near.insert(peer, Near { socket, _memory: [control, pool, incoming, outgoing] });
        self.inline_limit = self.inline_limit.min(POOLED_FROM);
        // It may have rung before it had its seat.
        self.start_polling(peer);
        self.interrupt_sleep();
        Ok(())
    }

    /// Links a guest by a TCP connection from a door. A rank that has no network gets one that listens nowhere.
    pub fn admit_far(&mut self, peer: Peer, socket: OwnedFd, network: &Network<'_>) -> io::Result<()> {
        if self.remote.is_none() {
            let polls_often = self.seated.len() == 1 || !self.shares_fences;
            let remote = Remote::start(self.own(), polls_often, |sleeper| Net::for_guests(network, sleeper))?;
            self.remote = Some(Box::new(remote));
            self.own().notices.alarm.leave_futex();
        }
        let remote = self.remote.as_ref().expect("it has been started");
        remote.net.hub().admit(peer, socket.into())?;
        self.links[peer.index()] = remote.link();
        self.guests.far += 1;
        self.interrupt_sleep();
        Ok(())
    }

    /// Ends a guest's link. What was sent to it on this host stays readable there; what it sent is dropped.
    pub fn dismiss(&mut self, peer: Peer) {
        if self.is_remote(peer) {
            self.dismiss_far(peer);
            self.guests.far -= 1;
        }
        let vacant = self.vacant_link();
        let link = std::mem::replace(&mut self.links[peer.index()], vacant);
        self.polling.forget(peer, link.hot);
        self.pool.forget(peer);
        if let Some((near, seat)) = self.guests.near.remove(&peer).zip(link.seat) {
            self.guests.sockets.iter().for_each(|sockets| sockets.remove(near.socket.as_fd()));
            self.own().notices.hot[seat.word()].fetch_and(!seat.bit(), Ordering::Relaxed);
            self.seated[seat.index()] = self.me;
            self.guests.free_seats.push(seat);
        }
    }

    /// The guests that have ended their links, or have been lost, since the last call. Their frames may still wait.
    pub fn hung_up(&mut self) -> Vec<Peer> {
        let mut peers = self.remote.as_ref().map(|it| std::mem::take(&mut it.net.hub().hung_up)).unwrap_or_default();
        if let Some(sockets) = &mut self.guests.sockets {
            let near: Vec<_> = sockets.poll().map(|ready| Peer(ready.token as u32)).collect();
            near.iter().for_each(|peer| sockets.remove(self.guests.near[peer].socket.as_fd()));
            peers.extend(near);
        }
        peers
    }
}
