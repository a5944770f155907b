//! Virtual topologies.

use super::communicators::derive;
use super::{comm_free, comm_rank, comm_size, enter};
use crate::abi::{Dialect, Family};
use crate::args::{Array, Comm, Constant, Handle, Info, length};
use crate::constants::standard;
use crate::fault::{Result, fault};
use dunlin_engine::Party;
use dunlin_engine::topology::{self, Cartesian, DistGraph, Graph, Neighborhood, Topology};
use std::sync::Arc;

type Ints = Array<i32>;

fn topology_of(comm: Comm) -> Result<Option<Arc<Topology>>> {
    Ok(enter()?.comm_topology(comm.id()?)?.cloned())
}

macro_rules! readers {
    ($($name:ident: $variant:ident($type:ty) $what:literal,)*) => {$(
        fn $name<T>(comm: Comm, read: impl FnOnce(&$type) -> Result<T>) -> Result<T> {
            match topology_of(comm)?.as_deref() {
                Some(Topology::$variant(topology)) => read(topology),
                _ => Err(fault!(Topology, "the communicator has no {} topology", $what)),
            }
        }
    )*};
}

readers! {
    with_grid: Cartesian(Cartesian) "Cartesian",
    with_graph: Graph(Graph) "graph",
    with_dist_graph: Distributed(DistGraph) "distributed graph",
}

