//! The entry points of `dunlin.h`, and what their bodies share.
//!
//! A body takes the function's arguments in order, converted as for MPI's functions. The C caller promises that they are
//! as the header describes, and keeps to its thread level.

use crate::Comm;
use crate::access::Permit;
use crate::balance::Site;
use crate::error::Inner;
use dunlin_c::addon::{self, Array, Dialect, Fault, Handle, Result};
use dunlin_engine::error;
use dunlin_trace::hook::{Call, Caller};
use std::mem::ManuallyDrop;

/// Defines the functions of `dunlin.h` for an ABI, whose communicators have the type `$comm`.
#[doc(hidden)]
#[macro_export]
macro_rules! export_balancing {
    ($abi:ident, $comm:ty) => {
        $crate::export_balancing! { $abi:
            Dunlin_Assign = plans::assign(tasks: i32, cost: *mut f64, ranks: i32, speed: *mut f64, owner: *mut i32);
            Dunlin_Reassign = plans::reassign(
                tasks: i32, cost: *mut f64, ranks: i32, speed: *mut f64, tolerance: f64, owner: *mut i32);
            Dunlin_Split = plans::split(
                items: i32, weight: *mut f64, ranks: i32, speed: *mut f64, counts: *mut i32, displs: *mut i32);
            Dunlin_Split_c = plans::split_c(
                items: i64, weight: *mut f64, ranks: i32, speed: *mut f64, counts: *mut i64, displs: *mut i64);
            Dunlin_Split_cyclic = plans::split_cyclic(
                items: i32, block: i32, ranks: i32, counts: *mut i32, displs: *mut i32, order: *mut i32);
            Dunlin_Speeds = plans::speeds(work: *mut u8, state: *mut u8, speed: *mut f64, comm: $comm);
            Dunlin_Comm_split_by_cost = plans::split_by_cost(
                comm: $comm, tasks: i32, cost: *mut f64, mine: *mut i32, count: *mut i32, newcomm: *mut $comm);
            Dunlin_Loop_start = loops::start(first: i64, end: i64, schedule: i32, comm: $comm, handle: *mut i32);
            Dunlin_Loop_next = loops::next(handle: *mut i32, first: *mut i64, end: *mut i64, flag: *mut i32);
            Dunlin_Loop_cancel = loops::cancel(handle: *mut i32);
            Dunlin_Map = pools::map(function: *mut u8, state: *mut u8, tasks: *mut u8, count: i64, task_size: i32,
                results: *mut u8, result_size: i32, flags: i32, root: i32, comm: $comm);
            Dunlin_Pool_create = pools::create(function: *mut u8, state: *mut u8, task_size: i32, result_size: i32,
                flags: i32, root: i32, comm: $comm, pool: *mut i32);
            Dunlin_Pool_add = pools::add(pool: i32, tasks: *mut u8, count: i64);
            Dunlin_Pool_poll = pools::poll(pool: i32);
            Dunlin_Pool_run = pools::run(pool: i32, count: *mut i64);
            Dunlin_Pool_results = pools::results(pool: i32, results: *mut u8, capacity: i64);
            Dunlin_Pool_free = pools::free(pool: *mut i32);
            Dunlin_Rebalance = migration::rebalance(
                count: i32, time: *mut f64, speed: f64, tolerance: f64, dest: *mut i32, newcount: *mut i32, comm: $comm);
            Dunlin_Migrate = migration::migrate(sendbuf: *mut u8, count: i32, size: i32, dest: *mut i32,
                recvbuf: *mut u8, capacity: i32, newcount: *mut i32, comm: $comm);
            Dunlin_Migratev = migration::migrate_varied(sendbuf: *mut u8, count: i32, sizes: *mut i32, dest: *mut i32,
                recvbuf: *mut u8, capacity: i64, newbytes: *mut i64, comm: $comm);
            Dunlin_Aggregator_create = aggregators::create(
                handler: *mut u8, state: *mut u8, item_size: i32, comm: $comm, aggregator: *mut i32);
            Dunlin_Aggregator_flush = aggregators::flush(aggregator: i32);
            Dunlin_Aggregator_free = aggregators::free(aggregator: *mut i32);
        }
        $crate::__private::c::export_with_caller!(
            Dunlin_Aggregator_push(aggregator: i32, item: *mut u8, dest: i32) -> i32, caller => {
                use $crate::__private::c::{Caller, aggregators::try_push};
                // Apart, so that the short way needs no stack frame.
                #[inline(never)]
                #[allow(improper_ctypes_definitions, reason = "only Rust calls it")]
                extern "C-unwind" fn in_full(aggregator: i32, item: *mut u8, dest: i32, caller: Caller) -> i32 {
                    $crate::export_balancing!(
                        @call $abi, caller, Dunlin_Aggregator_push = aggregators::push(aggregator, item, dest))
                }
                // SAFETY: the caller passes what the header describes.
                unsafe { try_push(aggregator, item, dest) }.map_or_else(|| in_full(aggregator, item, dest, caller), |()| 0)
            }
        );
    };
    ($abi:ident: $($name:ident = $module:ident::$body:ident($($argument:ident: $type:ty),*);)*) => {$(
        $crate::__private::c::export_with_caller!($name($($argument: $type),*) -> i32, caller => {
            $crate::export_balancing!(@call $abi, caller, $name = $module::$body($($argument),*))
        });
    )*};
    (@call $abi:ident, $caller:ident, $name:ident = $module:ident::$body:ident($($argument:ident),*)) => {{
        use $crate::__private::c::{self, addon};
        let abi = <c::$abi as c::Abi>::DIALECT;
        // SAFETY: the caller passes what the header describes, and keeps to its thread level.
        let outcome = unsafe {
            let entry = c::Entry::new(abi, stringify!($name), $caller);
            c::$module::$body(entry, $(addon::FromC::from_c($argument, abi, stringify!($argument))),*)
        };
        outcome.map_or_else(|fault| addon::report(abi, stringify!($name), fault), |()| 0)
    }};
}

