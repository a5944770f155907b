//! A queue of frames with one writer and one reader, counted in cache lines.
//!
//! A frame's first word says that it is there, so the reader polls the very line that brings the data. The word holds
//! the parity of the lap, so the reader never writes to a line. Payload left from the lap before could pass for such a
//! word, so a writer that may have left some clears the next line's word before it publishes a frame.

use crate::atomic::{AtomicU64, Ordering};
use crate::cpu::prefetch_for_write;

/// A ring's shared words, all zero at the start.
pub trait Memory {
    /// How many lines there are: a power of two.
    fn lines(&self) -> u64;
    /// The first word of the line at `position`, taken modulo [`Self::lines`].
    fn word(&self, position: u64) -> &AtomicU64;
    /// The position up to which the reader has finished.
    fn tail(&self) -> &AtomicU64;
}

/// What a frame's first word says of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry {
    /// Lines that it takes, below 2^12.
    pub lines: u32,
    /// For the layer above, in 48 bits.
    pub note: u64,
}

/// Claiming up to 1 KiB ahead made such messages 6% quicker; more than that made them slower.
const PREFETCHED: u64 = 17;

const LAP_MASK: u64 = 3;
/// Marks the filler that keeps a frame from wrapping around the end.
const FILLER: u64 = 4;
const LINES_SHIFT: u32 = 4;
const NOTE_SHIFT: u32 = 16;

#[inline(always)]
fn lap_mark(position: u64, lines: u64) -> u64 {
    1 + u64::from(position & lines != 0)
}

pub struct Writer<M> {
    pub memory: M,
    head: u64,
    /// The reader's tail when it was last read.
    seen_tail: u64,
    /// Lines before this position may still hold payload in their first word.
    stale_until: u64,
}

impl<M: Memory> Writer<M> {
    pub fn new(memory: M) -> Self {
        Self { memory, head: 0, seen_tail: 0, stale_until: 0 }
    }

    /// Where the next frame starts.
    #[inline(always)]
    pub fn head(&self) -> u64 {
        self.head
    }

    /// Whether the reader has released everything before `position`.
    #[inline(always)]
    pub fn reader_passed(&mut self, position: u64) -> bool {
        self.seen_tail >= position || {
            // Acquire pairs with the store in `Reader::release`: its reads are over before we write again.
            self.seen_tail = self.memory.tail().load(Ordering::Acquire);
            self.seen_tail >= position
        }
    }

    /// Whether `lines` more lines are free, besides the one whose word `publish` may clear.
    #[inline(always)]
    pub fn has_room(&mut self, lines: u64) -> bool {
        self.head + lines < self.seen_tail + self.memory.lines()
            || self.reader_passed(self.head + lines + 1 - self.memory.lines())
    }

    /// Makes `lines` adjacent lines free at [`Self::head`], if it can. They are at most a third of the ring.
    #[inline(always)]
    pub fn reserve(&mut self, lines: u32) -> bool {
        let to_end = self.memory.lines() - (self.head & (self.memory.lines() - 1));
        if lines > 1 && u64::from(lines) > to_end {
            if !self.has_room(to_end + u64::from(lines)) {
                return false;
            }
            self.advance(to_end, FILLER);
            return true;
        }
        self.has_room(lines.into())
    }

    /// Hands the reserved lines to the reader.
    #[inline(always)]
    pub fn publish(&mut self, entry: Entry) {
        self.advance(entry.lines.into(), entry.note << NOTE_SHIFT);
        // A stream of one-line frames is up to a tenth quicker if the line after next is claimed now.
        prefetch_for_write(self.memory.word(self.head + 2));
        // The next frame is likely to be as long. Its first line stays with the reader, which polls it.
        for line in 1..u64::from(entry.lines).min(PREFETCHED) {
            prefetch_for_write(self.memory.word(self.head + line));
        }
    }

    #[inline(always)]
    fn advance(&mut self, lines: u64, bits: u64) {
        let (start, ring) = (self.head, self.memory.lines());
        self.head += lines;
        if self.head < self.stale_until {
            self.memory.word(self.head).store(0, Ordering::Relaxed);
        }
        if lines > 1 {
            self.stale_until = self.head + ring;
        }
        // Release pairs with the load in `Reader::first_word`.
        self.memory.word(start).store(bits | lines << LINES_SHIFT | lap_mark(start, ring), Ordering::Release);
    }
}

