//! Waking a process that sleeps on descriptors, and so cannot sleep on a futex.

use rustix::io::Errno;
use rustix::net::{AddressFamily, SendFlags, SocketAddrUnix, SocketFlags, SocketType};
use std::io;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::sync::OnceLock;

/// A bell's number is below this, and is not 0.
const NUMBERS: u32 = 1 << 24;

/// A datagram socket that any process of the host can make readable, given its number.
pub struct Bell {
    socket: OwnedFd,
    pub number: u32,
}

/// Opened with the bell, so that ringing needs no free descriptor.
static RINGER: OnceLock<OwnedFd> = OnceLock::new();

fn socket() -> rustix::io::Result<OwnedFd> {
    rustix::net::socket_with(AddressFamily::UNIX, SocketType::DGRAM, SocketFlags::CLOEXEC | SocketFlags::NONBLOCK, None)
}

fn address(number: u32) -> SocketAddrUnix {
    SocketAddrUnix::new_abstract_name(format!("dunlin-bell-{number:x}").as_bytes()).expect("the name is short")
}

impl Bell {
    pub fn new() -> io::Result<Self> {
        RINGER.set(socket()?).ok();
        let socket = socket()?;
        loop {
            let number = 1 + u32::from_ne_bytes(super::net::random()?) % (NUMBERS - 1);
            match rustix::net::bind(&socket, &address(number)) {
                Err(Errno::ADDRINUSE) => {}
                bound => return Ok(bound.map(|()| Self { socket, number })?),
            }
        }
    }

    pub fn descriptor(&self) -> RawFd {
        self.socket.as_raw_fd()
    }

    pub fn silence(&self) {
        rustix::io::read(&self.socket, &mut [0; 1]).ok();
    }

    pub fn ring(number: u32) {
        let ring = |from: &OwnedFd| rustix::net::sendto(from, &[0], SendFlags::NOSIGNAL, &address(number));
        // Rings that other sleepers have not yet read count against the ringer, and can fill it.
        if RINGER.get().is_none_or(|ringer| ring(ringer) == Err(Errno::AGAIN)) {
            socket().and_then(|fresh| ring(&fresh)).ok();
        }
    }
}
