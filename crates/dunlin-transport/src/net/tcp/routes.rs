//! Which of a peer's addresses to try, and when. It does no I/O.
//!
//! The likeliest goes first, and each of the others soon after without waiting for it, so that an address that leads
//! nowhere costs only that delay.

use ipnet::IpNet;
use std::net::{IpAddr, Ipv6Addr, SocketAddr};
use std::time::{Duration, Instant};

/// Keeps a card short enough for any launcher.
const MAX_ADDRESSES: usize = 16;
pub const STAGGER: Duration = Duration::from_millis(50);
const RETRY: Duration = Duration::from_millis(500);

pub fn encode(port: u16, addresses: impl Iterator<Item = IpAddr>) -> Vec<u8> {
    let octets = |address| match address {
        IpAddr::V4(address) => address.to_ipv6_mapped().octets(),
        IpAddr::V6(address) => address.octets(),
    };
    port.to_be_bytes().into_iter().chain(addresses.take(MAX_ADDRESSES).flat_map(octets)).collect()
}

pub fn decode(card: &[u8]) -> Option<Vec<SocketAddr>> {
    let (&port, addresses) = card.split_first_chunk()?;
    let (addresses @ [_, ..], []) = addresses.as_chunks::<16>() else { return None };
    let address = |&octets| SocketAddr::new(Ipv6Addr::from(octets).to_canonical(), u16::from_be_bytes(port));
    Some(addresses.iter().map(address).collect())
}

/// Puts first an address that has worked, then those on a subnet of this host, and last any that this host has too.
pub fn sort(addresses: &mut [SocketAddr], own: &[IpNet], has_worked: impl Fn(IpAddr) -> bool) {
    addresses.sort_by_key(|address| {
        let ip = address.ip();
        (!has_worked(ip), own.iter().any(|net| net.addr() == ip), !own.iter().any(|net| net.contains(&ip)))
    });
}

enum State {
    Due(Instant),
    Connecting,
    /// A host has answered. Its rank may be stopped, and gets as long as it needs.
    Connected,
}

struct Route {
    address: SocketAddr,
    state: State,
    error: Option<String>,
}

/// The search for a way to one peer.
pub struct Routes {
    routes: Vec<Route>,
    deadline: Instant,
    /// More time, for a search that has been held up by a stopped rank.
    reprieve: Option<Duration>,
}

impl Routes {
    pub fn new(addresses: Vec<SocketAddr>, now: Instant, patience: Duration) -> Self {
        let route = |(address, place)| Route { address, state: State::Due(now + STAGGER * place), error: None };
        Self {
            routes: addresses.into_iter().zip(0..).map(route).collect(),
            deadline: now + patience,
            reprieve: Some(patience),
        }
    }

    pub fn take_due(&mut self, now: Instant) -> Option<SocketAddr> {
        let route = self.routes.iter_mut().find(|route| matches!(route.state, State::Due(when) if when <= now))?;
        route.state = State::Connecting;
        Some(route.address)
    }

    pub fn connected(&mut self, address: SocketAddr) {
        self.routes
            .iter_mut()
            .filter(|route| route.address == address)
            .for_each(|route| route.state = State::Connected);
    }

    pub fn failed(&mut self, address: SocketAddr, error: &str, now: Instant) {
        for route in self.routes.iter_mut().filter(|route| route.address == address) {
            (route.state, route.error) = (State::Due(now + RETRY), Some(error.into()));
        }
        let is_new = |route: &&mut Route| route.error.is_none() && matches!(route.state, State::Due(_));
        if let Some(next) = self.routes.iter_mut().find(is_new) {
            next.state = State::Due(now);
        }
    }

    fn is_answered(&self) -> bool {
        self.routes.iter().any(|route| matches!(route.state, State::Connected))
    }

    /// When something is next to be done.
    pub fn next(&self) -> Option<Instant> {
        let due =
            self.routes.iter().filter_map(|route| if let State::Due(when) = route.state { Some(when) } else { None });
        due.chain((!self.is_answered()).then_some(self.deadline)).min()
    }

    /// What went wrong with each address, once it is time to give up.
    pub fn verdict(&mut self, now: Instant) -> Option<String> {
        if now < self.deadline || self.is_answered() {
            return None;
        }
        if let Some(reprieve) = self.reprieve.take_if(|_| now > self.deadline + RETRY) {
            self.deadline = now + reprieve;
            return None;
        }
        let line = |route: &Route| format!("{}: {}", route.address, route.error.as_deref().unwrap_or("no answer"));
        Some(self.routes.iter().map(line).collect::<Vec<_>>().join("; "))
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    fn addresses(all: &[&str]) -> Vec<SocketAddr> {
        decode(&encode(9, all.iter().map(|address| address.parse().unwrap()))).unwrap()
    }

    #[test]
    fn a_bridge_that_every_host_has_comes_last() {
        let mut found = addresses(&["172.17.0.1", "fd00::2", "10.0.0.2"]);
        sort(&mut found, &["172.17.0.1/16", "10.0.0.1/24"].map(|net| net.parse().unwrap()), |_| false);
        assert_eq!(found, ["10.0.0.2:9", "[fd00::2]:9", "172.17.0.1:9"].map(|address| address.parse().unwrap()));
    }

    #[test]
    fn a_silent_address_holds_up_no_other_and_only_an_answer_stays_the_verdict() {
        let (all, start, patience) = (addresses(&["10.0.0.2", "10.1.0.2"]), Instant::now(), Duration::from_secs(9));
        let mut routes = Routes::new(all.clone(), start, patience);
        assert_eq!([routes.take_due(start), routes.take_due(start)], [Some(all[0]), None]);
        assert_eq!(routes.take_due(routes.next().unwrap()), Some(all[1]));
        routes.connected(all[1]);
        assert_eq!((routes.next(), routes.verdict(start + patience)), (None, None));
        routes.failed(all[1], "refused", start);
        assert_eq!(routes.verdict(start + patience).unwrap(), "10.0.0.2:9: no answer; 10.1.0.2:9: refused");
    }

    #[test]
    fn a_search_that_has_overslept_gets_more_time_once() {
        let (start, patience) = (Instant::now(), Duration::from_secs(9));
        let mut routes = Routes::new(addresses(&["10.0.0.2"]), start, patience);
        assert_eq!([5, 9].map(|periods| routes.verdict(start + periods * patience).is_some()), [false, true]);
    }
}
