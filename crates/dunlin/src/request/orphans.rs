//! Operations on owned buffers whose requests were dropped. Each thread keeps the buffers until the engine is done.

use super::pending::{Abandoned, Pending};
use crate::access::Permit;
use crate::landing::Role;
use dunlin_engine::RequestState;
use std::cell::RefCell;
use std::mem::ManuallyDrop;

struct Orphans {
    list: Vec<(Pending, Option<Abandoned>)>,
    /// The list is looked through when it has doubled, so that dropping a request takes constant time on average.
    next_sweep: usize,
}

thread_local! {
    /// What is unfinished when the thread ends is leaked.
    static ORPHANS: RefCell<ManuallyDrop<Orphans>> =
        const { RefCell::new(ManuallyDrop::new(Orphans { list: Vec::new(), next_sweep: 0 })) };
}

/// # Safety
/// The buffers are the operation's, and borrow nothing that can go away.
pub unsafe fn adopt(permit: Permit, pending: Pending, buffers: Option<Abandoned>) {
    pending.cancel_if_receive(permit);
    let finished = ORPHANS.with_borrow_mut(|orphans| {
        orphans.list.push((pending, buffers));
        if orphans.list.len() < orphans.next_sweep {
            return Vec::new();
        }
        let list = &mut orphans.list;
        let is_over = |pending: &Pending| {
            permit.enter(|mpi| mpi.request_state(pending.id)).is_ok_and(|state| state == RequestState::Complete)
        };
        let finished = list.extract_if(.., |orphan| is_over(&orphan.0)).collect();
        orphans.next_sweep = 2 * orphans.list.len();
        finished
    });
    for (pending, buffers) in finished {
        // SAFETY: the caller's promise, and the buffers are released after the wait. Nobody is left to hear an error.
        unsafe {
            match pending.kind.role {
                // Its file looks for the failure of a request that has been freed.
                Role::Write => permit.enter(|mpi| mpi.free_request(pending.id)).ok(),
                _ => pending.wait(permit).map(drop).ok(),
            };
            buffers.into_iter().for_each(|buffers| buffers.release());
        }
    }
    // A loop that only starts and drops operations must still move them on.
    permit.enter(|mpi| Ok(mpi.poll_until(|_| false))).ok();
}
