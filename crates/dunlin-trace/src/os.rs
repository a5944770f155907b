//! What this crate asks of Linux and its C library.

use std::ffi::{CStr, CString, OsStr, c_int, c_void};
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use crate::cpu;
use crate::format::Terms;

/// The cheapest clock that all processes of a machine share.
#[derive(Clone, Copy, Debug)]
pub struct Clock {
    /// It is the processor's counter, rather than the system's nanoseconds.
    pub counter: bool,
}

impl Clock {
    pub fn choose() -> Clock {
        let source = std::fs::read_to_string("/sys/devices/system/clocksource/clocksource0/current_clocksource");
        Clock { counter: source.is_ok_and(|source| Some(source.trim()) == cpu::CLOCK_SOURCE) }
    }

    pub fn agreed(terms: &Terms) -> Clock {
        Clock { counter: terms.counter != 0 }
    }

    #[inline(always)]
    pub fn now(self) -> u64 {
        if self.counter { cpu::counter() } else { nanoseconds() }
    }
}

#[inline(never)]
fn nanoseconds() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: it only writes `time`, and cannot fail on this clock.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// Part of a file, shared with its other users.
pub struct Mapping {
    start: *mut c_void,
    length: usize,
}

impl Mapping {
    pub fn new(file: BorrowedFd, offset: u64, length: usize) -> io::Result<Mapping> {
        let (anywhere, access) = (std::ptr::null_mut(), libc::PROT_READ | libc::PROT_WRITE);
        // SAFETY: a new mapping disturbs no memory.
        match unsafe { libc::mmap(anywhere, length, access, libc::MAP_SHARED, file.as_raw_fd(), offset as i64) } {
            libc::MAP_FAILED => Err(io::Error::last_os_error()),
            start => Ok(Mapping { start, length }),
        }
    }

    pub fn start(&self) -> *mut u8 {
        self.start.cast()
    }

    pub(crate) fn leak(self) -> *mut u8 {
        std::mem::ManuallyDrop::new(self).start()
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: it is this value's own mapping.
        unsafe { libc::munmap(self.start, self.length) };
    }
}

/// A function or a variable of the program, or of a library that it has loaded.
///
/// # Safety
/// `F` is a pointer to one of that type.
pub unsafe fn symbol<F>(name: &str) -> Option<F> {
    let name = CString::new(name).ok()?;
    // SAFETY: the name ends with a zero, and the caller vouches for the type.
    unsafe {
        let address = libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr());
        (!address.is_null()).then(|| std::mem::transmute_copy(&address))
    }
}

/// The loaded file that holds `address`, and the address within that file.
pub fn module_of(address: usize) -> Option<(PathBuf, u64)> {
    struct Search {
        address: u64,
        found: Option<(PathBuf, u64)>,
    }
    unsafe extern "C" fn look(module: *mut libc::dl_phdr_info, _: usize, search: *mut c_void) -> c_int {
        // SAFETY: the loader describes a module that stays loaded meanwhile, and `search` is the one passed below.
        unsafe {
            let (module, search) = (&*module, &mut *search.cast::<Search>());
            let offset = search.address.wrapping_sub(module.dlpi_addr);
            let mut parts = std::slice::from_raw_parts(module.dlpi_phdr, module.dlpi_phnum.into()).iter();
            if parts.any(|part| part.p_type == libc::PT_LOAD && offset.wrapping_sub(part.p_vaddr) < part.p_memsz) {
                search.found = Some((OsStr::from_bytes(CStr::from_ptr(module.dlpi_name).to_bytes()).into(), offset));
            }
            search.found.is_some().into()
        }
    }
    let mut search = Search { address: address as u64, found: None };
    // SAFETY: `look` takes what this passes.
    unsafe { libc::dl_iterate_phdr(Some(look), (&raw mut search).cast()) };
    let (path, offset) = search.found?;
    // The program itself has no name in the loader's list.
    let path = if path.as_os_str().is_empty() { std::env::current_exe() } else { std::path::absolute(path) };
    Some((path.ok()?, offset))
}

/// Where this thread's calls return to, the innermost first.
pub fn return_addresses(most: usize) -> Vec<usize> {
    type Step = extern "C" fn(*mut c_void, *mut c_void) -> c_int;
    // The unwinder that Rust's standard library links. glibc's `backtrace` would load it again.
    unsafe extern "C" {
        fn _Unwind_Backtrace(step: Step, addresses: *mut c_void) -> c_int;
        fn _Unwind_GetIP(frame: *mut c_void) -> usize;
    }
    extern "C" fn step(frame: *mut c_void, addresses: *mut c_void) -> c_int {
        // SAFETY: the frame is valid during this call, and the vector is the one passed below.
        let (addresses, address) = unsafe { (&mut *addresses.cast::<Vec<usize>>(), _Unwind_GetIP(frame)) };
        addresses.push(address);
        // Anything but zero ends the walk.
        (addresses.len() == addresses.capacity()).into()
    }
    let mut addresses = Vec::with_capacity(most);
    // SAFETY: `step` takes what this passes.
    unsafe { _Unwind_Backtrace(step, (&raw mut addresses).cast()) };
    addresses
}
