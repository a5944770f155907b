//! Communicators that threads share.

use super::Comm;
use std::ops::Deref;

/// A borrowed [`Comm`] that any thread may use. [`run_threaded`](crate::run_threaded) gives the first one.
///
/// Threads may send and receive at once. They must not run collectives on one communicator at once, since the ranks
/// could then disagree on their order: [duplicate](Comm::duplicate) it for each thread.
#[derive(Clone, Copy, Debug)]
pub struct Shared<'a>(&'a Comm);

// SAFETY: one exists only if the engine has its lock, and a `Comm` itself is never changed.
unsafe impl Send for Shared<'_> {}
// SAFETY: as for `Send`.
unsafe impl Sync for Shared<'_> {}

impl<'a> Shared<'a> {
    /// # Safety
    /// The engine was started for multiple threads.
    pub(crate) unsafe fn new(comm: &'a Comm) -> Self {
        Self(comm)
    }

    /// Lets threads use another communicator too.
    ///
    /// ```
    /// # dunlin::launch(2); dunlin::run_threaded(|world| {
    /// let copy = world.duplicate()?;
    /// let copy = world.share(&copy);
    /// std::thread::scope(|threads| {
    ///     threads.spawn(|| copy.barrier().unwrap());
    ///     world.barrier()
    /// })?;
    /// # Ok(()) });
    /// ```
    pub fn share<'b>(&self, comm: &'b Comm) -> Shared<'b> {
        Shared(comm)
    }
}

impl Deref for Shared<'_> {
    type Target = Comm;

    #[inline]
    fn deref(&self) -> &Comm {
        self.0
    }
}
