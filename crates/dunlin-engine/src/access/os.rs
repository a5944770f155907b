//! What sharing the engine asks of Linux and the processor.

use rustix::thread::{MembarrierCommand, futex, membarrier};
use std::sync::atomic::{AtomicU32, Ordering, fence};
use std::time::Duration;

/// A number that no other live thread has, and that is not 0. A thread-local in a shared library would cost a call.
#[inline(always)]
pub fn thread_id() -> usize {
    let id: usize;
    #[cfg(target_arch = "x86_64")]
    // SAFETY: the ABI keeps the thread pointer in the first word of the segment.
    unsafe {
        std::arch::asm!("mov {}, fs:[0]", out(reg) id, options(nostack, pure, readonly, preserves_flags));
    }
    #[cfg(not(target_arch = "x86_64"))]
    {
        thread_local!(static MARK: u8 = const { 0 });
        id = MARK.with(|mark| std::ptr::from_ref(mark).addr());
    }
    id
}

/// Whether [`fence_all_threads`] has the kernel's help, which a sandbox may deny.
pub fn can_fence_all_threads() -> bool {
    // Signing up is free in a process of one thread, and otherwise takes milliseconds, so it is then left until needed.
    // The folder has a link for each thread, and two more.
    match rustix::fs::stat("/proc/self/task") {
        Ok(tasks) if tasks.st_nlink <= 3 => membarrier(MembarrierCommand::RegisterPrivateExpedited).is_ok(),
        _ => rustix::thread::membarrier_query().contains_command(MembarrierCommand::PrivateExpedited),
    }
}

/// Runs a full fence in every running thread of the process, or failing that in this one.
pub fn fence_all_threads() {
    fence(Ordering::SeqCst);
    let signed_up = membarrier(MembarrierCommand::RegisterPrivateExpedited);
    signed_up.and_then(|()| membarrier(MembarrierCommand::PrivateExpedited)).ok();
}

/// Sleeps while `word` holds `value`, for at most `limit`. It may return early.
pub fn sleep_on(word: &AtomicU32, value: u32, limit: Option<Duration>) {
    let limit = limit.and_then(|limit| futex::Timespec::try_from(limit).ok());
    futex::wait(word, futex::Flags::PRIVATE, value, limit.as_ref()).ok();
}

pub fn wake(word: &AtomicU32) {
    futex::wake(word, futex::Flags::PRIVATE, 1).ok();
}

/// How many processors this thread may run on.
pub fn processors() -> usize {
    rustix::thread::sched_getaffinity(None).map_or(1, |allowed| allowed.count() as usize)
}

/// Has `handler` run when the process exits.
pub fn at_exit(handler: extern "C" fn()) {
    unsafe extern "C" {
        safe fn atexit(handler: extern "C" fn()) -> i32;
    }
    atexit(handler);
}
