//! The task pool.

use super::entry::{Aligned, Entry, Object, Own, blame};
use crate::balance::agree::member;
use crate::balance::pool::{Batch, Results, Running};
use crate::balance::{Pool, Sharing};
use crate::error::Inner;
use crate::{Comm, ErrorKind};
use dunlin_c::addon::{self, Address, Array, Callback, Handle, Result, Table, length};
use dunlin_engine::error;
use std::cell::{Cell, RefCell};
use std::ptr::NonNull;

type PoolHandle = Own<2>;
type Function = extern "C-unwind" fn(*const u8, *mut u8, i32, *mut u8) -> i32;

const MASTER: i32 = 1;
const PROGRESS_BAR: i32 = 2;

static POOLS: Table<PoolHandle, Object<State>> = Table::new();

struct State {
    comm: Comm,
    pool: Pool,
    is_root: bool,
    function: Function,
    argument: *mut u8,
    task_size: usize,
    result_size: usize,
    /// `Dunlin_Map` has no room for more results.
    may_grow: bool,
    /// The tasks that the root has added for the next run, and their number.
    added: RefCell<(Vec<u8>, usize)>,
    results: RefCell<Results>,
    /// Set while a task runs.
    running: Cell<Option<NonNull<Running>>>,
}

/// The arguments that every pool is made from.
struct Recipe {
    function: Callback,
    state: Address,
    task_size: i32,
    result_size: i32,
    flags: i32,
    root: i32,
    comm: addon::Comm,
}

/// `count` items of `size` bytes.
fn items(array: &Array<u8>, count: i64, size: usize) -> Result<&[u8]> {
    let bytes = length("count", count)?.checked_mul(size).filter(|&bytes| isize::try_from(bytes).is_ok());
    array.read(bytes.ok_or_else(|| error!(Count, "count {count} is more items of {size} bytes than memory holds"))?)
}

impl Recipe {
    /// Collective. `check` is told whether this rank is the root, and the sizes.
    fn make(
        self,
        entry: Entry,
        may_grow: bool,
        check: impl FnOnce(bool, [usize; 2]) -> Result<()>,
    ) -> Result<PoolHandle> {
        let Self { function, state, task_size, result_size, flags, root, comm } = self;
        let sharing = if flags & MASTER == 0 { Sharing::Stealing } else { Sharing::Master };
        let pool = Pool::default().root(root as usize).sharing(sharing).progress_bar(flags & PROGRESS_BAR != 0);
        let state = entry.on(comm, |comm| {
            let _call = entry.site().mark();
            let check = || {
                if flags & !(MASTER | PROGRESS_BAR) != 0 {
                    return Err(error!(Arg, "flags {flags} is not made of DUNLIN_POOL_ constants"));
                }
                let is_root = member(ErrorKind::Root, "root", root.into(), comm.size())? == comm.rank();
                let sizes = [length("task_size", task_size)?, length("result_size", result_size)?];
                check(is_root, sizes)?;
                // SAFETY: the header gives the function this type.
                Ok((unsafe { function.required()?.cast() }, is_root, sizes))
            };
            let sizes = [task_size, result_size].map(|size| Some(size as usize));
            let (function, is_root, [task_size, result_size]) = pool.agree(comm, check(), sizes)?;
            let (added, results, running) = Default::default();
            let (comm, argument) = (comm.duplicate()?, state.start);
            Ok(State {
                comm,
                pool,
                is_root,
                function,
                argument,
                task_size,
                result_size,
                may_grow,
                added,
                results,
                running,
            })
        })?;
        POOLS.insert(Object { comm, state })
    }
}

impl State {
    fn outside_tasks(&self) -> Inner<()> {
        self.running.get().map_or(Ok(()), |_| Err(error!(Other, "a task of the same pool cannot call this")))
    }

    fn run(&self, entry: Entry, handle: PoolHandle, tasks: &[u8], count: usize) -> Inner<(u64, Results)> {
        /// Clears the pointer even if a C++ exception leaves the task.
        struct Inside<'a>(&'a Cell<Option<NonNull<Running>>>);
        impl Drop for Inside<'_> {
            fn drop(&mut self) {
                self.0.set(None);
            }
        }
        let pack = |index: usize, bytes: &mut Vec<u8>| {
            bytes.extend_from_slice(&tasks[index * self.task_size..][..self.task_size]);
            Ok(())
        };
        let batch = Batch { count, pack, sizes: [Some(self.task_size), Some(self.result_size)] };
        let (mut input, mut output) = (Aligned::default(), Aligned::default());
        self.pool.run_bytes(&self.comm, entry.site(), Ok(batch), |task, records, running| {
            let result = output.bytes(self.result_size);
            result.fill(0);
            self.running.set(Some(running.into()));
            let _inside = Inside(&self.running);
            let code = (self.function)(input.hold(task).as_ptr(), result.as_mut_ptr(), handle.0, self.argument);
            records.extend_from_slice(result);
            if code == 0 { Ok(()) } else { Err(error!(Other, "it returned {code}")) }
        })
    }

    fn write(&self, results: &Results, place: &Array<u8>) -> Result<()> {
        place.check(results.iter().len())?;
        let mut results = results.iter().enumerate();
        results.try_for_each(|(index, result)| place.after(index * self.result_size).write(result.iter().copied()))
    }
}

