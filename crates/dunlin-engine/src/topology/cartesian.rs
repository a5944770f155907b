//! Grids and tori, with ranks in row-major order.

use super::check_rank;
use crate::{Result, error};

/// A grid of any number of dimensions. With none, it has one rank.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cartesian {
    pub(super) axes: Box<[Axis]>,
    size: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Axis {
    pub length: u32,
    pub periodic: bool,
    /// The difference in rank between neighbours along this axis.
    stride: u32,
}

impl Axis {
    pub fn coord(&self, rank: u32) -> u32 {
        rank / self.stride % self.length
    }

    /// Brings a coordinate onto the axis; `None` past an end that does not wrap.
    fn wrap(&self, coord: i64) -> Option<u32> {
        let wrapped = coord.rem_euclid(self.length.into());
        (self.periodic || wrapped == coord).then_some(wrapped as u32)
    }

    /// The ranks that lie `distance` below and above `rank`.
    fn around(&self, rank: u32, distance: i64) -> [Option<u32>; 2] {
        let coord = self.coord(rank);
        let origin = rank - coord * self.stride;
        [-distance, distance].map(|step| Some(origin + self.wrap(i64::from(coord) + step)? * self.stride))
    }
}

impl Cartesian {
    /// A grid on a communicator of `available` ranks. `periods` has a C truth value for each dimension.
    pub fn new(dims: &[i32], periods: &[i32], available: u32) -> Result<Self> {
        debug_assert_eq!(dims.len(), periods.len());
        if let Some((index, length)) = dims.iter().enumerate().find(|&(_, &length)| length <= 0) {
            return Err(error!(Dims, "dims[{index}] is {length}, but must be positive"));
        }
        let size = dims.iter().try_fold(1u32, |size, &length| size.checked_mul(length as u32));
        if size.is_none_or(|size| size > available) {
            return Err(error!(Arg, "a grid of {dims:?} needs more than the communicator's {available} ranks"));
        }
        Ok(Self::from_axes(dims.iter().zip(periods).map(|(&length, &period)| (length as u32, period != 0))))
    }

    fn from_axes(axes: impl Iterator<Item = (u32, bool)>) -> Self {
        let mut axes: Box<[Axis]> = axes.map(|(length, periodic)| Axis { length, periodic, stride: 0 }).collect();
        let mut size = 1;
        for axis in axes.iter_mut().rev() {
            axis.stride = size;
            size *= axis.length;
        }
        Self { axes, size }
    }

    /// The number of ranks.
    pub fn size(&self) -> u32 {
        self.size
    }

    pub fn ndims(&self) -> usize {
        self.axes.len()
    }

