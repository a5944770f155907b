//! How many groups have each process of another job. Its number goes to no other process while one does.
//!
//! Groups are made and dropped without the engine, so this is kept outside it.

use dunlin_transport::Peer;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// Later peers are guests. It is set before the first of them has a number.
static LAST_RANK: AtomicU32 = AtomicU32::new(u32::MAX);

fn holds() -> MutexGuard<'static, BTreeMap<Peer, usize>> {
    static HOLDS: Mutex<BTreeMap<Peer, usize>> = Mutex::new(BTreeMap::new());
    HOLDS.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn note_job_size(size: u32) {
    LAST_RANK.store(size - 1, Relaxed);
}

pub fn guests(peers: &[Peer]) -> impl Iterator<Item = Peer> {
    let last = LAST_RANK.load(Relaxed);
    let candidates = if last == u32::MAX { &[] } else { peers };
    candidates.iter().copied().filter(move |peer| peer.0 > last)
}

pub fn count(peers: &[Peer], change: isize) {
    let mut locked = None;
    for guest in guests(peers) {
        let groups = locked.get_or_insert_with(holds).entry(guest).or_default();
        *groups = groups.strict_add_signed(change);
    }
}

/// Whether any group has it.
pub fn has_guest(peer: Peer) -> bool {
    holds().get(&peer).is_some_and(|&groups| groups > 0)
}
