//! Communicators whose ranks have neighbours.

use super::Comm;
use crate::Result;
use crate::address::{narrow, narrow_all};
use crate::error::{During, Inner};
use dunlin_engine::topology::{Cartesian, DistGraph, dims_create};
use dunlin_engine::{ErrorClass, Mpi, error};
use dunlin_trace::hook;
use std::array;
use std::ops::Deref;

type Ranks = Vec<Option<usize>>;

/// A communicator whose ranks form a grid with `N` axes, numbered with the last axis varying fastest. It dereferences to
/// [`Comm`], and [`Comm::grid`] makes it.
///
/// ```
/// # dunlin::launch(6); dunlin::run(|world| {
/// let grid = world.grid([2, 3], [false, true])?;
/// let [row, column] = grid.coordinates();
/// assert_eq!(grid.rank(), 3 * row + column);
/// assert_eq!(grid.rank_at([1, -1]), Some(5));
/// assert_eq!(grid.rank_at([-1, 1]), None);
/// assert_eq!(grid.coordinates_of(5), Some([1, 2]));
/// # Ok(()) });
/// ```
#[derive(Debug)]
pub struct Grid<const N: usize> {
    comm: Comm,
    geometry: Cartesian,
}

impl<const N: usize> Grid<N> {
    /// The number of ranks along each axis.
    pub fn shape(&self) -> [usize; N] {
        collect(self.geometry.dims())
    }

    /// This rank's place.
    pub fn coordinates(&self) -> [usize; N] {
        self.coordinates_of(self.rank()).expect("this rank is in the grid")
    }

    /// A rank's place, if there is such a rank.
    pub fn coordinates_of(&self, rank: usize) -> Option<[usize; N]> {
        self.geometry.coords(rank.try_into().ok()?).ok().map(collect)
    }

    /// The rank at a place, or `None` past the end of an axis that does not wrap.
    pub fn rank_at(&self, coordinates: [isize; N]) -> Option<usize> {
        self.locate(coordinates.map(|coordinate| coordinate as i128))
    }

    /// The rank that lies `offset` from this one, or `None` past the end of an axis that does not wrap. Either can be a
    /// message's source or destination.
    ///
    /// ```
    /// # dunlin::launch(2); dunlin::run(|world| {
    /// let (line, mut got) = (world.grid([2], [false])?, 'o');
    /// line.send_recv(&'x', line.neighbor([1]), &mut got, line.neighbor([-1]))?;
    /// assert_eq!(got, ['o', 'x'][line.rank()]);
    /// # Ok(()) });
    /// ```
    pub fn neighbor(&self, offset: [isize; N]) -> Option<usize> {
        let here = self.coordinates();
        self.locate(array::from_fn(|axis| here[axis] as i128 + offset[axis] as i128))
    }

    fn locate(&self, coordinates: [i128; N]) -> Option<usize> {
        let mut axes = coordinates.into_iter().zip(self.geometry.dims()).zip(self.geometry.periods());
        axes.try_fold(0, |rank, ((coordinate, len), wraps)| {
            let wrapped = coordinate.rem_euclid(len.into());
            (wraps || wrapped == coordinate).then(|| rank * len as usize + wrapped as usize)
        })
    }

    /// The smaller grid that runs through this rank along the given axes, which are in rising order. It is collective.
    ///
    /// ```
    /// # dunlin::launch(6); dunlin::run(|world| {
    /// let grid = world.grid([2, 3], [false; 2])?;
    /// let row = grid.along([1])?;
    /// assert_eq!((row.shape(), row.rank()), ([3], grid.coordinates()[1]));
    /// # Ok(()) });
    /// ```
    #[track_caller]
    pub fn along<const M: usize>(&self, axes: [usize; M]) -> Result<Grid<M>> {
        let _call = hook::enter("along");
        if !axes.is_sorted_by(|a, b| a < b) || axes.last().is_some_and(|&axis| axis >= N) {
            return Err(error!(Dims, "the axes are {axes:?}, but must rise and be below {N}")).during("along");
        }
        let remain: [i32; N] = array::from_fn(|axis| axes.contains(&axis).into());
        let comm = self.derive_for_all(|mpi| mpi.cart_sub(self.id, &remain)).during("along")?;
        Ok(Grid { comm, geometry: self.geometry.sub(self.rank, &remain).2 })
    }
}

fn collect<const N: usize>(mut numbers: impl Iterator<Item = u32>) -> [usize; N] {
    array::from_fn(|_| numbers.next().expect("one for each axis") as usize)
}

impl<const N: usize> Deref for Grid<N> {
    type Target = Comm;

    #[inline]
    fn deref(&self) -> &Comm {
        &self.comm
    }
}

/// A directed edge for [`Comm::graph`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Edge {
    /// The rank that sends along it.
    pub from: usize,
    /// The rank that receives.
    pub to: usize,
    /// How much it carries, relative to the others.
    pub weight: usize,
}

