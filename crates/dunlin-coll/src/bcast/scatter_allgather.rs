//! Van de Geijn's broadcast among the nodes' leaders: scatter the message by halves, then gather it everywhere by
//! recursive doubling. Each leader then publishes it on its node.
//!
//! Cost: 2 log (nodes) rounds, and 2n bytes on a link.

use super::tree;
use crate::allgather::{Gathering, recursive_doubling};
use crate::builder::{Builder, RECEIVE};
use crate::job::Job;
use crate::model::{Cost, Model, in_pipeline};
use crate::shape::{Fan, Links, Radix, Tree, share};

pub fn cost(m: &Model) -> Cost {
    let level = m.between_nodes();
    let network = level.stages(Radix::TWO).map(|stage| {
        let bytes = m.bytes as f64 * stage.part / level.size as f64;
        stage.hubs(bytes).fan() + stage.all(bytes).exchange()
    });
    network.sum::<Cost>()
        + in_pipeline(m, m.bytes, m.pipeline_piece(m.bytes), |bytes| m.within_nodes().star(bytes).publish())
}

pub fn build(b: &mut Builder, job: &Job) {
    let (nodes, bytes) = (job.nodes, job.model.bytes);
    let leaders = nodes.leaders(job.rank, job.root);
    let (leader, root) = (leaders.rank(leaders.me), nodes.node_of(job.root));
    if leader == job.rank {
        let offset = |index| share(&(0..bytes), 1, index, leaders.size).start;
        let mut gathering = Gathering::in_place(b, RECEIVE);
        let mut tree = Tree::over(0..leaders.size);
        while tree.len() > 1 {
            let (halves, holder) = (tree.halves(), tree.holder(root));
            let given = halves[1 - Tree::find(&halves, holder)];
            let span = offset(given.start)..offset(given.end);
            if leaders.me == holder {
                gathering.send([leaders.rank(given.start)], span);
            } else if leaders.me == given.start {
                gathering.receive(leaders.rank(holder), span);
            }
            gathering.wait();
            tree = halves[Tree::find(&halves, leaders.me)];
        }
        recursive_doubling::run(&mut gathering, &leaders, Tree::over(0..leaders.size), Radix::TWO, &offset);
    }
    tree::stream(b, job, &Links::new(&nodes.housemates(job.rank), nodes.housemates(leader).me, Fan::STAR), bytes);
}
