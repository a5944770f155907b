//! How a rank learns that something has changed: its doorbell, and the word that it sleeps on.
//!
//! The sleeper sets its flag, fences, checks everything again, and sleeps. The other side makes its change, fences,
//! and reads the flag. A fence for each message would slow a stream sixfold, so where both ranks can, the sleeper
//! fences on the other's behalf with `membarrier`, and the other only keeps the compiler from reordering.

use crate::atomic::{AtomicU32, AtomicU64, Ordering, fence};

/// The rank is asleep, or about to be, until a frame comes.
pub const WANTS_FRAME: u32 = 1;
/// It also wants to hear of frames that its peers release.
pub const WANTS_SPACE: u32 = 2;
/// The rank fences for its peers. Set once, at the start.
const FENCES_FOR_PEERS: u32 = 4;
/// Above this is the number of the bell that wakes the rank, if it sleeps on descriptors. Set once.
const BELL_SHIFT: u32 = 8;
const NO_WANTS: u32 = !(WANTS_FRAME | WANTS_SPACE);

/// The word that a rank sleeps on.
#[derive(Default)]
#[repr(transparent)]
pub struct Alarm(pub AtomicU32);

impl Alarm {
    pub fn promise_fences(&self) {
        self.0.fetch_or(FENCES_FOR_PEERS, Ordering::Relaxed);
    }

    #[inline]
    pub fn fences_for_peers(&self) -> bool {
        self.0.load(Ordering::Relaxed) & FENCES_FOR_PEERS != 0
    }

    pub fn set_bell(&self, number: u32) {
        self.0.fetch_or(number << BELL_SHIFT, Ordering::Relaxed);
    }

    pub fn bell(&self) -> Option<u32> {
        Some(self.0.load(Ordering::Relaxed) >> BELL_SHIFT).filter(|&number| number != 0)
    }

    pub fn is_set(&self) -> bool {
        self.0.load(Ordering::Relaxed) & WANTS_FRAME != 0
    }

    /// Asks to be woken, and returns the value to sleep on. The caller then checks everything again.
    pub fn set(&self, wants: u32) -> u32 {
        let value = self.0.fetch_or(wants, Ordering::Relaxed) | wants;
        // Pairs with the waker's fence before `claim`.
        fence(Ordering::SeqCst);
        value
    }

    /// Takes on the duty to wake the rank, if it `wants` that. Call it after the change and a fence.
    #[inline]
    pub fn claim(&self, wants: u32) -> bool {
        // Release pairs with the load in `clear`, so that the rank sees the change that woke it.
        self.0.load(Ordering::Relaxed) & wants != 0 && self.0.fetch_and(NO_WANTS, Ordering::Release) & wants != 0
    }

    /// Withdraws the request, on waking.
    pub fn clear(&self) {
        if self.0.load(Ordering::Acquire) & WANTS_FRAME != 0 {
            self.0.fetch_and(NO_WANTS, Ordering::Acquire);
        }
    }
}

/// One bit for each of 64 senders whose rings the rank does not poll.
#[derive(Default)]
#[repr(transparent)]
pub struct Doorbell(AtomicU64);

impl Doorbell {
    /// Call it after the frame and a fence. A bit that is still set will do, and leaves the line shared.
    #[inline]
    pub fn ring(&self, bit: u64) {
        if self.0.load(Ordering::Relaxed) & bit == 0 {
            self.0.fetch_or(bit, Ordering::Relaxed);
            // Orders the bit before the caller's `Alarm::claim`; pairs with the fence in `Alarm::set`.
            fence(Ordering::SeqCst);
        }
    }

    /// The senders who have rung since the last answer. Their frames are visible afterwards.
    #[inline]
    pub fn answer(&self) -> u64 {
        if self.0.load(Ordering::Relaxed) == 0 {
            return 0;
        }
        let senders = self.0.swap(0, Ordering::Relaxed);
        // Pairs with the sender's fence before `ring`.
        fence(Ordering::SeqCst);
        senders
    }
}

#[cfg(all(loom, test))]
mod tests {
    use super::*;
    use loom::sync::{Arc, Condvar, Mutex};

    /// A rank with a futex, modelled by a condition variable. A lost wake-up shows as a deadlock.
    #[derive(Default)]
    struct Rank {
        alarm: Alarm,
        doorbell: Doorbell,
        changes: AtomicU32,
        kernel: (Mutex<()>, Condvar),
    }

    impl Rank {
        fn wake(&self, wants: u32) {
            if self.alarm.claim(wants) {
                let _queue = self.kernel.0.lock().unwrap();
                self.kernel.1.notify_one();
            }
        }

        fn sleep_until(&self, wants: u32, mut done: impl FnMut() -> bool) {
            loop {
                let value = self.alarm.set(wants);
                if done() {
                    return;
                }
                let queue = self.kernel.0.lock().unwrap();
                if self.alarm.0.load(Ordering::Relaxed) == value {
                    drop(self.kernel.1.wait(queue));
                }
                self.alarm.clear();
            }
        }
    }

    /// Another thread makes two changes. A plain fence stands for the one that `membarrier` would run in it.
    fn wakes(wants: u32, by_doorbell: bool) {
        let mut model = loom::model::Builder::new();
        model.preemption_bound = Some(3);
        model.check(move || {
            let rank = Arc::new(Rank::default());
            let peer = rank.clone();
            let changing = loom::thread::spawn(move || {
                for change in 1..=2 {
                    peer.changes.store(change, Ordering::Release);
                    fence(Ordering::SeqCst);
                    if by_doorbell {
                        peer.doorbell.ring(1);
                    }
                    peer.wake(wants);
                }
            });
            rank.sleep_until(wants | WANTS_FRAME, || {
                (!by_doorbell || rank.doorbell.answer() != 0) && rank.changes.load(Ordering::Acquire) == 2
            });
            changing.join().unwrap();
        });
    }

    #[test]
    fn a_frame_in_a_polled_ring_wakes_the_sleeper() {
        wakes(WANTS_FRAME, false);
    }

    #[test]
    fn the_doorbell_wakes_the_sleeper() {
        wakes(WANTS_FRAME, true);
    }

    #[test]
    fn freed_space_wakes_the_sleeper() {
        wakes(WANTS_SPACE, false);
    }
}
