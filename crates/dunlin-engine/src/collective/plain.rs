//! The short way into a collective on contiguous blocks of one size: a call like a recent one needs no checks of its
//! communicator, root or sizes, and no search for its schedule.

use super::{CollectiveCall, Collectives, Lane, Reduction, RootArg, Run, Stamp};
use crate::{CommId, Engine, Mpi, RequestId, Result};
use dunlin_coll::{Blocks, Call, Collective, Root, Schedule};
use dunlin_data::{Buffer, Kernel};
use std::rc::Rc;

const SLOTS: usize = 64;
/// Stands for a block size that is unknown, or too large for a signature.
const NO_SIZE: u64 = u32::MAX as u64;

/// A collective other than a `v` or `w` form, with a predefined operation if it has one.
#[derive(Clone, Copy)]
pub struct PlainCall {
    pub comm: CommId,
    pub collective: Collective,
    pub root: RootArg,
    /// As for [`Engine::roles`].
    pub in_place: bool,
    /// The address, and the bytes of one block. Neither matters on a side that does not count.
    pub send: (*const u8, Option<usize>),
    pub receive: (*mut u8, Option<usize>),
    pub kernel: Option<Kernel>,
}

impl PlainCall {
    /// A call with no root and no buffers.
    #[inline(always)]
    pub fn new(comm: CommId, collective: Collective) -> Self {
        let (send, receive) = ((std::ptr::null(), None), (std::ptr::null_mut(), None));
        Self { comm, collective, root: RootArg::None, in_place: false, send, receive, kernel: None }
    }

    /// All that the checks and the schedule depend on.
    #[inline(always)]
    fn signature(&self) -> Option<Signature> {
        let root = match self.root {
            RootArg::Rank(rank @ 0..0x7_fff0) => rank as u64 + 3,
            RootArg::Rank(_) => return None,
            RootArg::None => 0,
            RootArg::Me => 1,
            RootArg::Null => 2,
        };
        let unit = self.kernel.map_or(0, |kernel| kernel.unit() as u64);
        let kind = unit << 6 | u64::from(self.in_place) << 5 | self.collective as u64;
        let size = |bytes: Option<usize>| bytes.map_or(NO_SIZE, |bytes| NO_SIZE.min(bytes as u64));
        Some((root << 45 | kind << 32 | u64::from(self.comm.0), size(self.send.1) << 32 | size(self.receive.1)))
    }
}

/// Not an array, which would be compared through memory with a stall.
type Signature = (u64, u64);

struct Prepared {
    signature: Signature,
    schedule: Rc<Schedule>,
    /// Without the operation, which the signature leaves open.
    stamp: Stamp,
    /// Of the send and receive areas.
    lengths: [usize; 2],
}

pub struct Recent(Box<[Option<Prepared>; SLOTS]>);

impl Default for Recent {
    fn default() -> Self {
        Self(Box::new([const { None }; SLOTS]))
    }
}

#[inline(always)]
fn slot(signature: Signature) -> usize {
    ((signature.0 ^ signature.1.rotate_left(13)).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - SLOTS.ilog2())) as usize
}

impl Collectives {
    /// Drops what is prepared for a communicator, whose id may come again.
    pub fn forget(&mut self, comm: CommId) {
        for prepared in self.recent.0.iter_mut() {
            prepared.take_if(|prepared| prepared.signature.0 as u32 == comm.0);
        }
    }
}

/// Whether a buffer is somewhere that memory can be. The ABIs' special addresses are all near zero or negative.
#[inline(always)]
fn is_real(start: usize, len: usize) -> bool {
    len == 0 || start.cast_signed() >= 4096
}

/// Whether two buffers, each an address and a length, are real and do not overlap.
#[inline(always)]
fn are_usable((send, send_len): (usize, usize), (receive, receive_len): (usize, usize)) -> bool {
    let apart = (receive.wrapping_sub(send) >= send_len || receive_len == 0)
        && (send.wrapping_sub(receive) >= receive_len || send_len == 0);
    is_real(send, send_len) && is_real(receive, receive_len) && apart
}

impl Engine {
    #[inline(never)]
    fn prepare(&mut self, call: PlainCall, signature: Signature) -> Option<()> {
        let roles = self.roles(call.comm, call.collective, call.root, call.in_place).ok()?;
        let length = |blocks: Option<usize>, bytes: u64| match blocks {
            Some(blocks) => (bytes != NO_SIZE).then(|| blocks * bytes as usize),
            None => Some(0),
        };
        let lengths = [length(roles.send, signature.1 >> 32)?, length(roles.receive, signature.1 & NO_SIZE)?];
        let [send, receive] = lengths.map(|len| Buffer::contiguous(std::ptr::null_mut(), len).into());
        let general = CollectiveCall { roles, send, receive, reduction: call.kernel.map(Reduction::Predefined) };
        let roster = &self.comms[call.comm].roster;
        general.check_own_block(&roster.team).ok()?;
        let schedule = self.collectives.cache.schedule(roster, &general);
        let stamp = Stamp::of_shape(&general, &roster.team);
        self.collectives.recent.0[slot(signature)] = Some(Prepared { signature, schedule, stamp, lengths });
        Some(())
    }

