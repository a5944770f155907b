//! Gathers the accounts of a profiled job up the tree. Each supervisor converts their times to its parent's clock.

use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Context;
use dunlin_job::protocol::Link;
use dunlin_trace::account::{Account, Profile};

use super::Supervisor;
use crate::Failure;
use crate::plan::App;
use crate::profile::{Comparison, Recordings, to_parent, write_report};
use crate::tree::{Message, Post};

/// How often an agent asks its parent the time. The quickest answer counts.
const QUESTIONS: usize = 16;
/// How long it goes on asking once it has an answer.
const ASKING: Duration = Duration::from_millis(250);
/// How long it waits for a first answer.
const PATIENCE: Duration = Duration::from_secs(2);

pub struct Profiling {
    pub recordings: Recordings,
    pub accounts: Vec<Account>,
    /// When the open question about the time was asked.
    asked: Option<u64>,
    best: Option<Comparison>,
    before_job: Option<Comparison>,
}

impl Profiling {
    pub fn new(ranks: usize) -> Profiling {
        let recordings = Recordings::new(ranks);
        Profiling { recordings, accounts: Vec::new(), asked: None, best: None, before_job: None }
    }

    fn ask(&mut self) -> Message {
        self.asked = Some(self.recordings.stopwatch.now());
        Message::WhatTime
    }

    pub fn answer(&self) -> Message {
        Message::Time(self.recordings.stopwatch.now())
    }

    pub fn hear_time(&mut self, parents: u64) {
        let comparison = self.asked.take().map(|at| Comparison::new(at, parents, self.recordings.stopwatch.now()));
        self.best = self.best.into_iter().chain(comparison).min_by_key(|comparison| comparison.error);
    }
}

impl Supervisor<'_> {
    fn compare_clocks(&mut self) -> io::Result<Option<Comparison>> {
        let (start, mut questions) = (Instant::now(), 0);
        while let (Some(profiling), Some(parent)) = (&mut self.profiling, self.parent) {
            let deadline = start + if profiling.best.is_some() { ASKING } else { PATIENCE };
            if deadline <= Instant::now() || (profiling.asked.is_none() && questions == QUESTIONS) {
                break;
            }
            if profiling.asked.is_none() {
                parent.send(profiling.ask());
                questions += 1;
            }
            self.turn(Some(deadline))?;
        }
        Ok(self.profiling.as_mut().and_then(|profiling| profiling.best.take()))
    }

    pub(super) fn compare_clocks_before_job(&mut self) -> io::Result<()> {
        let comparison = self.compare_clocks()?;
        self.profiling.iter_mut().for_each(|profiling| profiling.before_job = comparison);
        Ok(())
    }

    pub(super) fn hand_out_recording(&mut self, rank: usize, link: &Link) {
        let Some(profiling) = &mut self.profiling else { return };
        match profiling.recordings.open(rank).context("cannot make room for a rank's profile") {
            // The answer has a byte, since an empty one would read as the link's end.
            Ok(file) => _ = link.send(&true, &[file]),
            Err(error) => self.fail(error.into()),
        }
    }

    /// Reads this host's recordings, once its ranks have gone.
    pub(super) fn read_recordings(&mut self, post: &Post) {
        let (Some(profiling), Some(node)) = (&mut self.profiling, post.here) else { return };
        match profiling.recordings.read(node).context("cannot read the ranks' profiles") {
            Ok(accounts) => profiling.accounts.extend(accounts),
            Err(error) => self.blemish(self.signed(error.into())),
        }
    }

    /// Passes the accounts up, or at the top writes the report and returns its summary.
    pub(super) fn deliver_profile(&mut self) -> Option<String> {
        self.profiling.as_ref().filter(|_| self.going)?;
        if self.agent_of.is_none() {
            return self.write_report().map_err(|error| self.complain(error)).ok()?;
        }
        self.end = None;
        let after_job = self.compare_clocks().ok().flatten();
        let Profiling { accounts, before_job, .. } = self.profiling.take()?;
        let (conversion, error) = to_parent(before_job.or(after_job)?, after_job.or(before_job)?);
        for mut account in accounts {
            account.convert(conversion);
            account.clock_error += error;
            self.tell_parent(Message::Account(Box::new(account)));
        }
        None
    }

    /// The job's own failure stays the one that sets the exit code.
    fn complain(&mut self, error: anyhow::Error) {
        let complaint = Failure::from(error);
        match self.fault.as_mut().or(self.blemish.as_mut()) {
            Some(failure) => failure.message = format!("{}\n{}", failure.message, complaint.message).trim().into(),
            None => self.blemish(complaint),
        }
    }

    fn write_report(&mut self) -> anyhow::Result<Option<String>> {
        let plan = &self.charter.plan;
        let (Some(profiling), Some(path)) = (self.profiling.take(), &plan.profile) else { return Ok(None) };
        let failure = self.fault.as_ref().or(self.blemish.as_ref()).map(|failure| match &*failure.message {
            "" => format!("the job ended with code {}", failure.code),
            message => message.into(),
        });
        let profile = Profile {
            command: plan.apps.iter().map(command).collect::<Vec<_>>().join(" : "),
            hosts: plan.hosts.iter().map(|host| host.name.clone()).collect(),
            ranks: plan.size(),
            ranks_per_core: self.ranks_per_core,
            failure,
            accounts: profiling.accounts,
        };
        Ok(Some(write_report(profile, Path::new(path))?))
    }
}

fn command(app: &App) -> String {
    let words = app.program.file_name().into_iter().chain(app.arguments.iter().map(|word| &**word));
    words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ")
}
