//! Where a layout's data lies, as numbers instead of copies. Files need that.

use std::collections::HashMap;
use std::ops::Range;

use super::moves::{Steps, strided};
use super::{Plan, Shape};
use crate::Datatype;

/// `count` runs of `len` bytes, `stride` apart from the displacement `at`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Segment {
    pub at: isize,
    pub len: usize,
    pub stride: isize,
    pub count: usize,
}

impl Segment {
    fn run(at: isize, len: usize) -> Self {
        Self { at, len, stride: 0, count: 1 }
    }

    /// The bytes of data.
    pub fn size(&self) -> usize {
        self.len * self.count
    }

    /// The displacement of each run.
    pub fn starts(self) -> impl Iterator<Item = isize> {
        (0..self.count as isize).map(move |index| self.at.wrapping_add(index * self.stride))
    }

    /// Copies the runs from `base` to their packed form if `PACK`, and otherwise back.
    ///
    /// # Safety
    /// The runs and the packed bytes are valid for the direction, and do not overlap.
    pub unsafe fn copy<const PACK: bool>(&self, base: *mut u8, packed: *mut u8) {
        let (runs, packed) = (Steps(base.wrapping_offset(self.at), self.stride), Steps(packed, self.len as isize));
        // SAFETY: the caller's promise.
        unsafe { strided::<PACK>(runs, packed, self.len, self.count) }
    }
}

/// The segments of a range of packed bytes, in order. It takes constant memory, and starts anywhere at once.
#[derive(Clone)]
pub struct Segments<'a> {
    plan: &'a Plan,
    extent: isize,
    rest: Range<usize>,
    /// The origin and the remaining places of the list that the last segment came from.
    list: (isize, &'a [(isize, usize)]),
}

impl Segments<'_> {
    /// The longest segment that starts at the next packed byte.
    fn seek(&mut self) -> Segment {
        let (mut origin, mut offset) = (0isize, self.rest.start);
        let (mut plan, mut count, mut stride) = (self.plan, usize::MAX, self.extent);
        loop {
            let index = if offset < plan.size { 0 } else { offset / plan.size };
            origin = origin.wrapping_add(stride.wrapping_mul(index as isize)).wrapping_add(plan.offset);
            offset -= index * plan.size;
            (plan, count, stride) = match &plan.shape {
                Shape::Run if stride == plan.size as isize => {
                    let len = (count - index).saturating_mul(plan.size) - offset;
                    return Segment::run(origin.wrapping_add_unsigned(offset), len);
                }
                Shape::Run if offset == 0 => {
                    return Segment { at: origin, len: plan.size, stride, count: count - index };
                }
                Shape::Run => return Segment::run(origin.wrapping_add_unsigned(offset), plan.size - offset),
                Shape::Loop { count, stride, body } => (&**body, *count, *stride),
                Shape::List(list) => {
                    let places = &list.places[list.places.partition_point(|place| place.1 <= offset) - 1..];
                    self.list = (origin, &places[1..]);
                    let at = origin.wrapping_add(places[0].0).wrapping_add_unsigned(offset - places[0].1);
                    return Segment::run(at, places[1].1 - offset);
                }
                Shape::Sequence(parts) => {
                    let (start, part) = &parts[parts.partition_point(|part| part.0 <= offset) - 1];
                    offset -= start;
                    (part, 1, 0)
                }
            };
        }
    }
}

impl Iterator for Segments<'_> {
    type Item = Segment;

    fn next(&mut self) -> Option<Segment> {
        let left = Some(self.rest.len()).filter(|&left| left > 0)?;
        let mut segment = match self.list {
            (origin, places @ [this, next, ..]) => {
                self.list.1 = &places[1..];
                Segment::run(origin.wrapping_add(this.0), next.1 - this.1)
            }
            _ => self.seek(),
        };
        segment.len = segment.len.min(left);
        if segment.count > 1 {
            segment.count = segment.count.min(left / segment.len);
        }
        self.rest.start += segment.size();
        Some(segment)
    }
}

/// The span of each shared body that has been looked at, since a type can repeat one exponentially often.
type Spans = HashMap<*const (), Range<isize>>;

impl Plan {
    /// From the first byte to just past the last, if each run starts at or after the end of the one before.
    /// Where runs `may_overlap`, each counts as ending where it starts.
    fn ascent(&self, may_overlap: bool, known: &mut Spans) -> Option<Range<isize>> {
        let span_of = |at: isize, len: usize| at..at + if may_overlap { 0 } else { len as isize };
        let follow = |all: Option<Range<isize>>, next: Option<Range<isize>>| match (all, next?) {
            (Some(all), next) => (all.end <= next.start).then_some(Some(all.start..next.end)),
            (None, next) => Some(Some(next)),
        };
        let mut once = |key: *const (), find: &dyn Fn(&mut Spans) -> Option<Range<isize>>| {
            let span = known.get(&key).cloned().or_else(|| find(known))?;
            known.insert(key, span.clone());
            Some(span)
        };
        let span = match &self.shape {
            Shape::Run => span_of(0, self.size),
            Shape::Loop { count, stride, body } => {
                let first = body.ascent(may_overlap, known).filter(|first| first.len() as isize <= *stride)?;
                first.start..first.end + (*count as isize - 1) * stride
            }
            Shape::List(list) => once((&raw const **list).cast(), &|_| {
                list.runs().map(|run| Some(span_of(run.at, run.len))).try_fold(None, follow)?
            })?,
            Shape::Sequence(parts) => once(parts.as_ptr().cast(), &|known| {
                parts.iter().map(|part| part.1.ascent(may_overlap, known)).try_fold(None, follow)?
            })?,
        };
        Some(span.start + self.offset..span.end + self.offset)
    }
}

impl Datatype {
    /// Where these packed bytes of an endless array of this type lie. The range is empty if the type has no data.
    pub fn segments(&self, packed: Range<usize>) -> Segments<'_> {
        Segments { plan: self.plan(), extent: self.extent(), rest: packed, list: (0, &[]) }
    }

    /// Whether each byte of an item lies above the one before.
    pub fn is_ascending(&self) -> bool {
        self.plan().ascent(false, &mut Spans::new()).is_some()
    }

    /// Whether no run of an item starts below the one before. They may overlap.
    pub fn is_in_order(&self) -> bool {
        self.plan().ascent(true, &mut Spans::new()).is_some()
    }
}
