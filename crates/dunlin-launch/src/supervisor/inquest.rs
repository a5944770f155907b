//! Proves deadlocks, answers `dunlin status` and gathers the findings of `--check`, from what the ranks say.
//! [`dunlin_job::diagnosis`] has the rule.
//!
//! Each supervisor sums up the standstills at and below it. The top one makes inquiries, and gets the answers.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::os::fd::OwnedFd;
use std::time::{Duration, Instant};

use dunlin_job::diagnosis::{self, Account, Evidence, Process, Scene, Sentence, Sighting, Site, Standstill};
use dunlin_job::protocol::{Link, Listener};
use serde::{Deserialize, Serialize};

use super::{LINE, STATUS, Supervisor};
use crate::os::{self, family};
use crate::symbols::Symbols;
use crate::tree::Message;
use crate::{Failure, status};

/// How long a status waits for ranks, which answer within 0.1 s if they are waiting, and never if they compute.
const STATUS_WAIT: Duration = Duration::from_millis(500);

/// What supervisors say to each other about it.
#[derive(Debug, Serialize, Deserialize)]
pub enum Note {
    /// Up, whenever it changes: that of all ranks from here down.
    Standstill(Option<Standstill>),
    /// Down.
    Inquiry { number: u32, for_status: bool },
    /// Up, with the inquiry's number.
    Account(u32, Box<Account>),
    /// Up, for a status.
    Sighting(Sighting),
    /// Up.
    Finding(Sentence),
}

#[derive(Default)]
pub struct Inquest {
    /// By rank.
    lines: HashMap<usize, Link>,
    /// Of the ranks here and of the branches, as far as they have one.
    ranks: HashMap<usize, Standstill>,
    branches: HashMap<usize, Standstill>,
    total: Option<Standstill>,
    /// The latest inquiry, or 0.
    number: u32,
    symbols: Symbols,
    scenes: HashMap<Site, Scene>,
    /// The rest is only at the top.
    listener: Option<(Listener, Instant)>,
    /// The first snapshot, which the inquiry may confirm.
    suspected: Option<Standstill>,
    accounts: BTreeMap<u32, Account>,
    sightings: HashMap<u32, Sighting>,
    findings: Vec<Sentence>,
    askers: Vec<Link>,
    pub answer_by: Option<Instant>,
}

