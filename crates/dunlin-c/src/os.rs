//! What this crate asks of the operating system.

use std::ffi::{CStr, CString, c_void};

fn seconds(ask: unsafe extern "C" fn(libc::clockid_t, *mut libc::timespec) -> i32) -> f64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: both callers' functions only write `time`, and cannot fail on this clock.
    unsafe { ask(libc::CLOCK_MONOTONIC, &mut time) };
    time.tv_sec as f64 + time.tv_nsec as f64 * 1e-9
}

/// Seconds on a clock that never goes back, and that all processes of a machine share.
pub fn time() -> f64 {
    seconds(libc::clock_gettime)
}

pub fn time_resolution() -> f64 {
    seconds(libc::clock_getres)
}

pub fn thread_id() -> libc::pthread_t {
    // SAFETY: it has no requirements.
    unsafe { libc::pthread_self() }
}

/// The loaded libraries whose names start with `libmpi` and that define `symbol` themselves.
pub fn libraries_defining(symbol: &CStr) -> Vec<CString> {
    unsafe extern "C" fn note(object: *mut libc::dl_phdr_info, _: usize, paths: *mut c_void) -> i32 {
        // SAFETY: the loader describes a live object, and `paths` is the list below.
        let (path, paths) = unsafe { (CStr::from_ptr((*object).dlpi_name), &mut *paths.cast::<Vec<CString>>()) };
        if path.to_bytes().rsplit(|&byte| byte == b'/').next().is_some_and(|name| name.starts_with(b"libmpi")) {
            paths.push(path.into());
        }
        0
    }
    let mut paths = Vec::<CString>::new();
    // SAFETY: `note` takes this list.
    unsafe { libc::dl_iterate_phdr(Some(note), (&raw mut paths).cast()) };
    // SAFETY: nothing is loaded, each handle is closed once, and `place` is read only when `dladdr` has filled it.
    paths.retain(|path| unsafe {
        let handle = libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
        let mut place = std::mem::zeroed();
        !handle.is_null()
            && (libc::dladdr(libc::dlsym(handle, symbol.as_ptr()), &mut place) != 0
                && CStr::from_ptr(place.dli_fname) == &**path)
                & (libc::dlclose(handle) == 0)
    });
    paths
}
