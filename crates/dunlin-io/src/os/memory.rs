//! Shared mappings.

use rustix::fs::MemfdFlags;
use rustix::mm::{self, Advice, MapFlags, ProtFlags};
use std::fs::File;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::sync::atomic::AtomicU64;

pub struct Mapping {
    pages: *mut u8,
    len: usize,
    /// From the first page to the first byte that was asked for.
    lead: usize,
}

// SAFETY: it only owns addresses.
unsafe impl Send for Mapping {}
// SAFETY: as for `Send`.
unsafe impl Sync for Mapping {}

impl Mapping {
    fn new(file: &File, bytes: Range<u64>, writable: bool) -> Option<Self> {
        let lead = bytes.start as usize % rustix::param::page_size();
        let (first, access) = (bytes.start - lead as u64, if writable { ProtFlags::WRITE } else { ProtFlags::empty() });
        let len = (bytes.end - first) as usize;
        // SAFETY: the kernel chooses unused addresses.
        let pages =
            unsafe { mm::mmap(std::ptr::null_mut(), len, ProtFlags::READ | access, MapFlags::SHARED, file, first) };
        Some(Self { pages: pages.ok()?.cast(), len, lead })
    }

    pub(super) fn populated(file: &File, bytes: Range<u64>, writable: bool) -> Option<Self> {
        let mapping = Self::new(file, bytes, writable)?;
        let advice = if writable { Advice::LinuxPopulateWrite } else { Advice::LinuxPopulateRead };
        // SAFETY: the pages are the mapping's, and their contents do not change.
        unsafe { mm::madvise(mapping.pages.cast(), mapping.len, advice) }.ok().map(|()| mapping)
    }

    pub fn start(&self) -> *mut u8 {
        self.pages.wrapping_add(self.lead)
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the pages are the mapping's.
        unsafe { mm::munmap(self.pages.cast(), self.len) }.ok();
    }
}

/// A number that a node's processes share. It has no name in any file system.
pub struct Counter(Mapping);

impl Counter {
    const BYTES: Range<u64> = 0..size_of::<AtomicU64>() as u64;

    fn name(token: u64) -> String {
        format!("dunlin-pointer-{token:x}")
    }

    /// Gives the process and descriptor by which others can [`Self::join`], for as long as the file is kept.
    pub fn create(token: u64) -> Option<(Self, File, [i64; 2])> {
        let file = File::from(rustix::fs::memfd_create(Self::name(token), MemfdFlags::CLOEXEC).ok()?);
        file.set_len(Self::BYTES.end).ok()?;
        let place = [std::process::id().into(), file.as_raw_fd().into()];
        Some((Self(Mapping::new(&file, Self::BYTES, true)?), file, place))
    }

    pub fn join(token: u64, [process, descriptor]: [i64; 2]) -> Option<Self> {
        // In another namespace, the number is some other process's.
        let link = format!("/proc/{process}/fd/{descriptor}");
        std::fs::read_link(&link).ok().filter(|target| target.to_string_lossy().contains(&Self::name(token)))?;
        Mapping::new(&File::options().read(true).write(true).open(link).ok()?, Self::BYTES, true).map(Self)
    }

    pub fn get(&self) -> &AtomicU64 {
        // SAFETY: the mapping is aligned and long enough, and every process uses it atomically.
        unsafe { AtomicU64::from_ptr(self.0.start().cast()) }
    }
}
