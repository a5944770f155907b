//! Reading and writing a peer's own memory without its help.

use super::Transport;
use crate::Peer;
use crate::atomic::Ordering;
use crate::os::{self, Direction};
use std::ops::Range;

/// A process of this node whose memory the kernel lets this one reach.
#[derive(Clone, Copy)]
pub struct Reach {
    pid: u32,
}

impl Reach {
    /// The most ranges and bytes in one copy.
    pub const RANGES: usize = 1024;
    pub const BYTES: usize = 1 << 30;

    /// Copies between the process's `ranges` of addresses and as many bytes at `local`. False if some were not mapped.
    ///
    /// # Safety
    /// `local` is valid for that.
    pub unsafe fn copy(self, direction: Direction, ranges: &[Range<usize>], local: *mut u8) -> bool {
        // SAFETY: the caller's promise.
        unsafe { os::copy_across(self.pid, direction, ranges, local) }
    }
}

impl Transport {
    /// `None` where that is denied. Something that `peer` sent must have come, even if by way of others.
    pub fn reach(&mut self, peer: Peer) -> Option<Reach> {
        let link = &mut self.links[peer.index()];
        let notices = &link.control().notices;
        let (pid, proof) = (notices.pid.load(Ordering::Relaxed), notices.own_address.load(Ordering::Relaxed) as usize);
        // In another PID namespace the number may name some other process.
        let reachable = *link.readable.get_or_insert_with(|| {
            let (mut found, word) = (0usize, proof..proof + size_of::<usize>());
            // SAFETY: `found` has the eight bytes.
            let read = unsafe { Reach { pid }.copy(Direction::Read, &[word], (&raw mut found).cast()) };
            read && found == proof && pid != std::process::id()
        });
        reachable.then_some(Reach { pid })
    }

    /// Copies from `peer`'s own memory. False if that is denied, or the range is not all readable.
    ///
    /// # Safety
    /// `into` is valid for writes of `len` bytes.
    pub unsafe fn read_from(&mut self, peer: Peer, address: usize, into: *mut u8, len: usize) -> bool {
        let range = address..address + len;
        // SAFETY: the caller vouches for `into`.
        self.reach(peer).is_some_and(|reach| unsafe { reach.copy(Direction::Read, &[range], into) })
    }
}
