//! Data representations by name, and calling the program's own.

use super::sections;
use super::table::lock;
use crate::api::Width;
use crate::args::{Address, Callback, Handle, TypeHandle};
use crate::constants::standard::MAX_DATAREP_STRING;
use crate::fault::{Result, fault};
use dunlin_data::{Buffer, Named};
use dunlin_engine::error;
use dunlin_io::{Converter, Direction, Representation};
use std::sync::{Arc, Mutex};

/// They last as long as the process.
static REGISTERED: Mutex<Vec<&'static Registered>> = Mutex::new(Vec::new());

#[derive(Clone, Copy)]
pub enum Datarep {
    Native,
    /// The library's choice, which is the native form.
    Internal,
    External32,
    Registered(&'static Registered),
}

pub struct Registered {
    pub name: Box<[u8]>,
    /// Either may be `MPI_CONVERSION_FN_NULL`.
    pub read: Callback,
    pub write: Callback,
    pub extent: Callback,
    pub extra_state: usize,
    pub width: Width,
}

/// Keeps a handle valid for a callback that may run after the program has freed it.
struct Retained(TypeHandle);

impl Drop for Retained {
    fn drop(&mut self) {
        self.0.release().ok();
    }
}

fn find(registered: &[&'static Registered], name: &[u8]) -> Option<Datarep> {
    let predefined = [Datarep::Native, Datarep::Internal, Datarep::External32].into_iter();
    predefined.chain(registered.iter().copied().map(Datarep::Registered)).find(|datarep| datarep.name() == name)
}

impl Datarep {
    pub fn named(name: &[u8]) -> Result<Self> {
        // Other libraries take the predefined names in capitals too.
        let registered = lock(&REGISTERED);
        find(&registered, name).or_else(|| find(&[], &name.to_ascii_lowercase())).ok_or_else(|| {
            let name = String::from_utf8_lossy(name);
            fault!(UnsupportedDatarep, "datarep {name:?} is not native, internal, external32 or a registered one")
        })
    }

    pub fn name(self) -> &'static [u8] {
        match self {
            Self::Native => b"native",
            Self::Internal => b"internal",
            Self::External32 => b"external32",
            Self::Registered(registered) => &registered.name,
        }
    }

    pub fn representation(self) -> Representation {
        match self {
            Self::Native | Self::Internal => Representation::Native,
            Self::External32 => Representation::External32,
            Self::Registered(registered) => Representation::Registered(Arc::new(|named| registered.size_of(named))),
        }
    }
}

impl Registered {
    pub fn add(self) -> Result<()> {
        let (mut registered, bytes, limit) = (lock(&REGISTERED), self.name.len(), MAX_DATAREP_STRING as usize - 1);
        if !(1..=limit).contains(&bytes) {
            return Err(fault!(Arg, "datarep has {bytes} bytes, not 1 to {limit}"));
        } else if find(&registered, &self.name).is_some() {
            return Err(fault!(DupDatarep, "datarep {:?} exists already", String::from_utf8_lossy(&self.name)));
        }
        registered.push(Box::leak(Box::new(self)));
        Ok(())
    }

    fn size_of(&self, named: Named) -> dunlin_engine::Result<usize> {
        let (mut extent, handle, name) = (-1, TypeHandle::of(named).export(self.extent.abi), named.name());
        // SAFETY: the type is `MPI_Datarep_extent_function`. A narrow handle is passed in the same register.
        let function: extern "C-unwind" fn(u64, *mut i64, usize) -> i32 = unsafe { self.extent.cast() };
        match (function(handle, &mut extent, self.extra_state), extent) {
            (0, 1..) => Ok(extent as usize),
            (0, extent) => Err(error!(Conversion, "the datarep's extent function gives {extent} for {name}")),
            (code, _) => Err(error!(Conversion, "the datarep's extent function returned error code {code} for {name}")),
        }
    }

    /// What converts `memory`, which is `count` items of `datatype` at `address`.
    pub fn converter(
        &'static self,
        direction: Direction,
        (address, count, datatype): (Address, i64, TypeHandle),
        memory: &Buffer,
    ) -> Result<Option<Converter>> {
        let callback = if direction == Direction::Read { self.read } else { self.write };
        if callback.address() == 0 || memory.is_empty() {
            return Ok(None);
        }
        // The callback needs a real address, so a Fortran array section is copied to where the datatype says.
        let layout = datatype.get()?;
        let (start, copy) = match sections::buffer(address.start, count as usize, layout) {
            None => (address.start, None),
            Some(_) => {
                let last = (count as isize - 1) * layout.extent();
                let mut room = vec![0u128; (last.unsigned_abs() + layout.true_extent() as usize) / 16 + 2];
                let low = (layout.true_lb() + last.min(0)) & !15;
                let start = room.as_mut_ptr().cast::<u8>().wrapping_offset(-low);
                (start, Some((Buffer::new(start, count as usize, layout)?, memory.clone(), room)))
            }
        };
        let retained = datatype.retain().map(|()| Retained(datatype))?;
        Ok(Some(Box::new(move |stored, elements, before| {
            let (retained, state) = (&retained, self.extra_state);
            let handle = retained.0.export(callback.abi);
            type Function<Count> = extern "C-unwind" fn(*mut u8, u64, Count, *mut u8, i64, usize) -> i32;
            // SAFETY: the type is `MPI_Datarep_conversion_function` or its `_c` form, and the items are still valid.
            let code = unsafe {
                copy.iter().for_each(|(copy, section, _)| section.copy_to(0, copy, 0, copy.len()));
                let code = match self.width {
                    Width::Int => {
                        callback.cast::<Function<i32>>()(start, handle, elements as i32, stored, before as i64, state)
                    }
                    Width::Large => {
                        callback.cast::<Function<i64>>()(start, handle, elements as i64, stored, before as i64, state)
                    }
                };
                if let (Direction::Read, Some((copy, section, _))) = (direction, &copy) {
                    copy.copy_to(0, section, 0, copy.len());
                }
                code
            };
            match code {
                0 => Ok(()),
                _ => Err(error!(Conversion, "the datarep's conversion function returned error code {code}")),
            }
        })))
    }
}
