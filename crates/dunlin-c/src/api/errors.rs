//! Error handlers, classes, codes and strings.

use crate::abi::Dialect;
use crate::args::{Callback, Comm, Errhandler, File, Handle, Session, Text, Win};
use crate::constants::standard;
use crate::fault::{Result, fault, invoke};
use crate::objects::codes;
use crate::objects::handlers::{Handler, Owner};

pub use comm_set_errhandler as errhandler_set;
pub use {comm_create_errhandler as errhandler_create, comm_get_errhandler as errhandler_get};

macro_rules! errhandler_functions {
    ($($handle:ident: $create:ident $set:ident $get:ident $call:ident,)*) => {$(
        pub fn $create(function: Callback) -> Result<Errhandler> {
            Handler::create::<$handle>(function)
        }

        pub fn $set(object: $handle, errhandler: Errhandler) -> Result<()> {
            Owner::from(object).set_handler(Handler::new::<$handle>(errhandler)?)
        }

        pub fn $get(object: $handle) -> Result<Errhandler> {
            Ok(Owner::from(object).handler()?.into_handle())
        }

        pub fn $call(abi: &'static Dialect, object: $handle, code: i32) -> Result<()> {
            call_errhandler(abi, concat!("MPI_", stringify!($handle), "_call_errhandler"), object.into(), code)
        }
    )*};
}

errhandler_functions! {
    Comm: comm_create_errhandler comm_set_errhandler comm_get_errhandler comm_call_errhandler,
    File: file_create_errhandler file_set_errhandler file_get_errhandler file_call_errhandler,
    Session: session_create_errhandler session_set_errhandler session_get_errhandler session_call_errhandler,
    Win: win_create_errhandler win_set_errhandler win_get_errhandler win_call_errhandler,
}

pub fn errhandler_free(errhandler: &mut Errhandler) -> Result<()> {
    Handler::release(*errhandler)?;
    *errhandler = Errhandler::NULL;
    Ok(())
}

fn call_errhandler(abi: &'static Dialect, call: &str, owner: Owner, code: i32) -> Result<()> {
    let handler = owner.handler()?;
    let text = codes::describe(abi, code).map(|(_, text)| text).unwrap_or_default();
    let separator = if text.is_empty() { "" } else { ": " };
    let cause = format!("{call}: error code {code}{separator}{}", String::from_utf8_lossy(&text));
    invoke(abi, &handler, owner, code, &cause);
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
