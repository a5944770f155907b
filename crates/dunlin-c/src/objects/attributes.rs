//! Attribute keys, and the attributes of one object. Callbacks run with no lock held, and may call MPI.

use super::table::{Table, lock};
use crate::args::{Callback, Handle, Keyval, ToC};
use crate::fault::{Fault, Result, fault};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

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
    freed: AtomicBool,
}

/// The predefined copy callback.
pub fn duplicate_attribute(value: usize, copy: &mut usize, flag: &mut i32) -> i32 {
    (*copy, *flag) = (value, 1);
    0
}

pub fn create_key<H: Handle>(copy: Callback, delete: Callback, extra_state: usize) -> Result<Keyval> {
    crate::api::check_running()?;
    KEYS.insert(Key { owner: H::NOUN, copy, delete, extra_state, freed: false.into() })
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

#[derive(Clone, Copy, PartialEq)]
struct Attribute {
    keyval: Keyval,
    value: usize,
}

impl Attribute {
    fn copy<H: Handle>(self, owner: H) -> Result<Option<usize>> {
        let Key { copy: callback, extra_state, .. } = *key_for::<H>(self.keyval)?;
        let (mut copy, mut flag) = (0, 0);
        let code = match callback.address() {
            0 => 0,
            DUP_FN => duplicate_attribute(self.value, &mut copy, &mut flag),
            // SAFETY: the program registered this function as a copy callback for such an owner.
            _ => unsafe {
                let keyval: i32 = self.keyval.to_c(callback.abi);
                call_with_handle!(callback, owner, (keyval, extra_state, self.value, &raw mut copy, &raw mut flag))
            },
        };
        Fault::from_callback("an attribute's copy callback", code)?;
        Ok((flag != 0).then_some(copy))
    }

    fn delete<H: Handle>(self, owner: H) -> Result<()> {
        let Key { delete: callback, extra_state, .. } = *key_for::<H>(self.keyval)?;
        if callback.address() == 0 {
            return Ok(());
        }
        let keyval: i32 = self.keyval.to_c(callback.abi);
        // SAFETY: the program registered this function as a delete callback for such an owner.
        let code = unsafe { call_with_handle!(callback, owner, (keyval, self.value, extra_state)) };
        Fault::from_callback("an attribute's delete callback", code)
    }
}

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
        lock(&self.0).iter().find(|attribute| attribute.keyval == keyval).copied()
    }

    fn push(&self, attribute: Attribute) -> Result<()> {
        KEYS.retain(attribute.keyval)?;
        lock(&self.0).push(attribute);
        Ok(())
    }

    /// The attribute stays if its callback fails.
    fn remove<H: Handle>(&self, owner: H, attribute: Attribute) -> Result<()> {
        let Some(place) = self.take(attribute) else { return Ok(()) };
        if let Err(fault) = attribute.delete(owner) {
            let mut list = lock(&self.0);
            let place = place.min(list.len());
            list.insert(place, attribute);
            return Err(fault);
        }
        KEYS.release(attribute.keyval)
    }

    /// Takes the attribute off the list, so that neither its callback nor another thread deletes it again.
    fn take(&self, attribute: Attribute) -> Option<usize> {
        let mut list = lock(&self.0);
        let place = list.iter().rposition(|&other| other == attribute)?;
        list.remove(place);
        Some(place)
    }

    pub fn get<H: Handle>(&self, keyval: Keyval) -> Result<Option<usize>> {
        key_for::<H>(keyval)?;
        Ok(self.find(keyval).map(|attribute| attribute.value))
    }

    pub fn set<H: Handle>(&self, owner: H, keyval: Keyval, value: usize) -> Result<()> {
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
        let newest = || lock(&self.0).last().copied();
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
