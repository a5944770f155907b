//! A supervisor's life, from reading its orders to the last of the output.

use std::fs::File;
use std::io::Write;
use std::os::fd::AsFd;
use std::path::Path;

use anyhow::Context;
use dunlin_job::{protocol, settings};

use super::Supervisor;
use crate::hosts::Access;
use crate::os::signals::Signals;
use crate::os::spawn::{Setup, Spawner};
use crate::os::{self, family};
use crate::output::Output;
use crate::plan::Plan;
use crate::start::{self, Program};
use crate::tree::trunk::{Inbox, Trunk};
use crate::tree::{Charter, Message, Post, Travel};
use crate::{Failure, binding};

/// Supervises on the user's host.
pub fn run(plan: &Plan, signals: &Signals) -> Result<(), Failure> {
    let nodes = 0..plan.hosts.len() as u32;
    let here = nodes.clone().find(|&node| plan.hosts[node as usize].access == Access::Direct);
    let post = Post { here, below: nodes.filter(|&node| Some(node) != here).collect() };
    let charter = Charter {
        plan: plan.clone(),
        id: protocol::random_id().context("cannot choose the job's id")?,
        secret: protocol::random_bytes().context("cannot choose the job's secret")?,
        travel: (!post.below.is_empty()).then(|| Travel::from_here(plan)).transpose()?,
    };
    let inbox = Inbox::new().context("cannot set up the job")?;
    let mut supervisor = Supervisor::new(&charter, None, &inbox, signals).context("cannot set up the job")?;
    supervisor.offer_status();
    let Some(failure) = supervisor.live(&post) else { return Ok(()) };
    let node = failure.rank.filter(|_| charter.travel.is_some()).and_then(|rank| plan.layout.nodes().nth(rank));
    Err(failure.on(node.map(|node| &*plan.hosts[node as usize].name)))
}

/// Supervises on another host. Returns whether `parent` is still there.
pub fn run_as_agent(
    charter: &Charter,
    post: &Post,
    parent: &Trunk,
    inbox: &Inbox,
    signals: &Signals,
) -> Result<bool, Failure> {
    let mut supervisor = Supervisor::new(charter, Some(parent), inbox, signals).context("cannot set up the job")?;
    supervisor.agent_of = post.here.map(|node| &charter.plan.hosts[node as usize]);
    supervisor.live(post);
    Ok(supervisor.parent.is_some())
}

