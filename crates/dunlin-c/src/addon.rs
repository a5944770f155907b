//! For the entry points of `dunlin.h`, whose bodies lie above this crate. They share its conventions and its tables.

use crate::fault::raise;
use crate::objects::codes;
use crate::objects::comms::{register, state_of};
use dunlin_engine::{CommId, Stage};
use std::io::Write;

pub use crate::abi::Dialect;
pub use crate::args::{Address, Array, Callback, Comm, FromC, Handle, Handles, length};
pub use crate::fault::{Fault, Result};
pub use crate::objects::table::Table;

impl FromC<f64> for f64 {
    unsafe fn from_c(value: f64, _: &'static Dialect, _: &'static str) -> Self {
        value
    }
}

/// Gives a handle to a communicator that the engine has made from `parent`.
pub fn adopt(parent: Comm, id: CommId) -> Result<Comm> {
    register(id, state_of(parent)?.handler());
    Ok(id.into())
}

/// The code for `call` to return. Outside MPI the program can have set no handler, so the error is only printed.
#[cold]
pub fn report(abi: &Dialect, call: &str, mut fault: Fault) -> i32 {
    if dunlin_engine::stage() == Stage::Running {
        return raise(abi, call, Comm::NULL.into(), fault);
    }
    let code = fault.code(abi, call);
    let text = codes::describe(abi, code).map(|(_, text)| text).unwrap_or_default();
    std::io::stderr().write_all(&[&text[..], b"\n"].concat()).ok();
    code
}
