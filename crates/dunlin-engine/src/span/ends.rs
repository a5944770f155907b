//! The two ends of a message. A call that finishes at once uses its buffer as it is, and needs no [`Span`].

use super::{Shape, Span};
use dunlin_coll::Side;
use dunlin_data::{Buffer, Kernel, copy_bytes, copy_in_vectors};

/// Where a message's bytes come from.
pub trait Source {
    fn len(&self) -> usize;

    /// The address of the bytes, if they lie in one piece and are taken as they are.
    fn as_plain(&self) -> Option<*mut u8>;

    /// The best length for the pieces of a message. Short ones let the receiver start sooner, and long ones cost less;
    /// each figure is the fastest power of two, and takes some hundred nanoseconds to pack.
    fn fragment(&self) -> usize;

    /// # Safety
    /// The source can be read from `offset` for `len` bytes, and `out` has room for them.
    unsafe fn read(&self, offset: usize, out: *mut u8, len: usize);
}

#[inline]
fn plain_fragment(len: usize) -> usize {
    if len > 256 << 10 { 32 << 10 } else { 16 << 10 }
}

impl Source for Buffer {
    #[inline(always)]
    fn len(&self) -> usize {
        self.len()
    }

    #[inline(always)]
    fn as_plain(&self) -> Option<*mut u8> {
        self.as_contiguous()
    }

    fn fragment(&self) -> usize {
        usize::next_multiple_of(if self.is_sparse() { 2 << 10 } else { 8 << 10 }, self.grain())
    }

    #[inline(always)]
    unsafe fn read(&self, offset: usize, out: *mut u8, len: usize) {
        // SAFETY: the caller's promise.
        unsafe { self.pack(offset, out, len) }
    }
}

impl Source for Span {
    #[inline(always)]
    fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    fn as_plain(&self) -> Option<*mut u8> {
        matches!(self.shape.as_deref(), None | Some(Shape::Owned(_))).then_some(self.start)
    }

    #[inline]
    fn fragment(&self) -> usize {
        if let Some(Shape::Typed(buffer, _)) = self.shape.as_deref() {
            buffer.fragment()
        } else {
            plain_fragment(self.len)
        }
    }

    #[inline(always)]
    unsafe fn read(&self, offset: usize, out: *mut u8, len: usize) {
        // SAFETY: the caller's promise.
        unsafe {
            match &*self.shape {
                None => copy_bytes(self.start.wrapping_add(offset), out, len),
                Some(shape) => shape.read(self.start, offset, out, len),
            }
        }
    }
}

/// Where a message's bytes go.
pub trait Sink {
    /// Takes `len` bytes of the message, from the one at `offset`.
    ///
    /// # Safety
    /// The sink's memory is valid for that range, and `from` holds that many bytes.
    unsafe fn write(&self, offset: usize, from: *const u8, len: usize);
}

/// Reduces a message, which comes in whole elements, `with` other bytes.
#[derive(Clone, Copy)]
pub struct Operand {
    pub kernel: Kernel,
    pub incoming: Side,
    pub with: *const u8,
    pub into: *mut u8,
}

impl Sink for Operand {
    #[inline(always)]
    unsafe fn write(&self, offset: usize, from: *const u8, len: usize) {
        let with = self.with.wrapping_add(offset);
        let (left, right) = if self.incoming == Side::Left { (from, with) } else { (with, from) };
        // SAFETY: the caller's promise.
        unsafe { self.kernel.apply(left, right, self.into.wrapping_add(offset), len) }
    }
}

impl Sink for Buffer {
    #[inline(always)]
    unsafe fn write(&self, offset: usize, from: *const u8, len: usize) {
        // SAFETY: the caller's promise.
        unsafe { self.unpack(offset, from, len) }
    }
}

impl Sink for Span {
    #[inline(always)]
    unsafe fn write(&self, offset: usize, from: *const u8, len: usize) {
        // SAFETY: the caller's promise.
        unsafe {
            match &*self.shape {
                None if len > 128 && self.len <= 16 << 10 => copy_in_vectors(from, self.start.add(offset), len),
                None => copy_bytes(from, self.start.wrapping_add(offset), len),
                Some(shape) => shape.write(self.start, offset, from, len),
            }
        }
    }
}