    pub fn dims(&self) -> impl ExactSizeIterator<Item = u32> + '_ {
        self.axes.iter().map(|axis| axis.length)
    }

    pub fn periods(&self) -> impl ExactSizeIterator<Item = bool> + '_ {
        self.axes.iter().map(|axis| axis.periodic)
    }

    pub fn coords(&self, rank: i32) -> Result<impl ExactSizeIterator<Item = u32> + '_> {
        let rank = check_rank("rank", rank, "grid", self.size)?;
        Ok(self.axes.iter().map(move |axis| axis.coord(rank)))
    }

    /// The rank at `coords`, which has an entry for each dimension. Periodic dimensions wrap.
    pub fn rank(&self, coords: &[i32]) -> Result<u32> {
        debug_assert_eq!(coords.len(), self.ndims());
        let offsets = self.axes.iter().zip(coords).enumerate().map(|(index, (axis, &coord))| {
            let last = axis.length - 1;
            let outside = || error!(Arg, "coords[{index}] is {coord}, but that dimension runs from 0 to {last}");
            Ok(axis.wrap(coord.into()).ok_or_else(outside)? * axis.stride)
        });
        offsets.sum()
    }

    /// The source and destination of `rank` in a shift along dimension `direction`; `None` is off the grid.
    pub fn shift(&self, rank: u32, direction: i32, displacement: i32) -> Result<(Option<u32>, Option<u32>)> {
        let ndims = self.ndims();
        match usize::try_from(direction).ok().and_then(|index| self.axes.get(index)) {
            Some(axis) => Ok(axis.around(rank, displacement.into()).into()),
            None => Err(error!(Arg, "direction {direction} is not one of the grid's {ndims} dimensions")),
        }
    }

    /// Slices the grid, keeping the dimensions whose entry in `remain` is true. Gives the number of the slice that
    /// holds `rank` (a colour), its rank there (a key), and the slice.
    pub fn sub(&self, rank: u32, remain: &[i32]) -> (u32, u32, Self) {
        debug_assert_eq!(remain.len(), self.ndims());
        let axes = |kept| self.axes.iter().zip(remain).filter(move |(_, remains)| (**remains != 0) == kept);
        let position = |kept| axes(kept).fold(0, |position, (axis, _)| position * axis.length + axis.coord(rank));
        (position(false), position(true), Self::from_axes(axes(true).map(|(axis, _)| (axis.length, axis.periodic))))
    }

    /// The lower and upper neighbour in each dimension.
    pub(super) fn adjacent(&self, rank: u32) -> impl Iterator<Item = [Option<u32>; 2]> + Clone + '_ {
        self.axes.iter().map(move |axis| axis.around(rank, 1))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Error, ErrorClass};

    fn grid() -> Cartesian {
        Cartesian::new(&[2, 3, 4], &[0, 7, 0], 30).unwrap()
    }

    #[test]
    fn ranks_are_row_major() {
        let grid = grid();
        assert_eq!(Vec::from_iter(grid.periods()), [false, true, false]);
        for rank in 0..24 {
            let coords = [rank / 12, rank / 4 % 3, rank % 4];
            assert!(grid.coords(rank).unwrap().eq(coords.map(|coord| coord as u32)));
            assert_eq!(grid.rank(&coords), Ok(rank as u32));
        }
        assert_eq!(grid.rank(&[1, -4, 0]), Ok(20));
    }

    #[test]
    fn only_periodic_shifts_wrap() {
        assert_eq!(grid().shift(1, 2, 2), Ok((None, Some(3))));
        assert_eq!(grid().shift(1, 1, -1), Ok((Some(5), Some(9))));
        assert_eq!(grid().shift(1, 1, i32::MIN), Ok((Some(9), Some(5))));
        assert_eq!(grid().shift(1, 0, 0), Ok((Some(1), Some(1))));
    }

    #[test]
    fn slices_keep_their_dimensions() {
        assert_eq!(grid().sub(23, &[1, 0, 1]), (2, 7, Cartesian::new(&[2, 4], &[0, 0], 8).unwrap()));
        let (color, key, point) = grid().sub(17, &[0, 0, 0]);
        assert_eq!((color, key, point.size(), point.ndims(), point.rank(&[])), (17, 0, 1, 0, Ok(0)));
    }

    #[test]
    fn errors_name_the_value() {
        let (arg, dims, rank) = (ErrorClass::Arg, ErrorClass::Dims, ErrorClass::Rank);
        let huge = "a grid of [65536, 65536] needs more than the communicator's 4 ranks";
        for (error, class, sentence) in [
            (Cartesian::new(&[2, -1], &[0, 0], 4).err(), dims, "dims[1] is -1, but must be positive"),
            (Cartesian::new(&[65536, 65536], &[0, 0], 4).err(), arg, huge),
            (grid().rank(&[0, 0, 4]).err(), arg, "coords[2] is 4, but that dimension runs from 0 to 3"),
            (grid().coords(24).err(), rank, "rank 24 is not in the grid, which has ranks 0 to 23"),
            (grid().shift(0, 3, 1).err(), arg, "direction 3 is not one of the grid's 3 dimensions"),
        ] {
            assert_eq!(error, Some(Error::new(class, sentence)));
        }
    }
}
