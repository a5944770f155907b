//! The datatypes behind handles.

use super::attributes::Attributes;
use super::sections;
use super::table::{Table, lock};
use crate::api::check_running;
use crate::args::{Address, Handle, TypeHandle, is_special};
use crate::fault::{Fault, Result, fault};
use dunlin_data::{Borrowed, Buffer, Constructor, Datatype, Named};
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};

static DERIVED: Table<TypeHandle, TypeObject> = Table::new();

pub struct TypeObject {
    pub datatype: Datatype,
    pub widths: Widths,
    pub committed: AtomicBool,
    pub name: Mutex<Vec<u8>>,
    pub attributes: Attributes,
}

/// Which constructors in a type's tree were `_c` forms, as decoding it must tell. Empty if none was.
#[derive(Clone, Default)]
pub struct Widths(Option<Arc<(bool, Vec<Widths>)>>);

impl Widths {
    pub fn new(large: bool, parts: Vec<Widths>) -> Self {
        Self((large || parts.iter().any(|part| part.0.is_some())).then(|| Arc::new((large, parts))))
    }

    pub fn is_large(&self) -> bool {
        self.0.as_ref().is_some_and(|node| node.0)
    }

    pub fn part(&self, index: usize) -> Widths {
        self.0.as_ref().map(|node| node.1[index].clone()).unwrap_or_default()
    }
}

impl TypeObject {
    fn new(datatype: Datatype, widths: Widths, committed: bool) -> Self {
        let name = match datatype.as_named() {
            // The standard defines this name, and makes the other its synonym.
            Some(Named::CFloatComplex) => "MPI_C_COMPLEX",
            named => named.map_or("", Named::name),
        };
        let name = Mutex::new(name.into());
        Self { datatype, widths, committed: committed.into(), name, attributes: Attributes::default() }
    }

    /// Fortran's kinds count as predefined: they have one handle each, which cannot be freed.
    pub fn is_predefined(&self) -> bool {
        use Constructor::*;
        let constructor = self.datatype.constructor();
        matches!(constructor, Named(_) | F90Real { .. } | F90Complex { .. } | F90Integer { .. })
    }
}

impl TypeHandle {
    /// A new handle, or the only one of a predefined type.
    pub fn create(datatype: Datatype, widths: Widths, committed: bool) -> Result<Self> {
        static UNNAMED: Mutex<BTreeMap<String, TypeHandle>> = Mutex::new(BTreeMap::new());
        check_running()?;
        if let Some(named) = datatype.as_named() {
            return Ok(Self::of(named));
        }
        let object = TypeObject::new(datatype, widths, committed);
        if !object.is_predefined() {
            return DERIVED.insert(object);
        }
        let (mut unnamed, description) = (lock(&UNNAMED), format!("{:?}", object.datatype));
        if let Some(&handle) = unnamed.get(&description) {
            return Ok(handle);
        }
        let handle = DERIVED.insert(TypeObject { committed: true.into(), ..object })?;
        unnamed.insert(description, handle);
        Ok(handle)
    }

    pub fn object(self) -> Result<Arc<TypeObject>> {
        static NAMED: [OnceLock<Arc<TypeObject>>; Named::ALL.len()] = [const { OnceLock::new() }; Named::ALL.len()];
        check_running()?;
        let Some(named) = self.named() else { return DERIVED.get(self) };
        let new = || Arc::new(TypeObject::new(Datatype::named(named).clone(), Widths::default(), true));
        Ok(NAMED[named as usize].get_or_init(new).clone())
    }

    /// Keeps the handle valid until [`Self::release`], even if the program frees it.
    pub fn retain(self) -> Result<()> {
        if self.named().is_some() { Ok(()) } else { DERIVED.retain(self) }
    }

    pub fn release(self) -> Result<()> {
        if self.named().is_some() { Ok(()) } else { DERIVED.release(self) }
    }

    #[inline(always)]
    fn borrow(&self) -> Result<(&Datatype, bool)> {
        if let Some(named) = self.named() {
            return Ok((Datatype::named(named), true));
        }
        // SAFETY: a program must not free a type while a call is reading its arguments. No body keeps the borrow
        // while it waits or runs a callback.
        let object = unsafe { DERIVED.peek(*self)? };
        Ok((&object.datatype, object.committed.load(Relaxed)))
    }

