//! Work stealing along lifelines (Saraswat and others).
//!
//! A rank that runs out asks the ranks 1, 2, 4 and so on places after it, and sleeps. A request stands until it can be
//! met, so nobody asks twice, and work reaches every idle rank in at most log₂ p steps.

use super::{End, Stock};
use crate::balance::post::{Letter, Note, Post};
use crate::error::Inner;

pub fn lifelines(rank: usize, ranks: usize) -> impl Iterator<Item = usize> {
    (0..ranks.next_power_of_two().ilog2()).map(move |power| (rank + (1 << power)) % ranks)
}

pub struct Stealing {
    /// Each with whether it holds a request of this rank's.
    lifelines: Vec<(usize, bool)>,
    /// The ranks whose requests this one holds.
    thieves: Vec<usize>,
}

impl Stealing {
    pub fn new(rank: usize, ranks: usize) -> Self {
        Self { lifelines: lifelines(rank, ranks).map(|rank| (rank, false)).collect(), thieves: Vec::new() }
    }

    pub fn take(&mut self, source: usize, letter: Letter<u8>, stock: &mut impl Stock) {
        match letter {
            Letter::Items(work, _) => {
                stock.put(work, End::Far);
                self.lifelines.iter_mut().for_each(|(rank, asked)| *asked &= *rank != source);
            }
            Letter::Note(note, _) => {
                self.thieves.retain(|&thief| thief != source);
                self.thieves.extend((note == Note::Ask).then_some(source));
            }
        }
    }

    pub fn deal(&mut self, post: &mut Post<u8>, stock: &mut impl Stock, kept: usize, busy: bool) -> Inner<()> {
        while stock.len() > kept
            && let Some(thief) = self.thieves.pop()
        {
            let share = (stock.len() - kept).div_ceil(self.thieves.len() + 2);
            post.send(thief, stock.give(share, End::Far))?;
        }
        // Asking sooner would hide the wait, but the loot could then be stuck behind a long item.
        let idle = stock.len() == 0 && !busy;
        for (rank, asked) in self.lifelines.iter_mut().filter(|(_, asked)| *asked != idle) {
            *asked = idle;
            post.note(*rank, if idle { Note::Ask } else { Note::Withdraw }, [0; 2])?;
        }
        Ok(())
    }
}
