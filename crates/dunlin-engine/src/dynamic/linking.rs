//! Linking this process to each of some others. Of each pair, the lower opens a door and the higher calls at it.

use super::guests::{State, Tie};
use super::identity::Identity;
use super::waiting::Watched;
use crate::engine::network;
use crate::{Engine, Mpi, Peer, Result};
use dunlin_job::protocol::Link;
use dunlin_job::socket;
use dunlin_transport::{Call, Door, DoorAddress, Network};
use std::io;
use std::os::fd::{AsFd, OwnedFd};

/// Calls that are under way at once.
const MAX_CALLS: usize = 32;
/// A door with many callers turns away those that are slow to greet.
const TRIES: u32 = 4;

/// A door's address as text that ends in zeros. It is all zeros for a process that expects no caller.
pub type Card = [u8; 256];

/// A call that starts again if it fails.
pub struct Dialing {
    door: DoorAddress,
    near: bool,
    call: Option<Call>,
    failures: u32,
}

impl Dialing {
    pub fn new(door: DoorAddress, near: bool) -> Self {
        Self { door, near, call: None, failures: 0 }
    }

    pub fn advance(&mut self, engine: &Engine, watched: &mut Watched) -> io::Result<Option<OwnedFd>> {
        loop {
            match self.try_advance(engine, watched) {
                Err(_) if self.failures + 1 < TRIES => (self.call, self.failures) = (None, self.failures + 1),
                outcome => return outcome,
            }
        }
    }

    fn try_advance(&mut self, engine: &Engine, watched: &mut Watched) -> io::Result<Option<OwnedFd>> {
        let call = match &mut self.call {
            Some(call) => call,
            none => none.insert(Call::start(&self.door, (!self.near).then(|| engine.network(false)).as_ref())?),
        };
        call.advance().inspect(|_| watched.add(&*call))
    }
}

/// The links that one meeting is making.
#[derive(Default)]
struct Linking {
    door: Option<Door>,
    /// Those who have been let in, and as much of each one's identity as has come.
    callers: Vec<(OwnedFd, Identity, usize)>,
    calls: Vec<(Peer, Dialing)>,
    /// Guests on this host whose invitations are awaited, each with the ring that this process will write.
    invited: Vec<(Peer, Link, OwnedFd)>,
}

impl Linking {
    fn advance(&mut self, engine: &mut Engine, watched: &mut Watched) -> io::Result<()> {
        if let Some(door) = &mut self.door {
            self.callers.extend(door.accept()?.map(|socket| (socket, bytemuck::Zeroable::zeroed(), 0)));
            watched.add(door);
        }
        for (socket, mut identity, read) in std::mem::take(&mut self.callers) {
            let mut room = &mut bytemuck::bytes_of_mut(&mut identity)[read..];
            if socket::fill(socket.as_fd(), &mut room)? {
                let peer = engine.peer_of(identity.process()).filter(|&peer| !engine.is_connected(peer));
                self.begin(engine, peer.ok_or_else(|| io::Error::other("a process called unasked"))?, socket)?;
            } else {
                let read = size_of::<Identity>() - room.len();
                watched.add(&socket);
                self.callers.push((socket, identity, read));
            }
        }
        // From the back, so that finished calls make room for those before them.
        let (mut index, mut under_way) = (self.calls.len(), 0);
        while index > 0 && under_way < MAX_CALLS {
            index -= 1;
            let Some(socket) = self.calls[index].1.advance(engine, watched)? else {
                under_way += 1;
                continue;
            };
            socket::send_all(socket.as_fd(), bytemuck::bytes_of(&engine.own_identity()))?;
            let (peer, _) = self.calls.remove(index);
            self.begin(engine, peer, socket)?;
        }
        for (peer, link, ring) in std::mem::take(&mut self.invited) {
            match link.try_receive() {
                Err(cause) if cause.kind() == io::ErrorKind::WouldBlock => {
                    watched.add(&link);
                    self.invited.push((peer, link, ring));
                }
                received => {
                    let (invitation, files) = received?.ok_or_else(|| io::Error::other("one of them has ended"))?;
                    let [memory, theirs] = &files[..] else {
                        return Err(io::Error::other("this rank has too many open files; raise `ulimit -n`"));
                    };
                    let theirs = [memory.as_fd(), theirs.as_fd()];
                    engine.transport.admit_near(peer, invitation, ring.as_fd(), theirs, link.into())?;
                    engine.note_link(peer);
                }
            }
        }
        Ok(())
    }

