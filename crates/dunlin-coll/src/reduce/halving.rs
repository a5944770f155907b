//! Recursive halving on the fixed tree, for any number of ranks: it leaves each with a share of the reduced vector.
//!
//! A subtree's w owners hold its vector in w even shares. When two subtrees join, their owners take turns. Since their
//! counts differ by at most one, each new share lies within its owner's old one, and the rest of the old one goes to
//! the two owners beside it. This runs within each run, with as many owners as the shortest run has ranks, and then
//! along each *lane*: the owners of one share in all runs.
//!
//! Cost: log p rounds, in which a rank sends and reduces n (p - 1) / p bytes in all.

use super::tree::{Route, level_cost};
use crate::builder::Builder;
use crate::job::Job;
use crate::model::{Cost, Level, Model};
use crate::shape::{Group, Members, Nodes, Radix, Tree, overlap, share};
use crate::{Place, Side};
use std::ops::Range;

/// The cost of halving, or of doubling, among the first `owners` of each group.
pub fn level_halving_cost(level: Level, owners: usize, bytes: f64) -> Cost {
    let mut owners_level = level;
    owners_level.size = owners;
    let rounds = owners_level.stages(Radix::TWO).map(|stage| stage.all(bytes / (2.0 * stage.part.ceil())).exchange());
    let mut spare = level.lanes(owners as f64);
    spare.size = level.size.div_ceil(owners);
    rounds.sum::<Cost>() + level_cost(spare, Radix::TWO, bytes)
}

/// The cost within runs, and along lanes.
pub fn costs(m: &Model, bytes: f64) -> [Cost; 2] {
    let (lanes, across) = (m.nodes.runs.smallest, m.between_runs());
    [
        level_halving_cost(m.within_runs(), lanes, bytes),
        level_halving_cost(across.lanes(lanes as f64), across.size, bytes / lanes as f64),
    ]
}

/// The owners of a subtree.
#[derive(Clone, Copy)]
pub struct Owners {
    pub tree: Tree<'static>,
    pub count: usize,
}

impl Owners {
    fn halves(self) -> [Self; 2] {
        let [left, right] = self.tree.halves();
        [Self { tree: left, count: self.count.div_ceil(2) }, Self { tree: right, count: self.count / 2 }]
    }

    /// Who owns the share at `position`.
    pub fn at(self, position: usize) -> usize {
        if self.count == 1 { self.tree.start } else { self.halves()[position % 2].at(position / 2) }
    }

    pub fn position(self, index: usize) -> Option<usize> {
        if self.count == 1 {
            return (index == self.tree.start).then_some(0);
        }
        let (side, half) = self.half_of(index);
        Some(2 * half.position(index)? + side)
    }

    fn half_of(self, index: usize) -> (usize, Self) {
        let halves = self.halves();
        let side = usize::from(halves[1].tree.contains(index));
        (side, halves[side])
    }
}

/// Halving and doubling of the bytes `span` of a segment, in one group.
pub struct Halving<'a> {
    pub group: &'a Group<'a>,
    pub span: Range<usize>,
    pub unit: usize,
}

/// What an owner trades with one beside it.
struct Trade {
    rank: usize,
    given: Range<usize>,
    kept: Range<usize>,
}

