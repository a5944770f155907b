//! The balanced binary tree over a range of ranks: halve the runs until one is left, then halve its ranks.
//!
//! Two halves differ by at most one, so doubling and halving need no power of two and no extra step.

use smallvec::SmallVec;
use std::ops::Range;

/// How many levels of the tree one round covers.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Radix(u32);

impl Radix {
    pub const TWO: Self = Self(1);
    pub const FOUR: Self = Self(2);
    pub const EIGHT: Self = Self(3);
    pub const SIXTY_FOUR: Self = Self(6);
    /// The whole tree at once.
    pub const FLAT: Self = Self(31);

    pub fn fan(self) -> usize {
        1 << self.0
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Tree<'a> {
    pub start: usize,
    pub end: usize,
    /// Where each run but the first begins.
    pub cuts: &'a [usize],
}

impl Tree<'_> {
    pub fn over(range: Range<usize>) -> Self {
        Self { start: range.start, end: range.end, cuts: &[] }
    }

    pub fn range(self) -> Range<usize> {
        self.start..self.end
    }

    pub fn len(self) -> usize {
        self.end - self.start
    }

    pub fn contains(self, index: usize) -> bool {
        self.range().contains(&index)
    }

    pub fn halves(self) -> [Self; 2] {
        let (left, rest) = self.cuts.split_at(self.cuts.len() / 2);
        let (middle, right) =
            rest.split_first().map_or((self.start + self.len().div_ceil(2), rest), |(&cut, right)| (cut, right));
        [Self { end: middle, cuts: left, ..self }, Self { start: middle, cuts: right, ..self }]
    }

    /// The subtrees that one round joins, in order. Only a flat round works both within and between runs.
    pub fn parts(self, radix: Radix) -> SmallVec<Self, 8> {
        let mut parts = SmallVec::new();
        if radix == Radix::FLAT {
            parts.extend(self.range().map(|index| Self::over(index..index + 1)));
        } else {
            self.descend(radix.0, !self.cuts.is_empty(), &mut parts);
        }
        parts
    }

    fn descend(self, levels: u32, keep_runs: bool, parts: &mut SmallVec<Self, 8>) {
        if levels == 0 || self.len() == 1 || keep_runs && self.cuts.is_empty() {
            return parts.push(self);
        }
        for half in self.halves() {
            half.descend(levels - 1, keep_runs, parts);
        }
    }

    /// The halves of each subtree that holds `index`, from the top.
    pub fn joins(mut self, index: usize) -> impl Iterator<Item = [Self; 2]> {
        std::iter::from_fn(move || {
            let halves = (self.len() > 1).then(|| self.halves())?;
            self = halves[Self::find(&halves, index)];
            Some(halves)
        })
    }

    /// Who collects for this subtree on the way to `root`.
    pub fn holder(self, root: usize) -> usize {
        if self.contains(root) { root } else { self.start }
    }

    /// Which of `parts` holds `index`.
    pub fn find(parts: &[Self], index: usize) -> usize {
        parts.partition_point(|part| part.end <= index)
    }

    /// The member that `index`, of subtree `own`, hears from when subtrees exchange what all their members know.
    pub fn speaker_for(self, own: Self, index: usize) -> usize {
        self.start + (index - own.start) % self.len()
    }

    /// The members for whom `index`, of subtree `own`, is the speaker.
    pub fn listeners_of(self, own: Self, index: usize) -> impl Iterator<Item = usize> + use<> {
        (self.start + index - own.start..self.end).step_by(own.len())
    }

    /// The listeners of `me` in all the other `parts`, nearest part first.
    pub fn audience(parts: &[Self], me: usize) -> impl Iterator<Item = usize> {
        let own = Self::find(parts, me);
        parts[own + 1..].iter().chain(&parts[..own]).flat_map(move |part| part.listeners_of(parts[own], me))
    }
}
