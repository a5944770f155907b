//! The types of the bodies' arguments and results, and their conversions from and to C.
//!
//! No conversion fails. A value is checked where a body uses it, since the standard lets unused arguments be anything.

mod array;
mod handle;
mod predefined;
mod scalar;
mod status;

use crate::abi::Dialect;
pub use array::{Array, Counts, HandleSlice, Handles, Text, TextLists, Texts, UNWEIGHTED, WEIGHTS_EMPTY, length};
pub use handle::*;
pub use predefined::PredefinedTypes;
pub use scalar::{Address, Callback, Choice, Constant, is_special};
pub use status::{Field, StatusArg, StatusPlace};

pub trait FromC<Raw> {
    /// # Safety
    /// `raw` is the argument `name` of a call in `abi`. Whatever it points to is as the standard requires, and
    /// outlives each use of the result.
    unsafe fn from_c(raw: Raw, abi: &'static Dialect, name: &'static str) -> Self;
}

pub trait ToC<Raw> {
    fn to_c(self, abi: &Dialect) -> Raw;
}
