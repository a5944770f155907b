//! Error codes, indices and file handles.

use crate::constants::mpich::{SUCCESS, UNDEFINED};

/// `ierror` is null where `mpi_f08` lets the program leave it out.
#[inline(always)]
pub unsafe fn finish(code: i32, ierror: *mut i32) {
    if let Some(ierror) = ierror.as_mut() {
        *ierror = code;
    }
}

/// What a subroutine of the program's leaves in its `ierror`.
pub fn code_of(call: impl FnOnce(*mut i32)) -> i32 {
    let mut code = SUCCESS;
    call(&raw mut code);
    code
}

/// The place for an index, which Fortran counts from 1.
pub struct Index(*mut i32);

impl Index {
    pub unsafe fn new(place: *mut i32) -> Self {
        *place = UNDEFINED;
        Self(place)
    }

    pub fn as_ptr(&self) -> *mut i32 {
        self.0
    }
}

impl Drop for Index {
    fn drop(&mut self) {
        // SAFETY: `new` has written there.
        unsafe { *self.0 += i32::from(*self.0 != UNDEFINED) };
    }
}

/// The place for some indices, and for their number.
pub struct Indices(*mut i32, *mut i32);

impl Indices {
    pub unsafe fn new(places: *mut i32, count: *mut i32) -> Self {
        *count = UNDEFINED;
        Self(places, count)
    }

    pub fn as_ptr(&self) -> *mut i32 {
        self.0
    }
}

impl Drop for Indices {
    fn drop(&mut self) {
        // SAFETY: the call has written as many as it counted.
        unsafe { (0..*self.1).for_each(|index| *self.0.add(index as usize) += 1) };
    }
}

/// C holds the same number, in a pointer.
#[inline(always)]
pub fn wide_file(handle: i32) -> usize {
    handle.cast_unsigned() as usize
}

pub struct FilePlace(*mut i32, usize);

impl FilePlace {
    pub unsafe fn new(place: *mut i32) -> Self {
        Self(place, wide_file(*place))
    }

    pub fn as_ptr(&mut self) -> *mut usize {
        &raw mut self.1
    }
}

impl Drop for FilePlace {
    fn drop(&mut self) {
        // SAFETY: `new` has read there.
        unsafe { *self.0 = self.1 as i32 };
    }
}
