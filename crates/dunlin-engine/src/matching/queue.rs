//! First-in, first-out lists that can be searched by key in constant time.
//!
//! Most searches end at a list's head, so a list is hashed only once a search has had to go past its first few nodes.

use super::{ANY, Key};
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;

/// A node of a [`Queue`].
pub type NodeId = u32;
const NONE: NodeId = NodeId::MAX;
/// Nodes that are tried in order before a list is hashed. After that, only its head is.
const SCANNED: usize = 4;

/// Which part of their keys an index finds nodes by.
#[derive(Clone, Copy)]
pub enum By {
    Both,
    Source,
    Tag,
}

impl By {
    #[inline(always)]
    fn mask(self, key: Key) -> Key {
        match self {
            By::Both => key,
            By::Source => Key { tag: ANY, ..key },
            By::Tag => Key { source: ANY, ..key },
        }
    }
}

/// One channel's nodes. They are stored in a [`Queue`] that all channels share.
#[derive(Clone, Copy)]
pub struct List {
    head: NodeId,
    tail: NodeId,
    /// For each index, the last node that it holds; it holds all before that too.
    last_indexed: [NodeId; 3],
}

impl Default for List {
    fn default() -> Self {
        Self { head: NONE, tail: NONE, last_indexed: [NONE; 3] }
    }
}

impl List {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.head == NONE
    }

    pub fn head(&self) -> Option<NodeId> {
        (!self.is_empty()).then_some(self.head)
    }
}

struct Node<T> {
    key: Key,
    previous: NodeId,
    next: NodeId,
    /// A bit for each index that holds the node.
    indexed: u8,
    value: Option<T>,
}

/// Nodes with equal masked keys form a circle in order of age, and the table holds the oldest.
#[derive(Default)]
struct Index {
    oldest: HashTable<NodeId>,
    /// Each node's (previous, next) in its circle.
    circles: Vec<(NodeId, NodeId)>,
}

pub struct Queue<T> {
    nodes: Vec<Node<T>>,
    /// The first vacant node; they are chained through `next`.
    vacant: NodeId,
    indexes: [Index; 3],
}

impl<T> Default for Queue<T> {
    fn default() -> Self {
        Self { nodes: Vec::new(), vacant: NONE, indexes: Default::default() }
    }
}

/// The outcome of trying a list's first few nodes.
pub enum Scan {
    Settled(Option<NodeId>),
    GoesOn,
}

#[inline(always)]
fn hash(key: Key) -> u64 {
    let word = u64::from(key.tag as u32) | u64::from(key.source as u32 ^ key.channel.rotate_left(16)) << 32;
    let product = u128::from(word) * 0x9e37_79b9_7f4a_7c15;
    product as u64 ^ (product >> 64) as u64
}

impl<T> Queue<T> {
    #[inline(always)]
    pub fn push(&mut self, list: &mut List, key: Key, value: T) -> NodeId {
        if self.vacant == NONE {
            self.grow();
        }
        let id = self.vacant;
        let node = &mut self.nodes[id as usize];
        self.vacant = node.next;
        (node.key, node.previous, node.next, node.indexed) = (key, list.tail, NONE, 0);
        // A vacant node has nothing to drop.
        std::mem::forget(node.value.replace(value));
        match self.nodes.get_mut(list.tail as usize) {
            Some(tail) => tail.next = id,
            None => list.head = id,
        }
        list.tail = id;
        id
    }

    #[cold]
    fn grow(&mut self) {
        self.vacant = self.nodes.len() as NodeId;
        self.nodes.push(Node { key: Key::default(), previous: NONE, next: NONE, indexed: 0, value: None });
    }

    #[inline]
    pub fn get(&self, id: NodeId) -> (Key, &T) {
        let node = &self.nodes[id as usize];
        (node.key, node.value.as_ref().expect("a listed node"))
    }

