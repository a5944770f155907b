//! Chooses an algorithm and has it write this rank's schedule.

use crate::builder::{Builder, RECEIVE, SEND};
use crate::job::Job;
use crate::model::{Cost, Model};
use crate::shape::Nodes;
use crate::{Blocks, Call, Collective, Schedule, Team, Tuning};
use crate::{allgather, allreduce, alltoall, barrier, bcast, gather, inter, neighbor, reduce, reduce_scatter, scan};

pub(crate) struct Algorithm {
    pub name: &'static str,
    pub cost: fn(&Model) -> Cost,
    pub build: fn(&mut Builder, &Job),
}

/// The table entry for a module whose `cost` and `build` take a radix.
macro_rules! with_radix {
    ($name:literal, $module:ident, $radix:ident) => {
        Algorithm {
            name: $name,
            cost: |m| $module::cost(m, Radix::$radix),
            build: |b, job| $module::build(b, job, Radix::$radix),
        }
    };
}
pub(crate) use with_radix;

/// A later algorithm has to cost less than this part of an earlier one, since the tables list the simplest first.
const MARGIN: f64 = 0.98;

pub(crate) fn algorithms(collective: Collective) -> &'static [Algorithm] {
    use Collective::*;
    match collective {
        Barrier => barrier::ALGORITHMS,
        Bcast => bcast::ALGORITHMS,
        Gather | Scatter => gather::ALGORITHMS,
        Gatherv | Scatterv => gather::V_ALGORITHMS,
        Allgather | Allgatherv => allgather::ALGORITHMS,
        Alltoall => alltoall::ALGORITHMS,
        Alltoallv => alltoall::V_ALGORITHMS,
        Reduce => reduce::ALGORITHMS,
        Allreduce => allreduce::ALGORITHMS,
        ReduceScatterBlock | ReduceScatter => reduce_scatter::ALGORITHMS,
        Scan | Exscan => scan::ALGORITHMS,
        NeighborAllgather | NeighborAllgatherv | NeighborAlltoall | NeighborAlltoallv => neighbor::ALGORITHMS,
    }
}

fn choose(job: &Job, tuning: &Tuning) -> &'static Algorithm {
    let all = algorithms(job.call.collective);
    if job.size == 1 {
        return &all[0];
    }
    let cheapest = || {
        let times = all.iter().map(|algorithm| (algorithm.cost)(&job.model).time).enumerate();
        times.reduce(|best, next| if next.1 < best.1 * MARGIN { next } else { best }).map_or(0, |(index, _)| index)
    };
    &all[tuning.forced(job.call.collective).unwrap_or_else(cheapest)]
}

/// The schedule of `team.rank` for one call.
pub fn plan(team: &Team, call: &Call, blocks: Blocks, tuning: &Tuning) -> Schedule {
    Nodes::with(team, |nodes| {
        let job = Job::new(team, call, blocks, nodes, &tuning.figures);
        let mut builder = Builder::default();
        if team.remote_size > 0 {
            inter::build(&mut builder, &job);
        } else if team.size == 1 && !call.collective.is_neighborhood() {
            alone(&mut builder, &job);
        } else {
            (choose(&job, tuning).build)(&mut builder, &job);
        }
        builder.finish()
    })
}

fn alone(b: &mut Builder, job: &Job) {
    if !job.call.in_place
        && !matches!(job.call.collective, Collective::Barrier | Collective::Bcast | Collective::Exscan)
    {
        let bytes = job.received().size(0);
        let offered = if job.call.collective == Collective::ReduceScatter { bytes } else { job.sent().size(0) };
        b.copy(SEND, RECEIVE, bytes.min(offered));
    }
}

/// The cost model's view of one algorithm.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    pub algorithm: &'static str,
    pub nanoseconds: f64,
    /// [`plan`] uses this one.
    pub chosen: bool,
}

/// What the model predicts for each algorithm of a call on an intracommunicator.
pub fn estimate(team: &Team, call: &Call, blocks: Blocks, tuning: &Tuning) -> Vec<Estimate> {
    Nodes::with(team, |nodes| {
        let job = Job::new(team, call, blocks, nodes, &tuning.figures);
        let chosen = choose(&job, tuning).name;
        let estimate = |algorithm: &Algorithm| Estimate {
            algorithm: algorithm.name,
            nanoseconds: if team.size == 1 { 0.0 } else { (algorithm.cost)(&job.model).time },
            chosen: algorithm.name == chosen,
        };
        algorithms(call.collective).iter().map(estimate).collect()
    })
}