    /// The call's schedule and stamp, if its arguments are good.
    #[inline(always)]
    fn recall(&mut self, call: PlainCall) -> Option<(Rc<Schedule>, Stamp)> {
        let signature = call.signature()?;
        let slot = slot(signature);
        if self.collectives.recent.0[slot].as_ref().is_none_or(|prepared| prepared.signature != signature) {
            self.prepare(call, signature)?;
        }
        let Prepared { schedule, stamp, lengths: [send_len, receive_len], .. } =
            self.collectives.recent.0[slot].as_ref()?;
        are_usable((call.send.0.addr(), *send_len), (call.receive.0.addr(), *receive_len)).then_some(())?;
        let recalled = (schedule.clone(), stamp.with_op(call.kernel.map(|kernel| kernel.op())));
        self.trace_collective_size(*send_len.max(receive_len));
        Some(recalled)
    }

    /// # Safety
    /// As for [`Mpi::try_collective`], and the schedule is the call's.
    #[inline(always)]
    unsafe fn run_for(&mut self, call: PlainCall, lane: Lane, (schedule, stamp): (Rc<Schedule>, Stamp)) -> Run {
        let venue = self.next_stamped(call.comm, lane, stamp);
        // SAFETY: the caller's promise.
        unsafe { self.plain_run(schedule, venue, [call.send.0.cast_mut(), call.receive.0], call.kernel) }
    }

    /// The short way of [`Self::icollective`].
    ///
    /// # Safety
    /// As for [`Mpi::try_collective`], until the request completes.
    #[inline(always)]
    pub unsafe fn try_icollective(&mut self, call: PlainCall) -> Option<RequestId> {
        self.check_request_room().ok()?;
        let recalled = self.recall(call)?;
        // SAFETY: the caller's promise.
        let run = unsafe { self.run_for(call, Lane::Nonblocking, recalled) };
        Some(self.launch(run))
    }
}

impl Mpi {
    /// The short way of an `Alltoallv` within one group. Each side is an address and the sizes of blocks that lie back
    /// to back from there.
    ///
    /// # Safety
    /// Both sides are valid for the sum of their sizes.
    pub unsafe fn try_alltoallv(
        &mut self,
        comm: CommId,
        send: (*const u8, &[usize]),
        receive: (*mut u8, &[usize]),
    ) -> Option<Result<()>> {
        let roster = Rc::clone(&self.usable_comm(comm)?.roster);
        let (rank, ranks) = (roster.team.rank as usize, roster.team.size as usize);
        let fits =
            roster.remote.is_none() && [send.1.len(), receive.1.len()] == [ranks; 2] && send.1[rank] == receive.1[rank];
        let [send_len, receive_len] = [send.1, receive.1].map(|sizes| sizes.iter().sum());
        if !(fits && are_usable((send.0.addr(), send_len), (receive.0.addr(), receive_len))) {
            return None;
        }
        self.trace_collective_size(send_len.max(receive_len));
        let collective = Collective::Alltoallv;
        let call = Call { collective, root: Root::None, in_place: false, send_bytes: 0, receive_bytes: 0, unit: 1 };
        let schedule = self.collectives.cache.find(&roster, call, Blocks { send: send.1, receive: receive.1 }, false);
        let venue = self.next_stamped(comm, Lane::Blocking, Stamp::of_kind(collective));
        // SAFETY: the caller's promise, and the run is over before this returns.
        let mut run = unsafe { self.plain_run(schedule, venue, [send.0.cast_mut(), receive.0], None) };
        Some(self.run_to_end(&mut run))
    }

    /// The short way of [`Self::collective`].
    ///
    /// # Safety
    /// Each side that counts is valid for as many blocks as [`Engine::roles`] gives it.
    #[inline(always)]
    pub unsafe fn try_collective(&mut self, call: PlainCall) -> Option<Result<()>> {
        let recalled = self.recall(call)?;
        // SAFETY: the caller's promise, and the run is over before this returns.
        let mut run = unsafe { self.run_for(call, Lane::Blocking, recalled) };
        Some(self.run_to_end(&mut run))
    }
}
