//! Flow control: how many unexpected bytes a rank holds, and telling senders when that is too many.

use super::Class;
use crate::Engine;
use dunlin_transport::Peer;

/// Collectives never lean on buffering, so early ones get little.
const COLLECTIVE_BUDGET: usize = 2 << 20;
/// What holding a message costs besides its payload.
const OVERHEAD: usize = 64;

pub struct Holdings {
    /// By class.
    held: [usize; 2],
    budgets: [usize; 2],
    /// A bit for each class that is over its budget.
    pressure: u32,
}

impl Holdings {
    pub fn new(budget: usize) -> Self {
        Self { held: [0; 2], budgets: [budget, budget.min(COLLECTIVE_BUDGET)], pressure: 0 }
    }
}

impl Engine {
    #[inline(always)]
    pub(super) fn hold(&mut self, class: Class, bytes: usize) {
        self.holdings.held[class as usize] += bytes + OVERHEAD;
        self.update_pressure(class);
    }

    #[inline(always)]
    pub(super) fn let_go(&mut self, class: Class, bytes: usize) {
        self.holdings.held[class as usize] -= bytes + OVERHEAD;
        self.update_pressure(class);
    }

    #[inline(always)]
    fn update_pressure(&mut self, class: Class) {
        let Holdings { held, budgets, pressure } = &mut self.holdings;
        if (held[class as usize] > budgets[class as usize]) != (*pressure >> class as u32 & 1 != 0) {
            *pressure ^= 1 << class as u32;
            self.transport.set_pressure(*pressure);
        }
    }

    /// Whether `peer` takes messages on `channel` that it has not asked for.
    #[inline(always)]
    pub(super) fn takes_eager(&self, peer: Peer, channel: u32) -> bool {
        self.transport.pressure(peer) >> Class::of(channel) as u32 & 1 == 0
    }
}
