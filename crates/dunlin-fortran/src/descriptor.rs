//! The descriptors by which `mpi_f08` gets its buffers.
//!
//! There are two layouts, gfortran's own since its version 9, and the `CFI_cdesc_t` of gfortran and Flang. The third
//! word tells them apart: the one has an element's size there, and the other a type code in its high bytes.

use crate::numbers::finish;
use crate::sentinel;
use std::ffi::{CStr, c_char};

unsafe extern "C-unwind" {
    fn dunlin_fortran_section(slot: usize, base: *mut u8, element: usize, shape: *const Axis, rank: usize) -> *mut u8;
    fn dunlin_fortran_refuse_section(call: *const c_char) -> i32;
}

/// A descriptor's address. Its length depends on its rank, so it cannot be a reference.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Descriptor(*const isize);

#[derive(Clone, Copy)]
#[repr(C)]
struct Axis {
    count: isize,
    /// In bytes.
    stride: isize,
}

impl Descriptor {
    #[inline(always)]
    unsafe fn word(self, index: usize) -> isize {
        *self.0.add(index)
    }

    #[inline(always)]
    pub unsafe fn base(self) -> *mut u8 {
        *self.0.cast()
    }

    #[inline(always)]
    unsafe fn is_standard(self) -> bool {
        self.word(2) >> 40 != 0
    }

    #[inline(always)]
    pub unsafe fn element_size(self) -> usize {
        self.word(if self.is_standard() { 1 } else { 2 }).cast_unsigned()
    }

    #[inline(always)]
    unsafe fn rank(self) -> usize {
        (*self.0.cast::<u8>().add(if self.is_standard() { 20 } else { 28 })).into()
    }

    /// The last count of an assumed-size array is negative.
    #[inline(always)]
    unsafe fn axis(self, index: usize) -> Axis {
        let at = |word| self.word(word + 3 * index);
        match self.is_standard() {
            true => Axis { count: at(4), stride: at(5) },
            // gfortran may leave a first stride of 1 as 0.
            false => Axis { count: at(7) - at(6) + 1, stride: (at(5) + isize::from(at(5) == 0)) * self.span() },
        }
    }

    /// The unit of gfortran's own strides. In a pointer to a component it is the size of the whole record.
    #[inline(always)]
    unsafe fn span(self) -> isize {
        self.word(4).max(self.word(2))
    }

    unsafe fn axes(self) -> impl Iterator<Item = Axis> {
        (0..self.rank()).map(move |index| self.axis(index))
    }

    pub unsafe fn has_gaps(self) -> bool {
        let mut dense = self.element_size().cast_signed();
        let mut gaps = false;
        for Axis { count, stride } in self.axes() {
            if count <= 0 {
                return false;
            }
            gaps |= count > 1 && stride != dense;
            dense *= count;
        }
        gaps && dense > 0
    }

    /// A quick test that passes most scalars and contiguous vectors. The sentinels are scalars, and fail it.
    #[inline(always)]
    pub unsafe fn is_plain(self) -> bool {
        let is_plain = |unit_stride, is_packed| match self.rank() {
            1 => self.word(5) == unit_stride && is_packed,
            rank => rank == 0 && sentinel::is_surely_data(self.base()),
        };
        if self.is_standard() { is_plain(self.word(1), true) } else { is_plain(1, self.word(4) == self.word(2)) }
    }

    /// What to pass as the `slot`th buffer of the next call.
    #[inline(never)]
    pub unsafe fn in_slot(self, slot: usize) -> *mut u8 {
        if !self.has_gaps() {
            return sentinel::buffer(self.base());
        }
        let shape: Vec<_> = self.axes().collect();
        dunlin_fortran_section(slot, self.base(), self.element_size(), shape.as_ptr(), shape.len())
    }

    /// The address of each element, in order.
    unsafe fn elements(self) -> impl Iterator<Item = *mut u8> {
        (0..self.axes().map(|axis| axis.count).product()).map(move |mut index: isize| {
            self.axes().fold(self.base(), |place, Axis { count, stride }| {
                let along = index % count;
                index /= count;
                place.offset(along * stride)
            })
        })
    }
}

pub unsafe fn refuse_gaps(call: &CStr, ierror: *mut i32) {
    finish(dunlin_fortran_refuse_section(call.as_ptr()), ierror);
}

/// A buffer without gaps: the array itself, or else a copy.
pub struct Packed {
    array: Descriptor,
    /// Aligned for any type, and empty if no copy is needed.
    copy: Vec<u128>,
    is_written: bool,
}

impl Packed {
    pub unsafe fn new(array: Descriptor, is_written: bool) -> Self {
        let (mut copy, size) = (Vec::new(), array.element_size());
        if array.has_gaps() {
            let count: isize = array.axes().map(|axis| axis.count).product();
            copy.resize((count.cast_unsigned() * size).div_ceil(size_of::<u128>()), 0u128);
            for (index, element) in array.elements().enumerate() {
                element.copy_to_nonoverlapping(copy.as_mut_ptr().cast::<u8>().add(index * size), size);
            }
        }
        Self { array, copy, is_written }
    }

    pub unsafe fn as_ptr(&mut self) -> *mut u8 {
        if self.copy.is_empty() { sentinel::buffer(self.array.base()) } else { self.copy.as_mut_ptr().cast() }
    }
}

impl Drop for Packed {
    fn drop(&mut self) {
        if self.is_written && !self.copy.is_empty() {
            // SAFETY: this is the reverse of `new`'s copy, and the call that got the array has not returned.
            unsafe {
                let size = self.array.element_size();
                for (index, element) in self.array.elements().enumerate() {
                    element.copy_from_nonoverlapping(self.copy.as_ptr().cast::<u8>().add(index * size), size);
                }
            }
        }
    }
}
