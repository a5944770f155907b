//! Making and accepting connections, and keeping strangers out.

use super::Tcp;
use super::handshake::{Handshake, Message};
use super::routes::{self, Routes};
use crate::Peer;
use crate::net::Network;
use crate::net::interfaces::Interface;
use crate::net::secret::Secret;
use crate::net::wire::{Dialer, Failure};
use crate::os::net::{self as os, Poller};
use bytemuck::Zeroable;
use foldhash::{HashMap, HashSet};
use ipnet::IpNet;
use socket2::Socket;
use std::collections::VecDeque;
use std::io::{self, IoSlice, IoSliceMut};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::fd::{AsFd, BorrowedFd};
use std::time::{Duration, Instant};

/// Callers that have not yet greeted. One more pushes out the oldest, which tries again if it is a rank.
const MAX_STRANGERS: usize = 64;
const LISTENER: u64 = 0;

/// A connection whose handshake is not over.
struct Attempt {
    socket: Socket,
    handshake: Handshake,
    /// Where this rank called, if it did.
    dialled: Option<SocketAddr>,
    connecting: bool,
    message: Message,
    received: usize,
}

pub struct TcpDialer {
    me: Peer,
    ranks: u32,
    secret: Secret,
    patience: Duration,
    own: Vec<IpNet>,
    listener: Socket,
    poller: Poller,
    searches: HashMap<Peer, Routes>,
    attempts: HashMap<u64, Attempt>,
    last_token: u64,
    strangers: VecDeque<u64>,
    linked: HashSet<Peer>,
    /// Addresses that have led to a peer, and so are likely to lead to the others on its host.
    working: HashSet<IpAddr>,
}

fn bind(network: &Network<'_>, me: Peer, at: IpAddr) -> io::Result<Socket> {
    let Some(ports) = network.ports.clone() else { return os::listen((at, 0).into(), network.patience) };
    // The ranks of a host start at different places.
    let mut attempts = (ports.clone().cycle().skip(me.index() % ports.len().max(1)).take(ports.len()))
        .map(|port| os::listen((at, port).into(), network.patience));
    attempts.find(|bound| !bound.as_ref().is_err_and(|cause| cause.kind() == io::ErrorKind::AddrInUse)).unwrap_or_else(
        || {
            let (first, last) = ports.into_inner();
            Err(io::Error::other(format!(
                "DUNLIN_PORTS is {first}-{last}, and all are taken; each rank of a host needs one"
            )))
        },
    )
}

/// Returns the listener, its port, and the addresses to offer.
pub fn listen_at(network: &Network<'_>, me: Peer, interfaces: Vec<Interface>) -> io::Result<(Socket, u16, Vec<IpNet>)> {
    let mut own: Vec<_> = interfaces.into_iter().map(|interface| interface.net).collect();
    if network.one_host {
        own.truncate(1);
    }
    let at = match own[..] {
        [only] => only.addr(),
        _ if own.iter().any(|net| net.addr().is_ipv6()) => Ipv6Addr::UNSPECIFIED.into(),
        _ => Ipv4Addr::UNSPECIFIED.into(),
    };
    let listener = bind(network, me, at)?;
    let port = listener.local_addr()?.as_socket().expect("it is an IP socket").port();
    Ok((listener, port, own))
}

impl TcpDialer {
    pub fn listen(network: &Network<'_>, me: Peer, interfaces: Vec<Interface>) -> io::Result<(Self, Vec<u8>)> {
        let ((listener, port, own), poller) = (listen_at(network, me, interfaces)?, Poller::new()?);
        poller.add(listener.as_fd(), LISTENER, false)?;
        let card = routes::encode(port, own.iter().map(IpNet::addr));
        let dialer = Self {
            me,
            ranks: network.ranks,
            secret: Secret::new(network.secret),
            patience: network.patience,
            own,
            listener,
            poller,
            searches: HashMap::default(),
            attempts: HashMap::default(),
            last_token: LISTENER,
            strangers: VecDeque::new(),
            linked: HashSet::default(),
            working: HashSet::default(),
        };
        Ok((dialer, card))
    }

    fn begin(&mut self, socket: Socket, handshake: Handshake, dialled: Option<SocketAddr>) -> io::Result<u64> {
        self.last_token += 1;
        let connecting = dialled.is_some();
        self.poller.add(socket.as_fd(), self.last_token, connecting)?;
        let attempt = Attempt { socket, handshake, dialled, connecting, message: Message::zeroed(), received: 0 };
        self.attempts.insert(self.last_token, attempt);
        Ok(self.last_token)
    }

    fn remove(&mut self, token: u64) -> Option<Attempt> {
        self.strangers.retain(|&stranger| stranger != token);
        self.attempts.remove(&token).inspect(|attempt| self.poller.remove(attempt.socket.as_fd()))
    }

    /// Takes a few callers, so that a flood cannot push out one whose greeting has already come.
    fn accept(&mut self) -> io::Result<()> {
        for _ in 0..MAX_STRANGERS / 8 {
            let socket = match os::accept(&self.listener) {
                Ok(Some(socket)) => socket,
                Ok(None) => break,
                Err(cause) => return self.strangers.pop_front().map(|oldest| drop(self.remove(oldest))).ok_or(cause),
            };
            let called = socket.local_addr().ok().and_then(|address| address.as_socket());
            if called.is_some_and(|called| self.own.iter().any(|net| net.addr() == called.ip().to_canonical())) {
                let token = self.begin(socket, Handshake::listen(self.me, os::random()?), None)?;
                self.strangers.push_back(token);
            }
            if self.strangers.len() > MAX_STRANGERS {
                self.remove(self.strangers[0]);
            }
        }
        Ok(())
    }

