//! Neighbor Exchange joined to Recursive Doubling, reconstructed from the abstract of Li, Bi, Du and Jiao's paper.
//!
//! The ranks form an even number q of groups, each about a node. A lane is the ranks at one position in every group.
//! *Near first* (q divides p) doubles within each group, then runs Neighbor Exchange along each lane with whole
//! groups. *Far first* runs Neighbor Exchange along each lane with single blocks, then Sparbit within each group; a
//! group's extra rank first gives its block to the one before it. The model picks between the two.
//!
//! Cost: q / 2 + log (p / q) rounds. Near first sends one message a round; far first puts a block on a link just once.

use super::{Gathering, neighbor_exchange, recursive_doubling, sparbit};
use crate::builder::Builder;
use crate::job::Job;
use crate::model::{Cost, Model};
use crate::shape::{Members, Radix, Tree};

/// The size of a group where placement suggests none.
const GROUP: usize = 4;

fn group_count(m: &Model) -> usize {
    let run = m.nodes.runs.largest;
    let size = if run == 1 || run == m.ranks { GROUP } else { run };
    (2 * m.ranks.div_ceil(2 * size)).min(m.ranks & !1)
}

/// The cheaper order's cost, and whether it is near first.
fn order(m: &Model) -> (Cost, bool) {
    let (groups, bytes) = (group_count(m), m.bytes as f64);
    let (size, even) = (m.ranks.div_ceil(groups), m.ranks.is_multiple_of(groups));
    let in_a_run = m.nodes.count() == 1 || even && m.nodes.runs.smallest.is_multiple_of(size);
    let within = |distance, messages: f64, bytes| match in_a_run {
        true => m.within_runs().hop(messages as usize, bytes).exchange(),
        false => m.shift(distance, messages, bytes).exchange(),
    };
    let lanes = |messages, bytes| neighbor_exchange::rounds_cost(m, groups, size, messages, bytes);
    let pair_up = |bytes| m.shift(size, 1.0, bytes).exchange();

    let spread = sparbit::rounds(size).map(|(distance, cells)| within(distance, (cells.len() * groups) as f64, bytes));
    let far_first = within(1, f64::from(u8::from(!even)), bytes) + pair_up(bytes) + lanes(2.0, bytes) + spread.sum();
    let doubling =
        sparbit::rounds(size).map(|(distance, cells)| within(size / 2 / distance, 1.0, cells.len() as f64 * bytes));
    let group_bytes = bytes * size as f64;
    let near_first = doubling.sum::<Cost>() + pair_up(group_bytes) + lanes(1.0, 2.0 * group_bytes);
    if even && near_first.time < far_first.time { (near_first, true) } else { (far_first, false) }
}

pub fn cost(m: &Model) -> Cost {
    order(m).0
}

pub fn build(b: &mut Builder, job: &Job) {
    let (blocks, groups) = (job.received(), group_count(&job.model));
    let first = |group: usize| group * job.size / groups;
    let group = ((job.rank + 1) * groups - 1) / job.size;
    let (ranks, lanes) = (first(group)..first(group + 1), job.size / groups);
    let position = job.rank - ranks.start;
    let lane = Members { size: groups, me: group, rank: |group| first(group) + position };
    let mut gathering = Gathering::new(b, job, &blocks);

    if order(&job.model).1 {
        recursive_doubling::run(&mut gathering, &job.everyone(), Tree::over(ranks), Radix::TWO, &|block| {
            blocks.offset(block)
        });
        return neighbor_exchange::run(&mut gathering, &lane, &|group| blocks.span(first(group)..first(group + 1)));
    }
    let cell = |group: usize, position: usize| {
        let start = first(group) + position;
        blocks.span(start..if position + 1 == lanes { first(group + 1) } else { start + 1 })
    };
    if position == lanes {
        gathering.send([job.rank - 1], blocks.block(job.rank));
        gathering.wait();
    } else {
        if position + 1 == lanes && ranks.len() > lanes {
            gathering.receive(job.rank + 1, blocks.block(job.rank + 1));
            gathering.wait();
        }
        neighbor_exchange::run(&mut gathering, &lane, &|group| cell(group, position));
    }
    let members = Members { size: ranks.len(), me: position, rank: |index| ranks.start + index };
    sparbit::run(&mut gathering, &members, |position| {
        (0..if position < lanes { groups } else { 0 }).map(move |group| cell(group, position))
    });
}
