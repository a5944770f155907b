//! Error classes, codes and strings. They pass through the program's own code, so they are in its ABI's numbering.

use super::table::lock;
use crate::abi::{Dialect, Family};
use crate::constants::standard;
use crate::fault::{Result, fault};
use dunlin_engine::ErrorClass;
use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Mutex;
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};

/// The code of a failed call is its class plus a serial number times this.
const SERIAL_STEP: i32 = 128;

/// Each class uses these in turn, so only its latest sentences are kept. They keep codes above the standard ABI's
/// `MPI_T_ERR_` classes, and below its `MPI_ERR_LASTCODE`.
const SERIALS: RangeInclusive<i32> = 8..=127;

/// The value of the attribute `MPI_LASTUSEDCODE`, once the program has added a class.
static LAST_CLASS: AtomicI32 = AtomicI32::new(0);

static CODES: Mutex<Codes> = Mutex::new(Codes { known: BTreeMap::new(), failures: BTreeMap::new() });

struct Codes {
    /// The codes of failed calls and, above `MPI_ERR_LASTCODE`, those that the program added.
    known: BTreeMap<i32, Code>,
    /// How many calls have failed, by class.
    failures: BTreeMap<i32, usize>,
}

struct Code {
    class: i32,
    text: Option<Vec<u8>>,
}

pub fn class_number(abi: &Dialect, class: ErrorClass) -> i32 {
    abi.export(Family::Class, class as i32 + standard::ERR_BUFFER)
}

/// Makes a code whose string is `sentence`.
pub fn record(abi: &Dialect, class: ErrorClass, sentence: &str) -> i32 {
    let (class, mut codes) = (class_number(abi, class), lock(&CODES));
    let failures = codes.failures.entry(class).or_default();
    let serial = SERIALS.start() + (*failures % SERIALS.count()) as i32;
    *failures += 1;
    let code = class + serial * SERIAL_STEP;
    codes.known.insert(code, Code { class, text: Some(sentence.into()) });
    code
}

/// The class and string of any code.
pub fn describe(abi: &Dialect, code: i32) -> Result<(i32, Vec<u8>)> {
    if let Some(Code { class, text }) = lock(&CODES).known.get(&code) {
        return Ok((*class, text.clone().unwrap_or_default()));
    }
    let text = match abi.import(Family::Class, code) {
        None => return Err(fault!(Arg, "{code} is not an error code")),
        Some(standard::SUCCESS) => "MPI_SUCCESS: no error".to_owned(),
        Some(standard::ERR_LASTCODE) => "MPI_ERR_LASTCODE: the last predefined error code".to_owned(),
        Some(standard::T_ERR_NOT_SUPPORTED) => "MPI_T_ERR_NOT_SUPPORTED: the operation is not supported".to_owned(),
        Some(canonical) => match ErrorClass::ALL.get((canonical - standard::ERR_BUFFER) as usize) {
            Some(class) => format!("{}: {}", class.name(), class.meaning()),
            None => "an error in the tool interface".to_owned(),
        },
    };
    Ok((code, text.into()))
}

pub fn last_class(abi: &Dialect) -> &'static AtomicI32 {
    LAST_CLASS.fetch_max(abi.last_code, Relaxed);
    &LAST_CLASS
}

impl Codes {
    fn added(&mut self, abi: &Dialect, code: i32) -> Result<&mut Code> {
        let entry = self.known.get_mut(&code).filter(|_| code > abi.last_code);
        entry.ok_or_else(|| fault!(Arg, "{code} is not an error class or code that the program added"))
    }

    fn publish_last_class(&self, abi: &Dialect) {
        let last = self.known.iter().rev().find(|(code, entry)| **code == entry.class);
        LAST_CLASS.store(last.map_or(abi.last_code, |(code, _)| *code), Relaxed);
    }
}

/// Adds a code of `class`, or else a class.
pub fn add(abi: &Dialect, class: Option<i32>) -> Result<i32> {
    if let Some(class) = class
        && (class == standard::SUCCESS || describe(abi, class)?.0 != class)
    {
        return Err(fault!(Arg, "{class} is not an error class"));
    }
    let mut codes = lock(&CODES);
    let last = codes.known.last_key_value().map_or(0, |(code, _)| *code).max(abi.last_code);
    let code = last.checked_add(1).ok_or_else(|| fault!(NoMem, "every error code is in use"))?;
    codes.known.insert(code, Code { class: class.unwrap_or(code), text: None });
    if class.is_none() {
        codes.publish_last_class(abi);
    }
    Ok(code)
}

/// Sets or removes the string of an added code.
pub fn set_text(abi: &Dialect, code: i32, text: Option<&[u8]>) -> Result<()> {
    let mut codes = lock(&CODES);
    let entry = codes.added(abi, code)?;
    if text.is_none() && entry.text.is_none() {
        return Err(fault!(Arg, "error code {code} has no string"));
    }
    entry.text = text.map(Vec::from);
    Ok(())
}

/// Removes an added class or code, which must have no string and no codes left.
pub fn remove(abi: &Dialect, code: i32, is_class: bool) -> Result<()> {
    let mut codes = lock(&CODES);
    let entry = codes.added(abi, code)?;
    if (entry.class == code) != is_class {
        return Err(fault!(Arg, "{code} is {} an error class", if is_class { "not" } else { "itself" }));
    } else if entry.text.is_some() {
        return Err(fault!(Arg, "error code {code} still has a string"));
    } else if is_class && codes.known.range(code..).skip(1).any(|(_, other)| other.class == code) {
        return Err(fault!(Arg, "error class {code} still has codes"));
    }
    codes.known.remove(&code);
    if is_class {
        codes.publish_last_class(abi);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Abi, Standard};

    #[test]
    fn classes_have_the_standard_numbers() {
        let classes = dunlin_api::families().into_iter().find(|family| family.name == "class").unwrap().constants;
        for &class in ErrorClass::ALL {
            let constant = classes.iter().find(|constant| constant.name == &class.name()["MPI_".len()..]).unwrap();
            assert_eq!(Some(class_number(Standard::DIALECT, class)), constant.value(dunlin_api::Abi::Standard));
        }
    }

    #[test]
    fn codes_stay_predefined_and_keep_their_sentences() {
        let abi = Standard::DIALECT;
        for failure in 0..1000 {
            let code = record(abi, ErrorClass::Abi, &failure.to_string());
            assert!(code < abi.last_code && abi.import(Family::Class, code).is_none());
            assert_eq!(describe(abi, code).unwrap(), (standard::ERR_ABI, failure.to_string().into()));
        }
        assert_eq!(lock(&CODES).known.len(), SERIALS.count());
    }
}
