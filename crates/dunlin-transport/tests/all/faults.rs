//! Strangers, wrong addresses and lost peers, on loopback. Cut links need hosts, and are tested with the launcher.

use crate::job::{Plan, Rank};
use dunlin_transport::{Landing, MAX_PAYLOAD, Medium, Peer};
use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::time::Duration;

const HOME: Ipv4Addr = Ipv4Addr::LOCALHOST;

fn pair(medium: Medium) -> Plan {
    Plan { patience: Duration::from_secs(2), ..Plan::new(2, 1, Some(medium)) }
}

/// A card for TCP is its medium, a port, and addresses.
fn port_of(rank: &Rank, peer: usize) -> u16 {
    u16::from_be_bytes(rank.board.cards[peer].wait()[1..3].try_into().unwrap())
}

fn forge(rank: &Rank, port: u16, addresses: &[Ipv4Addr]) {
    let octets = addresses.iter().flat_map(|address| address.to_ipv6_mapped().octets());
    *rank.board.forged.lock().unwrap() =
        Some([Medium::Tcp as u8].into_iter().chain(port.to_be_bytes()).chain(octets).collect());
}

fn exchange(rank: &mut Rank) {
    if rank.me == 0 {
        rank.try_send(1, 5, 100).unwrap();
    }
    assert_eq!(rank.receive(), (1 - rank.me, 5));
    if rank.me == 1 {
        rank.try_send(0, 5, 100).unwrap();
    }
}

fn await_failure(rank: &mut Rank) {
    rank.poll_until(|rank| !rank.board.failures.lock().unwrap().is_empty());
}

#[test]
fn strangers_neither_enter_nor_stall() {
    pair(Medium::Tcp).pass(|rank| {
        let call = || TcpStream::connect((HOME, port_of(rank, 1))).unwrap();
        let mut strangers = Vec::new();
        if rank.me == 0 {
            for garbage in [&b"GET / HTTP/1.1\r\n\r\n".repeat(9)[..], &[0; 500], &[0xff; 60]] {
                let (mut stranger, mut answer) = (call(), Vec::new());
                stranger.write_all(garbage).unwrap();
                stranger.read_to_end(&mut answer).ok();
                assert_eq!(answer, []);
            }
            strangers.extend((0..150).map(|_| call()));
            strangers[149].write_all(b"half").unwrap();
        }
        exchange(rank);
        // Silent ones make way for others.
        strangers.iter_mut().take(50).for_each(|stranger| assert_eq!(stranger.read(&mut [0]).unwrap(), 0));
    });
}

#[test]
fn addresses_that_refuse_or_stay_silent_hold_nothing_up() {
    pair(Medium::Tcp).pass(|rank| {
        let (port, [silent, refusing]) = (port_of(rank, 1), [2, 3].map(|last| Ipv4Addr::new(127, 0, 0, last)));
        let _listener = (rank.me == 0).then(|| TcpListener::bind((silent, port)).unwrap());
        forge(rank, port, &[silent, refusing, HOME]);
        exchange(rank);
    });
}

#[test]
fn another_secret_is_kept_out_and_the_host_is_named() {
    let failures = Plan { outsider: Some(0), ..pair(Medium::Tcp) }.run(|rank| {
        if rank.me == 0 {
            rank.try_send(1, 0, 8).unwrap();
        }
        await_failure(rank);
    });
    assert!(failures[0].starts_with("cannot connect to rank 1 on host h1: 127.0.0.1:"), "{failures:?}");
}

#[test]
fn libfabric_drops_messages_without_the_secret() {
    Plan { outsider: Some(0), ..Plan::new(3, 1, Some(Medium::Ofi)) }.run(|rank| {
        if rank.me == 0 {
            (0..200).for_each(|mark| rank.try_send(2, mark, 4000).unwrap());
        }
        let start = std::time::Instant::now();
        rank.poll_until(|_| start.elapsed() > Duration::from_millis(500));
        rank.meet();
        match rank.me {
            1 => rank.try_send(2, 1, 8).unwrap(),
            2 => assert_eq!(rank.receive(), (1, 1)),
            _ => {}
        }
        rank.meet();
    });
}

#[test]
fn a_peer_that_leaves_without_goodbye_is_named() {
    let failures = pair(Medium::Tcp).run(|rank| {
        exchange(rank);
        if rank.me == 0 {
            await_failure(rank);
        }
    });
    assert_eq!(failures, ["lost the link to rank 1 on host h1: the other end closed the connection"]);
}

#[test]
fn a_request_past_the_end_of_a_loan_is_refused() {
    let failures = pair(Medium::Tcp).run(|rank| {
        // SAFETY: the bytes are static, and nothing lands at an address.
        unsafe {
            rank.transport.lend(Peer(1 - rank.me), 1, b"eight by".as_ptr(), 8, [0; 3]);
            exchange(rank);
            // A frame that is read together with garbage is not delivered.
            rank.meet();
            if rank.me == 1 {
                rank.transport.fetch(Peer(0), 1, 9, Landing::InFrames(100), [0; 3]);
            }
        }
        rank.poll_until(|rank| rank.board.failures.lock().unwrap().len() == 2);
    });
    assert!(failures.iter().any(|failure| failure.contains("rank 1 on host h1: it asked for bytes")), "{failures:?}");
}

#[test]
fn a_reader_that_is_away_for_long_is_not_taken_for_dead() {
    pair(Medium::Tcp).pass(|rank| {
        exchange(rank);
        if rank.me == 1 {
            std::thread::sleep(Duration::from_secs(7));
        }
        for mark in 0..400 {
            match rank.me {
                0 => rank.send(1, mark, MAX_PAYLOAD),
                _ => assert_eq!(rank.receive(), (0, mark)),
            }
        }
    });
}

#[test]
fn ipv6_and_given_ports_are_used() {
    Plan { interfaces: vec!["::1/128".into()], ports: Some(21_000..=21_099), ..pair(Medium::Tcp) }.pass(|rank| {
        assert!((21_000..=21_099).contains(&port_of(rank, 0)));
        assert_eq!(rank.board.cards[0].wait()[3..], std::net::Ipv6Addr::LOCALHOST.octets());
        exchange(rank);
    });
}
