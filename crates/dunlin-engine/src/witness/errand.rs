//! Work that can end a wait without a message.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

static ERRANDS: AtomicUsize = AtomicUsize::new(0);

/// While one lives, this rank counts as running, so that its waits prove no deadlock.
#[must_use = "the errand ends when this is dropped"]
pub struct Errand(());

impl Errand {
    pub fn begin() -> Self {
        ERRANDS.fetch_add(1, SeqCst);
        Self(())
    }

    pub fn any() -> bool {
        ERRANDS.load(SeqCst) > 0
    }
}

impl Drop for Errand {
    fn drop(&mut self) {
        ERRANDS.fetch_sub(1, SeqCst);
    }
}
