//! Frames to and from ranks on other nodes.
//!
//! A [`wire`] gives a stream of bytes to each peer. All else is shared by TCP and libfabric: the [`hub`] batches frames
//! and serves loans, and the [`helper`] thread does so while the rank computes.

mod beside;
mod burst;
mod frame;
mod helper;
mod hub;
mod inflow;
mod interfaces;
mod ofi;
mod outflow;
mod secret;
mod tcp;
mod watch;
mod wire;

pub use inflow::{Arrived, Fetch, Landing};
pub use outflow::Loan;
pub use tcp::door::{Call, Door, DoorAddress};

use crate::os::net::{Timer, spawn_without_signals, wait_readable};
use crate::shm::Sleeper;
use crate::{Header, Peer};
use beside::{Beside, NoDialer};
use helper::Helper;
use hub::Hub;
use std::io;
use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};
use watch::Watch;
use wire::{Dialer, Wire};

/// What carries frames between nodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Medium {
    Tcp = 1,
    Ofi = 2,
}

/// What the network needs of the job. The helper thread calls it.
pub trait Directory: Send + Sync {
    /// Makes this rank's card known to the others.
    fn publish(&self, card: &[u8]) -> Result<(), String>;
    /// Waits for a peer's card.
    fn card_of(&self, peer: Peer) -> Result<Vec<u8>, String>;
    fn host_of(&self, peer: Peer) -> String;
    /// Ends the job.
    fn fail(&self, message: &str);
}

/// What the transport needs to know to reach ranks that share no memory with this one.
pub struct Network<'a> {
    /// `None` means libfabric where there is hardware for it, and otherwise TCP.
    pub medium: Option<Medium>,
    /// In the whole job.
    pub ranks: u32,
    pub secret: &'a [u8; 32],
    /// The names or subnets of the interfaces that may be used; if there are none, any.
    pub interfaces: &'a [String],
    pub ports: Option<RangeInclusive<u16>>,
    /// All ranks are on this host, so no other needs to reach it.
    pub one_host: bool,
    /// How long a host may stay silent.
    pub patience: Duration,
    pub directory: Arc<dyn Directory>,
}

pub struct Shared<W: ?Sized> {
    sleeper: Sleeper,
    stopping: AtomicBool,
    hub: Mutex<Hub<W>>,
}

fn lock<T: ?Sized>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The rank's hold on its network.
pub struct Net {
    shared: Arc<Shared<dyn Wire>>,
    helper: Option<JoinHandle<()>>,
    pub medium: Medium,
}

impl Net {
    pub fn start(network: &Network<'_>, me: Peer, sleeper: Sleeper) -> io::Result<Self> {
        let fabric = match network.medium {
            Some(Medium::Tcp) => None,
            medium => ofi::open(network, me, medium.is_some())?,
        };
        let publish = |medium: Medium, address: Vec<u8>| {
            network.directory.publish(&[&[medium as u8], &address[..]].concat()).map_err(io::Error::other)
        };
        if let Some((wire, dialer, address)) = fabric {
            publish(Medium::Ofi, address)?;
            return Self::over(
                Medium::Ofi,
                Beside::new(wire, network.ranks, network.patience),
                dialer,
                network,
                sleeper,
            );
        }
        let (wire, dialer, address) = tcp::open(network, me)?;
        publish(Medium::Tcp, address)?;
        Self::over(Medium::Tcp, wire, dialer, network, sleeper)
    }

    /// A network that has only the connections that it is given.
    pub fn for_guests(network: &Network<'_>, sleeper: Sleeper) -> io::Result<Self> {
        Self::over(Medium::Tcp, tcp::Tcp::new(network.patience)?, NoDialer, network, sleeper)
    }

    fn over<D: Dialer>(
        medium: Medium,
        wire: D::Wire,
        dialer: D,
        network: &Network<'_>,
        sleeper: Sleeper,
    ) -> io::Result<Self> {
        let timer = Arc::new(Timer::new()?);
        let hub = Mutex::new(Hub::new(wire, network.ranks as usize, Watch::new(timer.clone())));
        let shared = Arc::new(Shared { sleeper, stopping: AtomicBool::new(false), hub });
        let helper = Helper {
            shared: shared.clone(),
            dialer,
            timer,
            directory: network.directory.clone(),
            medium: medium as u8,
            patience: network.patience,
        };
        Ok(Self { shared, helper: Some(spawn_without_signals("dunlin-network", || helper.run())?), medium })
    }

    #[inline]
    pub fn hub(&self) -> MutexGuard<'_, Hub<dyn Wire + 'static>> {
        lock(&self.shared.hub)
    }

    /// Returns the bytes that now wait for the peer, and its pressure.
    pub fn send(&self, peer: Peer, header: Header, payload: &[u8], urgent: bool) -> (usize, u32) {
        let mut hub = self.hub();
        hub.send(peer, header, payload, urgent);
        if hub.listen_if_due(peer) {
            self.shared.sleeper.wake(hub.has_arrivals());
        }
        (hub.backlog(peer), hub.stream(peer).pressure)
    }

    /// Sleeps until the network has something, the bell rings, or `limit` passes.
    pub fn sleep(&self, limit: Option<Duration>) {
        let (mut hub, bell) = (self.hub(), &self.shared.sleeper.bell);
        hub.flush_batches();
        if hub.has_arrivals() {
            return;
        }
        let rest = hub.wire.rest();
        drop(hub);
        let limit = rest.limit.into_iter().chain(limit).min();
        if let [true, ..] = wait_readable([Some(bell.descriptor()), rest.descriptor, rest.second], limit) {
            bell.silence();
        }
    }

    /// Works the streams, and keeps what arrives, until `done`.
    fn work_until(&self, mut done: impl FnMut(&Hub<dyn Wire>) -> bool) {
        // The helper's connections bring no event.
        const LOOK_AGAIN: Duration = Duration::from_micros(500);
        loop {
            let mut hub = self.hub();
            hub.work();
            if done(&hub) {
                return;
            }
            let rest = hub.wire.rest();
            drop(hub);
            wait_readable([rest.descriptor], Some(rest.limit.map_or(LOOK_AGAIN, |limit| limit.min(LOOK_AGAIN))));
        }
    }

    pub fn finish_connecting(&self) {
        self.work_until(Hub::has_met_all);
    }

    pub fn take_leave(&self, mutual: bool) {
        self.leave_when(|hub| hub.has_taken_leave(mutual));
    }

    pub fn close(&self) {
        self.leave_when(Hub::is_finished);
    }

    fn leave_when(&self, done: impl FnMut(&Hub<dyn Wire>) -> bool) {
        // A peer that has all it needs may be gone before the wire hears that the last bytes reached it.
        const LAST_SENDS: Duration = Duration::from_secs(1);
        self.hub().set_closing(true);
        self.work_until(done);
        let finished = Instant::now();
        self.work_until(|hub| !hub.wire.is_busy() || finished.elapsed() > LAST_SENDS);
    }
}

impl Drop for Net {
    fn drop(&mut self) {
        self.shared.stopping.store(true, Ordering::Release);
        self.hub().watch.restart(Duration::ZERO);
        self.helper.take().map(JoinHandle::join);
    }
}

#[cfg(all(test, not(loom)))]
mod tests;
