//! Memory that other ranks read and write without this one's taking part.

mod combiner;
mod epoch;

pub use combiner::{Combiner, Replace};
pub use epoch::Epoch;

use crate::access::Permit;
use crate::buffer::region::{Region, blank, blanks, of_items, packed};
use crate::error::{During, Inner};
use crate::{Buffer, BufferMut, Comm, Message, Result};
use dunlin_engine::window::{Exposure, Flavor, WindowId};
use dunlin_engine::{Party, error};
use dunlin_trace::hook;
use std::fmt;
use std::marker::PhantomData;

/// Items of which each rank holds some, and which every rank can access. [`Comm::window`] makes one.
///
/// Others' items are accessed in an [`Epoch`], which one of these runs:
///
/// | method | who calls it | meanwhile |
/// | --- | --- | --- |
/// | [`fence`](Self::fence) | all ranks | all access all |
/// | [`access`](Self::access), [`expose`](Self::expose) | some origins, and their targets | the former access the latter |
/// | [`lock`](Self::lock) | one rank | it alone accesses one rank |
/// | [`lock_shared`](Self::lock_shared), [`lock_all`](Self::lock_all) | one rank | it accesses one rank or all, and so may others that do not `lock` |
///
/// Since other ranks can change this rank's items at any time, those are never a slice: [`read`](Self::read) and
/// [`write`](Self::write) copy them. An item that is read while it is being put may be a mix of two values. So every
/// bit pattern must be an item, and a window of `bool`, `char` or an enum does not compile.
///
/// Dropping a window waits for no other rank to drop it; its memory stays until all have.
///
/// ```
/// dunlin::launch(4);
/// dunlin::run(|world| {
///     let window = world.window::<usize>(1)?;
///     let next = (world.rank() + 1) % 4;
///     window.fence(|epoch| epoch.put(&world.rank(), next, 0))?;
///     assert_eq!(window.read(0)?, (world.rank() + 3) % 4);
///     Ok(())
/// });
/// ```
pub struct Window<T: Message> {
    id: WindowId,
    permit: Permit,
    rank: usize,
    /// This rank's items, in their packed form.
    start: *mut u8,
    /// How many each rank has.
    lens: Vec<usize>,
    items: PhantomData<T>,
}

impl Comm {
    /// Makes a window, in which this rank has `len` items of zeros. All ranks call it, each with a length of its own.
    #[track_caller]
    pub fn window<T: Message>(&self, len: usize) -> Result<Window<T>> {
        let _call = hook::enter("window");
        // SAFETY: the memory has that many bytes.
        Window::new(self, len, |start, bytes| unsafe { start.write_bytes(0, bytes) }).during("window")
    }

    /// Like [`Self::window`], with a copy of `items` as this rank's.
    #[track_caller]
    pub fn window_from<B: Buffer + ?Sized>(&self, items: &B) -> Result<Window<B::Item>> {
        let _call = hook::enter("window_from");
        let make = |items: Region| {
            // SAFETY: the items are borrowed, and the memory is new and as long.
            let fill = |start, bytes| unsafe { items.pack(0, start, bytes) };
            Window::new(self, items.len() / packed::<B::Item>(), fill)
        };
        items.region().and_then(make).during("window_from")
    }
}

impl<T: Message> Window<T> {
    fn new(comm: &Comm, len: usize, fill: impl FnOnce(*mut u8, usize)) -> Inner<Self> {
        const { assert!(!T::LAYOUT.checked, "a window's items must be valid whatever their bits; use an integer") };
        // Too many bytes fail in the engine, where all ranks hear of it.
        let (own, rank) =
            (Exposure::new(Flavor::Allocate, len.saturating_mul(packed::<T>()), packed::<T>()), comm.rank());
        let (id, start, lens) = comm.permit.enter(|mpi| {
            // SAFETY: the window has memory of its own.
            let id = unsafe { mpi.create_window(comm.id, own) }?;
            let mut part = |rank| mpi.window_part(id, Party::Rank(rank as i32));
            let lens = (0..comm.size()).map(|rank| Ok(part(rank)?.size / packed::<T>())).collect::<Inner<_>>()?;
            Ok((id, part(rank)?.start, lens))
        })?;
        let window = Self { id, permit: comm.permit, rank, start, lens, items: PhantomData };
        fill(start, own.size);
        // No rank gets past this before all have filled their parts.
        let types = comm.all_gather(&[T::LAYOUT.hash]).map_err(|cause| error!(Other, "{cause}"))?;
        match types.iter().position(|&hash| hash != T::LAYOUT.hash) {
            Some(other) => Err(error!(Type, "this rank's items are {}, but rank {other}'s are not", T::LAYOUT.name())),
            None => Ok(window),
        }
    }

