//! Making, measuring and freeing datatypes.

use super::Width;
use crate::abi::{Dialect, Family};
use crate::args::{Address, Array, Choice, Counts, Handle, Handles, Text, TypeHandle, length};
use crate::constants::standard;
use crate::fault::{Result, fault};
use crate::objects::table::lock;
use crate::objects::types::{TypeObject, Widths};
use dunlin_data::{DataError, Datatype, Distribution, Order, TypeClass};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

pub use {get_address as address, type_size as type_size_x};
pub use {type_get_extent as type_get_extent_x, type_get_true_extent as type_get_true_extent_x};

type Made = Result<TypeHandle>;

fn assemble(width: Width, parts: &[Arc<TypeObject>], datatype: Datatype) -> Made {
    let widths = Widths::new(width == Width::Large, parts.iter().map(|part| part.widths.clone()).collect());
    TypeHandle::create(datatype, widths, false)
}

fn derive(width: Width, old: TypeHandle, make: impl FnOnce(&Datatype) -> Result<Datatype, DataError>) -> Made {
    let old = old.object()?;
    let datatype = make(&old.datatype)?;
    assemble(width, &[old], datatype)
}

fn blocks(count: i64, array: Counts) -> Result<Vec<i64>> {
    array.to_vec(length("count", count)?)
}

pub fn type_contiguous(width: Width, count: i64, old: TypeHandle) -> Made {
    derive(width, old, |of| Datatype::contiguous(count, of))
}

pub fn type_vector(width: Width, count: i64, length: i64, stride: i64, old: TypeHandle) -> Made {
    derive(width, old, |of| Datatype::vector(count, length, stride, of))
}

pub fn type_create_hvector(width: Width, count: i64, length: i64, stride: i64, old: TypeHandle) -> Made {
    derive(width, old, |of| Datatype::hvector(count, length, stride, of))
}

pub fn type_indexed(width: Width, count: i64, lengths: Counts, places: Counts, old: TypeHandle) -> Made {
    let (lengths, places) = (blocks(count, lengths)?, blocks(count, places)?);
    derive(width, old, |of| Datatype::indexed(&lengths, &places, of))
}

pub fn type_create_hindexed(width: Width, count: i64, lengths: Counts, places: Counts, old: TypeHandle) -> Made {
    let (lengths, places) = (blocks(count, lengths)?, blocks(count, places)?);
    derive(width, old, |of| Datatype::hindexed(&lengths, &places, of))
}

pub fn type_create_indexed_block(width: Width, count: i64, length: i64, places: Counts, old: TypeHandle) -> Made {
    let places = blocks(count, places)?;
    derive(width, old, |of| Datatype::indexed_block(length, &places, of))
}

pub fn type_create_hindexed_block(width: Width, count: i64, length: i64, places: Counts, old: TypeHandle) -> Made {
    let places = blocks(count, places)?;
    derive(width, old, |of| Datatype::hindexed_block(length, &places, of))
}

pub fn type_create_struct(
    width: Width,
    count: i64,
    lengths: Counts,
    places: Counts,
    types: Handles<TypeHandle>,
) -> Made {
    let (lengths, places) = (blocks(count, lengths)?, blocks(count, places)?);
    let parts = types.first(lengths.len())?.iter().map(TypeHandle::object).collect::<Result<Vec<_>>>()?;
    let types: Vec<_> = parts.iter().map(|part| part.datatype.clone()).collect();
    assemble(width, &parts, Datatype::structure(&lengths, &places, &types)?)
}

pub fn type_hvector(count: i64, length: i64, stride: i64, old: TypeHandle) -> Made {
    type_create_hvector(Width::Int, count, length, stride, old)
}

pub fn type_hindexed(count: i64, lengths: Counts, places: Counts, old: TypeHandle) -> Made {
    type_create_hindexed(Width::Int, count, lengths, places, old)
}

pub fn type_struct(count: i64, lengths: Counts, places: Counts, types: Handles<TypeHandle>) -> Made {
    type_create_struct(Width::Int, count, lengths, places, types)
}

pub fn type_create_resized(width: Width, old: TypeHandle, lb: i64, extent: i64) -> Made {
    derive(width, old, |of| Datatype::resized(lb, extent, of))
}

fn order_of(order: Choice) -> Result<Order> {
    let order = order.among(Family::Order, "MPI_ORDER_C or MPI_ORDER_FORTRAN")?;
    Ok(if order == standard::ORDER_C { Order::C } else { Order::Fortran })
}

pub fn type_create_subarray(
    width: Width,
    ndims: i32,
    sizes: Counts,
    subsizes: Counts,
    starts: Counts,
    order: Choice,
    old: TypeHandle,
) -> Made {
    let (ndims, order) = (length("ndims", ndims)?, order_of(order)?);
    let (sizes, subsizes, starts) = (sizes.to_vec(ndims)?, subsizes.to_vec(ndims)?, starts.to_vec(ndims)?);
    derive(width, old, |of| Datatype::subarray(&sizes, &subsizes, &starts, order, of))
}

