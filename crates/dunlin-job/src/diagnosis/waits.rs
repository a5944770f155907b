//! Who waits for whom, in words and as a graph.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use super::folding::{self, PEER, Sentence, counted, printable};
use super::{Account, Message, Terms, Wait};

/// One collective call, as ranks that agree on it know it.
type Meeting<'a> = ((u32, u32), i32, &'a Terms);

/// The ranks in a collective, and those outside it that they wait for.
#[derive(Default)]
struct Attendance<'a> {
    title: &'a str,
    present: BTreeSet<u32>,
    missed: Vec<u32>,
    /// `missed`, in words.
    missed_ranks: String,
}

pub struct Waits<'a> {
    meetings: BTreeMap<Meeting<'a>, Attendance<'a>>,
}

/// As in `from rank 1 with tag 6 on MPI_COMM_WORLD`, after the first word.
pub fn describe(message: &Message, sentence: &mut Sentence) {
    let peer = if message.peer.is_some() { PEER.to_string() } else { "any rank".into() };
    let tag = message.tag.map_or("any tag".into(), |tag| format!("tag {tag}"));
    let _ = write!(sentence.text, " {peer} with {tag} on {}", printable(&message.comm.title));
    sentence.peers.extend(message.peer);
}

impl<'a> Waits<'a> {
    pub fn new(accounts: impl IntoIterator<Item = &'a Account>) -> Self {
        let mut meetings = BTreeMap::<Meeting, Attendance>::new();
        for account in accounts {
            for wait in &account.testimony.waits {
                let Wait::Collective { comm, tag, title, terms, peers } = wait else { continue };
                let attendance = meetings.entry((comm.id, *tag, terms)).or_default();
                attendance.title = title;
                attendance.present.insert(account.rank);
                attendance.missed.extend(peers);
            }
        }
        for Attendance { present, missed, missed_ranks, .. } in meetings.values_mut() {
            missed.retain(|rank| !present.contains(rank));
            missed.sort_unstable();
            missed.dedup();
            *missed_ranks = if missed.is_empty() { "its other ranks".into() } else { folding::ranks(missed) };
        }
        Self { meetings }
    }

    /// As in `MPI_Recv at ring.c:12 waits for a message from ...`.
    pub fn sentence(&self, account: &Account) -> Sentence {
        let Account { rank, scene, testimony } = account;
        let verb = if testimony.waited.is_some() { "waits" } else { "polls" };
        let mut sentence = Sentence { rank: *rank, text: format!("{scene} {verb}"), peers: Vec::new() };
        for (index, wait) in testimony.waits.iter().enumerate() {
            sentence.text += if index == 0 { " " } else { ", and " };
            match wait {
                Wait::Receive(message) => {
                    sentence.text += "for a message from";
                    describe(message, &mut sentence);
                }
                Wait::Send(message) => {
                    sentence.text += "to send to";
                    describe(message, &mut sentence);
                }
                Wait::Other { what, comm, peer } => {
                    let at = peer.map(|_| format!(" {PEER}")).unwrap_or_default();
                    let _ = write!(sentence.text, "for {what}{at} on {}", printable(&comm.title));
                    sentence.peers.extend(peer);
                }
                Wait::Collective { comm, tag, terms, .. } => {
                    let missed = &self.meetings[&(comm.id, *tag, terms)].missed_ranks;
                    let what = terms.within(scene.call.as_deref().unwrap_or_default());
                    let _ = write!(sentence.text, "for {missed} to join {what} on {}", printable(&comm.title));
                }
            }
        }
        if testimony.more_waits > 0 {
            let _ = write!(sentence.text, ", and for {}", counted(testimony.more_waits, "more operation"));
        }
        if testimony.other_threads > 0 {
            let _ = write!(sentence.text, " (with {} waiting in MPI)", counted(testimony.other_threads, "more thread"));
        }
        sentence
    }

    /// A sentence for each collective that ranks wait in with different arguments.
    pub fn disagreements(&self) -> impl Iterator<Item = String> {
        let first = |attendance: &Attendance| attendance.present.first().copied().unwrap_or_default();
        let pairs = self.meetings.iter().zip(self.meetings.iter().skip(1));
        pairs.filter(|((one, _), (other, _))| (one.0, one.1) == (other.0, other.1)).map(move |(one, other)| {
            one.0.2.disagreement(first(one.1), other.0.2, first(other.1), &printable(one.1.title))
        })
    }

    fn awaited(&self, account: &'a Account) -> impl Iterator<Item = u32> {
        account.testimony.waits.iter().flat_map(|wait| {
            let (peer, missed) = match wait {
                Wait::Receive(message) | Wait::Send(message) => (message.peer.and_then(|peer| peer.world), &[][..]),
                Wait::Other { peer, .. } => (peer.and_then(|peer| peer.world), &[][..]),
                Wait::Collective { comm, tag, terms, .. } => (None, &self.meetings[&(comm.id, *tag, terms)].missed[..]),
            };
            peer.into_iter().chain(missed.iter().copied())
        })
    }

    /// Ranks of which each waits for the next, and the last for the first. It starts at the lowest.
    pub fn cycle(&self, accounts: &'a BTreeMap<u32, Account>) -> Option<Vec<u32>> {
        let goes_on = |rank: &u32| accounts.get(rank).is_some_and(|account| self.awaited(account).next().is_some());
        let mut seen = BTreeSet::new();
        accounts.keys().find_map(|&start| {
            let walk = std::iter::successors(Some(start), |rank| self.awaited(&accounts[rank]).find(goes_on));
            let mut path = Vec::new();
            let repeated = walk.inspect(|&rank| path.push(rank)).find(|&rank| !seen.insert(rank))?;
            path.pop();
            let mut cycle = path.split_off(path.iter().position(|&rank| rank == repeated)?);
            let lowest = (0..cycle.len()).min_by_key(|&index| cycle[index])?;
            cycle.rotate_left(lowest);
            Some(cycle)
        })
    }
}
