//! How long ranks waited in collectives for others to come.
//!
//! A rank waited for the last member that entered before it left. That suits a barrier, and also a broadcast, which a
//! rank may leave before others have come.
//!
//! A long run has only a sample of its collectives, and a sample would miss one long wait among millions. So it only
//! gives a call's cost without waiting, which varies little; the rest of the call's exact time is the wait.

use std::collections::{BTreeMap, HashMap};

use dunlin_trace::account::Account;
use dunlin_trace::format::{KINDS, Kind, Span, Tally};

use super::{Lines, events, ratio};

/// How many times its due share of a wait the sample may lay on the ranks that it saw come last.
const TRUST: f64 = 2.0;

#[derive(Default)]
pub struct Waits {
    /// By account, and by the kind of call that had the wait.
    pub by_kind: Vec<[u64; KINDS]>,
    /// By the rank that was waited for.
    pub caused: BTreeMap<u32, u64>,
    /// By account and the end of a call in the sample: the wait, and the rank that it was for.
    sampled: HashMap<(usize, u64), (u64, u32)>,
    /// By account and site, where every call ends a collective but not all are in the sample: one's time less its wait.
    costs: HashMap<(usize, usize), u64>,
    pub are_estimated: bool,
}

/// Of one site of one rank.
#[derive(Default)]
struct Sample {
    /// The calls, with their time less the waits.
    cost: Tally,
    /// By the rank that was waited for.
    waits: BTreeMap<u32, u64>,
}

impl Waits {
    /// It also adds the waits to the lines.
    pub fn new(accounts: &[Account], lines: &mut Lines) -> Waits {
        let mut waits = Waits { by_kind: vec![[0; KINDS]; accounts.len()], ..Waits::default() };
        let mut samples = waits.sample(accounts);
        let sites = || {
            let numbered = accounts.iter().enumerate();
            let all =
                numbered.flat_map(|(index, it)| (0..).zip(&it.sites).map(move |(site, it)| (index, site, &it.totals)));
            all.filter(|(.., totals)| totals.meetings.count > 0)
        };
        // By line, the least mean time and its rank: that one came last.
        let mut quickest: HashMap<usize, (u64, u32)> = HashMap::new();
        for (index, site, totals) in sites() {
            let own = (totals.meetings.sum / totals.meetings.count, accounts[index].rank);
            quickest.entry(lines.of(index, site)).and_modify(|least| *least = own.min(*least)).or_insert(own);
        }
        let mut blame: BTreeMap<(usize, u32), u64> = BTreeMap::new();
        for (index, site, totals) in sites() {
            let (line, Tally { count, sum: time }) = (lines.of(index, site), totals.meetings);
            let (Sample { cost, waits: seen }, (least, last)) =
                (samples.remove(&(index, site)).unwrap_or_default(), quickest[&line]);
            let all_seen: u64 = seen.values().sum();
            let work = (ratio(cost.sum, cost.count, least as f64) * count as f64) as u64;
            let wait = if cost.count < count { time.saturating_sub(work).max(all_seen) } else { all_seen };
            waits.are_estimated |= cost.count < count;
            if cost.count < count && totals.calls.count == count {
                waits.costs.insert((index, site), work / count);
            }

            let scale = ratio(wait, all_seen, 0.0).min(TRUST * ratio(count, cost.count, 0.0));
            let unexplained = wait.saturating_sub((all_seen as f64 * scale) as u64);
            let explained = seen.into_iter().map(|(rank, time)| (rank, (time as f64 * scale) as u64));
            for (rank, time) in explained.chain([(last, unexplained)]).filter(|it| it.0 != accounts[index].rank) {
                *blame.entry((line, rank)).or_default() += time;
            }
            lines.rows[line].collective_waits += wait;
            let kind = match Kind::from_number(totals.kind as u16) {
                Kind::Message | Kind::Other => Kind::Collective,
                kind => kind,
            };
            waits.by_kind[index][kind as usize] += wait;
        }
        let mut blame: Vec<_> = blame.into_iter().filter(|&(_, time)| time > 0).collect();
        blame.sort_by_key(|&(_, time)| time);
        for ((line, rank), time) in blame {
            lines.rows[line].last_to_come = Some(rank);
            *waits.caused.entry(rank).or_default() += time;
        }
        waits
    }

    /// An account's call, with any wait in a collective added to `late`. An estimated wait is for nobody.
    pub fn add_to(&self, account: usize, span: Span) -> Span {
        let estimate =
            || Some((span.length.saturating_sub(*self.costs.get(&(account, span.site.into()))?), Span::NOBODY));
        match self.sampled.get(&(account, span.end())).copied().or_else(estimate) {
            Some((wait @ 1.., peer)) => Span { late: span.length.min(span.late + wait), peer, ..span },
            _ => span,
        }
    }

    /// By account and site.
    fn sample(&mut self, accounts: &[Account]) -> HashMap<(usize, usize), Sample> {
        let mut samples: HashMap<_, Sample> = HashMap::new();
        events::for_each_collective(accounts, |members| {
            for &(index, meeting) in members {
                let (last, latest) = members[members.partition_point(|other| other.1.entered <= meeting.end) - 1];
                let (wait, rank) = (latest.entered.saturating_sub(meeting.start), accounts[last].rank);
                let sample = samples.entry((index, meeting.site as usize)).or_default();
                sample.cost.add(meeting.end - meeting.start - wait);
                if wait > 0 {
                    *sample.waits.entry(rank).or_default() += wait;
                }
                self.sampled.insert((index, meeting.end), (wait, rank));
            }
        });
        samples
    }
}
