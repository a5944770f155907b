//! Sklansky's prefix: when two subtrees join, the last rank of the lower one publishes its total to all of the upper.
//!
//! Cost: log p rounds, in each of which half of the ranks reduce one vector and one sends up to p / 2 messages.

use super::{Prefix, prepend, put_before};
use crate::Collective;
use crate::builder::Builder;
use crate::model::{Cost, Hop, Level};
use crate::shape::{Radix, Tree};
use smallvec::SmallVec;

pub fn cost(level: Level, bytes: f64) -> Cost {
    let (m, message) = (level.model, level.hop(1, bytes).fan());
    let exclusive = m.collective == Collective::Exscan;
    let mut cost = Cost::default();
    for (depth, stage) in level.stages(Radix::TWO).enumerate() {
        let (hop, readers) = (stage.hubs(bytes), stage.part.round());
        let publish = Hop { near: hop.near * readers, far: hop.far * readers, ..hop }.publish();
        // An exclusive scan keeps the total apart from the prefix, in one or two more steps.
        let total = m.local(hop.ranks, if exclusive && depth > 0 { 1.5 } else { 0.0 }, bytes);
        cost.time += publish.time + total.time;
        cost.work += total.work + if depth == 0 || m.crowded() { publish.work } else { message.work };
        // Each round has other senders.
        cost.link = cost.link.max(publish.link);
    }
    cost
}

pub fn run(b: &mut Builder, prefix: &Prefix) {
    let Prefix { group, inclusive, input, output, bytes } = *prefix;
    let joins: SmallVec<_, 8> = Tree::over(0..group.size).joins(group.me).collect();
    // A rank publishes once, in its lowest join from below; until then it is last, and so keeps the subtree's total.
    let (mut total, mut own) = ((group.me + 1 < group.size).then_some(input), inclusive.then_some(input));
    let (earlier, spare) = if inclusive { (output, output) } else { (b.scratch(bytes), b.scratch(bytes)) };
    for [lower, upper] in joins.into_iter().rev() {
        if lower.contains(group.me) {
            if let Some(total) = total.take() {
                b.publish(upper.range().map(|index| group.rank(index)), total, bytes);
            }
            continue;
        }
        b.wait();
        let from = group.rank(lower.end - 1);
        match total {
            Some(partial) if !inclusive => {
                let earlier = if own.is_none() && input != output { output } else { earlier };
                b.receive(from, earlier, bytes);
                b.wait();
                b.reduce(earlier, partial, spare, bytes);
                put_before(b, earlier, own, output, bytes);
            }
            _ => prepend(b, from, own, output, bytes),
        }
        b.wait();
        (total, own) = (total.and(Some(spare)), Some(output));
    }
}
