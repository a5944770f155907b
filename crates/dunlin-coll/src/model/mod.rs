//! Closed-form costs. They use only what all ranks know, so that all choose alike.

mod figures;
mod hop;

pub use figures::Figures;
pub(crate) use hop::{Cost, Hop};

use crate::Collective;
use crate::shape::{Crossing, Nodes, Radix};

pub(crate) struct Model<'a> {
    pub collective: Collective,
    pub figures: &'a Figures,
    pub nodes: &'a Nodes,
    pub ranks: usize,
    pub ranks_per_core: usize,
    /// Of a block, or the mean of a `v` form's, or of the vector in a broadcast, reduce, allreduce or scan.
    pub bytes: usize,
    pub unit: usize,
}

/// Groups of ranks that run an algorithm side by side.
#[derive(Clone, Copy)]
pub(crate) struct Level<'a> {
    pub model: &'a Model<'a>,
    pub size: usize,
    pub groups: f64,
    /// How many members share a link, if they are on different nodes; otherwise 0.
    sharing: f64,
    /// Messages for each one of the algorithm's, since ranks of a short run stand in for those it lacks.
    load: f64,
    crossings: &'a [Crossing],
}

/// One round of a level's tree.
pub(crate) struct Stage<'a> {
    /// How many subtrees it joins into one.
    pub fan: usize,
    /// The members of each.
    pub part: f64,
    /// How many such joins the level has.
    joins: f64,
    /// The part of the subtrees at this depth that need a join.
    pub fill: f64,
    level: Level<'a>,
    /// The worst among the depths that it covers, where a node holds several runs.
    crossing: Option<Crossing>,
}

impl<'a> Stage<'a> {
    /// One rank of each join deals with one of every other subtree.
    pub fn hubs(&self, bytes: f64) -> Hop<'a> {
        let hop = self.level.hop(self.fan - 1, bytes);
        let ranks = self.joins * self.level.groups;
        let evenly = (hop.sharing * ranks / hop.ranks).max(1.0);
        let sharing = self
            .crossing
            .map_or(evenly, |crossing| (crossing.on_one_link.min(self.joins) * self.level.groups).max(evenly));
        Hop { ranks, sharing, ..hop }
    }

    /// Every rank does.
    pub fn all(&self, bytes: f64) -> Hop<'a> {
        let hop = self.level.hop(self.fan - 1, bytes);
        match self.crossing {
            Some(Crossing { share: 0.0, .. }) => Hop { near: hop.far, far: 0.0, ..hop },
            Some(Crossing { share, .. }) => Hop { sharing: (hop.sharing * share).max(1.0), ..hop },
            None => hop,
        }
    }
}

impl<'a> Level<'a> {
    /// Every member deals with `messages`.
    pub fn hop(self, messages: usize, bytes: f64) -> Hop<'a> {
        let (near, far) = if self.sharing > 0.0 { (0.0, messages as f64 * self.load) } else { (messages as f64, 0.0) };
        let ranks = (self.groups * self.size as f64).min(self.model.ranks as f64);
        Hop { model: self.model, ranks, near, far, sharing: self.sharing / self.load, bytes }
    }

    /// One member of each group deals with all the others.
    pub fn star(self, bytes: f64) -> Hop<'a> {
        Hop { ranks: self.groups, sharing: 1.0, ..self.hop(self.size - 1, bytes) }
    }

    /// The same groups, `lanes` times over.
    pub fn lanes(self, lanes: f64) -> Self {
        Self { groups: self.groups * lanes, sharing: self.sharing * lanes, ..self }
    }

    /// The rounds of its tree, from the top.
    pub fn stages(self, radix: Radix) -> impl Iterator<Item = Stage<'a>> {
        let (mut size, mut joins, mut depths) = (self.size, 1.0, self.crossings.chunks(radix.fan().ilog2() as usize));
        std::iter::from_fn(move || {
            let fan = size.min(radix.fan());
            let joins_here = f64::min(joins, self.size as f64 - joins);
            let crossing = depths.next().and_then(|depths| depths.iter().copied().reduce(Crossing::worst));
            let fill = joins_here / joins;
            size = size.div_ceil(fan);
            joins *= fan as f64;
            (fan > 1).then(|| Stage {
                fan,
                part: (self.size as f64 / joins).max(1.0),
                joins: joins_here,
                fill,
                level: self,
                crossing,
            })
        })
    }
}

impl<'a> Model<'a> {
    pub fn crowded(&self) -> bool {
        self.ranks_per_core > 1
    }

    /// The time for a crowded core to visit each of its ranks.
    fn pass(&self) -> f64 {
        self.figures.context_switch * self.ranks_per_core as f64
    }

    /// How long the team's cores take when `ranks` of them each work for `time`.
    fn spread(&self, ranks: f64, time: f64) -> f64 {
        if self.crowded() { time * (ranks / self.ranks.div_ceil(self.ranks_per_core) as f64).max(1.0) } else { time }
    }

    /// Each of `ranks` takes so many local `steps` of `bytes`.
    pub fn local(&self, ranks: f64, steps: f64, bytes: f64) -> Cost {
        let time = self.spread(ranks, steps * (self.figures.step_overhead + self.figures.copy(bytes)));
        Cost { time, work: time, link: 0.0 }
    }

