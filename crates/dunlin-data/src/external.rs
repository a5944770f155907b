//! The external32 representation: big-endian, with sizes that the standard fixes.

use crate::named::{Class, Scalar};
use crate::{Buffer, DataError, Datatype, Named, cpu};

/// Native bytes are converted in pieces of this size, a multiple of every number's.
const PIECE_BYTES: usize = 4096;

/// The external bytes of a type that is not a pair.
pub(crate) fn size(named: Named) -> usize {
    match named {
        Named::Long | Named::UnsignedLong => 4,
        Named::Wchar => 2,
        _ => named.size(),
    }
}

/// How the numbers of one named type are converted.
#[derive(Clone, Copy)]
struct Conversion {
    named: Named,
    native: usize,
    external: usize,
}

impl Conversion {
    fn of(named: Named) -> Self {
        let native = named.scalar().size();
        Self { named, native, external: native.min(size(named)) }
    }

    /// Converts the numbers in `from`, towards the external form if `PACK`.
    fn apply<const PACK: bool>(self, from: &[u8], to: &mut [u8]) {
        let logical = matches!(self.named.class(), Class::Logical(_));
        match (self.native, self.external) {
            (1, _) if logical => convert::<PACK, 1, 1>(from, to, |truth| (truth != 0).into()),
            (1, _) => to.copy_from_slice(from),
            (2, _) => convert::<PACK, 2, 2>(from, to, |bits| bits),
            (4, 2) => convert::<PACK, 4, 2>(from, to, |bits| bits),
            (4, _) => convert::<PACK, 4, 4>(from, to, |bits| bits),
            (8, 4) if self.named == Named::Long => convert::<PACK, 8, 4>(from, to, |bits| bits as i32 as u128),
            (8, 4) => convert::<PACK, 8, 4>(from, to, |bits| bits),
            (8, _) => convert::<PACK, 8, 8>(from, to, |bits| bits),
            _ if self.named.scalar() != Scalar::LongDouble => convert::<PACK, 16, 16>(from, to, |bits| bits),
            _ if PACK => convert::<PACK, 16, 16>(from, to, cpu::long_double_to_binary128),
            _ => convert::<PACK, 16, 16>(from, to, cpu::long_double_from_binary128),
        }
    }
}

/// Reverses each number's bytes, and passes its bits through `change`. A number that is narrowed keeps its low bytes.
fn convert<const PACK: bool, const NATIVE: usize, const EXTERNAL: usize>(
    from: &[u8],
    to: &mut [u8],
    change: impl Fn(u128) -> u128,
) {
    let (from_size, to_size) = if PACK { (NATIVE, EXTERNAL) } else { (EXTERNAL, NATIVE) };
    for (from, to) in from.chunks_exact(from_size).zip(to.chunks_exact_mut(to_size)) {
        let mut bytes = [0; 16];
        if PACK {
            bytes[..NATIVE].copy_from_slice(from);
            to.copy_from_slice(&change(u128::from_le_bytes(bytes)).to_be_bytes()[16 - EXTERNAL..]);
        } else {
            bytes[16 - EXTERNAL..].copy_from_slice(from);
            to.copy_from_slice(&change(u128::from_be_bytes(bytes)).to_le_bytes()[..NATIVE]);
        }
    }
}

impl Named {
    /// The bytes of one item in the external32 representation.
    pub fn external_size(self) -> usize {
        Datatype::named(self).external_size()
    }
}

impl Datatype {
    /// Writes `count` items from `base` to `out` as `count * external_size()` bytes of external32.
    ///
    /// # Safety
    /// The items are readable, and `out` is writable for that many bytes that overlap none of them.
    pub unsafe fn pack_external(&self, base: *const u8, count: usize, out: *mut u8) -> Result<(), DataError> {
        // SAFETY: the caller's promise.
        Buffer::new(base.cast_mut(), count, self).map(|items| unsafe { self.encode_external(&items, out) })
    }

    /// Reads `count` items to `base` from `count * external_size()` bytes of external32 at `from`.
    ///
    /// # Safety
    /// The items are writable, and `from` is readable for that many bytes that overlap none of them.
    pub unsafe fn unpack_external(&self, from: *const u8, base: *mut u8, count: usize) -> Result<(), DataError> {
        // SAFETY: the caller's promise.
        unsafe { self.decode_external(from, count * self.external_size(), &Buffer::new(base, count, self)?) };
        Ok(())
    }

    /// Like [`Self::pack_external`], for a buffer that holds whole items of this type.
    ///
    /// # Safety
    /// As for that.
    pub unsafe fn encode_external(&self, items: &Buffer, out: *mut u8) {
        let mut converted = [0; PIECE_BYTES];
        self.for_each_piece(items, |conversion, offset, native, external| {
            let converted = &mut converted[..external.len()];
            // SAFETY: the pieces lie within the items and within their external form.
            unsafe {
                items.pack(offset, native.as_mut_ptr(), native.len());
                conversion.apply::<true>(native, converted);
                crate::copy_bytes(converted.as_ptr(), out.add(external.start), external.len());
            }
        });
    }

    /// Reads as many whole elements as there are in `len` bytes of external32 at `from`, and gives their packed bytes.
    ///
    /// # Safety
    /// The buffer holds whole, writable items of this type, and the bytes are readable and overlap none of them.
    pub unsafe fn decode_external(&self, from: *const u8, len: usize, items: &Buffer) -> usize {
        let mut decoded = 0;
        self.for_each_piece(items, |conversion, offset, native, external| {
            let (named, there) = (conversion.named, len.saturating_sub(external.start).min(external.len()));
            let native = &mut native[..there / size(named) * named.size()];
            // SAFETY: the pieces lie within the items and within `len` bytes.
            unsafe {
                let external = std::slice::from_raw_parts(from.add(external.start.min(len)), there);
                conversion.apply::<false>(external, native);
                items.unpack(offset, native.as_ptr(), native.len());
            }
            decoded += native.len();
        });
        decoded
    }

    /// Visits bounded pieces of one named type, giving each one's packed offset, room for its native bytes, and its
    /// place in the external form.
    fn for_each_piece(
        &self,
        items: &Buffer,
        mut visit: impl FnMut(Conversion, usize, &mut [u8], std::ops::Range<usize>),
    ) {
        let mut room = [0; PIECE_BYTES];
        let (mut offset, mut position) = (0, 0);
        self.for_each_basic(items.len() / self.size().max(1), &mut |named, length| {
            let conversion = Conversion::of(named);
            let end = offset + length * named.size();
            while offset < end {
                let native = PIECE_BYTES.min(end - offset);
                let external = native / conversion.native * conversion.external;
                visit(conversion, offset, &mut room[..native], position..position + external);
                (offset, position) = (offset + native, position + external);
            }
        });
    }
}
