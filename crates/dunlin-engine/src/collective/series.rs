//! Persistent collectives for an interface that gives the arguments again at each start.

use super::{CollectiveCall, PERSISTENT_TAGS};
use crate::{CommId, Engine, RequestId, Result};

/// Marks the messages of all starts of one persistent collective.
#[derive(Clone, Copy, Debug)]
pub struct Series(pub(super) i32);

impl Engine {
    /// Counts as making a persistent collective, which all ranks do in the same order.
    pub fn new_series(&mut self, id: CommId) -> Result<Series> {
        self.comm(id)?;
        let comm = &mut self.comms[id];
        comm.persistent_sequence = (comm.persistent_sequence + 1) % PERSISTENT_TAGS;
        Ok(Series((PERSISTENT_TAGS + comm.persistent_sequence) as i32))
    }

    /// # Safety
    /// As for [`Self::icollective`].
    pub unsafe fn start_series(&mut self, series: Series, call: CollectiveCall) -> Result<RequestId> {
        call.check_own_block(&self.comms[call.roles.comm].roster.team)?;
        // SAFETY: the caller's promise.
        unsafe { self.start_collective(call, series.0) }
    }
}
