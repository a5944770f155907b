//! Which node each rank is on, in a form whose size does not grow with a regular job.

use serde::{Deserialize, Serialize};

/// `each` ranks on each of `nodes` nodes from `first`, and all that `times` over.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Block {
    first: u32,
    nodes: u32,
    each: u32,
    times: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Layout(Vec<Block>);

impl Layout {
    /// Takes each rank's node.
    pub fn new(nodes: &[u32]) -> Layout {
        let block = |run: &[u32]| Block { first: run[0], nodes: 1, each: run.len() as u32, times: 1 };
        let mut blocks: Vec<Block> = nodes.chunk_by(|a, b| a == b).map(block).collect();
        blocks.dedup_by(|next, last| {
            let continues = next.each == last.each && next.first == last.first + last.nodes;
            last.nodes += u32::from(continues);
            continues
        });
        blocks.dedup_by(|next, last| {
            let repeats = *next == Block { times: 1, ..*last };
            last.times += u32::from(repeats);
            repeats
        });
        Layout(blocks)
    }

    /// Each rank's node.
    pub fn nodes(&self) -> impl Iterator<Item = u32> {
        let passes = self.0.iter().flat_map(|block| std::iter::repeat_n(block, block.times as usize));
        passes.flat_map(|&Block { first, nodes, each, .. }| {
            (first..first + nodes).flat_map(move |node| std::iter::repeat_n(node, each as usize))
        })
    }

    /// The ranks on `node`, ascending.
    pub fn ranks_on(&self, node: u32) -> Vec<u32> {
        (0..).zip(self.nodes()).filter(|&(_, at)| at == node).map(|(rank, _)| rank).collect()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_regular_job_is_one_block() {
        for node_of in [|rank: u32| rank / 64, |rank| rank % 1024, |rank| rank / 4 % 256] {
            assert_eq!(Layout::new(&(0..65_536).map(node_of).collect::<Vec<_>>()).0.len(), 1);
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_layout_is_kept(nodes in prop::collection::vec(0..3u32, 0..40)) {
            prop_assert_eq!(Layout::new(&nodes).nodes().collect::<Vec<_>>(), nodes);
        }
    }
}
