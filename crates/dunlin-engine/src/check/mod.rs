//! The engine's part of `mpiexec --check`. It uses only ways that are slow already, so other jobs pay nothing.
//!
//! - Every rank is always under pressure, so each of the program's sends is offered, and waits for its receive.
//! - Each call that moves data has a label of its own, whose name is the call's [`Intent`]. So sender's and receiver's
//!   labels differ, and their signatures are compared.
//! - No thread gets the lock's bias, so a call's label is set as it takes the lock.

pub mod signature;

use crate::matching::Key;
use crate::protocol::{Arrival, Class};
use crate::{Engine, Label, Peer, RequestId};
use dunlin_job::diagnosis::{Atlas, Evidence, Member, report_findings};
pub use dunlin_job::diagnosis::{Finding, Intent, Site};
use dunlin_trace::{Line, Place, hook};
use hashbrown::{HashMap, HashSet};
use std::cell::Cell;
use std::io::Write;

/// Later calls from new places, or with new datatypes, go unlabelled.
const MOST_INTENTS: usize = 1 << 16;
/// The most faults that a rank reports.
const MOST_FAULTS: usize = 200;

thread_local! {
    static NEXT_LABEL: Cell<Label> = const { Cell::new(Label::NONE) };
}

/// Labels the operations that this thread starts while it next holds the engine.
pub fn label_next(label: Label) {
    NEXT_LABEL.set(label);
}

#[derive(Default)]
pub struct Checker {
    labels: HashMap<Intent, Label>,
    own: HashMap<Label, Intent>,
    /// Encoded, and perhaps not yet whole.
    heard: HashMap<(Peer, Label), Vec<u8>>,
    faults: HashSet<(String, Vec<Site>)>,
}

impl Checker {
    pub fn encoded(&self, label: Label) -> Option<Vec<u8>> {
        self.own.get(&label).map(Intent::encode)
    }

    pub fn hear(&mut self, peer: Peer, label: Label, index: usize, piece: &[u8]) {
        let bytes = self.heard.entry((peer, label)).or_default();
        bytes.truncate(index * piece.len());
        bytes.extend_from_slice(piece);
    }

    fn intent_of(&self, peer: Peer, label: Label) -> Option<Intent> {
        Intent::decode(self.heard.get(&(peer, label))?)
    }
}

/// For a rank whose launcher is not Dunlin's.
struct NoAtlas;

impl Atlas for NoAtlas {
    fn symbol(&mut self, _: &Place) -> Option<String> {
        None
    }

    fn line(&mut self, place: &Place) -> Line {
        place.raw()
    }
}

impl Engine {
    pub(crate) fn start_checking(&mut self) {
        self.checker = Some(Box::default());
        self.offer_all_sends();
        hook::start_checking();
    }

    /// For a thread that has just taken the lock.
    #[inline]
    pub(crate) fn take_label(&mut self) {
        if self.checker.is_some() {
            self.label = NEXT_LABEL.take();
        }
    }

    /// For a thread that is about to let go of the lock. Says whether the job is being checked.
    #[inline]
    pub(crate) fn drop_label(&mut self) -> bool {
        self.checker.is_some().then(|| self.label = Label::NONE).is_some()
    }

    pub fn label_of(&mut self, intent: Intent) -> Label {
        // Equal labels are not compared, so each rank counts from a place of its own.
        let first = u64::from(self.me().0).wrapping_mul(0x9e37_79b9);
        let Some(checker) = &mut self.checker else { return Label::NONE };
        if checker.own.len() == MOST_INTENTS {
            return checker.labels.get(&intent).copied().unwrap_or_default();
        }
        *checker.labels.entry(intent).or_insert_with_key(|intent| {
            let label = Label::new(first + checker.own.len() as u64);
            checker.own.insert(label, intent.clone());
            label
        })
    }

    /// Reports each fault once.
    pub fn report(&mut self, finding: Finding) {
        let is_new =
            |checker: &mut Checker| checker.faults.len() < MOST_FAULTS && checker.faults.insert(finding.fault());
        if self.checker.as_deref_mut().is_some_and(is_new) && !self.give_evidence(&Evidence::Finding(finding.clone())) {
            let report = report_findings(vec![finding.sentence(self.me().0, &mut NoAtlas)], self.job.size());
            std::io::stderr().write_all(format!("{report}\n").as_bytes()).ok();
        }
    }

    /// Compares the signatures of a receive and its message of `size` bytes. Says whether either label is a check's.
    pub(crate) fn compare_intents(&mut self, id: RequestId, label: Label, size: usize) -> bool {
        let (Some(checker), request) = (&self.checker, &self.requests[id]) else { return false };
        let (key, targets) = (request.key, &self.comms[request.comm].targets.group);
        let is_step = Class::of(key.channel) == Class::Collective;
        let peer = if is_step { Peer(key.source as u32) } else { targets.peer(key.source as u32) };
        let (theirs, ours) = (checker.intent_of(peer, label), checker.own.get(&request.label));
        let (Some(theirs), Some(ours)) = (&theirs, ours) else { return theirs.is_some() || ours.is_some() };
        // A step may carry any part of a block, but whole blocks must agree.
        let bytes = if is_step && size > 0 { u64::MAX } else { size as u64 };
        let signatures = theirs.sent.as_ref().zip(ours.expected.as_ref());
        if let Some(difference) = signatures.and_then(|(sent, expected)| signature::compare(sent, expected, bytes)) {
            let rank = targets.rank_of(peer).unwrap_or(peer.0);
            let sender = Member { rank, world: Some(peer.0).filter(|&peer| peer < self.job.size()) };
            let finding = Finding::default().text("mismatched types: ").call(&ours.site);
            let finding = finding.text(format!(" expects {}{}, but ", difference.expected, difference.place()));
            let finding = finding.call(&theirs.site).text(" on ").peer(sender);
            self.report(finding.text(format!(" sends {}", difference.sent)));
        }
        true
    }

    fn lost_message(&self, key: Key, arrival: &Arrival) -> Option<Finding> {
        let checker = self.checker.as_ref().filter(|_| Class::of(key.channel) == Class::Program)?;
        let finding = Finding::default().text("lost message: nothing received the message from");
        let finding = finding.envelope(self.describe_incoming(key));
        Some(match checker.intent_of(arrival.peer(), arrival.label()) {
            Some(intent) => finding.text(", sent by ").call(&intent.site),
            None => finding,
        })
    }

    /// A communicator is ending, with a message that it has not received.
    pub(crate) fn note_lost_message(&mut self, key: Key, arrival: &Arrival) {
        self.lost_message(key, arrival).into_iter().for_each(|finding| self.report(finding));
    }

    /// Reports the messages that are left at `MPI_Finalize`, except those that a session may yet receive.
    pub(crate) fn report_lost_messages(&mut self) {
        let ended = self.comms.iter().filter(|(_, comm)| comm.session.is_none() && self.checker.is_some());
        let left =
            ended.flat_map(|(_, comm)| self.unexpected.oldest_first(&comm.lists[Class::Program as usize].unexpected));
        let findings: Vec<_> = left.filter_map(|(key, arrival)| self.lost_message(key, arrival)).collect();
        findings.into_iter().for_each(|finding| self.report(finding));
    }
}
