//! Reading and setting statuses.

use crate::args::{Field, StatusArg, TypeHandle};
use crate::fault::{Result, fault};
use crate::objects::types::item_count;

pub use {get_elements as get_elements_x, status_set_elements as status_set_elements_x};

#[cfg_attr(not(debug_assertions), inline(always))]
pub fn get_count(status: StatusArg, datatype: TypeHandle) -> Result<Option<usize>> {
    let (bytes, _) = status.required()?.private();
    Ok(match datatype.size()? {
        0 => (bytes == 0).then_some(0),
        // The usual case needs no division.
        size if size.is_power_of_two() => (bytes & (size - 1) == 0).then_some(bytes >> size.trailing_zeros()),
        size => bytes.is_multiple_of(size).then_some(bytes / size),
    })
}

pub fn get_elements(status: StatusArg, datatype: TypeHandle) -> Result<Option<usize>> {
    Ok(datatype.get()?.elements(status.required()?.private().0))
}

pub fn status_set_elements(status: StatusArg, datatype: TypeHandle, count: i64) -> Result<()> {
    let (status, bytes) = (status.required()?, datatype.get()?.bytes_of_elements(item_count(count)?));
    let bytes = bytes.filter(|&bytes| isize::try_from(bytes).is_ok());
    let bytes = bytes.ok_or_else(|| fault!(Count, "no message of this datatype has {count} elements"))?;
    status.set_private(bytes, status.private().1);
    Ok(())
}

pub fn test_cancelled(status: StatusArg) -> Result<bool> {
    Ok(status.required()?.private().1)
}

pub fn status_set_cancelled(status: StatusArg, cancelled: bool) -> Result<()> {
    status.required().map(|status| status.set_private(status.private().0, cancelled))
}

macro_rules! accessors {
    ($($field:ident: $get:ident $set:ident,)*) => {$(
        pub fn $get(status: StatusArg) -> Result<i32> {
            Ok(status.required()?.get(Field::$field))
        }

        pub fn $set(status: StatusArg, value: i32) -> Result<()> {
            status.required().map(|status| status.set(Field::$field, value))
        }
    )*};
}

accessors! {
    Source: status_get_source status_set_source,
    Tag: status_get_tag status_set_tag,
    Error: status_get_error status_set_error,
}
