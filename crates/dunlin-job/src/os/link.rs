//! Messages and descriptors over Unix sockets. The names are abstract, so there is no file to leave behind.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::{Errno, retry_on_intr};
use rustix::net::{
    self, AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, SocketAddrUnix, SocketFlags, SocketType,
};
use serde::Serialize;
use serde::de::DeserializeOwned;

const CONTROL_BYTES: usize = rustix::cmsg_space!(ScmRights(2));

fn socket(flags: SocketFlags) -> io::Result<OwnedFd> {
    Ok(net::socket_with(AddressFamily::UNIX, SocketType::SEQPACKET, flags | SocketFlags::CLOEXEC, None)?)
}

fn name_of(job: u64) -> String {
    format!("dunlin/job/{job:x}")
}

fn address(name: &str) -> io::Result<SocketAddrUnix> {
    Ok(SocketAddrUnix::new_abstract_name(name.as_bytes())?)
}

/// Where a job's ranks find their launcher.
#[derive(Debug)]
pub struct Listener(OwnedFd);

impl Listener {
    pub fn bind(job: u64) -> io::Result<Listener> {
        Listener::bind_name(&name_of(job))
    }

    pub fn bind_name(name: &str) -> io::Result<Listener> {
        let socket = socket(SocketFlags::NONBLOCK)?;
        net::bind(&socket, &address(name)?)?;
        net::listen(&socket, i32::MAX)?;
        Ok(Listener(socket))
    }

    /// Like [`Listener::accept`], but first sleeps until a connection comes.
    pub fn wait(&self) -> io::Result<Option<Link>> {
        retry_on_intr(|| poll(&mut [PollFd::new(self, PollFlags::IN)], None))?;
        self.accept()
    }

    /// A connection that is waiting, if there is one.
    pub fn accept(&self) -> io::Result<Option<Link>> {
        match net::accept_with(&self.0, SocketFlags::CLOEXEC) {
            Ok(socket) => Ok(Some(Link(socket))),
            Err(Errno::AGAIN | Errno::CONNABORTED) => Ok(None),
            Err(error) => Err(error.into()),
        }
    }
}

impl AsFd for Listener {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// One end of a connection that keeps messages whole.
#[derive(Debug)]
pub struct Link(OwnedFd);

impl Link {
    pub fn connect(job: u64) -> io::Result<Link> {
        Link::connect_name(&name_of(job), None)
    }

    /// After `patience`, a wait for a message fails with `WouldBlock`.
    pub fn connect_name(name: &str, patience: Option<std::time::Duration>) -> io::Result<Link> {
        let (socket, address) = (socket(SocketFlags::empty())?, address(name)?);
        if patience.is_some() {
            net::sockopt::set_socket_timeout(&socket, net::sockopt::Timeout::Recv, patience)?;
        }
        retry_on_intr(|| net::connect(&socket, &address))?;
        Ok(Link(socket))
    }

    pub fn pair() -> io::Result<(Link, Link)> {
        let (one, other) = net::socketpair(AddressFamily::UNIX, SocketType::SEQPACKET, SocketFlags::CLOEXEC, None)?;
        Ok((Link(one), Link(other)))
    }

    /// The process at the other end, unless it is outside this PID namespace. Fails if it is another user's.
    pub fn peer(&self) -> io::Result<Option<u32>> {
        // rustix's form of this call cannot represent the process id 0 of a peer in another namespace.
        let mut peer = libc::ucred { pid: 0, uid: 0, gid: 0 };
        let mut length = size_of_val(&peer) as libc::socklen_t;
        let (socket, value) = (self.0.as_raw_fd(), (&raw mut peer).cast());
        // SAFETY: `value` points to `length` writable bytes.
        if unsafe { libc::getsockopt(socket, libc::SOL_SOCKET, libc::SO_PEERCRED, value, &mut length) } < 0 {
            return Err(io::Error::last_os_error());
        }
        if peer.uid != rustix::process::geteuid().as_raw() {
            return Err(io::Error::new(io::ErrorKind::PermissionDenied, format!("it belongs to user {}", peer.uid)));
        }
        Ok((peer.pid > 0).then_some(peer.pid as u32))
    }

    /// Sends a message and at most two descriptors.
    pub fn send(&self, message: &impl Serialize, descriptors: &[BorrowedFd]) -> io::Result<()> {
        let bytes = postcard::to_stdvec(message).map_err(io::Error::other)?;
        let mut space = [MaybeUninit::uninit(); CONTROL_BYTES];
        let mut control = SendAncillaryBuffer::new(&mut space);
        assert!(descriptors.is_empty() || control.push(SendAncillaryMessage::ScmRights(descriptors)));
        retry_on_intr(|| net::sendmsg(&self.0, &[IoSlice::new(&bytes)], &mut control, SendFlags::NOSIGNAL))?;
        Ok(())
    }

    /// Waits for a message and its descriptors. `None` means that the other end has closed.
    pub fn receive<T: DeserializeOwned>(&self) -> io::Result<Option<(T, Vec<OwnedFd>)>> {
        self.receive_with(RecvFlags::empty())
    }

    /// Like [`Link::receive`], but fails with `WouldBlock` instead of waiting.
    pub fn try_receive<T: DeserializeOwned>(&self) -> io::Result<Option<(T, Vec<OwnedFd>)>> {
        self.receive_with(RecvFlags::DONTWAIT)
    }

    fn receive_with<T: DeserializeOwned>(&self, flags: RecvFlags) -> io::Result<Option<(T, Vec<OwnedFd>)>> {
        let (_, length) = retry_on_intr(|| net::recv(&self.0, &mut [0], flags | RecvFlags::PEEK | RecvFlags::TRUNC))?;
        if length == 0 {
            return Ok(None);
        }
        let mut bytes = vec![0; length];
        let mut space = [MaybeUninit::uninit(); CONTROL_BYTES];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        net::recvmsg(&self.0, &mut [IoSliceMut::new(&mut bytes)], &mut control, RecvFlags::CMSG_CLOEXEC)?;
        let descriptors = match control.drain().next() {
            Some(RecvAncillaryMessage::ScmRights(descriptors)) => descriptors.collect(),
            _ => Vec::new(),
        };
        Ok(Some((postcard::from_bytes(&bytes).map_err(io::Error::other)?, descriptors)))
    }
}

impl From<OwnedFd> for Link {
    fn from(socket: OwnedFd) -> Link {
        Link(socket)
    }
}

impl From<Link> for OwnedFd {
    fn from(link: Link) -> OwnedFd {
        link.0
    }
}

impl AsFd for Link {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
