//! Splitting part of any graph: one side grows greedily from a far corner, and then vertices change sides in the manner
//! of Fiduccia and Mattheyses.

use super::Edge;
use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// Passes that try to improve a split. The bound keeps the time near-linear.
const PASSES: usize = 4;

/// A pass gives up after this many moves that find nothing better.
const PATIENCE: usize = 64;

const ABSENT: usize = usize::MAX;

/// Each vertex's neighbours and the weights of the edges to them, whichever way those point.
type Links = Vec<Vec<(usize, i64)>>;

pub(super) struct Network {
    links: Links,
    /// Each vertex's position in the part being split, or `ABSENT`.
    positions: Vec<usize>,
}

impl Network {
    pub fn new(size: u32, edges: impl Iterator<Item = Edge>) -> Self {
        let mut links = vec![Vec::new(); size as usize];
        for (from, to, weight) in edges.filter(|&(from, to, weight)| from != to && weight > 0) {
            links[from as usize].push((to as usize, weight.into()));
            links[to as usize].push((from as usize, weight.into()));
        }
        Self { links, positions: vec![ABSENT; size as usize] }
    }

    /// Orders `vertices` so that little weight joins the first `cut` to the rest.
    pub fn bisect(&mut self, vertices: &mut [u32], cut: usize) {
        let links = self.among(vertices);
        let order = outward(&links, *outward(&links, 0).last().expect("there are vertices"));
        // Which growth suits a graph depends on its shape: a disc, or stripes that run one way or the other.
        let growths: [Preference; 3] =
            [|time, _| (-time, 0), |time, vertex| (time, vertex as i64), |time, vertex| (time, -(vertex as i64))];
        let splits = growths.into_iter().map(|preference| {
            let mut split = Split::new(&links, preference);
            split.grow(&order, cut);
            for _ in 0..PASSES {
                if !split.improve(cut) {
                    break;
                }
            }
            split
        });
        let best = splits.min_by_key(|split| split.weight).expect("there are growths");
        let mut sides: Vec<_> = best.inside.iter().map(Reverse).zip(vertices.iter().copied()).collect();
        sides.sort_unstable();
        vertices.iter_mut().zip(sides).for_each(|(slot, (_, vertex))| *slot = vertex);
    }

    /// The edges between `vertices`, which are renumbered by position.
    fn among(&mut self, vertices: &[u32]) -> Links {
        vertices.iter().enumerate().for_each(|(position, &vertex)| self.positions[vertex as usize] = position);
        let links = vertices.iter().map(|&vertex| {
            let renumbered = self.links[vertex as usize].iter().map(|&(other, weight)| (self.positions[other], weight));
            renumbered.filter(|&(other, _)| other != ABSENT).collect()
        });
        let links = links.collect();
        vertices.iter().for_each(|&vertex| self.positions[vertex as usize] = ABSENT);
        links
    }
}

/// Every vertex, breadth first from `start`, and then those it cannot reach.
fn outward(links: &Links, start: usize) -> Vec<usize> {
    let (mut order, mut seen, mut next) = (Vec::with_capacity(links.len()), vec![false; links.len()], 0);
    for root in std::iter::once(start).chain(0..links.len()) {
        order.extend((!std::mem::replace(&mut seen[root], true)).then_some(root));
        while let Some(&vertex) = order.get(next) {
            let others = links[vertex].iter().map(|&(other, _)| other);
            order.extend(others.filter(|&other| !std::mem::replace(&mut seen[other], true)));
            next += 1;
        }
    }
    order
}

/// Ranks vertices of equal gain, by the time when they were queued and their number.
type Preference = fn(i64, usize) -> (i64, i64);

/// A vertex that could change sides: its gain when queued, what breaks a tie, and the vertex.
type Candidate = (i64, (i64, i64), usize);

/// Two sides, and the weight between them.
struct Split<'a> {
    links: &'a Links,
    inside: Vec<bool>,
    inside_count: usize,
    weight: i64,
    /// How far the weight would fall if a vertex changed sides.
    gains: Vec<i64>,
    /// The vertices outside, and inside, that may move. Entries whose gain or side has changed are skipped.
    queues: [BinaryHeap<Candidate>; 2],
    moved: Vec<bool>,
    time: i64,
    preference: Preference,
}

impl<'a> Split<'a> {
    fn new(links: &'a Links, preference: Preference) -> Self {
        let gains = links.iter().map(|edges| -edges.iter().map(|&(_, weight)| weight).sum::<i64>()).collect();
        let (inside, moved, queues) = (vec![false; links.len()], vec![false; links.len()], Default::default());
        Self { links, inside, inside_count: 0, weight: 0, gains, queues, moved, time: 0, preference }
    }

    /// Takes the best neighbour of the inside until it has `target` vertices, or else the next of `seeds`.
    fn grow(&mut self, seeds: &[usize], target: usize) {
        let mut seeds = seeds.iter().copied();
        while self.inside_count < target {
            let next = self.take(false).or_else(|| seeds.find(|&seed| !self.inside[seed]));
            self.flip(next.expect("a vertex is outside"));
        }
    }

    /// Moves vertices to and fro, each once, and keeps the best balanced state. Says whether that was progress.
    fn improve(&mut self, target: usize) -> bool {
        self.moved.fill(false);
        self.queues.iter_mut().for_each(BinaryHeap::clear);
        (0..self.links.len()).for_each(|vertex| self.offer(vertex));
        let (before, mut best, mut since_best) = (self.weight, self.weight, Vec::new());
        while let Some(vertex) = self.take(self.inside_count > target).filter(|_| since_best.len() < PATIENCE) {
            self.flip(vertex);
            since_best.push(vertex);
            if self.inside_count == target && self.weight < best {
                best = self.weight;
                since_best.clear();
            }
        }
        since_best.into_iter().for_each(|vertex| self.flip(vertex));
        best < before
    }

    fn offer(&mut self, vertex: usize) {
        let candidate = (self.gains[vertex], (self.preference)(self.time, vertex), vertex);
        self.queues[usize::from(self.inside[vertex])].push(candidate);
    }

    fn take(&mut self, inside: bool) -> Option<usize> {
        let mut candidates = std::iter::from_fn(|| self.queues[usize::from(inside)].pop());
        candidates.find(|&(gain, _, vertex)| !self.moved[vertex] && gain == self.gains[vertex]).map(|entry| entry.2)
    }

    fn flip(&mut self, vertex: usize) {
        let inside = !self.inside[vertex];
        self.inside[vertex] = inside;
        self.inside_count = if inside { self.inside_count + 1 } else { self.inside_count - 1 };
        self.moved[vertex] = true;
        self.weight -= self.gains[vertex];
        self.gains[vertex] = -self.gains[vertex];
        self.time += 1;
        for &(other, weight) in &self.links[vertex] {
            self.gains[other] += if self.inside[other] == inside { -2 * weight } else { 2 * weight };
            if !self.moved[other] {
                self.offer(other);
            }
        }
    }
}
