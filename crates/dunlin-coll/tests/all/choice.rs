//! The model's choices, and the size of the schedules.

use dunlin_coll::Collective::{self, *};
use dunlin_coll::sim::{Case, time};
use dunlin_coll::{MAX_PUBLISH, Step, Tuning};

/// Ranks, ranks on a node, ranks on a core.
const TEAMS: [(usize, usize, u32); 16] = [
    (2, 2, 1),
    (3, 3, 1),
    (8, 8, 1),
    (13, 13, 1),
    (64, 64, 1),
    (2, 1, 1),
    (8, 1, 1),
    (21, 1, 1),
    (16, 8, 1),
    (24, 4, 1),
    (30, 8, 1),
    (64, 8, 1),
    (8, 8, 4),
    (13, 13, 7),
    (32, 32, 16),
    (8, 1, 4),
];

#[test]
fn the_choice_is_within_a_tenth_of_the_best() {
    let mut misses = Vec::new();
    for collective in
        [Barrier, Bcast, Gather, Scatter, Allgather, Alltoall, Reduce, Allreduce, ReduceScatterBlock, Scan, Exscan]
    {
        let sizes: &[usize] = match collective {
            Barrier => &[0],
            Bcast | Reduce | Allreduce | Scan | Exscan => &[8, 1 << 10, 16 << 10, 256 << 10, 4 << 20],
            _ => &[8, 256, 4 << 10, 64 << 10],
        };
        for (ranks, per_node, ranks_per_core) in TEAMS {
            // The simulator is too coarse for long messages between crowded nodes, which it moves in lockstep.
            let longest = if ranks_per_core > 1 && per_node < ranks { 64 << 10 } else { usize::MAX };
            for &bytes in sizes.iter().filter(|&&bytes| bytes <= longest) {
                let case = Case { ranks_per_core, ..Case::new(collective, ranks, per_node, bytes) };
                let estimates = case.estimates(0, &Tuning::default());
                let times: Vec<_> = Tuning::default()
                    .each_forced(collective)
                    .map(|(_, tuning)| time(&case, &tuning).unwrap().nanoseconds)
                    .collect();
                let chosen = estimates.iter().position(|estimate| estimate.chosen).unwrap();
                let best = (0..times.len()).min_by(|&a, &b| times[a].total_cmp(&times[b])).unwrap();
                if times[chosen] > 1.1 * times[best] {
                    let [chosen, best] = [chosen, best].map(|i| {
                        format!(
                            "{} takes {:.0} (model {:.0})",
                            estimates[i].algorithm, times[i], estimates[i].nanoseconds
                        )
                    });
                    misses.push(format!(
                        "{collective:?} {ranks}/{per_node}/{ranks_per_core} {bytes} B: {chosen}, {best}"
                    ));
                }
            }
        }
    }
    assert!(misses.is_empty(), "{}", misses.join("\n"));
}

#[test]
fn scratch_and_steps_do_not_grow_with_the_message() {
    for collective in Collective::ALL {
        for (name, tuning) in Tuning::default().each_forced(collective) {
            for (in_place, rank) in [(false, 0), (true, 0), (false, 40), (true, 63)] {
                let case = Case { in_place, ..Case::new(collective, 64, 8, (1 << 32) + 8) };
                let schedule = case.schedule(rank, &tuning);
                let steps: usize = schedule.phases.iter().map(|phase| phase.steps.len()).sum();
                assert!(
                    schedule.scratch <= 2 * tuning.figures.scratch_bytes,
                    "{collective:?} {name}: {} bytes",
                    schedule.scratch
                );
                assert!(steps < 50_000, "{collective:?} {name}: {steps} steps");
            }
        }
    }
}

#[test]
fn readers_on_a_node_can_share_what_the_choice_publishes() {
    for collective in [Bcast, Allgather, Allreduce, Scan] {
        for (ranks, ranks_per_core) in [(3, 1), (8, 1), (8, 4), (64, 1)] {
            let schedule = Case { ranks_per_core, ..Case::new(collective, ranks, ranks, 16 << 20) }
                .schedule(0, &Tuning::default());
            let mut steps = schedule.phases.iter().flat_map(|phase| &phase.steps);
            assert!(!steps.any(|step| matches!(step, Step::Publish { bytes, .. } if *bytes > MAX_PUBLISH)));
        }
    }
}

#[test]
fn two_ranks_need_one_exchange() {
    for (collective, steps) in [(Barrier, 2), (Allreduce, 2), (Allgather, 3), (Alltoall, 3), (ReduceScatterBlock, 2)] {
        let schedule = Case::new(collective, 2, 2, 8).schedule(1, &Tuning::default());
        assert_eq!(
            schedule.phases.iter().map(|phase| phase.steps.len()).collect::<Vec<_>>(),
            [steps],
            "{collective:?}"
        );
        assert_eq!(schedule.scratch, 0);
    }
}

#[test]
fn forcing_ignores_case_and_lists_the_names() {
    let mut tuning = Tuning::default();
    tuning.force(Allgather, "RING").unwrap();
    let estimates = Case::new(Allgather, 8, 8, 8).estimates(0, &tuning);
    assert_eq!(estimates.iter().find(|estimate| estimate.chosen).unwrap().algorithm, "ring");
    let error = tuning.force(Alltoallv, "fastest").unwrap_err();
    assert_eq!(error.to_string(), "\"fastest\" is not an algorithm of alltoallv, which has direct, pairwise");
}
