//! Sizes and bounds, computed from a type's parts without visiting its type map.

use super::{Constructor, Datatype, Element, Form};
use crate::{Named, external};

#[derive(Clone, Copy, Default)]
pub(super) struct Measures {
    pub size: i64,
    pub lb: i64,
    pub extent: i64,
    pub external_size: i64,
    /// How many basic elements the type map has.
    pub elements: i64,
    pub element: Option<Element>,
    /// The lowest displacement of data, and the end of the highest.
    pub data: Option<(i64, i64)>,
    pub depth: usize,
    /// Explicit bounds, which stick to every type made from this one.
    lb_marker: Option<i64>,
    ub_marker: Option<i64>,
    alignment: i64,
    /// The highest upper bound of a part with data. It lies past the rounded end of the data only if that part is
    /// misaligned; the extent then covers it, as it does in other libraries.
    parts_end: Option<i64>,
}

/// The least and greatest of `count` multiples of `stride`.
fn reach(count: i64, stride: i64) -> Option<(i64, i64)> {
    let last = (count - 1).checked_mul(stride)?;
    Some((last.min(0), last.max(0)))
}

impl Measures {
    /// `None` if anything overflows.
    pub fn of(constructor: &Constructor, form: Form) -> Option<Self> {
        let mut all = Self { depth: Self::deepest_part(&form), ..Self::default() };
        match form {
            Form::Basic(named) => all = Self::basic(named),
            Form::Same(of) => all.include(of, 1, (0, 0))?,
            Form::Strided { count: 0, .. } | Form::Strided { length: 0, .. } => {}
            Form::Strided { count, length, stride, of } => {
                let (outer, inner) = (reach(count, stride)?, reach(length, of.extent() as i64)?);
                let origins = (outer.0.checked_add(inner.0)?, outer.1.checked_add(inner.1)?);
                all.include(of, count.checked_mul(length)?, origins)?;
            }
            Form::Blocks(blocks) => {
                for (at, length, of) in blocks.iter() {
                    let (at, (low, high)) = (at.checked_mul(blocks.scale)?, reach(length, of.extent() as i64)?);
                    all.include(of, length, (at.checked_add(low)?, at.checked_add(high)?))?;
                }
            }
        }
        match *constructor {
            Constructor::Named(named) => (all.element, all.depth) = (Some(Element::Named(named)), 0),
            Constructor::ValueIndex { value, index } => all.element = Some(Element::Pair(value, index)),
            Constructor::Resized { lb, extent, .. } => {
                (all.lb_marker, all.ub_marker) = (Some(lb), Some(lb.checked_add(extent)?));
            }
            _ => {}
        }
        all.with_bounds()
    }

    fn deepest_part(form: &Form) -> usize {
        let below = |of: &Datatype| of.0.measures.depth + 1;
        match form {
            Form::Basic(_) => 0,
            Form::Same(of) | Form::Strided { of, .. } => below(of),
            Form::Blocks(blocks) => blocks.types.iter().map(below).max().unwrap_or(1),
        }
    }

    fn basic(named: Named) -> Self {
        let size = named.size() as i64;
        Self {
            size,
            external_size: external::size(named) as i64,
            elements: size.min(1),
            data: (size > 0).then_some((0, size)),
            lb_marker: (named == Named::Lb).then_some(0),
            ub_marker: (named == Named::Ub).then_some(0),
            alignment: named.scalar().size() as i64,
            ..Self::default()
        }
    }

    /// Adds copies of a type whose origins range from `low` to `high`.
    fn include(&mut self, of: &Datatype, copies: i64, (low, high): (i64, i64)) -> Option<()> {
        let part = &of.0.measures;
        if let Some((start, end)) = part.data {
            let (start, end) = (start.checked_add(low)?, end.checked_add(high)?);
            self.element = part.element.filter(|_| self.size == 0 || self.element == part.element);
            self.data = Some(self.data.map_or((start, end), |old| (old.0.min(start), old.1.max(end))));
            self.parts_end = self.parts_end.max(Some((part.lb + part.extent).checked_add(high)?));
            self.alignment = self.alignment.max(part.alignment);
            self.size = self.size.checked_add(part.size.checked_mul(copies)?)?;
            // Neither of these exceeds the size.
            self.external_size += part.external_size * copies;
            self.elements += part.elements * copies;
        }
        if let Some(marker) = part.lb_marker {
            self.lb_marker = Some(marker.checked_add(low)?.min(self.lb_marker.unwrap_or(i64::MAX)));
        }
        if let Some(marker) = part.ub_marker {
            self.ub_marker = Some(marker.checked_add(high)?.max(self.ub_marker.unwrap_or(i64::MIN)));
        }
        Some(())
    }

    fn with_bounds(mut self) -> Option<Self> {
        let (start, end) = self.data.unwrap_or_default();
        end.checked_sub(start)?;
        self.lb = self.lb_marker.unwrap_or(start);
        self.extent = self.ub_marker.or(self.parts_end).unwrap_or(end).checked_sub(self.lb)?;
        if self.ub_marker.is_none() && self.size > 0 {
            self.extent = self.extent.checked_add(self.extent.wrapping_neg().rem_euclid(self.alignment))?;
        }
        self.lb.checked_add(self.extent).map(|_| self)
    }
}
