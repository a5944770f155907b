//! Flow control: how many unexpected bytes a rank holds, and telling senders when that is too many.

use super::{Arrival, Class};
use crate::Engine;
use dunlin_transport::Peer;

/// Collectives never lean on buffering, so early ones get little.
const COLLECTIVE_BUDGET: usize = 2 << 20;
/// What holding a message costs besides its payload.
const OVERHEAD: usize = 64;

/// The unexpected messages of one class.
#[derive(Clone, Copy, Default)]
pub struct Held {
    pub messages: usize,
    pub bytes: usize,
    /// How many there have ever been, and the most at once.
    pub arrivals: u64,
    peak: usize,
}

#[derive(Default)]
pub struct Holdings {
    /// By class.
    held: [Held; 2],
    budgets: [usize; 2],
    /// A bit for each class that is over its budget.
    pressure: u32,
    /// The bits that senders see whatever the budgets.
    least_pressure: u32,
}

fn budgets(budget: usize) -> [usize; 2] {
    [budget, budget.min(COLLECTIVE_BUDGET)]
}

impl Holdings {
    pub fn new(budget: usize) -> Self {
        Self { budgets: budgets(budget), ..Self::default() }
    }

    pub fn has_steps(&self) -> bool {
        self.held[Class::Collective as usize].messages > 0
    }

    pub fn of_program(&self) -> Held {
        self.held[Class::Program as usize]
    }

    /// The most messages of the program's that were held at once, since this was last asked.
    pub fn take_peak(&mut self) -> usize {
        let held = &mut self.held[Class::Program as usize];
        std::mem::replace(&mut held.peak, held.messages)
    }
}

impl Engine {
    #[inline(always)]
    pub(super) fn hold(&mut self, class: Class, bytes: usize) {
        let held = &mut self.holdings.held[class as usize];
        (held.messages, held.bytes, held.arrivals) = (held.messages + 1, held.bytes + bytes, held.arrivals + 1);
        held.peak = held.peak.max(held.messages);
        self.update_pressure(class);
    }

    #[inline(always)]
    pub(super) fn let_go(&mut self, class: Class, bytes: usize) {
        let held = &mut self.holdings.held[class as usize];
        (held.messages, held.bytes) = (held.messages - 1, held.bytes - bytes);
        self.update_pressure(class);
    }

    /// Counts a message of the program's that waits outside the matching.
    pub(crate) fn hold_on_to(&mut self, arrival: &Arrival) {
        self.hold(Class::Program, arrival.body.held().len());
    }

    pub(crate) fn let_go_of(&mut self, arrival: &Arrival) {
        self.let_go(Class::Program, arrival.body.held().len());
    }

    /// From now on none of the program's messages goes before its receive. Every rank calls it as it starts.
    pub(crate) fn offer_all_sends(&mut self) {
        self.holdings.least_pressure = 1 << Class::Program as u32;
        self.transport.assume_pressure(self.holdings.least_pressure);
        self.transport.set_pressure(self.holdings.least_pressure);
    }

    pub(crate) fn set_eager_budget(&mut self, budget: usize) {
        self.holdings.budgets = budgets(budget);
        [Class::Program, Class::Collective].into_iter().for_each(|class| self.update_pressure(class));
    }

    #[inline(always)]
    fn update_pressure(&mut self, class: Class) {
        let Holdings { held, budgets, pressure, least_pressure } = &mut self.holdings;
        let Held { messages, bytes, .. } = held[class as usize];
        if (bytes + messages * OVERHEAD > budgets[class as usize]) != (*pressure >> class as u32 & 1 != 0) {
            *pressure ^= 1 << class as u32;
            self.transport.set_pressure(*pressure | *least_pressure);
        }
    }

    /// Whether `peer` takes messages on `channel` that it has not asked for.
    #[inline(always)]
    pub(super) fn takes_eager(&self, peer: Peer, channel: u32) -> bool {
        self.transport.pressure(peer) >> Class::of(channel) as u32 & 1 == 0
    }
}