/// Runs `work` on a pool, whose communicator's handler hears of an error.
fn with<T>(handle: PoolHandle, work: impl FnOnce(&State) -> Inner<T>) -> Result<T> {
    // SAFETY: only this thread uses the handle, and a task cannot release it.
    let object = unsafe { POOLS.peek(handle)? };
    work(&object.state).map_err(blame(object.comm))
}

pub fn map(
    entry: Entry,
    function: Callback,
    state: Address,
    tasks: Array<u8>,
    count: i64,
    task_size: i32,
    results: Array<u8>,
    result_size: i32,
    flags: i32,
    root: i32,
    comm: addon::Comm,
) -> Result<()> {
    let check = |is_root, [task_size, result_size]: [usize; 2]| match is_root {
        true => items(&tasks, count, task_size).and(results.check(usize::from(count > 0 && result_size > 0))),
        false => Ok(()),
    };
    let handle = Recipe { function, state, task_size, result_size, flags, root, comm }.make(entry, false, check)?;
    let outcome = with(handle, |state| {
        let count = if state.is_root { count } else { 0 };
        let (_, gathered) = state.run(entry, handle, items(&tasks, count, state.task_size)?, count as usize)?;
        Ok(state.write(&gathered, &results)?)
    });
    POOLS.release(handle).and(outcome)
}

pub fn create(
    entry: Entry,
    function: Callback,
    state: Address,
    task_size: i32,
    result_size: i32,
    flags: i32,
    root: i32,
    comm: addon::Comm,
    pool: Array<i32>,
) -> Result<()> {
    let recipe = Recipe { function, state, task_size, result_size, flags, root, comm };
    pool.write([PoolHandle::NULL.0]).ok();
    pool.write([recipe.make(entry, true, |_, _| pool.check(1))?.0])
}

pub fn add(_: Entry, pool: PoolHandle, tasks: Array<u8>, count: i64) -> Result<()> {
    with(pool, |state| {
        let (size, bytes) = (state.task_size, items(&tasks, count, state.task_size)?);
        match state.running.get() {
            Some(_) if !state.may_grow => {
                Err(error!(Other, "a task of Dunlin_Map cannot add tasks; use Dunlin_Pool_create"))
            }
            Some(mut running) => (0..count as usize).try_for_each(|index| {
                // SAFETY: the run lent this pointer to the task that is calling.
                unsafe { running.as_mut() }.add(|stack| {
                    stack.extend_from_slice(&bytes[index * size..][..size]);
                    Ok(())
                })
            }),
            None if !state.is_root && count > 0 => Err(error!(Other, "outside a task, only the root can add tasks")),
            None => {
                let (all, number) = &mut *state.added.borrow_mut();
                all.extend_from_slice(bytes);
                *number += count as usize;
                Ok(())
            }
        }
    })
}

pub fn poll(_: Entry, pool: PoolHandle) -> Result<()> {
    // SAFETY: as in `add`.
    with(pool, |state| state.running.get().map_or(Ok(()), |mut running| unsafe { running.as_mut() }.poll()))
}

pub fn run(entry: Entry, pool: PoolHandle, count: Array<i64>) -> Result<()> {
    with(pool, |state| {
        state.outside_tasks()?;
        let ((tasks, added), _) = (state.added.take(), state.results.take());
        let (total, results) = state.run(entry, pool, &tasks, added)?;
        state.results.replace(results);
        Ok(count.write([total as i64])?)
    })
}

pub fn results(_: Entry, pool: PoolHandle, results: Array<u8>, capacity: i64) -> Result<()> {
    with(pool, |state| {
        let gathered = state.results.borrow();
        match gathered.iter().len() {
            count if count > length("capacity", capacity)? => {
                Err(error!(Truncate, "there are {count} results, but capacity is {capacity}"))
            }
            _ => Ok(state.write(&gathered, &results)?),
        }
    })
}

pub fn free(_: Entry, pool: Array<i32>) -> Result<()> {
    let handle = PoolHandle::at(&pool)?;
    with(handle, State::outside_tasks)?;
    POOLS.release(handle).and(pool.write([PoolHandle::NULL.0]))
}
