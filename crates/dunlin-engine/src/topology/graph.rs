//! Graph topologies: one that every rank holds whole, and one of which each holds its own edges.

use super::check_rank;
use crate::{Result, error};

/// A directed edge: source, destination and weight.
pub type Edge = (u32, u32, u32);

/// A whole graph, in the layout of `MPI_Graph_create`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Graph {
    index: Box<[u32]>,
    edges: Box<[u32]>,
}

impl Graph {
    /// A graph on a communicator of `available` ranks. `edges` has [`Self::edge_count`] entries.
    pub fn new(index: &[i32], edges: &[i32], available: u32) -> Result<Self> {
        let (size, expected, given) = (index.len(), Self::edge_count(index)?, edges.len());
        if size > available as usize {
            return Err(error!(Arg, "a graph of {size} nodes needs more than the communicator's {available} ranks"));
        }
        if given != expected {
            return Err(error!(Arg, "the index counts {expected} edges, but {given} are given"));
        }
        Ok(Self {
            index: index.iter().map(|&end| end as u32).collect(),
            edges: edges
                .iter()
                .map(|&rank| check_rank("neighbour", rank, "graph", size as u32))
                .collect::<Result<_>>()?,
        })
    }

    /// Checks `index`, the running total of the nodes' degrees, and gives the length of the edge list.
    pub fn edge_count(index: &[i32]) -> Result<usize> {
        let total = index.iter().enumerate().try_fold(0, |before, (node, &end)| match end < before {
            true => Err(error!(Arg, "index[{node}] is {end}, but must be at least {before}")),
            false => Ok(end),
        })?;
        Ok(total as usize)
    }

    /// The number of ranks.
    pub fn size(&self) -> u32 {
        self.index.len() as u32
    }

    pub fn index(&self) -> &[u32] {
        &self.index
    }

    pub fn edges(&self) -> &[u32] {
        &self.edges
    }

    pub fn neighbors(&self, rank: i32) -> Result<&[u32]> {
        Ok(self.adjacent(check_rank("rank", rank, "graph", self.size())?))
    }

    pub(super) fn adjacent(&self, rank: u32) -> &[u32] {
        let start = rank.checked_sub(1).map_or(0, |before| self.index[before as usize]);
        &self.edges[start as usize..self.index[rank as usize] as usize]
    }
}

/// One rank's sources, or its destinations.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Neighborhood {
    ranks: Vec<u32>,
    /// 1 throughout in an unweighted graph.
    weights: Vec<u32>,
}

impl Neighborhood {
    fn new(role: &str, ranks: &[i32], weights: Option<&[i32]>, size: u32) -> Result<Self> {
        debug_assert!(weights.is_none_or(|weights| weights.len() == ranks.len()));
        let mut checked = Self::default();
        for (index, &rank) in ranks.iter().enumerate() {
            let weight = weights.map_or(1, |weights| weights[index]);
            let negative = |_| error!(Arg, "{role} {rank} has weight {weight}, which is negative");
            checked.push(check_rank(role, rank, "communicator", size)?, u32::try_from(weight).map_err(negative)?);
        }
        Ok(checked)
    }

    fn push(&mut self, rank: u32, weight: u32) {
        self.ranks.push(rank);
        self.weights.push(weight);
    }

    pub fn ranks(&self) -> &[u32] {
        &self.ranks
    }

    pub fn weights(&self) -> &[u32] {
        &self.weights
    }
}

/// The edges of a distributed graph that touch one rank.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DistGraph {
    sources: Neighborhood,
    destinations: Neighborhood,
    weighted: bool,
}

impl DistGraph {
    /// From the arguments of `MPI_Dist_graph_create_adjacent` on `size` ranks. `None` is `MPI_UNWEIGHTED`.
    pub fn adjacent(
        sources: &[i32],
        source_weights: Option<&[i32]>,
        destinations: &[i32],
        destination_weights: Option<&[i32]>,
        size: u32,
    ) -> Result<Self> {
        Ok(Self {
            sources: Neighborhood::new("source", sources, source_weights, size)?,
            destinations: Neighborhood::new("destination", destinations, destination_weights, size)?,
            weighted: source_weights.is_some() || destination_weights.is_some(),
        })
    }

