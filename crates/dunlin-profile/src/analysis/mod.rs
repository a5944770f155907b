//! From the ranks' accounts to the figures of a report. Times are nanoseconds since the first rank started MPI.

mod clocks;
mod events;
mod lines;
mod timeline;
mod traffic;
mod waits;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use dunlin_trace::account::{Account, Profile};
use dunlin_trace::format::{Kind, Tally};
use serde::Serialize;

use crate::words;
pub use lines::{Lines, Row};
pub use timeline::{Timeline, Track};
use traffic::{Matrix, SizeClass};
use waits::Waits;

/// How many pairs of a late sender and its receiver are listed.
const MOST_LATE_PAIRS: usize = 200;

#[derive(Serialize)]
pub struct Report {
    pub command: String,
    pub hosts: Vec<String>,
    pub size: usize,
    pub ranks_per_core: u32,
    pub failure: Option<String>,
    pub elapsed: u64,
    pub clock_error: u64,
    pub efficiency: Efficiency,
    /// With their time.
    pub calls: Tally,
    pub unrecorded: u64,
    /// Those that recorded, ascending.
    pub ranks: Vec<Rank>,
    pub by_call: Vec<Row>,
    pub by_line: Vec<Row>,
    pub late_pairs: Vec<LatePair>,
    /// Some waits at collectives were worked out from a sample.
    pub waits_are_estimated: bool,
    pub matrix: Matrix,
    pub sizes: Vec<SizeClass>,
    pub timeline: Timeline,
}

/// The measures of the POP Centre of Excellence. `parallel` is the product of the other two.
#[derive(Clone, Copy, Serialize)]
pub struct Efficiency {
    pub parallel: f64,
    /// The mean time that a rank computes, over the longest.
    pub load_balance: f64,
    /// The longest time that a rank computes, over the run's.
    pub communication: f64,
}

/// Where one rank's time went. The thread that was longest in MPI stands for it.
#[derive(Serialize)]
pub struct Rank {
    pub rank: u32,
    pub node: u32,
    pub computing: u64,
    pub messages: u64,
    pub collectives: u64,
    pub windows: u64,
    pub files: u64,
    pub balancing: u64,
    pub other: u64,
    pub late_senders: u64,
    pub collective_waits: u64,
    /// How long the other ranks waited for it, in all.
    pub awaited: u64,
    /// The line of the call that it was in when it ended.
    pub last_call: Option<usize>,
}

#[derive(Serialize)]
pub struct LatePair {
    pub sender: u32,
    pub receiver: u32,
    pub waits: Tally,
}

/// `part / whole`, or `otherwise` if there is no whole.
pub fn ratio(part: u64, whole: u64, otherwise: f64) -> f64 {
    if whole == 0 { otherwise } else { part as f64 / whole as f64 }
}

impl Report {
    pub fn new(mut profile: Profile) -> Report {
        profile.accounts.sort_by_key(|account| account.rank);
        clocks::align(&mut profile.accounts);
        let accounts = &profile.accounts[..];
        let mut lines = Lines::new(accounts);
        let waits = Waits::new(accounts, &mut lines);
        let mut late_pairs: Vec<_> = accounts.iter().flat_map(late_pairs).collect();
        let mut awaited = waits.caused.clone();
        late_pairs.iter().for_each(|pair| *awaited.entry(pair.sender).or_default() += pair.waits.sum);
        late_pairs.sort_by_key(|pair| Reverse(pair.waits.sum));
        late_pairs.truncate(MOST_LATE_PAIRS);

        let ranks =
            accounts.iter().enumerate().map(|(index, account)| Rank::new(account, index, &lines, &waits, &awaited));
        let ranks: Vec<_> = ranks.collect();
        let (by_call, mut calls) = (lines.by_call(), Tally::default());
        by_call.iter().for_each(|row| calls.merge(row.totals.calls));
        let elapsed = accounts.iter().map(|account| account.ended).max().unwrap_or(0);
        Report {
            command: words::shortened(&profile.command, 400),
            size: profile.ranks,
            ranks_per_core: profile.ranks_per_core,
            elapsed,
            clock_error: accounts.iter().map(|account| account.clock_error).max().unwrap_or(0),
            efficiency: Efficiency::new(&ranks, elapsed),
            calls,
            unrecorded: accounts.iter().map(|account| account.unrecorded).sum(),
            ranks,
            late_pairs,
            waits_are_estimated: waits.are_estimated,
            matrix: Matrix::new(accounts, profile.ranks),
            sizes: traffic::sizes(accounts),
            timeline: Timeline::new(accounts, &lines, &waits),
            by_call,
            by_line: lines.rows,
            hosts: profile.hosts,
            failure: profile.failure,
        }
    }

    /// The time of all ranks together.
    pub fn rank_time(&self) -> u64 {
        self.elapsed * self.ranks.len() as u64
    }

    /// What part of [`Self::rank_time`] this is. Threads can make it more than all.
    pub fn share(&self, time: u64) -> f64 {
        ratio(time, self.rank_time(), 0.0).min(1.0)
    }
}

fn late_pairs(account: &Account) -> impl Iterator<Item = LatePair> {
    account.late.iter().map(|&(sender, waits)| LatePair { sender, receiver: account.rank, waits })
}

impl Rank {
    fn new(account: &Account, index: usize, lines: &Lines, waits: &Waits, awaited: &BTreeMap<u32, u64>) -> Rank {
        let mut times = account.threads.first().map(|thread| thread.time_by_kind()).unwrap_or_default();
        let computing = (account.ended - account.started).saturating_sub(times.iter().sum());
        let mut collective_waits = 0;
        for (time, waited) in times.iter_mut().zip(waits.by_kind[index]) {
            collective_waits += waited.min(*time);
            *time -= waited.min(*time);
        }
        let last_span = account.threads.iter().filter(|thread| thread.cut_short).find_map(|thread| thread.spans.last());
        Rank {
            rank: account.rank,
            node: account.node,
            computing,
            messages: times[Kind::Message as usize],
            collectives: times[Kind::Collective as usize],
            windows: times[Kind::Window as usize],
            files: times[Kind::File as usize],
            balancing: times[Kind::Balancing as usize],
            other: times[Kind::Other as usize],
            late_senders: times[Kind::LateSender as usize],
            collective_waits,
            awaited: awaited.get(&account.rank).copied().unwrap_or(0),
            last_call: last_span.map(|span| lines.of(index, span.site.into())),
        }
    }

    pub fn waiting(&self) -> u64 {
        self.late_senders + self.collective_waits
    }
}

impl Efficiency {
    fn new(ranks: &[Rank], elapsed: u64) -> Efficiency {
        let computing = || ranks.iter().map(|rank| rank.computing);
        let longest = computing().max().unwrap_or(0);
        let load_balance = ratio(computing().sum(), longest * ranks.len() as u64, 1.0);
        let communication = ratio(longest, elapsed, 1.0);
        Efficiency { parallel: load_balance * communication, load_balance, communication }
    }
}
