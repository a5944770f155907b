//! The engine's datatypes for items and views that have gaps. Each thread keeps those that it has used.

use super::layout::{Layout, Shape};
use crate::error::{Inner, bad_shape};
use dunlin_data::{DataError, Datatype, Named};
use hashbrown::{Equivalent, HashMap};
use std::cell::RefCell;

/// When a thread has this many, it forgets them all, so that views of ever new shapes take no more memory.
const KEPT: usize = 1024;

/// A view's length in one direction, and its step in items.
pub type Axis = (usize, isize);

/// A layout's address, and a view's axes.
#[derive(PartialEq, Eq, Hash)]
struct Key<Axes>(*const Layout, Axes);

impl Equivalent<Key<Box<[Axis]>>> for Key<&[Axis]> {
    fn equivalent(&self, key: &Key<Box<[Axis]>>) -> bool {
        self.0 == key.0 && *self.1 == *key.1
    }
}

type Cache = HashMap<Key<Box<[Axis]>>, Datatype, foldhash::fast::RandomState>;

thread_local!(static CACHE: RefCell<Cache> = RefCell::default());

/// `count` views from `base`. With no axes, a view is one item.
pub fn lay_out(base: *mut u8, count: usize, layout: &'static Layout, axes: &[Axis]) -> Inner<dunlin_data::Buffer> {
    let over = |datatype: &Datatype| dunlin_data::Buffer::new(base, count, datatype);
    let cached = |cache: &RefCell<Cache>| {
        let mut cache = cache.borrow_mut();
        if let Some(datatype) = cache.get(&Key(layout, axes)) {
            return over(datatype);
        }
        if cache.len() == KEPT {
            cache.clear();
        }
        over(cache.entry(Key(layout, axes.into())).or_insert(of_view(layout, axes)?))
    };
    // The cache is gone while its thread ends.
    CACHE.try_with(cached).unwrap_or_else(|_| over(&of_view(layout, axes)?)).map_err(bad_shape)
}

fn of_view(layout: &Layout, axes: &[Axis]) -> Result<Datatype, DataError> {
    axes.iter().rev().try_fold(of_item(layout)?, |inner, &(len, step)| {
        // The step of an axis with one item is arbitrary.
        let step = if len > 1 { step as i64 * layout.size as i64 } else { 0 };
        Datatype::hvector(len as i64, 1, step, &inner)
    })
}

fn of_item(layout: &Layout) -> Result<Datatype, DataError> {
    match layout.shape {
        Shape::Array(item, len) if !layout.dense => Datatype::contiguous(len as i64, &of_item(item)?),
        Shape::Struct(fields) if !layout.dense => {
            let offsets: Vec<_> = fields.iter().map(|field| field.offset as i64).collect();
            let types: Vec<_> = fields.iter().map(|field| of_item(field.layout)).collect::<Result<_, _>>()?;
            Datatype::resized(0, layout.size as i64, &Datatype::structure(&vec![1; fields.len()], &offsets, &types)?)
        }
        _ => of_packed(layout),
    }
}

/// One item in its packed form.
pub fn of_packed(layout: &Layout) -> Result<Datatype, DataError> {
    Datatype::contiguous(layout.packed as i64, Datatype::named(Named::Byte))
}
