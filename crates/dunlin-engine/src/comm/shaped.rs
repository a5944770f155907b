//! Making communicators that have a topology.

use crate::topology::{Cartesian, DistGraph, Edge, Graph, Location, Neighborhood, Topology, place_edges};
use crate::{CommId, Engine, Mpi, Peer, Result, error};

impl Engine {
    pub(super) fn location(&self, peer: Peer) -> Location {
        Location { node: self.job.node_of(peer.0), cache: self.job.cache_of(peer.0) }
    }

    /// Where each rank runs, if `reorder` is allowed and could gain anything.
    fn locations(&self, id: CommId, reorder: bool) -> Result<Option<Vec<Location>>> {
        let roster = &self.intracomm(id)?.roster;
        if roster.spans_jobs() {
            return Ok(None);
        }
        let locations = roster.local.group.peers().map(|peer| self.location(peer));
        let first = locations.clone().next();
        Ok((reorder && locations.clone().any(|location| Some(location) != first)).then(|| locations.collect()))
    }

    /// This rank's place among `size`, chosen by `place` if ranks may be reordered.
    fn map(
        &self,
        id: CommId,
        size: u32,
        reorder: bool,
        place: impl FnOnce(&[Location]) -> Vec<Option<u32>>,
    ) -> Result<Option<u32>> {
        let rank = self.comm(id)?.rank;
        Ok(match self.locations(id, reorder)? {
            Some(locations) => place(&locations)[rank as usize],
            None => (rank < size).then_some(rank),
        })
    }

    /// This rank's place in the grid; `None` if it is left out.
    pub fn cart_map(&self, id: CommId, grid: &Cartesian, reorder: bool) -> Result<Option<u32>> {
        self.map(id, grid.size(), reorder, |locations| grid.place(locations))
    }

    /// This rank's place in the graph; `None` if it is left out.
    pub fn graph_map(&self, id: CommId, graph: &Graph, reorder: bool) -> Result<Option<u32>> {
        self.map(id, graph.size(), reorder, |locations| graph.place(locations))
    }
}

impl Mpi {
    fn split_shaped(
        &mut self,
        parent: CommId,
        place: Option<(u32, u32)>,
        topology: Topology,
    ) -> Result<Option<CommId>> {
        let (color, key) = place.map(|(color, key)| (color as i32, key as i32)).unzip();
        Ok(self.split(parent, color, key.unwrap_or(0))?.inspect(|&id| self.set_topology(id, topology)))
    }

    pub fn cart_create(&mut self, parent: CommId, grid: Cartesian, reorder: bool) -> Result<Option<CommId>> {
        let rank = self.cart_map(parent, &grid, reorder)?;
        self.split_shaped(parent, rank.map(|rank| (0, rank)), Topology::Cartesian(grid))
    }

    pub fn graph_create(&mut self, parent: CommId, graph: Graph, reorder: bool) -> Result<Option<CommId>> {
        let rank = self.graph_map(parent, &graph, reorder)?;
        self.split_shaped(parent, rank.map(|rank| (0, rank)), Topology::Graph(graph))
    }

    /// `remain` has an entry for each dimension.
    pub fn cart_sub(&mut self, parent: CommId, remain: &[i32]) -> Result<CommId> {
        let comm = self.comm(parent)?;
        let Some(Topology::Cartesian(grid)) = comm.topology.as_deref() else {
            return Err(error!(Topology, "{} has no Cartesian topology", comm.title()));
        };
        let (color, key, slice) = grid.sub(comm.rank, remain);
        Ok(self
            .split_shaped(parent, Some((color, key)), Topology::Cartesian(slice))?
            .expect("every rank is in a slice"))
    }

    /// `MPI_Dist_graph_create`: each rank gives any of the edges.
    pub fn dist_graph_create(
        &mut self,
        parent: CommId,
        edges: &[Edge],
        weighted: bool,
        reorder: bool,
    ) -> Result<CommId> {
        let comm = self.intracomm(parent)?;
        let (rank, mut by_rank) = (comm.rank, vec![Vec::new(); comm.roster.team.size as usize]);
        for &(from, to, weight) in edges {
            by_rank[from as usize].push([from, to, weight]);
            if to != from {
                by_rank[to as usize].push([from, to, weight]);
            }
        }
        let mine = self.alltoallv_of(parent, &by_rank)?;
        let graph = DistGraph::from_edges(rank, mine.into_iter().map(Edge::from), weighted);
        self.dist_graph_create_adjacent(parent, graph, reorder)
    }

    /// `MPI_Dist_graph_create_adjacent`: each rank gives the edges of the vertex that has its number.
    pub fn dist_graph_create_adjacent(&mut self, parent: CommId, graph: DistGraph, reorder: bool) -> Result<CommId> {
        let (rank, graph) = match self.locations(parent, reorder)? {
            Some(locations) => self.reassign_vertices(parent, &graph, &locations)?,
            None => (self.comms[parent].rank, graph),
        };
        Ok(self.split_shaped(parent, Some((0, rank)), Topology::Distributed(graph))?.expect("every rank is a vertex"))
    }

    /// Chooses this rank's vertex, and learns that vertex's edges in the order that they were given.
    fn reassign_vertices(
        &mut self,
        parent: CommId,
        graph: &DistGraph,
        locations: &[Location],
    ) -> Result<(u32, DistGraph)> {
        let rank = self.comms[parent].rank;
        let mut gather = |side: &Neighborhood| {
            let mine: Vec<_> =
                side.ranks().iter().zip(side.weights()).map(|(&other, &weight)| [rank, other, weight]).collect();
            let venue = self.next_venue(parent);
            self.allgatherv_at(venue, &mine)
        };
        let (sources, destinations) = (gather(graph.sources())?, gather(graph.destinations())?);
        let edges: Vec<Edge> = destinations.iter().map(|&edge| edge.into()).collect();
        let vertex = place_edges(locations, &edges)[rank as usize].expect("every rank is a vertex");
        let side = |edges: &[[u32; 3]]| -> (Vec<_>, Vec<_>) {
            edges.iter().filter(|edge| edge[0] == vertex).map(|edge| (edge[1] as i32, edge[2] as i32)).unzip()
        };
        let (from, to, weighted) = (side(&sources), side(&destinations), graph.weighted());
        let (from_weights, to_weights) = weighted.then_some((&from.1[..], &to.1[..])).unzip();
        Ok((vertex, DistGraph::adjacent(&from.0, from_weights, &to.0, to_weights, locations.len() as u32)?))
    }
}
