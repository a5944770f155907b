//! Places in a program.

use std::ffi::OsString;
use std::fmt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::os;

/// A place as a rank knows it. The launcher on its node makes a [`Line`] of it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Place {
    Unknown,
    /// An instruction, by its address in an ELF file.
    Code {
        module: OsString,
        offset: u64,
    },
    Source(Line),
}

impl Place {
    /// The call that returns to `address` in this process.
    pub fn of_return_address(address: usize) -> Place {
        // The call is the instruction before, and may be on another line.
        let found = address.checked_sub(1).and_then(os::module_of);
        found.map_or(Place::Unknown, |(module, offset)| Place::Code { module: module.into(), offset })
    }

    /// As much of its line as needs no file.
    pub fn raw(&self) -> Line {
        match self {
            Place::Unknown => Line::default(),
            Place::Source(line) => line.clone(),
            Place::Code { module, offset } => {
                let name = Path::new(module).file_name().unwrap_or(module).display();
                Line { function: Some(format!("{name}+{offset:#x}")), ..Line::default() }
            }
        }
    }
}

/// A place as people name it. It shows as `file.c:12`, or failing that as the function's name.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Line {
    /// Without symbols, the module and the offset.
    pub function: Option<String>,
    pub file: Option<String>,
    /// From 1; 0 if it is unknown.
    pub line: u32,
}

impl fmt::Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.file.as_ref().and_then(|file| Path::new(file).file_name()), &self.function) {
            (Some(file), _) if self.line > 0 => write!(f, "{}:{}", file.display(), self.line),
            (_, Some(function)) => f.write_str(function),
            _ => f.write_str("an unknown place"),
        }
    }
}