#[derive(Clone)]
pub struct Reader<M> {
    pub memory: M,
    tail: u64,
}

impl<M: Memory> Reader<M> {
    pub fn new(memory: M) -> Self {
        Self { memory, tail: 0 }
    }

    /// Where the frame that `peek` found starts.
    #[inline(always)]
    pub fn position(&self) -> u64 {
        self.tail
    }

    #[inline(always)]
    fn first_word(&self) -> Option<u64> {
        // Acquire pairs with the store in `Writer::advance`.
        let word = self.memory.word(self.tail).load(Ordering::Acquire);
        (word & LAP_MASK == lap_mark(self.tail, self.memory.lines())).then_some(word)
    }

    /// The oldest frame, which stays until it is released.
    #[inline(always)]
    pub fn peek(&mut self) -> Option<Entry> {
        loop {
            let word = self.first_word()?;
            let entry = Entry { lines: u32::from(word as u16 >> LINES_SHIFT), note: word >> NOTE_SHIFT };
            if word & FILLER == 0 {
                return Some(entry);
            }
            std::hint::cold_path();
            // A frame always follows, and its release covers the filler too.
            self.tail += u64::from(entry.lines);
        }
    }

    /// Moves past a frame. The next `release` covers it.
    #[inline(always)]
    pub fn skip(&mut self, lines: u32) {
        self.tail += u64::from(lines);
    }

    /// Takes over the position of a copy that has gone ahead.
    #[inline(always)]
    pub fn catch_up(&mut self, ahead: &Self) {
        self.tail = ahead.tail;
    }

    #[inline(always)]
    pub fn release(&mut self, lines: u32) {
        self.skip(lines);
        // Release pairs with the load in `Writer::reader_passed`.
        self.memory.tail().store(self.tail, Ordering::Release);
    }
}

#[cfg(all(loom, test))]
mod tests {
    use super::*;
    use loom::cell::UnsafeCell;
    use loom::sync::Arc;

    const LINES: usize = 4;

    #[derive(Default)]
    struct Model {
        words: [AtomicU64; LINES],
        bodies: [UnsafeCell<u64>; LINES],
        tail: AtomicU64,
    }

    impl Memory for Arc<Model> {
        fn lines(&self) -> u64 {
            LINES as u64
        }
        fn word(&self, position: u64) -> &AtomicU64 {
            &self.words[position as usize % LINES]
        }
        fn tail(&self) -> &AtomicU64 {
            &self.tail
        }
    }

    fn carries(lengths: &'static [u32]) {
        let mut model = loom::model::Builder::new();
        model.preemption_bound = Some(3);
        model.check(move || {
            let memory = Arc::new(Model::default());
            let (mut writer, mut reader) = (Writer::new(memory.clone()), Reader::new(memory));
            let writing = loom::thread::spawn(move || {
                for (note, &lines) in (0..).zip(lengths) {
                    while !writer.reserve(lines) {
                        loom::thread::yield_now();
                    }
                    let head = writer.head();
                    for line in head + 1..head + u64::from(lines) {
                        let looks_like_a_frame = 1 << LINES_SHIFT | lap_mark(line + LINES as u64, LINES as u64);
                        writer.memory.word(line).store(u64::MAX << NOTE_SHIFT | looks_like_a_frame, Ordering::Relaxed);
                    }
                    // SAFETY: loom fails the test if this races with the reader.
                    writer.memory.bodies[head as usize % LINES].with_mut(|body| unsafe { *body = note });
                    writer.publish(Entry { lines, note });
                }
            });
            for (note, &lines) in (0..).zip(lengths) {
                while reader.peek().is_none() {
                    loom::thread::yield_now();
                }
                assert_eq!(reader.peek(), Some(Entry { lines, note }));
                // SAFETY: loom fails the test if this races with the writer.
                assert_eq!(
                    reader.memory.bodies[reader.position() as usize % LINES].with(|body| unsafe { *body }),
                    note
                );
                reader.release(lines);
            }
            writing.join().unwrap();
        });
    }

    #[test]
    fn frames_arrive_in_order_across_laps() {
        carries(&[1; 6]);
    }

    #[test]
    fn old_payload_is_never_taken_for_a_frame() {
        carries(&[2, 2, 1, 1]);
    }

    #[test]
    fn a_frame_does_not_wrap() {
        carries(&[2, 1, 2, 1]);
    }
}
