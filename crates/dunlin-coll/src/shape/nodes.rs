//! Which ranks share a node.
//!
//! A *run* is a longest stretch of consecutive ranks on one node. Reductions, which keep rank order, group by runs;
//! collectives that only move bytes group by nodes. Where ranks are placed in blocks the two are the same.

use super::{Members, Tree};
use crate::{Placement, Team};
use foldhash::{HashMap, HashMapExt};
use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

/// Consecutive, non-empty parts of `0..size`.
pub(crate) struct Parts {
    size: usize,
    /// Where each part but the first begins.
    cuts: Vec<usize>,
    pub largest: usize,
    pub smallest: usize,
}

impl Parts {
    fn new(size: usize, cuts: Vec<usize>) -> Self {
        let parts = Self { size, cuts, largest: 0, smallest: 0 };
        let sizes = (0..parts.count()).map(|part| parts.span(part).len());
        Self { largest: sizes.clone().fold(0, usize::max), smallest: sizes.fold(size, usize::min), ..parts }
    }

    fn where_changes(labels: &[usize]) -> Self {
        Self::new(labels.len(), (1..labels.len()).filter(|&i| labels[i] != labels[i - 1]).collect())
    }

    pub fn count(&self) -> usize {
        self.cuts.len() + 1
    }

    pub fn span(&self, part: usize) -> Range<usize> {
        part.checked_sub(1).map_or(0, |cut| self.cuts[cut])..self.cuts.get(part).map_or(self.size, |&end| end)
    }

    pub fn holding(&self, index: usize) -> usize {
        self.cuts.partition_point(|&cut| cut <= index)
    }
}

pub(crate) struct Nodes {
    /// Parts of the ranks.
    pub runs: Parts,
    /// Parts of the *seats*, which list the ranks node by node.
    pub nodes: Parts,
    /// The rank in each seat and the seat of each rank. Empty on one node.
    ranks: Vec<usize>,
    seats: Vec<usize>,
    /// For each depth of the tree over the runs, from the top. Empty where every run has a node to itself.
    pub crossings: Vec<Crossing>,
}

/// How the joins at one depth use the network, where a node may hold runs from both halves of a join.
#[derive(Clone, Copy)]
pub(crate) struct Crossing {
    /// The part of the joins whose halves begin on different nodes.
    pub share: f64,
    /// The most of those that begin on one node.
    pub on_one_link: f64,
}

impl Crossing {
    pub fn worst(self, other: Self) -> Self {
        Self { share: self.share.max(other.share), on_one_link: self.on_one_link.max(other.on_one_link) }
    }
}

/// `nodes` names each run's node.
fn crossings(nodes: &[usize]) -> Vec<Crossing> {
    let mut joins = vec![Tree::over(0..nodes.len())];
    let depth = || {
        joins.retain(|tree| tree.len() > 1);
        let (count, mut loads) = (joins.len(), HashMap::new());
        joins = joins.iter().flat_map(|tree| tree.halves()).collect();
        for halves in joins.chunks(2).filter(|halves| nodes[halves[0].start] != nodes[halves[1].start]) {
            *loads.entry(nodes[halves[0].start]).or_insert(0.0) += 1.0;
        }
        let share = loads.values().sum::<f64>() / count as f64;
        (count > 0).then(|| Crossing { share, on_one_link: loads.into_values().fold(0.0, f64::max) })
    };
    std::iter::from_fn(depth).collect()
}

/// Sorting a placement takes longer than writing most schedules, so this many recent ones are kept.
const REMEMBERED: usize = 16;

type Sorted = (Arc<[u32]>, Rc<Nodes>);

thread_local! {
    static RECENT: RefCell<Vec<Sorted>> = const { RefCell::new(Vec::new()) };
}

