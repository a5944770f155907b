//! What the engine counts on, checked on every transport. `FI_PROVIDER` chooses libfabric's provider.

use crate::job::{Plan, Rank, pattern};
use dunlin_transport::{Landing, MAX_PAYLOAD, Medium, Peer};
use std::time::Duration;

/// Makes a test of each case for each transport. A case is given the plan for so many ranks.
macro_rules! on_each {
    ($($transport:ident: $per_node:expr, $medium:expr, [$($case:ident),*];)*) => {
        $(mod $transport {
            use super::*;
            on_each!(@ $per_node, $medium, all_send_to_all_in_order, one_payload_reaches_many,
                a_peer_that_does_not_read_holds_up_only_itself, sleepers_wake, pressure_comes_and_goes,
                a_sender_that_never_polls_hears_of_pressure,
                frames_leave_while_their_sender_is_away $(, $case)*);
        })*
    };
    (@ $per_node:expr, $medium:expr, $($case:ident),*) => {
        $(#[test]
        fn $case() {
            super::$case(|ranks| Plan::new(ranks, $per_node, $medium));
        })*
    };
}

on_each! {
    shm: 64, None, [];
    tcp: 1, Some(Medium::Tcp), [loans_are_served_while_the_lender_is_away, closing_delivers_what_is_queued];
    ofi: 1, Some(Medium::Ofi), [loans_are_served_while_the_lender_is_away, closing_delivers_what_is_queued];
    shm_and_tcp: 2, Some(Medium::Tcp), [];
    shm_and_ofi: 2, Some(Medium::Ofi), [];
}

type Planner = fn(u32) -> Plan;

/// All start at once, so every pair connects from both ends.
fn all_send_to_all_in_order(plan: Planner) {
    const RANKS: usize = 5;
    const FRAMES: u64 = 400;
    plan(RANKS as u32).pass(|rank| {
        let (mut sent, mut received) = ([0; RANKS], [0; RANKS]);
        rank.meet();
        rank.wait(true, |rank| {
            while let Some((peer, mark)) = rank.try_receive() {
                assert_eq!(std::mem::replace(&mut received[peer as usize], mark + 1), mark);
            }
            for (to, mark) in (0..).zip(&mut sent) {
                while *mark < FRAMES
                    && rank.try_send(to, *mark, (*mark as usize * 7919) % (1 + (1 << (*mark % 17)))).is_some()
                {
                    *mark += 1;
                }
            }
            (sent == [FRAMES; RANKS] && received == sent).then_some(())
        });
    });
}

fn one_payload_reaches_many(plan: Planner) {
    plan(4).pass(|rank| {
        // Many times the pool, which has to be freed again.
        for mark in 0..100 {
            if rank.me > 0 {
                assert_eq!(rank.receive(), (0, mark));
                continue;
            }
            let slot = rank.wait(true, |Rank { transport, .. }| {
                assert_eq!(transport.poll(), None);
                (1..4).all(|to| transport.has_lines(Peer(to), 1)).then(|| transport.reserve_shared(MAX_PAYLOAD))?
            });
            // SAFETY: the slot has that many bytes.
            unsafe { slot.payload().copy_from(pattern(mark, MAX_PAYLOAD).as_ptr(), MAX_PAYLOAD) };
            (1..4).for_each(|to| rank.transport.commit(Peer(to), slot, [mark, MAX_PAYLOAD as u64, 0]));
        }
    });
}

fn a_peer_that_does_not_read_holds_up_only_itself(plan: Planner) {
    const FRAMES: u64 = 1000;
    plan(3).pass(|rank| match rank.me {
        0 => {
            let taken = (0..FRAMES).find(|&mark| rank.try_send(2, mark, MAX_PAYLOAD).is_none()).expect("a limit");
            (0..100).for_each(|mark| rank.send(1, mark, MAX_PAYLOAD));
            rank.meet();
            (taken..FRAMES).for_each(|mark| rank.send(2, mark, MAX_PAYLOAD));
        }
        1 => {
            (0..100).for_each(|mark| assert_eq!(rank.receive(), (0, mark)));
            rank.meet();
        }
        _ => {
            rank.meet();
            (0..FRAMES).for_each(|mark| assert_eq!(rank.receive(), (0, mark)));
        }
    });
}

