//! Dunlin's Fortran entry points. A `cdylib` that links this crate and `libmpi.so.12` is `libmpifort.so.12`.
//!
//! Each routine converts its arguments and calls the C function, so both languages share one library's state. Handles
//! and statuses are the same in both. Every `unsafe fn` here asks that the program pass what the standard requires.

#![allow(unsafe_op_in_unsafe_fn, reason = "every function's whole work is to follow the program's pointers")]

#[macro_use]
mod entry;

mod balancing;
mod by_hand;
mod descriptor;
mod module_symbols;
mod numbers;
mod predefined;
mod sentinel;
mod text;

/// Generated: every constant of each ABI.
#[allow(dead_code)]
mod constants {
    include!(concat!(env!("OUT_DIR"), "/constants.rs"));
}

/// Generated: `c` declares the C functions, and `wrappers` calls them.
#[allow(non_snake_case, non_upper_case_globals, unused_variables, dead_code, clippy::all)]
mod generated {
    include!(concat!(env!("OUT_DIR"), "/wrappers.rs"));
}

/// What wrappers use.
mod prelude {
    pub(crate) use crate::descriptor::{Descriptor, Packed, refuse_gaps};
    pub(crate) use crate::generated::c;
    pub(crate) use crate::numbers::{FilePlace, Index, Indices, finish, wide_file};
    pub(crate) use crate::text::Length;
    pub(crate) use crate::{by_hand, sentinel, text};
}
