//! Fortran's array sections. Each stands in a call as a stretch of addresses where no memory can be, so a body finds
//! its blocks as it would in a contiguous array, and only the making of a [`Buffer`] knows better.

use crate::fault::Result;
use dunlin_data::{Buffer, Datatype, Section};
use std::cell::RefCell;

/// The most buffers that a call has.
const SLOTS: usize = 3;
/// A slot's addresses share their top byte, and its section starts in the middle of them.
const SLOT_BITS: u32 = 56;
const FIRST_TOP_BYTE: usize = 0xc0;

thread_local! {
    /// The sections of this thread's latest call, each with the address of its first element.
    static SECTIONS: RefCell<[Option<(*mut u8, Section)>; SLOTS]> = const { RefCell::new([const { None }; SLOTS]) };
}

fn origin(slot: usize) -> usize {
    (FIRST_TOP_BYTE + slot) << SLOT_BITS | 1 << (SLOT_BITS - 1)
}

/// The address that stands for a section, until this thread fills the slot again.
pub fn stand_in(slot: usize, base: *mut u8, section: Section) -> *mut u8 {
    SECTIONS.with_borrow_mut(|sections| sections[slot] = Some((base, section)));
    std::ptr::without_provenance_mut(origin(slot))
}

/// The items at `start`, if that is in a section.
#[inline]
pub fn buffer(start: *mut u8, items: usize, datatype: &Datatype) -> Option<Result<Buffer>> {
    let slot = (start.addr() >> SLOT_BITS).checked_sub(FIRST_TOP_BYTE).filter(|&slot| slot < SLOTS)?;
    SECTIONS.with_borrow(|sections| {
        let (base, section) = sections[slot].as_ref()?;
        let offset = start.addr().wrapping_sub(origin(slot)).cast_signed();
        Some(section.buffer(*base, offset, items, datatype).map_err(Into::into))
    })
}
