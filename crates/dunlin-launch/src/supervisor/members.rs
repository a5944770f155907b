//! Lets processes into the job, and hears their reports.

use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd, RawFd};
use std::time::Instant;

use dunlin_job::protocol::{self, Description, Hello, Link, Question, Reply, Report};

use super::{Asker, CALLER, LAST_WORDS, Supervisor};
use crate::directory::Key;
use crate::os::family;
use crate::roster::blame;

/// The living process that joined as a rank.
pub struct Member {
    pub pid: Option<u32>,
    /// Dropping this kills the process.
    reports: Link,
    /// Links of its earlier joins, which must stay open as long.
    earlier: Vec<Link>,
}

/// What one program of each rank shares with the others'.
pub struct Round {
    /// Let go once every rank has it, so that it ends with them.
    memory: Option<OwnedFd>,
    absent: usize,
}

impl Round {
    pub fn release(&mut self) {
        self.memory = None;
    }
}

impl Supervisor<'_> {
    pub(super) fn accept(&mut self) -> io::Result<()> {
        while let Some(link) = self.listener.accept()? {
            if link.peer().is_ok() {
                let descriptor = link.as_fd().as_raw_fd();
                self.poller.add(&link, CALLER + descriptor as u64)?;
                self.callers.insert(descriptor, link);
                self.greet(descriptor)?;
            }
        }
        Ok(())
    }

    pub(super) fn greet(&mut self, caller: RawFd) -> io::Result<()> {
        let Some(received) = self.callers.get(&caller).map(Link::try_receive::<Hello>) else { return Ok(()) };
        if received.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock) {
            return Ok(());
        }
        let (Some(link), Ok(Some((hello, _)))) = (self.callers.remove(&caller), received) else { return Ok(()) };
        let pid = link.peer()?;
        match self.objection(&hello, pid) {
            // A caller that cannot be answered has died, which its rank's end will show.
            Some(reply) => _ = link.send(&reply, &[]),
            None => self.welcome(link, hello.rank as usize, pid)?,
        }
        Ok(())
    }

    fn objection(&mut self, hello: &Hello, pid: Option<u32>) -> Option<Reply> {
        let (rank, size, ours) = (hello.rank as usize, self.members.len(), protocol::VERSION);
        let refuse = |reason| Some(Reply::Refused(reason));
        if hello.version != ours {
            return refuse(format!("the program uses Dunlin {}, but mpiexec is Dunlin {ours}", hello.version));
        }
        if rank >= size {
            return refuse(format!("it claims rank {rank}, but the job has ranks 0 to {}", size - 1));
        }
        if self.local_ranks.binary_search(&hello.rank).is_err() {
            return refuse(format!("it claims rank {rank}, which is on another host"));
        }
        self.read_reports(rank);
        let unfinished = self.roster.owes_finalize(rank);
        match self.members[rank].as_ref().map(|member| member.pid) {
            Some(holder) if holder == pid && !unfinished => None,
            Some(holder) if holder.zip(pid).is_some_and(|(holder, pid)| family::descends_from(pid, holder)) => {
                Some(Reply::Alone)
            }
            Some(_) => refuse(format!("rank {rank} is taken by an MPI program that is still running")),
            None if unfinished => refuse(format!("the last program of rank {rank} did not call MPI_Finalize")),
            None => None,
        }
    }

    fn welcome(&mut self, caller: Link, rank: usize, pid: Option<u32>) -> io::Result<()> {
        let number = match self.roster.join(rank) {
            Ok(round) => round,
            Err(failure) => {
                self.fail(failure);
                // Left unanswered, the caller waits in silence for the job's end.
                self.poller.remove(&caller)?;
                self.callers.insert(caller.as_fd().as_raw_fd(), caller);
                return Ok(());
            }
        };
        if number == self.rounds.len() {
            self.rounds.push(Round { memory: Some(protocol::shared_memory()?), absent: self.local_ranks.len() });
        }
        // Ranks must agree on each other's caches, and one host knows only its own.
        let shares = self.placement.shares.iter().filter(|_| self.charter.plan.hosts.len() == 1);
        let description = Description {
            id: self.charter.id.wrapping_add(number as u64),
            secret: self.charter.secret,
            layout: self.charter.plan.layout.clone(),
            local_ranks_per_core: self.placement.ranks_per_core,
            appnum: self.appnums[rank] as u32,
            ranks_per_core: self.ranks_per_core,
            caches: shares.map(|share| share.cache).collect(),
            profiled: self.profiling.is_some(),
            figures: self.charter.plan.figures.clone(),
            universe: self.charter.plan.kin.universe,
            parent: self.charter.plan.kin.parent.clone().filter(|_| number == 0),
        };
        let (reports, theirs) = Link::pair()?;
        let round = &mut self.rounds[number];
        let memory = round.memory.as_ref().expect("a rank joins a round once");
        let _ = caller.send(&Reply::Welcome(description), &[memory.as_fd(), theirs.as_fd()]);
        round.absent -= 1;
        round.memory.take_if(|_| round.absent == 0);

        self.poller.add(&reports, rank as u64)?;
        let mut earlier = Vec::new();
        if let Some(member) = self.members[rank].take() {
            self.poller.remove(&member.reports)?;
            earlier = member.earlier;
            earlier.push(member.reports);
        }
        self.members[rank] = Some(Member { pid, reports, earlier });
        Ok(())
    }

    fn key(&self, asker: usize, rank: u32) -> Key {
        Key { round: self.roster.round_of(asker), rank }
    }

    pub(super) fn read_reports(&mut self, rank: usize) {
        while let Some(member) = &self.members[rank] {
            match member.reports.try_receive() {
                Ok(Some((Report::Finalize, _))) => self.roster.finalize(rank),
                Ok(Some((Report::Line, sockets))) => sockets.into_iter().for_each(|it| self.take_line(rank, it)),
                Ok(Some((Report::Resume, _))) => self.roster.resume(rank),
                Ok(Some((Report::Spawned, links))) => links.into_iter().for_each(|link| self.adopt(link.into())),
                Ok(Some((Report::Address(card), _))) => self.publish(self.key(rank, rank as u32), card),
                Ok(Some((Report::Ask(question), mut descriptors))) => {
                    let Some(link) = descriptors.pop().map(Link::from) else { continue };
                    match question {
                        Question::Address { rank: wanted } => self.look_up(self.key(rank, wanted), Asker::Rank(link)),
                        Question::Recording => self.hand_out_recording(rank, &link),
                        Question::Slots => _ = link.send(&self.charter.plan.kin.slots, &[]),
                        Question::Host { node } => {
                            self.charter.plan.hosts.get(node as usize).map(|host| link.send(&host.name, &[]));
                        }
                    }
                }
                Ok(Some((Report::Abort { code, message }, _))) => {
                    if self.fault.is_none() {
                        self.aborter = Some(rank);
                    }
                    self.fail(blame(rank, code, message));
                }
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => return,
                Ok(None) | Err(_) => {
                    // A process that was started from here brings its own exit status. A wrapper may not.
                    let wrapped = !member.pid.is_some_and(|pid| self.running.contains_key(&pid));
                    if wrapped && self.roster.owes_finalize(rank) {
                        self.vanished.get_or_insert((rank, Instant::now() + LAST_WORDS));
                    }
                    self.members[rank] = None;
                    self.profiling.iter_mut().for_each(|profiling| profiling.recordings.close(rank));
                }
            }
        }
    }
}
