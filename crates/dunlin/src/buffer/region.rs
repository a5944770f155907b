//! Items in memory, as the engine takes them.

use crate::Message;
use crate::error::Inner;
use crate::message::datatypes::{Axis, lay_out};
use crate::message::layout::Layout;
use dunlin_engine::error;
use std::alloc;

/// Memory, seen as the packed form of its items.
pub type Region = dunlin_data::Buffer;

pub const EMPTY: Region = Region::contiguous(std::ptr::null_mut(), 0);

/// The bytes that one `T` takes in a message.
#[inline(always)]
pub fn packed<T: Message>() -> usize {
    const { assert!(T::LAYOUT.packed > 0, "items with no data cannot be counted, so they cannot be sent") };
    T::LAYOUT.packed
}

/// `len` items, back to back.
#[inline(always)]
pub fn of_items<T: Message>(start: *const T, len: usize) -> Inner<Region> {
    let (start, bytes) = (start.cast_mut().cast(), len * packed::<T>());
    if T::LAYOUT.dense { Ok(Region::contiguous(start, bytes)) } else { lay_out(start, len, T::LAYOUT, &[]) }
}

/// The items of a view, with the last axis varying fastest.
#[inline]
pub fn of_view<T: Message>(start: *const T, axes: &[Axis]) -> Inner<Region> {
    if axes.iter().any(|axis| axis.0 == 0) {
        return Ok(EMPTY);
    }
    let extend = |run: usize, &(len, step): &Axis| (len == 1 || step == run as isize).then(|| run * len);
    match axes.iter().rev().try_fold(1, extend) {
        Some(len) => of_items(start, len),
        None => lay_out(start.cast_mut().cast(), 1, T::LAYOUT, axes),
    }
}

/// The address and length of a region that has no gaps.
#[inline(always)]
pub fn plain(region: Inner<Region>) -> Option<(*mut u8, usize)> {
    let region = region.ok()?;
    Some((region.as_contiguous()?, region.len()))
}

/// Makes the items in the first `bytes` of a region valid, and says whether they already were.
///
/// # Safety
/// The region holds items of `layout`, their data is initialised, and nothing else uses it.
pub unsafe fn mend(region: &Region, bytes: usize, layout: &Layout) -> bool {
    let bytes = bytes.min(region.len()).next_multiple_of(layout.packed);
    if bytes == 0 {
        return true;
    }
    // SAFETY: the caller's promise, and `bytes` is within both the region and the copy.
    unsafe {
        if let Some(start) = region.as_contiguous() {
            return layout.mend(std::slice::from_raw_parts_mut(start, bytes));
        }
        let mut copy = vec![0; bytes];
        region.pack(0, copy.as_mut_ptr(), bytes);
        let valid = layout.mend(&mut copy);
        if !valid {
            region.unpack(0, copy.as_ptr(), bytes);
        }
        valid
    }
}

/// A valid value to receive into.
#[inline(always)]
pub fn blank<T: Message>() -> Inner<T> {
    let mut value = std::mem::MaybeUninit::<T>::zeroed();
    // SAFETY: the bytes are initialised, and once mended they are a value.
    unsafe {
        mend_zeros(value.as_mut_ptr(), 1)?;
        Ok(value.assume_init())
    }
}

/// Valid values to receive into. Zeroed pages cost nothing until they are written.
#[inline]
pub fn blanks<T: Message>(len: usize) -> Inner<Vec<T>> {
    let layout = alloc::Layout::array::<T>(len).map_err(|_| no_memory::<T>(len))?;
    if layout.size() == 0 {
        return Ok(Vec::new());
    }
    // SAFETY: the size is not zero, and the layout is that of a vector of `len` items, which are values once mended.
    unsafe {
        let start = alloc::alloc_zeroed(layout).cast::<T>();
        if start.is_null() {
            return Err(no_memory::<T>(len));
        }
        let mut items = Vec::from_raw_parts(start, 0, len);
        mend_zeros(items.as_mut_ptr(), len)?;
        items.set_len(len);
        Ok(items)
    }
}

/// An enum need not have a zero.
#[inline(always)]
unsafe fn mend_zeros<T: Message>(start: *mut T, len: usize) -> Inner<()> {
    if T::LAYOUT.checked {
        // SAFETY: both callers own `len` zeroed items.
        unsafe { mend(&of_items(start, len)?, usize::MAX, T::LAYOUT) };
    }
    Ok(())
}

#[cold]
pub fn no_memory<T>(len: usize) -> dunlin_engine::Error {
    error!(NoMem, "there is no memory for {len} items of {}", std::any::type_name::<T>())
}