impl Halving<'_> {
    fn trades(&self, owners: Owners) -> impl Iterator<Item = Trade> + Clone {
        let counts = owners.halves().map(|half| half.count);
        let new = move |position| share(&self.span, self.unit, position, owners.count);
        let old = move |position: usize| share(&self.span, self.unit, position / 2, counts[position % 2]);
        owners.position(self.group.me).into_iter().flat_map(move |own| {
            [own.wrapping_sub(1), own + 1].into_iter().filter(move |&other| other < owners.count).map(move |other| {
                Trade {
                    rank: self.group.rank(owners.at(other)),
                    given: overlap(&old(own), &new(other)),
                    kept: overlap(&new(own), &old(other)),
                }
            })
        })
    }

    /// Returns where the segment that holds this rank's share begins: `work`, or `input` if it is alone.
    fn halve(&self, b: &mut Builder, owners: Owners, input: Place, work: Place) -> Place {
        if owners.count == 1 {
            let route = Route { group: self.group, root: owners.tree.start, radix: Radix::TWO };
            route.run(b, owners.tree, input.at(self.span.start), Some(work.at(self.span.start)), self.span.len());
            b.wait();
            return if owners.tree.len() == 1 { input } else { work };
        }
        let (side, half) = owners.half_of(self.group.me);
        let partial = self.halve(b, half, input, work);
        let trades: smallvec::SmallVec<Trade, 2> = self.trades(owners).collect();
        for Trade { rank, given, .. } in &trades {
            b.send(*rank, partial.at(given.start), given.len());
        }
        for Trade { rank, kept, .. } in &trades {
            let incoming = [Side::Right, Side::Left][side];
            b.receive_reduce(*rank, incoming, partial.at(kept.start), work.at(kept.start), kept.len());
        }
        b.wait();
        work
    }

    /// The reverse: from a share on each owner to the whole span on every rank.
    pub fn double(&self, b: &mut Builder, owners: Owners, place: Place) {
        let Tree { start, end, .. } = owners.tree;
        if owners.count > 1 {
            let trades: smallvec::SmallVec<Trade, 2> = self.trades(owners).collect();
            trades.iter().for_each(|trade| b.send(trade.rank, place.at(trade.kept.start), trade.kept.len()));
            trades.iter().for_each(|trade| b.receive(trade.rank, place.at(trade.given.start), trade.given.len()));
            b.wait();
            self.double(b, owners.half_of(self.group.me).1, place);
        } else if self.group.me == start {
            b.publish((start + 1..end).map(|index| self.group.rank(index)), place.at(self.span.start), self.span.len());
        } else {
            b.receive(self.group.rank(start), place.at(self.span.start), self.span.len());
        }
    }
}

/// How a team shares out a segment of `bytes`.
pub struct Shares<'a> {
    pub job: &'a Job<'a>,
    pub bytes: usize,
}

fn run_owners(nodes: &Nodes, run: usize) -> Owners {
    Owners { tree: nodes.run(run), count: nodes.runs.smallest }
}

impl Shares<'_> {
    /// The owners in this rank's run: one for each lane.
    pub fn in_run(&self) -> Owners {
        run_owners(self.job.nodes, self.job.nodes.runs.holding(self.job.rank))
    }

    fn in_lane(&self) -> Owners {
        let count = self.job.nodes.runs.count();
        Owners { tree: Tree::over(0..count), count }
    }

    pub fn lane_span(&self, lane: usize) -> Range<usize> {
        share(&(0..self.bytes), self.job.model.unit, lane, self.job.nodes.runs.smallest)
    }

    pub fn within_run<T>(&self, body: impl FnOnce(&Halving, Owners) -> T) -> T {
        body(&Halving { group: &self.job.everyone(), span: 0..self.bytes, unit: self.job.model.unit }, self.in_run())
    }

    /// Does nothing on a rank that is in no lane.
    pub fn along_lane<T>(&self, body: impl FnOnce(&Halving, Owners) -> T) -> Option<T> {
        let Job { nodes, rank, .. } = *self.job;
        let lane = self.in_run().position(rank)?;
        let group = Members {
            size: nodes.runs.count(),
            me: nodes.runs.holding(rank),
            rank: |run| run_owners(nodes, run).at(lane),
        };
        Some(body(&Halving { group: &group, span: self.lane_span(lane), unit: self.job.model.unit }, self.in_lane()))
    }

    /// Reduces the segment at `input`, and returns this rank's share of the result, which is in the segment at `work`.
    pub fn reduce(&self, b: &mut Builder, input: Place, work: Place) -> Range<usize> {
        let partial = self.within_run(|halving, owners| halving.halve(b, owners, input, work));
        let own = self.along_lane(|halving, owners| {
            halving.halve(b, owners, partial, work);
            Some(share(&halving.span, halving.unit, owners.position(halving.group.me)?, owners.count))
        });
        own.flatten().unwrap_or(0..0)
    }

    /// Receives the bytes `wanted` of the result from the other ranks that own them. `into` is for the first.
    pub fn collect(&self, b: &mut Builder, wanted: &Range<usize>, into: Place) {
        let (nodes, in_lane) = (self.job.nodes, self.in_lane());
        for lane in (0..nodes.runs.smallest).take_while(|_| !wanted.is_empty()) {
            let span = self.lane_span(lane);
            for position in (0..in_lane.count).take_while(|_| !overlap(&span, wanted).is_empty()) {
                let part = overlap(&share(&span, self.job.model.unit, position, in_lane.count), wanted);
                let owner = (!part.is_empty()).then(|| run_owners(nodes, in_lane.at(position)).at(lane));
                if let Some(owner) = owner.filter(|&owner| owner != self.job.rank) {
                    b.receive(owner, into.at(part.start - wanted.start), part.len());
                }
            }
        }
    }
}
