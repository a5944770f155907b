//! The engine's lock, which costs no atomic operation while one thread alone uses it.
//!
//! That thread has the *bias*. It enters by raising a flag of its own and checking that it still has the bias. Any
//! other thread takes the mutex, withdraws the bias, fences on the holder's behalf with `membarrier`, and waits for the
//! flag to fall. From then on all use the mutex, until one thread has again had it to itself for a while.

use super::os;
use std::cell::UnsafeCell;
use std::collections::BTreeMap;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, compiler_fence};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

/// Turns in a row that win the bias back. Withdrawing it takes some microseconds, so this bounds the loss to about a
/// nanosecond a call.
const STREAK: u32 = 4096;

/// What the lock keeps for a thread. Only that thread writes `inside`, so one that has lost the bias disturbs no other.
#[repr(align(64))]
pub struct Seat {
    thread: usize,
    inside: AtomicBool,
    /// The word that the thread sleeps on while another polls for it.
    pub bell: AtomicU32,
}

/// No thread's seat.
pub static VACANT: Seat = Seat::new(0);

impl Seat {
    const fn new(thread: usize) -> Self {
        Self { thread, inside: AtomicBool::new(false), bell: AtomicU32::new(0) }
    }

    #[inline(always)]
    pub fn leave(&self) {
        // Pairs with the load in `withdraw_bias`.
        self.inside.store(false, Release);
    }
}

struct Turns {
    last: usize,
    /// Turns that `last` has still to take before it gets the bias.
    owed: u32,
    /// Seats are never freed. A new thread takes over the id of an old one, and its seat.
    seats: BTreeMap<usize, &'static Seat>,
}

impl Turns {
    fn own_seat(&mut self) -> &'static Seat {
        self.seats.entry(self.last).or_insert_with(|| Box::leak(Box::new(Seat::new(self.last))))
    }
}

struct Held(UnsafeCell<Option<MutexGuard<'static, Turns>>>);
// SAFETY: only the thread that holds the mutex touches it.
unsafe impl Sync for Held {}

/// Changed only under the mutex.
static BIAS: AtomicPtr<Seat> = AtomicPtr::new((&raw const VACANT).cast_mut());
static MUTEX: Mutex<Turns> = Mutex::new(Turns { last: 0, owed: 0, seats: BTreeMap::new() });
/// The guard is kept here, so that access to the engine fits in a register.
static HELD: Held = Held(UnsafeCell::new(None));
/// Threads that wait for the lock.
static CONTENDERS: AtomicU32 = AtomicU32::new(0);

#[inline(always)]
fn biased_seat() -> &'static Seat {
    // SAFETY: seats are never freed. Acquire pairs with the store in `release`.
    unsafe { &*BIAS.load(Acquire) }
}

/// Takes the lock if this thread has the bias. [`Seat::leave`] gives it up.
#[inline(always)]
pub fn enter_biased() -> Option<&'static Seat> {
    let seat = biased_seat();
    if seat.thread == os::thread_id() {
        seat.inside.store(true, Relaxed);
        // Pairs with `fence_all_threads`: either this load sees the bias gone, or its taker sees the flag.
        compiler_fence(SeqCst);
        if std::ptr::eq(biased_seat(), seat) {
            return Some(seat);
        }
        seat.leave();
    }
    std::hint::cold_path();
    None
}

/// Whether another thread waits for the lock.
#[inline(always)]
pub fn is_wanted() -> bool {
    CONTENDERS.load(Relaxed) != 0
}

/// Whether the thread that holds the lock does so by its bias.
#[inline(always)]
pub fn is_biased() -> bool {
    !std::ptr::eq(biased_seat(), &VACANT)
}

fn contending<T>(wait: impl FnOnce() -> T) -> T {
    CONTENDERS.fetch_add(1, Relaxed);
    let result = wait();
    CONTENDERS.fetch_sub(1, Relaxed);
    result
}

/// Takes the lock by its mutex. Afterwards no thread has the bias.
#[inline(never)]
pub fn acquire() {
    let wait = || MUTEX.lock().unwrap_or_else(PoisonError::into_inner);
    let (mut turns, me) = (MUTEX.try_lock().unwrap_or_else(|_| contending(wait)), os::thread_id());
    if is_biased() {
        withdraw_bias(me);
    }
    match std::mem::replace(&mut turns.last, me) {
        0 => {}
        last if last == me => turns.owed = turns.owed.saturating_sub(1),
        _ => turns.owed = STREAK,
    }
    // SAFETY: this thread holds the mutex.
    unsafe { *HELD.0.get() = Some(turns) };
}

#[cold]
fn withdraw_bias(me: usize) {
    /// The holder leaves within microseconds, unless it copies a long message or waits for a file.
    const YIELDS: u32 = 1000;
    let seat = biased_seat();
    BIAS.store((&raw const VACANT).cast_mut(), Relaxed);
    if seat.thread != me {
        os::fence_all_threads();
        contending(|| {
            for turn in (0..).take_while(|_| seat.inside.load(Acquire)) {
                if turn < YIELDS { std::thread::yield_now() } else { std::thread::sleep(Duration::from_micros(50)) }
            }
        });
    }
}

/// This thread's seat.
///
/// # Safety
/// It holds the lock by [`acquire`].
pub unsafe fn own_seat() -> &'static Seat {
    // SAFETY: the caller's promise.
    unsafe { &mut *HELD.0.get() }.as_mut().expect("the mutex is held").own_seat()
}

/// Undoes [`acquire`]. If the thread `may_keep` the lock, and has had it to itself, it gets the bias.
///
/// # Safety
/// This thread holds the lock by [`acquire`].
pub unsafe fn release(may_keep: bool) {
    // SAFETY: the caller's promise.
    let mut turns = unsafe { &mut *HELD.0.get() }.take().expect("the mutex is held");
    if may_keep && turns.owed == 0 && !is_wanted() {
        BIAS.store(std::ptr::from_ref(turns.own_seat()).cast_mut(), Release);
    }
}

#[test]
fn threads_exclude_each_other_as_the_bias_moves() {
    use std::sync::atomic::AtomicU64;
    const THREADS: u64 = 3;
    const BURSTS: u64 = 40;
    const BURST: u64 = 2 * STREAK as u64;
    let (total, biased) = (AtomicU64::new(0), AtomicU64::new(0));
    let add_one = |counter: &AtomicU64| counter.store(std::hint::black_box(counter.load(Relaxed)) + 1, Relaxed);
    let turn = || {
        let seat = enter_biased();
        seat.map_or_else(acquire, |_| add_one(&biased));
        add_one(&total);
        // SAFETY: without a seat, the lock was acquired.
        seat.map_or_else(|| unsafe { release(true) }, Seat::leave);
    };
    std::thread::scope(|threads| {
        for thread in 1..=THREADS {
            threads.spawn(move || {
                for _ in 0..BURSTS {
                    (0..BURST).for_each(|_| turn());
                    std::thread::sleep(Duration::from_micros(700 * thread));
                }
            });
        }
    });
    (0..BURST).for_each(|_| turn());
    assert_eq!(total.into_inner(), (THREADS * BURSTS + 1) * BURST);
    assert!(biased.into_inner() >= u64::from(STREAK) - 1);
}
