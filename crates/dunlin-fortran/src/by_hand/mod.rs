//! The routines whose arguments mean something else in Fortran than in C. Their linker names are generated.

mod attributes;
mod callbacks;
mod removed;
mod strings;

pub use {attributes::*, callbacks::*, removed::*, strings::*};
