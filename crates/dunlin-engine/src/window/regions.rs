//! The memory of a dynamic window. Each rank keeps its regions in a sorted table that the node's ranks can read.

use super::control::Control;
use super::direct::Items;
use super::{Flavor, Window, WindowId};
use crate::memory::with_heap;
use crate::{Block, Engine, Result, error};
use bytemuck::{Pod, Zeroable};
use dunlin_transport::{Place, View};
use hashbrown::HashMap;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
struct Region {
    start: usize,
    end: usize,
    place: Place,
}

/// Where others find a rank's table.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Listing {
    place: Place,
    count: usize,
}

/// # Safety
/// `count` regions lie at `start`, unless that is 0, and nothing changes them meanwhile.
unsafe fn table_at<'a>(start: *const u8, count: usize) -> &'a [Region] {
    // SAFETY: the caller's promise.
    if count == 0 { &[] } else { unsafe { std::slice::from_raw_parts(start.cast(), count) } }
}

/// The region that has `address`, if any does, and all that follow.
fn from_address(table: &[Region], address: usize) -> &[Region] {
    &table[table.partition_point(|region| region.end <= address)..]
}

/// Whether all of `range` is attached, in one region or in several that touch.
fn covers(table: &[Region], range: Range<usize>) -> bool {
    let mut reached = range.start;
    let mut touching = from_address(table, range.start)
        .iter()
        .map_while(|region| (region.start <= std::mem::replace(&mut reached, region.end)).then_some(region.end));
    touching.any(|end| end >= range.end)
}

/// Whether some packed bytes are attached. The gaps between them need not be.
fn holds(table: &[Region], items: Items, packed: Range<usize>) -> bool {
    items.footprint().is_some_and(|all| covers(table, all) || items.runs(packed).all(|run| covers(table, run)))
}

/// This rank's own table.
#[derive(Default)]
pub struct Regions {
    block: Option<Block>,
    count: usize,
    /// Where regions of no bytes have been attached.
    empty: Vec<usize>,
}

impl Regions {
    fn start(&self) -> *mut Region {
        self.block.as_ref().map_or(std::ptr::null_mut(), |block| block.start().cast())
    }

    fn table(&self) -> &[Region] {
        // SAFETY: the block holds that many, and only this rank writes them.
        unsafe { table_at(self.start().cast(), self.count) }
    }

    pub fn holds(&self, items: Items, packed: Range<usize>) -> bool {
        holds(self.table(), items, packed)
    }
}

/// Where an origin finds attached items.
pub enum Found {
    /// In its own address space, this far from their addresses.
    Mapped(usize),
    /// In one region of the target's private memory.
    Private,
    /// In several regions, which other operations may reach in other ways.
    Scattered,
    /// Only the target can tell.
    Unknown,
    Missing,
}

/// What an origin remembers of a neighbour's table.
#[derive(Default)]
pub struct Atlas {
    /// The last region that was used and where it is mapped, and how many the neighbour had detached by then.
    last: (Region, Option<*mut u8>),
    detachments: u64,
    /// Something in each chunk that has been used, which keeps it mapped.
    views: HashMap<usize, View>,
}

impl Atlas {
    /// Chunks that stay mapped after a region is detached, in case they are used again.
    const KEPT: usize = 16;

    fn map(&mut self, place: Place, len: usize) -> Option<*mut u8> {
        let view = with_heap(|heap| heap.view(place, len))?;
        Some(self.views.entry(place.chunk()).insert(view).get().start)
    }

