//! Renumbering ranks so that neighbours share a node, and then a cache.
//!
//! The processes are split in two along node boundaries, then along cache boundaries, and the topology's vertices are split
//! to match each time. Every rank computes the same answer alone, in near-linear time.

mod grid;
mod network;
#[cfg(test)]
mod tests;

use super::{Cartesian, Edge, Graph};
use hashbrown::HashMap;
use network::Network;
use std::cmp::Reverse;

/// Where a process runs. Only equality matters, and caches are compared within a node.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Location {
    pub node: u32,
    pub cache: u32,
}

impl Cartesian {
    /// The new rank of the process at each of `locations`; `None` for those that the grid does not need.
    pub fn place(&self, locations: &[Location]) -> Vec<Option<u32>> {
        place(locations, self.size(), self.links(), |vertices, cut| grid::bisect(self, vertices, cut))
    }

    fn links(&self) -> impl Iterator<Item = Edge> + Clone + '_ {
        (0..self.size()).flat_map(|rank| self.adjacent(rank).filter_map(move |[_, upper]| Some((rank, upper?, 1))))
    }
}

impl Graph {
    /// The new rank of the process at each of `locations`; `None` for those that the graph does not need.
    pub fn place(&self, locations: &[Location]) -> Vec<Option<u32>> {
        let edges = (0..self.size()).flat_map(|from| self.adjacent(from).iter().map(move |&to| (from, to, 1)));
        place_network(locations, self.size(), edges)
    }
}

/// The new rank of the process at each of `locations`, in a graph that has them all, so that none is `None`.
pub fn place_edges(locations: &[Location], edges: &[Edge]) -> Vec<Option<u32>> {
    place_network(locations, locations.len() as u32, edges.iter().copied())
}

fn place_network(locations: &[Location], size: u32, edges: impl Iterator<Item = Edge> + Clone) -> Vec<Option<u32>> {
    let mut network = None;
    place(locations, size, edges.clone(), |vertices, cut| {
        network.get_or_insert_with(|| Network::new(size, edges.clone())).bisect(vertices, cut);
    })
}

/// `bisect` orders the vertices that it is given so that few edges cross the position that it is given.
fn place(
    locations: &[Location],
    size: u32,
    edges: impl Iterator<Item = Edge> + Clone,
    mut bisect: impl FnMut(&mut [u32], usize),
) -> Vec<Option<u32>> {
    let processes = most_compact(locations, size);
    let seats: Vec<Location> = processes.iter().map(|&process| locations[process]).collect();
    let mut vertices: Vec<u32> = (0..size).collect();
    divide(&seats, &mut vertices, &mut bisect);

    let mut ranks = vec![None; locations.len()];
    let mut homes = vec![Location::default(); size as usize];
    for (&process, &vertex) in processes.iter().zip(&vertices) {
        ranks[process] = Some(vertex);
        homes[vertex as usize] = locations[process];
    }
    if crossings(&homes, edges.clone()) < crossings(locations, edges) {
        ranks
    } else {
        (0..locations.len() as u32).map(|rank| (rank < size).then_some(rank)).collect()
    }
}

/// `size` of the processes, grouped by node and cache. The fullest come first, so that few are used.
fn most_compact(locations: &[Location], size: u32) -> Vec<usize> {
    let (mut on_node, mut on_cache) = (HashMap::<u32, u32>::new(), HashMap::<Location, u32>::new());
    for location in locations {
        *on_node.entry(location.node).or_default() += 1;
        *on_cache.entry(*location).or_default() += 1;
    }
    let mut processes: Vec<usize> = (0..locations.len()).collect();
    processes.sort_by_cached_key(|&process| {
        let location = &locations[process];
        (Reverse(on_node[&location.node]), location.node, Reverse(on_cache[location]), location.cache)
    });
    processes.truncate(size as usize);
    processes
}

/// Orders `vertices` so that each stands beside its seat.
fn divide(seats: &[Location], vertices: &mut [u32], bisect: &mut impl FnMut(&mut [u32], usize)) {
    let boundaries = |level: fn(&Location) -> u32| -> Vec<usize> {
        (1..seats.len()).filter(|&at| level(&seats[at - 1]) != level(&seats[at])).collect()
    };
    let mut cuts = boundaries(|seat| seat.node);
    if cuts.is_empty() {
        cuts = boundaries(|seat| seat.cache);
    }
    // Nine nodes split as three and six, rather than four and five, so that a square can end up as nine squares.
    let ways = largest_prime_factor(cuts.len() + 1);
    let Some(&cut) = cuts.iter().min_by_key(|cut| cut.abs_diff(seats.len() * (ways / 2) / ways)) else {
        return vertices.sort_unstable();
    };
    bisect(vertices, cut);
    divide(&seats[..cut], &mut vertices[..cut], bisect);
    divide(&seats[cut..], &mut vertices[cut..], bisect);
}

fn largest_prime_factor(number: usize) -> usize {
    let smallest = (2..=number.isqrt()).find(|&factor| number.is_multiple_of(factor));
    smallest.map_or(number, |factor| largest_prime_factor(number / factor))
}

/// The weight of the edges that leave a node, and of those that leave a cache, given each vertex's home.
fn crossings(homes: &[Location], edges: impl Iterator<Item = Edge>) -> (u64, u64) {
    edges.fold((0, 0), |(nodes, caches), (from, to, weight)| {
        let (from, to, weight) = (homes[from as usize], homes[to as usize], u64::from(weight));
        (nodes + weight * u64::from(from.node != to.node), caches + weight * u64::from(from != to))
    })
}