    pub fn per_node(&self) -> usize {
        self.nodes.nodes.largest
    }

    pub fn within_nodes(&'a self) -> Level<'a> {
        Level {
            model: self,
            size: self.per_node(),
            groups: self.nodes.count() as f64,
            sharing: 0.0,
            load: 1.0,
            crossings: &[],
        }
    }

    pub fn between_nodes(&'a self) -> Level<'a> {
        Level { model: self, size: self.nodes.count(), groups: 1.0, sharing: 1.0, load: 1.0, crossings: &[] }
    }

    pub fn within_runs(&'a self) -> Level<'a> {
        Level {
            model: self,
            size: self.nodes.runs.largest,
            crossings: &[],
            groups: self.nodes.runs.count() as f64,
            sharing: 0.0,
            load: 1.0,
        }
    }

    pub fn between_runs(&'a self) -> Level<'a> {
        let size = self.nodes.runs.count();
        Level {
            model: self,
            size,
            groups: 1.0,
            sharing: size as f64 / self.nodes.count() as f64,
            load: 1.0,
            crossings: &self.nodes.crossings,
        }
    }

    /// The two levels of the team's tree when every rank, not only a leader, works between runs.
    pub fn tree_levels(&'a self) -> [Level<'a>; 2] {
        let (longest, shortest) = (self.nodes.runs.largest, self.nodes.runs.smallest);
        let load = (1 + longest.div_ceil(shortest)) as f64 / 2.0;
        [self.within_runs(), Level { load, ..self.between_runs().lanes(longest as f64) }]
    }

    /// Every rank deals with every other, as seen from the largest node.
    pub fn all_pairs(&'a self, bytes: f64) -> Hop<'a> {
        let (ranks, per_node) = (self.ranks as f64, self.per_node() as f64);
        Hop { model: self, ranks, near: per_node - 1.0, far: ranks - per_node, sharing: per_node, bytes }
    }

    /// The same for the worst off: a rank of the smallest node, and the link of the largest.
    pub fn all_to_all(&'a self, bytes: f64) -> Hop<'a> {
        let hop = self.all_pairs(bytes);
        let shift = (self.per_node() - self.nodes.nodes.smallest) as f64;
        let far = hop.far + shift;
        Hop { near: hop.near - shift, far, sharing: hop.sharing * hop.far / far.max(1.0), ..hop }
    }

    /// One rank deals with every other.
    pub fn star(&'a self, bytes: f64) -> Hop<'a> {
        Hop { ranks: 1.0, sharing: 1.0, ..self.all_pairs(bytes) }
    }

    /// Every rank sends `messages` to the rank `distance` away.
    pub fn shift(&'a self, distance: usize, messages: f64, bytes: f64) -> Hop<'a> {
        let hop = Hop { near: messages, far: 0.0, ..self.all_pairs(bytes) };
        let distance = distance.min(self.ranks - distance) as f64;
        let crossing = (distance / self.nodes.runs.largest as f64).min(1.0);
        if self.nodes.count() == 1 {
            hop
        } else {
            Hop { near: 0.0, far: messages, sharing: hop.sharing * crossing, ..hop }
        }
    }

    /// `bytes` in whole elements, and at least one.
    pub fn whole(&self, bytes: usize) -> usize {
        (bytes / self.unit).max(1) * self.unit
    }

    /// The piece where every rank has work from the start.
    pub fn piece(&self) -> usize {
        self.whole(self.figures.piece_bytes)
    }

    /// The piece of `bytes` that flow one way, where short pieces start the next rank sooner.
    pub fn pipeline_piece(&self, bytes: usize) -> usize {
        const DEPTH: usize = 16;
        let least = self.figures.least_piece_bytes;
        let piece = (bytes / DEPTH).div_ceil(least).next_power_of_two() * least;
        if self.crowded() { self.piece() } else { self.whole(piece).min(self.piece()) }
    }

    /// The piece where a rank holds `count` of them at once.
    pub fn held_piece(&self, count: usize) -> usize {
        self.whole(self.figures.scratch_bytes / count).min(self.piece())
    }

    /// The segment of a vector that the ranks share out.
    pub fn shared_segment(&self) -> usize {
        self.whole((self.figures.piece_bytes * self.ranks).min(self.figures.scratch_bytes))
    }
}

/// The cost of `bytes` in segments, one after another.
pub(crate) fn in_turn(bytes: usize, segment: usize, pass: impl Fn(f64) -> Cost) -> Cost {
    let passes = bytes.div_ceil(segment).max(1) as f64;
    pass(bytes as f64 / passes) * passes
}

/// The cost of `bytes` in segments that overlap.
pub(crate) fn in_pipeline(m: &Model, bytes: usize, segment: usize, pass: impl Fn(f64) -> Cost) -> Cost {
    let passes = bytes.div_ceil(segment).max(1) as f64;
    let one = pass(bytes as f64 / passes);
    if !m.crowded() {
        return one.pipelined(passes);
    }
    // Ranks take turns, so the stages overlap only from one poolful to the next.
    let pools = (bytes.div_ceil(m.figures.pool_bytes).max(1) as f64).min(passes);
    let first = one.time + (passes / pools - 1.0) * (one.time - pass(0.0).time);
    Cost { time: first + (pools - 1.0) * (m.pass() + (one.work + one.link) * passes / pools), ..one * passes }
}
