//! Plans that are made before the work starts. They depend on their arguments alone, so all ranks make the same one.

mod assign;
mod grain;
mod loads;
mod reassign;
mod split;

pub use assign::assign;
pub use grain::{group_sizes, split_by_cost};
pub use reassign::reassign;
pub use split::{Split, cyclic};

use crate::error::Inner;
use dunlin_engine::error;
use std::cmp::Ordering;

/// A number that heaps and sets can hold.
#[derive(Clone, Copy, PartialEq)]
struct Ordered(f64);

impl Eq for Ordered {}

impl Ord for Ordered {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.total_cmp(&other.0)
    }
}

impl PartialOrd for Ordered {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// A rank this much slower than the fastest gets no work, so that no finishing time overflows.
const SLOWEST: f64 = 1e-100;

pub fn check_amount(name: impl std::fmt::Display, value: f64) -> Inner<()> {
    if value.is_finite() && value >= 0.0 {
        return Ok(());
    }
    Err(error!(Arg, "{name} is {value:?}, but must be finite and not negative"))
}

pub fn check_amounts(name: &str, values: &[f64]) -> Inner<()> {
    values.iter().enumerate().try_for_each(|(index, &value)| check_amount(format_args!("{name}[{index}]"), value))
}

/// Scales the greatest value to 1 or a little more, so that no sum overflows. A power of two keeps sums as exact as they were.
fn scaled(name: &str, values: &[f64]) -> Inner<Vec<f64>> {
    check_amounts(name, values)?;
    let greatest = values.iter().fold(f64::MIN_POSITIVE, |greatest, &value| greatest.max(value));
    let unit = f64::from_bits(greatest.to_bits() & f64::INFINITY.to_bits());
    Ok(values.iter().map(|value| value.abs() / unit).collect())
}

fn scaled_speeds(speeds: &[f64]) -> Inner<Vec<f64>> {
    let mut speeds = scaled("speed", speeds)?;
    speeds.iter_mut().filter(|speed| **speed < SLOWEST).for_each(|speed| *speed = 0.0);
    match speeds.len() {
        0 => Err(error!(Arg, "there are no ranks")),
        ranks if speeds.iter().all(|&speed| speed == 0.0) => {
            Err(error!(Arg, "none of the {ranks} ranks has a speed above 0"))
        }
        _ => Ok(speeds),
    }
}

fn usable(speeds: &[f64]) -> impl Iterator<Item = usize> + Clone {
    (0..speeds.len()).filter(|&rank| speeds[rank] > 0.0)
}
