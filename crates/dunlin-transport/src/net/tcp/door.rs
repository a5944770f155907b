//! How processes of different jobs first reach each other: one opens a door, and others call at its address.
//!
//! The address holds a key, which both ends prove before anything else is read. Nothing here blocks.

use super::dialer::listen_at;
use super::handshake::{Handshake, Message};
use super::routes::{self, STAGGER};
use crate::Peer;
use crate::net::secret::Secret;
use crate::net::{Network, interfaces};
use crate::os::net::{self as os, Poller};
use bytemuck::Zeroable;
use socket2::Socket;
use std::collections::{BTreeMap, VecDeque};
use std::fmt;
use std::io::{self, IoSlice, IoSliceMut};
use std::net::{IpAddr, SocketAddr};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::{Duration, Instant};

/// The door is the lower, so it chooses when a call is complete.
const DOOR: Peer = Peer(0);
const CALLER: Peer = Peer(1);
/// Callers that have not yet greeted. One more pushes out the oldest.
const MAX_STRANGERS: usize = 64;
/// An address is the name of an MPI port, which has to fit in 256 bytes with its terminator.
const LONGEST_ADDRESS: usize = 255;

/// Where a door is, and its key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DoorAddress {
    /// Whatever its opener uses to tell whether a caller can reach its Unix socket.
    pub place: u64,
    name: u64,
    key: u128,
    port: u16,
    hosts: Vec<IpAddr>,
}

impl fmt::Display for DoorAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { place, name, key, port, hosts } = self;
        write!(f, "dunlin,{place:x},{name:x},{key:x},{port}")?;
        hosts.iter().try_for_each(|host| write!(f, ",{host}"))
    }
}

impl DoorAddress {
    pub fn parse(text: &str) -> Option<Self> {
        let mut fields = text.trim().strip_prefix("dunlin,")?.split(',');
        let mut number = || u128::from_str_radix(fields.next()?, 16).ok();
        let (place, name, key) = (number()?.try_into().ok()?, number()?.try_into().ok()?, number()?);
        let port = fields.next()?.parse().ok()?;
        Some(Self { place, name, key, port, hosts: fields.map(|host| host.parse().ok()).collect::<Option<_>>()? })
    }

    fn secret(&self) -> Secret {
        Secret::new(&self.key.to_le_bytes())
    }
}

/// A connection whose handshake is not over.
struct Attempt {
    socket: Socket,
    handshake: Handshake,
    message: Message,
    received: usize,
    heard: bool,
}

impl Attempt {
    fn new(socket: Socket, handshake: Handshake) -> Self {
        Self { socket, handshake, message: Message::zeroed(), received: 0, heard: false }
    }

    fn say(&self, message: Message) -> io::Result<()> {
        let sent = os::send(self.socket.as_fd(), &[IoSlice::new(bytemuck::bytes_of(&message))])?;
        if sent == size_of::<Message>() { Ok(()) } else { Err(io::ErrorKind::WriteZero.into()) }
    }

    /// Says whether the handshake is complete.
    fn step(&mut self, secret: &Secret) -> io::Result<bool> {
        let rest = &mut bytemuck::bytes_of_mut(&mut self.message)[self.received..];
        self.received += os::receive(self.socket.as_fd(), &mut [IoSliceMut::new(rest)])?;
        if self.received < size_of::<Message>() {
            return Ok(false);
        }
        let outcome = self.handshake.hear(secret, 2, self.message);
        let outcome = outcome.ok_or_else(|| io::Error::other("what answers there does not have its key"))?;
        (self.received, self.heard) = (0, true);
        let choice = self.handshake.choice(secret).filter(|_| outcome.complete);
        outcome.answer.into_iter().chain(choice).try_for_each(|message| self.say(message))?;
        Ok(outcome.complete)
    }
}

/// Attempts in the order of their start. It is readable when one of them can go on.
struct Attempts {
    poller: Poller,
    all: BTreeMap<u64, Attempt>,
    next_token: u64,
}

impl Attempts {
    /// Smaller tokens are listeners.
    const FIRST_TOKEN: u64 = 2;

    fn new() -> io::Result<Self> {
        Ok(Self { poller: Poller::new()?, all: BTreeMap::new(), next_token: Self::FIRST_TOKEN })
    }

    fn add(&mut self, attempt: Attempt, connecting: bool) -> io::Result<()> {
        self.poller.add(attempt.socket.as_fd(), self.next_token, connecting)?;
        self.all.insert(self.next_token, attempt);
        self.next_token += 1;
        Ok(())
    }

    fn remove(&mut self, token: u64) -> Option<OwnedFd> {
        self.all
            .remove(&token)
            .map(|attempt| attempt.socket.into())
            .inspect(|it: &OwnedFd| self.poller.remove(it.as_fd()))
    }
}

/// Listens on a Unix socket, and on the network if it is asked to.
pub struct Door {
    pub address: DoorAddress,
    secret: Secret,
    listeners: Vec<Socket>,
    attempts: Attempts,
}

