//! Sleeping until a peer changes something.

mod balance;

use super::Transport;
use super::guests::GUEST_CHECK;
use super::signal::{Alarm, WANTS_FRAME, WANTS_SPACE};
use crate::net::Net;
use crate::os::{self, bell::Bell};
use std::sync::atomic::AtomicU32;
use std::time::Duration;

/// A request to be woken. Its holder looks for work once more, and then sleeps or does not.
#[derive(Clone, Copy)]
pub struct Sleep {
    word: *const AtomicU32,
    value: u32,
    /// Where there is a network, the rank sleeps on that and on its bell.
    network: Option<*const Net>,
    limit: Option<Duration>,
}

impl Sleep {
    /// Returns once something may have changed since [`Transport::prepare_sleep`], or after `limit`.
    ///
    /// # Safety
    /// The transport outlives the call. It need not be borrowed, so that other threads can use it meanwhile.
    pub unsafe fn wait(self, limit: Duration) {
        let limit = Some(self.limit.map_or(limit, |own| own.min(limit)));
        match self.network {
            // SAFETY: the word lies in the transport's mapping.
            None => os::futex_wait(unsafe { &*self.word }, self.value, limit),
            // SAFETY: the network is the transport's, and is shared between threads only through its lock.
            Some(net) => unsafe { &*net }.sleep(limit),
        }
    }
}

impl Alarm {
    /// Wakes the rank if it `wants` that. Call it after the change and a fence.
    #[inline(always)]
    pub(super) fn wake(&self, wants: u32) {
        if self.claim(wants) {
            self.ring();
        }
    }

    /// Wakes a thread that sleeps on the word. One that fell asleep before the rank had a bell would not hear that.
    pub(super) fn leave_futex(&self) {
        // SAFETY: outside loom's tests, which never come here, an alarm is this atomic.
        os::futex_wake(unsafe { &*std::ptr::from_ref(self).cast() });
    }

    #[cold]
    fn ring(&self) {
        match self.bell() {
            None => self.leave_futex(),
            Some(number) => Bell::ring(number),
        }
    }
}

/// This rank's alarm, as its helper thread sees it. The network's lock orders their uses of it.
pub struct Sleeper {
    alarm: *const Alarm,
    pub bell: Bell,
}

// SAFETY: an alarm is an atomic.
unsafe impl Send for Sleeper {}
// SAFETY: as above.
unsafe impl Sync for Sleeper {}

impl Sleeper {
    /// From now on the rank is woken by a bell.
    ///
    /// # Safety
    /// The alarm outlives the sleeper.
    pub(super) unsafe fn new(alarm: &Alarm) -> std::io::Result<Self> {
        let bell = Bell::new()?;
        alarm.set_bell(bell.number);
        Ok(Self { alarm, bell })
    }

    fn alarm(&self) -> &Alarm {
        // SAFETY: `new`'s caller vouched for it.
        unsafe { &*self.alarm }
    }

    pub fn is_asleep(&self) -> bool {
        self.alarm().is_set()
    }

    /// Wakes the rank if it waits for space, or if there are `frames`.
    pub fn wake(&self, frames: bool) {
        self.alarm().wake(if frames { WANTS_FRAME } else { WANTS_SPACE });
    }
}

impl Transport {
    /// Asks to be woken by the next frame, and if `for_space` by the next release of a frame from this rank.
    /// One thread at a time may sleep, and it calls `end_sleep` afterwards.
    pub fn prepare_sleep(&mut self, for_space: bool) -> Sleep {
        let alarm = &self.own().notices.alarm;
        let value = alarm.set(if for_space { WANTS_FRAME | WANTS_SPACE } else { WANTS_FRAME });
        if self.shares_fences {
            os::fence_everyone();
        }
        let word = std::ptr::from_ref(alarm).cast();
        let limit = self.guests.any().then_some(GUEST_CHECK);
        Sleep { word, value, limit, network: self.remote.as_mut().map(|remote| remote.before_sleep()) }
    }

    /// Whether nobody has woken this rank, so that its [`Sleep`] still holds.
    pub fn is_unwoken(&self) -> bool {
        self.own().notices.alarm.is_set()
    }

    pub fn end_sleep(&mut self) {
        self.own().notices.alarm.clear();
        if let Some(remote) = &mut self.remote {
            remote.after_sleep();
        }
    }

    /// Wakes this process's own sleeping thread, if it has one.
    pub fn interrupt_sleep(&mut self) {
        self.own().notices.alarm.wake(WANTS_FRAME);
    }
}