    /// How many items each rank has.
    pub fn lens(&self) -> &[usize] {
        &self.lens
    }

    /// Checks that `rank` has the items from `index` whose packed form has `bytes`.
    fn check(&self, rank: usize, index: usize, bytes: usize) -> Inner<()> {
        let (count, last) = (bytes / packed::<T>(), self.lens.len() - 1);
        match self.lens.get(rank) {
            None => Err(error!(Rank, "target {rank} is not in the window, which has ranks 0 to {last}")),
            Some(&len) if index > len || count > len - index => {
                let end = index.saturating_add(count);
                Err(error!(RmaRange, "items {index}..{end} are not all among the {len} that rank {rank} has"))
            }
            Some(_) => Ok(()),
        }
    }

    /// Copies between this rank's items from `index` and `local`.
    fn copy_own(&self, index: usize, local: &Region, writes: bool) -> Inner<()> {
        self.check(self.rank, index, local.len())?;
        let own = Region::contiguous(self.start.wrapping_add(index * packed::<T>()), local.len());
        let (from, to) = if writes { (local, &own) } else { (&own, local) };
        self.permit.enter(|mpi| {
            mpi.sync_window(self.id)?;
            // SAFETY: the items are in the window, and the caller borrows `local`. No other thread of this process
            // serves an operation while the engine is held, and any bits that another process leaves are valid.
            unsafe { from.copy_to(0, to, 0, local.len()) };
            if writes { mpi.sync_window(self.id) } else { Ok(()) }
        })
    }

    /// One of this rank's own items. It needs no epoch, and a loop of it sees what others put.
    #[track_caller]
    pub fn read(&self, index: usize) -> Result<T> {
        let _call = hook::enter("Window::read");
        filled(|item| self.copy_own(index, item, false)).during("Window::read")
    }

    /// Fills `items` with this rank's own, from `index`.
    #[track_caller]
    pub fn read_into<B: BufferMut<Item = T> + ?Sized>(&self, items: &mut B, index: usize) -> Result<()> {
        let _call = hook::enter("Window::read_into");
        items.region_mut().and_then(|items| self.copy_own(index, &items, false)).during("Window::read_into")
    }

    /// All of this rank's own items.
    #[track_caller]
    pub fn to_vec(&self) -> Result<Vec<T>> {
        let _call = hook::enter("Window::to_vec");
        let read = |mut items: Vec<T>| self.copy_own(0, &items.region_mut()?, false).map(|()| items);
        blanks(self.lens[self.rank]).and_then(read).during("Window::to_vec")
    }

    /// Replaces this rank's own items, from `index`.
    #[track_caller]
    pub fn write<B: Buffer<Item = T> + ?Sized>(&self, items: &B, index: usize) -> Result<()> {
        let _call = hook::enter("Window::write");
        items.region().and_then(|items| self.copy_own(index, &items, true)).during("Window::write")
    }
}

/// The item that `fill` puts in a region.
#[inline(always)]
fn filled<T: Message>(fill: impl FnOnce(&Region) -> Inner<()>) -> Inner<T> {
    let mut item = blank::<T>()?;
    fill(&of_items(&raw mut item, 1)?).map(|()| item)
}

impl<T: Message> Drop for Window<T> {
    fn drop(&mut self) {
        // This fails only after the job has ended, when there is nothing left to free.
        self.permit.enter(|mpi| mpi.release_window(self.id)).ok();
    }
}

impl<T: Message> fmt::Debug for Window<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Window").field("rank", &self.rank).field("lens", &self.lens).finish_non_exhaustive()
    }
}
