//! Catching ranks that disagree on a collective.
//!
//! A step that meets a message with another [`Stamp`] or length fails. A message that no step takes is found when its
//! communicator or the engine ends. So that the error can still name this rank's side, a ledger keeps recent stamps.

use super::{LANE_TAGS, PERSISTENT_TAGS, Stamp};
use crate::matching::Key;
use crate::protocol::{Arrival, Class, comm_of};
use crate::request::{Owner, Work};
use crate::{CommId, Engine, Error, ErrorClass, RequestId, Result, error};
use std::collections::VecDeque;

/// The entries that are kept, and how many are made between looks for a message that will need one of them.
const KEPT: usize = 1024;
const SWEEP_EVERY: usize = 256;
/// The oldest unexpected messages of a communicator that such a look covers.
const SWEPT: usize = 16;
/// The most steps that the last look for messages takes, since a session's may never stop.
const LAST_STEPS: usize = 1 << 16;

/// The stamp of a communicator's collective with this tag, and of those that follow it, until the next entry.
#[derive(Clone, Copy)]
pub struct Entry {
    pub comm: CommId,
    pub tag: u32,
    pub stamp: Stamp,
}

#[derive(Default)]
pub struct Ledger {
    entries: VecDeque<Entry>,
    made: usize,
    /// A call that a waiting message contradicts. It stays when the entries move on.
    pinned: Option<Entry>,
    /// The stamp of each run that has a tracker, by that request's index.
    runs: Vec<Stamp>,
    /// The first message that no collective took.
    leftover: Option<Error>,
    /// A collective has failed here, so leftovers are no news.
    has_failed: bool,
}

impl Ledger {
    #[inline(always)]
    pub fn track(&mut self, tracker: RequestId, stamp: Stamp) {
        if self.runs.len() <= tracker.index() {
            self.runs.resize(tracker.index() + 1, Stamp::default());
        }
        self.runs[tracker.index()] = stamp;
    }

    fn newest_first(&self) -> impl Iterator<Item = Entry> {
        self.entries.iter().rev().copied()
    }
}

/// Whether a message is of a collective that all ranks make in one order, rather than of a meeting under a tag.
fn is_in_order(key: Key, arrival: &Arrival) -> bool {
    arrival.stamp != Stamp::default() && key.tag > 0
}

impl Engine {
    #[inline(never)]
    pub(super) fn enter_in_ledger(&mut self, entry: Entry) {
        let ledger = &mut self.collectives.ledger;
        if ledger.entries.len() == KEPT {
            ledger.entries.pop_front();
        }
        ledger.entries.push_back(entry);
        ledger.made += 1;
        if ledger.made.is_multiple_of(SWEEP_EVERY) && ledger.pinned.is_none() && self.holdings.has_steps() {
            self.pin();
        }
    }

    #[cold]
    fn pin(&mut self) {
        let mut last = None;
        let recent = self.collectives.ledger.newest_first().take(SWEEP_EVERY).map(|entry| entry.comm);
        let found = recent.filter(|&comm| last.replace(comm) != Some(comm)).find_map(|comm| self.contradicted(comm));
        self.collectives.ledger.pinned =
            found.map(|(key, _, stamp)| Entry { comm: comm_of(key.channel), tag: key.tag as u32, stamp });
    }

    fn is_yet_to_come(&self, key: Key) -> bool {
        let (comm, tag) = (self.comms.get(comm_of(key.channel).0), key.tag as u32);
        comm.and_then(|comm| comm.sequences.get((tag / LANE_TAGS) as usize))
            .is_some_and(|it| it.count < tag % LANE_TAGS)
    }

    /// This rank's stamp on a collective that it has started, if that is still known.
    fn own_stamp(&self, key: Key) -> Option<Stamp> {
        let (ledger, comm, tag) = (&self.collectives.ledger, comm_of(key.channel), key.tag as u32);
        let is_made = |entry: &Entry| entry.comm == comm && entry.tag == tag;
        let found = match tag < PERSISTENT_TAGS {
            true if self.is_yet_to_come(key) => None,
            true => ledger
                .newest_first()
                .find(|entry| entry.comm == comm && (tag - tag % LANE_TAGS..=tag).contains(&entry.tag)),
            false => ledger.newest_first().find(is_made),
        };
        found.or(ledger.pinned.filter(is_made)).map(|entry| entry.stamp)
    }

    fn waiting_steps(&self, comm: CommId) -> impl Iterator<Item = (Key, &Arrival)> {
        let list = self.comms.get(comm.0).map(|comm| &comm.lists[Class::Collective as usize].unexpected);
        list.into_iter().flat_map(|list| self.unexpected.oldest_first(list)).filter(|step| is_in_order(step.0, step.1))
    }

    /// An unexpected message with its stamp, and this rank's different stamp on the same call.
    fn contradicted(&self, comm: CommId) -> Option<(Key, Stamp, Stamp)> {
        self.waiting_steps(comm).take(SWEPT).find_map(|(key, arrival)| {
            Some((key, arrival.stamp, self.own_stamp(key).filter(|&own| own != arrival.stamp)?))
        })
    }

