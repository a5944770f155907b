//! Static balancing, against brute force and the textbook rule.

use crate::assert_fails;
use dunlin::ErrorKind;
use dunlin::balance::{Split, assign, cyclic, group_sizes, reassign};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 128, ..Config::default() }
}

/// Numbers from 0 to 1, the same in every run.
fn draws(mut state: u64) -> impl FnMut() -> f64 {
    move || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 11) as f64 / (1_u64 << 53) as f64
    }
}

fn loads(costs: &[f64], ranks: usize, owners: &[usize]) -> Vec<f64> {
    let mut loads = vec![0.0; ranks];
    costs.iter().zip(owners).for_each(|(cost, &rank)| loads[rank] += cost);
    loads
}

fn finish(costs: &[f64], speeds: &[f64], owners: &[usize]) -> f64 {
    // An idle rank of no speed gives NaN, which `max` passes over.
    loads(costs, speeds.len(), owners).iter().zip(speeds).map(|(load, speed)| load / speed).fold(0.0, f64::max)
}

/// Tries every assignment that could beat `best`.
fn optimum(costs: &[f64], speeds: &[f64], loads: &mut [f64], best: f64) -> f64 {
    let Some((cost, rest)) = costs.split_first() else {
        return loads.iter().zip(speeds).map(|(load, speed)| load / speed).fold(0.0, f64::max);
    };
    (0..speeds.len()).fold(best, |best, rank| {
        let before = loads[rank];
        if (before + cost) / speeds[rank] >= best {
            return best;
        }
        loads[rank] += cost;
        let best = best.min(optimum(rest, speeds, loads, best));
        loads[rank] = before;
        best
    })
}

/// Starts with all on rank 0, and moves or swaps whenever that brings both ranks closer to their shares.
fn textbook(costs: &[f64], speeds: &[f64]) -> Vec<usize> {
    let share = costs.iter().sum::<f64>() / speeds.iter().sum::<f64>();
    let mut owners = vec![0; costs.len()];
    loop {
        let loads = loads(costs, speeds.len(), &owners);
        let closer = |rank: usize, change: f64| {
            let off = loads[rank] - share * speeds[rank];
            (off + change).abs() < off.abs() - 1e-12
        };
        let helps = |from: usize, to: usize, cost: f64| from != to && closer(from, -cost) && closer(to, cost);
        let pairs = |others: usize| (0..costs.len()).flat_map(move |task| (0..others).map(move |other| (task, other)));
        if let Some((task, to)) = pairs(speeds.len()).find(|&(task, to)| helps(owners[task], to, costs[task])) {
            owners[task] = to;
        } else if let Some((a, b)) = pairs(costs.len()).find(|&(a, b)| helps(owners[a], owners[b], costs[a] - costs[b]))
        {
            owners.swap(a, b);
        } else {
            return owners;
        }
    }
}

/// Costs of three kinds, and speeds from 1 to 4.
fn instance(seed: u64, tasks: usize, ranks: usize) -> (Vec<f64>, Vec<f64>) {
    let mut draw = draws(seed);
    let shape = [|x: f64| 1.0 + 99.0 * x, |x: f64| -(1.0 - x).ln(), |x: f64| 1.0 + x][seed as usize % 3];
    let mut costs: Vec<_> = (0..tasks).map(|_| shape(draw())).collect();
    costs.sort_by(|a, b| b.total_cmp(a));
    (costs, (0..ranks).map(|_| 1.0 + 3.0 * draw()).collect())
}

/// The mean distances of `assign` and of the textbook rule above a yardstick, which is told the first's finish.
fn distances(tasks: usize, ranks: usize, seeds: u64, yardstick: impl Fn(&[f64], &[f64], f64) -> f64) -> [f64; 2] {
    let means = (0..seeds).fold([0.0; 2], |sums, seed| {
        let (costs, speeds) = instance(seed, tasks, ranks);
        let ends = [assign(&costs, &speeds).unwrap(), textbook(&costs, &speeds)].map(|it| finish(&costs, &speeds, &it));
        let best = yardstick(&costs, &speeds, ends[0]);
        [0, 1].map(|rule| sums[rule] + (ends[rule] / best - 1.0) / seeds as f64)
    });
    println!("{tasks} tasks, {ranks} ranks: assign {:.3}%, textbook {:.1}%", 100.0 * means[0], 100.0 * means[1]);
    means
}

