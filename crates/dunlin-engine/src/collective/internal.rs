//! The collectives that the engine runs for its own ends, on plain slices.

use super::{CollectiveCall, Data, PlainCall, Roles, RootArg, Stamp, Venue};
use crate::{CommId, Mpi, Result};
use bytemuck::Pod;
use dunlin_coll::{Collective, Root};
use dunlin_data::Buffer;

/// The engine never writes a send buffer.
fn source<T: Pod>(items: &[T]) -> Buffer {
    Buffer::contiguous(items.as_ptr().cast_mut().cast(), size_of_val(items))
}

fn target<T: Pod>(items: &mut [T]) -> Buffer {
    Buffer::contiguous(items.as_mut_ptr().cast(), size_of_val(items))
}

/// `items` as blocks of `counts` items each.
fn targets<T: Pod>(mut items: &mut [T], counts: &[usize]) -> Data {
    counts.iter().map(|&count| target(items.split_off_mut(..count).expect("the counts add up"))).collect()
}

fn call(venue: &Venue, collective: Collective, send: Option<(usize, Data)>, receive: (usize, Data)) -> CollectiveCall {
    let (blocks, send) = send.unzip();
    let (comm, in_place) = (venue.comm, send.is_none());
    let roles = Roles { comm, collective, root: Root::None, in_place, send: blocks, receive: Some(receive.0) };
    CollectiveCall { roles, send: send.unwrap_or_default(), receive: receive.1, reduction: None }
}

/// An allgather in place, of one item from each rank.
pub fn allgather_call<T: Pod>(venue: &Venue, items: &mut [T]) -> CollectiveCall {
    call(venue, Collective::Allgather, None, (items.len(), target(items).into()))
}

impl Mpi {
    #[inline]
    pub fn barrier(&mut self, comm: CommId) -> Result<()> {
        // SAFETY: a barrier has no buffers.
        let outcome = unsafe { self.try_collective(PlainCall::new(comm, Collective::Barrier)) };
        outcome.unwrap_or_else(|| self.comm(comm).map(drop))
    }

    /// The barrier of `MPI_Finalize`, which fits no other.
    pub(crate) fn last_barrier(&mut self) -> Result<()> {
        let roles = self.roles(CommId::WORLD, Collective::Barrier, RootArg::None, false)?;
        let call = CollectiveCall { roles, send: Data::default(), receive: Data::default(), reduction: None };
        let venue = self.next_stamped(CommId::WORLD, super::Lane::Blocking, Stamp::FINALIZE);
        // SAFETY: a barrier has no buffers.
        unsafe { self.run_at(venue, call) }
    }

    /// `items` has one for each rank, and this rank's is in its place.
    pub(crate) fn allgather_at<T: Pod>(&mut self, venue: Venue, items: &mut [T]) -> Result<()> {
        let call = allgather_call(&venue, items);
        // SAFETY: `items` is borrowed throughout.
        unsafe { self.run_at(venue, call) }
    }

    /// Everyone's items in rank order; on an intercommunicator, the remote group's.
    pub(crate) fn allgatherv_at<T: Pod>(&mut self, venue: Venue, mine: &[T]) -> Result<Vec<T>> {
        self.exchange_lists(venue, [Collective::Allgather, Collective::Allgatherv], &[mine.len()], source(mine).into())
    }

    /// Sends each rank its list, and returns what they all sent this one, in rank order.
    pub(crate) fn alltoallv_of<T: Pod>(&mut self, comm: CommId, lists: &[Vec<T>]) -> Result<Vec<T>> {
        let (venue, counts) = (self.next_venue(comm), lists.iter().map(Vec::len).collect::<Vec<_>>());
        let lists = lists.iter().map(|list| source(list)).collect();
        self.exchange_lists(venue, [Collective::Alltoall, Collective::Alltoallv], &counts, lists)
    }

    /// Exchanges the lists' lengths by the first collective, and then the lists by the second.
    fn exchange_lists<T: Pod>(
        &mut self,
        venue: Venue,
        by: [Collective; 2],
        counts: &[usize],
        lists: Data,
    ) -> Result<Vec<T>> {
        let (blocks, ranks) = (counts.len(), venue.roster.targets().group.size() as usize);
        let mut coming = vec![0usize; ranks];
        let lengths = call(&venue, by[0], Some((blocks, source(counts).into())), (ranks, target(&mut coming).into()));
        // SAFETY: both buffers outlive the call.
        unsafe { self.run_at(venue.clone(), lengths)? };
        let mut items = vec![T::zeroed(); coming.iter().sum()];
        let contents = call(&venue, by[1], Some((blocks, lists)), (ranks, targets(&mut items, &coming)));
        // SAFETY: the callers borrow the lists throughout, and `items` outlives the call.
        unsafe { self.run_at(venue, contents)? };
        Ok(items)
    }
}
