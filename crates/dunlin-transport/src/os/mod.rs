//! The Linux calls that the transport rests on.

pub mod bell;
pub mod net;

use rustix::fs::FallocateFlags;
use rustix::mm::{MapFlags, ProtFlags};
use rustix::process::{PTracer, Pid, Resource};
use rustix::thread::{MembarrierCommand, futex};
use std::io;
use std::ops::Range;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::sync::atomic::AtomicU32;
use std::time::Duration;

/// A shared file, mapped whole, or private memory. It starts as zeros.
pub struct Mapping {
    start: *mut u8,
    /// Bytes that are mapped only because they share the first page.
    skipped: usize,
    len: usize,
}

impl Mapping {
    /// The start of a file that any rank may be the first to map. Pages cost nothing until used.
    pub fn new(file: BorrowedFd<'_>, len: usize) -> io::Result<Self> {
        grow(file, len)?;
        Self::part(file, 0..len)
    }

    /// Some bytes of a file that has them.
    pub fn part(file: BorrowedFd<'_>, bytes: Range<usize>) -> io::Result<Self> {
        let skipped = bytes.start % rustix::param::page_size();
        let (offset, len) = ((bytes.start - skipped) as u64, bytes.len() + skipped);
        let access = ProtFlags::READ | ProtFlags::WRITE;
        // SAFETY: the kernel picks an address that nothing else uses.
        let start = unsafe { rustix::mm::mmap(std::ptr::null_mut(), len, access, MapFlags::SHARED, file, offset)? };
        // SAFETY: the advice changes no contents. A core dump would otherwise fill in every untouched page.
        unsafe { rustix::mm::madvise(start, len, rustix::mm::Advice::LinuxDontDump).ok() };
        Ok(Self { start: start.cast(), skipped, len })
    }

    pub fn private(len: usize) -> io::Result<Self> {
        let access = ProtFlags::READ | ProtFlags::WRITE;
        // SAFETY: the kernel picks an address that nothing else uses.
        let start = unsafe { rustix::mm::mmap_anonymous(std::ptr::null_mut(), len, access, MapFlags::PRIVATE)? };
        Ok(Self { start: start.cast(), skipped: 0, len })
    }

    #[inline]
    pub fn at(&self, offset: usize) -> *mut u8 {
        debug_assert!(offset <= self.len);
        self.start.wrapping_add(self.skipped + offset)
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: this is the range that `new` mapped, and pointers into it do not outlive its owner.
        unsafe { rustix::mm::munmap(self.start.cast(), self.len).ok() };
    }
}

/// A file of zeros in memory, which has no name.
pub fn shared_file(len: usize) -> io::Result<OwnedFd> {
    let file = rustix::fs::memfd_create("dunlin-ring", rustix::fs::MemfdFlags::CLOEXEC)?;
    rustix::fs::ftruncate(&file, len as u64)?;
    Ok(file)
}

/// Makes a file in memory at least `len` bytes long, which is not 0. Unlike `ftruncate`, it never undoes another
/// process's growth.
pub fn grow(file: BorrowedFd<'_>, len: usize) -> io::Result<()> {
    // Past this limit the kernel would send a signal.
    if rustix::process::getrlimit(Resource::Fsize).current.is_some_and(|limit| len as u64 > limit) {
        return Err(io::Error::other(format!("{len} bytes are more than `ulimit -f` allows")));
    }
    Ok(rustix::io::retry_on_intr(|| rustix::fs::fallocate(file, FallocateFlags::empty(), len as u64 - 1, 1))?)
}

/// Gives some pages of a file in memory back to the system.
pub fn discard(file: BorrowedFd<'_>, bytes: Range<usize>) {
    let punch = FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE;
    rustix::fs::fallocate(file, punch, bytes.start as u64, bytes.len() as u64).ok();
}

/// The bytes of memory and swap.
pub fn total_memory() -> usize {
    let system = rustix::system::sysinfo();
    (system.totalram + system.totalswap) as usize * system.mem_unit as usize
}

/// Asks to be interrupted by other processes' [`fence_everyone`]. False where the kernel or a sandbox refuses.
pub fn join_fences() -> bool {
    rustix::thread::membarrier(MembarrierCommand::RegisterGlobalExpedited).is_ok()
}

/// Runs a full fence here, and in every running thread that has joined.
pub fn fence_everyone() {
    rustix::thread::membarrier(MembarrierCommand::GlobalExpedited).expect("membarrier worked at start-up");
}

/// Sleeps while `word` holds `value`. It may return early.
pub fn futex_wait(word: &AtomicU32, value: u32, limit: Option<Duration>) {
    futex::wait(word, futex::Flags::empty(), value, limit.map(net::timespec).as_ref()).ok();
}

pub fn futex_wake(word: &AtomicU32) {
    futex::wake(word, futex::Flags::empty(), 1).ok();
}

/// Under Yama, lets `ancestor`'s descendants read this process. Without Yama the call fails, and is not needed.
pub fn allow_readers_under(ancestor: u32) {
    if let Some(pid) = Pid::from_raw(ancestor as i32) {
        rustix::process::set_ptracer(PTracer::ProcessID(pid)).ok();
    }
}

/// What is done to another process's memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Read,
    Write,
}

/// Copies between `ranges` of another process's addresses and as many bytes at `local`. False if any could not be, or
/// they are more than the kernel takes at once: 1,024 ranges, or nearly 2 GiB.
///
/// # Safety
/// `local` is valid for that.
pub unsafe fn copy_across(pid: u32, direction: Direction, ranges: &[Range<usize>], local: *mut u8) -> bool {
    let vector =
        |range: &Range<usize>| libc::iovec { iov_base: range.start as *mut libc::c_void, iov_len: range.len() };
    let remote: smallvec::SmallVec<_, 1> = ranges.iter().map(vector).collect();
    let local = libc::iovec { iov_base: local.cast(), iov_len: ranges.iter().map(Range::len).sum() };
    let copy = if direction == Direction::Read { libc::process_vm_readv } else { libc::process_vm_writev };
    // SAFETY: the caller vouches for the local range, and the kernel checks the remote ones.
    unsafe { copy(pid as libc::pid_t, &local, 1, remote.as_ptr(), remote.len() as _, 0) == local.iov_len as isize }
}
