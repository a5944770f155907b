//! Everything that depends on the processor.

use crate::named::Scalar;

#[cfg_attr(target_arch = "x86_64", path = "x86/mod.rs")]
#[cfg_attr(not(target_arch = "x86_64"), path = "portable.rs")]
mod target;

pub use target::copy_in_vectors;
pub(crate) use target::*;

pub(crate) const C_CHAR: Scalar = if std::ffi::c_char::MIN == 0 { Scalar::U8 } else { Scalar::I8 };

/// The bytes in a cache line.
pub(crate) const LINE: usize = 64;