    #[inline(always)]
    pub fn get(&self) -> Result<&Datatype> {
        Ok(self.borrow()?.0)
    }

    /// The type, to move data with.
    #[inline(always)]
    pub fn committed(&self) -> Result<&Datatype> {
        match self.borrow()? {
            (datatype, true) => Ok(datatype),
            _ => Err(fault!(Type, "the datatype has not been committed with MPI_Type_commit")),
        }
    }

    #[inline(always)]
    pub fn size(self) -> Result<usize> {
        self.dense_size().map_or_else(|| Ok(self.get()?.size()), Ok)
    }
}

/// No count below this overflows when multiplied by the size of a predefined type.
const SAFE_COUNTS: u64 = 1 << 55;

/// The length of an array of a predefined type that has no gaps.
#[inline(always)]
pub fn dense_bytes(count: i64, datatype: TypeHandle) -> Option<usize> {
    datatype.dense_size().filter(|_| (count as u64) < SAFE_COUNTS).map(|size| count as usize * size)
}

/// The length of the data, if it is such an array at an ordinary address.
#[inline(always)]
pub fn plain_bytes(address: Address, count: i64, datatype: TypeHandle) -> Option<usize> {
    dense_bytes(count, datatype).filter(|&len| !is_special(address.start) || (len == 0 && address.start.is_null()))
}

/// The data, if it is of any committed type at an ordinary address.
#[inline(always)]
pub fn borrowed_buffer(address: Address, count: i64, datatype: &TypeHandle) -> Option<Borrowed<'_>> {
    let count = usize::try_from(count).ok().filter(|_| !is_special(address.start))?;
    Buffer::borrowing(address.start, count, datatype.committed().ok()?).ok()
}

/// Checks the usual three arguments that describe data.
#[inline(always)]
pub fn buffer(address: Address, count: i64, datatype: TypeHandle) -> Result<Buffer> {
    match plain_bytes(address, count, datatype) {
        Some(len) => Ok(Buffer::contiguous(address.start, len)),
        // Passing the address whole would put it on the stack on the fast path too.
        _ => any_buffer(address.start, count, datatype, address.name, address.is_in_place()),
    }
}

#[inline(never)]
fn any_buffer(start: *mut u8, count: i64, datatype: TypeHandle, name: &'static str, in_place: bool) -> Result<Buffer> {
    let items = item_count(count)?;
    // Programs pass no type where there is no data.
    if items == 0 && datatype == TypeHandle::NULL {
        return Ok(Buffer::contiguous(start, 0));
    }
    let datatype = datatype.committed()?;
    // Every ABI has its sentinels within two of zero. Null is `MPI_BOTTOM`, which suits a type made of addresses.
    let is_sentinel = start.addr().wrapping_add(2) <= 4;
    if let Some(buffer) = sections::buffer(start, items, datatype) {
        buffer
    } else if !is_sentinel || items == 0 || datatype.size() == 0 || (start.is_null() && datatype.true_lb() != 0) {
        Ok(Buffer::new(start, items, datatype)?)
    } else if in_place {
        Err(fault!(Buffer, "{name} cannot be MPI_IN_PLACE here"))
    } else {
        Err(fault!(Buffer, "{name} is {start:p}, which is not the address of any data"))
    }
}

#[inline(always)]
pub fn item_count(count: i64) -> Result<usize> {
    usize::try_from(count).map_err(|_| fault!(Count, "count {count} is negative"))
}

/// Refuses to read and write the same memory in one call, as far as that is cheap to see.
#[inline(always)]
pub fn check_apart(input: &Buffer, output: &Buffer) -> Result<()> {
    match input.as_contiguous().zip(output.as_contiguous()) {
        Some((from, to)) if from.max(to) < from.wrapping_add(input.len()).min(to.wrapping_add(output.len())) => {
            Err(aliased(from.max(to)))
        }
        _ => Ok(()),
    }
}

#[cold]
pub fn aliased(address: *mut u8) -> Fault {
    fault!(Buffer, "the input and output buffers overlap at {address:p}; a collective takes MPI_IN_PLACE for that")
}
