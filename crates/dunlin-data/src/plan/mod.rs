//! Copy plans: a layout in normal form, with adjacent blocks merged and regular ones rolled into loops.

mod grid;
mod list;
mod moves;
mod segments;
mod walk;
mod windows;

use std::sync::Arc;

use list::{List, Run};
pub use moves::copy_bytes;
pub use segments::{Segment, Segments};
pub(crate) use windows::Window;

/// A part with no more runs than this is spliced into the list around it, which is then one flat loop.
const SPLICED_RUNS: usize = 16;

/// A grain has fewer columns than it would like rather than be longer than any fragment.
pub(crate) const LONGEST_GRAIN: usize = 64 << 10;

/// Where each packed byte of one item is in memory. Displacements wrap, as addresses from `MPI_BOTTOM` may.
#[derive(Clone)]
pub(crate) struct Plan {
    /// Added to every displacement in `shape`.
    offset: isize,
    size: usize,
    /// How many contiguous runs there are, at most.
    runs: usize,
    shape: Shape,
}

#[derive(Clone)]
enum Shape {
    Run,
    Loop {
        count: usize,
        stride: isize,
        body: Arc<Plan>,
    },
    List(Arc<List>),
    /// Parts, each with the packed offset at which it starts.
    Sequence(Arc<[(usize, Plan)]>),
}

impl Plan {
    /// `size` contiguous bytes.
    pub fn run(size: usize) -> Self {
        Self { offset: 0, size, runs: size.min(1), shape: Shape::Run }
    }

    /// The displacement of the data, if it is contiguous.
    #[inline]
    pub fn as_run(&self) -> Option<isize> {
        matches!(self.shape, Shape::Run).then_some(self.offset)
    }

    /// The average bytes in a run.
    pub fn mean_run(&self) -> usize {
        self.size / self.runs.max(1)
    }

    pub fn moved(self, by: isize) -> Self {
        Self { offset: self.offset.wrapping_add(by), ..self }
    }

    /// `count` copies, `stride` bytes apart.
    pub fn repeated(&self, count: usize, stride: isize) -> Self {
        let size = self.size * count;
        let shape = match &self.shape {
            _ if size == 0 => return Self::run(0),
            _ if count == 1 => return self.clone(),
            Shape::Run if stride == self.size as isize => return Self::run(size).moved(self.offset),
            Shape::Loop { count: inner, stride: step, body } if step.checked_mul(*inner as isize) == Some(stride) => {
                Shape::Loop { count: count * inner, stride: *step, body: body.clone() }
            }
            _ => Shape::Loop { count, stride, body: Arc::new(Self { offset: 0, ..self.clone() }) },
        };
        Self { offset: self.offset, size, runs: self.runs * count, shape }
    }

    /// The parts, one after another.
    #[inline(never)]
    pub fn joined(parts: impl Iterator<Item = Plan>) -> Self {
        let mut parts = parts.filter(|part| part.size > 0).peekable();
        let (mut sequence, mut runs) = (Vec::new(), Vec::new());
        while let Some(part) = parts.next() {
            if sequence.is_empty() && runs.is_empty() && parts.peek().is_none() {
                return part;
            } else if part.runs <= SPLICED_RUNS {
                part.append_runs(0, &mut runs);
            } else {
                sequence.extend(Self::listing(&runs));
                runs.clear();
                sequence.push(part);
            }
        }
        sequence.extend(Self::listing(&runs));
        if sequence.len() <= 1 {
            return sequence.pop().unwrap_or(Self::run(0));
        }
        let (mut size, runs) = (0, sequence.iter().map(|part| part.runs).sum());
        let with_start = |part: Plan| {
            size += part.size;
            (size - part.size, part)
        };
        let shape = Shape::Sequence(sequence.into_iter().map(with_start).collect());
        Self { offset: 0, size, runs, shape }
    }

    fn append_runs(&self, origin: isize, runs: &mut Vec<Run>) {
        let origin = origin.wrapping_add(self.offset);
        match &self.shape {
            Shape::Run => Run { at: origin, len: self.size }.append_to(runs),
            Shape::Loop { count, stride, body } => {
                (0..*count as isize).for_each(|index| body.append_runs(origin.wrapping_add(index * stride), runs));
            }
            Shape::List(list) => list.runs().for_each(|run| run.moved(origin).append_to(runs)),
            Shape::Sequence(parts) => parts.iter().for_each(|(_, part)| part.append_runs(origin, runs)),
        }
    }

    /// The simplest plan for these runs, if there are any.
    fn listing(runs: &[Run]) -> Option<Self> {
        let first = runs.first()?;
        let stride = runs.get(1).map_or(0, |second| second.at.wrapping_sub(first.at));
        if runs.windows(2).all(|pair| pair[1] == pair[0].moved(stride)) {
            return Some(Self::run(first.len).repeated(runs.len(), stride).moved(first.at));
        }
        let shape = Shape::List(Arc::new(List::new(runs)));
        Some(Self { offset: first.at, size: runs.iter().map(|run| run.len).sum(), runs: runs.len(), shape })
    }

    /// The best multiple for fragments of the first `len` packed bytes of items that are `stride` apart.
    pub fn grain(&self, stride: isize, len: usize) -> usize {
        match &self.shape {
            Shape::Loop { stride: inner, body, .. } => match body.shape {
                Shape::Run if len > self.size => grid::panel_width(stride, *inner)
                    .map_or(1, |columns| columns.min(len.min(LONGEST_GRAIN) / self.size).max(1) * self.size),
                _ => body.grain(*inner, self.size),
            },
            _ => 1,
        }
    }
}
