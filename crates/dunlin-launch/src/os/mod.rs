//! Everything that is particular to Linux.

pub mod family;
pub mod signals;
pub mod spawn;
pub mod streams;

use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::path::Path;
use std::time::Instant;

use rustix::event::{EventfdFlags, Timespec, epoll};
use rustix::io::Errno;
use rustix::process::{Resource, Rlimit};

/// Waits for any of many descriptors to be readable. Closing one removes it.
pub struct Poller(OwnedFd);

impl Poller {
    pub fn new() -> io::Result<Poller> {
        Ok(Poller(epoll::create(epoll::CreateFlags::CLOEXEC)?))
    }

    pub fn add(&self, source: impl AsFd, token: u64) -> io::Result<()> {
        Ok(epoll::add(&self.0, source, epoll::EventData::new_u64(token), epoll::EventFlags::IN)?)
    }

    pub fn remove(&self, source: impl AsFd) -> io::Result<()> {
        Ok(epoll::delete(&self.0, source)?)
    }

    /// The tokens of readable descriptors. It may return early with none.
    pub fn wait(&self, deadline: Option<Instant>) -> io::Result<Vec<u64>> {
        // Older kernels take no more than about 24 days.
        let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        let timeout =
            left.map(|left| Timespec { tv_sec: left.as_secs().min(86_400) as _, tv_nsec: left.subsec_nanos().into() });
        match epoll::wait(&self.0, &mut [MaybeUninit::<epoll::Event>::uninit(); 64], timeout.as_ref()) {
            Ok((events, _)) => Ok(events.iter().map(|event| event.data.u64()).collect()),
            Err(Errno::INTR) => Ok(Vec::new()),
            Err(error) => Err(error.into()),
        }
    }
}

pub fn never_block(descriptor: impl AsFd) -> io::Result<()> {
    Ok(rustix::io::ioctl_fionbio(descriptor, true)?)
}

pub fn user() -> u32 {
    rustix::process::geteuid().as_raw()
}

/// The names of the abstract Unix sockets that this process can reach.
pub fn abstract_sockets() -> io::Result<Vec<String>> {
    let table = std::fs::read("/proc/net/unix")?;
    Ok(String::from_utf8_lossy(&table).lines().filter_map(|row| Some(row.split_once(" @")?.1.into())).collect())
}

/// A descriptor that another thread can make readable.
pub struct Bell(OwnedFd);

impl Bell {
    pub fn new() -> io::Result<Bell> {
        Ok(Bell(rustix::event::eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?))
    }

    pub fn ring(&self) {
        let _ = rustix::io::write(&self.0, &1u64.to_ne_bytes());
    }

    pub fn silence(&self) {
        let _ = rustix::io::read(&self.0, &mut [0; 8]);
    }
}

impl AsFd for Bell {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// Tells other Dunlin jobs that a processor is in use. It is a socket's abstract name, which ends with its process.
pub struct Claim(#[expect(dead_code, reason = "held for its name")] UnixDatagram);

impl Claim {
    pub fn take(processor: usize) -> Option<Claim> {
        let name = SocketAddr::from_abstract_name(format!("dunlin/processor/{processor}")).ok()?;
        UnixDatagram::bind_addr(&name).ok().map(Claim)
    }
}

/// Raises the limit on open descriptors as far as it goes, and returns the old one. Fails if `count` will not fit.
pub fn make_room_for_descriptors(count: usize) -> io::Result<Rlimit> {
    /// For the launcher's own, and those that it inherited.
    const SPARE: usize = 32;
    let (old, needed) = (rustix::process::getrlimit(Resource::Nofile), count + SPARE);
    if let Some(most) = old.maximum.filter(|&most| most < needed as u64) {
        return Err(io::Error::other(format!("they need {needed} open files, and `ulimit -Hn` allows {most}")));
    }
    rustix::process::setrlimit(Resource::Nofile, Rlimit { current: old.maximum, ..old })?;
    // Once there is a second thread, each growth of the kernel's table of descriptors stalls for milliseconds.
    let _ = rustix::io::fcntl_dupfd_cloexec(rustix::stdio::stderr(), needed as i32 - 1);
    Ok(old)
}

pub fn check_executable(path: &Path) -> io::Result<()> {
    rustix::fs::access(path, rustix::fs::Access::EXEC_OK)?;
    if path.is_dir() { Err(Errno::ISDIR.into()) } else { Ok(()) }
}

/// Closes all descriptors but the standard three. Call it before this process opens any.
pub fn close_inherited() {
    // SAFETY: nothing in this process owns them. A kernel that lacks the call leaves them open.
    unsafe { libc::syscall(libc::SYS_close_range, 3, libc::c_uint::MAX, 0) };
}

/// Lets this process and those that it starts run on `processors`, as far as it may.
pub fn use_processors(processors: &[usize]) {
    let mut set = rustix::thread::CpuSet::new();
    processors.iter().for_each(|&processor| set.set(processor));
    let _ = rustix::thread::sched_setaffinity(None, &set);
}
