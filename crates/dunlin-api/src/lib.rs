//! One description of MPI's C interface (`functions/`, `constants.txt`), and what is generated from it.

mod checks;
mod constants;
mod fortran;
mod functions;
mod header;
mod kinds;
mod shims;

pub use constants::{Constant, Family, families};
pub use fortran::{fortran_files, fortran_wrappers, other_fortran_exports};
pub use functions::{Argument, Direction, Form, Function, functions};
pub use header::headers;
pub use kinds::Kind;
pub use shims::{rust_constants, rust_exports, rust_shims};

/// A binary interface: the values of the constants, and the layout of handles and statuses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Abi {
    Mpich,
    Standard,
}

impl Abi {
    pub const ALL: [Abi; 2] = [Abi::Mpich, Abi::Standard];

    pub fn name(self) -> &'static str {
        match self {
            Abi::Mpich => "mpich",
            Abi::Standard => "standard",
        }
    }
}

/// The lines of a description that are neither blank nor comments.
fn entries(text: &str) -> impl Iterator<Item = &str> {
    text.lines().filter(|line| !line.is_empty() && !line.starts_with('#'))
}

/// Splits `[heading] rest`.
fn heading(line: &str) -> Option<(&str, &str)> {
    line.strip_prefix('[')?.split_once(']')
}