pub fn type_create_darray(
    abi: &Dialect,
    width: Width,
    size: i64,
    rank: i64,
    ndims: i32,
    sizes: Counts,
    distributions: Array<i32>,
    dargs: Array<i32>,
    grid: Counts,
    order: Choice,
    old: TypeHandle,
) -> Made {
    let (ndims, order) = (length("ndims", ndims)?, order_of(order)?);
    let distribution = |&value: &i32| match abi.import(Family::Distribution, value) {
        Some(standard::DISTRIBUTE_BLOCK) => Ok(Distribution::Block),
        Some(standard::DISTRIBUTE_CYCLIC) => Ok(Distribution::Cyclic),
        Some(_) => Ok(Distribution::None),
        None => Err(fault!(Arg, "distribution {value} is not an MPI_DISTRIBUTE_ constant")),
    };
    let distributions = distributions.read(ndims)?.iter().map(distribution).collect::<Result<Vec<_>>>()?;
    let dargs: Vec<_> =
        dargs.read(ndims)?.iter().map(|&darg| (darg != abi.default_darg).then_some(darg.into())).collect();
    let (sizes, grid) = (sizes.to_vec(ndims)?, grid.to_vec(ndims)?);
    derive(width, old, |of| Datatype::darray(size, rank, &sizes, &distributions, &dargs, &grid, order, of))
}

fn predefined(datatype: Datatype) -> Made {
    TypeHandle::create(datatype, Widths::default(), true)
}

fn defined(value: i64) -> Option<i64> {
    (value != standard::UNDEFINED.into()).then_some(value)
}

pub fn type_create_f90_real(precision: i64, range: i64) -> Made {
    predefined(Datatype::f90_real(defined(precision), defined(range))?)
}

pub fn type_create_f90_complex(precision: i64, range: i64) -> Made {
    predefined(Datatype::f90_complex(defined(precision), defined(range))?)
}

pub fn type_create_f90_integer(range: i64) -> Made {
    predefined(Datatype::f90_integer(range)?)
}

pub fn type_match_size(class: Choice, size: i64) -> Made {
    let class = match class.among(Family::Typeclass, "an MPI_TYPECLASS_ constant")? {
        standard::TYPECLASS_INTEGER => TypeClass::Integer,
        standard::TYPECLASS_REAL => TypeClass::Real,
        _ => TypeClass::Complex,
    };
    predefined(Datatype::match_size(class, size)?)
}

/// Only named pairs are offered, as the standard allows: mpi4py breaks on others. The rest give the null handle.
pub fn type_get_value_index(value: TypeHandle, index: TypeHandle) -> Made {
    let pair = Datatype::value_index(value.get()?, index.get()?).ok();
    pair.filter(|pair| pair.as_named().is_some()).map_or(Ok(TypeHandle::NULL), predefined)
}

pub fn type_dup(old: TypeHandle) -> Made {
    let original = old.object()?;
    let mut new = derive(Width::Int, old, Datatype::dup)?;
    let copy = new.object()?;
    copy.committed.store(original.committed.load(Relaxed), Relaxed);
    original.attributes.copy_to(old, &copy.attributes).inspect_err(|_| drop(type_free(&mut new)))?;
    Ok(new)
}

pub fn type_commit(datatype: &mut TypeHandle) -> Result<()> {
    let object = datatype.object()?;
    object.datatype.commit();
    object.committed.store(true, Relaxed);
    Ok(())
}

pub fn type_free(datatype: &mut TypeHandle) -> Result<()> {
    let object = datatype.object()?;
    if object.is_predefined() {
        return Err(fault!(Type, "{:?} is predefined, and cannot be freed", object.datatype));
    }
    object.attributes.clear(*datatype)?;
    datatype.release()?;
    *datatype = TypeHandle::NULL;
    Ok(())
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub fn type_size(datatype: TypeHandle) -> Result<i64> {
    Ok(datatype.size()? as i64)
}

pub fn type_get_extent(datatype: TypeHandle) -> Result<(i64, i64)> {
    datatype.get().map(|datatype| (datatype.lb() as i64, datatype.extent() as i64))
}

pub fn type_get_true_extent(datatype: TypeHandle) -> Result<(i64, i64)> {
    datatype.get().map(|datatype| (datatype.true_lb() as i64, datatype.true_extent() as i64))
}

pub fn type_extent(datatype: TypeHandle) -> Result<i64> {
    Ok(datatype.get()?.extent() as i64)
}

pub fn type_lb(datatype: TypeHandle) -> Result<i64> {
    Ok(datatype.get()?.lb() as i64)
}

pub fn type_ub(datatype: TypeHandle) -> Result<i64> {
    Ok(datatype.get()?.ub() as i64)
}

pub fn type_set_name(datatype: TypeHandle, name: Text) -> Result<()> {
    let object = datatype.object()?;
    *lock(&object.name) = name.object_name()?.into();
    Ok(())
}

pub fn type_get_name(datatype: TypeHandle, name: Text) -> Result<i32> {
    if datatype == TypeHandle::NULL {
        return name.write("MPI_DATATYPE_NULL", standard::MAX_OBJECT_NAME);
    }
    name.write(&*lock(&datatype.object()?.name), standard::MAX_OBJECT_NAME)
}

pub fn get_address(location: Address) -> Result<i64> {
    Ok(location.start.expose_provenance() as i64)
}

pub fn aint_add(base: i64, displacement: i64) -> i64 {
    base.wrapping_add(displacement)
}

pub fn aint_diff(first: i64, second: i64) -> i64 {
    first.wrapping_sub(second)
}
