//! Attributes of communicators and datatypes.

use super::environment::predefined_attribute;
use crate::abi::Dialect;
use crate::args::{Address, Array, Callback, Comm, Keyval, TypeHandle};
use crate::fault::Result;
use crate::objects::attributes::{create_key, free_key};
use crate::objects::comms::state_of;

pub use {comm_create_keyval as keyval_create, comm_free_keyval as keyval_free};
pub use {comm_delete_attr as attr_delete, comm_get_attr as attr_get, comm_set_attr as attr_put};

pub(super) fn deliver(value: Option<usize>, place: Array<usize>) -> Result<bool> {
    place.write(value)?;
    Ok(value.is_some())
}

pub fn comm_create_keyval(copy: Callback, delete: Callback, extra_state: Address) -> Result<Keyval> {
    create_key::<Comm>(copy, delete, extra_state.value())
}

pub fn comm_free_keyval(keyval: &mut Keyval) -> Result<()> {
    free_key::<Comm>(keyval)
}

pub fn comm_set_attr(comm: Comm, keyval: Keyval, value: Address) -> Result<()> {
    state_of(comm)?.attributes.set(comm, keyval, value.value())
}

pub fn comm_get_attr(abi: &Dialect, comm: Comm, keyval: Keyval, place: Array<usize>) -> Result<bool> {
    let state = state_of(comm)?;
    let value = match predefined_attribute(abi, keyval) {
        Some(value) => value,
        None => state.attributes.get::<Comm>(keyval)?,
    };
    deliver(value, place)
}

pub fn comm_delete_attr(comm: Comm, keyval: Keyval) -> Result<()> {
    state_of(comm)?.attributes.delete(comm, keyval)
}

pub fn type_create_keyval(copy: Callback, delete: Callback, extra_state: Address) -> Result<Keyval> {
    create_key::<TypeHandle>(copy, delete, extra_state.value())
}

pub fn type_free_keyval(keyval: &mut Keyval) -> Result<()> {
    free_key::<TypeHandle>(keyval)
}

pub fn type_set_attr(datatype: TypeHandle, keyval: Keyval, value: Address) -> Result<()> {
    datatype.object()?.attributes.set(datatype, keyval, value.value())
}

pub fn type_get_attr(datatype: TypeHandle, keyval: Keyval, place: Array<usize>) -> Result<bool> {
    deliver(datatype.object()?.attributes.get::<TypeHandle>(keyval)?, place)
}

pub fn type_delete_attr(datatype: TypeHandle, keyval: Keyval) -> Result<()> {
    datatype.object()?.attributes.delete(datatype, keyval)
}