    pub fn find(&mut self, control: Control, items: Items, len: usize) -> Found {
        let Some(all) = items.footprint() else { return Found::Missing };
        let detachments = control.detachments().load(Relaxed);
        if std::mem::replace(&mut self.detachments, detachments) != detachments {
            self.last = Default::default();
            if self.views.len() > Self::KEPT {
                self.views.clear();
            }
        }
        let has_all = |region: &Region| region.start <= all.start && all.end <= region.end;
        if !has_all(&self.last.0) {
            let mut updating = control.update();
            let Listing { place, count } = *updating.listing();
            let Some(start) = self.map(place, count * size_of::<Region>()) else {
                return if count == 0 { Found::Missing } else { Found::Unknown };
            };
            // SAFETY: the listing is true while the lock is held.
            let table = unsafe { table_at(start, count) };
            let Some(&region) = from_address(table, all.start).first().filter(|region| has_all(region)) else {
                return if holds(table, items, 0..len) { Found::Scattered } else { Found::Missing };
            };
            drop(updating);
            self.last = (region, self.map(region.place, region.end - region.start));
        }
        let (region, mapped) = self.last;
        mapped.map_or(Found::Private, |start| Found::Mapped(start.expose_provenance().wrapping_sub(region.start)))
    }
}

impl Engine {
    fn dynamic_window(&mut self, id: WindowId) -> Result<&mut Window> {
        let window = Some(self.windows.get(id)?).filter(|window| window.flavor == Flavor::Dynamic);
        window.ok_or_else(|| error!(RmaFlavor, "the window was not made by MPI_Win_create_dynamic"))
    }

    /// # Safety
    /// The memory stays valid until it is detached or the window is freed.
    pub unsafe fn attach_region(&mut self, id: WindowId, address: *mut u8, len: usize) -> Result<()> {
        let (regions, start) = (&mut self.dynamic_window(id)?.regions, address.expose_provenance());
        if len == 0 {
            regions.empty.push(start);
            return Ok(());
        }
        let Some(end) = start.checked_add(len).filter(|_| start != 0) else {
            return Err(error!(RmaAttach, "there cannot be {len} bytes at {start:#x}"));
        };
        let (count, later) = (regions.count, from_address(regions.table(), start));
        if let Some(&Region { start: other, .. }) = later.first().filter(|next| next.start < end) {
            return Err(error!(RmaAttach, "the {len} bytes at {start:#x} overlap the region attached at {other:#x}"));
        }
        let (later, bytes) = (later.len(), (count + 1) * size_of::<Region>());
        let is_full = regions.block.as_ref().is_none_or(|block| block.len() < bytes);
        let larger = is_full.then(|| self.allocate(2 * bytes, 1)).transpose()?;

        let window = self.windows.live(id);
        let (mut updating, regions) = (window.own_control().update(), &mut window.regions);
        // SAFETY: the table has room for one more, and the lock keeps out its readers.
        unsafe {
            if let Some(larger) = larger {
                larger.start().cast::<Region>().copy_from(regions.table().as_ptr(), count);
                updating.listing().place = with_heap(|heap| heap.place(larger.start().addr(), larger.len()));
                regions.block = Some(larger);
            }
            let slot = regions.start().add(count - later);
            slot.copy_to(slot.add(1), later);
            slot.write(Region { start, end, place: with_heap(|heap| heap.place(start, len)) });
        }
        regions.count += 1;
        updating.listing().count = regions.count;
        Ok(())
    }

    pub fn detach_region(&mut self, id: WindowId, address: *mut u8) -> Result<()> {
        let (window, start) = (self.dynamic_window(id)?, address.addr());
        let (control, regions) = (window.own_control(), &mut window.regions);
        let Ok(index) = regions.table().binary_search_by_key(&start, |region| region.start) else {
            let index = regions.empty.iter().rposition(|&other| other == start);
            let missing = || error!(RmaAttach, "no region is attached at {start:#x}");
            return index.map(|index| _ = regions.empty.swap_remove(index)).ok_or_else(missing);
        };
        let mut updating = control.update();
        regions.count -= 1;
        // SAFETY: both ranges are in the table, and the lock keeps out its readers.
        unsafe { regions.start().add(index).copy_from(regions.start().add(index + 1), regions.count - index) };
        updating.listing().count = regions.count;
        control.detachments().fetch_add(1, Relaxed);
        Ok(())
    }
}
