//! Where this thread is, for a rank that has time to find out.

use std::backtrace::Backtrace;

use crate::record::python;
use crate::{Line, Place, os};

/// A debug build is about 20 frames deep in a call.
const DEEPEST: usize = 48;

/// The calls on this thread's stack, the innermost first.
pub fn places() -> Vec<Place> {
    os::return_addresses(DEEPEST).into_iter().map(Place::of_return_address).collect()
}

/// The line of Python that is running, if that is known.
pub fn python_line() -> Option<Line> {
    python::Frame::current().map(|frame| frame.line())
}

/// The stack's calls, each with its function and its line, for a process that has no launcher to look them up.
pub fn described() -> Vec<(Place, String, Line)> {
    // The standard library reads debug information, but gives it only as text: a line `N: ADDRESS - FUNCTION` for each
    // function, the inlined ones first, and perhaps a line `at FILE:LINE:COLUMN` after it.
    let (text, mut calls) = (format!("{:#}", Backtrace::force_capture()), Vec::<(Place, String, Line)>::new());
    for row in text.lines().map(str::trim) {
        if let Some(source) = row.strip_prefix("at ") {
            let Some((.., line @ Line { file: None, .. })) = calls.last_mut() else { continue };
            let mut numbers = Vec::new();
            let mut file = source;
            while let Some((rest, Ok(number))) = file.rsplit_once(':').map(|(rest, last)| (rest, last.parse())) {
                numbers.push(number);
                file = rest;
            }
            (line.file, line.line) = (Some(file.into()), numbers.pop().unwrap_or(0));
        } else if let Some((address, function)) = row.split_once("0x").and_then(|row| row.1.split_once(" - ")) {
            let place = Place::of_return_address(usize::from_str_radix(address, 16).unwrap_or(0));
            let function = &*without_hashes(function);
            match calls.last_mut() {
                Some(last) if last.0 == place => last.1 = function.into(),
                _ => calls.push((place, function.into(), Line { function: Some(function.into()), ..Line::default() })),
            }
        }
    }
    calls
}

/// The text puts a hash after each crate's name, as in `core[5e1f]::fmt`.
fn without_hashes(function: &str) -> String {
    let mut pieces = function.split("]::").peekable();
    let mut name = String::new();
    while let Some(piece) = pieces.next() {
        match pieces.peek().and(piece.rsplit_once('[')) {
            Some((path, _)) => name.extend([path, "::"]),
            None => name += piece,
        }
    }
    name
}
