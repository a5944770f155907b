//! Starting an operation: checking it, and choosing its way.

use super::direct::{Change, Items, LONGEST_SWAP, Memory};
use super::regions::Found;
use super::wait::Depth;
use super::{Flavor, Hold, Window, WindowId};
use crate::trace::trace_one_sided;
use crate::{Error, Mpi, Party, RequestId, Result, error};
use dunlin_data::{Buffer, Datatype, Kernel, Named, Op};

/// In an epoch whose target takes part, a shorter copy is quicker as a record than through the kernel.
const KERNEL_COPY: usize = 64 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Put,
    Get,
    Accumulate(Op),
    GetAccumulate(Op),
    /// The origin is contiguous, and holds the new value and then the expected one.
    Swap,
}

/// An action and its local buffers. One that it does not use is empty.
#[derive(Clone, Copy)]
pub struct Operation<'a> {
    pub action: Action,
    pub origin: &'a Buffer,
    pub result: &'a Buffer,
}

/// Items in a rank's part of a window.
#[derive(Clone, Copy)]
pub struct Target<'a> {
    pub rank: Party,
    pub displacement: i64,
    pub count: usize,
    pub datatype: &'a Datatype,
}

/// An operation that has been checked, and changes or reads at least one byte.
pub(super) struct Checked<'a> {
    pub operation: Operation<'a>,
    pub change: Change,
    pub rank: u32,
    /// From the start of the target's memory.
    pub items: Items<'a>,
    /// How many of their packed bytes it touches.
    pub len: usize,
}

fn name(datatype: &Datatype) -> &'static str {
    datatype.as_named().map_or("this datatype", Named::name)
}

impl Operation<'_> {
    /// What becomes of how many of the target's `room` bytes.
    fn change(&self, datatype: &Datatype, room: usize) -> Result<(Change, usize)> {
        let (given, wanted, items) = (self.origin.len(), self.result.len(), name(datatype));
        let fits = |len: usize, from: &'static str, room: usize, to: &'static str| match len <= room {
            true => Ok(len),
            false => Err(error!(Truncate, "the {from} has {len} bytes, but the {to} holds {room}")),
        };
        // Programs try out a call with no items of any type, whatever its operation.
        let combine = |op: Op, len: usize| match Kernel::find(if room == 0 { Op::NoOp } else { op }, datatype) {
            Some(kernel) if len.is_multiple_of(kernel.unit()) => Ok((Change::Combine(kernel), len)),
            Some(_) => Err(error!(Type, "the origin's {len} bytes are not whole elements of the target's datatype")),
            None => Err(error!(Op, "{} is not defined on {items}", op.name())),
        };
        match self.action {
            Action::Put => Ok((Change::Put, fits(given, "origin", room, "target")?)),
            Action::Get => Ok((Change::Get, fits(room, "target", wanted, "origin")?)),
            Action::Accumulate(op) => combine(op, fits(given, "origin", room, "target")?),
            Action::GetAccumulate(op) if op != Op::NoOp && given != room => {
                Err(error!(Type, "the origin has {given} bytes, but the target has {room}"))
            }
            Action::GetAccumulate(op) => combine(op, fits(room, "target", wanted, "result")?),
            Action::Swap if datatype.as_named().is_some_and(Named::can_swap) => Ok((Change::Swap, room)),
            Action::Swap => {
                Err(error!(Type, "only predefined integers, logicals and bytes can be swapped, not {items}"))
            }
        }
    }
}

#[cold]
pub(super) fn unattached(rank: u32, address: usize) -> Error {
    error!(RmaRange, "the data at displacement {address:#x} is not all in memory that target {rank} has attached")
}

impl Window {
    fn check<'a>(&mut self, operation: Operation<'a>, target: Target<'a>) -> Result<Option<Checked<'a>>> {
        let Target { displacement, count, datatype, .. } = target;
        let room =
            Buffer::borrowing(std::ptr::null_mut(), count, datatype).map_err(|cause| error!(Count, "{cause}"))?.len();
        let Some(rank) = self.target(target.rank)? else { return Ok(None) };
        let (change, len) = operation.change(datatype, room)?;
        let (size, unit) = (self.member(rank).size, self.member(rank).unit);
        if !self.epoch.covers_all() && self.member(rank).hold == Hold::Free {
            let calls = "MPI_Win_fence, MPI_Win_start, MPI_Win_lock or MPI_Win_lock_all";
            return Err(error!(RmaSync, "this rank is in no epoch that includes target {rank}; {calls} starts one"));
        } else if displacement < 0 && self.flavor != Flavor::Dynamic {
            return Err(error!(Disp, "target displacement {displacement} is negative"));
        } else if len == 0 {
            return Ok(None);
        }
        let at = (displacement as usize).checked_mul(unit);
        let items = Items { at: at.unwrap_or(0), count, datatype };
        if self.flavor != Flavor::Dynamic && at.and(items.footprint()).is_none_or(|all| all.end > size) {
            let last = (count as i128 - 1) * datatype.extent() as i128;
            let start = i128::from(displacement) * unit as i128 + datatype.true_lb() as i128 + last.min(0);
            let end = start + datatype.true_extent() as i128 + last.abs() - 1;
            return Err(error!(
                RmaRange,
                "displacement {displacement} reaches bytes {start} to {end}, but target {rank} has {size} bytes in the window"
            ));
        }
        self.used = true;
        Ok(Some(Checked { operation, change, rank, items, len }))
    }

