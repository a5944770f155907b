//! Several transports over one file, in one process.

use super::*;
use std::os::fd::AsFd;

fn node(ranks: u32, crowded: bool) -> Vec<Transport> {
    let file = rustix::fs::memfd_create("test", rustix::fs::MemfdFlags::CLOEXEC).unwrap();
    let all = Vec::from_iter(0..ranks);
    let attach = |me| {
        Transport::attach(Node { memory: Some(file.as_fd()), ranks: &all, me: Peer(me), crowded, ancestor: None }, None)
    };
    (0..ranks).map(attach).collect::<Result<_, _>>().unwrap()
}

/// Sends up to `len` copies of `mark`'s low byte, and returns how many went.
fn send(from: &mut Transport, to: u32, len: usize, mark: u64) -> Option<usize> {
    let (slot, len) = from.reserve_some(Peer(to), len, 1)?;
    // SAFETY: the slot has `len` bytes.
    unsafe { slot.payload().write_bytes(mark as u8, len) };
    from.commit(Peer(to), slot, [mark, len as u64, 0]);
    Some(len)
}

fn receive(at: &mut Transport) -> Option<(Peer, u64)> {
    let peer = at.poll()?;
    let frame = at.peek(peer).unwrap();
    let [mark, len, _] = frame.header;
    // SAFETY: the frame is not yet released.
    let payload = unsafe { std::slice::from_raw_parts(frame.payload, frame.len) };
    assert!(payload.len() as u64 == len && payload.iter().all(|&byte| byte == mark as u8));
    at.release(peer, frame);
    Some((peer, mark))
}

#[test]
fn frames_of_every_length_arrive_whole_and_in_order() {
    let mut ranks = node(2, false);
    let (mut sent, mut received) = (0, 0);
    while received < 20_000 {
        while send(&mut ranks[0], 1, (sent as usize * 7919) % (1 << (sent % 17)), sent).is_some() {
            sent += 1;
        }
        for _ in 0..=received % 50 {
            if let Some(got) = receive(&mut ranks[1]) {
                assert_eq!(got, (Peer(0), received));
                received += 1;
            }
        }
    }
}

#[test]
fn a_peer_that_holds_the_pool_does_not_stop_the_others() {
    let mut ranks = node(3, false);
    while send(&mut ranks[0], 1, MAX_PAYLOAD, 1).is_some() {}
    for mark in 0..100 {
        assert!(send(&mut ranks[0], 2, MAX_PAYLOAD, mark).unwrap() > 0);
        assert_eq!(receive(&mut ranks[2]), Some((Peer(0), mark)));
    }
}

#[test]
fn more_senders_than_hot_rings_are_all_heard() {
    for crowded in [false, true] {
        let mut ranks = node(70, crowded);
        for round in 0..600 {
            for sender in &mut ranks[1..] {
                send(sender, 0, 8, round).unwrap();
            }
            assert_eq!(std::iter::from_fn(|| receive(&mut ranks[0])).filter(|got| got.1 == round).count(), 69);
        }
    }
}

#[test]
fn too_many_ranks_are_refused() {
    let error = Transport::attach(
        Node { memory: None, ranks: &Vec::from_iter(0..5000), me: Peer(0), crowded: true, ancestor: None },
        None,
    );
    assert_eq!(error.err().unwrap().to_string(), "cannot share memory: a node holds at most 4096 ranks, not 5000");
}
