//! Labels: a hash of a message's element type, by which an interface with types catches a mismatch.
//!
//! The hash travels in every header. The type's name, which only an error needs, goes to each peer once.

use super::{Envelope, Kind, Words};
use crate::{Engine, Error, error};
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
            let mut name = self.labels.names[&self.label].clone();
            name.resize(name.len().next_multiple_of(size_of::<Words>()), 0);
            for (index, piece) in (0..).zip(name.chunks(size_of::<Words>())) {
                self.send_control(
                    peer,
                    Envelope::control(Kind::NAME, index, self.label.0),
                    bytemuck::pod_read_unaligned(piece),
                );
            }
        }
    }

    pub(super) fn on_name(&mut self, label: Label, index: usize, piece: &[u8]) {
        let name = self.labels.names.entry(label).or_default();
        if name.len() == index * piece.len() && name.len() < LONGEST_NAME {
            name.extend_from_slice(piece);
        }
    }

    #[cold]
    pub(super) fn wrong_type(&self, sent: Label, expected: Label) -> Error {
        let name = |label| String::from_utf8_lossy(self.labels.names.get(&label).map_or(&[], Vec::as_slice));
        let [sent, expected] = [sent, expected].map(|label| name(label).trim_end_matches('\0').to_owned());
        error!(Type, "the message holds {sent}, but this rank expects {expected}")
    }
}
