//! A bounded sample of a stream of any length.

use bytemuck::Pod;

/// How many of the latest items a log has, whatever their priority.
pub const RECENT: usize = 1024;

pub trait Ranked: Pod {
    fn priority(&self) -> u64;
}

/// Keeps the latest items, and every item from some priority up.
#[repr(C)]
pub struct Log<T: Ranked, const MOST: usize> {
    written: u64,
    length: u64,
    floor: u64,
    recent: [T; RECENT],
    kept: [T; MOST],
}

impl<T: Ranked, const MOST: usize> Log<T, MOST> {
    /// `capacity` is from 2 to `MOST`, and always the same.
    #[inline(always)]
    pub fn push(&mut self, item: T, capacity: usize) {
        self.recent[self.written as usize % RECENT] = item;
        self.written += 1;
        if item.priority() >= self.floor {
            self.keep_latest(capacity);
        }
    }

    /// It reads the item back, so that callers need not keep a copy.
    #[inline(never)]
    fn keep_latest(&mut self, capacity: usize) {
        let item = self.recent[(self.written - 1) as usize % RECENT];
        if self.length as usize == capacity {
            let half = capacity / 2;
            let first_to_go = self.kept[..capacity].select_nth_unstable_by_key(half, |item| !item.priority()).1;
            (self.floor, self.length) = (first_to_go.priority().saturating_add(1), half as u64);
        }
        if item.priority() >= self.floor {
            self.kept[self.length as usize] = item;
            self.length += 1;
        }
    }

    /// Whether [`Self::kept`] has every item.
    pub fn is_whole(&self) -> bool {
        self.written == self.length
    }

    pub fn kept(&self) -> &[T] {
        &self.kept[..MOST.min(self.length as usize)]
    }

    /// At most `count` of the latest items, the last one first.
    pub fn latest(&self, count: usize) -> impl Iterator<Item = T> {
        (0..self.written).rev().take(count.min(RECENT)).map(|index| self.recent[index as usize % RECENT])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    impl Ranked for u64 {
        fn priority(&self) -> u64 {
            *self
        }
    }

    #[test]
    fn it_keeps_the_highest_and_the_latest() {
        let mut log = Log { written: 0, length: 0, floor: 0, recent: [0; RECENT], kept: [0; 64] };
        let items: Vec<u64> = (0..10_000).map(|index| index * 7919 % 10_000).collect();
        items[..40].iter().for_each(|&item| log.push(item, 40));
        assert!(log.is_whole());
        items[40..].iter().for_each(|&item| log.push(item, 40));
        let mut kept = log.kept().to_vec();
        kept.sort();
        assert!(!log.is_whole() && (20..=40).contains(&kept.len()));
        assert!(kept.iter().copied().eq(10_000 - kept.len() as u64..10_000));
        assert!(log.latest(3).eq(items.into_iter().rev().take(3)));
    }
}
