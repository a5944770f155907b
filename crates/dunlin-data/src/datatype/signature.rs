//! A type's signature: its basic elements in order, whatever their displacements.

use super::{Datatype, Element, Form};
use crate::Named;
use crate::named::Class;

impl Datatype {
    /// How many basic elements are in the first `bytes` packed bytes of an array of this type, or `None` if that
    /// cuts one. A pair is two elements.
    pub fn elements(&self, bytes: usize) -> Option<usize> {
        self.convert_prefix(bytes, Self::size, Self::element_count)
    }

    /// The packed bytes of the first `elements` basic elements, or `None` if there cannot be so many.
    pub fn bytes_of_elements(&self, elements: usize) -> Option<usize> {
        self.convert_prefix(elements, Self::element_count, Self::size)
    }

    fn element_count(&self) -> usize {
        self.0.measures.elements as usize
    }

    /// Measures in the unit `to` the prefix that measures `left` in the unit `from`.
    fn convert_prefix(&self, mut left: usize, from: fn(&Self) -> usize, to: fn(&Self) -> usize) -> Option<usize> {
        let (mut current, mut total) = (self, 0usize);
        while left > 0 {
            let whole = left.checked_div(from(current))?;
            total = total.checked_add(whole.checked_mul(to(current))?)?;
            left %= from(current);
            current = match current.form() {
                _ if left == 0 => break,
                Form::Basic(_) => return None,
                Form::Same(of) | Form::Strided { of, .. } => of,
                Form::Blocks(blocks) if blocks.types.len() == 1 => &blocks.types[0],
                Form::Blocks(blocks) => {
                    let mut blocks = blocks.iter();
                    loop {
                        let (_, length, of) = blocks.next()?;
                        let Some(after) = left.checked_sub(length as usize * from(of)) else { break of };
                        (left, total) = (after, total.checked_add(length as usize * to(of))?);
                    }
                }
            };
        }
        Some(total)
    }

    /// Visits, in order, the runs of one basic type in `count` items, giving each run's type and length.
    pub fn for_each_basic(&self, count: usize, visit: &mut impl FnMut(Named, usize)) {
        let bytes = count * self.size();
        match (self.element(), self.form()) {
            _ if bytes == 0 => {}
            (Some(Element::Named(named)), _) if !matches!(named.class(), Class::Pair(..)) => {
                visit(named, bytes / named.size());
            }
            (_, Form::Basic(named)) => visit(named, count),
            (_, Form::Same(of) | Form::Strided { of, .. }) => of.for_each_basic(bytes / of.size(), visit),
            (_, Form::Blocks(blocks)) => {
                for _ in 0..count {
                    for (_, length, of) in blocks.iter() {
                        of.for_each_basic(length as usize, visit);
                    }
                }
            }
        }
    }
}