    fn call(&mut self, peer: Peer, address: SocketAddr) -> io::Result<()> {
        let socket = os::connect(address, self.patience)?;
        self.begin(socket, Handshake::dial(self.me, peer, os::random()?), Some(address)).map(drop)
    }

    /// Takes an attempt a step further, and says whether its connection is now the one to its peer.
    fn step(&mut self, token: u64) -> io::Result<bool> {
        let Some(attempt) = self.attempts.get_mut(&token) else { return Ok(false) };
        let socket = attempt.socket.as_fd();
        let say = |message: Message| match os::send(socket, &[IoSlice::new(bytemuck::bytes_of(&message))])? {
            sent if sent == size_of::<Message>() => Ok(()),
            _ => Err(io::Error::from(io::ErrorKind::WriteZero)),
        };
        if std::mem::take(&mut attempt.connecting) {
            attempt.socket.take_error()?.map_or(Ok(()), Err)?;
            self.poller.change(socket, token, false)?;
            let routes = attempt.handshake.peer.and_then(|peer| self.searches.get_mut(&peer));
            let (routes, address) = routes.zip(attempt.dialled).ok_or(io::ErrorKind::AlreadyExists)?;
            routes.connected(address);
            return say(attempt.handshake.greeting(&self.secret)).map(|()| false);
        }
        let rest = &mut bytemuck::bytes_of_mut(&mut attempt.message)[attempt.received..];
        attempt.received += os::receive(socket, &mut [IoSliceMut::new(rest)])?;
        if attempt.received < size_of::<Message>() {
            return Ok(false);
        }
        attempt.received = 0;
        let outcome = attempt.handshake.hear(&self.secret, self.ranks, attempt.message);
        let outcome = outcome.ok_or_else(|| io::Error::other("what answers there is not that rank"))?;
        self.strangers.retain(|&stranger| stranger != token);
        if attempt.handshake.peer.is_some_and(|peer| self.linked.contains(&peer)) {
            return Err(io::ErrorKind::AlreadyExists.into());
        }
        outcome.answer.map(say).transpose()?;
        if outcome.complete {
            os::end_handshake(&attempt.socket)?;
            attempt.handshake.choice(&self.secret).map(say).transpose()?;
        }
        Ok(outcome.complete)
    }

    fn link(&mut self, peer: Peer, dialled: Option<SocketAddr>) {
        self.linked.insert(peer);
        self.searches.remove(&peer);
        self.working.extend(dialled.map(|address| address.ip()));
        for (_, other) in self.attempts.extract_if(|_, other| other.handshake.peer == Some(peer)) {
            self.poller.remove(other.socket.as_fd());
        }
    }

    fn note_failure(&mut self, peer: Peer, address: SocketAddr, cause: &io::Error) {
        if let Some(routes) = self.searches.get_mut(&peer) {
            routes.failed(address, &cause.to_string(), Instant::now());
        }
    }

    fn start_due_calls(&mut self) -> Result<(), Failure> {
        let (now, mut due) = (Instant::now(), Vec::new());
        for (&peer, routes) in &mut self.searches {
            if let Some(verdict) = routes.verdict(now) {
                let advice = "check for a firewall, or set DUNLIN_INTERFACE and DUNLIN_PORTS";
                return Err(Failure::Unreachable(peer, format!("{verdict}; {advice}")));
            }
            due.extend(std::iter::from_fn(|| routes.take_due(now)).map(|address| (peer, address)));
        }
        for (peer, address) in due {
            self.call(peer, address).unwrap_or_else(|cause| self.note_failure(peer, address, &cause));
        }
        Ok(())
    }
}

impl Dialer for TcpDialer {
    type Wire = Tcp;
    type Connection = Socket;

    fn dial(&mut self, peer: Peer, card: &[u8]) -> Result<(), Failure> {
        let mut addresses = routes::decode(card).ok_or(Failure::Unreachable(peer, "its address is garbled".into()))?;
        routes::sort(&mut addresses, &self.own, |address| self.working.contains(&address));
        if !self.linked.contains(&peer) {
            self.searches.insert(peer, Routes::new(addresses, Instant::now(), self.patience));
        }
        Ok(())
    }

    fn advance(&mut self) -> Result<Vec<(Peer, Socket)>, Failure> {
        let mut made = Vec::new();
        for token in self.poller.poll().map(|ready| ready.token).collect::<Vec<_>>() {
            if token == LISTENER {
                self.accept().map_err(Failure::Local)?;
                continue;
            }
            let Some(end) = self.step(token).map(|done| done.then_some(())).transpose() else { continue };
            let Attempt { socket, handshake, dialled, .. } = self.remove(token).expect("it has just been stepped");
            match (end, handshake.peer, dialled) {
                (Ok(()), Some(peer), _) => {
                    self.link(peer, dialled);
                    made.push((peer, socket));
                }
                (Err(cause), Some(peer), Some(address)) => self.note_failure(peer, address, &cause),
                _ => {}
            }
        }
        self.start_due_calls().map(|()| made)
    }

    fn rest(&self) -> (Option<BorrowedFd<'_>>, Option<Duration>) {
        let next = self.searches.values().filter_map(Routes::next).min();
        (Some(self.poller.as_fd()), next.map(|next| next.saturating_duration_since(Instant::now())))
    }

    fn adopt(wire: &mut Tcp, peer: Peer, socket: Socket) -> io::Result<()> {
        wire.adopt(peer, socket)
    }
}
