//! Where each rank stands, and which events are faults. It does no I/O.
//!
//! A rank is the process that the launcher started. Its member is the process that joined the job as that rank: the
//! same one, or one beneath a wrapper script. A script may run several MPI programs in turn. The ranks' first members
//! make up the first round, their second members the second, and so on.

use serde::{Deserialize, Serialize};

use crate::Failure;
use crate::os::family::Ending;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Stage {
    #[default]
    Outside,
    Initialized,
    Finalized,
}

#[derive(Clone, Default)]
struct Rank {
    stage: Stage,
    rounds: usize,
}

/// What a rank's end means for the job.
#[derive(Debug, PartialEq)]
pub enum Verdict {
    Fine,
    /// The job has failed, but nobody is waiting for this rank, so the others may finish.
    Blemish(Failure),
    Fatal(Failure),
}

/// What the rosters of different hosts share.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Rounds {
    begun: usize,
    /// The fewest rounds that a rank took part in before it ended, and that rank. It will miss any more.
    departed: Option<(usize, usize)>,
}

pub struct Roster {
    ranks: Vec<Rank>,
    rounds: Rounds,
}

impl Roster {
    pub fn new(size: usize) -> Roster {
        Roster { ranks: vec![Rank::default(); size], rounds: Rounds::default() }
    }

    /// Returns the round that the rank's new member joins.
    pub fn join(&mut self, rank: usize) -> Result<usize, Failure> {
        let round = self.ranks[rank].rounds;
        self.ranks[rank] = Rank { stage: Stage::Initialized, rounds: round + 1 };
        self.hear(Rounds { begun: round + 1, departed: None }).map(|()| round)
    }

    pub fn rounds(&self) -> Rounds {
        self.rounds
    }

    /// Adds what is known of other ranks.
    pub fn hear(&mut self, news: Rounds) -> Result<(), Failure> {
        let Rounds { begun, departed } = &mut self.rounds;
        *begun = news.begun.max(*begun);
        *departed = departed.iter().copied().chain(news.departed).min_by_key(|&(rounds, _)| rounds);
        match *departed {
            Some((rounds, rank)) if rounds < *begun => Err(missed_init(rank)),
            _ => Ok(()),
        }
    }

    /// The round that the rank's member joined.
    pub fn round_of(&self, rank: usize) -> usize {
        self.ranks[rank].rounds - 1
    }

    pub fn finalize(&mut self, rank: usize) {
        self.ranks[rank].stage = Stage::Finalized;
    }

    pub fn resume(&mut self, rank: usize) {
        self.ranks[rank].stage = Stage::Initialized;
    }

    pub fn has_joined(&self, rank: usize) -> bool {
        self.ranks[rank].stage != Stage::Outside
    }

    pub fn owes_finalize(&self, rank: usize) -> bool {
        self.ranks[rank].stage == Stage::Initialized
    }

    pub fn end(&mut self, rank: usize, ending: Ending) -> Verdict {
        let Rank { stage, rounds } = self.ranks[rank];
        let awaited = rounds < self.rounds.begun;
        let _ = self.hear(Rounds { begun: rounds, departed: Some((rounds, rank)) });
        let failure = |when| blame(rank, ending.code().max(1), format_args!("{ending}{when}"));
        match (ending, stage) {
            (Ending::Killed { .. }, _) => Verdict::Fatal(failure("")),
            (_, Stage::Initialized) => Verdict::Fatal(failure(" without calling MPI_Finalize")),
            (Ending::Exited(0), _) if awaited => Verdict::Fatal(missed_init(rank)),
            (Ending::Exited(0), _) => Verdict::Fine,
            // The program has ended properly, and its code is its own message.
            (_, Stage::Finalized) if !awaited => Verdict::Blemish(Failure { message: String::new(), ..failure("") }),
            _ => Verdict::Fatal(failure("")),
        }
    }
}

pub fn blame(rank: usize, code: u8, cause: impl std::fmt::Display) -> Failure {
    Failure { code, rank: Some(rank), message: format!("rank {rank}: {cause}") }
}

fn missed_init(rank: usize) -> Failure {
    blame(rank, 1, "exited with code 0 without calling MPI_Init, which other ranks called")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn skipping_init_is_a_fault_in_either_order() {
        let mut roster = Roster::new(2);
        assert_eq!(roster.end(1, Ending::Exited(0)), Verdict::Fine);
        assert_eq!(roster.join(0), Err(missed_init(1)));

        let mut roster = Roster::new(2);
        assert_eq!(roster.join(0), Ok(0));
        assert_eq!(roster.end(1, Ending::Exited(0)), Verdict::Fatal(missed_init(1)));
    }

    #[test]
    fn a_code_after_finalize_is_fatal_only_if_a_later_round_waits() {
        let mut roster = Roster::new(3);
        for rank in 0..3 {
            assert_eq!(roster.join(rank), Ok(0));
            roster.finalize(rank);
        }
        assert!(matches!(roster.end(0, Ending::Exited(3)), Verdict::Blemish(Failure { code: 3, .. })));
        assert_eq!(roster.join(1), Err(missed_init(0)));
        assert!(matches!(roster.end(2, Ending::Exited(4)), Verdict::Fatal(Failure { code: 4, .. })));
    }
}
