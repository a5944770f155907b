//! The constructors that place blocks, and the record of every constructor's arguments.

use super::{Datatype, Distribution, Order};
use crate::error::require;
use crate::named::Class;
use crate::{DataError, Kernel, Named, Op};

/// The call that made a type, with the arguments it was given. `None` stands for `MPI_UNDEFINED`, or in
/// `block_sizes` for `MPI_DISTRIBUTE_DFLT_DARG`.
#[derive(Clone, Debug)]
pub enum Constructor {
    Named(Named),
    Dup {
        of: Datatype,
    },
    Contiguous {
        count: i64,
        of: Datatype,
    },
    Vector {
        count: i64,
        length: i64,
        stride: i64,
        of: Datatype,
    },
    Hvector {
        count: i64,
        length: i64,
        stride: i64,
        of: Datatype,
    },
    Indexed {
        lengths: Box<[i64]>,
        displacements: Box<[i64]>,
        of: Datatype,
    },
    Hindexed {
        lengths: Box<[i64]>,
        displacements: Box<[i64]>,
        of: Datatype,
    },
    IndexedBlock {
        length: i64,
        displacements: Box<[i64]>,
        of: Datatype,
    },
    HindexedBlock {
        length: i64,
        displacements: Box<[i64]>,
        of: Datatype,
    },
    Struct {
        lengths: Box<[i64]>,
        displacements: Box<[i64]>,
        types: Box<[Datatype]>,
    },
    Subarray {
        sizes: Box<[i64]>,
        subsizes: Box<[i64]>,
        starts: Box<[i64]>,
        order: Order,
        of: Datatype,
    },
    Darray {
        ranks: i64,
        rank: i64,
        sizes: Box<[i64]>,
        distributions: Box<[Distribution]>,
        block_sizes: Box<[Option<i64>]>,
        grid: Box<[i64]>,
        order: Order,
        of: Datatype,
    },
    Resized {
        lb: i64,
        extent: i64,
        of: Datatype,
    },
    F90Real {
        precision: Option<i64>,
        range: Option<i64>,
    },
    F90Complex {
        precision: Option<i64>,
        range: Option<i64>,
    },
    F90Integer {
        range: i64,
    },
    ValueIndex {
        value: Named,
        index: Named,
    },
}

type Made = Result<Datatype, DataError>;

fn count_of(count: i64) -> Result<i64, DataError> {
    require!(count >= 0, Count, "count {count} is negative");
    Ok(count)
}

fn length_of(length: i64) -> Result<i64, DataError> {
    require!(length >= 0, Arg, "block length {length} is negative");
    Ok(length)
}

fn lengths_of(lengths: &[i64], displacements: &[i64]) -> Result<Box<[i64]>, DataError> {
    let (given, blocks) = (lengths.len(), displacements.len());
    require!(given == blocks, Arg, "there are {given} block lengths for {blocks} displacements");
    for (block, &length) in lengths.iter().enumerate() {
        require!(length >= 0, Arg, "the length of block {block} is {length}, which is negative");
    }
    Ok(lengths.into())
}

impl Datatype {
    /// A new type with the same type map.
    pub fn dup(of: &Datatype) -> Made {
        Self::new(Constructor::Dup { of: of.clone() }, None)
    }

    /// An array of `count` items.
    pub fn contiguous(count: i64, of: &Datatype) -> Made {
        Self::new(Constructor::Contiguous { count: count_of(count)?, of: of.clone() }, None)
    }

    /// `count` blocks of `length` items, `stride` items apart.
    pub fn vector(count: i64, length: i64, stride: i64, of: &Datatype) -> Made {
        let (count, length) = (count_of(count)?, length_of(length)?);
        Self::new(Constructor::Vector { count, length, stride, of: of.clone() }, None)
    }

    /// `count` blocks of `length` items, `stride` bytes apart.
    pub fn hvector(count: i64, length: i64, stride: i64, of: &Datatype) -> Made {
        let (count, length) = (count_of(count)?, length_of(length)?);
        Self::new(Constructor::Hvector { count, length, stride, of: of.clone() }, None)
    }

    /// Blocks at displacements counted in items.
    pub fn indexed(lengths: &[i64], displacements: &[i64], of: &Datatype) -> Made {
        let lengths = lengths_of(lengths, displacements)?;
        Self::new(Constructor::Indexed { lengths, displacements: displacements.into(), of: of.clone() }, None)
    }

    /// Blocks at displacements counted in bytes.
    pub fn hindexed(lengths: &[i64], displacements: &[i64], of: &Datatype) -> Made {
        let lengths = lengths_of(lengths, displacements)?;
        Self::new(Constructor::Hindexed { lengths, displacements: displacements.into(), of: of.clone() }, None)
    }

    /// Blocks of one length at displacements counted in items.
    pub fn indexed_block(length: i64, displacements: &[i64], of: &Datatype) -> Made {
        let length = length_of(length)?;
        Self::new(Constructor::IndexedBlock { length, displacements: displacements.into(), of: of.clone() }, None)
    }

    /// Blocks of one length at displacements counted in bytes.
    pub fn hindexed_block(length: i64, displacements: &[i64], of: &Datatype) -> Made {
        let length = length_of(length)?;
        Self::new(Constructor::HindexedBlock { length, displacements: displacements.into(), of: of.clone() }, None)
    }

    /// Blocks that each have their own type, at displacements counted in bytes.
    pub fn structure(lengths: &[i64], displacements: &[i64], types: &[Datatype]) -> Made {
        let lengths = lengths_of(lengths, displacements)?;
        require!(types.len() == lengths.len(), Arg, "there are {} types for {} blocks", types.len(), lengths.len());
        Self::new(Constructor::Struct { lengths, displacements: displacements.into(), types: types.into() }, None)
    }

    /// The same data with other bounds.
    pub fn resized(lb: i64, extent: i64, of: &Datatype) -> Made {
        Self::new(Constructor::Resized { lb, extent, of: of.clone() }, None)
    }

    /// The pair type for `MPI_MINLOC` and `MPI_MAXLOC`: a named one where it exists. The value is an integer or a
    /// real number, and the index an integer of at most 8 bytes.
    pub fn value_index(value: &Datatype, index: &Datatype) -> Made {
        let (Some(value), Some(index)) = (value.as_named(), index.as_named()) else {
            return Err(DataError::new(crate::ErrorKind::Type, format_args!("only named types can be paired")));
        };
        if let Some(&named) = Named::ALL.iter().find(|named| named.class() == Class::Pair(value, index)) {
            return Ok(Self::named(named).clone());
        }
        let counts = matches!(index.class(), Class::Integer(_));
        let usable = counts && Kernel::of_pair(Op::MinLoc, value, index).is_some();
        require!(usable, Type, "a value of {} cannot have an index of {}", value.name(), index.name());
        Self::new(Constructor::ValueIndex { value, index }, Some(Self::pair(value, index)))
    }

    /// The C struct of two fields.
    pub(super) fn pair(value: Named, index: Named) -> Datatype {
        let second = value.size().next_multiple_of(index.size()) as i64;
        let types = [value, index].map(|named| Self::named(named).clone());
        Self::structure(&[1, 1], &[0, second], &types).expect("named types are small")
    }
}
