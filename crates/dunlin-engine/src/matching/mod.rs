//! Which receive gets which message: the oldest that fits.

mod index;
mod queue;

pub use queue::{List, NodeId, Queue};

use crate::RequestId;
use queue::{By, Scan};
use std::num::NonZeroU64;

/// The wildcard, as a source or a tag.
pub const ANY: i32 = i32::MIN;

/// A message's envelope, or the pattern that a receive wants.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
#[derive(bytemuck::Pod, bytemuck::Zeroable)]
pub struct Key {
    /// The receiver's context, and which class of traffic in it.
    pub channel: u32,
    pub source: i32,
    pub tag: i32,
}

impl Key {
    #[inline(always)]
    fn has_wildcard(self) -> bool {
        self.source == ANY || self.tag == ANY
    }

    /// Whether this pattern fits a message of the same channel.
    #[inline(always)]
    pub fn accepts(self, message: Key) -> bool {
        (self.source == message.source || self.source == ANY) && (self.tag == message.tag || self.tag == ANY)
    }
}

/// One channel's receives without a message, and messages without a receive.
#[derive(Default)]
pub struct Lists {
    pub posted: List,
    pub unexpected: List,
}

impl<T> Queue<T> {
    /// The oldest message that `pattern` accepts.
    #[inline(always)]
    pub fn oldest_fitting(&mut self, list: &mut List, pattern: Key) -> Option<NodeId> {
        match self.scan(list, move |message| pattern.accepts(message)) {
            Scan::Settled(found) => found,
            Scan::GoesOn => self.look_up_fitting(list, pattern),
        }
    }

    #[inline(never)]
    fn look_up_fitting(&mut self, list: &mut List, pattern: Key) -> Option<NodeId> {
        match pattern {
            Key { source: ANY, .. } => self.look_up(list, By::Tag, pattern),
            Key { tag: ANY, .. } => self.look_up(list, By::Source, pattern),
            _ => self.look_up(list, By::Both, pattern),
        }
    }
}

/// The receives that wait for a message, in all channels.
#[derive(Default)]
pub struct Posted {
    /// Each has a serial number, which orders receives with different patterns. It is odd, to leave a niche.
    queue: Queue<(RequestId, NonZeroU64)>,
    serial: u64,
    len: usize,
    /// A receive with a wildcard has been posted since there were last none at all.
    wildcards: bool,
}

impl Posted {
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    /// How many there have ever been.
    pub fn total(&self) -> u64 {
        self.serial
    }

    #[inline(always)]
    pub fn push(&mut self, list: &mut List, pattern: Key, request: RequestId) -> NodeId {
        self.serial += 1;
        if pattern.has_wildcard() || self.len == 0 {
            self.wildcards = pattern.has_wildcard();
        }
        self.len += 1;
        self.queue.push(list, pattern, (request, NonZeroU64::MIN | self.serial << 1))
    }

    #[inline(always)]
    pub fn remove(&mut self, list: &mut List, node: NodeId) -> RequestId {
        self.len -= 1;
        self.queue.remove(list, node).1.0
    }

    pub fn pattern(&self, node: NodeId) -> Key {
        self.queue.get(node).0
    }

    /// Removes the oldest receive that accepts `message`.
    #[inline(always)]
    pub fn take(&mut self, list: &mut List, message: Key) -> Option<RequestId> {
        let node = match self.queue.scan(list, move |pattern| pattern.accepts(message)) {
            Scan::Settled(found) => found,
            Scan::GoesOn if self.wildcards => self.look_up_with_wildcards(list, message),
            Scan::GoesOn => self.queue.look_up(list, By::Both, message),
        };
        node.map(|node| self.remove(list, node))
    }

    #[inline(never)]
    fn look_up_with_wildcards(&mut self, list: &mut List, message: Key) -> Option<NodeId> {
        let Key { channel, source, tag } = message;
        let found = [(source, tag), (ANY, tag), (source, ANY), (ANY, ANY)]
            .map(|(source, tag)| self.queue.look_up(list, By::Both, Key { channel, source, tag }));
        found.into_iter().flatten().min_by_key(|&node| self.queue.get(node).1.1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    #[derive(Clone, Debug)]
    enum Event {
        Arrive(Key),
        Post(Key),
        Probe(Key),
        Cancel(usize),
    }

    fn keys(wild: bool) -> impl Strategy<Value = Key> {
        let part =
            move |values: i32| (0..values + i32::from(wild)).prop_map(move |n| if n == values { ANY } else { n });
        (0..2u32, part(5), part(9)).prop_map(|(channel, source, tag)| Key { channel, source, tag })
    }

    /// Runs of one kind of event, so that the lists grow long enough to be hashed.
    fn events() -> impl Strategy<Value = Vec<Event>> {
        let run = |event: BoxedStrategy<Event>| prop::collection::vec(event, 1..40);
        let runs = prop_oneof![
            3 => run(keys(false).prop_map(Event::Arrive).boxed()),
            2 => run(keys(true).prop_map(Event::Post).boxed()),
            1 => run(keys(false).prop_map(Event::Post).boxed()),
            1 => run(keys(true).prop_map(Event::Probe).boxed()),
            1 => any::<usize>().prop_map(|which| vec![Event::Cancel(which)]),
        ];
        prop::collection::vec(runs, 1..30).prop_map(|runs| runs.concat())
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Default::default() })]

        #[test]
        fn matching_agrees_with_two_plain_lists(events in events()) {
            let (mut posted, mut unexpected) = (Posted::default(), Queue::<u32>::default());
            let mut channels = [Lists::default(), Lists::default()];
            let (mut receives, mut messages) = (Vec::<(Key, u32, NodeId)>::new(), Vec::<(Key, u32)>::new());
            let fits = |pattern: Key, message: Key| {
                pattern.channel == message.channel
                    && [ANY, message.source].contains(&pattern.source)
                    && [ANY, message.tag].contains(&pattern.tag)
            };
            for (number, event) in (0..).zip(events) {
                match event {
                    Event::Arrive(key) => {
                        let lists = &mut channels[key.channel as usize];
                        let expected = receives.iter().position(|r| fits(r.0, key)).map(|at| receives.remove(at).1);
                        prop_assert_eq!(posted.take(&mut lists.posted, key), expected.map(RequestId));
                        if expected.is_none() {
                            unexpected.push(&mut lists.unexpected, key, number);
                            messages.push((key, number));
                        }
                    }
                    Event::Post(key) | Event::Probe(key) => {
                        let lists = &mut channels[key.channel as usize];
                        let expected = messages.iter().position(|message| fits(key, message.0));
                        let found = unexpected.oldest_fitting(&mut lists.unexpected, key);
                        prop_assert_eq!(found.map(|node| *unexpected.get(node).1), expected.map(|at| messages[at].1));
                        match (event, found.zip(expected)) {
                            (Event::Probe(_), _) => {}
                            (_, Some((node, at))) => {
                                prop_assert_eq!(unexpected.remove(&mut lists.unexpected, node), messages.remove(at));
                            }
                            _ => receives.push((key, number, posted.push(&mut lists.posted, key, RequestId(number)))),
                        }
                    }
                    Event::Cancel(which) if !receives.is_empty() => {
                        let (key, number, node) = receives.remove(which % receives.len());
                        prop_assert_eq!(posted.remove(&mut channels[key.channel as usize].posted, node).0, number);
                    }
                    Event::Cancel(_) => {}
                }
                prop_assert_eq!(posted.len(), receives.len());
            }
        }
    }
}
