//! Joins the ranks' parts of each message and each collective, where all parts are in the sample.

use dunlin_trace::account::Account;
use dunlin_trace::format::{Meeting, Message};

/// With the index of its account.
pub type Part<T> = (usize, T);

fn parts<T: Copy + Ord>(accounts: &[Account], of: impl Fn(&Account) -> &[T]) -> Vec<Part<T>> {
    let numbered = accounts.iter().enumerate();
    let mut parts: Vec<_> =
        numbered.flat_map(|(index, account)| of(account).iter().map(move |&it| (index, it))).collect();
    // The id is the first field.
    parts.sort_unstable_by_key(|&(index, it)| (it, index));
    parts
}

/// The sender's part and the receiver's.
pub fn messages(accounts: &[Account]) -> Vec<[Part<Message>; 2]> {
    let parts = parts(accounts, |account| &account.messages);
    let ends = parts.chunk_by(|one, other| one.1.id == other.1.id).filter_map(|ends| match *ends {
        [one, other] if one.1.received < other.1.received => Some([one, other]),
        [one, other] if one.1.received > other.1.received => Some([other, one]),
        _ => None,
    });
    ends.collect()
}

/// Visits each collective, whose members are in the order that they entered it.
pub fn for_each_collective(accounts: &[Account], visit: impl FnMut(&[Part<Meeting>])) {
    let parts = parts(accounts, |account| &account.meetings);
    let groups = parts.chunk_by(|one, other| one.1.id == other.1.id);
    groups.filter(|members| members.len() == members[0].1.members as usize).for_each(visit);
}
