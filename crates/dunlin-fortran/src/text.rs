//! Strings, which Fortran pads with blanks and C ends with a zero.

use crate::constants::mpich::MAX_LIBRARY_VERSION_STRING;

/// A string's hidden length. Older compilers pass 32 bits, which are the low ones of what newer ones pass.
pub type Length = u32;

/// The string without the blanks at its end, closed with a zero.
pub unsafe fn read(start: *const u8, length: Length) -> Vec<u8> {
    let padded = if length == 0 { &[] } else { std::slice::from_raw_parts(start, length as usize) };
    let end = padded.iter().rposition(|&byte| byte != b' ').map_or(0, |last| last + 1);
    [&padded[..end], &[0]].concat()
}

/// The same without the blanks at its start, as for an info's keys and values and a command's words.
pub unsafe fn word(start: *const u8, length: Length) -> Vec<u8> {
    read(start, length).into_iter().skip_while(|&byte| byte == b' ').collect()
}

/// Room for C to write a string, which then goes to the program's. If C writes none, the program's stays as it is.
pub struct Answer {
    place: *mut u8,
    length: usize,
    room: Vec<u8>,
}

impl Answer {
    pub unsafe fn new(place: *mut u8, length: Length) -> Self {
        // No other string is as long. Until C writes, there is no zero.
        Self { place, length: length as usize, room: vec![b' '; MAX_LIBRARY_VERSION_STRING as usize] }
    }

    pub fn as_ptr(&mut self) -> *mut u8 {
        self.room.as_mut_ptr()
    }

    pub fn is_written(&self) -> bool {
        self.room.contains(&0)
    }
}

impl Drop for Answer {
    fn drop(&mut self) {
        let Some(end) = self.room.iter().position(|&byte| byte == 0) else { return };
        self.room.truncate(end);
        self.room.resize(self.length, b' ');
        // SAFETY: the program passed a string of this length.
        unsafe { self.place.copy_from_nonoverlapping(self.room.as_ptr(), self.length) };
    }
}
