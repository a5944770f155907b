//! A star on each node, and dissemination among the stars' centres.
//!
//! Cost: 2 rounds on a node and log_8 (nodes) between nodes.

use super::{dissemination, tree};
use crate::builder::Builder;
use crate::job::Job;
use crate::model::{Cost, Model};
use crate::shape::{Fan, Links, Radix};

const RADIX: Radix = Radix::EIGHT;

pub fn cost(m: &Model) -> Cost {
    m.within_nodes().star(0.0).fan() * 2.0
        + m.between_nodes().stages(RADIX).map(|stage| stage.all(0.0).exchange()).sum()
}

pub fn build(b: &mut Builder, job: &Job) {
    let links = Links::new(&job.nodes.housemates(job.rank), 0, Fan::STAR);
    tree::around(b, &links, |b| dissemination::run(b, &job.nodes.leaders(job.rank, 0), RADIX));
}
