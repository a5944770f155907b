//! The crate's tests, as one program so that it is linked once.

mod balancing;
mod buffers;
mod collectives;
mod communicators;
mod faults;
mod messages;
mod plans;
mod requests;
mod threads;
mod windows;

use dunlin::{Comm, ErrorKind, Result};
use std::fmt::Debug;

/// Lengths that are sent at once, in pieces, and only after a match.
const LENGTHS: [usize; 5] = [0, 1, 100, 10_000, 100_000];

/// The ranks after and before this one, in a ring.
fn around(comm: &Comm) -> (usize, usize) {
    ((comm.rank() + 1) % comm.size(), (comm.rank() + comm.size() - 1) % comm.size())
}

/// Numbers that tell whose they are.
fn numbers(owner: usize, len: usize) -> Vec<u64> {
    (0..len).map(|index| (owner * 1_000_000 + index) as u64).collect()
}

#[track_caller]
fn assert_fails<T: Debug>(result: Result<T>, kind: ErrorKind, message: &str) {
    let error = result.unwrap_err();
    assert_eq!((error.kind(), &*error.to_string()), (kind, message));
}

#[test]
fn misuse_does_not_compile() {
    trybuild::TestCases::new().compile_fail("tests/misuse/*.rs");
}
