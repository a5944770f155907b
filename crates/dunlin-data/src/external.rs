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

impl Datatype {
    /// Writes `count` items from `base` to `out` as `count * external_size()` bytes of external32.
    ///
    /// # Safety
    /// The items are readable, and `out` is writable for that many bytes that overlap none of them.
    pub unsafe fn pack_external(&self, base: *const u8, count: usize, out: *mut u8) -> Result<(), DataError> {
        let buffer = Buffer::new(base.cast_mut(), count, self)?;
        let mut converted = [0; PIECE_BYTES];
        self.for_each_piece(count, |conversion, offset, native, external| {
            let converted = &mut converted[..external.len()];
            // SAFETY: the pieces lie within the items and within their external form.
            unsafe {
                buffer.pack(offset, native.as_mut_ptr(), native.len());
                conversion.apply::<true>(native, converted);
                crate::copy_bytes(converted.as_ptr(), out.add(external.start), external.len());
            }
        });
        Ok(())
    }

    /// Reads `count` items to `base` from `count * external_size()` bytes of external32 at `from`.
    ///
    /// # Safety
    /// The items are writable, and `from` is readable for that many bytes that overlap none of them.
    pub unsafe fn unpack_external(&self, from: *const u8, base: *mut u8, count: usize) -> Result<(), DataError> {
        let buffer = Buffer::new(base, count, self)?;
        self.for_each_piece(count, |conversion, offset, native, external| {
            // SAFETY: the pieces lie within the items and within their external form.
            unsafe {
                conversion.apply::<false>(std::slice::from_raw_parts(from.add(external.start), external.len()), native);
                buffer.unpack(offset, native.as_ptr(), native.len());
            }
        });
        Ok(())
    }

    /// Visits bounded pieces of one named type, giving each one's packed offset, room for its native bytes, and its
    /// place in the external form.
    fn for_each_piece(
        &self,
        count: usize,
        mut visit: impl FnMut(Conversion, usize, &mut [u8], std::ops::Range<usize>),
    ) {
        let mut room = [0; PIECE_BYTES];
        let (mut offset, mut position) = (0, 0);
        self.for_each_basic(count, &mut |named, length| {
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