#[test]
fn small_assignments_are_within_one_percent_of_brute_force() {
    for (tasks, ranks, seeds) in [(10, 2, 60), (15, 3, 9), (8, 4, 30)] {
        let exact = |costs: &[f64], speeds: &[f64], known| optimum(costs, speeds, &mut vec![0.0; ranks], known);
        let [ours, theirs] = distances(tasks, ranks, seeds, exact);
        assert!(ours < 0.01 && ours < theirs);
    }
}

#[test]
fn larger_assignments_are_within_one_percent_of_the_even_share() {
    for (tasks, ranks, seeds) in [(40, 8, 12), (80, 16, 6), (320, 64, 3)] {
        let even = |costs: &[f64], speeds: &[f64], _| costs.iter().sum::<f64>() / speeds.iter().sum::<f64>();
        let [ours, theirs] = distances(tasks, ranks, seeds, even);
        assert!(ours < 0.01 && ours < theirs);
    }
}

#[test]
fn the_cases_where_the_textbook_rule_sticks_are_solved() {
    for (costs, speeds, stuck, best) in
        [(&[1.0; 12][..], &[1.0; 8][..], 5.0, 2.0), (&[100.0, 1.0, 1.0], &[1.0, 10.0, 10.0, 10.0], 100.0, 10.0)]
    {
        assert_eq!(finish(costs, speeds, &textbook(costs, speeds)), stuck);
        assert_eq!(finish(costs, speeds, &assign(costs, speeds).unwrap()), best);
    }
}

#[test]
fn many_tasks_are_spread_evenly() {
    let (costs, speeds) = instance(1, 50_000, 500);
    let even = costs.iter().sum::<f64>() / speeds.iter().sum::<f64>();
    assert!(finish(&costs, &speeds, &assign(&costs, &speeds).unwrap()) < even * 1.001);
}

#[test]
fn extreme_numbers_are_balanced() {
    for cost in [f64::MAX, 5e-324, 0.0, -0.0] {
        for speed in [f64::MAX, 5e-324] {
            let speeds = [speed, 0.0, speed];
            assert_eq!(loads(&[1.0; 4], 3, &assign(&[cost; 4], &speeds).unwrap()), [2.0, 0.0, 2.0]);
            assert_eq!(Split::by_weight(&[cost; 4], &speeds).unwrap().counts(), [2, 0, 2]);
        }
    }
    assert!(assign(&[], &[1.0]).unwrap().is_empty());
    assert_eq!(Split::by_speed(usize::MAX, &[1.0, 2.0]).unwrap().range(1).end, usize::MAX);
    assert_eq!(cyclic(5, usize::MAX, 3, 0).unwrap().count(), 5);
}

#[test]
fn bad_numbers_are_named() {
    let arg = ErrorKind::Arg;
    assert_fails(assign(&[1.0, -2.0], &[1.0]), arg, "assign: cost[1] is -2.0, but must be finite and not negative");
    assert_fails(assign(&[f64::NAN], &[1.0]), arg, "assign: cost[0] is NaN, but must be finite and not negative");
    assert_fails(assign(&[1.0], &[f64::INFINITY]), arg, "assign: speed[0] is inf, but must be finite and not negative");
    assert_fails(assign(&[1.0], &[0.0, 0.0]), arg, "assign: none of the 2 ranks has a speed above 0");
    assert_fails(assign(&[1.0], &[]), arg, "assign: there are no ranks");
    assert_fails(Split::block(1, 0), arg, "Split::block: there are no ranks");
    assert_fails(group_sizes(&[1.0; 3], 2), arg, "group_sizes: there are 3 tasks, but 2 ranks need from 1 to 2");
    assert_fails(
        reassign(&[1.0], &[1.0], &[1], 0.0),
        ErrorKind::Rank,
        "reassign: owner[0] is 1, but the ranks are 0 to 0",
    );
}

#[test]
fn the_fewest_tasks_move() {
    let moves = |costs: &[f64], owners: &[usize], ranks: usize, tolerance| {
        let after = reassign(costs, &vec![1.0; ranks], owners, tolerance).unwrap();
        (after.iter().zip(owners).filter(|(new, old)| new != old).count(), finish(costs, &vec![1.0; ranks], &after))
    };
    let owners: Vec<_> = [70, 10, 10, 10].into_iter().enumerate().flat_map(|(rank, count)| vec![rank; count]).collect();
    assert_eq!(moves(&[1.0; 100], &owners, 4, 0.0), (45, 25.0));
    assert_eq!(moves(&[1.0; 100], &owners, 4, 0.2), (40, 30.0));
    assert_eq!(moves(&[1.0, 1.0, 1.0, 3.0, 2.0, 2.0], &[0, 0, 0, 0, 0, 1], 2, 0.0), (1, 5.0));
    // Only a swap helps.
    assert_eq!(moves(&[3.0, 3.0, 2.0, 2.0], &[0, 0, 1, 1], 2, 0.0), (2, 5.0));
    assert_eq!(moves(&[1.0; 5], &[0, 0, 0, 1, 1], 2, 0.0), (0, 3.0));
}

