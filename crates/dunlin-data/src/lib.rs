//! Datatypes, the plans that copy their bytes, and reduction kernels.
//!
//! A [`Datatype`] describes a layout. A [`Buffer`] lays it over memory and converts any part of it to and from the
//! *packed* form: the data's bytes in type-map order, with no gaps. A [`Kernel`] combines packed elements.

mod buffer;
mod cpu;
mod datatype;
mod error;
mod external;
mod named;
mod plan;
mod reduce;

pub use buffer::{Borrowed, Buffer};
pub use cpu::copy_in_vectors;
pub use datatype::{Constructor, Datatype, Distribution, Element, MAX_DEPTH, Order, Section, TypeClass};
pub use error::{DataError, ErrorKind};
pub use named::Named;
pub use plan::{Segment, Segments, copy_bytes};
pub use reduce::{Kernel, Op};

const _: () = assert!(
    usize::BITS == 64 && cfg!(target_endian = "little"),
    "the sizes of the named types are those of 64-bit little-endian Linux"
);
