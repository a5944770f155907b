//! Generalized requests. The engine says when one is complete; its callbacks are kept here, under the engine's lock.

use super::enter;
use crate::args::{Address, Callback, Request, StatusPlace};
use crate::fault::{Fault, Result, fault};
use crate::objects::table::lock;
use dunlin_engine::{Mpi, RequestId};
use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

static REQUESTS: Mutex<BTreeMap<u32, Generalized>> = Mutex::new(BTreeMap::new());

/// Whether `REQUESTS` has any, so that other requests need not look there.
static ANY: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Event {
    Completed,
    Freed,
}

#[derive(Clone, Copy)]
struct Generalized {
    query: Callback,
    free: Callback,
    cancel: Callback,
    extra_state: usize,
    /// The first of the two events to happen. The second ends the request.
    first: Option<Event>,
}

impl Generalized {
    /// Calls one of the callbacks, if the program gave it.
    ///
    /// # Safety
    /// `F` is the callback's type.
    unsafe fn call<F: Copy>(callback: Callback, name: &'static str, call: impl FnOnce(F) -> i32) -> Result<()> {
        // SAFETY: the caller's promise.
        Fault::from_callback(name, if callback.address() == 0 { 0 } else { call(unsafe { callback.cast() }) })
    }

    fn query(self, status: StatusPlace) -> Result<()> {
        let call = |query: extern "C-unwind" fn(usize, *mut i32) -> i32| status.lend(|it| query(self.extra_state, it));
        // SAFETY: the type is `MPI_Grequest_query_function`.
        unsafe { Self::call(self.query, "the request's query callback", call) }
    }

    fn free(self) -> Result<()> {
        let call = |free: extern "C-unwind" fn(usize) -> i32| free(self.extra_state);
        // SAFETY: the type is `MPI_Grequest_free_function`.
        unsafe { Self::call(self.free, "the request's free callback", call) }
    }
}

/// Replaces or removes the record of a request.
fn store(id: RequestId, request: Option<Generalized>) {
    let mut requests = lock(&REQUESTS);
    match request {
        Some(request) => requests.insert(id.bits(), request),
        None => requests.remove(&id.bits()),
    };
    ANY.store(!requests.is_empty(), Relaxed);
}

fn find(id: RequestId) -> Option<Generalized> {
    lock(&REQUESTS).get(&id.bits()).copied()
}

#[inline(always)]
pub(super) fn any_exist() -> bool {
    ANY.load(Relaxed)
}

#[cold]
pub(super) fn is_one(id: RequestId) -> bool {
    find(id).is_some()
}

pub fn grequest_start(query: Callback, free: Callback, cancel: Callback, extra_state: Address) -> Result<Request> {
    let mut mpi = enter()?;
    let id = mpi.start_manual()?;
    store(id, Some(Generalized { query, free, cancel, extra_state: extra_state.value(), first: None }));
    Ok(id.into())
}

pub fn grequest_complete(request: Request) -> Result<()> {
    let (mut mpi, id) = (enter()?, request.id()?);
    if !is_one(id) {
        return Err(fault!(Request, "the request is not a generalized one"));
    }
    mpi.complete_manual(id)?;
    note(mpi, id, Event::Completed)
}

/// Notes an event, if the request is a generalized one.
#[cold]
pub(super) fn note(mpi: Mpi, id: RequestId, event: Event) -> Result<()> {
    let Some(request) = find(id) else { return Ok(()) };
    store(id, request.first.is_none().then_some(Generalized { first: Some(event), ..request }));
    drop(mpi);
    if request.first.is_some() { request.free() } else { Ok(()) }
}

/// Reports on a complete request, and perhaps ends it.
#[cold]
pub(super) fn conclude(mpi: &mut Mpi, id: RequestId, status: StatusPlace, retire: bool) -> Result<()> {
    let request = find(id).expect("the caller has checked");
    if retire {
        mpi.retire(id);
        store(id, None);
    }
    mpi.unlocked(|| {
        let queried = request.query(status);
        // The standard returns the code of the last callback.
        if retire { request.free().and(queried) } else { queried }
    })
}

pub(super) fn call_cancel(mpi: Mpi, id: RequestId) -> Result<()> {
    let request = find(id).expect("the caller has checked");
    drop(mpi);
    let complete = request.first == Some(Event::Completed);
    let call = |cancel: extern "C-unwind" fn(usize, i32) -> i32| cancel(request.extra_state, complete.into());
    // SAFETY: the type is `MPI_Grequest_cancel_function`.
    unsafe { Generalized::call(request.cancel, "the request's cancel callback", call) }
}
