//! Work stealing along lifelines (Saraswat and others).
//!
//! A rank that runs out asks the ranks 1, 2, 4 and so on places after it, and sleeps. A request stands until it can be
//! met, so nobody asks twice, and work reaches every idle rank in at most log₂ p steps. A victim shares its stock so
//! that it and its thieves would finish together.

use super::{End, Pace, Stock};
use crate::balance::post::{Letter, Note, Post};
use crate::error::Inner;
use std::time::Instant;

/// A victim answers only between its items. So where they steadily take this many nanoseconds or more, a thief
/// asks [`AHEAD`] of time. Where they vary, it could not tell when it will run out.
const LONG_ITEM: f64 = 250e3;
/// In a simulation of `dunlin bench balance`, asking 0, 2, 4 and 16 items ahead lost 2.4%, 1.0%, 0.6% and 0.9%.
const AHEAD: usize = 4;
/// No rank is believed to be more than this many times as fast as another, since their items differ too.
const MOST_RATIO: f64 = 8.0;

pub fn lifelines(rank: usize, ranks: usize) -> impl Iterator<Item = usize> {
    (0..ranks.next_power_of_two().ilog2()).map(move |power| (rank + (1 << power)) % ranks)
}

/// When a rank wants more work.
#[derive(Clone, Copy, PartialEq)]
enum Need {
    Never,
    Soon,
    Now,
}

struct Thief {
    rank: usize,
    /// Its nanoseconds for an item, or 0, and the items that it held when it asked.
    item: f64,
    held: f64,
    asked: Instant,
}

impl Thief {
    /// Its rate over that of a victim whose items take `item` nanoseconds, and the items that it should hold by now.
    fn outlook(&self, item: f64) -> (f64, f64) {
        let rate = if item * self.item > 0.0 { (item / self.item).clamp(MOST_RATIO.recip(), MOST_RATIO) } else { 1.0 };
        let done = if self.held > 0.0 { self.asked.elapsed().as_nanos() as f64 / self.item } else { 0.0 };
        (rate, (self.held - done).max(0.0))
    }
}

pub struct Stealing {
    /// Each with the need that it has been told, unless its answer may have crossed a request.
    lifelines: Vec<(usize, Option<Need>)>,
    /// The ranks whose requests this one holds.
    thieves: Vec<Thief>,
}

impl Stealing {
    pub fn new(rank: usize, ranks: usize) -> Self {
        Self { lifelines: lifelines(rank, ranks).map(|rank| (rank, Some(Need::Never))).collect(), thieves: Vec::new() }
    }

    pub fn take(&mut self, source: usize, letter: Letter<u8>, stock: &mut impl Stock) {
        match letter {
            Letter::Items(work, _) => {
                stock.put(work, End::Far);
                self.lifelines.iter_mut().filter(|(rank, _)| *rank == source).for_each(|(_, told)| *told = None);
            }
            Letter::Note(note, [item, held]) => {
                let thief =
                    Thief { rank: source, item: f64::from_bits(item), held: held as f64, asked: Instant::now() };
                self.thieves.retain(|thief| thief.rank != source);
                self.thieves.extend((note == Note::Ask).then_some(thief));
            }
        }
    }

    pub fn deal(
        &mut self,
        post: &mut Post<u8>,
        stock: &mut impl Stock,
        kept: usize,
        busy: bool,
        pace: &Pace,
    ) -> Inner<()> {
        for place in (0..self.thieves.len()).rev() {
            let outlooks = self.thieves.iter().map(|thief| thief.outlook(pace.item));
            let (rates, items) = outlooks.fold((1.0, stock.len() as f64), |sum, it| (sum.0 + it.0, sum.1 + it.1));
            let (rate, held) = self.thieves[place].outlook(pace.item);
            let due = (items * rate / rates - held).round() as usize;
            if let share @ 1.. = due.max(usize::from(held == 0.0)).min(stock.len() - kept) {
                post.send(self.thieves.remove(place).rank, stock.give(share, End::Far))?;
            }
        }
        // A rank inside a long item takes nothing, since the loot would be stuck behind that.
        let need = match stock.len() {
            _ if busy => Need::Never,
            0 => Need::Now,
            ..=AHEAD if pace.is_steady && pace.item >= LONG_ITEM => Need::Soon,
            _ => Need::Never,
        };
        let note = if need == Need::Never { Note::Withdraw } else { Note::Ask };
        for (rank, told) in self.lifelines.iter_mut().filter(|(_, told)| *told != Some(need)) {
            *told = Some(need);
            post.note(*rank, note, [pace.item.to_bits(), stock.len() as u64])?;
        }
        Ok(())
    }
}
