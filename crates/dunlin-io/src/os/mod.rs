//! Everything that depends on the operating system.

mod disk;
mod memory;

pub use disk::{Disk, failure};
pub use memory::{Counter, Mapping};

/// A number that no other file's opening has.
pub fn token() -> u64 {
    let mut bytes = [0; 8];
    // Without randomness, a clash is noticed when the name is created.
    rustix::rand::getrandom(&mut bytes, rustix::rand::GetRandomFlags::empty()).ok();
    (u64::from_ne_bytes(bytes) ^ u64::from(std::process::id())) >> 1
}
