//! Chooses the processors for each rank.

use std::io;

use dunlin_job::machine::{self, Level, Topology, Unit};

use crate::os::Claim;
use crate::plan::Binding;

#[derive(Default)]
pub struct Placement {
    /// Each rank's share of the machine; empty if the ranks are unbound.
    pub shares: Vec<Unit>,
    pub ranks_per_core: u32,
    _claims: Vec<Claim>,
}

/// Places `ranks` ranks that each run `threads` threads.
pub fn place(binding: Binding, ranks: usize, threads: usize) -> io::Result<Placement> {
    let processors = machine::allowed_processors()?;
    let usable = machine::processor_quota().map_or(processors.len(), |quota| quota.min(processors.len()));
    let units = |level| Topology::of_this_machine().units(level, &processors);
    let needed = ranks.saturating_mul(threads);
    let (shares, claims) = match binding {
        Binding::WhereItHelps if ranks > 1 && needed <= usable => {
            let (free, claims, _) = claim(units(Level::Core), usize::MAX);
            if needed <= free.len() { (slices(&free, ranks), claims) } else { Default::default() }
        }
        Binding::WhereItHelps | Binding::None => Default::default(),
        Binding::To(level) => {
            let (free, claims, held) = claim(units(level), ranks);
            (deal(&[free, held].concat(), ranks), claims)
        }
    };
    Ok(Placement { shares, ranks_per_core: ranks.div_ceil(usable) as u32, _claims: claims })
}

/// Claims up to `most` units. Returns those, the claims on them, and the rest.
fn claim(units: Vec<Unit>, most: usize) -> (Vec<Unit>, Vec<Claim>, Vec<Unit>) {
    let mut claims = Vec::new();
    let mut wanted = most;
    let (free, rest) = units.into_iter().partition(|unit| {
        let won = (wanted > 0).then(|| unit.processors.iter().map(|&p| Claim::take(p)).collect::<Option<Vec<_>>>());
        let Some(Some(won)) = won else { return false };
        claims.extend(won);
        wanted -= 1;
        true
    });
    (free, claims, rest)
}

/// Cuts `cores` into runs whose lengths differ by at most one.
fn slices(cores: &[Unit], ranks: usize) -> Vec<Unit> {
    let slice = |rank: usize| &cores[rank * cores.len() / ranks..(rank + 1) * cores.len() / ranks];
    let join = |cores: &[Unit]| Unit {
        processors: cores.iter().flat_map(|core| core.processors.iter().copied()).collect(),
        cache: cores[0].cache,
    };
    (0..ranks).map(slice).map(join).collect()
}

/// One unit for each rank. Where there are too few, neighbouring ranks share, evenly.
fn deal(units: &[Unit], ranks: usize) -> Vec<Unit> {
    (0..ranks).map(|rank| units[rank * units.len().min(ranks) / ranks].clone()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cores(count: usize) -> Vec<Unit> {
        (0..count).map(|core| Unit { processors: vec![core], cache: core as u32 / 8 }).collect()
    }

    #[test]
    fn slices_are_disjoint_even_and_in_order() {
        for ranks in 1..=128 {
            let shares = slices(&cores(128), ranks);
            assert!(shares.iter().flat_map(|share| share.processors.clone()).eq(0..128));
            assert!(shares.iter().all(|share| share.processors.len() - 128 / ranks <= 1));
            assert!(shares.iter().all(|share| share.cache as usize == share.processors[0] / 8));
        }
    }

    #[test]
    fn ranks_share_a_unit_only_when_they_must() {
        let dealt = |units, ranks| deal(&cores(units), ranks).iter().map(|unit| unit.processors[0]).collect::<Vec<_>>();
        assert_eq!(dealt(8, 3), [0, 1, 2]);
        assert_eq!(dealt(2, 5), [0, 0, 0, 1, 1]);
    }

    #[test]
    fn a_core_is_held_by_one_job_at_a_time() {
        // Processors that no real job, and no other run of this test, will claim.
        let first = (std::process::id() as usize) << 16;
        let units = || (first..first + 3).map(|p| Unit { processors: vec![p], cache: 0 }).collect::<Vec<_>>();
        let (_, claims, _) = claim(units(), 2);
        assert_eq!(claim(units(), usize::MAX).0, units()[2..]);
        drop(claims);
        assert_eq!(claim(units(), usize::MAX).0, units());
    }
}
