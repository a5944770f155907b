//! The library's one thread. It makes connections, watches for dead links, and does the streams' work while the rank
//! is away from MPI. It knows nothing of the engine.
//!
//! While the rank polls, the helper sleeps; waiting on the sockets too would wake it for each message.

use super::watch::TICK;
use super::wire::{Dialer, Failure, Rest, Wire};
use super::{Directory, Shared, lock};
use crate::Peer;
use crate::os::net::{Timer, wait_readable};
use std::os::fd::{AsFd, AsRawFd};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

/// The most that is read on behalf of an absent rank.
const HOARD: usize = 64 << 20;

pub struct Helper<D: Dialer> {
    pub shared: Arc<Shared<D::Wire>>,
    pub dialer: D,
    pub timer: Arc<Timer>,
    pub directory: Arc<dyn Directory>,
    /// The first byte of every rank's card.
    pub medium: u8,
    pub patience: Duration,
}

/// What the helper knows of the rank's attendance.
#[derive(Default)]
struct Cover {
    /// The bytes that have been read for it since it had polled this often.
    hoarded: usize,
    polls: u64,
    /// Set while the helper stands in.
    rest: Option<Rest>,
}

impl<D: Dialer> Helper<D> {
    pub fn run(mut self) {
        let Err(failure) = self.serve() else { return };
        let name = |peer: Peer| format!("rank {} on host {}", peer.0, self.directory.host_of(peer));
        self.directory.fail(&match failure {
            Failure::Unreachable(peer, cause) => format!("cannot connect to {}: {cause}", name(peer)),
            Failure::Lost(peer, cause) => format!("lost the link to {}: {cause}", name(peer)),
            Failure::Local(cause) => format!("cannot use the network: {cause}"),
        });
    }

    fn serve(&mut self) -> Result<(), Failure> {
        let (mut cover, mut next_check) = (Cover::default(), Instant::now());
        while !self.shared.stopping.load(Ordering::Acquire) {
            let ((dialing, dial_limit), rest) = (self.dialer.rest(), cover.rest.unwrap_or_default());
            let limit = [dial_limit, rest.limit, Some(next_check.saturating_duration_since(Instant::now()))];
            let descriptors = [Some(self.timer.as_fd()), dialing].map(|it| it.map(|it| it.as_raw_fd()));
            let watched = [descriptors[0], descriptors[1], rest.descriptor, rest.second];
            let [ticked, called, ..] = wait_readable(watched, limit.into_iter().flatten().min());
            let dials = if ticked || cover.rest.is_some() { self.look_in(&mut cover, ticked) } else { Vec::new() };
            if called || dial_limit.is_some() || !dials.is_empty() {
                self.connect(dials)?;
            }
            if Instant::now() >= next_check {
                self.check_links()?;
                next_check = Instant::now() + self.patience / 10;
            }
        }
        Ok(())
    }

    /// Does what the rank has left undone, and returns the peers that it wants dialled.
    fn look_in(&self, cover: &mut Cover, ticked: bool) -> Vec<Peer> {
        cover.rest = None;
        let Ok(mut hub) = self.shared.hub.try_lock() else {
            self.timer.set(TICK);
            return Vec::new();
        };
        let away = hub.watch.look(ticked);
        hub.flush_left_batches();
        if std::mem::replace(&mut cover.polls, hub.watch.polls) != hub.watch.polls {
            cover.hoarded = 0;
        }
        // A sleeping rank waits on the wire itself, and sets the timer when it wakes.
        if hub.has_work() && !self.shared.sleeper.is_asleep() {
            if away && cover.hoarded < HOARD {
                cover.hoarded += hub.work();
                cover.rest = hub.has_work().then(|| hub.wire.rest());
            } else {
                hub.watch.set();
            }
        }
        self.shared.sleeper.wake(hub.has_arrivals());
        std::mem::take(&mut hub.dials)
    }

    fn connect(&mut self, dials: Vec<Peer>) -> Result<(), Failure> {
        for peer in dials {
            let card = self.directory.card_of(peer).map_err(|cause| Failure::Unreachable(peer, cause))?;
            let other = "it uses another network than this rank; set DUNLIN_TRANSPORT=tcp for the whole job";
            let address = card.strip_prefix(&[self.medium]).ok_or_else(|| Failure::Unreachable(peer, other.into()))?;
            self.dialer.dial(peer, address)?;
        }
        for (peer, connection) in self.dialer.advance()? {
            let mut hub = lock(&self.shared.hub);
            D::adopt(&mut hub.wire, peer, connection).map_err(|cause| Failure::Unreachable(peer, cause.to_string()))?;
            hub.open(peer);
            // A rank that sleeps has to look at the wire afresh.
            self.shared.sleeper.wake(true);
        }
        Ok(())
    }

    fn check_links(&self) -> Result<(), Failure> {
        let mut hub = lock(&self.shared.hub);
        if let Some(peer) = hub.wire.find_silent() {
            if hub.is_guest(peer) {
                hub.hang_up(peer);
                return Ok(());
            }
            let seconds = self.patience.as_secs();
            return Err(Failure::Lost(peer, format!("the host has not answered for {seconds} seconds")));
        }
        // Most often the peer has died, and the launcher is about to say why.
        hub.failure.take_if(|(_, when)| when.elapsed() > self.patience / 5).map_or(Ok(()), |(failure, _)| Err(failure))
    }
}
