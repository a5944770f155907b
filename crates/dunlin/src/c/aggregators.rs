//! Aggregation.

use super::entry::{Aligned, Entry, Object, Own, blame};
use crate::balance::{Aggregator, Outbox};
use crate::error::Inner;
use dunlin_c::addon::{Address, Array, Callback, Comm, Handle, Result, Table};
use dunlin_engine::error;
use std::cell::{Cell, UnsafeCell};
use std::ptr::NonNull;

type AggregatorHandle = Own<3>;
type Handler = extern "C-unwind" fn(*const u8, i32, i32, i32, *mut u8);

static AGGREGATORS: Table<AggregatorHandle, Object<State>> = Table::new();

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
            // SAFETY: the header gives the function this type, and it was checked for null.
            let handler: Handler = unsafe { handler.cast() };
            handler(aligned.hold(batch).as_ptr(), (batch.len() / size) as i32, source as i32, handle.0, state.start);
            own.lent.set(None);
            Ok(())
        })?)
    };
    let check = || {
        place.write([AggregatorHandle::NULL.0]).and(handler.required())?;
        if item_size > 0 { Ok(size) } else { Err(error!(Arg, "item_size is {item_size}, but must be at least 1")) }
    };
    let aggregator = entry.on(comm, |comm| Aggregator::new(comm, entry.site(), check(), Box::new(deliver)));
    let aggregator = aggregator.inspect_err(|_| drop(AGGREGATORS.release(handle)))?;
    // SAFETY: the program does not have the handle yet.
    unsafe { AGGREGATORS.peek(handle)?.state.aggregator.get().write(Some(aggregator)) };
    place.write([handle.0])
}

#[inline(always)]
pub fn push(entry: Entry, handle: AggregatorHandle, item: Array<u8>, dest: i32) -> Result<()> {
    // SAFETY: as in `with`; and either the handler is calling, with the outbox that it was lent, or nothing is borrowed.
    unsafe {
        let state = &AGGREGATORS.peek(handle)?.state;
        let outbox =
            state.lent.get().map(|mut lent| lent.as_mut()).or_else(|| Some(&mut state.outside_handler()?.outbox));
        // A copy of a known size is one instruction.
        let pushed = match (outbox, state.item_size, item.check(1).is_ok()) {
            (Some(outbox), 8, true) => outbox.try_push(item.read(8)?, dest as usize),
            (Some(outbox), 4, true) => outbox.try_push(item.read(4)?, dest as usize),
            (Some(outbox), 16, true) => outbox.try_push(item.read(16)?, dest as usize),
            _ => false,
        };
        if pushed { Ok(()) } else { push_in_full(entry, handle, item, dest) }
    }
}

#[inline(never)]
fn push_in_full(entry: Entry, handle: AggregatorHandle, item: Array<u8>, dest: i32) -> Result<()> {
    with(handle, |state| {
        let item = item.read(state.item_size)?;
        // SAFETY: as in `push`.
        match unsafe { (state.lent.get().map(|mut lent| lent.as_mut()), state.outside_handler()) } {
            (Some(outbox), _) => outbox.push_wide(item, dest.into()),
            (_, aggregator) => aggregator.expect("it has been made").during(entry.site()).push_wide(item, dest.into()),
        }
    })
}

pub fn flush(entry: Entry, handle: AggregatorHandle) -> Result<()> {
    // SAFETY: as in `push`.
    with(handle, |state| match unsafe { state.outside_handler() } {
        Some(aggregator) => Ok(aggregator.during(entry.site()).flush()?),
        None => Err(error!(Other, "the aggregator's own handler cannot call this")),
    })
}

pub fn free(entry: Entry, place: Array<i32>) -> Result<()> {
    let handle = AggregatorHandle::at(&place)?;
    flush(entry, handle)?;
    AGGREGATORS.release(handle).and(place.write([AggregatorHandle::NULL.0]))
}
