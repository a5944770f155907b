//! The objects behind handles: a table that threads share, with a lookup that takes no lock.

use crate::args::Handle;
use crate::fault::{Result, fault};
use std::collections::VecDeque;
use std::marker::PhantomData;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU32};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

/// A handle is a slot's index, below a generation that tells it from the slot's earlier handles.
const INDEX_BITS: u32 = 22;
const FIRST_CHUNK_BITS: u32 = 6;
const CHUNKS: usize = (INDEX_BITS - FIRST_CHUNK_BITS) as usize + 1;

/// A freed slot waits behind this many others, so that a stale handle stays invalid for thousands of creations.
const RESTING_SLOTS: usize = 255;

/// Locks `mutex`. A panic ends the job, so nothing ever sees a poisoned value.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

struct Slot<T> {
    /// The bits of the slot's latest handle.
    bits: AtomicU32,
    references: AtomicU32,
    /// From `Arc::into_raw`, or null while the slot is free.
    value: AtomicPtr<T>,
}

struct Supply {
    unused: u32,
    freed: VecDeque<u32>,
}

pub struct Table<H, T> {
    /// Each is twice as long as the one before, so that slots never move.
    chunks: [OnceLock<Box<[Slot<T>]>>; CHUNKS],
    /// Held for every change to a slot.
    supply: Mutex<Supply>,
    owns: PhantomData<(H, Arc<T>)>,
}

/// The chunk that holds the slot of a handle's `bits`, and the slot's place in it.
#[inline(always)]
fn locate(bits: u32) -> (usize, usize) {
    let shifted = bits % (1 << INDEX_BITS) + (1 << FIRST_CHUNK_BITS);
    ((shifted.ilog2() - FIRST_CHUNK_BITS) as usize, (shifted - (1 << shifted.ilog2())) as usize)
}

impl<H: Handle, T> Table<H, T> {
    #[allow(clippy::new_without_default, reason = "tables are statics")]
    pub const fn new() -> Self {
        let supply = Mutex::new(Supply { unused: 0, freed: VecDeque::new() });
        Self { chunks: [const { OnceLock::new() }; CHUNKS], supply, owns: PhantomData }
    }

    /// Gives a handle with one reference.
    pub fn insert(&self, value: T) -> Result<H> {
        let mut supply = lock(&self.supply);
        let bits = if supply.freed.len() <= RESTING_SLOTS && supply.unused < 1 << INDEX_BITS {
            supply.unused += 1;
            supply.unused - 1
        } else if let Some(old) = supply.freed.pop_front() {
            (old + (1 << INDEX_BITS)) % (1 << H::BITS)
        } else {
            return Err(fault!(NoMem, "all {} handles for {} are in use", 1 << INDEX_BITS, H::NOUN));
        };
        let (chunk, place) = locate(bits);
        let free = |_| Slot { bits: 0.into(), references: 0.into(), value: AtomicPtr::default() };
        let slot = &self.chunks[chunk].get_or_init(|| (0..1 << FIRST_CHUNK_BITS << chunk).map(free).collect())[place];
        slot.bits.store(bits, Relaxed);
        slot.references.store(1, Relaxed);
        // Pairs with the load in `find`.
        slot.value.store(Arc::into_raw(Arc::new(value)).cast_mut(), Release);
        Ok(H::from_bits(bits))
    }

    #[inline(always)]
    fn find(&self, handle: H) -> Result<(&Slot<T>, *const T)> {
        if let Some(bits) = handle.bits()
            && let (chunk, place) = locate(bits)
            && let Some(slot) = self.chunks[chunk].get().and_then(|slots| slots.get(place))
            && let value = slot.value.load(Acquire)
            && !value.is_null()
            && slot.bits.load(Relaxed) == bits
        {
            return Ok((slot, value));
        }
        Err(handle.invalid())
    }

    /// Borrows an object with no lock and no count.
    ///
    /// # Safety
    /// The handle must not be released while the borrow lasts.
    #[inline(always)]
    pub unsafe fn peek(&self, handle: H) -> Result<&T> {
        // SAFETY: the table's reference keeps the value alive until the handle is released.
        Ok(unsafe { &*self.find(handle)?.1 })
    }

    pub fn get(&self, handle: H) -> Result<Arc<T>> {
        let _held = lock(&self.supply);
        let value = self.find(handle)?.1;
        // SAFETY: the pointer came from `Arc::into_raw`, and the lock keeps the table's own reference in place.
        unsafe {
            Arc::increment_strong_count(value);
            Ok(Arc::from_raw(value))
        }
    }

    /// Adds a reference to the handle.
    pub fn retain(&self, handle: H) -> Result<()> {
        let _held = lock(&self.supply);
        self.find(handle)?.0.references.fetch_add(1, Relaxed);
        Ok(())
    }

    /// Drops a reference to the handle. The last one makes it invalid.
    pub fn release(&self, handle: H) -> Result<()> {
        let mut supply = lock(&self.supply);
        let (slot, value) = self.find(handle)?;
        if slot.references.fetch_sub(1, Relaxed) == 1 {
            slot.value.store(std::ptr::null_mut(), Relaxed);
            supply.freed.push_back(slot.bits.load(Relaxed));
            // Dropping the value may release other handles of this table.
            drop(supply);
            // SAFETY: this is the table's reference, which the slot no longer holds.
            drop(unsafe { Arc::from_raw(value) });
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::args::Info;

    #[test]
    fn handles_outlive_growth_and_go_stale_on_release() {
        let table = Table::<Info, usize>::new();
        let handles: Vec<_> = (0..5000).map(|value| table.insert(value).unwrap()).collect();
        for (value, &handle) in handles.iter().enumerate() {
            assert_eq!(*table.get(handle).unwrap(), value);
            table.release(handle).unwrap();
        }
        let newer: Vec<_> = (0..5000).map(|value| table.insert(value).unwrap()).collect();
        assert!(handles.iter().all(|&handle| table.get(handle).is_err() && table.release(handle).is_err()));
        assert!(newer.iter().all(|&handle| table.get(handle).is_ok()));
    }

    #[test]
    fn the_last_reference_frees() {
        let table = Table::<Info, ()>::new();
        let handle = table.insert(()).unwrap();
        table.retain(handle).unwrap();
        table.release(handle).unwrap();
        assert!(table.get(handle).is_ok());
        table.release(handle).unwrap();
        assert!(table.get(handle).is_err());
    }

    #[test]
    fn slots_are_reused() {
        let table = Table::<Info, ()>::new();
        (0..100_000).for_each(|_| table.release(table.insert(()).unwrap()).unwrap());
        assert_eq!(lock(&table.supply).unused as usize, RESTING_SLOTS + 1);
    }
}
