//! Handles as integers, and statuses as Fortran holds them.

use crate::args::{
    Array, Comm, Errhandler, File, GroupHandle, Info, Message, OpHandle, Request, Session, TypeHandle, Win,
};
use crate::constants::mpich;
use crate::fault::Result;

/// Every handle fits an `int`, so the shims' own conversions do all the work.
macro_rules! converters {
    ($($handle:ty: $convert:ident $($alias:ident)*,)*) => {$(
        pub fn $convert(handle: $handle) -> $handle {
            handle
        }
        pub use {$($convert as $alias),*};
    )*};
}

converters! {
    Comm: comm_toint comm_fromint comm_c2f comm_f2c,
    Errhandler: errhandler_toint errhandler_fromint errhandler_c2f errhandler_f2c,
    File: file_toint file_fromint file_c2f file_f2c,
    GroupHandle: group_toint group_fromint group_c2f group_f2c,
    Info: info_toint info_fromint info_c2f info_f2c,
    Message: message_toint message_fromint message_c2f message_f2c,
    OpHandle: op_toint op_fromint op_c2f op_f2c,
    Request: request_toint request_fromint request_c2f request_f2c,
    Session: session_toint session_fromint session_c2f session_f2c,
    TypeHandle: type_toint type_fromint type_c2f type_f2c,
    Win: win_toint win_fromint win_c2f win_f2c,
}

/// Only MPICH's ABI converts statuses, and there all three forms have one layout.
pub fn status_c2f(from: Array<i32>, to: Array<i32>) -> Result<()> {
    to.write(from.read(mpich::F_STATUS_SIZE as usize)?.to_vec())
}

pub use {status_c2f as status_f2c, status_c2f as status_f2f08};
pub use {status_c2f as status_c2f08, status_c2f as status_f082c, status_c2f as status_f082f};
