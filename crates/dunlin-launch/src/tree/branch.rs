//! A supervisor's hold on one of its agents.

use std::io::{self, BufRead, BufReader, ErrorKind, PipeReader};
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use anyhow::{Context, Result};

use super::trunk::{Ends, Inbox, Listening, Peer, Trunk};
use super::{Charter, Message, Post, Travel, frame, login};
use crate::hosts::Access;
use crate::os::spawn::{Command, Setup, Spawner};
use crate::os::{family, signals};
use crate::output::Output;
use crate::start;

/// How long a login that has closed its output gets to say why.
const COMPLAINT: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Stage {
    Calling,
    Greeted,
    Ready,
    /// Its ranks are gone, and its output may not be.
    Ended,
    Closed,
}

pub struct Branch {
    pub host: String,
    pub stage: Stage,
    /// The login's process, until it is reaped.
    pub pid: Option<u32>,
    /// Killing `srun` outright, above all while it starts, leaves its step in Slurm's queue.
    pub is_srun: bool,
    trunk: Option<Trunk>,
    complaint: Receiver<String>,
}

pub struct Planting<'a> {
    pub charter: &'a Charter,
    pub travel: &'a Travel,
    pub spawner: &'a Spawner,
    pub inbox: &'a Inbox,
}

impl Planting<'_> {
    /// Starts the login, and does not wait for it.
    pub fn start(&self, index: usize, post: &Post, output: &mut Output) -> Result<Branch> {
        let Planting { charter, travel, spawner, inbox } = self;
        let node = post.here.expect("an agent has a node");
        let host = &charter.plan.hosts[node as usize];
        let failed = || format!("cannot start on host {}", host.name);
        let (words, environment) = travel.login(host);
        let cannot_run = || format!("cannot run {}", words[0].display());
        let path =
            start::find(Path::new(&words[0]), None, &environment).with_context(cannot_run).with_context(failed)?;
        (|| -> io::Result<Branch> {
            let command = Command::new(&path, &words[0], &words[1..], &environment, None)?;
            let ((stdin, to), (from, stdout), (errors, stderr)) = (io::pipe()?, io::pipe()?, io::pipe()?);
            let (stdin, stdout, stderr) = (Some(stdin.as_fd()), stdout.as_fd(), stderr.as_fd());
            let setup = Setup { stdin, stdout, stderr, variable: None, processors: None, detached: true };
            let pid = spawner.spawn(&command, setup)?;
            // Slurm may queue a step, and reports its own failures.
            let is_srun = host.access == Access::Slurm;
            let first_patience = (!is_srun).then_some(2 * travel.host_timeout);
            let input = (node == 0).then(|| io::stdin().as_fd().try_clone_to_owned()).transpose()?;
            let ends = Ends {
                peer: Peer::Branch(index),
                input: Listening::new(from.into(), first_patience),
                output: OwnedFd::from(to),
                opening: frame::encode(&(charter, post))?,
                patience: travel.host_timeout,
                sources: input.map(|input| (0, input)).into_iter().collect(),
                sinks: (1..).zip(output.connect_host(node == 0)?).collect(),
            };
            let (trunk, complaint) = (Some(Trunk::open(ends, inbox)?), last_lines(errors)?);
            Ok(Branch { host: host.name.clone(), stage: Stage::Calling, pid: Some(pid), is_srun, trunk, complaint })
        })()
        .with_context(failed)
    }
}

impl Branch {
    pub fn send(&self, message: Message) {
        if let Some(trunk) = &self.trunk {
            trunk.send(message);
        }
    }

    /// Hangs up, and ends the login.
    pub fn cut(&mut self) {
        self.trunk = None;
        match self.is_srun {
            true => self.pid.into_iter().for_each(signals::terminate),
            false => _ = family::kill(self.pid.take().into_iter()),
        }
    }

    /// Says that the connection has ended, and why.
    pub fn explain(&self, cause: &io::Error, launcher: &Path) -> String {
        let calling = self.stage == Stage::Calling;
        let what = if calling { "cannot start on host" } else { "lost host" };
        let complaint = match cause.kind() {
            ErrorKind::UnexpectedEof => self.complaint.recv_timeout(COMPLAINT).ok().filter(|text| !text.is_empty()),
            _ => Some(cause.to_string()),
        };
        let complaint = complaint.unwrap_or("the connection closed".into());
        match login::advice(&complaint, launcher).filter(|_| calling) {
            Some(advice) => format!("{what} {}: {}; {advice}", self.host, complaint.trim_end_matches('.')),
            None => format!("{what} {}: {complaint}", self.host),
        }
    }
}

/// Reads a login's standard error to its end. Banners and warnings matter only if it fails.
fn last_lines(errors: PipeReader) -> io::Result<Receiver<String>> {
    let (sender, receiver) = mpsc::channel();
    std::thread::Builder::new().spawn(move || {
        let mut lines = Vec::new();
        for line in BufReader::new(errors).split(b'\n').map_while(Result::ok) {
            lines.extend(Some(String::from_utf8_lossy(&line).trim().to_owned()).filter(|line| !line.is_empty()));
            lines.drain(..lines.len().saturating_sub(3));
        }
        sender.send(lines.join("; "))
    })?;
    Ok(receiver)
}
