//! A private communicator on which no send blocks, and which knows when all ranks have fallen quiet.
//!
//! Quiet is proved by counting. In each wave, every rank, at a moment when it is idle, adds how many letters it has
//! sent and received to sums that go up a tree. If one wave's received equals the next one's sent, then between them
//! no letter was on its way and no rank had been woken (Mattern's four counters). A wave waits for any busy rank, so
//! the idle ones sleep.

use super::Site;
use crate::error::Inner;
use crate::op::{self, Operand};
use crate::{AnyRank, AnyTag, Claimed, Comm, Message, Request, Tag};
use std::ops::Range;

const CHILDREN: usize = 8;
/// How many sends are kept before the first look for those that are done.
const FIRST_SWEEP: usize = 8;

/// A short letter, which says one of these and two numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Note {
    /// The sender wants work. It adds the nanoseconds that its items take, and how much it has left.
    Ask,
    /// It no longer does.
    Withdraw,
    /// It has run out of work since it asked.
    Idle,
    /// Work that has not started is to be dropped.
    Stop,
    /// It has run so many more tasks, and made so many.
    Progress,
    /// It has handled a batch of this depth.
    Handled,
}

const NOTES: [Note; 6] = [Note::Ask, Note::Withdraw, Note::Idle, Note::Stop, Note::Progress, Note::Handled];
const REPORT: Tag = Tag(NOTES.len() as u32);
const NEXT_WAVE: Tag = Tag(REPORT.0 + 1);
const QUIET: Tag = Tag(REPORT.0 + 2);
/// The tag of items, to which their depth is added.
const ITEMS: u32 = REPORT.0 + 3;

/// How many handlers lie between a batch of an aggregator's and the program.
pub type Depth = u32;
pub const MOST_DEPTH: Depth = 1 << 30;

pub enum Letter<T> {
    Items(Vec<T>, Depth),
    Note(Note, [u64; 2]),
}

/// Sends that hold their buffers.
struct Sends<B: Operand + 'static> {
    requests: Vec<Request<'static, op::Send<B>>>,
    next_sweep: usize,
}

impl<B: Operand + 'static> Sends<B> {
    fn new() -> Self {
        Self { requests: Vec::new(), next_sweep: FIRST_SWEEP }
    }

    fn start(&mut self, comm: &Comm, buffer: B, to: usize, tag: Tag) -> Inner<()> {
        self.requests.push(comm.start(op::send(buffer, (to, tag)))?);
        if self.requests.len() >= self.next_sweep {
            self.requests.extract_if(.., |request| request.test()).try_for_each(|request| request.wait().map(drop))?;
            self.next_sweep = FIRST_SWEEP.max(2 * self.requests.len());
        }
        Ok(())
    }

    fn finish(&mut self) -> Inner<()> {
        Ok(self.requests.drain(..).try_for_each(|request| request.wait().map(drop))?)
    }
}

#[derive(Default)]
struct Wave {
    reported: bool,
    /// How many children have reported, and the letters that they have sent and received.
    reports: usize,
    sums: [u64; 2],
    /// At the top of the tree, the letters received as of the last wave.
    last_received: Option<u64>,
    quiet: bool,
}

pub struct Post<T: Message> {
    items: Sends<Vec<T>>,
    notes: Sends<Box<[u64; 2]>>,
    sent: u64,
    received: u64,
    wave: Wave,
    pub comm: Comm,
    pub site: Site,
}

impl<T: Message> Post<T> {
    pub fn new(comm: &Comm, site: Site) -> Inner<Self> {
        let comm = comm.duplicate()?;
        comm.set_name(&format!("the communicator of {}", site.0.name))?;
        Ok(Self { items: Sends::new(), notes: Sends::new(), sent: 0, received: 0, wave: Wave::default(), comm, site })
    }

    pub fn send(&mut self, to: usize, items: Vec<T>) -> Inner<()> {
        self.send_at(to, items, 0)
    }

