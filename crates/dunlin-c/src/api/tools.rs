//! The tool interface, `MPI_T`. It works from any thread, before `MPI_Init` and after `MPI_Finalize`.
//!
//! Its errors are codes that reach no error handler.

mod categories;
mod controls;
mod counters;
mod events;

pub use {categories::*, controls::*, counters::*, events::*};

use crate::abi::{Dialect, Family};
use crate::args::{Array, Choice, Constant, FromC, Text, ToC};
use crate::constants::standard;
use crate::fault::Fault;
use crate::objects::table::lock;
use std::sync::{Mutex, MutexGuard};

/// The canonical value of an `MPI_T_ERR_` constant.
#[derive(Clone, Copy, Debug)]
pub struct ToolError(i32);

impl ToolError {
    pub const INVALID: Self = Self(standard::T_ERR_INVALID);
    const INDEX: Self = Self(standard::T_ERR_INVALID_INDEX);
    const HANDLE: Self = Self(standard::T_ERR_INVALID_HANDLE);
}

impl From<Fault> for ToolError {
    fn from(_: Fault) -> Self {
        Self::INVALID
    }
}

impl ToC<i32> for ToolError {
    fn to_c(self, abi: &Dialect) -> i32 {
        abi.export(Family::Class, self.0)
    }
}

type Result<T> = crate::fault::Result<T, ToolError>;

/// Any of the interface's handles. C takes it for a pointer, but it is a number that is never given twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ToolHandle(usize);

impl ToolHandle {
    const NULL: Self = Self(0);
}

impl FromC<*mut u8> for ToolHandle {
    unsafe fn from_c(raw: *mut u8, _: &'static Dialect, _: &'static str) -> Self {
        Self(raw.addr())
    }
}

impl ToC<*mut u8> for ToolHandle {
    fn to_c(self, _: &Dialect) -> *mut u8 {
        std::ptr::without_provenance_mut(self.0)
    }
}

/// Lists of names. An item's value is its place.
#[derive(Clone, Copy)]
enum Enumeration {
    Networks,
    Arrival,
    Offer,
    Sleep,
}

/// In the order of [`Enumeration`].
const ENUMERATIONS: [(&str, &[&str]); 4] = [
    ("network", &["none", "tcp", "ofi"]),
    ("arrival", &["source", "tag", "bytes"]),
    ("offer", &["process", "tag", "bytes"]),
    ("sleep", &["nanoseconds"]),
];

impl Enumeration {
    fn handle(self) -> ToolHandle {
        ToolHandle(self as usize + 1)
    }
}

struct Tools {
    users: usize,
    /// Lower values are those of constants and enumerations.
    last_handle: usize,
    controls: controls::Handles,
    counters: counters::Sessions,
    events: events::Registry,
}

impl Tools {
    fn new_handle(&mut self) -> ToolHandle {
        self.last_handle += 1;
        ToolHandle(self.last_handle)
    }
}

/// It is taken before the engine's lock, and is not held while a callback runs.
static TOOLS: Mutex<Tools> = Mutex::new(Tools {
    users: 0,
    last_handle: 1000,
    controls: controls::Handles::new(),
    counters: counters::Sessions::new(),
    events: events::Registry::new(),
});

fn tools() -> Result<MutexGuard<'static, Tools>> {
    Some(lock(&TOOLS)).filter(|tools| tools.users > 0).ok_or(ToolError(standard::T_ERR_NOT_INITIALIZED))
}

fn check_initialized() -> Result<()> {
    tools().map(drop)
}

fn count<T>(list: &[T]) -> Result<usize> {
    check_initialized().map(|()| list.len())
}

fn at<T>(list: &[T], index: i32) -> Result<&T> {
    check_initialized()?;
    usize::try_from(index).ok().and_then(|index| list.get(index)).ok_or(ToolError::INDEX)
}

fn index_of<'a>(wanted: Text, mut names: impl Iterator<Item = &'a str>) -> Result<usize> {
    check_initialized()?;
    let wanted = wanted.read()?;
    names.position(|name| name.as_bytes() == wanted).ok_or(ToolError(standard::T_ERR_INVALID_NAME))
}

/// Writes as much of `text` as there is `room` for, and sets that to the room that all of it needs.
fn give_text(text: &str, place: Text, room: Array<i32>) -> Result<()> {
    if let Ok(&[available]) = room.read(1) {
        if !place.is_null() {
            place.write(text, available)?;
        }
        room.write([text.len() as i32 + 1])?;
    }
    Ok(())
}

fn verbosity() -> Constant {
    Constant(Family::Verbosity, standard::T_VERBOSITY_TUNER_BASIC)
}

fn binding(to_comm: bool) -> Constant {
    Constant(Family::Binding, if to_comm { standard::T_BIND_MPI_COMM } else { standard::T_BIND_NO_OBJECT })
}

pub fn t_init_thread(required: Choice) -> Result<Constant> {
    let level = required.among(Family::Thread, "an MPI_THREAD_ constant")?;
    lock(&TOOLS).users += 1;
    Ok(Constant(Family::Thread, level))
}

pub fn t_finalize() -> Result<()> {
    let mut tools = tools()?;
    tools.users -= 1;
    if tools.users == 0 {
        tools.controls.clear();
        tools.counters.clear();
        tools.events.clear();
    }
    Ok(())
}

fn enumeration(handle: ToolHandle) -> Result<(&'static str, &'static [&'static str])> {
    check_initialized()?;
    ENUMERATIONS.get(handle.0.wrapping_sub(1)).copied().ok_or(ToolError::HANDLE)
}

pub fn t_enum_get_info(handle: ToolHandle, name: Text, room: Array<i32>) -> Result<usize> {
    let (title, items) = enumeration(handle)?;
    give_text(title, name, room).map(|()| items.len())
}

pub fn t_enum_get_item(handle: ToolHandle, index: i32, name: Text, room: Array<i32>) -> Result<i32> {
    give_text(at(enumeration(handle)?.1, index)?, name, room).map(|()| index)
}
