//! What a user can set: the machine's figures, and an algorithm for any collective.

use crate::plan::algorithms;
use crate::{Collective, Figures};

/// Must be the same on every rank of a team.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tuning {
    pub figures: Figures,
    forced: [Option<u8>; Collective::ALL.len()],
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{name:?} is not an algorithm of {}, which has {}", collective.name(), collective.algorithms().collect::<Vec<_>>().join(", "))]
pub struct UnknownAlgorithm {
    pub collective: Collective,
    pub name: String,
}

impl Collective {
    /// The names that [`Tuning::force`] accepts.
    pub fn algorithms(self) -> impl Iterator<Item = &'static str> {
        algorithms(self).iter().map(|algorithm| algorithm.name)
    }
}

impl Tuning {
    /// Uses the algorithm called `name`, in any letter case, on every intracommunicator.
    pub fn force(&mut self, collective: Collective, name: &str) -> Result<(), UnknownAlgorithm> {
        let index = collective.algorithms().position(|known| known.eq_ignore_ascii_case(name));
        let index = index.ok_or_else(|| UnknownAlgorithm { collective, name: name.to_owned() })?;
        self.forced[collective as usize] = Some(index as u8);
        Ok(())
    }

    /// This tuning with each algorithm of `collective` forced in turn.
    pub fn each_forced(&self, collective: Collective) -> impl Iterator<Item = (&'static str, Self)> + use<> {
        let mut tuning = self.clone();
        collective.algorithms().zip(0..).map(move |(name, index)| {
            tuning.forced[collective as usize] = Some(index);
            (name, tuning.clone())
        })
    }

    pub(crate) fn forced(&self, collective: Collective) -> Option<usize> {
        self.forced[collective as usize].map(usize::from)
    }
}