    pub fn send_at(&mut self, to: usize, items: Vec<T>, depth: Depth) -> Inner<()> {
        let _call = self.site.mark();
        self.sent += 1;
        self.items.start(&self.comm, items, to, Tag(ITEMS + depth))
    }

    pub fn note(&mut self, to: usize, note: Note, numbers: [u64; 2]) -> Inner<()> {
        let _call = self.site.mark();
        self.sent += 1;
        self.notes.start(&self.comm, Box::new(numbers), to, Tag(note as u32))
    }

    /// A letter that has arrived, and its sender.
    pub fn try_next(&mut self) -> Inner<Option<(usize, Letter<T>)>> {
        let _call = self.site.mark();
        while let Some(message) = self.comm.try_claim((AnyRank, AnyTag))? {
            if let letter @ Some(_) = self.open(message)? {
                return Ok(letter);
            }
        }
        Ok(None)
    }

    /// Waits for a letter that is sure to come.
    pub fn next(&mut self) -> Inner<(usize, Letter<T>)> {
        let _call = self.site.mark();
        loop {
            if let Some(letter) = self.open(self.comm.claim((AnyRank, AnyTag))?)? {
                return Ok(letter);
            }
        }
    }

    /// Waits for a letter, for a rank that will send none until it gets one. `None` once that is true of all ranks and no
    /// letter is left. The ranks must then meet before any sends again.
    pub fn next_while_idle(&mut self) -> Inner<Option<(usize, Letter<T>)>> {
        let _call = self.site.mark();
        loop {
            self.report()?;
            if self.wave.quiet {
                self.wave = Wave::default();
                return self.items.finish().and(self.notes.finish()).map(|()| None);
            }
            if let letter @ Some(_) = self.open(self.comm.claim((AnyRank, AnyTag))?)? {
                return Ok(letter);
            }
        }
    }

    fn open(&mut self, message: Claimed) -> Inner<Option<(usize, Letter<T>)>> {
        let (source, tag) = (message.source, message.tag);
        let letter = match tag {
            Tag(tag @ ITEMS..) => Letter::Items(message.recv()?, tag - ITEMS),
            REPORT => {
                let [sent, received]: [u64; 2] = message.recv()?;
                self.wave.sums = [self.wave.sums[0] + sent, self.wave.sums[1] + received];
                self.wave.reports += 1;
                return Ok(None);
            }
            NEXT_WAVE | QUIET => return message.recv::<[u64; 2]>().map(|_| self.announce(tag))?.map(|()| None),
            Tag(note) => Letter::Note(NOTES[note as usize], message.recv()?),
        };
        self.received += 1;
        Ok(Some((source, letter)))
    }

    fn children(&self) -> Range<usize> {
        let first = self.comm.rank() * CHILDREN + 1;
        first..(first + CHILDREN).min(self.comm.size())
    }

    fn report(&mut self) -> Inner<()> {
        if self.comm.size() == 1 {
            self.wave.quiet = self.sent == self.received;
        } else if !self.wave.reported && !self.wave.quiet && self.wave.reports == self.children().len() {
            let [sent, received] = [self.wave.sums[0] + self.sent, self.wave.sums[1] + self.received];
            (self.wave.reported, self.wave.reports, self.wave.sums) = (true, 0, [0; 2]);
            return match self.comm.rank().checked_sub(1) {
                Some(place) => self.notes.start(&self.comm, Box::new([sent, received]), place / CHILDREN, REPORT),
                None if self.wave.last_received.replace(received) == Some(sent) => self.announce(QUIET),
                None => self.announce(NEXT_WAVE),
            };
        }
        Ok(())
    }

    fn announce(&mut self, news: Tag) -> Inner<()> {
        (self.wave.reported, self.wave.quiet) = (false, news == QUIET);
        self.children().try_for_each(|child| self.notes.start(&self.comm, Box::new([0; 2]), child, news))
    }
}