fn amounts(len: std::ops::Range<usize>) -> impl Strategy<Value = Vec<f64>> {
    prop::collection::vec((0..20_u8).prop_map(f64::from), len)
}

fn speeds() -> impl Strategy<Value = Vec<f64>> {
    amounts(1..6).prop_filter("one must work", |speeds| speeds.iter().any(|&speed| speed > 0.0))
}

/// The soonest finish of any cut into runs.
fn best_cut(weights: &[f64], speeds: &[f64]) -> f64 {
    let Some((speed, others)) = speeds.split_first() else {
        return if weights.is_empty() { 0.0 } else { f64::INFINITY };
    };
    let finish = |(mine, rest): (&[f64], _)| f64::max(mine.iter().sum::<f64>() / speed, best_cut(rest, others));
    (0..=weights.len()).map(|count| finish(weights.split_at(count))).fold(f64::INFINITY, f64::min)
}

fn owners(split: &Split) -> Vec<usize> {
    split.counts().into_iter().enumerate().flat_map(|(rank, count)| vec![rank; count]).collect()
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn only_working_ranks_get_tasks(costs in amounts(0..30), speeds in speeds()) {
        let owners = assign(&costs, &speeds).unwrap();
        prop_assert_eq!(owners.len(), costs.len());
        prop_assert!(owners.iter().all(|&rank| speeds[rank] > 0.0));
    }

    #[test]
    fn reassigning_helps_and_then_rests(costs in amounts(0..30), speeds in speeds(), tolerance in 0.0..0.3) {
        let before: Vec<_> = (0..costs.len()).map(|task| task * task % speeds.len()).collect();
        let after = reassign(&costs, &speeds, &before, tolerance).unwrap();
        prop_assert!(after == before || finish(&costs, &speeds, &after) < finish(&costs, &speeds, &before));
        let (longest, slowest) = (19.0, 1.0);
        let even = costs.iter().sum::<f64>() / speeds.iter().sum::<f64>();
        prop_assert!(finish(&costs, &speeds, &after) <= even * (1.0 + tolerance) + longest / slowest);
        let again = reassign(&costs, &speeds, &after, tolerance).unwrap();
        prop_assert!(finish(&costs, &speeds, &again) <= finish(&costs, &speeds, &after));
    }

    #[test]
    fn weighted_runs_are_optimal(weights in amounts(0..9), speeds in speeds()) {
        let owners = owners(&Split::by_weight(&weights, &speeds).unwrap());
        prop_assert_eq!(owners.len(), weights.len());
        prop_assert_eq!(finish(&weights, &speeds, &owners), best_cut(&weights, &speeds));
    }

    #[test]
    fn proportional_runs_are_optimal(items in 0..12_usize, speeds in speeds()) {
        let (ones, owners) = (vec![1.0; items], owners(&Split::by_speed(items, &speeds).unwrap()));
        prop_assert_eq!(owners.len(), items);
        prop_assert_eq!(finish(&ones, &speeds, &owners), best_cut(&ones, &speeds));
    }

    #[test]
    fn dealing_gives_each_index_to_its_rank(items in 0..50_usize, block in 1..9_usize, ranks in 1..7_usize) {
        for rank in 0..ranks {
            let wanted = (0..items).filter(|index| index / block % ranks == rank);
            prop_assert!(cyclic(items, block, ranks, rank).unwrap().eq(wanted));
        }
    }

    #[test]
    fn no_group_could_spare_a_rank_for_the_slowest(costs in amounts(1..6), spare in 0..20_usize) {
        let sizes = group_sizes(&costs, costs.len() + spare).unwrap();
        prop_assert_eq!(sizes.iter().sum::<usize>(), costs.len() + spare);
        let groups = || costs.iter().zip(&sizes);
        let slowest = groups().map(|(cost, &size)| cost / size as f64).fold(0.0, f64::max);
        prop_assert!(groups().all(|(cost, &size)| size == 1 || cost / (size - 1) as f64 >= slowest));
    }
}
