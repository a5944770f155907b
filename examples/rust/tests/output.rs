//! Each example starts its own ranks, and prints the right answer.

use std::process::Command;

fn lines(program: &str) -> Vec<String> {
    let output = Command::new(program).env("MPIEXEC_TIMEOUT", "60").output().unwrap();
    assert!(output.status.success(), "{program}: {}", String::from_utf8_lossy(&output.stderr));
    let mut lines: Vec<_> = String::from_utf8(output.stdout).unwrap().lines().map(String::from).collect();
    lines.sort();
    lines
}

#[test]
fn hello() {
    let expected = [0, 1, 2, 3].map(|rank| format!("rank {rank} of 4: the ranks add up to 6"));
    assert_eq!(lines(env!("CARGO_BIN_EXE_hello")), expected);
}

#[test]
fn pi() {
    assert_eq!(lines(env!("CARGO_BIN_EXE_pi")), ["pi is about 3.1415926536"]);
}

#[test]
fn ring() {
    assert_eq!(lines(env!("CARGO_BIN_EXE_ring")), ["the token came back as 6"]);
}

#[test]
fn halo() {
    assert_eq!(lines(env!("CARGO_BIN_EXE_halo")), ["the mean heat is 25.000"]);
}

#[test]
fn sample_sort() {
    assert_eq!(lines(env!("CARGO_BIN_EXE_sample_sort")), ["400000 keys are in order"]);
}

#[test]
fn collatz() {
    assert_eq!(lines(env!("CARGO_BIN_EXE_collatz")), ["190 numbers take 52 steps"]);
}

#[test]
fn c_library() {
    let expected = "the mean rank is 1.5, and in each rank's half [1.0, 2.0, 1.0, 2.0]";
    assert_eq!(lines(env!("CARGO_BIN_EXE_c_library")), [expected]);
}

#[test]
fn balancing() {
    let products = ["blocks", "columns", "rows"].map(|way| format!("by {way}, y adds up to 13804800"));
    assert_eq!(lines(env!("CARGO_BIN_EXE_matvec")), products);
    assert_eq!(lines(env!("CARGO_BIN_EXE_triangular")), ["y adds up to 3998665667"]);
    assert_eq!(lines(env!("CARGO_BIN_EXE_histogram")), ["the fullest bin has 40000 hits"]);
    assert_eq!(lines(env!("CARGO_BIN_EXE_queens")), ["35539 tasks found 724 solutions"]);
}
