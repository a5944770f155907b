//! What this crate asks of the operating system.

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
