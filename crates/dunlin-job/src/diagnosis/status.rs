//! The report of what a running job's ranks are doing.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Write;

use serde::{Deserialize, Serialize};

use super::Account;
use super::folding::{Sentence, counted, fold, printable, write_folds};
use super::waits::Waits;

const STATES: usize = 64;

/// What the launcher sees of a rank from outside.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sighting {
    pub rank: u32,
    pub pid: Option<u32>,
    pub process: Process,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Process {
    BeforeInit,
    Running,
    Sleeping,
    InDiskWait,
    Stopped,
    Finalized,
    Ended,
}

impl Process {
    fn words(self) -> &'static str {
        match self {
            Self::BeforeInit => "not yet in MPI_Init",
            Self::Running => "running, with no long wait in MPI",
            Self::Sleeping => "asleep outside MPI",
            Self::InDiskWait => "waiting for a disk or file system",
            Self::Stopped => "stopped by a signal or a debugger",
            Self::Finalized => "past MPI_Finalize",
            Self::Ended => "ended",
        }
    }
}

/// `hosts` has each rank's host. An account says more than a sighting, and a rank may have neither.
pub fn report_status(
    heading: &str,
    hosts: &[&str],
    accounts: &BTreeMap<u32, Account>,
    sightings: &HashMap<u32, Sighting>,
) -> String {
    let (waits, size) = (Waits::new(accounts.values()), hosts.len() as u32);
    let sentence = |rank| match accounts.get(&rank) {
        Some(account) => waits.sentence(account),
        None => {
            let text = sightings.get(&rank).map_or("no answer from its host", |sighting| sighting.process.words());
            Sentence { rank, text: text.into(), peers: Vec::new() }
        }
    };
    let mut states = fold(&(0..size).map(sentence).collect::<Vec<_>>(), size);
    for state in &mut states {
        let waited = state.ranks.iter().map(|rank| accounts.get(rank)?.testimony.waited).min().flatten();
        let pid = sightings.get(&state.ranks[0]).and_then(|sighting| sighting.pid).filter(|_| state.ranks.len() == 1);
        let waited = waited.map(|waited| format!("{:.1} s", waited.as_secs_f64()));
        let process = pid.map(|pid| format!("process {pid} on {}", printable(hosts[state.ranks[0] as usize])));
        let details: Vec<_> = waited.into_iter().chain(process).collect();
        if !details.is_empty() {
            let _ = write!(state.text, " [{}]", details.join(", "));
        }
    }
    let mut report = format!("{}, {}", printable(heading), counted(hosts.len(), "rank"));
    write_folds(&mut report, "", &states, STATES);
    report
}
