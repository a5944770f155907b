//! Carrying out an operation on memory that this process can reach: its own, what it has mapped, or a neighbour's.

use super::control::Control;
use dunlin_data::{Borrowed, Buffer, Datatype, Kernel, copy_bytes};
use dunlin_transport::{Direction, Reach};
use std::mem::MaybeUninit;
use std::ops::Range;

/// The bytes that pass through the stack at a time, and that are accumulated under one hold of the lock.
pub const PIECE: usize = 32 << 10;
/// The longest value that can be swapped.
pub const LONGEST_SWAP: usize = 16;

/// Items in a target's memory.
#[derive(Clone, Copy)]
pub struct Items<'a> {
    /// The first one's origin. It wraps, since a datatype's displacements may have either sign.
    pub at: usize,
    pub count: usize,
    pub datatype: &'a Datatype,
}

impl<'a> Items<'a> {
    pub fn moved(self, by: usize) -> Self {
        Self { at: self.at.wrapping_add(by), ..self }
    }

    /// From their lowest byte to just past their highest, unless that overflows. There is at least one byte.
    pub fn footprint(self) -> Option<Range<usize>> {
        let last = isize::try_from(self.count - 1).ok()?.checked_mul(self.datatype.extent())?;
        let start = self.at.wrapping_add_signed(self.datatype.true_lb()).wrapping_add_signed(last.min(0));
        Some(start..start.checked_add(self.datatype.true_extent().unsigned_abs())?.checked_add(last.unsigned_abs())?)
    }

    /// Where these packed bytes lie.
    pub fn runs(self, packed: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        self.datatype.segments(packed).flat_map(move |segment| {
            let starts = segment.starts().map(move |start| self.at.wrapping_add_signed(start));
            starts.map(move |start| start..start.saturating_add(segment.len))
        })
    }

    /// `None` if there are too many.
    #[inline]
    pub fn buffer(self) -> Option<Borrowed<'a>> {
        Buffer::borrowing(std::ptr::with_exposed_provenance_mut(self.at), self.count, self.datatype).ok()
    }
}

/// What happens to the target's bytes.
#[derive(Clone, Copy)]
pub enum Change {
    Put,
    Get,
    /// They go to the result, unless that is empty, and are then combined with the origin, unless that is.
    Combine(Kernel),
    /// The origin is the new value and then the expected one.
    Swap,
}

/// Replaces `len` bytes at `target` if they are the expected ones, and gives `result` what they were.
///
/// # Safety
/// All four have `len` bytes, at most [`LONGEST_SWAP`]. Only `target` must be apart from the others.
#[inline(always)]
pub unsafe fn swap(target: *mut u8, new: *const u8, expected: *const u8, result: *mut u8, len: usize) {
    unsafe fn of<T: Copy + Eq>(target: *mut u8, new: *const u8, expected: *const u8, result: *mut u8) {
        // SAFETY: the promise of `swap`.
        unsafe {
            let old = target.cast::<T>().read_unaligned();
            if old == expected.cast::<T>().read_unaligned() {
                target.cast::<T>().write_unaligned(new.cast::<T>().read_unaligned());
            }
            result.cast::<T>().write_unaligned(old);
        }
    }
    // SAFETY: the caller's promise, and each type is no longer than `len`.
    unsafe {
        match len {
            8 => of::<u64>(target, new, expected, result),
            4 => of::<u32>(target, new, expected, result),
            2 => of::<u16>(target, new, expected, result),
            16 => of::<u128>(target, new, expected, result),
            _ => of::<u8>(target, new, expected, result),
        }
    }
}

/// Like `copy_bytes`, but a long copy may overlap, as when a rank puts to itself.
///
/// # Safety
/// Both have `len` bytes.
#[inline(always)]
pub unsafe fn move_bytes(from: *const u8, to: *mut u8, len: usize) {
    // SAFETY: the caller's promise. A word is stored once, since its owner may reset it as soon as it sees it.
    unsafe {
        match len {
            8 => to.cast::<MaybeUninit<u64>>().write_unaligned(from.cast::<MaybeUninit<u64>>().read_unaligned()),
            4 => to.cast::<MaybeUninit<u32>>().write_unaligned(from.cast::<MaybeUninit<u32>>().read_unaligned()),
            ..=64 => copy_bytes(from, to, len),
            _ if from.addr().abs_diff(to.addr()) >= len => copy_bytes(from, to, len),
            _ => std::ptr::copy(from, to, len),
        }
    }
}

#[repr(align(64))]
struct Scratch(MaybeUninit<[u8; PIECE]>);

impl Scratch {
    fn start(&mut self) -> *mut u8 {
        self.0.as_mut_ptr().cast()
    }
}

/// Items at addresses of this process, or of one that it reaches.
pub struct Memory<'a> {
    items: Items<'a>,
    buffer: Borrowed<'a>,
    reach: Option<Reach>,
    control: Control,
}

impl<'a> Memory<'a> {
    pub fn new(items: Items<'a>, reach: Option<Reach>, control: Control) -> Option<Self> {
        Some(Self { items, buffer: items.buffer()?, reach, control })
    }

    /// Only for this process's own addresses.
    pub fn buffer(&self) -> &Buffer {
        &self.buffer
    }

