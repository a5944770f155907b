//! Deals ranks to hosts. It does no I/O.

use std::collections::{HashMap, HashSet, VecDeque};
use std::net::IpAddr;

use anyhow::{Context, Result, ensure};

use super::slurm::Allocation;
use super::{Access, Entry, Host, Login};
use crate::plan::MOST_RANKS;

/// What the command line says of the whole job.
#[derive(Default)]
pub struct Wishes {
    pub hosts: Option<Vec<Entry>>,
    pub per_node: Option<usize>,
    pub by_node: bool,
    /// One for each program.
    pub parts: Vec<Part>,
}

#[derive(Default)]
pub struct Part {
    pub ranks: Option<usize>,
    pub hosts: Option<Vec<Entry>>,
}

#[derive(Debug, Default)]
pub struct Map {
    /// In the order of their first ranks.
    pub hosts: Vec<Host>,
    /// Each rank's index in `hosts`.
    pub nodes: Vec<u32>,
    /// Each program's ranks.
    pub ranks: Vec<usize>,
    /// One pass over the job's slots, from where its ranks left off.
    pub slots: dunlin_job::spawn::Slots,
}

struct Candidate {
    host: Host,
    /// How many more ranks it may get.
    room: usize,
    node: Option<u32>,
}

struct Dealer<'a> {
    wishes: &'a Wishes,
    this_host: &'a str,
    this_node: Option<&'a str>,
    allocated: HashSet<&'a str>,
    candidates: Vec<Candidate>,
    numbers: HashMap<(String, Access), usize>,
}

pub fn deal(wishes: &Wishes, allocation: &Allocation, this_host: &str) -> Result<Map> {
    let mut dealer = Dealer {
        wishes,
        this_host,
        this_node: allocation.this_node.as_deref(),
        allocated: allocation.entries.iter().map(|entry| &*entry.name).collect(),
        candidates: Vec::new(),
        numbers: HashMap::new(),
    };
    let allocated = Some(&allocation.entries).filter(|entries| !entries.is_empty());
    let common = wishes.hosts.as_ref().or(allocated);
    let first = wishes.parts[0].hosts.as_ref();
    let mut shared = dealer.turns(common.or(first).map_or(&[Entry::new("localhost", 1)][..], |entries| entries));
    let mut map = Map::default();
    for (index, part) in wishes.parts.iter().enumerate() {
        // With no common list, the first program's is the one that later programs go on with.
        let own = part.hosts.as_ref().filter(|_| index > 0 || common.is_some());
        let mut own = own.map(|entries| dealer.turns(entries));
        let turns = own.as_mut().unwrap_or(&mut shared);
        ensure!(!turns.is_empty(), "the hosts have no slots");
        let fills = part.hosts.is_some() || wishes.parts.len() == 1;
        let ranks = part.ranks.unwrap_or(if fills { turns.len() } else { 1 });
        let size = map.nodes.len() + ranks;
        ensure!(size <= MOST_RANKS, "{size} ranks are more than the limit of {MOST_RANKS}");
        for _ in 0..ranks {
            let dealt = map.nodes.len();
            let next = std::iter::from_fn(|| turns.pop_front()).find(|&next| dealer.candidates[next].room > 0);
            let next = next.with_context(|| format!("the hosts' max_slots allow {dealt} ranks, not {size}"))?;
            turns.push_back(next);
            let Candidate { host, room, node } = &mut dealer.candidates[next];
            *room -= 1;
            map.nodes.push(*node.get_or_insert_with(|| {
                map.hosts.push(host.clone());
                map.hosts.len() as u32 - 1
            }));
        }
        map.ranks.push(ranks);
    }
    let runs = shared.make_contiguous().chunk_by(|one, other| one == other);
    map.slots = runs.map(|run| (dealer.candidates[run[0]].host.item(), run.len() as u32)).collect();
    Ok(map)
}

impl Dealer<'_> {
    /// One pass over the slots of `entries`, as numbers of candidates, cut just past the limit on ranks.
    fn turns(&mut self, entries: &[Entry]) -> VecDeque<usize> {
        let mut slots: Vec<_> = entries.iter().map(|entry| (self.candidate(entry), entry.slots)).collect();
        let (mut totals, mut limits) = (HashMap::new(), HashMap::new());
        for (entry, &(candidate, count)) in entries.iter().zip(&slots) {
            *totals.entry(candidate).or_insert(0) += count;
            entry.most.inspect(|most| *limits.entry(candidate).or_insert(0) += most);
        }
        for (candidate, most) in limits {
            let room = &mut self.candidates[candidate].room;
            *room = most.max(totals[&candidate]).min(*room);
        }
        if self.wishes.by_node || self.wishes.per_node.is_some() {
            let once = |&(candidate, _): &(usize, usize)| {
                let total = totals.remove(&candidate).filter(|&total| total > 0)?;
                Some((candidate, self.wishes.per_node.unwrap_or(total)))
            };
            slots = slots.iter().filter_map(once).collect();
        }
        if !self.wishes.by_node {
            let all = slots.into_iter().flat_map(|(candidate, count)| std::iter::repeat_n(candidate, count));
            return all.take(MOST_RANKS + 1).collect();
        }
        let mut turns = VecDeque::new();
        while !slots.is_empty() && turns.len() <= MOST_RANKS {
            slots.retain_mut(|(candidate, count)| {
                turns.push_back(*candidate);
                *count -= 1;
                *count > 0
            });
        }
        turns
    }

    fn candidate(&mut self, entry: &Entry) -> usize {
        let access = self.access(entry);
        let name = if access == Access::Direct { self.this_host } else { &entry.name };
        *self.numbers.entry((name.to_ascii_lowercase(), access.clone())).or_insert_with(|| {
            self.candidates.push(Candidate { host: Host { name: name.into(), access }, room: usize::MAX, node: None });
            self.candidates.len() - 1
        })
    }

    fn access(&self, Entry { name, login, .. }: &Entry) -> Access {
        let short = self.this_host.split('.').next().unwrap_or_default();
        let is_this = ["localhost", self.this_host, short].iter().any(|known| known.eq_ignore_ascii_case(name))
            || name.parse().is_ok_and(|address: IpAddr| address.is_loopback());
        match () {
            _ if *login != Login::default() => Access::Ssh(login.clone()),
            _ if self.this_node == Some(name) => Access::Direct,
            _ if self.allocated.contains(&**name) => Access::Slurm,
            _ if is_this => Access::Direct,
            _ => Access::Ssh(Login::default()),
        }
    }
}
