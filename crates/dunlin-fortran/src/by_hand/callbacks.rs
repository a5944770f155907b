//! Generalized requests and data representations. C calls a function here, whose state names the program's subroutine.
//!
//! Operations and error handlers need nothing of the kind, since C passes them every argument by address.

use crate::constants::mpich::SUCCESS;
use crate::numbers::code_of;
use crate::predefined::is_null_conversion;
use crate::prelude::*;

type Query = unsafe extern "C-unwind" fn(*mut i64, *mut i32, *mut i32);
type Free = unsafe extern "C-unwind" fn(*mut i64, *mut i32);
type Cancel = unsafe extern "C-unwind" fn(*mut i64, *mut i32, *mut i32);

struct Request {
    query: Query,
    free: Free,
    cancel: Cancel,
    /// The program's own variable: programs count on seeing what their callbacks write there.
    extra_state: *mut i64,
}

unsafe extern "C-unwind" fn query_request(request: *const Request, status: *mut i32) -> i32 {
    code_of(|ierror| ((*request).query)((*request).extra_state, status, ierror))
}

unsafe extern "C-unwind" fn cancel_request(request: *const Request, mut complete: i32) -> i32 {
    code_of(|ierror| ((*request).cancel)((*request).extra_state, &mut complete, ierror))
}

/// This is a request's last callback.
unsafe extern "C-unwind" fn free_request(request: *mut Request) -> i32 {
    let request = Box::from_raw(request);
    code_of(|ierror| (request.free)(request.extra_state, ierror))
}

pub unsafe extern "C-unwind" fn grequest_start(
    query: Query,
    free: Free,
    cancel: Cancel,
    extra_state: *mut i64,
    request: *mut i32,
    ierror: *mut i32,
) {
    let state = Box::into_raw(Box::new(Request { query, free, cancel, extra_state }));
    let code = c::MPI_Grequest_start(query_request as _, free_request as _, cancel_request as _, state.cast(), request);
    if code != SUCCESS {
        drop(Box::from_raw(state));
    }
    finish(code, ierror);
}

type Conversion = unsafe extern "C-unwind" fn(*mut u8, *mut i32, *mut u8, *mut u8, *mut i64, *mut i64, *mut i32);
type Extent = unsafe extern "C-unwind" fn(*mut i32, *mut i64, *mut i64, *mut i32);

struct Representation {
    /// For reading, and for writing.
    conversions: [Conversion; 2],
    extent: Extent,
    extra_state: i64,
}

unsafe extern "C-unwind" fn convert<Count, const WHICH: usize>(
    user: *mut u8,
    mut datatype: i32,
    mut count: Count,
    file: *mut u8,
    mut position: i64,
    state: &Representation,
) -> i32 {
    let (count, mut extra_state) = ((&raw mut count).cast(), state.extra_state);
    code_of(|ierror| {
        state.conversions[WHICH](user, &mut datatype, count, file, &mut position, &mut extra_state, ierror)
    })
}

unsafe extern "C-unwind" fn file_extent(mut datatype: i32, extent: *mut i64, state: &Representation) -> i32 {
    code_of(|ierror| (state.extent)(&mut datatype, extent, &mut { state.extra_state }, ierror))
}

macro_rules! registrars {
    ($($name:ident = $register:ident: $count:ty;)*) => {$(
        pub unsafe extern "C-unwind" fn $name(
            name: *mut u8, read: Conversion, write: Conversion, extent: Extent, extra_state: &i64, ierror: *mut i32,
            length: Length,
        ) {
            let through = |own: Conversion, ours| if is_null_conversion(own as _) { std::ptr::null_mut() } else { ours };
            let (reader, writer) = (through(read, convert::<$count, 0> as *mut u8), through(write, convert::<$count, 1> as _));
            // A representation lasts as long as the process.
            let state = Representation { conversions: [read, write], extent, extra_state: *extra_state };
            let state = Box::into_raw(Box::new(state));
            let code = c::$register(text::read(name, length).as_mut_ptr(), reader, writer, file_extent as _, state.cast());
            if code != SUCCESS {
                drop(Box::from_raw(state));
            }
            finish(code, ierror);
        }
    )*};
}

registrars! {
    register_datarep = MPI_Register_datarep: i32;
    register_datarep_c = MPI_Register_datarep_c: i64;
}
