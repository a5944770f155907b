//! Parts of multidimensional arrays, rewritten as one strided type per dimension.

use super::{Constructor, Datatype};
use crate::DataError;
use crate::error::require;

/// Which index of an array varies fastest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// The last.
    C,
    /// The first.
    Fortran,
}

/// How one dimension of an array is dealt out to ranks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Distribution {
    Block,
    Cyclic,
    None,
}

/// The indices chosen in one dimension: blocks of `length` from `first`, one every `period`, cut off at `size`.
struct Selection {
    size: i64,
    first: i64,
    length: i64,
    period: i64,
}

impl Selection {
    fn over(&self, of: &Datatype) -> Result<Datatype, DataError> {
        let &Self { size, first, length, period } = self;
        let step = of.extent() as i64;
        let extent = size.checked_mul(step).ok_or_else(DataError::overflow)?;
        let first = first.min(size);
        let whole = if size - first >= length { (size - first - length) / period + 1 } else { 0 };
        let rest = whole.saturating_mul(period).saturating_add(first).min(size);
        let parts = [Datatype::vector(whole, length, period, of)?, of.clone()];
        let chosen = Datatype::structure(&[1, size - rest], &[first * step, rest * step], &parts)?;
        Datatype::resized(0, extent, &chosen)
    }
}

fn select(mut dimensions: Vec<Selection>, order: Order, of: &Datatype) -> Result<Datatype, DataError> {
    if order == Order::C {
        dimensions.reverse();
    }
    dimensions.iter().try_fold(of.clone(), |inner, selection| selection.over(&inner))
}

fn check_dimensions(sizes: &[i64], other_lists: &[usize]) -> Result<(), DataError> {
    let count = sizes.len();
    require!(count > 0, Arg, "an array needs at least one dimension");
    require!(other_lists.iter().all(|&len| len == count), Arg, "a list does not have {count} dimensions");
    for (dimension, &size) in sizes.iter().enumerate() {
        require!(size > 0, Arg, "the size of dimension {dimension} is {size}, which is not positive");
    }
    Ok(())
}

impl Datatype {
    /// A box within an array.
    pub fn subarray(
        sizes: &[i64],
        subsizes: &[i64],
        starts: &[i64],
        order: Order,
        of: &Datatype,
    ) -> Result<Datatype, DataError> {
        check_dimensions(sizes, &[subsizes.len(), starts.len()])?;
        let mut dimensions = Vec::new();
        for (dimension, ((&size, &length), &first)) in sizes.iter().zip(subsizes).zip(starts).enumerate() {
            require!(
                (0..=size).contains(&length) && (0..=size - length).contains(&first),
                Arg,
                "{length} items from index {first} do not fit in dimension {dimension}, of size {size}"
            );
            dimensions.push(Selection { size, first, length, period: i64::MAX });
        }
        let (sizes, subsizes, starts) = (sizes.into(), subsizes.into(), starts.into());
        let constructor = Constructor::Subarray { sizes, subsizes, starts, order, of: of.clone() };
        Self::new(constructor, Some(select(dimensions, order, of)?))
    }

    /// One rank's share of an array that is dealt out over a grid of ranks. A block size of `None` is the default.
    #[expect(clippy::too_many_arguments, reason = "they are the standard's")]
    pub fn darray(
        ranks: i64,
        rank: i64,
        sizes: &[i64],
        distributions: &[Distribution],
        block_sizes: &[Option<i64>],
        grid: &[i64],
        order: Order,
        of: &Datatype,
    ) -> Result<Datatype, DataError> {
        check_dimensions(sizes, &[distributions.len(), block_sizes.len(), grid.len()])?;
        require!((0..ranks).contains(&rank), Arg, "rank {rank} is not among {ranks} ranks");
        let cells = grid.iter().try_fold(1i64, |cells, &side| cells.checked_mul(side).filter(|_| side > 0));
        require!(cells == Some(ranks), Arg, "the grid {grid:?} does not have {ranks} ranks");
        let mut dimensions = Vec::new();
        let mut later_ranks = ranks;
        for (dimension, (&size, &side)) in sizes.iter().zip(grid).enumerate() {
            let length = match (distributions[dimension], block_sizes[dimension]) {
                (Distribution::None, _) => size,
                (_, Some(length)) => length,
                (Distribution::Block, None) => (size - 1) / side + 1,
                (Distribution::Cyclic, None) => 1,
            };
            require!(length > 0, Arg, "the block size of dimension {dimension} is {length}, which is not positive");
            let period = length.saturating_mul(side);
            require!(
                period >= size || distributions[dimension] == Distribution::Cyclic,
                Arg,
                "{side} blocks of {length} do not cover dimension {dimension}, of size {size}"
            );
            later_ranks /= side;
            let first = length.saturating_mul(rank / later_ranks % side);
            dimensions.push(Selection { size, first, length, period });
        }
        let (sizes, grid) = (sizes.into(), grid.into());
        let (distributions, block_sizes) = (distributions.into(), block_sizes.into());
        let constructor =
            Constructor::Darray { ranks, rank, sizes, distributions, block_sizes, grid, order, of: of.clone() };
        Self::new(constructor, Some(select(dimensions, order, of)?))
    }
}
