//! A hash table of nodes in which adding and removing one compare no keys.
//!
//! Each bucket is a circle of its nodes in order of age, so the first with a key is the oldest. There are as many buckets
//! as there can be nodes, so a search passes one other node on average, however many keys are equal.

use super::{Key, NodeId};

#[derive(Clone, Copy)]
struct Neighbors {
    older: u32,
    newer: u32,
}

#[derive(Default)]
pub struct Index {
    /// Those of the nodes, by id, and then as many that are the heads of the buckets.
    circles: Vec<Neighbors>,
    /// A power of two, or 0.
    buckets: u32,
}

impl Index {
    #[inline(always)]
    fn head(&self, key: Key) -> u32 {
        let word = u64::from(key.tag as u32) | u64::from(key.source as u32 ^ key.channel.rotate_left(16)) << 32;
        // The high bits of this product spread a run of tags or sources evenly.
        let hash = word.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32;
        self.buckets + ((hash * u64::from(self.buckets)) >> 32) as u32
    }

    /// The nodes in the circle of `head`, oldest first.
    #[inline(always)]
    fn circle(&self, head: u32) -> impl Iterator<Item = NodeId> {
        let mut id = head;
        std::iter::from_fn(move || {
            id = self.circles.get(id as usize)?.newer;
            (id != head).then_some(id)
        })
    }

    /// Makes room for ids below `nodes`.
    pub fn reserve(&mut self, nodes: usize, key_of: impl Fn(NodeId) -> Key) {
        if nodes > self.buckets as usize {
            let buckets = u32::try_from(2 * nodes.next_power_of_two()).expect("ids have 32 bits") / 2;
            let circles = (0..2 * buckets).map(|id| Neighbors { older: id, newer: id }).collect();
            let old = std::mem::replace(self, Self { circles, buckets });
            (old.buckets..2 * old.buckets).flat_map(|head| old.circle(head)).for_each(|id| self.add(id, key_of(id)));
        }
    }

    #[inline(always)]
    pub fn add(&mut self, id: NodeId, key: Key) {
        let head = self.head(key);
        let older = std::mem::replace(&mut self.circles[head as usize].older, id);
        self.circles[older as usize].newer = id;
        self.circles[id as usize] = Neighbors { older, newer: head };
    }

    #[inline(always)]
    pub fn remove(&mut self, id: NodeId) {
        let Neighbors { older, newer } = self.circles[id as usize];
        self.circles[older as usize].newer = newer;
        self.circles[newer as usize].older = older;
    }

    #[inline(always)]
    pub fn oldest(&self, key: Key, key_of: impl Fn(NodeId) -> Key) -> Option<NodeId> {
        self.circle(self.head(key)).find(|&id| key_of(id) == key)
    }
}
