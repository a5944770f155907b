//! Virtual topologies: who neighbours whom, and where to put ranks so that neighbours are close.

mod cartesian;
mod dims;
mod graph;
mod place;

pub use cartesian::Cartesian;
pub use dims::dims_create;
pub use graph::{DistGraph, Edge, Graph, Neighborhood};
pub use place::{Location, place_edges};

use crate::{Result, error};
use dunlin_coll::Neighbors;

/// The topology of a communicator.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Topology {
    Cartesian(Cartesian),
    Graph(Graph),
    Distributed(DistGraph),
}

impl Topology {
    /// The neighbours of the calling process, which has `rank`, in the order that neighbourhood collectives use.
    pub fn neighbors(&self, rank: u32) -> Neighbors {
        let present = |ranks: &[u32]| ranks.iter().copied().map(Some).collect::<Vec<_>>();
        let mutual = |ranks: Vec<_>, cartesian| Neighbors { sources: ranks.clone(), destinations: ranks, cartesian };
        match self {
            Self::Cartesian(grid) => mutual(grid.adjacent(rank).flatten().collect(), true),
            Self::Graph(graph) => mutual(present(graph.adjacent(rank)), false),
            Self::Distributed(graph) => Neighbors {
                sources: present(graph.sources().ranks()),
                destinations: present(graph.destinations().ranks()),
                cartesian: false,
            },
        }
    }
}

/// Checks a rank that the user gave. `role` is what the rank is to them, and `whole` what has the `size` ranks.
fn check_rank(role: &str, rank: i32, whole: &str, size: u32) -> Result<u32> {
    let last = i64::from(size) - 1;
    u32::try_from(rank)
        .ok()
        .filter(|&rank| rank < size)
        .ok_or_else(|| error!(Rank, "{role} {rank} is not in the {whole}, which has ranks 0 to {last}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neighbors_come_in_buffer_order() {
        let grid = Topology::Cartesian(Cartesian::new(&[2, 3], &[0, 1], 6).unwrap()).neighbors(0);
        assert_eq!(grid.sources, [None, Some(3), Some(2), Some(1)]);
        assert!(grid.cartesian && grid.destinations == grid.sources);

        let graph = Topology::Graph(Graph::new(&[2, 3, 4], &[2, 1, 0, 0], 3).unwrap()).neighbors(0);
        assert_eq!(graph.destinations, [Some(2), Some(1)]);
        assert!(!graph.cartesian && graph.destinations == graph.sources);

        let own = Topology::Distributed(DistGraph::adjacent(&[1], None, &[2, 2], None, 3).unwrap()).neighbors(0);
        assert_eq!((own.sources, own.destinations), (vec![Some(1)], vec![Some(2), Some(2)]));
    }
}