    #[inline(always)]
    pub fn remove(&mut self, list: &mut List, id: NodeId) -> (Key, T) {
        if self.nodes[id as usize].indexed != 0 {
            self.unindex(list, id);
        }
        let node = &mut self.nodes[id as usize];
        let (previous, next) = (node.previous, std::mem::replace(&mut node.next, self.vacant));
        let removed = (node.key, node.value.take().expect("a listed node"));
        self.vacant = id;
        match self.nodes.get_mut(previous as usize) {
            Some(node) => node.next = next,
            None => list.head = next,
        }
        match self.nodes.get_mut(next as usize) {
            Some(node) => node.previous = previous,
            None => list.tail = previous,
        }
        removed
    }

    pub fn oldest_first(&self, list: &List) -> impl Iterator<Item = (Key, &T)> {
        let next = |&id: &NodeId| Some(self.nodes[id as usize].next).filter(|&next| next != NONE);
        std::iter::successors(list.head(), next).map(|id| self.get(id))
    }

    /// The list's nodes, newest first.
    pub fn newest_first(&self, list: &List) -> impl Iterator<Item = NodeId> {
        let exists = |id: NodeId| (id != NONE).then_some(id);
        std::iter::successors(exists(list.tail), move |&id| exists(self.nodes[id as usize].previous))
    }

    #[inline(always)]
    pub fn scan(&self, list: &List, fits: impl Fn(Key) -> bool) -> Scan {
        let mut id = list.head;
        for _ in 0..SCANNED {
            match self.nodes.get(id as usize) {
                None => return Scan::Settled(None),
                Some(node) if fits(node.key) => return Scan::Settled(Some(id)),
                Some(node) if node.indexed != 0 => break,
                Some(node) => id = node.next,
            }
        }
        Scan::GoesOn
    }

    /// The oldest node whose key, masked `by`, is `key`.
    #[inline(always)]
    pub fn look_up(&mut self, list: &mut List, by: By, key: Key) -> Option<NodeId> {
        if list.last_indexed[by as usize] != list.tail {
            self.index_rest(list, by);
        }
        self.indexes[by as usize].oldest.find(hash(key), |&id| by.mask(self.nodes[id as usize].key) == key).copied()
    }

    #[inline(never)]
    fn index_rest(&mut self, list: &mut List, by: By) {
        let (nodes, Index { oldest, circles }) = (&mut self.nodes, &mut self.indexes[by as usize]);
        circles.resize(nodes.len(), (NONE, NONE));
        let last = std::mem::replace(&mut list.last_indexed[by as usize], list.tail);
        let mut id = nodes.get(last as usize).map_or(list.head, |node| node.next);
        while let Some(node) = nodes.get_mut(id as usize) {
            node.indexed |= 1 << by as u8;
            let (key, next) = (by.mask(node.key), node.next);
            let key_of = |id: &NodeId| by.mask(nodes[*id as usize].key);
            match oldest.entry(hash(key), |other| key_of(other) == key, |other| hash(key_of(other))) {
                Entry::Vacant(entry) => circles[*entry.insert(id).get() as usize] = (id, id),
                Entry::Occupied(entry) => {
                    let first = *entry.get();
                    let newest = std::mem::replace(&mut circles[first as usize].0, id);
                    circles[newest as usize].1 = id;
                    circles[id as usize] = (newest, first);
                }
            }
            id = next;
        }
    }

    #[inline(never)]
    fn unindex(&mut self, list: &mut List, id: NodeId) {
        self.unindex_by(list, id, By::Both);
        if self.nodes[id as usize].indexed > 1 {
            self.unindex_by(list, id, By::Source);
            self.unindex_by(list, id, By::Tag);
        }
    }

    #[inline(always)]
    fn unindex_by(&mut self, list: &mut List, id: NodeId, by: By) {
        let node = &self.nodes[id as usize];
        if node.indexed & 1 << by as u8 == 0 {
            return;
        }
        let Index { oldest, circles } = &mut self.indexes[by as usize];
        let (before, after) = circles[id as usize];
        if after != id {
            circles[before as usize].1 = after;
            circles[after as usize].0 = before;
        }
        match oldest.find_entry(hash(by.mask(node.key)), |&first| first == id) {
            Ok(entry) if after == id => drop(entry.remove()),
            Ok(mut entry) => *entry.get_mut() = after,
            Err(_) => {}
        }
        if list.last_indexed[by as usize] == id {
            list.last_indexed[by as usize] = node.previous;
        }
    }
}
