//! Starts the ranks, sleeps until something happens to one, and ends the job.

mod inquest;
mod kin;
mod life;
mod members;
mod profile;
mod tree;

use std::collections::HashMap;
use std::io;
use std::os::fd::RawFd;
use std::time::{Duration, Instant};

use dunlin_job::protocol::{self, Link, Listener};

use crate::binding::Placement;
use crate::directory::Directory;
use crate::hosts::Host;
use crate::os::Poller;
use crate::os::family::{self, Ending, Reaped};
use crate::os::signals::{self, Notice, Signals};
use crate::roster::{Roster, Rounds, Verdict, blame};
use crate::tree::branch::{Branch, Stage};
use crate::tree::trunk::{Inbox, Trunk};
use crate::tree::{Charter, Message};
use crate::{Failure, spawned};
use inquest::Inquest;
pub use inquest::Note;
pub use life::{run, run_as_agent};
use members::{Member, Round};
use profile::Profiling;
use tree::Asker;

/// How long the other ranks run on after a fault. Often all fail at once and only one says why.
const LAST_WORDS: Duration = Duration::from_millis(25);
/// How long an aborting rank has to flush its files.
const ABORT_FLUSH: Duration = Duration::from_secs(1);
/// How long the ranks' children, such as a `tee`, may outlast them.
const STRAGGLERS: Duration = Duration::from_millis(200);
/// The exit code of a job that ran out of time, as timeout(1) has it.
const TIMED_OUT: u8 = 124;

const SIGNALS: u64 = u64::MAX;
const LISTENER: u64 = u64::MAX - 1;
const INBOX: u64 = u64::MAX - 2;
const STATUS: u64 = u64::MAX - 3;
const ORIGIN: u64 = u64::MAX - 16;
/// Plus the link's descriptor.
const OFFSPRING: u64 = 1 << 48;
/// Plus the rank.
const LINE: u64 = 1 << 40;
/// Plus the connection's descriptor. A smaller token is a rank.
const CALLER: u64 = 1 << 32;

struct Supervisor<'a> {
    charter: &'a Charter,
    /// The host that this is the agent of.
    agent_of: Option<&'a Host>,
    /// `None` on the user's host, and once the parent is lost.
    parent: Option<&'a Trunk>,
    branches: Vec<Branch>,
    inbox: &'a Inbox,
    directory: Directory<Asker>,
    /// Whether every host is ready, so that ranks may start.
    going: bool,
    /// On the most crowded host that has been heard of.
    ranks_per_core: u32,
    rounds_told: Rounds,
    /// The name of this host's socket.
    name: u64,
    local_ranks: Vec<u32>,
    appnums: Vec<usize>,
    placement: Placement,
    signals: &'a Signals,
    poller: Poller,
    listener: Listener,
    /// Connections that have had no answer.
    callers: HashMap<RawFd, Link>,
    /// The rank of each process that was started and has not ended.
    running: HashMap<u32, usize>,
    members: Vec<Option<Member>>,
    rounds: Vec<Round>,
    roster: Roster,
    inquest: Inquest,
    profiling: Option<Profiling>,
    offspring: HashMap<RawFd, kin::Offspring>,
    has_children: bool,
    interrupted: bool,
    /// The first reason to end the job.
    fault: Option<Failure>,
    blemish: Option<Failure>,
    /// The rank whose abort is the fault.
    aborter: Option<usize>,
    /// A rank whose member vanished beneath a wrapper, and until when the wrapper's exit code is awaited.
    vanished: Option<(usize, Instant)>,
    time_limit: Option<Instant>,
    /// When to kill whatever is left.
    end: Option<Instant>,
}

