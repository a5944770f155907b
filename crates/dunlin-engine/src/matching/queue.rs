//! First-in, first-out lists that can be searched by key in constant time.
//!
//! Most searches end at a list's head, so a list is hashed only once a search has had to go past its first few nodes.

use super::index::Index;
use super::{ANY, Key};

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
        let node = &mut self.nodes[id as usize];
        if node.indexed != 0 {
            for (by, (index, last)) in self.indexes.iter_mut().zip(&mut list.last_indexed).enumerate() {
                if node.indexed & 1 << by != 0 {
                    index.remove(id);
                    *last = if *last == id { node.previous } else { *last };
                }
            }
        }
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
        match self.nodes.get(list.head as usize) {
            None => Scan::Settled(None),
            Some(head) if fits(head.key) => Scan::Settled(Some(list.head)),
            Some(head) if head.indexed != 0 => Scan::GoesOn,
            Some(head) => self.scan_from(head.next, fits),
        }
    }

    #[inline(never)]
    fn scan_from(&self, mut id: NodeId, fits: impl Fn(Key) -> bool) -> Scan {
        for _ in 1..SCANNED {
            match self.nodes.get(id as usize) {
                None => return Scan::Settled(None),
                Some(node) if fits(node.key) => return Scan::Settled(Some(id)),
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
        self.indexes[by as usize].oldest(key, |id| by.mask(self.nodes[id as usize].key))
    }

    #[inline(never)]
    fn index_rest(&mut self, list: &mut List, by: By) {
        let (nodes, index) = (&mut self.nodes, &mut self.indexes[by as usize]);
        index.reserve(nodes.len(), |id| by.mask(nodes[id as usize].key));
        let last = std::mem::replace(&mut list.last_indexed[by as usize], list.tail);
        let mut id = nodes.get(last as usize).map_or(list.head, |node| node.next);
        while let Some(node) = nodes.get_mut(id as usize) {
            node.indexed |= 1 << by as u8;
            index.add(id, by.mask(node.key));
            id = node.next;
        }
    }
}
