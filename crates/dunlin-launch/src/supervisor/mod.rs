//! Starts the ranks, sleeps until something happens to one, and ends the job.

mod members;

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, RawFd};
use std::time::{Duration, Instant};

use anyhow::Context;
use dunlin_job::protocol::{self, Link, Listener};
use dunlin_job::settings;

use crate::Failure;
use crate::binding::{self, Placement};
use crate::os::family::{self, Ending, Reaped};
use crate::os::signals::{self, Notice, Signals};
use crate::os::spawn::{Setup, Spawner};
use crate::os::{self, Poller};
use crate::output::Output;
use crate::plan::Plan;
use crate::roster::{Roster, Verdict, blame};
use crate::start::{self, Program};
use members::{Member, Round};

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
/// Plus the connection's descriptor. A smaller token is a rank.
const CALLER: u64 = 1 << 32;

pub fn run(plan: &Plan, signals: &Signals) -> Result<(), Failure> {
    let job = protocol::random_id().context("cannot choose the job's id")?;
    let programs = plan.apps.iter().map(|app| Program::prepare(plan, app, job)).collect::<Result<Vec<_>, _>>()?;
    // Two streams and a link for each rank.
    let limit = os::make_room_for_descriptors(3 * plan.size())
        .with_context(|| format!("cannot start {} ranks", plan.size()))?;
    let threads = programs.iter().map(|program| program.threads).max().unwrap_or(1);
    let placement = binding::place(plan.binding, plan.size(), threads).context("cannot read the processors")?;
    let mut supervisor = Supervisor::new(plan, job, placement, signals).context("cannot set up the job")?;
    let mut output = Output::new(plan.label);

    let started = supervisor.start_ranks(&programs, Spawner::new(limit, signals), &mut output);
    family::leave_process_group();
    let forwarding = output.forward().context("cannot forward the ranks' output");
    match started {
        Ok(()) if forwarding.is_ok() => {
            supervisor.watch().context("cannot watch the job").unwrap_or_else(|error| supervisor.fail(error.into()));
        }
        Ok(()) => {}
        Err(failure) => supervisor.fail(failure),
    }
    family::kill(supervisor.running.keys().copied());
    family::kill_descendants();

    let failure = supervisor.fault.take().or(supervisor.blemish.take());
    let interrupted = supervisor.interrupted;
    drop(supervisor);
    signals.give_back(interrupted);
    forwarding?.finish(failure).map_or(Ok(()), Err)
}

struct Supervisor<'a> {
    plan: &'a Plan,
    job: u64,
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
    fn new(plan: &'a Plan, job: u64, placement: Placement, signals: &'a Signals) -> io::Result<Supervisor<'a>> {
        let (poller, listener) = (Poller::new()?, Listener::bind(job)?);
        poller.add(signals, SIGNALS)?;
        poller.add(&listener, LISTENER)?;
        Ok(Supervisor {
            plan,
            job,
            appnums: plan.appnums().collect(),
            placement,
            signals,
            poller,
            listener,
            callers: HashMap::new(),
            running: HashMap::new(),
            members: (0..plan.size()).map(|_| None).collect(),
            rounds: Vec::new(),
            roster: Roster::new(plan.size()),
            has_children: true,
            interrupted: false,
            fault: None,
            blemish: None,
            aborter: None,
            vanished: None,
            time_limit: plan.timeout.map(|timeout| Instant::now() + timeout),
            end: None,
        })
    }

    fn start_ranks(&mut self, programs: &[Program], spawner: Spawner, output: &mut Output) -> Result<(), Failure> {
        let nothing = File::open("/dev/null").context("cannot open /dev/null")?;
        for (rank, appnum) in self.plan.appnums().enumerate() {
            let [stdout, stderr] = output.connect(rank).with_context(|| format!("cannot start rank {rank}"))?;
            let setup = Setup {
                stdin: (rank > 0).then(|| nothing.as_fd()),
                stdout: stdout.as_fd(),
                stderr: stderr.as_fd(),
                variable: format!("{}={rank}", settings::RANK),
                processors: self.placement.shares.get(rank).map(|share| &share.processors[..]),
            };
            let Program { path, command, .. } = &programs[appnum];
            self.running.insert(spawner.spawn(command, setup).map_err(|error| start::cannot_run(path, error))?, rank);
        }
        Ok(())
    }

    fn watch(&mut self) -> io::Result<()> {
        while self.has_children {
            let deadline = self.end().into_iter().chain(self.time_limit).chain(self.vanished.map(|(_, at)| at)).min();
            for token in self.poller.wait(deadline)? {
                match token {
                    SIGNALS => self.take_signals()?,
                    LISTENER => self.accept()?,
                    CALLER.. => self.greet((token - CALLER) as RawFd)?,
                    rank => self.read_reports(rank as usize),
                }
            }
            let now = Instant::now();
            if let Some((rank, _)) = self.vanished.take_if(|(_, at)| *at <= now) {
                self.fail(blame(rank, 1, "its MPI program ended without calling MPI_Finalize"));
            }
            if self.time_limit.take_if(|at| *at <= now).is_some() && !self.running.is_empty() {
                let seconds = self.plan.timeout.unwrap_or_default().as_secs_f64();
                self.fail(Failure::of_launcher(TIMED_OUT, format_args!("the job timed out after {seconds} s")));
            }
            if self.end().is_some_and(|end| end <= now) {
                break;
            }
        }
        Ok(())
    }

    fn end(&self) -> Option<Instant> {
        let flushing = self.aborter.is_some_and(|rank| self.members[rank].is_some());
        self.end.map(|end| if flushing { end + ABORT_FLUSH } else { end })
    }

    fn fail(&mut self, failure: Failure) {
        self.fault.get_or_insert(failure);
        self.end.get_or_insert(Instant::now() + LAST_WORDS);
    }

    fn take_signals(&mut self) -> io::Result<()> {
        while let Some(notice) = self.signals.next()? {
            match notice {
                Notice::Child => self.reap(),
                Notice::FrontDied => {
                    self.fault = Some(Failure { code: 1, message: String::new() });
                    (self.end, self.aborter, self.interrupted) = (Some(Instant::now()), None, true);
                }
                Notice::Signal { number, ranks_have_it } => {
                    if !ranks_have_it {
                        self.forward(number);
                    }
                    if signals::asks_to_stop(number) {
                        self.interrupt(number);
                    }
                }
            }
        }
        Ok(())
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
            self.end = Some(Instant::now() + self.plan.grace);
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
        let Some(rank) = self.running.remove(&pid) else { return };
        self.read_reports(rank);
        self.vanished.take_if(|(vanished, _)| *vanished == rank);
        match self.roster.end(rank, ending) {
            Verdict::Fine => {}
            Verdict::Blemish(failure) => _ = self.blemish.get_or_insert(failure),
            Verdict::Fatal(failure) => self.fail(failure),
        }
        // A member that outlives its wrapper may still be handling a signal.
        if self.running.is_empty() && (!self.interrupted || self.members.iter().all(Option::is_none)) {
            let soon = Instant::now() + STRAGGLERS;
            self.end = Some(self.end.map_or(soon, |end| end.min(soon)));
        }
    }
}
