//! Sockets, and waiting on descriptors.

use rustix::event::{PollFd, PollFlags, Timespec, epoll};
use rustix::io::Errno;
use rustix::net::{RecvFlags, SendAncillaryBuffer, SendFlags, SocketFlags};
use rustix::time::{Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags};
use smallvec::SmallVec;
use socket2::{Domain, SockAddr, Socket, TcpKeepalive, Type};
use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::net::SocketAddr;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::thread::JoinHandle;
use std::time::Duration;

/// Starts a thread to which no signal goes, so that the program's handlers run where it expects them.
pub fn spawn_without_signals(name: &str, body: impl FnOnce() + Send + 'static) -> io::Result<JoinHandle<()>> {
    without_signals(|| std::thread::Builder::new().name(name.into()).spawn(body))
}

/// Threads that `work` starts have all signals blocked.
pub fn without_signals<T>(work: impl FnOnce() -> T) -> T {
    let (mut all, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: each set is filled before it is read.
    unsafe {
        libc::sigfillset(all.as_mut_ptr());
        libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), before.as_mut_ptr());
        let result = work();
        libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), std::ptr::null_mut());
        result
    }
}

pub fn random<const N: usize>() -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    rustix::io::retry_on_intr(|| rustix::rand::getrandom(&mut bytes, rustix::rand::GetRandomFlags::empty()))?;
    Ok(bytes)
}

pub fn timespec(time: Duration) -> Timespec {
    Timespec { tv_sec: time.as_secs() as _, tv_nsec: time.subsec_nanos().into() }
}

/// Waits until one of the open `descriptors` is readable, and says which are. It may return early.
pub fn wait_readable<const N: usize>(descriptors: [Option<RawFd>; N], limit: Option<Duration>) -> [bool; N] {
    // SAFETY: the callers keep them open.
    let ask = |&descriptor| PollFd::from_borrowed_fd(unsafe { BorrowedFd::borrow_raw(descriptor) }, PollFlags::IN);
    let mut asked: SmallVec<_, N> = descriptors.iter().flatten().map(ask).collect();
    rustix::event::poll(&mut asked, limit.map(timespec).as_ref()).ok();
    let mut answers = asked.iter().map(|asked| !asked.revents().is_empty());
    descriptors.map(|descriptor| descriptor.is_some() && answers.next() == Some(true))
}

/// A descriptor that becomes readable at a set time.
pub struct Timer(OwnedFd);

impl Timer {
    pub fn new() -> io::Result<Self> {
        Ok(Self(rustix::time::timerfd_create(
            TimerfdClockId::Monotonic,
            TimerfdFlags::CLOEXEC | TimerfdFlags::NONBLOCK,
        )?))
    }

    pub fn set(&self, delay: Duration) {
        self.change(delay.max(Duration::from_nanos(1)));
    }

    /// It is then not readable, even if it has run out.
    pub fn stop(&self) {
        self.change(Duration::ZERO);
    }

    fn change(&self, delay: Duration) {
        let setting = Itimerspec { it_interval: timespec(Duration::ZERO), it_value: timespec(delay) };
        rustix::time::timerfd_settime(&self.0, TimerfdTimerFlags::empty(), &setting).expect("the timer is open");
    }
}

impl AsFd for Timer {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// A set of sockets. It is readable while any of them is ready.
pub struct Poller {
    epoll: OwnedFd,
    events: Vec<epoll::Event>,
}

// SAFETY: the events hold numbers, never pointers.
unsafe impl Send for Poller {}

pub struct Ready {
    pub token: u64,
    /// Or broken, which a read then shows.
    pub readable: bool,
    pub writable: bool,
}

fn interest(writing: bool) -> epoll::EventFlags {
    if writing { epoll::EventFlags::IN | epoll::EventFlags::OUT } else { epoll::EventFlags::IN }
}

impl Poller {
    pub fn new() -> io::Result<Self> {
        Ok(Self { epoll: epoll::create(epoll::CreateFlags::CLOEXEC)?, events: Vec::with_capacity(64) })
    }

