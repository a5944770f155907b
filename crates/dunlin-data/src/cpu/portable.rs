//! Processors with one vector width, whose `long double` is binary128, such as AArch64 and RISC-V.

pub use std::convert::{identity as long_double_from_binary128, identity as long_double_to_binary128};

pub(crate) use crate::reduce::Binary128 as LongDouble;
use crate::reduce::{Apply, Combine, in_lanes};

pub const LONG_DOUBLE_DIGITS: i64 = 33;

pub(crate) fn widest<T: Copy, C: Combine<T>>() -> Apply {
    in_lanes::<T, C>
}
