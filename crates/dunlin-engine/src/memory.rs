//! Memory that the other ranks of the node can map.

use crate::{Engine, Result, error};
use dunlin_transport::Heap;
use std::sync::{Mutex, OnceLock, PoisonError};

/// It is apart from the engine, so that a block can be dropped anywhere and at any time.
static HEAP: OnceLock<Mutex<Heap>> = OnceLock::new();

pub(crate) fn with_heap<T>(work: impl FnOnce(&mut Heap) -> T) -> T {
    let heap = HEAP.get_or_init(|| {
        let job = crate::job().expect("only an engine makes blocks");
        Mutex::new(Heap::new(job.memory(), job.local_ranks().len()))
    });
    work(&mut heap.lock().unwrap_or_else(PoisonError::into_inner))
}

/// A block that starts on a cache line and holds anything at first. A window over it is reached by loads and stores.
pub struct Block {
    start: *mut u8,
    len: usize,
}

// SAFETY: a block only owns its addresses, and any thread may free them.
unsafe impl Send for Block {}

impl Block {
    pub fn start(&self) -> *mut u8 {
        self.start
    }

    pub(crate) fn len(&self) -> usize {
        self.len
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        // SAFETY: the heap gave this block, and pointers into it do not outlive their owner.
        with_heap(|heap| unsafe { heap.free(self.start, self.len) });
    }
}

impl Engine {
    /// `align` is a power of two.
    pub fn allocate(&self, len: usize, align: usize) -> Result<Block> {
        let start = with_heap(|heap| heap.allocate(len, align));
        Ok(Block { start: start.ok_or_else(|| error!(NoMem, "{len} bytes cannot be allocated"))?, len })
    }
}