    /// Goes on with a connection whose ends know each other.
    fn begin(&mut self, engine: &mut Engine, peer: Peer, socket: OwnedFd) -> io::Result<()> {
        if engine.own_identity().shares_memory_with(&engine.guest(peer).identity) {
            let ((invitation, ring), link) = (engine.transport.invite(peer)?, Link::from(socket));
            link.send(&invitation, &[engine.job.memory(), ring.as_fd()])?;
            self.invited.push((peer, link, ring));
        } else {
            engine.transport.admit_far(peer, socket, &network::describe(engine.job, &engine.outside.settings))?;
            engine.note_link(peer);
        }
        Ok(())
    }
}

impl Engine {
    /// With `one_host`, a door listens only on the loopback interface.
    pub(super) fn network(&self, one_host: bool) -> Network<'_> {
        Network { one_host, ..network::describe(self.job, &self.outside.settings) }
    }

    /// A door for those of these guests that will call, if any will. It is on the network only if one needs that.
    fn door_for(&self, ties: &[Tie]) -> io::Result<Option<Door>> {
        let me = self.own_identity();
        let unlinked = ties.iter().filter(|tie| !self.is_connected(***tie)).map(|tie| self.guest(**tie).identity);
        let callers = unlinked.filter(|guest| guest.process() > me.process());
        let far = callers.clone().filter(|guest| !me.shares_memory_with(guest));
        let network = far.clone().next().map(|_| self.network(far.clone().all(|guest| guest.place == me.place)));
        callers.clone().next().map(|_| Door::open(me.place, network.as_ref())).transpose()
    }
}

impl Mpi {
    /// Links this process to those of `others` that are of other jobs, each of which does likewise. `trade` gives
    /// their cards for this one's. The caller unties what `ties` then holds, even after an error.
    pub(super) fn link_to(
        &mut self,
        others: &[Identity],
        ties: &mut Vec<Tie>,
        trade: impl FnOnce(&mut Self, Card) -> Result<Vec<Card>>,
    ) -> Result<()> {
        let (me, first) = (self.own_identity(), ties.len());
        ties.extend(others.iter().filter(|other| other.job != me.job).map(|&other| self.tie(other)));
        let ties = &ties[first..];
        self.resume(ties);
        // Neither group can go on without this process, and it has no way to tell them all.
        let fail = |engine: &Engine, cause| -> ! {
            engine.give_up(&format!("cannot connect to the processes of another job: {cause}"))
        };
        let mut linking =
            Linking { door: self.door_for(ties).unwrap_or_else(|it| fail(self, it)), ..Linking::default() };
        let mut card = [0; _];
        if let Some(address) = linking.door.as_ref().map(|door| door.address.to_string()) {
            card[..address.len()].copy_from_slice(address.as_bytes());
        }
        let cards = others.iter().zip(trade(self, card)?).filter(|(other, _)| other.job != me.job);
        for ((other, card), tie) in cards.zip(ties) {
            // Another thread's meeting may already be calling the same process.
            if other.process() < me.process() && self.guest(**tie).state == State::Unlinked {
                let door = DoorAddress::parse(String::from_utf8_lossy(&card).trim_end_matches('\0'));
                let door = door.unwrap_or_else(|| fail(self, io::Error::other("one of them has no door")));
                self.guest_mut(**tie).state = State::Called;
                linking.calls.push((**tie, Dialing::new(door, me.shares_memory_with(other))));
            }
        }
        let linked = self.await_sockets(Some(self.outside.settings.connect_timeout), |engine, watched| {
            linking.advance(engine, watched)?;
            Ok(ties.iter().all(|tie| engine.is_connected(**tie)).then_some(()))
        });
        linked.map_err(|cause| fail(self, cause))
    }
}
