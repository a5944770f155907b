//! Turns places in a program into functions and source lines. It runs on the node that has the program's files.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};

use addr2line::Loader;
use dunlin_job::diagnosis::Atlas;
use dunlin_trace::{Line, Place};

/// Reads each file once.
#[derive(Default)]
pub struct Symbols {
    modules: HashMap<OsString, Option<Loader>>,
}

impl Symbols {
    pub fn line(&mut self, place: &Place) -> Line {
        let Place::Code { module, offset } = place else { return place.raw() };
        let line = self.loader(module).map(|loader| look_up(loader, *offset)).unwrap_or_default();
        Line { function: line.function.or_else(|| place.raw().function), ..line }
    }

    fn loader(&mut self, module: &OsStr) -> Option<&Loader> {
        self.modules.entry(module.into()).or_insert_with(|| Loader::new(module).ok()).as_ref()
    }
}

impl Atlas for Symbols {
    fn symbol(&mut self, place: &Place) -> Option<String> {
        let Place::Code { module, offset } = place else { return None };
        symbol(self.loader(module)?, *offset)
    }

    fn line(&mut self, place: &Place) -> Line {
        Symbols::line(self, place)
    }
}

/// Of inlined functions it names the innermost, which is the one that has the line.
fn look_up(loader: &Loader, offset: u64) -> Line {
    let frame = loader.find_frames(offset).ok().and_then(|mut frames| frames.next().ok()?);
    let (function, location) = frame.map_or((None, None), |frame| (frame.function, frame.location));
    let function = function.and_then(|function| Some(function.demangle().ok()?.into_owned()));
    Line {
        function: function.or_else(|| symbol(loader, offset)),
        file: location.as_ref().and_then(|location| location.file).map(String::from),
        line: location.and_then(|location| location.line).unwrap_or(0),
    }
}

fn symbol(loader: &Loader, offset: u64) -> Option<String> {
    Some(addr2line::demangle_auto(loader.find_symbol(offset)?.into(), None).into_owned())
}

#[cfg(test)]
mod tests {
    use dunlin_trace::hook;

    use super::*;

    dunlin_trace::entry_point!(dunlin_probe as "Probe" (a: u8, b: i32, c: u8, d: u8, e: u8, f: u8, g: i32, found: *mut Line) -> i32 = body, body);

    unsafe extern "C-unwind" fn body(a: u8, b: i32, c: u8, d: u8, e: u8, f: u8, g: i32, found: *mut Line) -> i32 {
        let call = hook::current().filter(|call| call.name == "Probe").unwrap();
        // SAFETY: the test passes its own variable.
        unsafe { *found = Symbols::default().line(&call.caller.place()) };
        i32::from(a + c + d + e + f) * b + g
    }

    #[test]
    #[cfg(target_arch = "x86_64")]
    fn an_entry_point_keeps_its_arguments_and_knows_its_caller() {
        let mut found = Line::default();
        hook::turn_on();
        // SAFETY: `found` is writable.
        let (result, line) = (unsafe { dunlin_probe(1, -10, 2, 3, 4, 5, 7, &mut found) }, line!());
        assert_eq!(result, -143);
        assert!(hook::current().is_none());
        assert!(found.function.unwrap().contains("knows_its_caller"));
        // A build without debug information has only the function.
        assert!(found.file.is_none_or(|file| file.ends_with("symbols.rs") && found.line == line));
    }

    #[test]
    fn a_missing_file_gives_its_name_and_the_offset() {
        let place = Place::Code { module: "/gone/solver".into(), offset: 0x1f };
        assert_eq!(Symbols::default().line(&place).to_string(), "solver+0x1f");
    }
}
