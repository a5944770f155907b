//! Decoding a datatype into the arguments of its constructor.

use crate::abi::{Dialect, Family};
use crate::args::{Array, Constant, Handles, TypeHandle};
use crate::constants::standard::*;
use crate::fault::{Result, fault};
use crate::objects::types::{TypeObject, Widths};
use dunlin_data::{Constructor, Datatype, Distribution, Order};
use std::borrow::Cow;

/// Which array an argument of a constructor comes back in.
#[derive(Clone, Copy, PartialEq)]
enum List {
    Integers,
    Addresses,
    LargeCounts,
}

/// A constructor's arguments in order. The `_c` form gives counts and addresses alike as large counts.
struct Contents<'a> {
    combiner: i32,
    large: bool,
    numbers: Vec<(List, Cow<'a, [i64]>)>,
    types: Cow<'a, [Datatype]>,
}

impl<'a> Contents<'a> {
    fn integers(mut self, values: impl IntoIterator<Item = i64>) -> Self {
        self.numbers.push((List::Integers, values.into_iter().collect()));
        self
    }

    fn widened(mut self, narrow: List, values: Cow<'a, [i64]>) -> Self {
        self.numbers.push((if self.large { List::LargeCounts } else { narrow }, values));
        self
    }

    fn counts(self, values: impl Into<Cow<'a, [i64]>>) -> Self {
        self.widened(List::Integers, values.into())
    }

    fn addresses(self, values: impl Into<Cow<'a, [i64]>>) -> Self {
        self.widened(List::Addresses, values.into())
    }

    fn list(&self, list: List) -> impl Iterator<Item = &[i64]> {
        self.numbers.iter().filter(move |run| run.0 == list).map(|run| &*run.1)
    }

    fn length(&self, list: List) -> i64 {
        self.list(list).map(|run| run.len() as i64).sum()
    }

    fn of(abi: &Dialect, object: &'a TypeObject) -> Self {
        use Constructor::*;
        let large = object.widths.is_large();
        let with = |combiner, types| Contents { combiner, large, numbers: Vec::new(), types };
        let new = |combiner, of: &'a Datatype| with(combiner, std::slice::from_ref(of).into());
        let bare = |combiner| with(combiner, Cow::default());
        let len = |array: &[i64]| array.len() as i64;
        let or_undefined = |value: &Option<i64>| value.unwrap_or(UNDEFINED.into());
        let order = |order| abi.export(Family::Order, if order == Order::C { ORDER_C } else { ORDER_FORTRAN }).into();
        let distribution = |distribution: &Distribution| {
            let canonical = match distribution {
                Distribution::Block => DISTRIBUTE_BLOCK,
                Distribution::Cyclic => DISTRIBUTE_CYCLIC,
                Distribution::None => DISTRIBUTE_NONE,
            };
            abi.export(Family::Distribution, canonical).into()
        };
        match object.datatype.constructor() {
            Named(_) => bare(COMBINER_NAMED),
            Dup { of } => new(COMBINER_DUP, of),
            Contiguous { count, of } => new(COMBINER_CONTIGUOUS, of).counts(vec![*count]),
            Vector { count, length, stride, of } => new(COMBINER_VECTOR, of).counts(vec![*count, *length, *stride]),
            Hvector { count, length, stride, of } => {
                new(COMBINER_HVECTOR, of).counts(vec![*count, *length]).addresses(vec![*stride])
            }
            Indexed { lengths, displacements, of } => {
                new(COMBINER_INDEXED, of).counts(vec![len(lengths)]).counts(&**lengths).counts(&**displacements)
            }
            Hindexed { lengths, displacements, of } => {
                new(COMBINER_HINDEXED, of).counts(vec![len(lengths)]).counts(&**lengths).addresses(&**displacements)
            }
            IndexedBlock { length, displacements, of } => {
                new(COMBINER_INDEXED_BLOCK, of).counts(vec![len(displacements), *length]).counts(&**displacements)
            }
            HindexedBlock { length, displacements, of } => {
                new(COMBINER_HINDEXED_BLOCK, of).counts(vec![len(displacements), *length]).addresses(&**displacements)
            }
            Struct { lengths, displacements, types } => with(COMBINER_STRUCT, (&**types).into())
                .counts(vec![len(lengths)])
                .counts(&**lengths)
                .addresses(&**displacements),
            Subarray { sizes, subsizes, starts, order: layout, of } => new(COMBINER_SUBARRAY, of)
                .integers([len(sizes)])
                .counts([&**sizes, subsizes, starts].concat())
                .integers([order(*layout)]),
            Darray { ranks, rank, sizes, distributions, block_sizes, grid, order: layout, of } => {
                new(COMBINER_DARRAY, of)
                    .integers([*ranks, *rank, len(sizes)])
                    .counts(&**sizes)
                    .integers(distributions.iter().map(distribution))
                    .integers(block_sizes.iter().map(|size| size.unwrap_or(abi.default_darg.into())))
                    .integers(grid.iter().copied().chain([order(*layout)]))
            }
            Resized { lb, extent, of } => new(COMBINER_RESIZED, of).addresses(vec![*lb, *extent]),
            F90Real { precision, range } => bare(COMBINER_F90_REAL).integers([precision, range].map(or_undefined)),
            F90Complex { precision, range } => {
                bare(COMBINER_F90_COMPLEX).integers([precision, range].map(or_undefined))
            }
            F90Integer { range } => bare(COMBINER_F90_INTEGER).integers([*range]),
            ValueIndex { value, index } => {
                with(COMBINER_VALUE_INDEX, [value, index].map(|&named| Datatype::named(named).clone()).to_vec().into())
            }
        }
    }
}

