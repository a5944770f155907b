//! The network addresses that ranks have published, and who waits for one. It does no I/O.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Key {
    pub round: usize,
    pub rank: u32,
}

#[derive(Debug, PartialEq)]
pub enum Lookup<'a, Asker> {
    Known(Asker, &'a [u8]),
    /// Nobody had asked for it.
    FirstToWait,
    Waiting,
}

pub struct Directory<Asker> {
    cards: HashMap<Key, Vec<u8>>,
    waiting: HashMap<Key, Vec<Asker>>,
}

impl<Asker> Default for Directory<Asker> {
    fn default() -> Self {
        Directory { cards: HashMap::new(), waiting: HashMap::new() }
    }
}

impl<Asker> Directory<Asker> {
    /// Returns those who waited for the card.
    pub fn learn(&mut self, key: Key, card: &[u8]) -> Vec<Asker> {
        self.cards.insert(key, card.into());
        self.waiting.remove(&key).unwrap_or_default()
    }

    pub fn ask(&mut self, key: Key, asker: Asker) -> Lookup<'_, Asker> {
        if let Some(card) = self.cards.get(&key) {
            return Lookup::Known(asker, card);
        }
        let askers = self.waiting.entry(key).or_default();
        askers.push(asker);
        if askers.len() == 1 { Lookup::FirstToWait } else { Lookup::Waiting }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn askers_wait_for_the_card_of_their_own_round() {
        let (mut directory, key) = (Directory::default(), Key { round: 1, rank: 7 });
        assert_eq!(directory.learn(Key { round: 0, ..key }, b"old"), []);
        assert_eq!(directory.ask(key, 'a'), Lookup::FirstToWait);
        assert_eq!(directory.ask(key, 'b'), Lookup::Waiting);
        assert_eq!(directory.learn(key, b"new"), ['a', 'b']);
        assert_eq!(directory.ask(key, 'c'), Lookup::Known('c', b"new"));
    }
}