/// Writes as many of `values` as the program has `room` for.
fn write_some(array: Ints, (name, room): (&'static str, i32), values: &[u32]) -> Result<()> {
    array.write(values.iter().take(length(name, room)?).map(|&value| value as i32))
}

pub fn topo_test(comm: Comm) -> Result<Constant> {
    let kind = match topology_of(comm)?.as_deref() {
        Some(Topology::Cartesian(_)) => standard::CART,
        Some(Topology::Graph(_)) => standard::GRAPH,
        Some(Topology::Distributed(_)) => standard::DIST_GRAPH,
        None => standard::UNDEFINED,
    };
    Ok(Constant(Family::Topology, kind))
}

fn dimensions(ndims: i32) -> Result<usize> {
    usize::try_from(ndims).map_err(|_| fault!(Dims, "ndims {ndims} is negative"))
}

pub fn dims_create(nodes: i32, ndims: i32, dims: Ints) -> Result<()> {
    let mut chosen = dims.read(dimensions(ndims)?)?.to_vec();
    topology::dims_create(nodes, &mut chosen)?;
    dims.write(chosen)
}

fn new_grid(comm: Comm, ndims: i32, dims: Ints, periods: Ints) -> Result<Cartesian> {
    let (size, ndims) = (comm_size(comm)?, dimensions(ndims)?);
    Ok(Cartesian::new(dims.read(ndims)?, periods.read(ndims)?, size)?)
}

pub fn cart_create(comm: Comm, ndims: i32, dims: Ints, periods: Ints, reorder: bool) -> Result<Comm> {
    let grid = new_grid(comm, ndims, dims, periods)?;
    derive(comm, Info::NULL, |mpi, id| Ok(mpi.cart_create(id, grid, reorder)?))
}

pub fn cart_map(comm: Comm, ndims: i32, dims: Ints, periods: Ints) -> Result<Option<u32>> {
    let grid = new_grid(comm, ndims, dims, periods)?;
    Ok(enter()?.cart_map(comm.id()?, &grid, true)?)
}

pub fn cart_sub(abi: &Dialect, comm: Comm, remain: Ints) -> Result<Comm> {
    let remain = remain.read(cartdim_get(comm)?)?;
    let mut slice = derive(comm, Info::NULL, |mpi, id| Ok(mpi.cart_sub(id, remain)?))?;
    // The standard does not say who gets a grid of no dimensions. Programs for MPICH's ABI expect only rank 0 to.
    if !abi.is_standard() && remain.iter().all(|&kept| kept == 0) && comm_rank(comm)? != 0 {
        comm_free(&mut slice)?;
    }
    Ok(slice)
}

pub fn cartdim_get(comm: Comm) -> Result<usize> {
    with_grid(comm, |grid| Ok(grid.ndims()))
}

pub fn cart_coords(comm: Comm, rank: i32, maxdims: i32, coords: Ints) -> Result<()> {
    with_grid(comm, |grid| match grid.ndims() {
        ndims if length("maxdims", maxdims)? < ndims => {
            Err(fault!(Arg, "maxdims is {maxdims}, and the grid has {ndims} dimensions"))
        }
        _ => coords.write(grid.coords(rank)?.map(u32::cast_signed)),
    })
}

pub fn cart_get(comm: Comm, maxdims: i32, dims: Ints, periods: Ints, coords: Ints) -> Result<()> {
    cart_coords(comm, comm_rank(comm)? as i32, maxdims, coords)?;
    with_grid(comm, |grid| {
        dims.write(grid.dims().map(u32::cast_signed))?;
        periods.write(grid.periods().map(i32::from))
    })
}

pub fn cart_rank(comm: Comm, coords: Ints) -> Result<u32> {
    with_grid(comm, |grid| Ok(grid.rank(coords.read(grid.ndims())?)?))
}

pub fn cart_shift(comm: Comm, direction: i32, displacement: i32) -> Result<(Party, Party)> {
    let (source, destination) = with_grid(comm, |grid| Ok(grid.shift(comm_rank(comm)?, direction, displacement)?))?;
    let party = |rank: Option<u32>| rank.map_or(Party::Null, |rank| Party::Rank(rank as i32));
    Ok((party(source), party(destination)))
}

fn new_graph(comm: Comm, nodes: i32, index: Ints, edges: Ints) -> Result<Graph> {
    let (size, index) = (comm_size(comm)?, index.read(length("nnodes", nodes)?)?);
    Ok(Graph::new(index, edges.read(Graph::edge_count(index)?)?, size)?)
}

pub fn graph_create(comm: Comm, nodes: i32, index: Ints, edges: Ints, reorder: bool) -> Result<Comm> {
    let graph = new_graph(comm, nodes, index, edges)?;
    derive(comm, Info::NULL, |mpi, id| Ok(mpi.graph_create(id, graph, reorder)?))
}

pub fn graph_map(comm: Comm, nodes: i32, index: Ints, edges: Ints) -> Result<Option<u32>> {
    let graph = new_graph(comm, nodes, index, edges)?;
    Ok(enter()?.graph_map(comm.id()?, &graph, true)?)
}

pub fn graphdims_get(comm: Comm) -> Result<(u32, usize)> {
    with_graph(comm, |graph| Ok((graph.size(), graph.edges().len())))
}

pub fn graph_get(comm: Comm, maxindex: i32, maxedges: i32, index: Ints, edges: Ints) -> Result<()> {
    with_graph(comm, |graph| {
        write_some(index, ("maxindex", maxindex), graph.index())?;
        write_some(edges, ("maxedges", maxedges), graph.edges())
    })
}

pub fn graph_neighbors_count(comm: Comm, rank: i32) -> Result<usize> {
    with_graph(comm, |graph| Ok(graph.neighbors(rank)?.len()))
}

pub fn graph_neighbors(comm: Comm, rank: i32, room: i32, neighbors: Ints) -> Result<()> {
    with_graph(comm, |graph| write_some(neighbors, ("maxneighbors", room), graph.neighbors(rank)?))
}

fn weights_of(weights: &Ints, count: usize) -> Result<Option<&[i32]>> {
    (!weights.is_unweighted()).then(|| weights.read(count)).transpose()
}

pub fn dist_graph_create(
    comm: Comm,
    n: i32,
    sources: Ints,
    degrees: Ints,
    destinations: Ints,
    weights: Ints,
    info: Info,
    reorder: bool,
) -> Result<Comm> {
    let (size, n) = (comm_size(comm)?, length("n", n)?);
    let (sources, degrees) = (sources.read(n)?, degrees.read(n)?);
    let count = DistGraph::edge_count(degrees)?;
    let edges = DistGraph::edges(sources, degrees, destinations.read(count)?, weights_of(&weights, count)?, size)?;
    derive(comm, info, |mpi, id| Ok(mpi.dist_graph_create(id, &edges, !weights.is_unweighted(), reorder)?))
}

pub fn dist_graph_create_adjacent(
    comm: Comm,
    indegree: i32,
    sources: Ints,
    source_weights: Ints,
    outdegree: i32,
    destinations: Ints,
    weights: Ints,
    info: Info,
    reorder: bool,
) -> Result<Comm> {
    let (size, ins, outs) = (comm_size(comm)?, length("indegree", indegree)?, length("outdegree", outdegree)?);
    let (source_weights, weights) = (weights_of(&source_weights, ins)?, weights_of(&weights, outs)?);
    let graph = DistGraph::adjacent(sources.read(ins)?, source_weights, destinations.read(outs)?, weights, size)?;
    derive(comm, info, |mpi, id| Ok(mpi.dist_graph_create_adjacent(id, graph, reorder)?))
}

pub fn dist_graph_neighbors_count(comm: Comm) -> Result<(usize, usize, bool)> {
    with_dist_graph(comm, |graph| {
        Ok((graph.sources().ranks().len(), graph.destinations().ranks().len(), graph.weighted()))
    })
}

pub fn dist_graph_neighbors(
    comm: Comm,
    source_room: i32,
    sources: Ints,
    source_weights: Ints,
    room: i32,
    destinations: Ints,
    weights: Ints,
) -> Result<()> {
    with_dist_graph(comm, |graph| {
        let write = |side: &Neighborhood, room, ranks, weights: Ints| {
            write_some(ranks, room, side.ranks())?;
            let wanted = graph.weighted() && !weights.is_unweighted();
            write_some(weights, room, if wanted { side.weights() } else { &[] })
        };
        write(graph.sources(), ("maxindegree", source_room), sources, source_weights)?;
        write(graph.destinations(), ("maxoutdegree", room), destinations, weights)
    })
}