fn refuse_large(widths: &Widths) -> Result<()> {
    if widths.is_large() {
        return Err(fault!(Type, "the datatype was made with large counts, so it needs the _c form of this call"));
    }
    Ok(())
}

pub fn type_get_envelope_c(abi: &Dialect, datatype: TypeHandle) -> Result<(i64, i64, i64, i64, Constant)> {
    let object = datatype.object()?;
    let contents = Contents::of(abi, &object);
    let [integers, addresses, counts] =
        [List::Integers, List::Addresses, List::LargeCounts].map(|l| contents.length(l));
    Ok((integers, addresses, counts, contents.types.len() as i64, Constant(Family::Combiner, contents.combiner)))
}

pub fn type_get_envelope(abi: &Dialect, datatype: TypeHandle) -> Result<(i64, i64, i64, Constant)> {
    refuse_large(&datatype.object()?.widths)?;
    let (integers, addresses, _, types, combiner) = type_get_envelope_c(abi, datatype)?;
    Ok((integers, addresses, types, combiner))
}

pub fn type_get_contents_c(
    abi: &Dialect,
    datatype: TypeHandle,
    max_integers: i64,
    max_addresses: i64,
    max_large_counts: i64,
    max_datatypes: i64,
    integers: Array<i32>,
    addresses: Array<i64>,
    large_counts: Array<i64>,
    datatypes: Handles<TypeHandle>,
) -> Result<()> {
    let object = datatype.object()?;
    let contents = Contents::of(abi, &object);
    if contents.combiner == COMBINER_NAMED {
        return Err(fault!(Type, "{:?} is predefined, and has no contents", object.datatype));
    }
    let fits = |name, room: i64, needed: i64| match needed > room {
        true => Err(fault!(Arg, "{name} is {room}, and the datatype has {needed}")),
        false => Ok(()),
    };
    let values = |name, room, list| {
        fits(name, room, contents.length(list)).map(|()| contents.list(list).collect::<Vec<_>>().concat())
    };
    fits("max_datatypes", max_datatypes, contents.types.len() as i64)?;
    integers.write(values("max_integers", max_integers, List::Integers)?.into_iter().map(|value| value as i32))?;
    addresses.write(values("max_addresses", max_addresses, List::Addresses)?)?;
    large_counts.write(values("max_large_counts", max_large_counts, List::LargeCounts)?)?;
    let handles = datatypes.first(contents.types.len())?;
    for (index, part) in contents.types.iter().enumerate() {
        handles.set(index, TypeHandle::create(part.clone(), object.widths.part(index), true)?);
    }
    Ok(())
}

pub fn type_get_contents(
    abi: &Dialect,
    datatype: TypeHandle,
    max_integers: i64,
    max_addresses: i64,
    max_types: i64,
    integers: Array<i32>,
    addresses: Array<i64>,
    types: Handles<TypeHandle>,
) -> Result<()> {
    refuse_large(&datatype.object()?.widths)?;
    // There are no large counts, so the array passed for them is not written.
    type_get_contents_c(abi, datatype, max_integers, max_addresses, 0, max_types, integers, addresses, addresses, types)
}
