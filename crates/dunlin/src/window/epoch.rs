//! Epochs, and the operations in them.

use super::{Combiner, Window, filled};
use crate::access::never_unwinding;
use crate::buffer::region::{EMPTY, Region, of_items};
use crate::error::{During, Inner};
use crate::reducer::word_of;
use crate::{Bits, Buffer, BufferMut, Group, Message, Number, Result};
use dunlin_data::{Datatype, Kernel, Named, Op};
use dunlin_engine::window::{Action, LockKind, Operation, Spot, Target};
use dunlin_engine::{Mpi, Party, error};
use dunlin_trace::hook;
use std::fmt;
use std::marker::PhantomData;

/// Access to the items of other ranks, and of this one. One of [`Window`]'s methods gives it to a closure.
///
/// An operation names a rank and the index of its first item there. When it returns, its buffers are free and its
/// result is there. What it writes has reached the target once the epoch is over, or has been [flushed](Self::flush).
///
/// Accumulates, loads and swaps of one number exclude each other, and take effect in this rank's order. Puts and gets
/// have no order, so they must not share an item with anything that writes it.
///
/// ```
/// # dunlin::launch(3); dunlin::run(|world| {
/// let counter = world.window::<u64>(1)?;
/// let ticket = counter.lock_all(|epoch| epoch.fetch(dunlin::Sum, 1, 0, 0))?;
/// let mut tickets = world.all_gather(&ticket)?;
/// tickets.sort();
/// assert_eq!(tickets, [0, 1, 2]);
/// # Ok(()) });
/// ```
pub struct Epoch<'scope, 'env: 'scope, T: Message> {
    window: &'env Window<T>,
    /// The one rank that it has locked. Its end completes nothing on others.
    only: Option<usize>,
    /// Invariant, so that nothing made inside the epoch can be lent to it.
    scope: PhantomData<&'scope mut &'scope ()>,
    env: PhantomData<&'env mut &'env ()>,
}