impl Nodes {
    /// Calls `body` with the nodes of `team`'s local group.
    pub fn with<T>(team: &Team, body: impl FnOnce(&Self) -> T) -> T {
        let size = team.size as usize;
        let Placement::Nodes(numbers) = &team.placement else {
            let whole = || Parts::new(size, Vec::new());
            return body(&Self {
                runs: whole(),
                nodes: whole(),
                ranks: Vec::new(),
                seats: Vec::new(),
                crossings: Vec::new(),
            });
        };
        let sort = || Rc::new(Self::sort(&numbers[..size]));
        let remembered = RECENT.try_with(|recent| {
            let mut recent = recent.borrow_mut();
            let found = recent.iter().position(|(key, nodes)| Arc::ptr_eq(key, numbers) && nodes.runs.size == size);
            let entry = found.map_or_else(|| (numbers.clone(), sort()), |index| recent.remove(index));
            recent.insert(0, entry);
            recent.truncate(REMEMBERED);
            recent[0].1.clone()
        });
        // A collective in an exit handler runs after the thread's storage has gone.
        body(&remembered.unwrap_or_else(|_| sort()))
    }

    fn sort(numbers: &[u32]) -> Self {
        let mut first_ranks = HashMap::new();
        let mut labels: Vec<_> =
            numbers.iter().enumerate().map(|(rank, n)| *first_ranks.entry(n).or_insert(rank)).collect();
        let runs = Parts::where_changes(&labels);
        let mut ranks: Vec<_> = (0..labels.len()).collect();
        ranks.sort_by_key(|&rank| labels[rank]);
        let mut seats = vec![0; ranks.len()];
        for (seat, &rank) in ranks.iter().enumerate() {
            seats[rank] = seat;
        }
        let run_nodes: Vec<_> = (0..runs.count()).map(|run| labels[runs.span(run).start]).collect();
        let crossings = if runs.count() > first_ranks.len() { crossings(&run_nodes) } else { Vec::new() };
        labels.sort_unstable();
        Self { runs, nodes: Parts::where_changes(&labels), ranks, seats, crossings }
    }

    pub fn count(&self) -> usize {
        self.nodes.count()
    }

    /// Whether every rank's seat is its own number.
    pub fn in_blocks(&self) -> bool {
        self.runs.count() == self.count()
    }

    pub fn seated(&self, seat: usize) -> usize {
        self.ranks.get(seat).map_or(seat, |&rank| rank)
    }

    pub fn seat(&self, rank: usize) -> usize {
        self.seats.get(rank).map_or(rank, |&seat| seat)
    }

    pub fn node_of(&self, rank: usize) -> usize {
        self.nodes.holding(self.seat(rank))
    }

    pub fn ranks_on(&self, node: usize) -> impl ExactSizeIterator<Item = usize> + Clone {
        self.nodes.span(node).map(|seat| self.seated(seat))
    }

    /// The rank at position `index` of `node`, wrapping round on a small node.
    pub fn nth_on(&self, node: usize, index: usize) -> usize {
        let seats = self.nodes.span(node);
        self.seated(seats.start + index % seats.len())
    }

    /// The ranks on `rank`'s node.
    pub fn housemates(&self, rank: usize) -> Members<impl Fn(usize) -> usize> {
        let seats = self.nodes.span(self.node_of(rank));
        Members { size: seats.len(), me: self.seat(rank) - seats.start, rank: move |i| self.seated(seats.start + i) }
    }

    /// One rank of each node: `root` on its own node, elsewhere the first. `me` is `rank`'s node.
    pub fn leaders(&self, rank: usize, root: usize) -> Members<impl Fn(usize) -> usize> {
        let home = self.node_of(root);
        let leader = move |node| if node == home { root } else { self.nth_on(node, 0) };
        Members { size: self.count(), me: self.node_of(rank), rank: leader }
    }

    /// The tree in which every reduction on this team combines.
    pub fn tree(&self) -> Tree<'_> {
        Tree { start: 0, end: self.runs.size, cuts: &self.runs.cuts }
    }

    /// The subtree of one run.
    pub fn run(&self, run: usize) -> Tree<'static> {
        Tree::over(self.runs.span(run))
    }
}
