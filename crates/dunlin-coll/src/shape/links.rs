//! A rank's parent and children in a tree along which the same bytes, or a signal, travel.

use super::{Group, Nodes, Radix, Tree};
use smallvec::SmallVec;

/// The form of such a tree.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Fan {
    /// A k-nomial tree: the fewest rounds, but the root sends in each.
    Nomial(Radix),
    /// Every rank has at most this many children, which suits a pipeline.
    Fixed(usize),
}

impl Fan {
    pub const STAR: Self = Self::Nomial(Radix::FLAT);
}

#[derive(Default)]
pub(crate) struct Links {
    pub parent: Option<usize>,
    /// Those with the furthest to pass it on come first.
    pub children: SmallVec<usize, 8>,
}

impl Links {
    pub fn new(group: &Group, root: usize, fan: Fan) -> Self {
        let mut links = Self::default();
        links.extend(group, root, fan);
        links
    }

    /// A tree among the nodes' leaders, and one below each leader.
    pub fn two_level(nodes: &Nodes, rank: usize, root: usize, network: Fan, node: Fan) -> Self {
        let (leaders, housemates) = (nodes.leaders(rank, root), nodes.housemates(rank));
        let leader = leaders.rank(leaders.me);
        let mut links = Self::default();
        if leader == rank {
            links.extend(&leaders, nodes.node_of(root), network);
        }
        links.extend(&housemates, nodes.housemates(leader).me, node);
        links
    }

    fn extend(&mut self, group: &Group, root: usize, fan: Fan) {
        let me = group.behind(root);
        let rank = |index| group.rank((index + root) % group.size);
        match fan {
            Fan::STAR if me > 0 => self.parent = Some(rank(0)),
            Fan::STAR => self.children.extend(group.readers()),
            Fan::Fixed(width) => {
                self.parent = me.checked_sub(1).map(|index| rank(index / width)).or(self.parent);
                self.children.extend((me * width + 1..group.size).take(width).map(rank));
            }
            Fan::Nomial(radix) => {
                let mut tree = Tree::over(0..group.size);
                while tree.len() > 1 {
                    let parts = tree.parts(radix);
                    let own = parts[Tree::find(&parts, me)];
                    if me == tree.start {
                        self.children.extend(parts[1..].iter().map(|part| rank(part.start)));
                    } else if me == own.start {
                        self.parent = Some(rank(tree.start));
                    }
                    tree = own;
                }
            }
        }
    }
}
