//! What the library knows of Fortran's types. It is fixed, so a program can ask but not set it.

use super::info::new_info;
use crate::abi::Dialect;
use crate::args::{Address, Array, Handle, Info};
use crate::fault::{Result, fault};
use dunlin_data::Named;

/// On MPICH's ABI, the header that a program was built with decides which of the optional types it has.
pub fn abi_get_fortran_info(abi: &Dialect) -> Result<Info> {
    if !abi.is_standard() {
        return Ok(Info::NULL);
    }
    let key = |named: Named, suffix| format!("{}_{suffix}", named.name().to_lowercase());
    let sizes = [Named::Logical, Named::Integer, Named::Real, Named::DoublePrecision];
    let sizes = sizes.map(|named| (key(named, "size"), named.size().to_string()));
    let is_optional = |named: &Named| {
        let class = named.name().trim_end_matches(|letter: char| letter.is_ascii_digit());
        let is_sized = class != named.name() && ["LOGICAL", "INTEGER", "REAL", "COMPLEX"].contains(&&class[4..]);
        is_sized || *named == Named::DoubleComplex
    };
    let optional = Named::ALL.iter().copied().filter(is_optional).map(|named| (key(named, "supported"), "true".into()));
    let pairs: Vec<_> = sizes.into_iter().chain(optional).collect();
    new_info(pairs.iter().map(|(key, value)| (key.as_str(), value.clone())))
}

pub fn abi_set_fortran_info(_: Info) -> Result<()> {
    Err(fault!(Abi, "Fortran's types were fixed when Dunlin was built"))
}

fn logical_size(size: i32) -> Result<usize> {
    match size {
        1 | 2 | 4 | 8 | 16 => Ok(size as usize),
        _ => Err(fault!(Arg, "logical_size {size} is not 1, 2, 4, 8 or 16")),
    }
}

pub fn abi_get_fortran_booleans(size: i32, logical_true: Array<u8>, logical_false: Array<u8>) -> Result<bool> {
    let size = logical_size(size)?;
    for (place, value) in [(logical_true, 1u128), (logical_false, 0)] {
        place.write(value.to_le_bytes().into_iter().take(size))?;
    }
    Ok(true)
}

pub fn abi_set_fortran_booleans(size: i32, _: Address, _: Address) -> Result<()> {
    logical_size(size)?;
    Err(fault!(Abi, "Fortran's .TRUE. and .FALSE. are set already, to 1 and 0"))
}