impl<T: Message> Window<T> {
    /// `end` completes all that `body` starts, if `begin` has succeeded.
    #[inline(always)]
    #[track_caller]
    fn epoch<'env, U>(
        &'env self,
        name: &'static str,
        only: Option<usize>,
        begin: impl FnOnce(&mut Mpi) -> Inner<()>,
        end: impl FnOnce(&mut Mpi) -> Inner<()>,
        body: impl for<'scope> FnOnce(&'scope Epoch<'scope, 'env, T>) -> Result<U>,
    ) -> Result<U> {
        let call = hook::enter(name);
        self.permit.enter(begin).during(name)?;
        drop(call);
        let result = never_unwinding(|| body(&Epoch { window: self, only, scope: PhantomData, env: PhantomData }));
        let _call = hook::enter(name);
        let ended = self.permit.enter(end).during(name);
        result.and_then(|value| ended.map(|()| value))
    }

    /// Runs `body` in an epoch that all ranks enter and leave together. All its operations are then complete.
    #[track_caller]
    pub fn fence<'env, U>(
        &'env self,
        body: impl for<'scope> FnOnce(&'scope Epoch<'scope, 'env, T>) -> Result<U>,
    ) -> Result<U> {
        self.epoch("Window::fence", None, |mpi| mpi.fence(self.id, true), |mpi| mpi.fence(self.id, false), body)
    }

    /// Waits until all `targets` [expose](Self::expose) their items to this rank, and runs `body` on those.
    ///
    /// ```
    /// # dunlin::launch(2); dunlin::run(|world| {
    /// let (window, other) = (world.window::<f64>(1)?, 1 - world.rank());
    /// let neighbors = world.group()?.include([other])?;
    /// window.expose(&neighbors, || window.access(&neighbors, |epoch| epoch.put(&0.5, other, 0)))?;
    /// assert_eq!(window.read(0)?, 0.5);
    /// # Ok(()) });
    /// ```
    #[track_caller]
    pub fn access<'env, U>(
        &'env self,
        targets: &Group,
        body: impl for<'scope> FnOnce(&'scope Epoch<'scope, 'env, T>) -> Result<U>,
    ) -> Result<U> {
        let begin = |mpi: &mut Mpi| mpi.start_access(self.id, &targets.0, false);
        self.epoch("Window::access", None, begin, |mpi| mpi.complete_access(self.id), body)
    }

    /// Opens this rank's items to `origins`, runs `body`, and waits until each has finished one [`Self::access`].
    #[track_caller]
    pub fn expose<U>(&self, origins: &Group, body: impl FnOnce() -> Result<U>) -> Result<U> {
        self.epoch(
            "Window::expose",
            None,
            |mpi| mpi.post(self.id, &origins.0, false),
            |mpi| mpi.wait_exposure(self.id),
            |_| body(),
        )
    }

    #[inline(always)]
    #[track_caller]
    fn locked<'env, U>(
        &'env self,
        (name, kind): (&'static str, LockKind),
        rank: usize,
        body: impl for<'scope> FnOnce(&'scope Epoch<'scope, 'env, T>) -> Result<U>,
    ) -> Result<U> {
        let target = Party::Rank(rank as i32);
        let begin = |mpi: &mut Mpi| self.check(rank, 0, 0).and_then(|()| mpi.lock_window(self.id, target, kind, false));
        self.epoch(name, Some(rank), begin, |mpi| mpi.unlock_window(self.id, target), body)
    }

    /// Runs `body` on the items of `rank`, which no other rank has locked meanwhile. Locks on several ranks may nest.
    ///
    /// ```
    /// # dunlin::launch(3); dunlin::run(|world| {
    /// let window = world.window_from(&[1.0])?;
    /// window.lock(0, |epoch| epoch.put(&(epoch.get(0, 0)? * 2.0), 0, 0))?;
    /// world.barrier()?;
    /// assert_eq!(window.lock_shared(0, |epoch| epoch.get(0, 0))?, 8.0);
    /// # Ok(()) });
    /// ```
    #[track_caller]
    pub fn lock<'env, U>(
        &'env self,
        rank: usize,
        body: impl for<'scope> FnOnce(&'scope Epoch<'scope, 'env, T>) -> Result<U>,
    ) -> Result<U> {
        self.locked(("Window::lock", LockKind::Exclusive), rank, body)
    }

    /// Like [`Self::lock`], but others may hold such a lock too.
    #[track_caller]
    pub fn lock_shared<'env, U>(
        &'env self,
        rank: usize,
        body: impl for<'scope> FnOnce(&'scope Epoch<'scope, 'env, T>) -> Result<U>,
    ) -> Result<U> {
        self.locked(("Window::lock_shared", LockKind::Shared), rank, body)
    }

    /// Like [`Self::lock_shared`], on every rank. No other rank has to call it.
    #[track_caller]
    pub fn lock_all<'env, U>(
        &'env self,
        body: impl for<'scope> FnOnce(&'scope Epoch<'scope, 'env, T>) -> Result<U>,
    ) -> Result<U> {
        self.epoch("Window::lock_all", None, |mpi| mpi.lock_all(self.id, false), |mpi| mpi.unlock_all(self.id), body)
    }
}

/// An operation on items of `element`, with the region that it reads and the one that it writes.
#[derive(Clone, Copy)]
struct Work<'a>(Action, Named, &'a Region, &'a Region);

