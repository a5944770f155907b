//! Attribute keys, and the attributes of one object. Callbacks run with no lock held, and may call MPI.

use super::table::{Table, lock};
use crate::args::{Callback, Handle, Keyval, ToC};
use crate::fault::{Fault, Result, fault};
use std::sync::atomic::{AtomicBool, AtomicIsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};

/// The standard ABI's `MPI_COMM_DUP_FN` and its like.
const DUP_FN: usize = 1;

/// The program holds one reference to a key, and each attribute another.
static KEYS: Table<Keyval, Key> = Table::new();

struct Key {
    /// The [`Handle::NOUN`] of the objects that it is for.
    owner: &'static str,
    copy: Callback,
    delete: Callback,
    extra_state: usize,
    /// That of the callbacks, unless it is C.
    language: OnceLock<Language>,
    freed: AtomicBool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Language {
    Fortran,
    /// `MPI_KEYVAL_CREATE`'s, where values are default integers.
    OldFortran,
}

/// The predefined copy callback.
pub fn duplicate_attribute(value: usize, copy: &mut usize, flag: &mut i32) -> i32 {
    (*copy, *flag) = (value, 1);
    0
}

pub fn create_key<H: Handle>(copy: Callback, delete: Callback, extra_state: usize) -> Result<Keyval> {
    crate::api::check_running()?;
    KEYS.insert(Key { owner: H::NOUN, copy, delete, extra_state, language: OnceLock::new(), freed: false.into() })
}

/// For a key that has just been made.
pub fn set_language(keyval: Keyval, language: Language) {
    if let Ok(key) = KEYS.get(keyval) {
        key.language.get_or_init(|| language);
    }
}

pub fn free_key<H: Handle>(keyval: &mut Keyval) -> Result<()> {
    if !key_for::<H>(*keyval)?.freed.swap(true, Relaxed) {
        KEYS.release(*keyval)?;
    }
    *keyval = Keyval::NULL;
    Ok(())
}

fn key_for<H: Handle>(keyval: Keyval) -> Result<Arc<Key>> {
    let key = KEYS.get(keyval)?;
    let owner = key.owner;
    if owner == H::NOUN { Ok(key) } else { Err(fault!(Keyval, "the key is for {owner}, not {}", H::NOUN)) }
}

#[derive(Clone)]
enum Value {
    Address(usize),
    /// Set by Fortran. C sees its address, and may write there.
    Integer(Arc<AtomicIsize>),
}

impl Value {
    fn new(value: usize, is_integer: bool) -> Self {
        if is_integer { Self::Integer(Arc::new(value.cast_signed().into())) } else { Self::Address(value) }
    }

    fn seen(&self, as_integer: bool) -> usize {
        match self {
            Self::Address(address) => *address,
            Self::Integer(integer) if as_integer => integer.load(Relaxed).cast_unsigned(),
            Self::Integer(integer) => integer.as_ptr().expose_provenance(),
        }
    }
}

#[derive(Clone)]
struct Attribute {
    keyval: Keyval,
    value: Value,
}

impl Attribute {
    fn copy<H: Handle>(&self, owner: H) -> Result<Option<Value>> {
        let key = key_for::<H>(self.keyval)?;
        let (Key { copy: callback, extra_state, .. }, language) = (&*key, key.language.get());
        let (keyval, value): (i32, _) = (self.keyval.to_c(callback.abi), self.value.seen(language.is_some()));
        let (mut copy, mut flag, mut code) = (0, 0, 0);
        match callback.address() {
            0 => {}
            DUP_FN => code = duplicate_attribute(value, &mut copy, &mut flag),
            // SAFETY: the program registered this subroutine as a copy callback for such an owner.
            _ if language.is_some() => unsafe {
                let (mut owner, mut keyval, mut extra, mut value) =
                    (owner.to_c(callback.abi), keyval, *extra_state, value);
                callback.cast::<FortranCopy>()(
                    &mut owner,
                    &mut keyval,
                    &mut extra,
                    &mut value,
                    &mut copy,
                    &mut flag,
                    &mut code,
                );
            },
            // SAFETY: likewise, this function.
            _ => unsafe {
                code = call_with_handle!(callback, owner, (keyval, *extra_state, value, &raw mut copy, &raw mut flag));
            },
        }
        Fault::from_callback("an attribute's copy callback", code)?;
        let copy = if language == Some(&Language::OldFortran) { copy as i32 as usize } else { copy };
        Ok((flag != 0).then(|| if copy == value { self.value.clone() } else { Value::new(copy, language.is_some()) }))
    }