    /// Copies between some packed bytes and `local`. `None` if the kernel refuses.
    unsafe fn copy(&self, direction: Direction, packed: Range<usize>, mut local: *mut u8) -> Option<()> {
        // SAFETY: the promises of `apply`, and `local` has as many bytes as the range.
        unsafe {
            match (self.reach, self.buffer.as_contiguous()) {
                (None, _) if direction == Direction::Read => self.buffer.pack(packed.start, local, packed.len()),
                (None, _) => self.buffer.unpack(packed.start, local, packed.len()),
                (Some(reach), Some(start)) => {
                    let range = start.addr() + packed.start..start.addr() + packed.end;
                    reach.copy(direction, &[range], local).then_some(())?;
                }
                (Some(reach), None) => {
                    let (mut runs, mut some) = (self.items.runs(packed).peekable(), Vec::new());
                    while runs.peek().is_some() {
                        some.extend(runs.by_ref().take(Reach::RANGES));
                        reach.copy(direction, &some, local).then_some(())?;
                        local = local.add(some.drain(..).map(|run| run.len()).sum());
                    }
                }
            }
        }
        Some(())
    }

    /// Changes the `packed` bytes. `origin` and `result` start with the first of those. `None` if the kernel refuses.
    ///
    /// # Safety
    /// The items are window memory, and the buffers that the change uses are valid and long enough. A combination's
    /// range is whole elements.
    pub unsafe fn apply(&self, change: Change, packed: Range<usize>, origin: &Buffer, result: &Buffer) -> Option<()> {
        let (direction, local) = match change {
            Change::Put => (Direction::Write, origin),
            Change::Get => (Direction::Read, result),
            // SAFETY: the caller's promise.
            Change::Combine(kernel) => return unsafe { self.combine(kernel, packed, origin, result) },
            // SAFETY: the caller's promise.
            Change::Swap => return unsafe { self.swap(packed.len(), origin, result) },
        };
        // SAFETY: the caller's promise.
        unsafe {
            match (self.reach, direction, local.as_contiguous()) {
                (None, Direction::Write, _) => local.copy_to(0, &self.buffer, packed.start, packed.len()),
                (None, Direction::Read, _) => self.buffer.copy_to(packed.start, local, 0, packed.len()),
                (Some(_), _, Some(start)) => {
                    pieces(packed, Reach::BYTES)
                        .try_for_each(|(done, piece)| self.copy(direction, piece, start.add(done)))?;
                }
                (Some(_), _, None) => self.bounce(direction, packed, local)?,
            }
        }
        Some(())
    }

    #[inline(never)]
    unsafe fn bounce(&self, direction: Direction, packed: Range<usize>, local: &Buffer) -> Option<()> {
        let mut scratch = Scratch(MaybeUninit::uninit());
        for (done, piece) in pieces(packed, PIECE) {
            // SAFETY: the promises of `apply`, and the scratch holds a piece.
            unsafe {
                if direction == Direction::Write {
                    local.pack(done, scratch.start(), piece.len());
                }
                self.copy(direction, piece.clone(), scratch.start())?;
                if direction == Direction::Read {
                    local.unpack(done, scratch.start(), piece.len());
                }
            }
        }
        Some(())
    }

    #[inline(never)]
    unsafe fn combine(&self, kernel: Kernel, packed: Range<usize>, origin: &Buffer, result: &Buffer) -> Option<()> {
        let (mut operands, mut values) = (Scratch(MaybeUninit::uninit()), Scratch(MaybeUninit::uninit()));
        let plain_origin = origin.as_contiguous().filter(|&start| Some(start) != result.as_contiguous());
        let plain_target = self.buffer.as_contiguous().filter(|_| self.reach.is_none());
        for (done, piece) in pieces(packed, PIECE - PIECE % kernel.unit()) {
            let len = piece.len();
            let operand = plain_origin.map_or(operands.start(), |start| start.wrapping_add(done));
            let value = plain_target.map_or(values.start(), |start| start.wrapping_add(piece.start));
            // SAFETY: the promises of `apply`, and each scratch holds a piece.
            unsafe {
                if plain_origin.is_none() && !origin.is_empty() {
                    origin.pack(done, operand, len);
                }
                let _updating = self.control.update();
                if plain_target.is_none() {
                    self.copy(Direction::Read, piece.clone(), value)?;
                }
                if !result.is_empty() {
                    result.unpack(done, value, len);
                }
                if !origin.is_empty() {
                    kernel.apply(operand, value, value, len);
                    if plain_target.is_none() {
                        self.copy(Direction::Write, piece, value)?;
                    }
                }
            }
        }
        Some(())
    }

    unsafe fn swap(&self, len: usize, origin: &Buffer, result: &Buffer) -> Option<()> {
        let (mut value, mut old, new) = ([0; LONGEST_SWAP], [0; LONGEST_SWAP], origin.as_contiguous()?);
        let _updating = self.control.update();
        // SAFETY: the promises of `apply`, and the arrays hold a value.
        unsafe {
            self.copy(Direction::Read, 0..len, value.as_mut_ptr())?;
            swap(value.as_mut_ptr(), new, new.add(len), old.as_mut_ptr(), len);
            result.unpack(0, old.as_ptr(), len);
            if value == old { Some(()) } else { self.copy(Direction::Write, 0..len, value.as_mut_ptr()) }
        }
    }
}

/// Cuts a range, and gives each piece with how much came before it.
fn pieces(whole: Range<usize>, step: usize) -> impl Iterator<Item = (usize, Range<usize>)> {
    whole.clone().step_by(step).map(move |start| (start - whole.start, start..whole.end.min(start + step)))
}