impl Supervisor<'_> {
    /// A job runs all the same if it cannot be asked.
    pub(super) fn offer_status(&mut self) {
        let listener = Listener::bind_name(&status::socket_name(self.name));
        let listener = listener.ok().filter(|listener| self.poller.add(listener, STATUS).is_ok());
        self.inquest.listener = listener.map(|listener| (listener, Instant::now()));
    }

    pub(super) fn take_line(&mut self, rank: usize, socket: OwnedFd) {
        // A rank that computes reads nothing, and must not hold up the launcher.
        if os::never_block(&socket).and_then(|()| self.poller.add(&socket, LINE + rank as u64)).is_ok() {
            let line = Link::from(socket);
            if self.inquest.answer_by.is_some() || self.parent.is_some() && self.inquest.number > 0 {
                let _ = line.send(&self.inquest.number, &[]);
            }
            self.read_line(rank);
            self.inquest.lines.insert(rank, line);
        }
    }

    pub(super) fn read_line(&mut self, rank: usize) {
        while let Some(line) = self.inquest.lines.get(&rank) {
            match line.try_receive() {
                Ok(Some((evidence, _))) => self.weigh(rank, evidence),
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => break,
                Ok(None) | Err(_) => {
                    self.inquest.lines.remove(&rank);
                    self.weigh(rank, Evidence::Standstill(None));
                }
            }
        }
    }

    fn read_lines(&mut self) {
        Vec::from_iter(self.inquest.lines.keys().copied()).into_iter().for_each(|rank| self.read_line(rank));
    }

    /// The ranks here have ended.
    pub(super) fn close_inquest(&mut self) {
        self.read_lines();
        (self.inquest.listener, self.inquest.askers, self.inquest.answer_by) = (None, Vec::new(), None);
    }

    /// The lines that say what `--check` has found. Any finding fails the job.
    pub(super) fn report_findings(&mut self) -> String {
        let findings = std::mem::take(&mut self.inquest.findings);
        if findings.is_empty() {
            return String::new();
        }
        self.blemish(Failure { code: 1, rank: None, message: String::new() });
        format!("mpiexec: {}\n", diagnosis::report_findings(findings, self.members.len() as u32))
    }

    fn weigh(&mut self, rank: usize, evidence: Evidence) {
        match evidence {
            Evidence::Standstill(standstill) => {
                set(&mut self.inquest.ranks, rank, standstill);
                self.sum_up();
            }
            Evidence::Testimony { inquiry, site, testimony } if inquiry == self.inquest.number => {
                let account = Account { rank: rank as u32, scene: self.inquest.scene(site), testimony: *testimony };
                self.take_note(None, Note::Account(inquiry, Box::new(account)));
            }
            Evidence::Testimony { .. } => {}
            Evidence::Finding(finding) => {
                let sentence = finding.sentence(rank as u32, &mut self.inquest.symbols);
                self.take_note(None, Note::Finding(sentence));
            }
        }
    }

    /// `branch` is where it comes from, if from below.
    pub(super) fn take_note(&mut self, branch: Option<usize>, note: Note) {
        match note {
            Note::Standstill(standstill) => {
                branch.into_iter().for_each(|branch| set(&mut self.inquest.branches, branch, standstill));
                self.sum_up();
            }
            Note::Inquiry { number, for_status } => self.inquire(number, for_status),
            note if self.parent.is_some() => self.tell_parent(Message::Inquest(note)),
            Note::Account(number, account) if number == self.inquest.number => {
                self.inquest.accounts.insert(account.rank, *account);
                self.judge();
            }
            Note::Account(..) => {}
            Note::Finding(finding) => self.inquest.findings.push(finding),
            Note::Sighting(sighting) => _ = self.inquest.sightings.insert(sighting.rank, sighting),
        }
    }

    fn sum_up(&mut self) {
        let Inquest { ranks, branches, total, .. } = &mut self.inquest;
        let is_whole = ranks.len() == self.local_ranks.len() && branches.len() == self.branches.len();
        let sum = is_whole.then(|| ranks.values().chain(branches.values()).copied().sum());
        if std::mem::replace(total, sum) == sum {
            return;
        }
        self.tell_parent(Message::Inquest(Note::Standstill(sum)));
        if self.parent.is_none() && sum.is_some_and(|sum: Standstill| sum.balance == 0) {
            self.inquire(self.inquest.number + 1, false);
        }
    }

    fn inquire(&mut self, number: u32, for_status: bool) {
        let inquest = &mut self.inquest;
        (inquest.number, inquest.suspected) = (number, inquest.total.filter(|total| total.balance == 0));
        inquest.accounts.clear();
        inquest.lines.values().for_each(|line| _ = line.send(&number, &[]));
        self.tell_branches(|| Message::Inquest(Note::Inquiry { number, for_status }));
        if for_status {
            let started: HashMap<_, _> = self.running.iter().map(|(&pid, &rank)| (rank, pid)).collect();
            for rank in self.local_ranks.clone() {
                let sighting = self.sight(rank as usize, started.get(&(rank as usize)).copied());
                self.take_note(None, Note::Sighting(sighting));
            }
        }
    }

    fn sight(&self, rank: usize, started: Option<u32>) -> Sighting {
        let pid = self.members[rank].as_ref().and_then(|member| member.pid).or(started);
        let process = match pid.and_then(family::state) {
            _ if started.is_none() => Process::Ended,
            Some('T' | 't') => Process::Stopped,
            _ if !self.roster.has_joined(rank) => Process::BeforeInit,
            _ if !self.roster.owes_finalize(rank) => Process::Finalized,
            Some('S') => Process::Sleeping,
            Some('D') => Process::InDiskWait,
            _ => Process::Running,
        };
        Sighting { rank: rank as u32, pid, process }
    }

    fn judge(&mut self) {
        let (Inquest { accounts, suspected, .. }, size) = (&self.inquest, self.members.len());
        if accounts.len() < size {
            return;
        }
        let second: Option<Standstill> = accounts.values().map(|account| account.testimony.standstill).sum();
        if suspected.is_some() && second == *suspected && self.end.is_none() {
            let report = diagnosis::report_deadlock(accounts, size as u32);
            self.fail(Failure::of_launcher(diagnosis::DEADLOCK_CODE, report));
        }
        self.answer_status();
    }

    pub(super) fn accept_askers(&mut self) {
        let Some((listener, _)) = &self.inquest.listener else { return };
        let callers = std::iter::from_fn(|| listener.accept().ok()?);
        let askers = callers.filter(|link| link.peer().is_ok() && os::never_block(link).is_ok());
        self.inquest.askers.extend(askers);
        if self.inquest.answer_by.is_none() && !self.inquest.askers.is_empty() {
            self.inquest.answer_by = Some(Instant::now() + STATUS_WAIT);
            self.inquest.sightings.clear();
            self.inquire(self.inquest.number + 1, true);
        }
    }

    pub(super) fn answer_status_if_due(&mut self, now: Instant) {
        if self.inquest.answer_by.is_some_and(|time| time <= now) {
            // Looking up a place may have used up the time.
            self.read_lines();
            self.answer_status();
        }
    }

    fn answer_status(&mut self) {
        let (Inquest { listener, accounts, sightings, askers, answer_by, .. }, plan) =
            (&mut self.inquest, &self.charter.plan);
        let (Some((_, started)), Some(_)) = (listener, answer_by.take()) else { return };
        let hosts: Vec<_> = plan.layout.nodes().map(|node| &*plan.hosts[node as usize].name).collect();
        let report = diagnosis::report_status(&status::heading(plan, started.elapsed()), &hosts, accounts, sightings);
        askers.drain(..).for_each(|asker| _ = asker.send(&report, &[]));
    }
}

impl Inquest {
    /// Ranks are mostly at a few places, but a job that is often asked may show any number.
    const KEPT_SCENES: usize = 1024;

    fn scene(&mut self, site: Site) -> Scene {
        if self.scenes.len() == Self::KEPT_SCENES {
            self.scenes.clear();
        }
        self.scenes.entry(site).or_insert_with_key(|site| site.scene(&mut self.symbols)).clone()
    }
}

fn set(standstills: &mut HashMap<usize, Standstill>, who: usize, standstill: Option<Standstill>) {
    match standstill {
        Some(standstill) => standstills.insert(who, standstill),
        None => standstills.remove(&who),
    };
}
