//! What depends on the processor.
//!
//! `entry_point!(symbol as "name" (argument: Type, ...) -> Result = target, checked)` exports `symbol`, a C function
//! that does what `target` does. While the hook is on, it passes through that as `name`. Under `--check` it does what
//! `checked` does. It takes at most 16 arguments, and they and the result are integers or pointers.
//!
//! `export_with_caller!(symbol(argument: Type, ...) -> Result, caller => body)` exports a C function that does not pass
//! through the hook, but whose body knows its [`Caller`](crate::hook::Caller). At most two arguments are floating-point.

#[cfg(not(target_arch = "x86_64"))]
mod portable;
#[cfg(target_arch = "x86_64")]
mod x86;

#[cfg(not(target_arch = "x86_64"))]
pub use portable::*;
#[cfg(target_arch = "x86_64")]
pub use x86::*;