fn sleepers_wake(plan: Planner) {
    plan(4).pass(|rank| {
        for lap in 0..200 {
            if rank.me > 0 {
                assert_eq!(rank.receive(), (rank.me - 1, lap));
            }
            std::thread::sleep(Duration::from_micros(lap * 37 % 400));
            rank.try_send((rank.me + 1) % 4, lap, 8).unwrap();
            if rank.me == 0 {
                assert_eq!(rank.receive(), (3, lap));
            }
        }
    });
}

fn pressure_comes_and_goes(plan: Planner) {
    plan(3).pass(|rank| {
        for pressure in [3, 1, 0, 2] {
            if rank.me == 2 {
                rank.transport.set_pressure(pressure);
            }
            rank.meet();
            if rank.me == 2 {
                (0..2).for_each(|_| assert_eq!(rank.receive().1, pressure.into()));
            } else {
                rank.try_send(2, pressure.into(), 0).unwrap();
                rank.poll_until(|rank| rank.transport.pressure(Peer(2)) == pressure);
            }
            rank.meet();
        }
    });
}

fn a_sender_that_never_polls_hears_of_pressure(plan: Planner) {
    plan(3).pass(|rank| {
        rank.transport.set_pressure(1);
        rank.meet();
        // Slowly, so that there is always room.
        for mark in 0..40 {
            match rank.me {
                0 => rank.try_send(2, mark, MAX_PAYLOAD).unwrap(),
                2 => assert_eq!(rank.receive(), (0, mark)),
                _ => {}
            }
            rank.meet();
        }
        assert!(rank.me > 0 || rank.transport.pressure(Peer(2)) == 1);
    });
}

/// The first round finds no connection, and the second is batched.
fn frames_leave_while_their_sender_is_away(plan: Planner) {
    plan(3).pass(|rank| {
        for marks in [0..50, 50..100] {
            match rank.me {
                0 => marks.for_each(|mark| rank.try_send(2, mark, 8).unwrap()),
                2 => marks.for_each(|mark| assert_eq!(rank.receive(), (0, mark))),
                _ => {}
            }
            rank.meet();
        }
    });
}

fn loans_are_served_while_the_lender_is_away(plan: Planner) {
    const LEN: usize = (24 << 20) + 5;
    const PIECE: usize = 60_000;
    plan(2).pass(|rank| {
        if rank.me == 0 {
            let bytes = pattern(3, LEN);
            for number in 0..3 {
                // SAFETY: the bytes outlast the loans.
                unsafe { rank.transport.lend(Peer(1), number, bytes.as_ptr(), LEN, [number.into(); 3]) };
            }
            rank.try_send(1, 9, 0).unwrap();
            rank.meet();
            let headers = [(); 4].map(|()| rank.wait(false, Rank::try_take).1[0]);
            return assert_eq!(headers, [9, 2, 0, 1]);
        }
        assert_eq!(rank.receive(), (0, 9));
        // The lender has to read past this to find the requests.
        rank.try_send(0, 9, MAX_PAYLOAD).unwrap();
        let (mut whole, mut pieces) = (vec![0; LEN], Vec::new());
        // SAFETY: `whole` is left alone until its frame has come.
        unsafe {
            rank.transport.fetch(Peer(0), 2, LEN, Landing::At(whole.as_mut_ptr()), [7; 3]);
            rank.transport.fetch(Peer(0), 0, 0, Landing::InFrames(PIECE), [8; 3]);
            rank.transport.fetch(Peer(0), 1, 10 * PIECE + 1, Landing::InFrames(PIECE), [9; 3]);
        }
        assert_eq!([(); 2].map(|()| rank.wait(false, Rank::try_take)), [(0, [7; 3], vec![]), (0, [8; 3], vec![])]);
        (0..11).for_each(|_| pieces.extend(rank.wait(false, Rank::try_take).2));
        assert!(whole == pattern(3, LEN) && pieces == pattern(3, 10 * PIECE + 1));
        rank.meet();
    });
}

fn closing_delivers_what_is_queued(plan: Planner) {
    plan(2).pass(|rank| {
        for mark in 0..300 {
            match rank.me {
                0 => rank.send(1, mark, MAX_PAYLOAD),
                _ => assert_eq!(rank.receive(), (0, mark)),
            }
        }
        // Nobody reads this, which must not make the other end reset the connection.
        if rank.me == 1 {
            rank.try_send(0, 0, 8).unwrap();
        }
    });
}
