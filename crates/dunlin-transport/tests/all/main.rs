#![cfg(not(loom))]

mod conformance;
mod faults;
mod job;
