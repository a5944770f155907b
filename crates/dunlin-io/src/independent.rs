//! One rank's access to its own bytes.
//!
//! Long runs take a system call each. Short ones are copied through a mapping of the page cache, or sieved out of a
//! longer read. Nothing is sieved into a write, which would race with whoever writes the gaps.

use crate::Direction::{self, Read, Write};
use crate::os::Disk;
use crate::scratch::Scratch;
use crate::view::View;
use dunlin_data::Buffer;
use dunlin_engine::Result;
use std::ops::Range;

/// The bytes of the file that are mapped at a time.
const MAPPED: u64 = 8 << 20;
/// The bytes that pass through other memory at a time. They stay in the second-level cache.
const STAGED: usize = 256 << 10;
/// A system call costs about as much as copying or mapping this many bytes.
const BYTES_PER_CALL: u64 = 4 << 10;
/// A mapping saves nothing for fewer runs than this, or for reads of fewer bytes.
const MAPPED_RUNS: usize = 32;
const MAPPED_READ: u64 = 256 << 10;

/// Some view bytes, and the memory on their other side.
pub struct Stretch<'a> {
    pub disk: &'a Disk,
    pub view: &'a View,
    pub direction: Direction,
    pub range: Range<usize>,
    /// Its first byte goes with the range's.
    pub memory: &'a Buffer,
    pub locks: bool,
}

/// Each function requires that the memory is valid for the direction, and gives the bytes moved before the file's end.
impl Stretch<'_> {
    pub unsafe fn transfer(&self) -> Result<usize> {
        let Self { disk, view, range, .. } = self;
        if range.is_empty() {
            return Ok(0);
        }
        let ascends = view.ascends(range);
        let span = || if ascends { view.span(range) } else { 0..i64::MAX as u64 };
        let _held = self.locks.then(|| disk.lock(span(), self.direction == Write)).transpose()?;
        let mut scratch = Scratch::default();
        // SAFETY: the caller's promise.
        unsafe {
            if view.is_contiguous || !ascends {
                return self.by_runs(range.clone(), &mut scratch);
            }
            self.in_windows(range.clone(), MAPPED, |part| self.in_the_best_way(part, &mut scratch))
        }
    }

    /// Cuts view bytes into parts that each span at most `window` bytes of the file.
    fn in_windows(
        &self,
        range: Range<usize>,
        window: u64,
        mut transfer: impl FnMut(Range<usize>) -> Result<usize>,
    ) -> Result<usize> {
        let mut rest = range.clone();
        while !rest.is_empty() {
            let part = self.view.before(&rest, (self.view.locate(rest.start) / window + 1) * window);
            rest.start += transfer(part.clone())?;
            if rest.start < part.end {
                break;
            }
        }
        Ok(rest.start - range.start)
    }

    unsafe fn in_the_best_way(&self, part: Range<usize>, scratch: &mut Scratch) -> Result<usize> {
        let span = self.view.span(&part);
        let bytes = span.end - span.start;
        let fewest = if self.direction == Write { MAPPED_RUNS } else { 3 };
        let is_fine = self.view.has_runs(part.clone(), fewest.max((bytes / BYTES_PER_CALL) as usize));
        let may_map = is_fine && self.disk.is_local && (self.direction == Write || bytes >= MAPPED_READ);
        // SAFETY: the caller's promise.
        unsafe {
            if may_map && self.mapped(&part, span)? {
                Ok(part.len())
            } else if is_fine && self.direction == Read {
                self.in_windows(part, STAGED as u64, |part| self.sieved(part, scratch))
            } else {
                self.by_runs(part, scratch)
            }
        }
    }

    /// Copies view bytes between memory and a copy of the file that has the file's byte `first` at `copy`.
    pub unsafe fn copy(&self, part: &Range<usize>, copy: *mut u8, first: u64) {
        let (file, offset) = (self.view.over(copy, first, part.end), part.start - self.range.start);
        // SAFETY: the caller's promise, which includes that the copy has these bytes.
        unsafe {
            match self.direction {
                Read => file.copy_to(part.start, self.memory, offset, part.len()),
                Write => self.memory.copy_to(offset, &file, part.start, part.len()),
            }
        }
    }

    /// Says whether it could. If not, system calls will tell why.
    unsafe fn mapped(&self, part: &Range<usize>, span: Range<u64>) -> Result<bool> {
        if self.disk.size()? < span.end {
            if self.direction == Read {
                return Ok(false);
            }
            // Setting the size instead could cut off what another rank has just written.
            // SAFETY: the caller's promise.
            unsafe { self.by_runs(part.end - 1..part.end, &mut Scratch::default()) }?;
        }
        let mapping = self.disk.map(span.clone(), self.direction == Write);
        // SAFETY: the caller's promise, and the mapping has the part's span.
        Ok(mapping.map(|mapping| unsafe { self.copy(part, mapping.start(), span.start) }).is_some())
    }

    unsafe fn sieved(&self, part: Range<usize>, scratch: &mut Scratch) -> Result<usize> {
        let Range { start, end } = self.view.span(&part);
        let len = (end - start) as usize;
        let copy = scratch.room(len);
        // SAFETY: the caller's promise, and only what has been read is copied.
        unsafe {
            let part = self.view.before(&part, start + self.disk.read(start, copy, len)? as u64);
            self.copy(&part, copy, start);
            Ok(part.len())
        }
    }

    unsafe fn by_runs(&self, part: Range<usize>, scratch: &mut Scratch) -> Result<usize> {
        let offset = part.start - self.range.start;
        if let Some(start) = self.memory.as_contiguous() {
            // SAFETY: the caller's promise.
            return unsafe { self.packed_by_runs(part, start.add(offset)) };
        }
        let mut done = 0;
        while done < part.len() {
            let (start, len) = (part.start + done, STAGED.min(part.len() - done));
            let packed = scratch.buffer(len);
            // SAFETY: the caller's promise, and each side of a copy has been written.
            let moved = unsafe {
                if self.direction == Write {
                    self.memory.copy_to(offset + done, &packed, 0, len);
                }
                let moved = self.packed_by_runs(start..start + len, scratch.room(len))?;
                if self.direction == Read {
                    packed.copy_to(0, self.memory, offset + done, moved);
                }
                moved
            };
            done += moved;
            if moved < len {
                break;
            }
        }
        Ok(done)
    }

    unsafe fn packed_by_runs(&self, part: Range<usize>, packed: *mut u8) -> Result<usize> {
        // SAFETY: the caller's promise.
        let transfer = |at: u64, done: usize, len: usize| unsafe {
            match self.direction {
                Read => self.disk.read(at, packed.add(done), len),
                Write => self.disk.write(at, packed.add(done), len).map(|()| len),
            }
        };
        if self.view.is_contiguous {
            return transfer(self.view.locate(part.start), 0, part.len());
        }
        let mut done = 0;
        for (at, len) in self.view.segments(part).flat_map(|it| it.starts().map(move |at| (at, it.len))) {
            let moved = transfer(at as u64, done, len)?;
            done += moved;
            if moved < len {
                break;
            }
        }
        Ok(done)
    }
}