impl Supervisor<'_> {
    fn live(&mut self, post: &Post) -> Option<Failure> {
        let mut output = Output::new(self.charter.plan.label);
        let started = self.start(post, &mut output);
        family::leave_process_group();
        let forwarding = output.forward().context("cannot forward the ranks' output");
        let forwarding = forwarding.map_err(|error| self.fail(error.into()));
        match started {
            Ok(()) if forwarding.is_ok() && self.going => {
                self.watch().context("cannot watch the job").unwrap_or_else(|error| self.fail(error.into()));
            }
            Ok(()) => {}
            Err(failure) => self.fail(failure),
        }
        self.profiling.iter_mut().for_each(|profiling| profiling.recordings.close_all());
        family::kill(self.running.drain().map(|(pid, _)| pid));
        family::kill_descendants(&self.logins());
        self.release();
        // An interruption is passed up only now, so that it does not cut short the other hosts' grace.
        if let Some(fault) = self.fault.clone().filter(|_| self.interrupted) {
            self.tell_parent(Message::Fault(self.signed(fault)));
        }
        self.read_recordings(post);
        self.end_branches().context("cannot end the job").unwrap_or_else(|error| self.fail(error.into()));
        family::kill_descendants(&self.logins());
        let summary = self.deliver_profile();
        self.tell_parent(Message::Ended);

        self.signals.give_back(self.interrupted);
        let findings = self.report_findings();
        let mut failure = self.fault.clone().or(self.blemish.clone());
        // A spawned job's failure is a blemish, and a rank that has ended because of it leaves the code open.
        if let Some(failure) = failure.as_mut().filter(|failure| failure.code == 0) {
            failure.code = self.blemish.as_ref().map_or(1, |blemish| blemish.code);
        }
        let failure = match forwarding {
            Ok(forwarding) => forwarding.finish(failure),
            Err(()) => failure,
        };
        // A host may yet have been lost with output on the way.
        self.log_out();
        let _ = std::io::stderr().write_all((summary.unwrap_or_default() + &findings).as_bytes());
        failure.or(self.fault.take())
    }

    /// No rank starts until every host has found its programs.
    fn start(&mut self, post: &Post, output: &mut Output) -> Result<(), Failure> {
        let Charter { plan, travel, .. } = self.charter;
        let ranks = post.here.map(|node| plan.layout.ranks_on(node)).unwrap_or_default();
        let programs = self.prepare(&ranks)?;
        // Two streams and two links for each rank; on a network one more for a question, and some for each login.
        let network = travel.as_ref().map_or(0, |travel| ranks.len() + 8 * travel.fanout.min(post.below.len()));
        let recordings = if plan.profile.is_some() { ranks.len() } else { 0 };
        let limit = os::make_room_for_descriptors(4 * ranks.len() + network + recordings)
            .with_context(|| format!("cannot start {} ranks", ranks.len()))?;
        let threads = programs.iter().flatten().map(|program| program.threads).max().unwrap_or(1);
        self.placement = binding::place(plan.binding, ranks.len(), threads).context("cannot read the processors")?;
        (self.local_ranks, self.ranks_per_core) = (ranks.clone(), self.placement.ranks_per_core);

        let spawner = Spawner::new(limit, self.signals);
        self.gather(post, &spawner, output)?;
        if !self.going {
            return Ok(());
        }
        let nothing = File::open("/dev/null").context("cannot open /dev/null")?;
        for (index, rank) in ranks.into_iter().map(|rank| rank as usize).enumerate() {
            let [stdout, stderr] = output.connect(rank).with_context(|| format!("cannot start rank {rank}"))?;
            let setup = Setup {
                stdin: (rank > 0).then(|| nothing.as_fd()),
                stdout: stdout.as_fd(),
                stderr: stderr.as_fd(),
                variable: Some(format!("{}={rank}", settings::RANK)),
                processors: self.placement.shares.get(index).map(|share| &share.processors[..]),
                detached: false,
            };
            let Program { path, command, .. } = programs[self.appnums[rank]].as_ref().expect("it was prepared");
            self.running.insert(spawner.spawn(command, setup).map_err(|error| start::cannot_run(path, error))?, rank);
        }
        Ok(())
    }

    /// The programs that `ranks` run. The others need not exist on this host.
    fn prepare(&self, ranks: &[u32]) -> Result<Vec<Option<Program>>, Failure> {
        let Charter { plan, travel, .. } = self.charter;
        let away = travel.as_ref().zip(self.agent_of);
        let brought: Vec<_> = away.into_iter().flat_map(|(travel, host)| travel.variables_for(host)).collect();
        let lost = away.and_then(|(Travel { folder, .. }, _)| Some((folder, std::env::set_current_dir(folder).err()?)));
        let mut programs: Vec<_> = plan.apps.iter().map(|_| None).collect();
        for appnum in ranks.iter().map(|&rank| self.appnums[rank as usize]) {
            let app = &plan.apps[appnum];
            let needs_folder = app.folder.as_ref().is_none_or(|folder| Path::new(folder).is_relative());
            if let Some((folder, error)) = lost.as_ref().filter(|_| needs_folder) {
                let cause = format!("cannot use {} as the working folder: {error}; give -wdir", folder.display());
                return Err(Failure::of_launcher(1, cause));
            }
            if programs[appnum].is_none() {
                programs[appnum] = Some(Program::prepare(plan, app, &brought, self.name)?);
            }
        }
        Ok(programs)
    }
}
