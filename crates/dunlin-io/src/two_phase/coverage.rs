//! Which bytes of a window have been given. Counting them would not do, since ranks may overlap and leave a hole.

use dunlin_data::Segment;
use std::ops::Range;

const WORD: usize = u64::BITS as usize;

/// A bit for each unit of a window, where the unit is as large as the segments allow.
#[derive(Default)]
pub struct Coverage {
    words: Vec<u64>,
    origin: usize,
    shift: u32,
}

fn ones(count: usize) -> u64 {
    u64::MAX >> (WORD - count)
}

impl Coverage {
    /// Starts again with these ascending segments, which lie within `used`.
    pub fn mark<'a>(&mut self, used: Range<usize>, segments: impl Iterator<Item = &'a Segment> + Clone) {
        let stride = |it: &Segment| if it.count > 1 { it.stride as usize } else { it.len };
        let all = segments.clone().fold(0, |all, it| all | (it.at as usize - used.start) | it.len | stride(it));
        (self.origin, self.shift) = (used.start, all.trailing_zeros().min(usize::BITS - 1));
        self.words.clear();
        self.words.resize((used.len() >> self.shift) / WORD + 2, 0);
        for segment in segments {
            let [mut at, len, stride] =
                [segment.at as usize - self.origin, segment.len, stride(segment)].map(|it| it >> self.shift);
            let mut left = segment.count;
            // Close runs are marked a word at a time.
            if stride <= WORD / 2 && left >= WORD {
                let together = WORD / stride;
                let pattern = (0..together).fold(0, |pattern, run| pattern | ones(len) << (run * stride));
                for _ in 0..left / together {
                    self.set(at, pattern);
                    at += together * stride;
                }
                left %= together;
            }
            for start in (0..left).map(|run| at + run * stride) {
                (0..len).step_by(WORD).for_each(|done| self.set(start + done, ones(WORD.min(len - done))));
            }
        }
    }

    fn set(&mut self, at: usize, pattern: u64) {
        let wide = u128::from(pattern) << (at % WORD);
        self.words[at / WORD] |= wide as u64;
        self.words[at / WORD + 1] |= (wide >> WORD) as u64;
    }

    /// The first unit from `at` on whose bit is `wanted`.
    fn find(&self, at: usize, wanted: bool) -> Option<usize> {
        let (flip, mut mask) = (if wanted { 0 } else { u64::MAX }, u64::MAX << (at % WORD));
        self.words.iter().enumerate().skip(at / WORD).find_map(|(index, word)| {
            let found = (word ^ flip) & std::mem::replace(&mut mask, u64::MAX);
            (found != 0).then(|| index * WORD + found.trailing_zeros() as usize)
        })
    }

    /// The longest runs of bytes that are all marked.
    pub fn runs(&self) -> impl Iterator<Item = Range<usize>> {
        let mut end = 0;
        std::iter::from_fn(move || {
            let start = self.find(end, true)?;
            end = self.find(start, false)?;
            Some(self.origin + (start << self.shift)..self.origin + (end << self.shift))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::RngExt;
    use proptest::test_runner::{RngAlgorithm, TestRng};

    #[test]
    fn runs_are_the_union_of_the_segments() {
        let (rng, mut coverage) = (&mut TestRng::deterministic_rng(RngAlgorithm::XorShift), Coverage::default());
        for case in 0..1000 {
            let (unit, longest) = ([1, 3, 8][case % 3], [2, 5, 40, 150][case % 4]);
            let mut segments = vec![];
            for _ in 0..rng.random_range(1..5) {
                let (at, len) = (rng.random_range(0..200usize), rng.random_range(1..longest));
                let (stride, count) = (len + rng.random_range(0..longest), rng.random_range(1..400 / longest));
                segments.push(Segment {
                    at: (at * unit) as isize,
                    len: len * unit,
                    stride: (stride * unit) as isize,
                    count,
                });
            }
            let runs = segments.iter().flat_map(|it| it.starts().map(|at| at as usize..at as usize + it.len));
            let mut bytes: Vec<_> = runs.flatten().collect();
            bytes.sort_unstable();
            bytes.dedup();
            coverage.mark(bytes[0]..bytes[bytes.len() - 1] + 1, segments.iter());
            let expected = bytes.chunk_by(|one, next| one + 1 == *next).map(|run| run[0]..run[0] + run.len());
            assert_eq!(coverage.runs().collect::<Vec<_>>(), expected.collect::<Vec<_>>(), "{segments:?}");
        }
    }
}
