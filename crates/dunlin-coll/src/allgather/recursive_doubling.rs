//! The halves of ever larger subtrees swap all that they have. Where one half has a rank more, a rank of the other
//! serves two.
//!
//! Cost: log p rounds and (p - 1) n bytes. The longest messages go furthest.

use super::Gathering;
use crate::builder::Builder;
use crate::job::Job;
use crate::model::{Cost, Level, Model};
use crate::shape::{Group, Radix, Tree};

/// Where each member starts with `bytes`.
pub fn level_cost(level: Level, radix: Radix, bytes: f64) -> Cost {
    level.stages(radix).map(|stage| stage.all(bytes * stage.part).exchange_published()).sum()
}

pub fn cost(m: &Model) -> Cost {
    let [within, between] = m.tree_levels();
    level_cost(within, Radix::TWO, m.bytes as f64) + level_cost(between, Radix::TWO, (m.bytes * within.size) as f64)
}

pub fn build(b: &mut Builder, job: &Job) {
    let blocks = job.received();
    run(&mut Gathering::new(b, job, &blocks), &job.everyone(), job.nodes.tree(), Radix::TWO, &|block| {
        blocks.offset(block)
    });
}

/// `offset` gives where each member's block begins, and the end.
pub fn run(gathering: &mut Gathering, group: &Group, tree: Tree, radix: Radix, offset: &dyn Fn(usize) -> usize) {
    if tree.len() == 1 {
        return;
    }
    let parts = tree.parts(radix);
    let index = Tree::find(&parts, group.me);
    let own = parts[index];
    run(gathering, group, own, radix, offset);
    gathering
        .send(Tree::audience(&parts, group.me).map(|member| group.rank(member)), offset(own.start)..offset(own.end));
    for part in parts[index + 1..].iter().chain(&parts[..index]).rev() {
        gathering.receive(group.rank(part.speaker_for(own, group.me)), offset(part.start)..offset(part.end));
    }
    gathering.wait();
}
