//! Aggregation.

use super::entry::{Aligned, Entry, Object, Own, blame};
use crate::balance::{Aggregator, Outbox};
use crate::error::Inner;
use dunlin_c::addon::{Address, Array, Callback, Comm, Handle, Result, Table};
use dunlin_engine::error;
use std::cell::{Cell, UnsafeCell};
use std::ptr::NonNull;
use std::sync::atomic::AtomicI32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

type AggregatorHandle = Own<3>;
type Handler = extern "C-unwind" fn(*const u8, i32, i32, i32, *mut u8);

static AGGREGATORS: Table<AggregatorHandle, Object<State>> = Table::new();

/// The outboxes of aggregators with small items, for [`try_push`]. Finding one in the table takes longer than a push.
static SHORTCUTS: [Shortcut; 64] = [const { Shortcut { handle: AtomicI32::new(0), aim: Cell::new(None) } }; _];

struct Shortcut {
    handle: AtomicI32,
    /// The outbox that a push goes to now, and the size of an item.
    aim: Cell<Option<(NonNull<Outbox<u8>>, usize)>>,
}

// SAFETY: only the thread that is using `handle` writes `aim`, and a free shortcut's is `None`.
unsafe impl Sync for Shortcut {}

impl Shortcut {
    #[inline(always)]
    fn place(handle: i32) -> &'static Self {
        &SHORTCUTS[handle as usize % SHORTCUTS.len()]
    }

    #[inline(always)]
    fn of(handle: i32) -> Option<&'static Self> {
        Some(Self::place(handle)).filter(|it| it.handle.load(Relaxed) == handle && handle != 0)
    }

    /// Of two aggregators with the same place, the second has no shortcut.
    fn open(handle: i32) {
        // Pairs with the store in `close`.
        Self::place(handle).handle.compare_exchange(0, handle, Acquire, Relaxed).ok();
    }

    /// It must be called again, perhaps with `None`, before the outbox is reached in another way.
    fn aim(handle: AggregatorHandle, outbox: Option<NonNull<Outbox<u8>>>, size: usize) {
        Self::of(handle.0).inspect(|it| it.aim.set(outbox.zip(Some(size))));
    }

    fn close(handle: i32) {
        Self::of(handle).inspect(|it| it.handle.store(0, Release));
    }
}

struct State {
    item_size: usize,
    /// Set while the handler runs, when the aggregator itself is borrowed.
    lent: Cell<Option<NonNull<Outbox<u8>>>>,
    /// Its handler needs the handle, so it is made after that.
    aggregator: UnsafeCell<Option<Aggregator<'static, u8>>>,
}

impl State {
    /// # Safety
    /// No other result of this is in use, unless it is running the handler.
    #[inline(always)]
    #[expect(clippy::mut_from_ref)]
    unsafe fn outside_handler(&self) -> Option<&mut Aggregator<'static, u8>> {
        // SAFETY: the caller's promise.
        self.lent.get().is_none().then(|| unsafe { &mut *self.aggregator.get() })?.as_mut()
    }
}

/// Runs `work` on an aggregator, whose communicator's handler hears of an error.
#[inline(always)]
fn with(handle: AggregatorHandle, work: impl FnOnce(&State) -> Inner<()>) -> Result<()> {
    // SAFETY: only this thread uses the handle, and a handler cannot release it.
    let object = unsafe { AGGREGATORS.peek(handle)? };
    work(&object.state).map_err(blame(object.comm))
}