    /// A disagreement that this rank knows of, and that no call has returned.
    pub(crate) fn known_disagreement(&self) -> Option<Error> {
        let contradiction = self.comms.iter().find_map(|(id, _)| self.contradicted(CommId(id)));
        let failed = || {
            let trackers = self.requests.iter().filter(|(_, request)| request.pending > 0);
            trackers.filter_map(|(_, request)| request.error.clone()).next()
        };
        let contradiction = contradiction.map(|(key, theirs, ours)| self.disagreement(key, theirs, ours));
        self.collectives.ledger.leftover.clone().or(contradiction).or_else(failed)
    }

    pub(crate) fn collective_title(&self, comm: CommId, tag: i32) -> String {
        let comm = self.describe_comm(comm).title;
        match u32::try_from(tag).map(|tag| (tag, tag.checked_sub(PERSISTENT_TAGS))) {
            Ok((tag @ LANE_TAGS.., None)) => format!("nonblocking collective call {} on {comm}", tag - LANE_TAGS),
            Ok((number, None)) => format!("collective call {number} on {comm}"),
            Ok((_, Some(number))) => format!("persistent collective {number} on {comm}"),
            Err(_) => format!("a collective call on {comm}"),
        }
    }

    fn disagreement(&self, key: Key, theirs: Stamp, ours: Stamp) -> Error {
        let class = match (theirs.choices == ours.choices, theirs.size > ours.size) {
            (true, true) => ErrorClass::Truncate,
            _ => ErrorClass::NotSame,
        };
        let (theirs, ours) = (theirs.terms(), ours.terms());
        Error::new(
            class,
            theirs.disagreement(
                key.source as u32,
                &ours,
                self.me().0,
                &self.collective_title(comm_of(key.channel), key.tag),
            ),
        )
    }

    /// The stamp on the steps that `owner` has.
    #[inline(always)]
    pub(crate) fn stamp_of(&self, owner: Owner) -> Stamp {
        let Owner::Parent(tracker) = owner else { return Stamp::default() };
        self.collectives.ledger.runs.get(tracker.index()).copied().unwrap_or_default()
    }

    /// Fails a step's receive, which had `room`, unless its message has the right stamp and size.
    #[inline]
    pub(crate) fn check_step(&mut self, id: RequestId, theirs: Stamp, size: usize, room: usize) {
        let ours = self.stamp_of(self.requests[id].owner);
        if (theirs, size) != (ours, room) {
            self.collectives.ledger.has_failed = true;
            let key = self.requests[id].key;
            let error =
                if theirs == ours { self.wrong_length(key, size, room) } else { self.disagreement(key, theirs, ours) };
            // The bytes may not even be whole elements.
            (self.requests[id].error, self.requests[id].total) = (Some(error), 0);
        }
    }

    #[cold]
    fn wrong_length(&self, key: Key, size: usize, room: usize) -> Error {
        let (title, sender, me) = (self.collective_title(comm_of(key.channel), key.tag), key.source, self.me().0);
        let cause = format!("rank {sender} sends {size} bytes, but rank {me} expects {room}");
        let class = if size > room { ErrorClass::Truncate } else { ErrorClass::NotSame };
        Error::new(class, format_args!("the ranks disagree on the size of {title}: {cause}"))
    }

    /// Notes a message that nothing will take, if it is a collective's.
    #[cold]
    pub(crate) fn note_leftover(&mut self, key: Key, arrival: &Arrival) {
        if self.collectives.ledger.leftover.is_none() && is_in_order(key, arrival) {
            self.collectives.ledger.leftover = self.leftover(key, arrival);
        }
    }

    fn leftover(&self, key: Key, arrival: &Arrival) -> Option<Error> {
        let is_unfinished = || self.requests.iter().any(|(_, it)| matches!(it.work, Work::Collective(Some(_))));
        match self.own_stamp(key) {
            Some(ours) if ours != arrival.stamp => Some(self.disagreement(key, arrival.stamp, ours)),
            // The program has abandoned a nonblocking collective, which may be this one.
            _ if is_unfinished() => None,
            Some(_) if (key.tag as u32) < PERSISTENT_TAGS => Some(self.wrong_length(key, arrival.len(), 0)),
            _ => {
                let (title, theirs) = (self.collective_title(comm_of(key.channel), key.tag), arrival.stamp.terms());
                let cause = format!("rank {} calls {theirs}, but rank {} made no such call", key.source, self.me().0);
                Some(error!(NotSame, "the ranks disagree on {title}: {cause}"))
            }
        }
    }

    /// Fails if a collective's message was never taken. Every rank has finished its collectives, except a session's.
    pub(crate) fn check_leftovers(&mut self) -> Result<()> {
        (0..LAST_STEPS).take_while(|_| self.step_messages()).count();
        let ended = self.comms.iter().filter(|(_, comm)| comm.session.is_none());
        let waiting = ended.filter_map(|(id, _)| self.waiting_steps(CommId(id)).next());
        let found = waiting.filter_map(|(key, arrival)| self.leftover(key, arrival)).next();
        let ledger = &mut self.collectives.ledger;
        ledger.leftover.take().or(found).filter(|_| !ledger.has_failed).map_or(Ok(()), Err)
    }
}
