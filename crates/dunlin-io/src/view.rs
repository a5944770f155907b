//! Views: which of a file's bytes a rank sees.

use crate::Representation;
use dunlin_data::{Buffer, Datatype, Named, Segment};
use dunlin_engine::{Result, error};
use std::ops::Range;

/// Where a view starts.
#[derive(Clone, Copy, Debug)]
pub enum Displacement {
    Byte(i64),
    /// `MPI_DISPLACEMENT_CURRENT`: at the shared pointer.
    Current,
}

pub struct View {
    pub displacement: u64,
    /// The view bytes in an etype.
    pub unit: usize,
    pub representation: Representation,
    /// As it lies in the file.
    filetype: Datatype,
    ascending: bool,
    /// View bytes follow one another without a gap.
    pub is_contiguous: bool,
}

impl View {
    pub fn of_bytes() -> Self {
        let byte = Datatype::named(Named::Byte);
        Self::new(byte, byte, Representation::Native, true).expect("bytes make a view")
    }

    /// A view at displacement 0.
    pub fn new(etype: &Datatype, filetype: &Datatype, representation: Representation, writable: bool) -> Result<Self> {
        let (unit, filetype) = (representation.stored(etype)?.size(), representation.stored(filetype)?);
        let (size, extent, first) = (filetype.size(), filetype.extent(), filetype.true_lb());
        let ascending = filetype.is_ascending();
        if !size.is_multiple_of(unit) {
            return Err(error!(Type, "filetype has {size} bytes, which are not whole etypes of {unit} bytes"));
        } else if first < 0 {
            return Err(error!(Io, "filetype has data at displacement {first}, which is negative"));
        } else if extent < 0 && size > 0 {
            return Err(error!(Io, "filetype has extent {extent}, which is negative"));
        } else if !ascending && !filetype.is_in_order() {
            return Err(error!(Io, "filetype's displacements decrease; sort its blocks, and reorder them in memory"));
        } else if !ascending && writable {
            return Err(error!(Io, "filetype's blocks overlap, which only MPI_MODE_RDONLY allows"));
        }
        let is_contiguous = ascending && size > 0 && filetype.true_extent() == extent && extent == size as isize;
        Ok(Self { displacement: 0, unit: unit.max(1), representation, filetype, ascending, is_contiguous })
    }

    pub fn is_empty(&self) -> bool {
        self.filetype.size() == 0
    }

    /// The view byte at which an etype starts.
    pub fn start_of(&self, offset: i64) -> Result<usize> {
        let etypes = usize::try_from(offset).map_err(|_| error!(Arg, "offset {offset} is negative"))?;
        let start = etypes.checked_mul(self.unit).filter(|&start| isize::try_from(start).is_ok());
        start.ok_or_else(|| error!(Arg, "offset {offset} lies beyond the greatest size of a file, 2^63 bytes"))
    }

    /// `len` view bytes from `start`, if a file could hold them. The other methods take only parts of such ranges.
    pub fn range(&self, start: usize, len: usize) -> Result<Range<usize>> {
        let (size, extent) = (self.filetype.size().max(1), self.filetype.extent().unsigned_abs());
        let fits = |end: &usize| {
            let tiles =
                if self.is_contiguous { *end as u128 } else { end.div_ceil(size) as u128 * extent.max(size) as u128 };
            let beyond = (self.filetype.true_lb() + self.filetype.true_extent()).unsigned_abs().saturating_sub(extent);
            tiles + beyond as u128 + u128::from(self.displacement) <= i64::MAX as u128
        };
        let offset = start / self.unit;
        start.checked_add(len).filter(fits).map(|end| start..end).ok_or_else(|| {
            error!(Arg, "{len} bytes at offset {offset} lie beyond the greatest size of a file, 2^63 bytes")
        })
    }

    /// Where the view bytes lie in the file.
    pub fn segments(&self, range: Range<usize>) -> impl Iterator<Item = Segment> {
        self.filetype.segments(range).map(|segment| Segment { at: segment.at + self.displacement as isize, ..segment })
    }

    /// The file's byte for a view byte.
    pub fn locate(&self, byte: usize) -> u64 {
        match self.is_contiguous || self.is_empty() {
            true => self.displacement + self.filetype.true_lb() as u64 + byte as u64,
            false => self.segments(byte..byte + 1).next().expect("a byte is somewhere").at as u64,
        }
    }

    /// Whether each of these view bytes lies above the one before.
    pub fn ascends(&self, range: &Range<usize>) -> bool {
        let tile = |byte: usize| byte / self.filetype.size();
        let tiles_are_apart = self.filetype.true_extent() <= self.filetype.extent();
        range.is_empty() || (self.ascending && (tiles_are_apart || tile(range.start) == tile(range.end - 1)))
    }

    /// From the first to just past the last of some ascending view bytes.
    pub fn span(&self, range: &Range<usize>) -> Range<u64> {
        if range.is_empty() { 0..0 } else { self.locate(range.start)..self.locate(range.end - 1) + 1 }
    }

    /// Those of some ascending view bytes that lie before the file's byte `limit`.
    pub fn before(&self, range: &Range<usize>, limit: u64) -> Range<usize> {
        let room = if range.is_empty() { 0 } else { limit.saturating_sub(self.locate(range.start)) };
        range.start..self.first_beyond(range.start..range.start + range.len().min(room as usize), limit)
    }

    fn first_beyond(&self, Range { mut start, mut end }: Range<usize>, limit: u64) -> usize {
        if start == end || self.locate(end - 1) < limit {
            return end;
        }
        while start < end {
            let middle = start.midpoint(end);
            if self.locate(middle) < limit { start = middle + 1 } else { end = middle }
        }
        end
    }

    /// The first etype that starts at or after the end of a file of this size.
    pub fn end_of_file(&self, size: u64) -> u64 {
        let tiles = size.saturating_sub(self.displacement).div_ceil(self.filetype.extent().max(1) as u64) as usize;
        let bytes = tiles.saturating_mul(self.filetype.size()).min(isize::MAX as usize);
        self.first_beyond(0..bytes, size).div_ceil(self.unit) as u64
    }

    /// Whether the view bytes are in `runs` or more runs. It looks at no more than that.
    pub fn has_runs(&self, range: Range<usize>, runs: usize) -> bool {
        let mut seen = 0;
        self.segments(range).any(|segment| {
            seen += segment.count;
            seen >= runs
        })
    }

    /// The view bytes before `end`, in a copy of the file that has the file's byte `first` at `copy`.
    pub fn over(&self, copy: *mut u8, first: u64, end: usize) -> Buffer {
        let base = copy.wrapping_sub(first as usize).wrapping_add(self.displacement as usize);
        match self.is_contiguous {
            true => Buffer::contiguous(base.wrapping_offset(self.filetype.true_lb()), end),
            false => Buffer::new(base, end.div_ceil(self.filetype.size()), &self.filetype).expect("the range fits"),
        }
    }
}
