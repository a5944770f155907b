//! Everything that is particular to Linux and its C library.

pub mod cgroup;
pub mod link;
pub mod pmix;
pub mod socket;
pub mod topology;

use std::ffi::{CStr, OsStr};
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::Once;

use rustix::fs::{MemfdFlags, OFlags};

unsafe extern "C" {
    static stdout: *mut libc::FILE;
    fn __fbufsize(stream: *mut libc::FILE) -> usize;
}

/// From fcntl(2); the `libc` crate lacks it for glibc.
const F_SETSIG: libc::c_int = 10;

/// The name of this machine.
pub fn processor_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

/// Names the space of abstract sockets that this process is in: one for each running kernel and network namespace.
pub fn socket_namespace() -> String {
    let boot = std::fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
    format!("{boot}{}", std::fs::metadata("/proc/self/ns/net").map_or(0, |namespace| namespace.ino()))
}

/// Equal for processes that can pass descriptors to each other: those of one user in one [`socket_namespace`].
pub fn place() -> u64 {
    stable_hash(format!("{} {}", socket_namespace(), rustix::process::geteuid().as_raw()).as_bytes())
}

/// FNV-1a, which unlike the standard library's hash is the same in every build.
pub fn stable_hash(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0xcbf2_9ce4_8422_2325, |hash, &byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3))
}

/// The file that this code was loaded from, with links resolved.
pub fn this_library() -> Option<PathBuf> {
    // SAFETY: all zeros is a valid `Dl_info`, and the name that `dladdr` gives lasts while this code is loaded.
    let name = unsafe {
        let mut found: libc::Dl_info = std::mem::zeroed();
        libc::dladdr(this_library as *const libc::c_void, &mut found);
        (!found.dli_fname.is_null()).then(|| CStr::from_ptr(found.dli_fname))?
    };
    std::fs::canonicalize(OsStr::from_bytes(name.to_bytes())).ok()
}

pub fn random_id() -> io::Result<u64> {
    random_bytes().map(u64::from_ne_bytes)
}

/// The kernel fills up to 256 bytes in one call.
pub fn random_bytes<const N: usize>() -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    rustix::rand::getrandom(&mut bytes[..], rustix::rand::GetRandomFlags::empty())?;
    Ok(bytes)
}

/// A copy of a socket that a launcher left open, which the programs that this one starts no longer inherit.
pub fn inherited_socket(descriptor: u32) -> io::Result<UnixStream> {
    // SAFETY: `fcntl` takes any number and touches no memory, and a non-negative result is a new descriptor.
    unsafe {
        let socket = match libc::fcntl(descriptor as libc::c_int, libc::F_DUPFD_CLOEXEC, 3) {
            ..0 => return Err(io::Error::last_os_error()),
            copy => UnixStream::from_raw_fd(copy),
        };
        rustix::net::getpeername(&socket)?;
        libc::fcntl(descriptor as libc::c_int, libc::F_SETFD, libc::FD_CLOEXEC);
        socket.set_nonblocking(false).map(|()| socket)
    }
}

/// An empty file in memory that has no name and ends with its last user.
pub fn shared_memory() -> io::Result<OwnedFd> {
    Ok(rustix::fs::memfd_create("dunlin", MemfdFlags::CLOEXEC)?)
}

/// Has the kernel kill this process when the other end of `socket` closes. That needs no thread or handler and, unlike
/// a parent-death signal, works beneath a wrapper script.
pub fn die_when_closed(socket: BorrowedFd) -> io::Result<()> {
    for (command, value) in [(libc::F_SETOWN, std::process::id() as libc::c_int), (F_SETSIG, libc::SIGKILL)] {
        // SAFETY: both commands take an integer and touch no memory.
        if unsafe { libc::fcntl(socket.as_raw_fd(), command, value) } < 0 {
            return Err(io::Error::last_os_error());
        }
    }
    rustix::fs::fcntl_setfl(socket, OFlags::ASYNC)?;
    // The signal comes only for a closing from now on.
    match rustix::net::recv(socket, &mut [0], rustix::net::RecvFlags::DONTWAIT) {
        Err(rustix::io::Errno::AGAIN) => Ok(()),
        _ => Err(io::ErrorKind::ConnectionReset.into()),
    }
}

/// Makes `printf` write each line as it ends, so that a crash or another rank's abort loses none.
pub fn buffer_stdout_by_line() {
    // Without a new buffer, glibc goes on filling one that is already in use.
    static mut BUFFER: [libc::c_char; 4096] = [0; 4096];
    static ONCE: Once = Once::new();
    // SAFETY: only the C library uses the buffer, which lasts as long as the process: the library is never unloaded.
    ONCE.call_once(|| unsafe {
        let unbuffered = __fbufsize(stdout) == 1;
        if !unbuffered {
            libc::setvbuf(stdout, (&raw mut BUFFER).cast(), libc::_IOLBF, 4096);
        }
    });
}

pub fn flush_streams() {
    // SAFETY: `stdout` is always a valid stream, and null means every stream.
    unsafe {
        libc::fflush(stdout);
        libc::fflush(std::ptr::null_mut());
    }
    let _ = io::Write::flush(&mut io::stdout());
}

/// Exits without running exit handlers, which might call MPI and wait for ranks that are gone.
pub fn exit_at_once(code: u8) -> ! {
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(code.into()) }
}
