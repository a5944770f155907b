//! Short messages of a known length over any connected socket, without blocking, and waiting on several descriptors.

use std::io;
use std::os::fd::{BorrowedFd, RawFd};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::io::{Errno, retry_on_intr};
use rustix::net::{RecvFlags, SendFlags};

/// Sends everything, and fails instead of raising SIGPIPE.
pub fn send_all(socket: BorrowedFd, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        bytes = &bytes[retry_on_intr(|| rustix::net::send(socket, bytes, SendFlags::NOSIGNAL))?..];
    }
    Ok(())
}

/// Fills the start of `room` with what has come, and leaves it with the rest. Says whether it is full.
pub fn fill(socket: BorrowedFd, room: &mut &mut [u8]) -> io::Result<bool> {
    match rustix::net::recv(socket, &mut **room, RecvFlags::DONTWAIT) {
        Ok((0, _)) => return Err(io::Error::other("the other end closed the connection")),
        Ok((len, _)) => _ = room.split_off_mut(..len),
        Err(Errno::AGAIN | Errno::INTR) => {}
        Err(cause) => return Err(cause.into()),
    }
    Ok(room.is_empty())
}

/// Sleeps until one of the open `descriptors` is readable, or `limit` passes. It may return early.
pub fn await_any(descriptors: &[RawFd], limit: Duration) {
    // SAFETY: `poll` only looks, so a descriptor that is closed meanwhile does no harm.
    let ask = |&descriptor| PollFd::from_borrowed_fd(unsafe { BorrowedFd::borrow_raw(descriptor) }, PollFlags::IN);
    let mut asked: Vec<_> = descriptors.iter().map(ask).collect();
    let _ = rustix::event::poll(&mut asked, Timespec::try_from(limit).ok().as_ref());
}
