//! Moves frames and bulk bytes between Dunlin's processes, and sleeps and wakes them.
//!
//! A frame is a [`Header`], which this crate never reads, and a payload. Frames between two processes arrive in order.
//! The sender reserves a [`Slot`], fills it in place and commits it; the receiver reads a [`Frame`] in place and
//! releases it.

mod cpu;
mod heap;
mod net;
mod os;
mod shm;

pub use heap::{Heap, Place, View};
pub use net::{Call, Directory, Door, DoorAddress, Landing, Medium, Network};
pub use os::Direction;
pub use shm::{Frame, Invitation, MAX_PAYLOAD, Node, Reach, Sleep, Slot, Transport};

/// A process, as an index into this process's table of peers. The job's ranks come first, in order, and then
/// processes of other jobs, whose numbers mean nothing to any other process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Peer(pub u32);

impl Peer {
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A rank's pressure is below this.
const PRESSURES: usize = 4;

/// The fixed part of a frame.
pub type Header = [u64; 3];

#[cfg(not(all(loom, test)))]
use std::sync::atomic;

#[cfg(all(loom, test))]
use loom::sync::atomic;