/// A call from C.
#[derive(Clone, Copy)]
pub struct Entry {
    pub(super) abi: &'static Dialect,
    name: &'static str,
    caller: Caller,
}

impl Entry {
    /// # Safety
    /// It is given only to the body of the function `name`, with that function's arguments.
    #[inline(always)]
    pub unsafe fn new(abi: &'static Dialect, name: &'static str, caller: Caller) -> Self {
        Self { abi, name, caller }
    }

    pub(super) fn site(self) -> Site {
        Site(Call { name: self.name, caller: self.caller })
    }

    /// Runs `work` on the program's communicator, whose handler hears of an error.
    pub(super) fn on<T>(self, handle: addon::Comm, work: impl FnOnce(&Comm) -> Inner<T>) -> Result<T> {
        let id = handle.id()?;
        // SAFETY: the C caller keeps to its thread level.
        let permit = unsafe { Permit::new() };
        let comm = permit.enter(|mpi| Comm::new(mpi, id, permit)).map(ManuallyDrop::new);
        comm.and_then(|comm| work(&comm)).map_err(blame(handle))
    }
}

/// Makes an error one for this communicator's handler.
pub(super) fn blame(comm: addon::Comm) -> impl Fn(dunlin_engine::Error) -> Fault {
    move |error| Fault::from(error).on(Some(comm))
}

/// The elements of an array that may be null.
pub(super) fn optional<T>(array: &Array<T>, length: usize) -> Option<&[T]> {
    array.check(1).and_then(|()| array.read(length)).ok()
}

/// The handle of a loop, a pool or an aggregator. It is an `int` in every ABI.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Own<const KIND: u32>(pub(super) i32);

impl<const KIND: u32> Own<KIND> {
    /// The handle at a place of the program's.
    pub(super) fn at(place: &Array<i32>) -> Result<Self> {
        Ok(Self(place.read(1)?[0]))
    }
}

impl<const KIND: u32> Handle for Own<KIND> {
    const NULL: Self = Self(0);
    const BITS: u32 = 28;
    const NOUN: &'static str = ["a Dunlin_Loop", "a Dunlin_Pool", "a Dunlin_Aggregator"][KIND as usize - 1];

    #[inline(always)]
    fn import(raw: u64, _: &Dialect) -> Self {
        Self(raw as i32)
    }

    fn export(self, _: &Dialect) -> u64 {
        self.0 as u64
    }

    fn from_bits(bits: u32) -> Self {
        Self((KIND << Self::BITS | bits).cast_signed())
    }

    #[inline(always)]
    fn bits(self) -> Option<u32> {
        Some(self.0.cast_unsigned() ^ KIND << Self::BITS).filter(|bits| bits >> Self::BITS == 0)
    }

    #[cold]
    fn invalid(self) -> Fault {
        match (self.0, Self::NOUN, self.bits()) {
            (0, noun, _) => error!(Arg, "the null handle is not {noun}"),
            (handle, noun, Some(_)) => error!(Arg, "handle {handle:#x} is of {noun} that has been freed"),
            (handle, noun, None) => error!(Arg, "handle {handle:#x} is not {noun}"),
        }
        .into()
    }
}

/// What a handle stands for.
pub(super) struct Object<T> {
    /// The communicator that it was made on, whose handler hears of its errors.
    pub comm: addon::Comm,
    pub state: T,
}

// SAFETY: one thread at a time uses a handle, and only where its thread level lets it call MPI.
unsafe impl<T> Send for Object<T> {}
// SAFETY: as for `Send`.
unsafe impl<T> Sync for Object<T> {}

/// Bytes that are aligned for any C type.
#[derive(Default)]
pub(super) struct Aligned(Vec<u128>);

impl Aligned {
    #[inline]
    pub fn bytes(&mut self, len: usize) -> &mut [u8] {
        self.0.resize(len.div_ceil(size_of::<u128>()), 0);
        &mut bytemuck::cast_slice_mut(&mut self.0)[..len]
    }

    /// `bytes` themselves if they are aligned, or else a copy.
    #[inline]
    pub fn hold<'a>(&'a mut self, bytes: &'a [u8]) -> &'a [u8] {
        if bytes.as_ptr().cast::<u128>().is_aligned() {
            return bytes;
        }
        let copy = self.bytes(bytes.len());
        copy.copy_from_slice(bytes);
        copy
    }
}