    /// Checks the `degrees` of `MPI_Dist_graph_create`, and gives the length of its destination and weight lists.
    pub fn edge_count(degrees: &[i32]) -> Result<usize> {
        let checked = degrees.iter().enumerate().map(|(index, &degree)| {
            usize::try_from(degree).map_err(|_| error!(Arg, "degrees[{index}] is {degree}, which is negative"))
        });
        checked.sum()
    }

    /// The edges that one rank passes to `MPI_Dist_graph_create` on `size` ranks.
    pub fn edges(
        sources: &[i32],
        degrees: &[i32],
        destinations: &[i32],
        weights: Option<&[i32]>,
        size: u32,
    ) -> Result<Vec<Edge>> {
        let (expected, given) = (Self::edge_count(degrees)?, destinations.len());
        if given != expected {
            return Err(error!(Arg, "the degrees add up to {expected}, but {given} destinations are given"));
        }
        let sources = Neighborhood::new("source", sources, None, size)?.ranks;
        let sources =
            sources.iter().zip(degrees).flat_map(|(&rank, &degree)| std::iter::repeat_n(rank, degree as usize));
        let Neighborhood { ranks, weights } = Neighborhood::new("destination", destinations, weights, size)?;
        Ok(sources.zip(ranks).zip(weights).map(|((from, to), weight)| (from, to, weight)).collect())
    }

    /// Keeps those of `edges` that touch `rank`, in their order.
    pub fn from_edges(rank: u32, edges: impl IntoIterator<Item = Edge>, weighted: bool) -> Self {
        let mut graph = Self { sources: Neighborhood::default(), destinations: Neighborhood::default(), weighted };
        for (from, to, weight) in edges {
            if to == rank {
                graph.sources.push(from, weight);
            }
            if from == rank {
                graph.destinations.push(to, weight);
            }
        }
        graph
    }

    pub fn sources(&self) -> &Neighborhood {
        &self.sources
    }

    pub fn destinations(&self) -> &Neighborhood {
        &self.destinations
    }

    /// Whether the user gave weights.
    pub fn weighted(&self) -> bool {
        self.weighted
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Error, ErrorClass};

    #[test]
    fn graphs_may_have_loops_repeats_and_lone_nodes() {
        let graph = Graph::new(&[3, 3, 5], &[0, 2, 2, 0, 0], 4).unwrap();
        assert_eq!([0, 1, 2].map(|rank| graph.neighbors(rank).unwrap()), [&[0, 2, 2][..], &[], &[0, 0]]);
        assert_eq!(Graph::new(&[], &[], 4).unwrap().size(), 0);
    }

    #[test]
    fn a_rank_keeps_the_edges_that_touch_it() {
        let edges = DistGraph::edges(&[2, 0, 1], &[2, 0, 2], &[1, 0, 1, 2], Some(&[5, 6, 7, 8]), 3).unwrap();
        assert_eq!(edges, [(2, 1, 5), (2, 0, 6), (1, 1, 7), (1, 2, 8)]);
        let expected = DistGraph::adjacent(&[2, 1], Some(&[5, 7]), &[1, 2], Some(&[7, 8]), 3);
        assert_eq!(Ok(DistGraph::from_edges(1, edges, true)), expected);
    }

    #[test]
    fn errors_name_the_value() {
        let (arg, rank) = (ErrorClass::Arg, ErrorClass::Rank);
        let stranger = "source 3 is not in the communicator, which has ranks 0 to 2";
        let negative = "destination 1 has weight -2, which is negative";
        for (error, class, sentence) in [
            (Graph::new(&[2, 1], &[0], 2).err(), arg, "index[1] is 1, but must be at least 2"),
            (Graph::new(&[0; 3], &[], 2).err(), arg, "a graph of 3 nodes needs more than the communicator's 2 ranks"),
            (Graph::new(&[1, 1], &[2], 4).err(), rank, "neighbour 2 is not in the graph, which has ranks 0 to 1"),
            (DistGraph::adjacent(&[3], None, &[], None, 3).err(), rank, stranger),
            (DistGraph::edges(&[0], &[1], &[1], Some(&[-2]), 3).err(), arg, negative),
            (DistGraph::edge_count(&[1, -1]).err(), arg, "degrees[1] is -1, which is negative"),
        ] {
            assert_eq!(error, Some(Error::new(class, sentence)));
        }
    }
}
