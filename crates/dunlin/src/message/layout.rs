//! What the compiler knows of a message type: where its data lies, and which values are valid.

use super::Message;
use bytemuck::Pod;
use std::any::type_name;

/// Makes packed values valid, and says whether they already were.
type Mend = fn(&mut [u8]) -> bool;

/// A type's *packed* form is its scalars in the order of declaration, with no padding.
pub struct Layout {
    pub(crate) size: usize,
    pub(crate) packed: usize,
    /// Memory already holds the packed form.
    pub(crate) dense: bool,
    /// Some bit patterns are not values.
    pub(crate) checked: bool,
    /// Of the structure and its names. An array has its element's, with a greater `repeats`.
    pub(crate) hash: u64,
    repeats: usize,
    name: fn() -> &'static str,
    pub(crate) shape: Shape,
}

pub(crate) enum Shape {
    Scalar(Option<Mend>),
    Array(&'static Layout, usize),
    Struct(&'static [Field]),
}

/// One field of a struct or a tuple.
pub struct Field {
    name: &'static str,
    pub(crate) offset: usize,
    pub(crate) layout: &'static Layout,
}

impl Field {
    /// The function is never called. It makes the compiler check that the field has the type `F`.
    pub const fn new<S, F: Message>(name: &'static str, offset: usize, _: fn(&S) -> *const F) -> Self {
        Self { name, offset, layout: F::LAYOUT }
    }
}

/// FNV-1a, which is short enough to run at compile time and the same in every build.
pub(crate) const fn mix(mut hash: u64, bytes: &[u8]) -> u64 {
    let mut index = 0;
    while index < bytes.len() {
        hash = (hash ^ bytes[index] as u64).wrapping_mul(0x100_0000_01b3);
        index += 1;
    }
    hash
}

pub(crate) const SEED: u64 = 0xcbf2_9ce4_8422_2325;

const fn mix_part(hash: u64, name: &str, number: u64) -> u64 {
    mix(mix(hash, name.as_bytes()), &number.to_le_bytes())
}

impl Layout {
    pub(crate) const fn scalar<T>(name: &str, mend: Option<Mend>) -> Self {
        let (size, hash, checked) = (size_of::<T>(), mix(SEED, name.as_bytes()), mend.is_some());
        Self {
            size,
            packed: size,
            dense: true,
            checked,
            hash,
            repeats: 1,
            name: type_name::<T>,
            shape: Shape::Scalar(mend),
        }
    }

    /// An enum that is stored as the integer `I`.
    pub const fn choice<T, I>(name: &str, variants: &[(&str, u64)], mend: Mend) -> Self {
        assert!(size_of::<T>() == size_of::<I>(), "the enum is larger than its integer");
        let (mut layout, mut index) = (Self::scalar::<T>(name, Some(mend)), 0);
        while index < variants.len() {
            layout.hash = mix_part(layout.hash, variants[index].0, variants[index].1);
            index += 1;
        }
        layout
    }

    pub(crate) const fn array(item: &'static Layout, len: usize) -> Self {
        let (size, packed, repeats) = (item.size * len, item.packed * len, item.repeats.wrapping_mul(len));
        Self { size, packed, repeats, shape: Shape::Array(item, len), ..*item }
    }

    /// A struct or a tuple, with all its fields in the order of declaration.
    pub const fn structure<T>(name: &str, fields: &'static [Field]) -> Self {
        let mut layout = Self { packed: 0, shape: Shape::Struct(fields), ..Self::scalar::<T>(name, None) };
        let mut index = 0;
        while index < fields.len() {
            let Field { name, offset, layout: field } = fields[index];
            layout.dense &= field.size == 0 || field.dense && offset == layout.packed;
            layout.packed += field.packed;
            layout.checked |= field.checked;
            layout.hash = mix(mix_part(layout.hash, name, field.repeats as u64), &field.hash.to_le_bytes());
            index += 1;
        }
        layout.dense &= layout.packed == layout.size;
        layout
    }

    /// The type's name; for an array, its element's.
    #[inline(always)]
    pub(crate) fn name(&self) -> &'static str {
        (self.name)()
    }

    /// Makes whole packed items valid, and says whether they already were. Valid items are not written.
    pub(crate) fn mend(&self, items: &mut [u8]) -> bool {
        match self.shape {
            _ if !self.checked || items.is_empty() => true,
            Shape::Scalar(mend) => mend.is_none_or(|mend| mend(items)),
            Shape::Array(item, _) => item.mend(items),
            Shape::Struct(fields) => items.chunks_exact_mut(self.packed).fold(true, |valid, mut item| {
                fields.iter().fold(valid, |valid, field| {
                    let bytes = item.split_off_mut(..field.layout.packed).expect("an item holds its fields");
                    valid & (!field.layout.checked || field.layout.mend(bytes))
                })
            }),
        }
    }
}

/// Puts `fallback` in place of each value that is not valid, and says whether there was none.
#[inline]
pub fn replace_invalid<I: Pod>(bytes: &mut [u8], fallback: I, is_valid: impl Fn(I) -> bool) -> bool {
    let accepts = |value: &[u8]| is_valid(bytemuck::pod_read_unaligned(value));
    // This pass has no branch, so it runs in vectors.
    let all_valid = bytes.chunks_exact(size_of::<I>()).fold(true, |all, value| all & accepts(value));
    if !all_valid {
        for value in bytes.chunks_exact_mut(size_of::<I>()).filter(|value| !accepts(value)) {
            value.copy_from_slice(bytemuck::bytes_of(&fallback));
        }
    }
    all_valid
}