impl<'a> Supervisor<'a> {
    fn new(
        charter: &'a Charter,
        parent: Option<&'a Trunk>,
        inbox: &'a Inbox,
        signals: &'a Signals,
    ) -> io::Result<Supervisor<'a>> {
        let (plan, name) = (&charter.plan, protocol::random_id()?);
        let (poller, listener) = (Poller::new()?, Listener::bind(name)?);
        poller.add(signals, SIGNALS)?;
        poller.add(&listener, LISTENER)?;
        poller.add(inbox, INBOX)?;
        spawned::origin().map(|origin| poller.add(&origin.link, ORIGIN)).transpose()?;
        Ok(Supervisor {
            charter,
            agent_of: None,
            parent,
            branches: Vec::new(),
            inbox,
            directory: Directory::default(),
            going: false,
            ranks_per_core: 1,
            rounds_told: Rounds::default(),
            name,
            local_ranks: Vec::new(),
            appnums: plan.appnums().collect(),
            placement: Placement::default(),
            signals,
            poller,
            listener,
            callers: HashMap::new(),
            running: HashMap::new(),
            members: (0..plan.size()).map(|_| None).collect(),
            rounds: Vec::new(),
            roster: Roster::new(plan.size()),
            inquest: Inquest::default(),
            profiling: plan.profile.as_ref().map(|_| Profiling::new(plan.size())),
            offspring: HashMap::new(),
            has_children: true,
            interrupted: false,
            fault: None,
            blemish: None,
            aborter: None,
            vanished: None,
            time_limit: plan.timeout.filter(|_| parent.is_none()).map(|timeout| Instant::now() + timeout),
            end: None,
        })
    }

    fn watch(&mut self) -> io::Result<()> {
        while self.end().is_none_or(|end| Instant::now() < end) && (!self.ranks_are_gone() || self.has_stragglers()) {
            self.turn(None)?;
        }
        Ok(())
    }

    /// Sleeps until something happens or `wake`, and deals with it.
    fn turn(&mut self, wake: Option<Instant>) -> io::Result<()> {
        let deadlines = [wake, self.end(), self.time_limit, self.vanished.map(|(_, at)| at), self.inquest.answer_by];
        for token in self.poller.wait(deadlines.into_iter().flatten().min())? {
            match token {
                SIGNALS => self.take_signals()?,
                LISTENER => self.accept()?,
                INBOX => self.read_inbox(),
                STATUS => self.accept_askers(),
                ORIGIN => self.hear_origin(),
                OFFSPRING.. => self.hear_offspring((token - OFFSPRING) as RawFd),
                LINE.. => self.read_line((token - LINE) as usize),
                CALLER.. => self.greet((token - CALLER) as RawFd)?,
                rank => self.read_reports(rank as usize),
            }
        }
        self.tell_rounds();
        let now = Instant::now();
        self.answer_status_if_due(now);
        if let Some((rank, _)) = self.vanished.take_if(|(_, at)| *at <= now) {
            self.fail(blame(rank, 1, "its MPI program ended without calling MPI_Finalize"));
        }
        if self.time_limit.take_if(|at| *at <= now).is_some() && !self.ranks_are_gone() {
            let seconds = self.charter.plan.timeout.unwrap_or_default().as_secs_f64();
            self.fail(Failure::of_launcher(TIMED_OUT, format_args!("the job timed out after {seconds} s")));
        }
        Ok(())
    }

    fn ranks_are_gone(&self) -> bool {
        self.running.is_empty() && self.offspring.is_empty() && self.branches_are(Stage::Ended)
    }

    fn has_stragglers(&self) -> bool {
        if self.branches.is_empty() { self.has_children } else { family::children(&self.logins()).next().is_some() }
    }

    /// Lets go of what the ranks needed, since the output may take long.
    fn release(&mut self) {
        self.placement = Placement::default();
        self.close_inquest();
        self.members.fill_with(|| None);
        self.rounds.iter_mut().for_each(Round::release);
        self.callers.clear();
        let _ = self.poller.remove(&self.listener);
    }

    fn end(&self) -> Option<Instant> {
        let flushing = self.aborter.is_some_and(|rank| self.members[rank].is_some())
            || self.offspring.values().any(|offspring| offspring.has_failed);
        self.end.map(|end| if flushing { end + ABORT_FLUSH } else { end })
    }

    fn fail(&mut self, failure: Failure) {
        self.pass_on_fault(self.signed(failure));
    }

    /// Adds an agent's host to a failure of its own. A rank's host is added at the top.
    fn signed(&self, failure: Failure) -> Failure {
        let host = self.agent_of.filter(|_| failure.rank.is_none()).map(|host| &*host.name);
        failure.on(host)
    }

    fn pass_on_fault(&mut self, failure: Failure) {
        if self.fault.is_none() {
            self.tell_parent(Message::Fault(failure.clone()));
            spawned::origin().inspect(|origin| origin.tell(&failure));
            self.fault = Some(failure);
        }
        if self.end.is_none() {
            self.end_by(Instant::now() + LAST_WORDS);
        }
    }

    fn blemish(&mut self, failure: Failure) {
        if self.blemish.is_none() {
            self.tell_parent(Message::Blemish(failure.clone()));
            self.blemish = Some(failure);
        }
    }

    /// Ends the job here and below.
    fn end_by(&mut self, time: Instant) {
        self.end = Some(self.end.map_or(time, |end| end.min(time)));
        self.tell_branches(|| Message::End);
    }

    fn take_signals(&mut self) -> io::Result<()> {
        while let Some(notice) = self.signals.next()? {
            match notice {
                Notice::Child => self.reap(),
                Notice::FrontDied => {
                    let killed = Failure::of_launcher(1, "it was killed");
                    // On the user's host the shell says so.
                    self.fault = Some(if self.agent_of.is_some() {
                        killed
                    } else {
                        Failure { message: String::new(), ..killed }
                    });
                    (self.end, self.aborter, self.interrupted) = (Some(Instant::now()), None, true);
                }
                Notice::Signal { number, ranks_have_it } => self.take_signal(number, ranks_have_it),
            }
        }
        Ok(())
    }

    fn take_signal(&mut self, signal: i32, local_ranks_have_it: bool) {
        self.tell_branches(|| Message::Signal(signal));
        if !local_ranks_have_it {
            self.forward(signal);
            self.signal_offspring(signal);
        }
        if signals::asks_to_stop(signal) {
            self.interrupt(signal);
        }
    }

    /// A wrapper script would die of a signal that is meant for its program, so a member gets it instead.
    fn forward(&self, signal: i32) {
        for (&started, &rank) in &self.running {
            signals::send(self.members[rank].as_ref().and_then(|member| member.pid).unwrap_or(started), signal);
        }
    }

    fn interrupt(&mut self, signal: i32) {
        let code = Ending::Killed { signal, dumped: false }.code();
        // A terminal's signal may kill a rank before it reaches the supervisor.
        if !self.interrupted && self.fault.as_ref().is_none_or(|fault| fault.code == code) {
            self.fault = Some(Failure::of_launcher(code, format_args!("{} ended the job", signals::name(signal))));
            self.end = Some(Instant::now() + self.charter.plan.grace);
        }
        self.interrupted = true;
    }

    fn reap(&mut self) {
        loop {
            match family::reap() {
                Reaped::Child(pid, ending) => self.child_ended(pid, ending),
                Reaped::NoneEnded => return,
                Reaped::NoChildren => return self.has_children = false,
            }
        }
    }

    fn child_ended(&mut self, pid: u32, ending: Ending) {
        self.branches.iter_mut().for_each(|branch| _ = branch.pid.take_if(|login| *login == pid));
        let Some(rank) = self.running.remove(&pid) else { return };
        self.read_reports(rank);
        self.vanished.take_if(|(vanished, _)| *vanished == rank);
        match self.roster.end(rank, ending) {
            Verdict::Fine => {}
            Verdict::Blemish(failure) => self.blemish(failure),
            Verdict::Fatal(failure) => self.fail(failure),
        }
        self.settle();
    }

    /// Once the last rank has ended, gives the ranks' children a little longer.
    fn settle(&mut self) {
        // A member that outlives its wrapper may still be handling a signal.
        if self.ranks_are_gone() && (!self.interrupted || self.members.iter().all(Option::is_none)) {
            let soon = Instant::now() + STRAGGLERS;
            self.end = Some(self.end.map_or(soon, |end| end.min(soon)));
        }
    }
}
