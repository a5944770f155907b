//! Error handlers, classes, codes and strings.

use crate::abi::Dialect;
use crate::args::{Callback, Comm, Errhandler, Handle, Text};
use crate::constants::standard;
use crate::fault::{Result, fault, invoke};
use crate::objects::codes;
use crate::objects::comms::state_of;
use crate::objects::handlers::Handler;

pub use comm_set_errhandler as errhandler_set;
pub use {comm_create_errhandler as errhandler_create, comm_get_errhandler as errhandler_get};

pub fn comm_create_errhandler(function: Callback) -> Result<Errhandler> {
    super::check_running()?;
    Handler::create(function.required()?)
}

pub fn comm_set_errhandler(comm: Comm, errhandler: Errhandler) -> Result<()> {
    state_of(comm)?.set_handler(Handler::new(errhandler)?);
    Ok(())
}

pub fn comm_get_errhandler(comm: Comm) -> Result<Errhandler> {
    Ok(state_of(comm)?.handler().into_handle())
}

pub fn errhandler_free(errhandler: &mut Errhandler) -> Result<()> {
    Handler::release(*errhandler)?;
    *errhandler = Errhandler::NULL;
    Ok(())
}

pub fn comm_call_errhandler(abi: &'static Dialect, comm: Comm, code: i32) -> Result<()> {
    let handler = state_of(comm)?.handler();
    let text = codes::describe(abi, code).map(|(_, text)| text).unwrap_or_default();
    let separator = if text.is_empty() { "" } else { ": " };
    let cause = format!("MPI_Comm_call_errhandler: error code {code}{separator}{}", String::from_utf8_lossy(&text));
    invoke(abi, &handler, comm, code, &cause);
    Ok(())
}

pub fn error_class(abi: &Dialect, code: i32) -> Result<i32> {
    Ok(codes::describe(abi, code)?.0)
}

pub fn error_string(abi: &Dialect, code: i32, string: Text) -> Result<i32> {
    string.write(codes::describe(abi, code)?.1, standard::MAX_ERROR_STRING)
}

pub fn add_error_class(abi: &Dialect) -> Result<i32> {
    codes::add(abi, None)
}

pub fn add_error_code(abi: &Dialect, class: i32) -> Result<i32> {
    codes::add(abi, Some(class))
}

pub fn add_error_string(abi: &Dialect, code: i32, string: Text) -> Result<()> {
    let text = string.read()?;
    let (bytes, limit) = (text.len(), standard::MAX_ERROR_STRING as usize - 1);
    if bytes > limit {
        return Err(fault!(Arg, "the string has {bytes} bytes, and the limit is {limit}"));
    }
    codes::set_text(abi, code, Some(text))
}

pub fn remove_error_class(abi: &Dialect, class: i32) -> Result<()> {
    codes::remove(abi, class, true)
}

pub fn remove_error_code(abi: &Dialect, code: i32) -> Result<()> {
    codes::remove(abi, code, false)
}

pub fn remove_error_string(abi: &Dialect, code: i32) -> Result<()> {
    codes::set_text(abi, code, None)
}
