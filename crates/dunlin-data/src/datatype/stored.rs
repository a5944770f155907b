//! The layout that a type has in a file whose numbers have other sizes.

use std::collections::HashMap;
use std::sync::Arc;

use super::{Constructor, Datatype, Form, Inner};
use crate::{DataError, Named};

struct Translation<'a, E> {
    size_of: &'a mut dyn FnMut(Named) -> Result<usize, E>,
    done: HashMap<*const Inner, Datatype>,
}

impl<E: From<DataError>> Translation<'_, E> {
    fn of(&mut self, datatype: &Datatype) -> Result<Datatype, E> {
        let key = Arc::as_ptr(&datatype.0);
        if let Some(done) = self.done.get(&key) {
            return Ok(done.clone());
        }
        let stored = match (datatype.form(), datatype.constructor()) {
            (Form::Basic(Named::Lb | Named::Ub), _) => datatype.clone(),
            (Form::Basic(named), _) => {
                Datatype::contiguous((self.size_of)(named)? as i64, Datatype::named(Named::Byte))?
            }
            (Form::Same(pair), Constructor::Named(_) | Constructor::ValueIndex { .. }) => {
                let mut size = 0;
                for field in pair.constructor().clone().parts() {
                    size += self.of(field)?.size();
                }
                Datatype::contiguous(size as i64, Datatype::named(Named::Byte))?
            }
            (_, constructor) => {
                let mut constructor = constructor.clone();
                for part in constructor.parts() {
                    *part = self.of(part)?;
                }
                match &datatype.0.equivalent {
                    Some(number) if constructor.parts().is_empty() => self.of(number)?,
                    _ => constructor.build()?,
                }
            }
        };
        self.done.insert(key, stored.clone());
        Ok(stored)
    }
}

impl Constructor {
    fn parts(&mut self) -> &mut [Datatype] {
        use Constructor::*;
        match self {
            Struct { types, .. } => types,
            Dup { of } | Contiguous { of, .. } | Vector { of, .. } | Hvector { of, .. } => std::slice::from_mut(of),
            Indexed { of, .. } | Hindexed { of, .. } | IndexedBlock { of, .. } => std::slice::from_mut(of),
            HindexedBlock { of, .. } | Subarray { of, .. } | Darray { of, .. } => std::slice::from_mut(of),
            Resized { of, .. } => std::slice::from_mut(of),
            Named(_) | F90Real { .. } | F90Complex { .. } | F90Integer { .. } | ValueIndex { .. } => &mut [],
        }
    }

    /// Makes the call again, for a constructor that has parts.
    fn build(self) -> Result<Datatype, DataError> {
        match self {
            Self::Subarray { sizes, subsizes, starts, order, of } => {
                Datatype::subarray(&sizes, &subsizes, &starts, order, &of)
            }
            Self::Darray { ranks, rank, sizes, distributions, block_sizes, grid, order, of } => {
                Datatype::darray(ranks, rank, &sizes, &distributions, &block_sizes, &grid, order, &of)
            }
            constructor => Datatype::new(constructor, None),
        }
    }
}

impl Datatype {
    /// This type with each basic element replaced by as many bytes as `size_of` says. Displacements that count items
    /// are scaled, those in bytes stay as they are, and nothing is padded.
    pub fn stored<E: From<DataError>>(&self, size_of: &mut dyn FnMut(Named) -> Result<usize, E>) -> Result<Self, E> {
        Translation { size_of, done: HashMap::new() }.of(self)
    }
}