pub fn create(
    entry: Entry,
    handler: Callback,
    state: Address,
    item_size: i32,
    comm: Comm,
    place: Array<i32>,
) -> Result<()> {
    let size = item_size as usize;
    let object = Object { comm, state: State { item_size: size, lent: None.into(), aggregator: None.into() } };
    let (handle, mut aligned) = (AGGREGATORS.insert(object)?, Aligned::default());
    let deliver = move |batch: &[u8], source: usize, outbox: &mut Outbox<u8>| {
        Ok(with(handle, |own| {
            own.lent.set(Some(outbox.into()));
            Shortcut::aim(handle, own.lent.get(), size);
            // SAFETY: the header gives the function this type, and it was checked for null.
            let handler: Handler = unsafe { handler.cast() };
            handler(aligned.hold(batch).as_ptr(), (batch.len() / size) as i32, source as i32, handle.0, state.start);
            own.lent.set(None);
            Shortcut::aim(handle, None, size);
            Ok(())
        })?)
    };
    let check = || {
        place.write([AggregatorHandle::NULL.0]).and(handler.required())?;
        if item_size > 0 { Ok(size) } else { Err(error!(Arg, "item_size is {item_size}, but must be at least 1")) }
    };
    let aggregator = entry.on(comm, |comm| Aggregator::new(comm, entry.site(), check(), Box::new(deliver)));
    let aggregator = aggregator.inspect_err(|_| drop(AGGREGATORS.release(handle)))?;
    with(handle, |own| {
        // SAFETY: the program does not have the handle yet.
        unsafe { own.aggregator.get().write(Some(aggregator)) };
        if (4..=32).contains(&size) {
            Shortcut::open(handle.0);
        }
        Ok(())
    })?;
    place.write([handle.0])
}

/// The short way of [`push`], which calls nothing. It changes nothing unless it succeeds.
///
/// # Safety
/// The arguments are as the header describes.
#[inline(always)]
pub unsafe fn try_push(handle: i32, item: *const u8, dest: i32) -> Option<()> {
    /// Copies from one to two `T`s of bytes.
    #[inline(always)]
    unsafe fn copy<T>(from: *const u8, to: *mut u8, size: usize) {
        for start in [0, size - size_of::<T>()] {
            // SAFETY: the caller's promise.
            unsafe { to.add(start).cast::<T>().write_unaligned(from.add(start).cast::<T>().read_unaligned()) };
        }
    }
    let (mut outbox, size) = Shortcut::of(handle)?.aim.get()?;
    // The first page holds null and the ABIs' other special addresses.
    if item.addr() < 4096 {
        return None;
    }
    // SAFETY: nothing else uses an outbox while a shortcut aims at it. Its items have 4 to 32 bytes.
    unsafe {
        let place = outbox.as_mut().try_grow(size, dest as usize)?;
        match size {
            8..=16 => copy::<u64>(item, place, size),
            ..8 => copy::<u32>(item, place, size),
            _ => copy::<u128>(item, place, size),
        }
    }
    Some(())
}

pub fn push(entry: Entry, handle: AggregatorHandle, item: Array<u8>, dest: i32) -> Result<()> {
    with(handle, |state| {
        let item = item.read(state.item_size)?;
        // SAFETY: either the handler is calling, with the outbox that it was lent, or nothing is borrowed.
        match unsafe { (state.lent.get().map(|mut lent| lent.as_mut()), state.outside_handler()) } {
            (Some(outbox), _) => outbox.push_wide(item, dest.into()),
            (_, aggregator) => {
                let aggregator = aggregator.expect("it has been made").during(entry.site());
                Shortcut::aim(handle, None, 0);
                aggregator.push_wide(item, dest.into())?;
                Shortcut::aim(handle, Some((&mut aggregator.outbox).into()), state.item_size);
                Ok(())
            }
        }
    })
}

pub fn flush(entry: Entry, handle: AggregatorHandle) -> Result<()> {
    // SAFETY: as in `push`.
    with(handle, |state| match unsafe { state.outside_handler() } {
        Some(aggregator) => {
            Shortcut::aim(handle, None, 0);
            Ok(aggregator.during(entry.site()).flush()?)
        }
        None => Err(error!(Other, "the aggregator's own handler cannot call this")),
    })
}

pub fn free(entry: Entry, place: Array<i32>) -> Result<()> {
    let handle = AggregatorHandle::at(&place)?;
    flush(entry, handle)?;
    Shortcut::close(handle.0);
    AGGREGATORS.release(handle).and(place.write([AggregatorHandle::NULL.0]))
}
