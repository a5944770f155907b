//! Choosing the shape of a grid.

use crate::{Result, error};

/// Fills the zeros of `dims`, largest first, so that its product is `nodes`. The new entries have the least difference
/// between largest and smallest; among such choices, they are the largest when read from the smallest up.
pub fn dims_create(nodes: i32, dims: &mut [i32]) -> Result<()> {
    if nodes <= 0 {
        return Err(error!(Arg, "the number of nodes is {nodes}, but must be positive"));
    }
    if let Some((index, length)) = dims.iter().enumerate().find(|&(_, &length)| length < 0) {
        return Err(error!(Dims, "dims[{index}] is {length}, which is negative"));
    }
    let free = dims.iter().filter(|&&length| length == 0).count();
    let mut fixed = dims.iter().filter(|&&length| length > 0);
    let rest = fixed.try_fold(nodes, |rest, &length| (rest % length == 0).then_some(rest / length));
    let Some(rest) = rest.filter(|&rest| rest == 1 || free > 0) else {
        return Err(error!(Dims, "{nodes} nodes cannot form a grid of {dims:?}"));
    };
    let mut search =
        Search { divisors: &divisors(rest as u32), chosen: Vec::new(), best: Vec::new(), spread: u32::MAX };
    // An int has fewer than 32 prime factors, so further dimensions are all 1.
    search.extend(rest as u32, free.min(32) as u32);
    let factors = search.best.into_iter().chain(std::iter::repeat(1));
    for (length, factor) in dims.iter_mut().filter(|length| **length == 0).zip(factors) {
        *length = factor as i32;
    }
    Ok(())
}

/// The divisors above 1, ascending.
fn divisors(number: u32) -> Vec<u32> {
    let small = (1..=number.isqrt()).filter(|&divisor| number.is_multiple_of(divisor));
    let mut all: Vec<u32> = small.flat_map(|divisor| [divisor, number / divisor]).filter(|&d| d > 1).collect();
    all.sort_unstable();
    all.dedup();
    all
}

/// Branch and bound over the ways to write a number as descending factors. Trailing ones are left out.
struct Search<'a> {
    divisors: &'a [u32],
    chosen: Vec<u32>,
    best: Vec<u32>,
    /// The largest of the best factors, less the smallest.
    spread: u32,
}

impl Search<'_> {
    /// Tries each way to write `rest` as `slots` more factors.
    fn extend(&mut self, rest: u32, slots: u32) {
        let last = self.chosen.last().copied();
        if rest == 1 {
            let smallest = last.filter(|_| slots == 0).unwrap_or(1);
            let spread = self.chosen.first().map_or(0, |largest| largest - smallest);
            let fuller = || self.chosen.len().cmp(&self.best.len());
            let rounder = || self.chosen.iter().rev().cmp(self.best.iter().rev());
            if self.spread.cmp(&spread).then_with(fuller).then_with(rounder).is_gt() {
                self.spread = spread;
                self.best.clone_from(&self.chosen);
            }
            return;
        }
        for &factor in self.divisors.iter().take_while(|&&factor| factor <= rest.min(last.unwrap_or(rest))) {
            if !rest.is_multiple_of(factor) || factor.saturating_pow(slots) < rest {
                continue;
            }
            // To equal the best, every later factor must reach this.
            let least = self.chosen.first().unwrap_or(&factor).saturating_sub(self.spread);
            if least.saturating_pow(slots - 1) > rest / factor {
                break;
            }
            self.chosen.push(factor);
            self.extend(rest / factor, slots - 1);
            self.chosen.pop();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Error, ErrorClass};

    fn filled(nodes: i32, dims: &[i32]) -> Result<Vec<i32>> {
        let mut dims = dims.to_vec();
        dims_create(nodes, &mut dims).map(|()| dims)
    }

    /// Every list of `slots` descending factors, none above `limit`.
    fn shapes(nodes: i32, slots: usize, limit: i32) -> Vec<Vec<i32>> {
        if slots == 0 {
            return if nodes == 1 { vec![vec![]] } else { vec![] };
        }
        let with =
            |first| shapes(nodes / first, slots - 1, first).into_iter().map(move |rest| [vec![first], rest].concat());
        (1..=limit).filter(|first| nodes % first == 0).flat_map(with).collect()
    }

    #[test]
    fn agrees_with_trying_every_shape() {
        for nodes in 1..=1000 {
            for slots in 1..=5 {
                let merit =
                    |shape: &Vec<i32>| (shape[slots - 1] - shape[0], Vec::from_iter(shape.iter().rev().copied()));
                let best = shapes(nodes, slots, nodes).into_iter().max_by_key(merit);
                assert_eq!(filled(nodes, &vec![0; slots]).ok(), best);
            }
        }
    }

    #[test]
    fn takes_any_int_and_keeps_given_dimensions() {
        assert_eq!(filled(1_000_000_000, &[0; 3]), Ok(vec![1000; 3]));
        assert_eq!(filled(i32::MAX, &[0; 2]), Ok(vec![i32::MAX, 1]));
        assert_eq!(filled(2_095_133_040, &[0; 99]).unwrap()[..15], [19, 17, 13, 11, 7, 5, 3, 3, 3, 3, 2, 2, 2, 2, 1]);
        assert_eq!(filled(120, &[0, 2, 0, 3]), Ok(vec![5, 2, 4, 3]));
        assert_eq!(filled(1, &[]), Ok(vec![]));
    }

    #[test]
    fn errors_name_the_value() {
        for (result, class, sentence) in [
            (filled(7, &[0, 3, 0]), ErrorClass::Dims, "7 nodes cannot form a grid of [0, 3, 0]"),
            (filled(12, &[2, 3]), ErrorClass::Dims, "12 nodes cannot form a grid of [2, 3]"),
            (filled(4, &[0, -2]), ErrorClass::Dims, "dims[1] is -2, which is negative"),
            (filled(0, &[0]), ErrorClass::Arg, "the number of nodes is 0, but must be positive"),
        ] {
            assert_eq!(result, Err(Error::new(class, sentence)));
        }
    }
}