    pub fn add(&self, socket: BorrowedFd<'_>, token: u64, writing: bool) -> io::Result<()> {
        Ok(epoll::add(&self.epoll, socket, epoll::EventData::new_u64(token), interest(writing))?)
    }

    pub fn change(&self, socket: BorrowedFd<'_>, token: u64, writing: bool) -> io::Result<()> {
        Ok(epoll::modify(&self.epoll, socket, epoll::EventData::new_u64(token), interest(writing))?)
    }

    /// Closing the socket is not enough, since a forked child may hold it too.
    pub fn remove(&self, socket: BorrowedFd<'_>) {
        epoll::delete(&self.epoll, socket).ok();
    }

    /// Does not wait.
    pub fn poll(&mut self) -> impl Iterator<Item = Ready> {
        epoll::wait(&self.epoll, rustix::buffer::spare_capacity(&mut self.events), Some(&timespec(Duration::ZERO)))
            .ok();
        self.events.drain(..).map(|epoll::Event { flags, data, .. }| Ready {
            token: data.u64(),
            readable: flags != epoll::EventFlags::OUT,
            writable: flags.contains(epoll::EventFlags::OUT),
        })
    }
}

impl AsFd for Poller {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.epoll.as_fd()
    }
}

fn explain_limit(cause: io::Error) -> io::Error {
    match Errno::from_io_error(&cause) {
        Some(Errno::MFILE) => io::Error::other("this rank has too many open files; raise `ulimit -n`"),
        _ => cause,
    }
}

/// A listener's options pass to the sockets that it accepts.
fn tcp_socket(address: SocketAddr, patience: Duration) -> io::Result<Socket> {
    let socket = Socket::new(Domain::for_address(address), Type::STREAM.nonblocking(), None).map_err(explain_limit)?;
    socket.set_tcp_nodelay(true)?;
    // BBR paces what it sends, which made a round trip of 1 MiB take 1.4 to 1.8 times as long. Reno is always allowed.
    if socket.tcp_congestion().is_ok_and(|name| name.starts_with(b"bbr")) {
        socket.set_tcp_congestion(b"cubic").or_else(|_| socket.set_tcp_congestion(b"reno")).ok();
    }
    // The peer's kernel answers the probes, even while its rank is stopped. `is_silent` judges them.
    let seconds = |part| (patience / part).max(Duration::from_secs(1));
    socket.set_tcp_keepalive(&TcpKeepalive::new().with_time(seconds(3)).with_interval(seconds(10)).with_retries(20))?;
    socket.set_tcp_user_timeout(Some(patience))?;
    Ok(socket)
}

/// The kernel's own time limit would also end a connection whose reader is only busy.
pub fn end_handshake(socket: &Socket) -> io::Result<()> {
    socket.set_tcp_user_timeout(None)
}

pub fn listen(address: SocketAddr, patience: Duration) -> io::Result<Socket> {
    let socket = tcp_socket(address, patience)?;
    if address.is_ipv6() {
        socket.set_only_v6(false)?;
    }
    // The last job's connections may still linger on a fixed port.
    socket.set_reuse_address(address.port() != 0)?;
    socket.bind(&address.into())?;
    socket.listen(i32::MAX)?;
    Ok(socket)
}

/// The socket becomes writable when it has connected or failed.
pub fn connect(address: SocketAddr, patience: Duration) -> io::Result<Socket> {
    let socket = tcp_socket(address, patience)?;
    match rustix::net::connect(&socket, &address) {
        Ok(()) | Err(Errno::INPROGRESS) => Ok(socket),
        Err(cause) => Err(cause.into()),
    }
}

/// A socket that keeps messages whole, so that they can carry descriptors, and its abstract address.
fn near_socket(name: u64) -> io::Result<(Socket, SockAddr)> {
    let socket = Socket::new(Domain::UNIX, Type::SEQPACKET.nonblocking(), None).map_err(explain_limit)?;
    Ok((socket, SockAddr::unix(format!("\0dunlin/door/{name:x}"))?))
}