impl<'scope, T: Message> Epoch<'scope, '_, T> {
    /// Starts an operation, and if it `waits`, does so until the regions are free.
    ///
    /// # Safety
    /// The regions hold items of `T`, and are borrowed until then, or else for `'scope`.
    #[inline(always)]
    unsafe fn operate(&self, work: Work, rank: usize, index: usize, waits: bool) -> Inner<()> {
        let Work(action, element, origin, result) = work;
        let quick = |mpi: &mut Mpi| {
            let (from, into, len) = (origin.as_contiguous()?, result.as_contiguous()?, origin.len().max(result.len()));
            let spot =
                Spot { window: self.window.id, rank: Party::Rank(rank.try_into().ok()?), displacement: index as i64 };
            let operand = |op| Some((Kernel::of_named(op, element)?, from.cast_const()));
            // SAFETY: the caller's promise.
            unsafe {
                match action {
                    Action::Put => mpi.try_put(spot, from, len),
                    Action::Get => mpi.try_get(spot, into, len),
                    Action::Accumulate(op) => mpi.try_accumulate(spot, Some(operand(op)?), None, len),
                    Action::GetAccumulate(Op::NoOp) => None,
                    Action::GetAccumulate(op) => mpi.try_accumulate(spot, Some(operand(op)?), Some(into), len),
                    Action::Swap => None,
                }
            }
        };
        // A loop of reads may be a wait for another rank, and so has to make progress now and then.
        let quick = |mpi: &mut Mpi| (result.is_empty() || mpi.has_patience(self.window.id)).then(|| quick(mpi))?;
        if self.only.is_none_or(|only| only == rank) && self.window.permit.attempt(quick).is_some() {
            return Ok(());
        }
        // SAFETY: the caller's promise.
        unsafe { self.operate_slowly(work, rank, index, waits) }
    }

    #[inline(never)]
    unsafe fn operate_slowly(&self, work: Work, rank: usize, index: usize, waits: bool) -> Inner<()> {
        let (Work(action, element, origin, result), id) = (work, self.window.id);
        let bytes = if result.is_empty() { origin.len() } else { result.len() };
        self.window.check(rank, index, bytes)?;
        if let Some(only) = self.only.filter(|&only| only != rank) {
            return Err(error!(RmaSync, "this epoch has locked rank {only}, not {rank}"));
        }
        let (count, datatype) = (bytes / element.size(), Datatype::named(element));
        let target = Target { rank: Party::Rank(rank as i32), displacement: index as i64, count, datatype };
        self.window.permit.enter(|mpi| {
            mpi.breathe(id, u16::from(!result.is_empty()));
            // SAFETY: as in `operate`. Without a request, the end of the epoch completes the operation.
            let request = unsafe { mpi.access_window(id, Operation { action, origin, result }, target, waits) }?;
            mpi.wait(request)?.error.map_or(Ok(()), Err)
        })
    }

    /// Runs an operation on regions that its caller borrows.
    #[inline(always)]
    fn run(&self, work: Work, rank: usize, index: usize) -> Inner<()> {
        // SAFETY: it waits.
        unsafe { self.operate(work, rank, index, true) }
    }

    /// Replaces items of `rank`, from `index`.
    #[inline(always)]
    #[track_caller]
    pub fn put<B: Buffer<Item = T> + ?Sized>(&self, items: &B, rank: usize, index: usize) -> Result<()> {
        let _call = hook::enter("Window::put");
        items
            .region()
            .and_then(|items| self.run(Work(Action::Put, Named::Byte, &items, &EMPTY), rank, index))
            .during("Window::put")
    }

    /// One item of `rank`.
    #[inline(always)]
    #[track_caller]
    pub fn get(&self, rank: usize, index: usize) -> Result<T> {
        let _call = hook::enter("Window::get");
        filled(|item| self.run(Work(Action::Get, Named::Byte, &EMPTY, item), rank, index)).during("Window::get")
    }

    /// Fills `items` with those of `rank`, from `index`.
    #[inline(always)]
    #[track_caller]
    pub fn get_into<B: BufferMut<Item = T> + ?Sized>(&self, items: &mut B, rank: usize, index: usize) -> Result<()> {
        let _call = hook::enter("Window::get_into");
        let get = |items| self.run(Work(Action::Get, Named::Byte, &EMPTY, &items), rank, index);
        items.region_mut().and_then(get).during("Window::get_into")
    }

    /// Like [`Self::get_into`], but the items come by the end of the epoch. Across a network, many then share one wait.
    ///
    /// ```
    /// # dunlin::launch(3); dunlin::run(|world| {
    /// let (window, mut all) = (world.window_from(&[10 * world.rank()])?, [0_usize; 3]);
    /// window.fence(|epoch| all.iter_mut().zip(0..).try_for_each(|(item, rank)| epoch.start_get(item, rank, 0)))?;
    /// assert_eq!(all, [0, 10, 20]);
    /// # Ok(()) });
    /// ```
    #[inline(always)]
    #[track_caller]
    pub fn start_get<B: BufferMut<Item = T> + ?Sized>(
        &'scope self,
        items: &'scope mut B,
        rank: usize,
        index: usize,
    ) -> Result<()> {
        let _call = hook::enter("Window::start_get");
        // SAFETY: the items are borrowed for the scope.
        let get = |items| unsafe { self.operate(Work(Action::Get, Named::Byte, &EMPTY, &items), rank, index, false) };
        items.region_mut().and_then(get).during("Window::start_get")
    }

    /// Combines `items` into those of `rank`, from `index`.
    #[inline(always)]
    #[track_caller]
    pub fn accumulate<C, B>(&self, _combiner: C, items: &B, rank: usize, index: usize) -> Result<()>
    where
        C: Combiner<T>,
        B: Buffer<Item = T> + ?Sized,
    {
        let _call = hook::enter("Window::accumulate");
        let accumulate = |items| self.run(Work(Action::Accumulate(C::OP), C::ELEMENT, &items, &EMPTY), rank, index);
        items.region().and_then(accumulate).during("Window::accumulate")
    }

    /// Combines `item` into one of `rank`, and gives what that was before.
    #[inline(always)]
    #[track_caller]
    pub fn fetch<C: Combiner<T>>(&self, _combiner: C, item: T, rank: usize, index: usize) -> Result<T> {
        let _call = hook::enter("Window::fetch");
        let action = Action::GetAccumulate(C::OP);
        filled(|old| self.run(Work(action, C::ELEMENT, &of_items(&item, 1)?, old), rank, index)).during("Window::fetch")
    }

    /// Like [`Self::get`], for an item that ranks may be accumulating into.
    #[track_caller]
    pub fn load(&self, rank: usize, index: usize) -> Result<T>
    where
        T: Number,
    {
        let _call = hook::enter("Window::load");
        filled(|item| self.run(Work(Action::GetAccumulate(Op::NoOp), T::NAMED, &EMPTY, item), rank, index))
            .during("Window::load")
    }

    /// Replaces an integer of `rank` with `new` if it is `expected`, and gives what it was before.
    #[track_caller]
    pub fn compare_and_swap(&self, expected: T, new: T, rank: usize, index: usize) -> Result<T>
    where
        T: Bits + Message<Element = T>,
    {
        const { assert!(size_of::<T>() == word_of::<T>().size()) };
        let (_call, both) = (hook::enter("Window::compare_and_swap"), [new, expected]);
        let swap =
            |old: &Region| self.run(Work(Action::Swap, word_of::<T>(), &of_items(both.as_ptr(), 2)?, old), rank, index);
        filled(swap).during("Window::compare_and_swap")
    }

    /// Waits until what this rank has written has reached its targets. Only a lock's epoch has this.
    #[inline(always)]
    #[track_caller]
    pub fn flush(&self) -> Result<()> {
        let (_call, Window { id, permit, .. }) = (hook::enter("Window::flush"), self.window);
        let rank = self.only.map(|rank| Party::Rank(rank as i32));
        match permit.attempt(|mpi| mpi.try_flush(*id, rank)) {
            Some(()) => Ok(()),
            None => permit.enter(|mpi| mpi.flush(*id, rank, false)).during("Window::flush"),
        }
    }
}

impl<T: Message> fmt::Debug for Epoch<'_, '_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Epoch").field("window", self.window).finish_non_exhaustive()
    }
}
