//! Work that has not started: a loop's indices, or a pool's tasks.

use crate::balance::parcel::{WORD, Words, word_at};
use crate::error::Inner;
use std::collections::VecDeque;
use std::ops::Range;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum End {
    /// What the holder would run next.
    Near,
    /// What it would run last.
    Far,
}

pub trait Stock: Default {
    fn len(&self) -> usize;
    /// Takes out `count` items, of which there are as many, as a message.
    fn give(&mut self, count: usize, end: End) -> Vec<u8>;
    fn put(&mut self, message: Vec<u8>, end: End);
}

#[derive(Default)]
pub struct Ranges {
    runs: VecDeque<Range<usize>>,
    len: usize,
}

impl Ranges {
    pub fn new(run: Range<usize>) -> Self {
        Self { len: run.len(), runs: Some(run).filter(|run| !run.is_empty()).into_iter().collect() }
    }

    /// Takes out up to `most` consecutive indices. There is at least one.
    pub fn take(&mut self, most: usize, end: End) -> Range<usize> {
        let place = if end == End::Near { 0 } else { self.runs.len() - 1 };
        let run = &mut self.runs[place];
        let count = most.min(run.len());
        let (taken, left) = match end {
            End::Near => (run.start..run.start + count, run.start + count..run.end),
            End::Far => (run.end - count..run.end, run.start..run.end - count),
        };
        if left.is_empty() {
            self.runs.remove(place);
        } else {
            *run = left;
        }
        self.len -= count;
        taken
    }
}

impl Stock for Ranges {
    fn len(&self) -> usize {
        self.len
    }

    fn give(&mut self, mut count: usize, end: End) -> Vec<u8> {
        let mut message = Vec::new();
        while count > 0 {
            let run = self.take(count, end);
            count -= run.len();
            [run.start, run.end].into_iter().for_each(|bound| message.push_word(bound as u64));
        }
        message
    }

    fn put(&mut self, message: Vec<u8>, end: End) {
        for bounds in message.as_chunks::<{ 2 * WORD }>().0 {
            let run = word_at(bounds, 0) as usize..word_at(bounds, WORD) as usize;
            self.len += run.len();
            if end == End::Near { self.runs.push_front(run) } else { self.runs.push_back(run) }
        }
    }
}

/// Tasks, each as its bytes, its id and its length. The top is the near end, so a rank runs what it made last, and
/// holds only a path through the tree of tasks and its siblings.
#[derive(Clone, Default)]
pub struct Stack {
    bytes: Vec<u8>,
    len: usize,
}

impl Stack {
    #[inline]
    pub fn push(&mut self, id: u64, pack: impl FnOnce(&mut Vec<u8>) -> Inner<()>) -> Inner<()> {
        let start = self.bytes.len();
        pack(&mut self.bytes).inspect_err(|_| self.bytes.truncate(start))?;
        let len = self.bytes.len() - start;
        self.bytes.push_word(id);
        self.bytes.push_word(len as u64);
        self.len += 1;
        Ok(())
    }

    /// Moves the top task's bytes to `task`, and returns its id.
    #[inline]
    pub fn pop(&mut self, task: &mut Vec<u8>) -> Option<u64> {
        self.len = self.len.checked_sub(1)?;
        let (len, id) = (self.bytes.pop_word() as usize, self.bytes.pop_word());
        let start = self.bytes.len() - len;
        task.clear();
        task.extend_from_slice(&self.bytes[start..]);
        self.bytes.truncate(start);
        Some(id)
    }

    /// Where the top `count` tasks start.
    fn below(&self, count: usize) -> usize {
        (0..count).fold(self.bytes.len(), |end, _| end - 2 * WORD - word_at(&self.bytes, end - WORD) as usize)
    }
}

impl Stock for Stack {
    #[inline]
    fn len(&self) -> usize {
        self.len
    }

    fn give(&mut self, count: usize, end: End) -> Vec<u8> {
        let mut message = match end {
            End::Near => self.bytes.split_off(self.below(count)),
            End::Far => {
                let kept = self.bytes.split_off(self.below(self.len - count));
                std::mem::replace(&mut self.bytes, kept)
            }
        };
        self.len -= count;
        message.push_word(count as u64);
        message
    }

    fn put(&mut self, mut message: Vec<u8>, end: End) {
        self.len += message.pop_word() as usize;
        if end == End::Far {
            std::mem::swap(&mut self.bytes, &mut message);
        }
        self.bytes.extend_from_slice(&message);
    }
}
