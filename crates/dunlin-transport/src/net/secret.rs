//! Proving knowledge of the job's secret without showing it.

use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

pub type Proof = [u8; 32];

#[derive(Clone)]
pub struct Secret(Hmac<Sha256>);

impl Secret {
    pub fn new(secret: &[u8]) -> Self {
        Self(Hmac::new_from_slice(secret).expect("HMAC takes any key"))
    }

    pub fn prove(&self, claim: &[u8]) -> Proof {
        self.0.clone().chain_update(claim).finalize().into_bytes().into()
    }
}

/// Compares in a time that says nothing of where they differ.
pub fn matches(one: &Proof, other: &Proof) -> bool {
    constant_time_eq::constant_time_eq_32(one, other)
}
