//! Who sent how much to whom, and in what sizes.

use std::collections::BTreeMap;

use dunlin_trace::account::{Account, group_size};
use dunlin_trace::format::{Kind, Tally};
use serde::Serialize;

/// Messages and one-sided transfers.
#[derive(Serialize)]
pub struct Matrix {
    /// How many ranks share a row and a column.
    pub group: usize,
    /// The sender's group, the receiver's, the count and the bytes.
    pub cells: Vec<(u32, u32, u64, u64)>,
    pub total: Tally,
}

impl Matrix {
    pub fn new(accounts: &[Account], ranks: usize) -> Matrix {
        let (group, mut cells, mut total) = (group_size(ranks), BTreeMap::<_, Tally>::new(), Tally::default());
        for account in accounts {
            for &(to, sent) in &account.sent {
                cells.entry((account.rank / group as u32, to)).or_default().merge(sent);
                total.merge(sent);
            }
        }
        let cells = cells.into_iter().map(|((from, to), sent)| (from, to, sent.count, sent.sum)).collect();
        Matrix { group, cells, total }
    }
}

#[derive(Serialize)]
pub struct SizeClass {
    pub kind: Kind,
    /// The sizes have this many bits.
    pub bits: u8,
    pub count: u64,
    pub bytes: u64,
}

pub fn sizes(accounts: &[Account]) -> Vec<SizeClass> {
    let mut classes = BTreeMap::<_, Tally>::new();
    for &(kind, bits, tally) in accounts.iter().flat_map(|account| &account.sizes) {
        classes.entry((kind, bits)).or_default().merge(tally);
    }
    classes.into_iter().map(|((kind, bits), it)| SizeClass { kind, bits, count: it.count, bytes: it.sum }).collect()
}
