//! Values that are not plain data, as bytes that remember their type.

use super::Message;
use super::layout::{Layout, SEED, mix};
use crate::error::{During, Result};
use dunlin_engine::{Label, error};
use serde::{Deserialize, Serialize};
use std::fmt;
use std::marker::PhantomData;

/// One byte of an encoded `T`. A `Vec` of them goes wherever a `Vec` of messages does, and a receiver that expects
/// another type gets an error.
///
/// Types are compared by name, without the modules' names. So encode the type that the receiver decodes: a `String`,
/// say, and not a `&str`.
#[repr(transparent)]
pub struct Encoded<T>(u8, PhantomData<fn() -> T>);

/// Encodes a value in [postcard](https://docs.rs/postcard)'s format.
///
/// ```
/// use std::collections::BTreeSet;
///
/// # dunlin::launch(2); dunlin::run(|world| {
/// let mine = BTreeSet::from([format!("rank {}", world.rank())]);
/// let mut all = BTreeSet::new();
/// for theirs in world.all_gather_v(&dunlin::encode(&mine)?)?.iter() {
///     all.extend(dunlin::decode(theirs)?);
/// }
/// assert_eq!(Vec::from_iter(all), ["rank 0", "rank 1"]);
/// # Ok(()) });
/// ```
pub fn encode<T: Serialize>(value: &T) -> Result<Vec<Encoded<T>>> {
    let name = std::any::type_name::<T>();
    let bytes = postcard::to_stdvec(value).map_err(|cause| error!(Conversion, "{name} cannot be encoded: {cause}"));
    Ok(bytes.during("encode")?.into_iter().map(|byte| Encoded(byte, PhantomData)).collect())
}

/// Decodes what [`encode`] made. It is an error if the bytes are not exactly one `T`.
///
/// ```
/// # dunlin::launch(1); dunlin::run(|world| {
/// world.send(&dunlin::encode(&Some(vec![1, 2]))?, 0)?;
/// let value: Option<Vec<i32>> = dunlin::decode(&world.recv::<Vec<_>>(0)?)?;
/// assert_eq!(value, Some(vec![1, 2]));
/// # Ok(()) });
/// ```
pub fn decode<'a, T: Deserialize<'a>>(bytes: &'a [Encoded<T>]) -> Result<T> {
    let (name, len) = (std::any::type_name::<T>(), bytes.len());
    // SAFETY: `Encoded` is a transparent `u8`.
    let bytes = unsafe { std::slice::from_raw_parts(bytes.as_ptr().cast(), len) };
    match postcard::take_from_bytes(bytes).map(|(value, rest)| (value, rest.len())) {
        Ok((value, 0)) => Ok(value),
        Ok((_, rest)) => Err(error!(Conversion, "{rest} of {len} bytes are left over after one {name}")),
        Err(cause) => Err(error!(Conversion, "the {len} bytes are not a {name}: {cause}")),
    }
    .during("decode")
}

// SAFETY: it is one byte, of any value.
unsafe impl<T: 'static> Message for Encoded<T> {
    type Element = Self;
    const LAYOUT: &'static Layout = &Layout::scalar::<Self>("Encoded", None);

    fn label() -> Label {
        // Two programs that share a type's source still differ in the crate's name.
        let words = std::any::type_name::<Self>().split_inclusive(|c: char| !c.is_alphanumeric() && c != '_');
        Label::new(words.filter(|word| !word.ends_with(':')).fold(SEED, |hash, word| mix(hash, word.as_bytes())))
    }
}

impl<T> Copy for Encoded<T> {}

impl<T> Clone for Encoded<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> fmt::Debug for Encoded<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
