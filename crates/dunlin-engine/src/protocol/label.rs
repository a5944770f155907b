//! Labels: a hash of a message's element type, by which an interface with types catches a mismatch.
//!
//! The hash travels in every header. The type's name, which only an error needs, goes to each peer once.

use super::{Envelope, Kind, Words};
use crate::matching::Key;
use crate::{Engine, RequestId, error};
use dunlin_transport::Peer;
use hashbrown::{HashMap, HashSet};

/// A name is cut to this many bytes.
const LONGEST_NAME: usize = 256;

/// Stands for an element type. Equal labels prove nothing, so safety must not rest on them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Label(pub(super) u32);

impl Label {
    /// Fits any other.
    pub const NONE: Self = Self(0);

    /// Keeps 24 bits of the hash, above the byte that a header has for its kind.
    pub const fn new(hash: u64) -> Self {
        Self((1 + hash % 0xff_ffff) as u32 * 256)
    }

    #[inline(always)]
    pub(super) fn fits(self, other: Self) -> bool {
        self == other || self == Self::NONE || other == Self::NONE
    }

    #[inline(always)]
    fn slot(self) -> usize {
        (self.0 >> 8) as usize % 32
    }
}

#[derive(Default)]
pub struct Labels {
    names: HashMap<Label, Vec<u8>>,
    /// Some of the keys of `names`, for a quick look.
    recent: [Label; 32],
    pub(super) introduced: HashSet<(Peer, Label)>,
}

impl Engine {
    /// Marks the operations that are started from now on; persistent ones keep their mark. A receive that meets another
    /// label fails. Set [`Label::NONE`] again before the guard is dropped.
    #[inline(always)]
    pub fn labelled(&mut self, label: Label, name: &'static str) {
        self.label = label;
        if label != Label::NONE && self.labels.recent[label.slot()] != label {
            self.learn_own_name(label, name);
        }
    }

    #[cold]
    fn learn_own_name(&mut self, label: Label, name: &str) {
        self.labels.recent[label.slot()] = label;
        self.labels.names.entry(label).or_insert_with(|| name[..name.floor_char_boundary(LONGEST_NAME)].into());
    }

    /// Makes sure that `peer` will know the current label's name.
    #[inline(always)]
    pub(super) fn introduce_label(&mut self, peer: Peer) {
        if self.label != Label::NONE && self.links[peer.index()].last_label != self.label {
            self.send_name(peer);
        }
    }

    #[inline(never)]
    fn send_name(&mut self, peer: Peer) {
        self.links[peer.index()].last_label = self.label;
        if self.labels.introduced.insert((peer, self.label)) {
            let intent = self.checker.as_ref().and_then(|checker| checker.encoded(self.label));
            let key = Key { tag: intent.is_some().into(), ..Key::default() };
            let mut name = intent.unwrap_or_else(|| self.labels.names[&self.label].clone());
            name.resize(name.len().next_multiple_of(size_of::<Words>()), 0);
            for (index, piece) in (0..).zip(name.chunks(size_of::<Words>())) {
                self.send_control(
                    peer,
                    Envelope { key, ..Envelope::control(Kind::NAME, index, self.label.0) },
                    bytemuck::pod_read_unaligned(piece),
                );
            }
        }
    }

    /// The tag marks a name that is a check's.
    pub(super) fn on_name(&mut self, peer: Peer, envelope: Envelope, piece: &[u8]) {
        let (label, index) = (Label(envelope.token), envelope.size as usize);
        if envelope.key.tag != 0 {
            return self.checker.iter_mut().for_each(|checker| checker.hear(peer, label, index, piece));
        }
        let name = self.labels.names.entry(label).or_default();
        if name.len() == index * piece.len() && name.len() < LONGEST_NAME {
            name.extend_from_slice(piece);
        }
    }

    /// A receive has met a message of `size` bytes with another label.
    #[cold]
    pub(super) fn on_other_label(&mut self, id: RequestId, sent: Label, size: usize) {
        if self.compare_intents(id, sent, size) {
            return;
        }
        let expected = self.requests[id].label;
        let name = |label| String::from_utf8_lossy(self.labels.names.get(&label).map_or(&[], Vec::as_slice));
        let [sent, expected] = [sent, expected].map(|label| name(label).trim_end_matches('\0').to_owned());
        self.requests[id].error = Some(error!(Type, "the message holds {sent}, but this rank expects {expected}"));
    }
}
