//! Values as bytes, so that many of different lengths fit in one message.

use crate::Message;
use crate::buffer::region::{blank, blanks, of_items, packed};
use crate::error::Inner;
use crate::landing::invalid;
use dunlin_engine::error;

/// What a task, a result or a migrating item can be: a [`Message`], a `Vec` of them, a `String` or `()`.
///
/// With the `serde` feature, `encode` turns any other value into such a `Vec`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot travel between ranks",
    note = "use a `Message`, a `Vec` of them or a `String`; or use `dunlin::encode` (feature `serde`)"
)]
pub trait Parcel: Sized {
    /// Its bytes, if all values have as many.
    #[doc(hidden)]
    const SIZE: Option<usize>;

    /// Appends its bytes.
    #[doc(hidden)]
    fn pack(&self, bytes: &mut Vec<u8>) -> Inner<()>;

    #[doc(hidden)]
    fn unpack(bytes: &[u8]) -> Inner<Self>;
}

#[inline]
fn pack<T: Message>(items: &[T], bytes: &mut Vec<u8>) -> Inner<()> {
    let (start, len) = (bytes.len(), items.len() * packed::<T>());
    // SAFETY: dense items have no padding, and otherwise the region is the items and the vector has room for `len` more.
    unsafe {
        if T::LAYOUT.dense {
            bytes.extend_from_slice(std::slice::from_raw_parts(items.as_ptr().cast(), len));
        } else if len > 0 {
            bytes.resize(start + len, 0);
            of_items(items.as_ptr(), items.len())?.pack(0, bytes[start..].as_mut_ptr(), len);
        }
    }
    Ok(())
}

#[inline]
fn unpack<T: Message>(bytes: &[u8], items: &mut [T]) -> Inner<()> {
    let (len, name) = (bytes.len(), std::any::type_name::<T>());
    if len != items.len() * packed::<T>() {
        return Err(error!(Type, "{len} bytes arrived, which are not what this rank expects of {name}"));
    }
    if T::LAYOUT.checked && !T::LAYOUT.mend(&mut bytes.to_vec()) {
        return Err(invalid(T::LAYOUT));
    }
    // SAFETY: the bytes are the packed form of as many valid items.
    unsafe {
        if T::LAYOUT.dense {
            items.as_mut_ptr().cast::<u8>().copy_from_nonoverlapping(bytes.as_ptr(), len);
        } else if len > 0 {
            of_items(items.as_mut_ptr(), items.len())?.unpack(0, bytes.as_ptr(), len);
        }
    }
    Ok(())
}

impl<T: Message> Parcel for T {
    const SIZE: Option<usize> = Some(T::LAYOUT.packed);

    #[inline]
    fn pack(&self, bytes: &mut Vec<u8>) -> Inner<()> {
        pack(std::slice::from_ref(self), bytes)
    }

    #[inline]
    fn unpack(bytes: &[u8]) -> Inner<Self> {
        let mut value = blank()?;
        unpack(bytes, std::slice::from_mut(&mut value)).map(|()| value)
    }
}

impl<T: Message> Parcel for Vec<T> {
    const SIZE: Option<usize> = None;

    fn pack(&self, bytes: &mut Vec<u8>) -> Inner<()> {
        pack(self, bytes)
    }

    fn unpack(bytes: &[u8]) -> Inner<Self> {
        let mut items = blanks(bytes.len() / packed::<T>())?;
        unpack(bytes, &mut items).map(|()| items)
    }
}

impl Parcel for String {
    const SIZE: Option<usize> = None;

    fn pack(&self, bytes: &mut Vec<u8>) -> Inner<()> {
        pack(self.as_bytes(), bytes)
    }

    fn unpack(bytes: &[u8]) -> Inner<Self> {
        str::from_utf8(bytes).map(Self::from).map_err(|cause| error!(Type, "what arrived is not text: {cause}"))
    }
}

impl Parcel for () {
    const SIZE: Option<usize> = Some(0);

    fn pack(&self, _: &mut Vec<u8>) -> Inner<()> {
        Ok(())
    }

    fn unpack(_: &[u8]) -> Inner<Self> {
        Ok(())
    }
}

pub const WORD: usize = size_of::<u64>();

/// Numbers among the bytes.
pub trait Words {
    fn push_word(&mut self, word: u64);
    fn pop_word(&mut self) -> u64;
}

impl Words for Vec<u8> {
    #[inline]
    fn push_word(&mut self, word: u64) {
        self.extend_from_slice(&word.to_le_bytes());
    }

    #[inline]
    fn pop_word(&mut self) -> u64 {
        let start = self.len() - WORD;
        let word = word_at(self, start);
        self.truncate(start);
        word
    }
}

#[inline]
pub fn word_at(bytes: &[u8], start: usize) -> u64 {
    u64::from_le_bytes(*bytes[start..].first_chunk().expect("a word was written here"))
}

#[inline]
pub fn set_word(bytes: &mut [u8], start: usize, word: u64) {
    bytes[start..start + WORD].copy_from_slice(&word.to_le_bytes());
}