pub fn listen_near(name: u64) -> io::Result<Socket> {
    let (socket, address) = near_socket(name)?;
    socket.bind(&address)?;
    socket.listen(i32::MAX).map(|()| socket)
}

pub fn connect_near(name: u64) -> io::Result<Socket> {
    let (socket, address) = near_socket(name)?;
    socket.connect(&address).map(|()| socket)
}

/// It fails only for want of descriptors or memory. Other errors are one caller's own.
pub fn accept(listener: &Socket) -> io::Result<Option<Socket>> {
    match rustix::net::accept_with(listener, SocketFlags::CLOEXEC | SocketFlags::NONBLOCK) {
        Ok(socket) => Ok(Some(socket.into())),
        Err(cause @ (Errno::MFILE | Errno::NFILE | Errno::NOBUFS | Errno::NOMEM)) => Err(explain_limit(cause.into())),
        Err(_) => Ok(None),
    }
}

/// Sends what fits, which may be nothing.
pub fn send(socket: BorrowedFd<'_>, parts: &[IoSlice<'_>]) -> io::Result<usize> {
    let sent = match parts {
        [only, rest @ ..] if rest.iter().all(|part| part.is_empty()) => {
            rustix::net::send(socket, only, SendFlags::NOSIGNAL)
        }
        _ => rustix::net::sendmsg(socket, parts, &mut SendAncillaryBuffer::default(), SendFlags::NOSIGNAL),
    };
    sent.or_else(|cause| if cause == Errno::AGAIN { Ok(0) } else { Err(cause.into()) })
}

/// Receives what has come, which may be nothing. The end of the stream is an error.
pub fn receive(socket: BorrowedFd<'_>, parts: &mut [IoSliceMut<'_>]) -> io::Result<usize> {
    let received = match parts {
        [rest @ .., only] if rest.iter().all(|part| part.is_empty()) => {
            rustix::net::recv(socket, &mut **only, RecvFlags::empty()).map(|(len, _)| len)
        }
        _ => rustix::io::readv(socket, parts),
    };
    match received {
        Ok(0) => Err(io::Error::other("the other end closed the connection")),
        Err(Errno::AGAIN) => Ok(0),
        other => Ok(other?),
    }
}

/// Whether the other host has sent nothing for `patience`, although it has been sent data or probes since.
pub fn is_silent(socket: BorrowedFd<'_>, patience: Duration) -> bool {
    let (mut info, mut len) = (MaybeUninit::<libc::tcp_info>::zeroed(), size_of::<libc::tcp_info>() as libc::socklen_t);
    // SAFETY: the kernel writes at most `len` bytes, and all zeros is a valid value.
    let info = unsafe {
        libc::getsockopt(socket.as_raw_fd(), libc::IPPROTO_TCP, libc::TCP_INFO, info.as_mut_ptr().cast(), &mut len);
        info.assume_init()
    };
    let silence = info.tcpi_last_ack_recv.min(info.tcpi_last_data_recv);
    u128::from(silence) > patience.as_millis()
        && (info.tcpi_probes > 1 || info.tcpi_unacked > 0 && info.tcpi_last_data_sent < silence)
}

/// In megabits a second, or 0 if the interface does not say.
pub fn link_speed(interface: &str) -> u32 {
    let text = std::fs::read_to_string(format!("/sys/class/net/{interface}/speed")).unwrap_or_default();
    text.trim().parse().unwrap_or(0)
}

/// Whether the kernel knows an InfiniBand, RoCE, EFA, Omni-Path or Slingshot adapter.
pub fn has_fabric_adapter() -> bool {
    let has_entry = |folder| std::fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_some());
    ["/sys/class/infiniband", "/sys/class/cxi"].into_iter().any(has_entry)
}
