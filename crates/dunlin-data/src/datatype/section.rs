//! Sections of arrays, such as Fortran's `a(1:n:2, :)`. A datatype sees one as if its elements lay side by side.

use super::{Datatype, Form};
use crate::error::require;
use crate::{Buffer, DataError, Named};

/// Evenly spaced copies of all that the axes before it cover.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Axis {
    count: i64,
    stride: i64,
    /// The bytes of data in one copy.
    unit: i64,
}

/// The shape of a section. Its *offsets* count bytes as if it had no gaps, and its *places* count them in memory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Section {
    /// The first is a run of bytes, and none continues the one before.
    axes: Vec<Axis>,
}

fn byte() -> &'static Datatype {
    Datatype::named(Named::Byte)
}

impl Section {
    /// `dimensions` are counts and strides in bytes, from the one that varies fastest.
    pub fn new(element: usize, dimensions: impl IntoIterator<Item = (usize, isize)>) -> Self {
        let mut axes = vec![Axis { count: element as i64, stride: 1, unit: 1 }];
        for (count, stride) in dimensions.into_iter().filter(|dimension| dimension.0 != 1) {
            let (count, stride, last) = (count as i64, stride as i64, axes.last_mut().expect("there is a first"));
            if stride == last.count * last.stride {
                last.count *= count;
            } else {
                let unit = last.count * last.unit;
                axes.push(Axis { count, stride, unit });
            }
        }
        Self { axes }
    }

    fn size(&self) -> i64 {
        self.axes.last().map_or(0, |axis| axis.count * axis.unit)
    }

    fn place(&self, offset: i64) -> i64 {
        self.axes.iter().map(|axis| offset / axis.unit % axis.count * axis.stride).sum()
    }

    /// `count` items from `offset` in the section whose first element is at `base`.
    pub fn buffer(&self, base: *mut u8, offset: isize, count: usize, of: &Datatype) -> Result<Buffer, DataError> {
        let gapless = Buffer::borrowing(std::ptr::null_mut(), count, of)?;
        if gapless.is_empty() {
            return Ok(Buffer::contiguous(base, 0));
        }
        let (first, last) = (offset as i128 + of.true_lb() as i128, (count as i128 - 1) * of.extent() as i128);
        let (low, high, size) = (first + last.min(0), first + last.max(0) + of.true_extent() as i128, self.size());
        require!(
            low >= 0 && high <= size.into(),
            Count,
            "{count} items take bytes {low} to {high} of an array section that has {size}"
        );
        let layout = match gapless.as_contiguous() {
            Some(_) => range(&self.axes, low as i64, high as i64),
            None => self.scattered(offset as i64, count as i64, of),
        };
        Buffer::new(base, 1, &layout?)
    }

    /// Lists the pieces of items that have gaps of their own.
    fn scattered(&self, offset: i64, count: i64, of: &Datatype) -> Result<Datatype, DataError> {
        let (mut lengths, mut places, run) = (Vec::new(), Vec::new(), self.axes[0].count);
        for_each_run(of, offset, count, &mut |mut start, end| {
            while start < end {
                let length = (end - start).min(run - start % run);
                lengths.push(length);
                places.push(self.place(start));
                start += length;
            }
        });
        Datatype::hindexed(&lengths, &places, byte())
    }
}

/// The layout of the offsets from `start` to `end`: whole copies along the last axis, and part of one at each end.
fn range(axes: &[Axis], start: i64, end: i64) -> Result<Datatype, DataError> {
    let (&Axis { stride, unit, .. }, inner) = axes.split_last().expect("there is a first");
    let (first, last) = ((start + unit - 1) / unit, end / unit);
    let whole = || match inner {
        [] => Datatype::contiguous(last - first, byte()),
        [_] => Datatype::hvector(last - first, unit, stride, byte()),
        _ => Datatype::hvector(last - first, 1, stride, &range(inner, 0, unit)?),
    };
    if start == 0 && end % unit == 0 {
        return whole();
    }
    let (mut places, mut parts) = (Vec::new(), Vec::new());
    let mut add = |copy: i64, part| {
        places.push(copy * stride);
        parts.push(part);
    };
    if start % unit != 0 {
        add(first - 1, range(inner, start % unit, unit.min(end - (first - 1) * unit))?);
    }
    if first < last {
        add(first, whole()?);
    }
    if end % unit != 0 && first <= last {
        add(last, range(inner, 0, end % unit)?);
    }
    Datatype::structure(&[1; 3][..parts.len()], &places, &parts)
}

/// Visits, in type-map order, the start and end of each run of bytes in `count` items from `start`.
fn for_each_run(of: &Datatype, start: i64, count: i64, visit: &mut impl FnMut(i64, i64)) {
    let (size, extent) = (of.size() as i64, of.extent() as i64);
    if size == 0 {
        return;
    } else if let Some(offset) = of.plan().as_run().filter(|_| count == 1 || extent == size) {
        return visit(start + offset as i64, start + offset as i64 + count * size);
    }
    for item in (0..count).map(|index| start + index * extent) {
        match of.form() {
            Form::Basic(_) => visit(item, item + size),
            Form::Same(of) => for_each_run(of, item, 1, visit),
            Form::Strided { count, length, stride, of } => {
                (0..count).for_each(|block| for_each_run(of, item + block * stride, length, visit));
            }
            Form::Blocks(blocks) => {
                blocks.iter().for_each(|(at, length, of)| for_each_run(of, item + at * blocks.scale, length, visit));
            }
        }
    }
}
