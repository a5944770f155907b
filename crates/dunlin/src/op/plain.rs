//! The short way into a collective, for contiguous buffers of equal blocks and built-in reducers.

use super::collective::Side;
use crate::buffer::region::packed;
use crate::error::Inner;
use crate::{Comm, Message, Root};
use dunlin_data::Kernel;
use dunlin_engine::{Collective, PlainCall, RootArg};

/// An address, and the bytes of one block if the items can be cut evenly. The engine refuses a side that it needs and
/// that has no length.
type PlainSide = (*mut u8, Option<usize>);

/// How many blocks the engine takes each side to have, on the ranks that use it.
#[inline(always)]
pub fn blocks(collective: Collective, comm: &Comm) -> Option<[usize; 2]> {
    use Collective::*;
    Some(match collective {
        Bcast | Reduce | Allreduce | Scan | Exscan => [1, 1],
        Gather | Allgather => [1, comm.peers()],
        Scatter => [comm.peers(), 1],
        Alltoall => [comm.peers(); 2],
        ReduceScatterBlock => [comm.size(), 1],
        NeighborAllgather => [1, comm.degrees().0],
        NeighborAlltoall => [comm.degrees().1, comm.degrees().0],
        _ => return None,
    })
}

#[inline(always)]
pub fn side<T: Message>(side: Inner<impl Side>, blocks: usize) -> Option<PlainSide> {
    let side = side.ok()?;
    let region = side.regions().first()?;
    let items = region.len() / packed::<T>();
    Some((region.as_contiguous()?, (items.checked_rem(blocks) == Some(0)).then(|| items / blocks * packed::<T>())))
}

#[inline(always)]
pub fn call(
    comm: &Comm,
    collective: Collective,
    (send, mut receive): (Option<PlainSide>, PlainSide),
    root: Option<Root>,
    kernel: Option<Kernel>,
) -> Option<PlainCall> {
    // Only the root of a reduction works in place; the others send their one buffer.
    let send = send.or((collective == Collective::Reduce && !comm.is_root(root)).then_some(receive));
    let in_place = send.is_none() && collective != Collective::Bcast;
    let root = match root {
        None => RootArg::None,
        Some(Root::Rank(rank)) => RootArg::Rank(rank.try_into().ok()?),
        Some(Root::Me | Root::Sibling) => return None,
    };
    if kernel.is_some() && send.is_some_and(|send| send.1 != receive.1) {
        receive.1 = None;
    }
    let send = send.map_or((std::ptr::null(), None), |send| (send.0.cast_const(), send.1));
    Some(PlainCall { comm: comm.id, collective, root, in_place, send, receive, kernel })
}

/// The short ways of an operation that has the method `plain`, through this method of the permit.
macro_rules! short_ways {
    ($($attempt:tt)*) => {
        #[inline(always)]
        fn try_complete(&mut self, comm: &Comm) -> Option<Inner<Status>> {
            let call = self.plain(comm)?;
            // SAFETY: the operands are borrowed throughout, and a side has a length only if it is whole blocks of it.
            let done = comm.permit.$($attempt)*(#[inline(always)] |mpi| unsafe { mpi.try_collective(call) })?;
            Some(done.map(|()| Status::default()))
        }

        #[inline(always)]
        unsafe fn try_begin(&mut self, comm: &Comm) -> Option<RequestId> {
            let call = self.plain(comm)?;
            // SAFETY: as above, and the caller keeps the operands.
            comm.permit.$($attempt)*(#[inline(always)] |mpi| unsafe { mpi.try_icollective(call) })
        }
    };
}
pub(super) use short_ways;
