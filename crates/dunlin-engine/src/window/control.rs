//! The locks of one rank's part of a window, in memory that the node's ranks share.
//!
//! The window's lock gives tickets, so neither readers nor writers starve. Ranks of other nodes take it through the
//! owner. A waiter that may sleep signs a list, and whoever releases the lock sends it a record.

use super::regions::Listing;
use std::cell::UnsafeCell;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

/// Waiters are listed by how many writers they follow, modulo this, so that a release wakes few whose turn it is not.
const LISTS: usize = 16;
/// Looks at a busy update lock before the core is offered to its holder.
const SPINS: u32 = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LockKind {
    Shared,
    Exclusive,
}

impl LockKind {
    /// A count has the writers in its low half and the readers in its high one. Both counts wrap alike.
    fn step(self) -> u64 {
        if self == Self::Shared { 1 << 32 } else { 1 }
    }
}

/// A place in the queue: the count of those who came earlier.
#[derive(Clone, Copy)]
pub struct Ticket(u64, LockKind);

/// Two cache lines, since processors fetch them in pairs.
#[repr(C, align(128))]
struct Apart<T>(T);

#[repr(C)]
struct Queue {
    taken: AtomicU64,
    released: AtomicU64,
    /// No fewer than the bits in the lists.
    signed: AtomicUsize,
}

/// All zeros at first. The lists follow it, with a bit for each rank in each.
#[repr(C)]
struct Header {
    queue: Apart<Queue>,
    updating: Apart<AtomicBool>,
    detachments: AtomicU64,
    /// Guarded by `updating`.
    listing: UnsafeCell<Listing>,
}

/// It is valid while its window is.
#[derive(Clone, Copy)]
pub struct Control(std::ptr::NonNull<Header>);

/// The right to accumulate, and to use the list of attached regions.
pub struct Updating(Control);

impl Control {
    pub const ALIGN: usize = align_of::<Header>();

    pub fn bytes(ranks: usize) -> usize {
        size_of::<Header>() + LISTS * ranks.div_ceil(64) * size_of::<u64>()
    }

    /// # Safety
    /// `start` is aligned, has [`Self::bytes`] that were zeros and are used for nothing else, and outlives the result.
    pub unsafe fn at(start: *mut u8) -> Self {
        Self(std::ptr::NonNull::new(start.cast()).expect("a control block is mapped"))
    }

    #[inline(always)]
    fn header(&self) -> &Header {
        // SAFETY: the promise of `at`.
        unsafe { self.0.as_ref() }
    }

    fn queue(&self) -> &Queue {
        &self.header().queue.0
    }

    fn list(&self, count: u64, ranks: usize) -> &[AtomicU64] {
        let words = ranks.div_ceil(64);
        // SAFETY: the promise of `at`; callers give the ranks that the block was sized for.
        unsafe { std::slice::from_raw_parts(self.0.add(1).cast().add(count as usize % LISTS * words).as_ptr(), words) }
    }

    pub fn take_ticket(self, kind: LockKind) -> Ticket {
        Ticket(self.queue().taken.fetch_add(kind.step(), Relaxed), kind)
    }

    pub fn admits(self, Ticket(earlier, kind): Ticket) -> bool {
        // Pairs with the addition in `release`.
        let released = self.queue().released.load(SeqCst);
        if kind == LockKind::Shared { released as u32 == earlier as u32 } else { released == earlier }
    }

    /// Like `admits`. If it is false, a later [`Self::release`] names `rank`.
    pub fn admits_or_signs(self, ticket: Ticket, rank: u32, ranks: usize) -> bool {
        self.admits(ticket) || {
            let (signed, bit) = (&self.queue().signed, 1 << (rank % 64));
            let word = &self.list(ticket.0, ranks)[rank as usize / 64];
            // Only this rank sets its bit.
            if word.load(SeqCst) & bit == 0 {
                signed.fetch_add(1, SeqCst);
                word.fetch_or(bit, SeqCst);
            }
            // Either this sees the release, or the release sees the bit.
            self.admits(ticket)
        }
    }

    /// Gives the ranks that must be told to look again.
    pub fn release(self, kind: LockKind, ranks: usize) -> Vec<u32> {
        let (Queue { released, signed, .. }, mut waiters) = (self.queue(), Vec::new());
        let count = released.fetch_add(kind.step(), SeqCst).wrapping_add(kind.step());
        if signed.load(SeqCst) > 0 {
            for (first, word) in (0..).step_by(64).zip(self.list(count, ranks)) {
                let mut bits = if word.load(SeqCst) == 0 { 0 } else { word.swap(0, SeqCst) };
                while bits != 0 {
                    waiters.push(first + bits.trailing_zeros());
                    bits &= bits - 1;
                }
            }
            signed.fetch_sub(waiters.len(), SeqCst);
        }
        waiters
    }

    /// A holder never waits for anything, so this needs no progress and no sleep.
    #[inline(always)]
    pub fn update(self) -> Updating {
        // Pairs with the store in `drop`.
        if self.header().updating.0.swap(true, Acquire) {
            self.contend();
        }
        Updating(self)
    }

    #[cold]
    fn contend(self) {
        let (busy, mut looks) = (&self.header().updating.0, 0u32);
        while busy.load(Relaxed) || busy.swap(true, Acquire) {
            looks = looks.saturating_add(1);
            if looks < SPINS { std::hint::spin_loop() } else { std::thread::yield_now() }
        }
    }

    /// Counts the regions that the owner has detached. The program's own synchronisation orders it.
    pub fn detachments(&self) -> &AtomicU64 {
        &self.header().detachments
    }
}

impl Updating {
    pub fn listing(&mut self) -> &mut Listing {
        // SAFETY: this holds the lock.
        unsafe { &mut *self.0.header().listing.get() }
    }
}

impl Drop for Updating {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.header().updating.0.store(false, Release);
    }
}

#[cfg(test)]
mod tests {
    use super::{LockKind::*, *};

    #[test]
    fn tickets_are_served_in_order_across_the_wrap() {
        let mut memory = [const { Apart([0u8; 128]) }; 8];
        assert!(size_of_val(&memory) >= Control::bytes(100));
        // SAFETY: the memory is zeros, aligned and long enough.
        let control = unsafe { Control::at(memory.as_mut_ptr().cast()) };
        control.queue().taken.store(u64::MAX, Relaxed);
        control.queue().released.store(u64::MAX, Relaxed);
        let tickets = [Shared, Shared, Exclusive, Shared].map(|kind| control.take_ticket(kind));
        let look = || [0, 1, 2, 3].map(|at| control.admits_or_signs(tickets[at], 30 * at as u32, 100));
        assert_eq!(look(), [true, true, false, false]);
        assert_eq!(control.release(Shared, 100), [60]);
        assert!(!look()[2]);
        assert_eq!(control.release(Shared, 100), [60]);
        assert_eq!(look()[2..], [true, false]);
        assert_eq!(control.release(Exclusive, 100), [90]);
        assert!(control.admits(tickets[3]) && control.release(Shared, 100).is_empty());
    }
}
