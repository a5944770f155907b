//! What a supervisor does for the other hosts: its parent, and the agents of its branches.

use std::io;
use std::time::{Duration, Instant};

use dunlin_job::protocol::Link;

use super::{LAST_WORDS, Supervisor};
use crate::Failure;
use crate::directory::{Key, Lookup};
use crate::os::family;
use crate::os::signals;
use crate::os::spawn::Spawner;
use crate::output::Output;
use crate::tree::branch::{Branch, Planting, Stage};
use crate::tree::trunk::{Event, Peer};
use crate::tree::{Message, Post};

/// How long to wait at the end for an `srun` that is starting, or after an interruption for any host. A host that
/// misses the end notices by its own timeout.
const HURRIED: Duration = Duration::from_secs(3);
/// How long logins get to close by themselves.
const LOGOUT: Duration = Duration::from_secs(1);

/// Who waits for a rank's address.
pub enum Asker {
    Rank(Link),
    Branch(usize),
}

impl Supervisor<'_> {
    /// Starts the agents below, and waits until the ranks may start everywhere or the job has failed.
    pub(super) fn gather(&mut self, post: &Post, spawner: &Spawner, output: &mut Output) -> anyhow::Result<()> {
        if let Some(travel) = &self.charter.travel {
            let planting = Planting { charter: self.charter, travel, spawner, inbox: self.inbox };
            for (index, post) in post.branches(travel.fanout).enumerate() {
                self.branches.push(planting.start(index, &post, output)?);
            }
        }
        while self.end.is_none() && !self.branches_are(Stage::Ready) {
            self.turn(None)?;
        }
        self.compare_clocks_before_job()?;
        match self.parent {
            _ if self.end.is_some() => {}
            Some(parent) => parent.send(Message::Ready { ranks_per_core: self.ranks_per_core }),
            None => self.go(self.ranks_per_core),
        }
        while self.end.is_none() && !self.going {
            self.turn(None)?;
        }
        Ok(())
    }

    fn go(&mut self, ranks_per_core: u32) {
        (self.going, self.ranks_per_core) = (true, ranks_per_core);
        self.tell_branches(|| Message::Go { ranks_per_core });
    }

    pub(super) fn branches_are(&self, stage: Stage) -> bool {
        self.branches.iter().all(|branch| branch.stage >= stage)
    }

    pub(super) fn logins(&self) -> Vec<u32> {
        self.branches.iter().filter_map(|branch| branch.pid).collect()
    }

    pub(super) fn tell_branches(&self, message: impl Fn() -> Message) {
        self.branches.iter().for_each(|branch| branch.send(message()));
    }

    pub(super) fn tell_parent(&self, message: Message) {
        if let Some(parent) = self.parent {
            parent.send(message);
        }
    }

    /// Passes up what the roster has learned, so that the top one can tell when a rank misses a round.
    pub(super) fn tell_rounds(&mut self) {
        let rounds = self.roster.rounds();
        if self.parent.is_some() && std::mem::replace(&mut self.rounds_told, rounds) != rounds {
            self.tell_parent(Message::Rounds(rounds));
        }
    }

    pub(super) fn read_inbox(&mut self) {
        for (peer, event) in self.inbox.take() {
            match (peer, event) {
                (Peer::Parent, Event::Message(message)) => self.obey(message),
                (Peer::Parent, Event::Closed { .. }) => {
                    self.parent = None;
                    self.end_by(Instant::now());
                }
                (Peer::Parent, Event::Greeted) => {}
                (Peer::Branch(index), Event::Greeted) => self.advance(index, Stage::Greeted),
                (Peer::Branch(index), Event::Message(message)) => self.hear(index, message),
                (Peer::Branch(index), Event::Closed { cause, whole }) => self.lose(index, &cause, whole),
            }
        }
    }

    fn obey(&mut self, message: Message) {
        match message {
            Message::Go { ranks_per_core } => self.go(ranks_per_core),
            Message::Signal(number) => self.take_signal(signals::without_terminal(number), false),
            Message::End => self.end_by(Instant::now() + LAST_WORDS),
            Message::Card(key, card) => self.learn(key, &card),
            Message::Inquest(note) => self.take_note(None, note),
            Message::Time(time) => self.profiling.iter_mut().for_each(|profiling| profiling.hear_time(time)),
            _ => {}
        }
    }

    fn hear(&mut self, index: usize, message: Message) {
        match message {
            Message::Ready { ranks_per_core } => {
                self.ranks_per_core = self.ranks_per_core.max(ranks_per_core);
                self.advance(index, Stage::Ready);
            }
            Message::Ended => self.advance(index, Stage::Ended),
            Message::Fault(failure) => self.pass_on_fault(failure),
            Message::Blemish(failure) => self.blemish(failure),
            Message::Rounds(rounds) => self.roster.hear(rounds).unwrap_or_else(|failure| self.fail(failure)),
            Message::Card(key, card) => self.publish(key, card),
            Message::Inquest(note) => self.take_note(Some(index), note),
            Message::Want(key) => self.look_up(key, Asker::Branch(index)),
            Message::WhatTime => self.profiling.iter().for_each(|it| self.branches[index].send(it.answer())),
            Message::Account(account) => _ = self.profiling.as_mut().map(|it| it.accounts.push(*account)),
            _ => {}
        }
    }

    fn advance(&mut self, index: usize, stage: Stage) {
        if self.branches[index].stage < stage {
            self.branches[index].stage = stage;
            self.settle();
        }
    }

    fn lose(&mut self, index: usize, cause: &io::Error, whole: bool) {
        let branch = &self.branches[index];
        let expected = branch.stage == Stage::Closed || branch.stage == Stage::Ended && whole;
        if let Some(travel) = self.charter.travel.as_ref().filter(|_| !expected && self.fault.is_none()) {
            self.fail(Failure::of_launcher(1, branch.explain(cause, &travel.launcher)));
        }
        match expected {
            true => self.advance(index, Stage::Closed),
            false => self.cut(index),
        }
    }

    fn cut(&mut self, index: usize) {
        self.branches[index].cut();
        self.advance(index, Stage::Closed);
    }

    /// Waits until the hosts below have killed their processes, or are lost.
    pub(super) fn end_branches(&mut self) -> io::Result<()> {
        self.tell_branches(|| Message::End);
        let hurried = Instant::now() + HURRIED;
        (self.time_limit, self.vanished) = (None, None);
        loop {
            let late = hurried <= Instant::now();
            for index in 0..self.branches.len() {
                let Branch { stage, is_srun, .. } = self.branches[index];
                let given_up = if stage == Stage::Calling { late || !is_srun } else { late && self.interrupted };
                if given_up && stage < Stage::Ended {
                    self.cut(index);
                }
            }
            if self.branches_are(Stage::Ended) {
                return Ok(());
            }
            self.end = None;
            self.turn((!late).then_some(hurried))?;
        }
    }

    pub(super) fn log_out(&mut self) {
        if !self.branches.is_empty() {
            self.read_inbox();
            self.branches.clear();
            family::await_children(Instant::now() + LOGOUT);
            family::kill_descendants(&[]);
        }
    }

    /// Cards go to the top, so each supervisor knows those from below it and those that were asked for there.
    pub(super) fn publish(&mut self, key: Key, card: Vec<u8>) {
        self.learn(key, &card);
        self.tell_parent(Message::Card(key, card));
    }

    fn learn(&mut self, key: Key, card: &[u8]) {
        self.directory.learn(key, card).into_iter().for_each(|asker| self.answer(asker, key, card.into()));
    }

    pub(super) fn look_up(&mut self, key: Key, asker: Asker) {
        match self.directory.ask(key, asker) {
            Lookup::Known(asker, card) => {
                let card = card.into();
                self.answer(asker, key, card);
            }
            Lookup::FirstToWait => self.tell_parent(Message::Want(key)),
            Lookup::Waiting => {}
        }
    }

    fn answer(&self, asker: Asker, key: Key, card: Vec<u8>) {
        match asker {
            Asker::Rank(link) => _ = link.send(&card, &[]),
            Asker::Branch(index) => self.branches[index].send(Message::Card(key, card)),
        }
    }
}