impl Door {
    pub fn open(place: u64, network: Option<&Network<'_>>) -> io::Result<Self> {
        let (name, key) = (u64::from_ne_bytes(os::random()?), u128::from_ne_bytes(os::random()?));
        let mut address = DoorAddress { place, name, key, port: 0, hosts: Vec::new() };
        let mut listeners = vec![os::listen_near(name)?];
        if let Some(network) = network {
            let (listener, port, own) = listen_at(network, Peer(name as u16 as u32), interfaces::usable(network)?)?;
            listeners.push(listener);
            (address.port, address.hosts) = (port, own.iter().map(|net| net.addr()).collect());
            while address.to_string().len() > LONGEST_ADDRESS {
                address.hosts.pop();
            }
        }
        let attempts = Attempts::new()?;
        (0..).zip(&listeners).try_for_each(|(token, listener)| attempts.poller.add(listener.as_fd(), token, false))?;
        Ok(Self { secret: address.secret(), address, listeners, attempts })
    }

    /// The next caller that has proved the key. Until it is taken here, a caller's [`Call`] is not complete.
    pub fn accept(&mut self) -> io::Result<Option<OwnedFd>> {
        let mut ready: Vec<_> = self.attempts.poller.poll().map(|ready| ready.token).collect();
        // The longest wait ends first.
        ready.sort_by_key(|&token| (token < Attempts::FIRST_TOKEN, token));
        for token in ready {
            match self.attempts.all.get_mut(&token).map(|attempt| attempt.step(&self.secret)) {
                Some(Ok(true)) => return Ok(self.attempts.remove(token)),
                Some(Err(_)) => drop(self.attempts.remove(token)),
                None if token < Attempts::FIRST_TOKEN => self.let_in(token as usize)?,
                Some(Ok(false)) | None => {}
            }
        }
        Ok(None)
    }

    fn let_in(&mut self, listener: usize) -> io::Result<()> {
        let Some(socket) = os::accept(&self.listeners[listener])? else { return Ok(()) };
        let called = socket.local_addr()?.as_socket();
        if called.is_none_or(|called| self.address.hosts.contains(&called.ip().to_canonical())) {
            self.attempts.add(Attempt::new(socket, Handshake::listen(DOOR, os::random()?)), false)?;
        }
        let mut strangers = self.attempts.all.iter().filter(|(_, attempt)| !attempt.heard).map(|(&token, _)| token);
        if let Some(oldest) = strangers.next().filter(|_| strangers.count() >= MAX_STRANGERS) {
            self.attempts.remove(oldest);
        }
        Ok(())
    }
}

impl AsFd for Door {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.attempts.poller.as_fd()
    }
}

/// A try at a door. Its descriptor becomes readable when it can go on, except to try another address.
pub struct Call {
    secret: Secret,
    untried: VecDeque<SocketAddr>,
    next_try: Instant,
    patience: Duration,
    attempts: Attempts,
    failure: io::Error,
}

impl Call {
    /// Without a `network`, it goes by the Unix socket.
    pub fn start(door: &DoorAddress, network: Option<&Network<'_>>) -> io::Result<Self> {
        let mut call = Self {
            secret: door.secret(),
            untried: VecDeque::new(),
            next_try: Instant::now(),
            patience: network.map_or(Duration::ZERO, |network| network.patience),
            attempts: Attempts::new()?,
            failure: io::Error::other("it is open only to its own host and user"),
        };
        let Some(network) = network else { return call.begin(os::connect_near(door.name)?).map(|()| call) };
        let own: Vec<_> = interfaces::usable(network)?.into_iter().map(|interface| interface.net).collect();
        let mut addresses: Vec<_> = door.hosts.iter().map(|&host| SocketAddr::new(host, door.port)).collect();
        routes::sort(&mut addresses, &own, |_| false);
        Ok(Self { untried: addresses.into(), ..call })
    }

    fn begin(&mut self, socket: Socket) -> io::Result<()> {
        self.attempts.add(Attempt::new(socket, Handshake::dial(CALLER, DOOR, os::random()?)), true)
    }

    /// The connection, once the door has accepted it. It fails when every address has.
    pub fn advance(&mut self) -> io::Result<Option<OwnedFd>> {
        for ready in self.attempts.poller.poll().collect::<Vec<_>>() {
            match self.step(ready.token, ready.writable) {
                Ok(true) => return Ok(self.attempts.remove(ready.token)),
                Ok(false) => {}
                Err(cause) => {
                    self.attempts.remove(ready.token);
                    self.failure = cause;
                }
            }
        }
        while self.attempts.all.is_empty() || Instant::now() >= self.next_try {
            let Some(address) = self.untried.pop_front() else { break };
            self.next_try = Instant::now() + STAGGER;
            if let Err(cause) = os::connect(address, self.patience).and_then(|socket| self.begin(socket)) {
                self.failure = cause;
            }
        }
        if self.attempts.all.is_empty() { Err(io::Error::other(self.failure.to_string())) } else { Ok(None) }
    }

    fn step(&mut self, token: u64, connected: bool) -> io::Result<bool> {
        let Some(attempt) = self.attempts.all.get_mut(&token) else { return Ok(false) };
        if connected {
            attempt.socket.take_error()?.map_or(Ok(()), Err)?;
            self.attempts.poller.change(attempt.socket.as_fd(), token, false)?;
            return attempt.say(attempt.handshake.greeting(&self.secret)).map(|()| false);
        }
        let complete = attempt.step(&self.secret)?;
        // The door would take each connection that is confirmed for another caller.
        if attempt.heard {
            self.untried.clear();
            let others: Vec<_> = self.attempts.all.keys().copied().filter(|&other| other != token).collect();
            others.into_iter().for_each(|other| drop(self.attempts.remove(other)));
        }
        Ok(complete)
    }
}

impl AsFd for Call {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.attempts.poller.as_fd()
    }
}