    fn locate(&mut self, &Checked { rank, items, len, .. }: &Checked) -> Found {
        let member = &mut self.members[rank as usize];
        match member.control {
            None => Found::Unknown,
            Some(_) if self.flavor != Flavor::Dynamic && member.mapped.is_null() => Found::Private,
            Some(_) if self.flavor != Flavor::Dynamic => Found::Mapped(member.mapped.expose_provenance()),
            Some(_) if rank == self.rank && self.regions.holds(items, 0..len) => Found::Mapped(0),
            Some(_) if rank == self.rank => Found::Missing,
            Some(control) => member.atlas.get_or_insert_default().find(control, items, len),
        }
    }
}

impl Mpi {
    /// Starts an operation. With `wants_request`, the result completes when the operation's buffers are free again.
    ///
    /// # Safety
    /// The buffers stay valid, and as MPI requires untouched, until the operation is complete at this rank.
    pub unsafe fn access_window(
        &mut self,
        id: WindowId,
        operation: Operation,
        target: Target,
        wants_request: bool,
    ) -> Result<RequestId> {
        if wants_request {
            self.check_request_room()?;
        }
        let window = self.windows.get(id)?;
        let Some(checked) = window.check(operation, target)? else { return Ok(RequestId::SENT) };
        let Checked { change, rank, items, len, .. } = checked;
        let (found, peer, is_passive) = (window.locate(&checked), window.peer(rank), window.epoch.is_passive());
        let (control, address) = (window.member(rank).control, window.member(rank).address);
        window.stored |= !matches!(change, Change::Get);
        if self.tracer.is_some() {
            trace_one_sided(peer, len);
        }

        let is_plain = |buffer: &Buffer| buffer.as_contiguous().is_some();
        let is_long_copy = || {
            let is_copy = matches!(change, Change::Put | Change::Get) && len >= KERNEL_COPY;
            is_copy
                && is_plain(operation.origin)
                && is_plain(operation.result)
                && items.buffer().is_some_and(|it| is_plain(&it))
        };
        let way = match found {
            Found::Missing => return Err(unattached(rank, items.at)),
            Found::Mapped(start) => Some((start, None)),
            Found::Private | Found::Scattered if self.cross_memory && (is_passive || is_long_copy()) => {
                self.transport.reach(peer).map(|reach| (address, Some(reach)))
            }
            Found::Private | Found::Scattered | Found::Unknown => None,
        };
        if let Some(((start, reach), control)) = way.zip(control) {
            let memory = Memory::new(items.moved(start), reach, control).expect("the count has been checked");
            // SAFETY: the caller's promise, and the items lie in the target's part of the window.
            let done = unsafe { memory.apply(change, 0..len, operation.origin, operation.result) };
            let unmapped = || error!(RmaRange, "target {rank} has no usable memory where it says that the window is");
            return done.map(|()| RequestId::SENT).ok_or_else(unmapped);
        }
        // SAFETY: the caller's promise.
        let request = unsafe { self.post_operation(id, &checked, wants_request) };
        if control.is_some() && !matches!(found, Found::Private) {
            // A later accumulate may reach the same bytes directly, and must not overtake this one.
            self.finish(id, &[rank], Depth::Applied);
        }
        Ok(request)
    }

    /// # Safety
    /// Each address has one item of `datatype`, and `result` is as for [`Self::access_window`].
    pub unsafe fn compare_and_swap(
        &mut self,
        id: WindowId,
        [new, expected, result]: [&Buffer; 3],
        target: Target,
    ) -> Result<()> {
        let (mut both, len) = ([0; 2 * LONGEST_SWAP], new.len().min(LONGEST_SWAP));
        let origin = &Buffer::contiguous(both.as_mut_ptr(), 2 * len);
        // SAFETY: the caller's promise. The array has room for both values, and so short an origin is copied at once.
        unsafe {
            new.copy_to(0, origin, 0, len);
            expected.copy_to(0, origin, len, len);
            self.access_window(id, Operation { action: Action::Swap, origin, result }, target, false).map(drop)
        }
    }
}
