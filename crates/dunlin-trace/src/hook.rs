//! What surrounds each call of the program's. While it is off, a call pays for one load and one branch.

use std::cell::Cell;
use std::panic::Location;
use std::ptr;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::record::{self, Recorder};
use crate::{Line, Place};

#[doc(hidden)]
pub static ON: AtomicBool = AtomicBool::new(false);
#[doc(hidden)]
pub static CHECKING: AtomicBool = AtomicBool::new(false);

pub(crate) struct Thread {
    call: Cell<Option<Call>>,
    pub recorder: Cell<*mut Recorder>,
}

thread_local! {
    pub(crate) static THREAD: Thread = const { Thread { call: Cell::new(None), recorder: Cell::new(ptr::null_mut()) } };
}

thread_local! {
    /// The Rust interface's latest call. A program without debug information has no other way to name its line.
    static LATEST: Cell<Option<(&'static str, &'static Location<'static>)>> = const { Cell::new(None) };
}

/// A call of the program's.
#[derive(Clone, Copy, Debug)]
pub struct Call {
    pub name: &'static str,
    pub caller: Caller,
}

/// Where a call was made, in the form that is cheapest to get.
#[derive(Clone, Copy, Debug)]
pub enum Caller {
    /// Where the call returns to, or 0 if that is unknown.
    Address(usize),
    Source(&'static Location<'static>),
}

impl Caller {
    /// A form that makes sense outside this process.
    pub fn place(self) -> Place {
        match self {
            Caller::Address(address) => Place::of_return_address(address),
            Caller::Source(at) => Place::Source(Line { function: None, file: Some(at.file().into()), line: at.line() }),
        }
    }
}

/// Takes effect from each thread's next call.
pub fn turn_on() {
    ON.store(true, Relaxed);
}

/// Like [`turn_on`], and entry points then take their checked forms.
pub fn start_checking() {
    CHECKING.store(true, Relaxed);
    turn_on();
}

pub fn is_checking() -> bool {
    CHECKING.load(Relaxed)
}

#[inline(always)]
pub fn is_on() -> bool {
    ON.load(Relaxed)
}

/// The call that this thread is in, if the hook is on. A call within another, as from a callback or a language
/// binding, is part of the outer one.
pub fn current() -> Option<Call> {
    THREAD.with(|thread| thread.call.get())
}

/// Like [`current`], but with the hook off it is this thread's latest call of the Rust interface.
pub fn latest() -> Option<Call> {
    current().or(LATEST.get().map(|(name, at)| Call { name, caller: Caller::Source(at) }))
}

/// Marks a call of the Rust interface until the result is dropped. The function must be `#[track_caller]`.
#[inline(always)]
#[track_caller]
pub fn enter(name: &'static str) -> Scope {
    LATEST.set(Some((name, Location::caller())));
    if is_on() { enter_from_source(name, Location::caller()) } else { Scope { thread: ptr::null() } }
}

#[cold]
#[inline(never)]
fn enter_from_source(name: &'static str, at: &'static Location<'static>) -> Scope {
    Scope::open(Call { name, caller: Caller::Source(at) })
}

#[must_use = "the call ends when this is dropped"]
pub struct Scope {
    /// Null unless this is the outermost call.
    thread: *const Thread,
}

impl Scope {
    #[inline(always)]
    #[doc(hidden)]
    pub fn open(call: Call) -> Scope {
        // SAFETY: it has no destructor, so it lasts as long as the thread.
        let thread = unsafe { &*THREAD.with(ptr::from_ref) };
        if thread.call.get().is_some() {
            return Scope { thread: ptr::null() };
        }
        thread.call.set(Some(call));
        record::begin(thread, call);
        Scope { thread }
    }
}

impl Drop for Scope {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: a scope stays on the thread that it points to.
        if let Some(thread) = unsafe { self.thread.as_ref() } {
            close(thread);
        }
    }
}

#[inline(never)]
fn close(thread: &Thread) {
    record::end(thread);
    thread.call.set(None);
}
