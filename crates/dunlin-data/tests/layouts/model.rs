//! Random datatypes, each with its type map written out entry by entry as the standard defines it.

use dunlin_data::{Datatype, Distribution, Named, Order};
use proptest::prelude::RngExt;
use proptest::test_runner::TestRng;

pub struct Model {
    pub datatype: Datatype,
    pub map: Vec<(Named, i64)>,
}

/// The most entries that a random type map has.
const ENTRIES: i64 = 3000;

/// No random type has this one. In a map it marks the upper bound of a part, which Dunlin's extents cover.
const PART_END: Named = Named::Packed;

impl Model {
    pub fn named(named: Named) -> Self {
        let map = match named {
            Named::DoubleInt => vec![(Named::Double, 0), (Named::Int, 8)],
            Named::ShortInt => vec![(Named::Short, 0), (Named::Int, 4)],
            _ => vec![(named, 0)],
        };
        Self { datatype: Datatype::named(named).clone(), map }
    }

    pub fn data(&self) -> impl Iterator<Item = (Named, i64)> {
        self.map.iter().copied().filter(|&(named, _)| named.size() > 0 && named != PART_END)
    }

    fn markers(&self, kind: Named) -> impl Iterator<Item = i64> {
        self.map.iter().filter(move |entry| entry.0 == kind).map(|entry| entry.1)
    }

    pub fn true_bounds(&self) -> (i64, i64) {
        let ends = self.data().map(|(named, at)| at + named.size() as i64);
        (self.data().map(|entry| entry.1).min().unwrap_or(0), ends.max().unwrap_or(0))
    }

    pub fn bounds(&self) -> (i64, i64) {
        let (start, end) = self.true_bounds();
        let lb = self.markers(Named::Lb).min().unwrap_or(start);
        let alignment = self.data().map(|(named, _)| named.size() as i64).max().unwrap_or(1);
        let padded = (self.markers(PART_END).fold(end, i64::max)..).find(|ub| (ub - lb) % alignment == 0).unwrap();
        (lb, self.markers(Named::Ub).max().unwrap_or(padded))
    }

    pub fn extent(&self) -> i64 {
        let (lb, ub) = self.bounds();
        ub - lb
    }

    /// The type map of blocks of this type, each given by its displacement in bytes and its length.
    fn blocks(&self, blocks: impl IntoIterator<Item = (i64, i64)>) -> Vec<(Named, i64)> {
        let extent = self.extent();
        let origins = blocks.into_iter().flat_map(|(at, length)| (0..length).map(move |item| at + item * extent));
        let end = self.data().next().map(|_| (PART_END, self.bounds().1));
        let entries = self.map.iter().copied().filter(|entry| entry.0 != PART_END).chain(end);
        origins.flat_map(|origin| entries.clone().map(move |(named, at)| (named, origin + at))).collect()
    }

    /// The displacement of each packed byte of `count` items.
    pub fn bytes(&self, count: usize) -> Vec<i64> {
        let entries = self.blocks([(0, count as i64)]);
        entries
            .into_iter()
            .filter(|entry| entry.0 != PART_END)
            .flat_map(|(named, at)| at..at + named.size() as i64)
            .collect()
    }

    pub fn random(rng: &mut TestRng, depth: usize) -> Self {
        use Named::*;
        if depth == 0 {
            let leaves = [Char, Short, Int, Float, Double, Double, Long, LongDouble, DoubleInt, ShortInt];
            return Self::named(leaves[rng.random_range(0..leaves.len())]);
        }
        let inner = Self::random(rng, depth - 1);
        let (of, extent) = (&inner.datatype, inner.extent());
        let room = (ENTRIES / inner.map.len().max(1) as i64).max(1);
        let count = up_to(rng, room.min(70));
        let longest = (room / count.max(1)).min([1, 3, 12, 40][rng.random_range(0..4)]);
        let length = up_to(rng, longest);
        let lengths: Vec<_> = (0..count).map(|_| up_to(rng, longest)).collect();
        let places = places(rng, count, longest);
        let byte_places: Vec<_> = places.iter().map(|place| place * (extent + 1)).collect();
        let scaled = places.iter().map(|place| place * extent);
        let stride = [length, length + 1, -length, rng.random_range(-80..80)][rng.random_range(0..4)];
        let evenly = |stride: i64| inner.blocks((0..count).map(|block| (block * stride, length)));
        let (datatype, map) = match rng.random_range(0..14) {
            0 => (Datatype::dup(of), inner.map.clone()),
            1 => (Datatype::contiguous(count, of), inner.blocks([(0, count)])),
            2 | 3 => (Datatype::vector(count, length, stride, of), evenly(stride * extent)),
            4 => (Datatype::hvector(count, length, stride * 4, of), evenly(stride * 4)),
            5 => (Datatype::indexed(&lengths, &places, of), inner.blocks(scaled.zip(lengths))),
            6 => (Datatype::hindexed(&lengths, &byte_places, of), inner.blocks(byte_places.into_iter().zip(lengths))),
            7 => (Datatype::indexed_block(length, &places, of), inner.blocks(scaled.map(|at| (at, length)))),
            8 => (
                Datatype::hindexed_block(length, &byte_places, of),
                inner.blocks(byte_places.iter().map(|&at| (at, length))),
            ),
            9 => {
                let (lb, extent) = (rng.random_range(-9..9), [8, 4, extent + 8, -extent, 0][rng.random_range(0..5)]);
                (Datatype::resized(lb, extent, of), bounded(inner.map.clone(), lb, extent))
            }
            10 if room >= 216 => return inner.subarray(rng),
            11 if room >= 216 => return inner.darray(rng),
            _ => return inner.in_structure(rng, depth),
        };
        Self { datatype: datatype.unwrap(), map }
    }

