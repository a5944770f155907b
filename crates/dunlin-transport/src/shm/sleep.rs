//! Sleeping until a peer changes something.

use super::Transport;
use super::signal::{Alarm, WANTS_FRAME, WANTS_SPACE};
use crate::os;
use std::sync::atomic::AtomicU32;

/// A request to be woken. Its holder looks for work once more, and then sleeps or does not.
pub struct Sleep {
    word: *const AtomicU32,
    value: u32,
}

impl Sleep {
    /// Returns once something may have changed since [`Transport::prepare_sleep`].
    ///
    /// # Safety
    /// The transport outlives the call. It need not be borrowed, so that other threads can use it meanwhile.
    pub unsafe fn wait(self) {
        // SAFETY: the word lies in the transport's mapping.
        os::futex_wait(unsafe { &*self.word }, self.value);
    }
}

impl Alarm {
    /// Wakes the rank if it `wants` that. Call it after the change and a fence.
    #[inline(always)]
    pub(super) fn wake(&self, wants: u32) {
        if self.claim(wants) {
            // SAFETY: outside loom's tests, which never come here, an alarm is this atomic.
            os::futex_wake(unsafe { &*std::ptr::from_ref(self).cast() });
        }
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
        Sleep { word: std::ptr::from_ref(alarm).cast(), value }
    }

    pub fn end_sleep(&mut self) {
        self.own().notices.alarm.clear();
    }

    /// Wakes this process's own sleeping thread, if it has one.
    pub fn interrupt_sleep(&mut self) {
        self.own().notices.alarm.wake(WANTS_FRAME);
    }
}