impl Comm {
    /// Arranges all ranks in a [`Grid`]. A 0 in `shape` is chosen so that the grid is as even as it can be. An axis that
    /// `wraps` is a ring. Ranks may be renumbered, so that neighbours run near each other.
    ///
    /// ```
    /// # dunlin::launch(6); dunlin::run(|world| {
    /// let torus = world.grid([0, 0], [true, true])?;
    /// assert_eq!(torus.shape(), [3, 2]);
    /// # Ok(()) });
    /// ```
    #[track_caller]
    pub fn grid<const N: usize>(&self, shape: [usize; N], wraps: [bool; N]) -> Result<Grid<N>> {
        let _call = hook::enter("grid");
        let make = || {
            let mut shape = narrow_all(ErrorClass::Dims, "length", shape)?;
            dims_create(self.size as i32, &mut shape)?;
            let geometry = Cartesian::new(&shape, &wraps.map(i32::from), self.size)?;
            let comm = self.derive(|mpi| mpi.cart_create(self.id, geometry.clone(), true))?;
            Ok(Grid { comm: comm.expect("the grid has every rank"), geometry })
        };
        make().during("grid")
    }

    /// Gives the ranks neighbours along a graph's edges, of which each rank may name any. With `renumber`, a process may
    /// get another rank, so that heavy edges join processes that run near each other.
    ///
    /// ```
    /// # dunlin::launch(3); dunlin::run(|world| {
    /// let edge = dunlin::Edge { from: world.rank(), to: (world.rank() + 1) % 3, weight: 1 };
    /// let ring = world.graph(&[edge], true)?;
    /// assert_eq!(ring.sources()?, [Some((ring.rank() + 2) % 3)]);
    /// # Ok(()) });
    /// ```
    #[track_caller]
    pub fn graph(&self, edges: &[Edge], renumber: bool) -> Result<Self> {
        let _call = hook::enter("graph");
        let make = |mpi: &mut Mpi| {
            let from = narrow_all(ErrorClass::Rank, "source", edges.iter().map(|edge| edge.from))?;
            let to = narrow_all(ErrorClass::Rank, "destination", edges.iter().map(|edge| edge.to))?;
            let weights: Inner<Vec<_>> =
                edges.iter().map(|edge| narrow(ErrorClass::Arg, "weight", edge.weight)).collect();
            let edges = DistGraph::edges(&from, &vec![1; edges.len()], &to, Some(&weights?), self.size)?;
            mpi.dist_graph_create(self.id, &edges, true, renumber)
        };
        self.derive_for_all(make).during("graph")
    }

    /// Gives each rank the neighbours that it names, in that order. Each edge must be named at both its ends. Ranks keep
    /// their numbers.
    ///
    /// ```
    /// # dunlin::launch(3); dunlin::run(|world| {
    /// let star = match world.rank() {
    ///     0 => world.adjacent(&[2, 1], &[])?,
    ///     _ => world.adjacent(&[], &[0])?,
    /// };
    /// let got = star.neighbor_all_gather_v(&star.rank())?;
    /// assert!(star.rank() != 0 || got.items() == [2, 1]);
    /// # Ok(()) });
    /// ```
    #[track_caller]
    pub fn adjacent(&self, sources: &[usize], destinations: &[usize]) -> Result<Self> {
        let _call = hook::enter("adjacent");
        let make = |mpi: &mut Mpi| {
            let from = narrow_all(ErrorClass::Rank, "source", sources.iter().copied())?;
            let to = narrow_all(ErrorClass::Rank, "destination", destinations.iter().copied())?;
            mpi.dist_graph_create_adjacent(self.id, DistGraph::adjacent(&from, None, &to, None, self.size)?, false)
        };
        self.derive_for_all(make).during("adjacent")
    }

    /// The ranks that a neighbourhood collective receives from, in the order of its blocks. In a grid they are the one
    /// below and the one above along each axis in turn, with `None` past an end.
    pub fn sources(&self) -> Result<Vec<Option<usize>>> {
        Ok(self.neighbors().during("sources")?.0)
    }

    /// The ranks that a neighbourhood collective sends to, in the order of its blocks. In a grid they are the
    /// [sources](Self::sources).
    pub fn destinations(&self) -> Result<Vec<Option<usize>>> {
        Ok(self.neighbors().during("destinations")?.1)
    }

    fn neighbors(&self) -> Inner<(Ranks, Ranks)> {
        let neighbors = self.permit.enter(|mpi| Ok(mpi.comm_topology(self.id)?.map(|it| it.neighbors(self.rank))))?;
        let neighbors = neighbors.ok_or_else(|| error!(Topology, "the communicator is neither a grid nor a graph"))?;
        let widen = |ranks: &[Option<u32>]| ranks.iter().map(|rank| rank.map(|rank| rank as usize)).collect();
        Ok((widen(&neighbors.sources), widen(&neighbors.destinations)))
    }
}
