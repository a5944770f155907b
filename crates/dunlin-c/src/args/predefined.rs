//! The handles of predefined datatypes. The canonical one holds the size, so one lookup gives all that a send needs.

use super::TypeHandle;
use dunlin_data::Named;

/// A canonical handle is a [`Named`] in its low byte, and above that the size if an array of it has no gaps.
const SIZE_SHIFT: u32 = 8;
const LIMIT: u64 = 1 << 16;
pub(super) const NULL: u32 = 0xff;

#[derive(Clone, Copy)]
struct Entry {
    raw: u32,
    canonical: u16,
}

/// One ABI's predefined datatypes, by a perfect hash of their handles.
pub struct PredefinedTypes([Entry; 256]);

/// The low byte tells the handles apart, but for MPICH's pair types, which also have the top bit.
#[inline(always)]
const fn hash(raw: u32) -> usize {
    (raw & 0xff | raw >> 31 << 7) as usize
}

impl PredefinedTypes {
    /// `family` starts with the null handle. A name that [`Named`] lacks is a synonym of another.
    pub const fn new(family: &[(i32, i32)], names: &[&str]) -> Self {
        let null = Entry { raw: family[0].0 as u32, canonical: NULL as u16 };
        let mut entries = [null; 256];
        let mut pair = 0;
        while pair < names.len() * Named::ALL.len() {
            let (index, named) = (pair / Named::ALL.len(), Named::ALL[pair % Named::ALL.len()]);
            if names[index].eq_ignore_ascii_case(named.name()) {
                let raw = family[index].0 as u32;
                assert!(entries[hash(raw)].raw == null.raw && hash(raw) != hash(null.raw));
                entries[hash(raw)] = Entry { raw, canonical: TypeHandle::of(named).0 as u16 };
            }
            pair += 1;
        }
        Self(entries)
    }

    /// Adds a type that only other libraries' headers declare.
    pub const fn with_extension(mut self, raw: u32, named: Named) -> Self {
        assert!(self.0[hash(raw)].canonical == NULL as u16);
        self.0[hash(raw)] = Entry { raw, canonical: TypeHandle::of(named).0 as u16 };
        self
    }

    #[inline(always)]
    pub(super) fn import(&self, raw: u64) -> Option<u64> {
        let entry = self.0[hash(raw as u32)];
        (u64::from(entry.raw) == raw).then_some(entry.canonical.into())
    }

    /// A type that the ABI lacks becomes its null handle.
    pub(super) fn export(&self, canonical: u64) -> u64 {
        let find = |canonical: u64| self.0.iter().find(|entry| u64::from(entry.canonical) == canonical);
        find(canonical).or_else(|| find(NULL.into())).map_or(0, |entry| entry.raw.into())
    }
}

impl TypeHandle {
    pub const fn of(named: Named) -> Self {
        let size = if let Some(size) = named.dense_size() { size } else { 0 };
        Self((size as u64) << SIZE_SHIFT | named as u64)
    }

    #[inline(always)]
    pub fn named(self) -> Option<Named> {
        if self.0 < LIMIT { Named::ALL.get(usize::from(self.0 as u8)).copied() } else { None }
    }

    /// The size, if this is a predefined type whose arrays have no gaps.
    #[inline(always)]
    pub fn dense_size(self) -> Option<usize> {
        (1 << SIZE_SHIFT..LIMIT).contains(&self.0).then_some((self.0 >> SIZE_SHIFT) as usize)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::args::Handle;
    use crate::constants::{mpich, standard};
    use crate::{Abi, Mpich, Standard};

    #[test]
    fn every_predefined_type_is_known_and_converts_back() {
        for (abi, family) in [(Mpich::DIALECT, mpich::DATATYPE_FAMILY), (Standard::DIALECT, standard::DATATYPE_FAMILY)]
        {
            for (index, &(raw, _)) in family.iter().enumerate() {
                let raw = u64::from(raw.cast_unsigned());
                let handle = TypeHandle::import(raw, abi);
                assert_eq!((handle.named().is_some(), handle.export(abi)), (index > 0, raw));
            }
        }
    }

    #[test]
    fn prebuilt_programs_have_half_floats() {
        for (raw, named) in [(0x4c00_0246, Named::CFloat16), (0x4c00_024c, Named::Bfloat16)] {
            let handle = TypeHandle::import(raw, Mpich::DIALECT);
            assert_eq!((handle.named(), handle.export(Mpich::DIALECT)), (Some(named), raw));
        }
    }

    #[test]
    fn a_wild_handle_is_never_predefined() {
        assert!((0..LIMIT).all(|raw| TypeHandle::import(raw, Mpich::DIALECT).named().is_none()));
    }
}
