//! Statuses in the program's memory.
//!
//! Two private `int`s hold the length and whether the operation was cancelled, as they do in MPICH: the low half of
//! the length, then the flag below the high half.

use super::{FromC, ToC};
use crate::abi::Dialect;
use crate::fault::{Result, fault, null_pointer};
use dunlin_engine::Status;

/// A public field, by its place among them.
#[derive(Clone, Copy)]
pub enum Field {
    Source,
    Tag,
    Error,
}

/// A status argument, an array of them, or `MPI_STATUS_IGNORE`.
#[derive(Clone, Copy)]
pub struct StatusArg {
    start: *mut i32,
    abi: &'static Dialect,
    name: &'static str,
}

impl FromC<*mut i32> for StatusArg {
    #[inline(always)]
    unsafe fn from_c(start: *mut i32, abi: &'static Dialect, name: &'static str) -> Self {
        Self { start, abi, name }
    }
}

impl StatusArg {
    /// Where to report on `count` operations, which may be nowhere.
    #[inline(always)]
    pub fn places(self, count: usize) -> Result<StatusPlace> {
        match self.start.addr() {
            address if address == self.abi.status_ignore || count == 0 => {
                Ok(StatusPlace { start: std::ptr::null_mut(), abi: self.abi })
            }
            0 => Err(null_pointer(self.name)),
            _ => Ok(StatusPlace { start: self.start, abi: self.abi }),
        }
    }

    #[inline(always)]
    pub fn place(self) -> Result<StatusPlace> {
        self.places(1)
    }

    /// A status that is to be read or changed.
    #[inline(always)]
    pub fn required(self) -> Result<StatusPlace> {
        let (place, name) = (self.place()?, self.name);
        if place.start.is_null() { Err(fault!(Arg, "{name} cannot be MPI_STATUS_IGNORE here")) } else { Ok(place) }
    }
}

/// A status, or none: then it ignores writes, and reads as zeros.
#[derive(Clone, Copy)]
pub struct StatusPlace {
    start: *mut i32,
    pub abi: &'static Dialect,
}

impl StatusPlace {
    /// A later status of the same array.
    #[inline(always)]
    pub fn at(self, index: usize) -> Self {
        let step = if self.start.is_null() { 0 } else { self.abi.status_words };
        Self { start: self.start.wrapping_add(index * step), ..self }
    }

    #[inline(always)]
    fn word(self, index: usize) -> i32 {
        // SAFETY: the C caller promises a status, and the index is within one.
        if self.start.is_null() { 0 } else { unsafe { self.start.add(index).read() } }
    }

    #[inline(always)]
    fn set_word(self, index: usize, value: i32) {
        if !self.start.is_null() {
            // SAFETY: as in `word`.
            unsafe { self.start.add(index).write(value) }
        }
    }

    #[inline(always)]
    pub fn get(self, field: Field) -> i32 {
        self.word(self.abi.status_public + field as usize)
    }

    #[inline(always)]
    pub fn set(self, field: Field, value: i32) {
        self.set_word(self.abi.status_public + field as usize, value);
    }

    /// The length in bytes, and whether the operation was cancelled.
    #[inline(always)]
    pub fn private(self) -> (usize, bool) {
        let [low, high] = [0, 1].map(|index| self.word(self.abi.status_private + index).cast_unsigned() as usize);
        (high >> 1 << 32 | low, high & 1 == 1)
    }

    #[inline(always)]
    pub fn set_private(self, bytes: usize, cancelled: bool) {
        self.set_word(self.abi.status_private, bytes as i32);
        self.set_word(self.abi.status_private + 1, (bytes >> 32 << 1) as i32 | i32::from(cancelled));
    }

    /// Gives the operation's error, since only calls that complete several may write it to the status.
    #[inline(always)]
    pub fn report(self, status: Status) -> Result<()> {
        if !self.start.is_null() {
            self.set(Field::Source, status.source.to_c(self.abi));
            self.set(Field::Tag, status.tag.to_c(self.abi));
            self.set_private(status.bytes, status.cancelled);
        }
        status.error.map_or(Ok(()), |error| Err(error.into()))
    }

    /// The status of a null or inactive request.
    #[inline(always)]
    pub fn report_empty(self) -> Result<()> {
        self.set(Field::Error, 0);
        self.report(Status::EMPTY)
    }

    /// Lends the status to a callback, or else a spare one. Its error field is kept as it is.
    pub fn lend<T>(self, callback: impl FnOnce(*mut i32) -> T) -> T {
        let mut spare = vec![0; self.abi.status_words];
        let place = if self.start.is_null() { Self { start: spare.as_mut_ptr(), ..self } } else { self };
        let error = place.get(Field::Error);
        place.report_empty().ok();
        let result = callback(place.start);
        place.set(Field::Error, error);
        result
    }
}