    fn delete<H: Handle>(&self, owner: H) -> Result<()> {
        let key = key_for::<H>(self.keyval)?;
        let (Key { delete: callback, extra_state, .. }, is_fortran) = (&*key, key.language.get().is_some());
        let (mut keyval, mut value, mut code) = (self.keyval.to_c(callback.abi), self.value.seen(is_fortran), 0);
        match callback.address() {
            0 => {}
            // SAFETY: the program registered this subroutine as a delete callback for such an owner.
            _ if is_fortran => unsafe {
                let (mut owner, mut extra) = (owner.to_c(callback.abi), *extra_state);
                callback.cast::<FortranDelete>()(&mut owner, &mut keyval, &mut value, &mut extra, &mut code);
            },
            // SAFETY: likewise, this function.
            _ => code = unsafe { call_with_handle!(callback, owner, (keyval, value, *extra_state)) },
        }
        Fault::from_callback("an attribute's delete callback", code)
    }
}

// The processor is little-endian, so a pointer to a wide integer serves for a narrow one.
type FortranCopy = extern "C-unwind" fn(*mut i32, *mut i32, *mut usize, *mut usize, *mut usize, *mut i32, *mut i32);
type FortranDelete = extern "C-unwind" fn(*mut i32, *mut i32, *mut usize, *mut usize, *mut i32);

/// Calls a callback whose first argument is a handle, in the width of the callback's ABI.
macro_rules! call_with_handle {
    ($callback:ident, $handle:expr, ($($argument:expr),*)) => {
        if $callback.abi.wide_handles {
            call_with_handle!($callback as usize, $handle, $($argument => _),*)
        } else {
            call_with_handle!($callback as i32, $handle, $($argument => _),*)
        }
    };
    ($callback:ident as $raw:ty, $handle:expr, $($argument:expr => $inferred:ty),*) => {
        $callback.cast::<extern "C-unwind" fn($raw, $($inferred),*) -> i32>()($handle.to_c($callback.abi), $($argument),*)
    };
}
use call_with_handle;

/// An object's attributes, oldest first.
#[derive(Default)]
pub struct Attributes(Mutex<Vec<Attribute>>);

impl Attributes {
    fn find(&self, keyval: Keyval) -> Option<Attribute> {
        lock(&self.0).iter().find(|attribute| attribute.keyval == keyval).cloned()
    }

    fn push(&self, attribute: Attribute) -> Result<()> {
        KEYS.retain(attribute.keyval)?;
        lock(&self.0).push(attribute);
        Ok(())
    }

    /// The attribute stays if its callback fails.
    fn remove<H: Handle>(&self, owner: H, attribute: Attribute) -> Result<()> {
        let Some(place) = self.take(&attribute) else { return Ok(()) };
        if let Err(fault) = attribute.delete(owner) {
            let mut list = lock(&self.0);
            let place = place.min(list.len());
            list.insert(place, attribute);
            return Err(fault);
        }
        KEYS.release(attribute.keyval)
    }

    /// Takes the attribute off the list, so that neither its callback nor another thread deletes it again.
    fn take(&self, attribute: &Attribute) -> Option<usize> {
        let mut list = lock(&self.0);
        let identity = |it: &Attribute| (it.keyval, it.value.seen(false));
        let place = list.iter().rposition(|other| identity(other) == identity(attribute))?;
        list.remove(place);
        Some(place)
    }

    pub fn get<H: Handle>(&self, keyval: Keyval) -> Result<Option<usize>> {
        let (keyval, as_integer) = keyval.plain();
        key_for::<H>(keyval)?;
        Ok(self.find(keyval).map(|attribute| attribute.value.seen(as_integer)))
    }

    pub fn set<H: Handle>(&self, owner: H, keyval: Keyval, value: usize) -> Result<()> {
        let (keyval, is_integer) = keyval.plain();
        let value = Value::new(value, is_integer);
        // The old value's callback may free the key.
        KEYS.retain(keyval)?;
        let outcome = self.delete(owner, keyval).and_then(|()| self.push(Attribute { keyval, value }));
        KEYS.release(keyval).and(outcome)
    }

    pub fn delete<H: Handle>(&self, owner: H, keyval: Keyval) -> Result<()> {
        key_for::<H>(keyval)?;
        self.find(keyval).map_or(Ok(()), |attribute| self.remove(owner, attribute))
    }

    /// Deletes every attribute, newest first, as `MPI_Finalize` must for `MPI_COMM_SELF`.
    pub fn clear<H: Handle>(&self, owner: H) -> Result<()> {
        let newest = || lock(&self.0).last().cloned();
        while let Some(attribute) = newest() {
            self.remove(owner, attribute)?;
        }
        Ok(())
    }

    /// Gives `copy` what the callbacks choose to pass on from `owner`.
    pub fn copy_to<H: Handle>(&self, owner: H, copy: &Attributes) -> Result<()> {
        let keys: Vec<_> = lock(&self.0).iter().map(|attribute| attribute.keyval).collect();
        for attribute in keys.into_iter().filter_map(|keyval| self.find(keyval)) {
            if let Some(value) = attribute.copy(owner)? {
                copy.push(Attribute { value, ..attribute })?;
            }
        }
        Ok(())
    }
}