    fn in_structure(self, rng: &mut TestRng, depth: usize) -> Self {
        let mut parts = vec![self];
        for _ in 0..rng.random_range(0..4) {
            let (marker, depth) = ([Named::Lb, Named::Ub][rng.random_range(0..2)], rng.random_range(0..depth));
            parts.push(if rng.random_ratio(1, 8) { Self::named(marker) } else { Self::random(rng, depth) });
        }
        let (mut lengths, mut places, mut map, mut next) = (vec![], vec![], vec![], rng.random_range(-20..20));
        for part in &parts {
            let length = up_to(rng, if part.map.len() < 100 { 3 } else { 1 });
            map.extend(part.blocks([(next, length)]));
            lengths.push(length);
            places.push(next);
            next += length * part.extent() + [0, 0, 3, 8, 100][rng.random_range(0..5)];
        }
        let types: Vec<_> = parts.into_iter().map(|part| part.datatype).collect();
        Self { datatype: Datatype::structure(&lengths, &places, &types).unwrap(), map }
    }

    /// The type map of the cells of an array whose index in every dimension is `chosen`.
    fn cells(&self, sizes: &[i64], order: Order, chosen: impl Fn(usize, i64) -> bool) -> Vec<(Named, i64)> {
        let step = |dimension: usize| -> i64 {
            if order == Order::C { &sizes[dimension + 1..] } else { &sizes[..dimension] }.iter().product()
        };
        let (total, extent) = (sizes.iter().product(), self.extent());
        let cells = (0..total).filter(|cell| (0..sizes.len()).all(|it| chosen(it, cell / step(it) % sizes[it])));
        bounded(self.blocks(cells.map(|cell| (cell * extent, 1))), 0, total * extent)
    }

    fn subarray(&self, rng: &mut TestRng) -> Self {
        let (sizes, order) = array(rng);
        let subsizes: Vec<_> = sizes.iter().map(|&size| up_to(rng, size)).collect();
        let starts: Vec<_> =
            sizes.iter().zip(&subsizes).map(|(size, part)| rng.random_range(0..=size - part)).collect();
        let map = self.cells(&sizes, order, |it, index| (starts[it]..starts[it] + subsizes[it]).contains(&index));
        Self { datatype: Datatype::subarray(&sizes, &subsizes, &starts, order, &self.datatype).unwrap(), map }
    }

    fn darray(&self, rng: &mut TestRng) -> Self {
        let (sizes, order) = array(rng);
        let (mut grid, mut kinds, mut given, mut blocks, mut position) = (vec![], vec![], vec![], vec![], vec![]);
        for &size in &sizes {
            let (side, extra) = (rng.random_range(1..4), rng.random_range(1..4));
            let share = (size + side - 1) / side;
            let (side, kind, argument, block) = match rng.random_range(0..5) {
                0 => (1, Distribution::None, None, size),
                1 => (side, Distribution::Block, None, share),
                2 => (side, Distribution::Block, Some(share + extra), share + extra),
                3 => (side, Distribution::Cyclic, None, 1),
                _ => (side, Distribution::Cyclic, Some(extra), extra),
            };
            grid.push(side);
            kinds.push(kind);
            given.push(argument);
            blocks.push(block);
            position.push(rng.random_range(0..side));
        }
        let rank = grid.iter().zip(&position).fold(0, |rank, (side, at)| rank * side + at);
        let map = self.cells(&sizes, order, |it, index| index / blocks[it] % grid[it] == position[it]);
        let made = Datatype::darray(grid.iter().product(), rank, &sizes, &kinds, &given, &grid, order, &self.datatype);
        Self { datatype: made.unwrap(), map }
    }
}

/// Seldom zero, and often small.
fn up_to(rng: &mut TestRng, most: i64) -> i64 {
    match rng.random_range(0..30) {
        0 => 0,
        1..12 => rng.random_range(1..=most.min(3)),
        _ => rng.random_range(1..=most),
    }
}

/// Displacements for blocks: ascending, descending or in no order.
fn places(rng: &mut TestRng, count: i64, longest: i64) -> Vec<i64> {
    let (style, mut next) = (rng.random_range(0..4), rng.random_range(-5..5));
    let place = |_| {
        next += longest + rng.random_range(0..3);
        [next, next, -next, rng.random_range(-200..200)][style]
    };
    (0..count).map(place).collect()
}

fn array(rng: &mut TestRng) -> (Vec<i64>, Order) {
    let sizes = (0..rng.random_range(1..=3)).map(|_| rng.random_range(1..=6)).collect();
    (sizes, if rng.random() { Order::C } else { Order::Fortran })
}

fn bounded(mut map: Vec<(Named, i64)>, lb: i64, extent: i64) -> Vec<(Named, i64)> {
    map.retain(|(named, _)| named.size() > 0);
    map.extend([(Named::Lb, lb), (Named::Ub, lb + extent)]);
    map
}
