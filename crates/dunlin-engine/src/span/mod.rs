//! The bytes that one transfer reads or fills, in packed order.

mod ends;

pub use ends::{Operand, Sink, Source};

use dunlin_data::{Buffer, copy_bytes};
use std::mem::{ManuallyDrop, MaybeUninit};
use std::ptr::null_mut;

pub struct Span {
    /// The bytes themselves, unless the shape says otherwise.
    start: *mut u8,
    len: usize,
    /// Boxed, so that the plain case is small and has nothing to drop.
    shape: ManuallyDrop<Option<Box<Shape>>>,
}

/// Written out, so that dropping a plain span is one test and not a call.
impl Drop for Span {
    #[inline(always)]
    fn drop(&mut self) {
        #[inline(never)]
        fn drop_shape(_: Box<Shape>) {}
        if let Some(shape) = self.shape.take() {
            drop_shape(shape);
        }
    }
}

enum Shape {
    /// Plain bytes that the span keeps alive.
    Owned(#[expect(dead_code, reason = "reached through `start`")] Vec<u8>),
    /// Part of a buffer with gaps, from this packed offset.
    Typed(Buffer, usize),
    /// Spans one after another, each with the offset at which it ends.
    Pieces(Vec<(usize, Span)>),
    /// Only for receiving.
    Reduced(Operand),
}

impl From<Buffer> for Span {
    #[inline(always)]
    fn from(buffer: Buffer) -> Self {
        match buffer.as_contiguous() {
            Some(start) => Self::plain(start, buffer.len()),
            None => Self::shaped(null_mut(), buffer.len(), Shape::Typed(buffer, 0)),
        }
    }
}

impl Span {
    pub const EMPTY: Self = Self::plain(null_mut(), 0);

    #[inline(always)]
    pub const fn plain(start: *mut u8, len: usize) -> Self {
        Self { start, len, shape: ManuallyDrop::new(None) }
    }

    #[inline]
    fn shaped(start: *mut u8, len: usize, shape: Shape) -> Self {
        Self { start, len, shape: ManuallyDrop::new(Some(Box::new(shape))) }
    }

    #[inline(always)]
    pub fn part_of(buffer: &Buffer, offset: usize, len: usize) -> Self {
        debug_assert!(offset + len <= buffer.len());
        match buffer.as_contiguous() {
            Some(start) => Self::plain(start.wrapping_add(offset), len),
            None => Self::shaped(null_mut(), len, Shape::Typed(buffer.clone(), offset)),
        }
    }

    pub fn joined(pieces: impl Iterator<Item = Span>) -> Self {
        let mut end = 0;
        let with_end = |piece: Span| {
            end += piece.len;
            (end, piece)
        };
        let pieces = pieces.map(with_end).collect();
        Self::shaped(null_mut(), end, Shape::Pieces(pieces))
    }

    pub fn reduced(operand: Operand, len: usize) -> Self {
        Self::shaped(null_mut(), len, Shape::Reduced(operand))
    }

    /// A packed copy that does not depend on the original.
    ///
    /// # Safety
    /// The span can be read.
    pub unsafe fn to_owned(&self) -> Self {
        // SAFETY: the caller's promise, and there is room.
        Self::filled(self.len, |room| unsafe { self.read(0, room, self.len) })
    }

    /// `len` bytes of its own, which `fill` writes.
    pub fn filled(len: usize, fill: impl FnOnce(*mut u8)) -> Self {
        let mut bytes = Vec::with_capacity(len);
        fill(bytes.as_mut_ptr());
        Self::shaped(bytes.as_mut_ptr(), len, Shape::Owned(bytes))
    }

    #[inline(always)]
    pub fn has_shape(&self) -> bool {
        self.shape.is_some()
    }

    /// # Safety
    /// This span can be read, and `to` written, for `len` bytes. They do not overlap.
    #[inline(always)]
    pub unsafe fn copy_to(&self, to: &Span, len: usize) {
        // SAFETY: the caller's promise.
        unsafe {
            match (self.as_plain(), to.as_plain()) {
                (_, Some(into)) => self.read(0, into, len),
                (Some(from), _) => to.write(0, from, len),
                _ => self.copy_in_pieces(to, len),
            }
        }
    }

    #[inline(never)]
    unsafe fn copy_in_pieces(&self, to: &Span, len: usize) {
        let mut piece = MaybeUninit::<[u8; 32 * ELEMENTS_ALIGN]>::uninit();
        for offset in (0..len).step_by(size_of_val(&piece)) {
            let len = size_of_val(&piece).min(len - offset);
            // SAFETY: as in `copy_to`, and `piece` holds `len` bytes.
            unsafe {
                self.read(offset, piece.as_mut_ptr().cast(), len);
                to.write(offset, piece.as_ptr().cast(), len);
            }
        }
    }
}

/// A multiple of the packed size of every element that a kernel reduces, so a cut there splits none.
pub const ELEMENTS_ALIGN: usize = 480;

impl Shape {
    #[inline(never)]
    unsafe fn read(&self, start: *const u8, offset: usize, out: *mut u8, len: usize) {
        // SAFETY: as in `Span::read`.
        unsafe {
            match self {
                Self::Owned(_) => copy_bytes(start.add(offset), out, len),
                Self::Reduced(_) => unreachable!("a reduction is never sent from"),
                Self::Typed(buffer, first) => buffer.pack(first + offset, out, len),
                Self::Pieces(pieces) => {
                    overlaps(pieces, offset, len).for_each(|(piece, at, done, len)| piece.read(at, out.add(done), len))
                }
            }
        }
    }

    #[inline(never)]
    unsafe fn write(&self, start: *mut u8, offset: usize, from: *const u8, len: usize) {
        // SAFETY: as in `Span::write`.
        unsafe {
            match self {
                Self::Owned(_) => copy_bytes(from, start.add(offset), len),
                Self::Reduced(operand) => operand.write(offset, from, len),
                Self::Typed(buffer, first) => buffer.unpack(first + offset, from, len),
                Self::Pieces(pieces) => overlaps(pieces, offset, len)
                    .for_each(|(piece, at, done, len)| piece.write(at, from.add(done), len)),
            }
        }
    }
}

/// The pieces, listed with their ends, that hold `len` bytes from `offset`. Each comes with the offset in it, the
/// bytes in the pieces before it, and the bytes in it.
#[inline]
pub fn overlaps<P: Source>(
    pieces: &[(usize, P)],
    offset: usize,
    len: usize,
) -> impl Iterator<Item = (&P, usize, usize, usize)> {
    pieces[pieces.partition_point(|piece| piece.0 <= offset)..].iter().map_while(move |(end, piece)| {
        let begin = end - piece.len();
        let (from, to) = (begin.max(offset), (*end).min(offset + len));
        (from < to).then(|| (piece, from - begin, from - offset, to - from))
    })
}
