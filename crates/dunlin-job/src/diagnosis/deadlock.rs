//! The report of a deadlock.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use super::folding::{PEER, Sentence, fold, printable, write_folds};
use super::waits::{Waits, describe};
use super::{Account, Message, Wait};

/// The most lines of each kind, and the most ranks of a cycle that are shown.
const STATES: usize = 24;
const HINTS: usize = 6;
const CYCLE: usize = 8;

/// `accounts` has every rank of a job of `size` that has not ended.
pub fn report_deadlock(accounts: &BTreeMap<u32, Account>, size: u32) -> String {
    let waits = Waits::new(accounts.values());
    let cycle = waits.cycle(accounts).unwrap_or_default();
    let mut report = String::from("deadlock: every rank waits in MPI, and no message is on its way");

    let mut states = fold(&accounts.values().map(|account| waits.sentence(account)).collect::<Vec<_>>(), size);
    if states.len() > STATES {
        let culprits = BTreeSet::from_iter(&cycle);
        states.sort_by_cached_key(|state| !state.ranks.iter().any(|rank| culprits.contains(rank)));
    }
    write_folds(&mut report, "", &states, STATES);
    let ended = (0..size).filter(|rank| !accounts.contains_key(rank));
    let ended: Vec<_> = ended.map(|rank| Sentence { rank, text: "ended".into(), peers: Vec::new() }).collect();
    write_folds(&mut report, "", &fold(&ended, size), 1);
    write_cycle(&mut report, &cycle);

    let (mut near_misses, mut unreceived) = (Vec::new(), Vec::new());
    for account in accounts.values() {
        let Some(message) = &account.testimony.unreceived else { continue };
        let mut sentence = Sentence { rank: account.rank, text: "a message from".into(), peers: Vec::new() };
        describe(message, &mut sentence);
        let list = if explain_miss(message, account, &mut sentence) { &mut near_misses } else { &mut unreceived };
        list.push(sentence);
    }
    write_folds(&mut report, "near miss on ", &fold(&near_misses, size), HINTS);
    write_folds(&mut report, "unreceived on ", &fold(&unreceived, size), HINTS);

    let known = accounts.values().filter_map(|account| account.testimony.disagreement.as_deref());
    // Each rank may have met a different peer, so one of their sentences is enough.
    let mut causes: Vec<_> = waits.disagreements().take(HINTS).collect();
    if causes.is_empty() {
        causes.extend(known.take(1).map(|cause| cause.replace(char::is_control, " ")));
    }
    causes.iter().for_each(|cause| _ = write!(report, "\n  mismatch: {cause}"));
    if accounts.values().any(may_lean_on_buffering) {
        report += "\n  note: under --check a send waits for its receive, as MPI allows; if the program runs without \
                   --check, it works only because its sends are buffered";
    }
    report
}

fn write_cycle(report: &mut String, cycle: &[u32]) {
    let mut steps: Vec<_> = cycle.iter().chain(cycle.first()).map(|rank| format!("rank {rank}")).collect();
    if cycle.len() > CYCLE {
        steps.splice(CYCLE / 2..cycle.len() - 1, [format!("({} more)", cycle.len() - 1 - CYCLE / 2)]);
    }
    if !steps.is_empty() {
        let _ = write!(report, "\n  cycle: {}", steps.join(" -> "));
    }
}

/// If `message` differs in just one thing from what the rank wants, says in what.
fn explain_miss(message: &Message, account: &Account, sentence: &mut Sentence) -> bool {
    let near = account.testimony.waits.iter().find_map(|wait| match wait {
        Wait::Receive(wanted) if message.distance(wanted) == 1 => Some(wanted),
        _ => None,
    });
    let Some(wanted) = near else { return false };
    let difference = match message.misses(wanted) {
        [true, ..] => format!("is on {}", printable(&wanted.comm.title)),
        [_, true, _] => {
            sentence.peers.extend(wanted.peer);
            format!("wants one from {PEER}")
        }
        _ => format!("wants tag {}", wanted.tag.unwrap_or_default()),
    };
    let _ = write!(sentence.text, " is waiting, but the receive {difference}");
    true
}

fn may_lean_on_buffering(Account { scene, testimony, .. }: &Account) -> bool {
    let is_synchronous = scene.call.as_ref().is_some_and(|call| call.starts_with("MPI_Ssend"));
    testimony.is_checked && !is_synchronous && testimony.waits.iter().any(|wait| matches!(wait, Wait::Send(_)))
}
