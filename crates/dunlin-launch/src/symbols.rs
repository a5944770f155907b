//! Turns places in a program into functions and source lines. It runs on the node that has the program's files.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::path::Path;

use addr2line::Loader;
use dunlin_trace::{Line, Place};

/// Reads each file once.
#[derive(Default)]
pub struct Symbols {
    modules: HashMap<OsString, Option<Loader>>,
}

impl Symbols {
    pub fn line(&mut self, place: &Place) -> Line {
        match place {
            Place::Unknown => Line::default(),
            Place::Source(line) => line.clone(),
            Place::Code { module, offset } => {
                let loader = self.modules.entry(module.clone()).or_insert_with(|| Loader::new(module).ok());
                let mut line = loader.as_ref().map(|loader| look_up(loader, *offset)).unwrap_or_default();
                line.function.get_or_insert_with(|| raw(module, *offset));
                line
            }
        }
    }
}

/// Of inlined functions it names the innermost, which is the one that has the line.
fn look_up(loader: &Loader, offset: u64) -> Line {
    let frame = loader.find_frames(offset).ok().and_then(|mut frames| frames.next().ok()?);
    let (function, location) = frame.map_or((None, None), |frame| (frame.function, frame.location));
    let function = function.and_then(|function| Some(function.demangle().ok()?.into_owned()));
    let symbol = || Some(addr2line::demangle_auto(loader.find_symbol(offset)?.into(), None).into_owned());
    Line {
        function: function.or_else(symbol),
        file: location.as_ref().and_then(|location| location.file).map(String::from),
        line: location.and_then(|location| location.line).unwrap_or(0),
    }
}

fn raw(module: &OsStr, offset: u64) -> String {
    format!("{}+{offset:#x}", Path::new(module).file_name().unwrap_or(module).display())
}
