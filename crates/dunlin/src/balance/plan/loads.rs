//! Tasks on ranks, and the moves and swaps that relieve the rank that finishes last.

use super::{Ordered, usable};
use std::collections::BTreeSet;

/// Pairs of tasks are traded too where a rank has no more tasks than this. With more, single ones are varied enough.
const FEW_TASKS: usize = 16;
/// The most bundles that one search compares, which is about 0.1 s.
const EFFORT: usize = 10_000_000;

#[derive(Clone, Copy)]
pub struct Task {
    pub cost: f64,
    pub index: usize,
}

/// The tasks that cost anything, longest first.
pub fn longest_first(costs: &[f64]) -> Vec<Task> {
    let tasks = costs.iter().enumerate().map(|(index, &cost)| Task { cost, index });
    let mut tasks: Vec<_> = tasks.filter(|task| task.cost > 0.0).collect();
    // Numbers that are not negative have the order of their bits.
    tasks.sort_by_key(|task| !task.cost.to_bits());
    tasks
}

/// No assignment finishes sooner: the k longest tasks have at best the k fastest ranks.
pub fn lower_bound(tasks: &[Task], speeds: &[f64]) -> f64 {
    let mut speeds = speeds.to_vec();
    speeds.sort_by(|a, b| b.total_cmp(a));
    let (mut work, mut speed) = (0.0, 0.0);
    tasks.iter().enumerate().fold(0.0, |bound, (place, task)| {
        (work, speed) = (work + task.cost, speed + speeds.get(place).unwrap_or(&0.0));
        f64::max(bound, work / speed)
    })
}

/// No task, one, or two, by their places in a rank's list, the higher first.
#[derive(Clone, Copy)]
struct Bundle {
    cost: f64,
    places: [Option<usize>; 2],
}

pub struct Loads<'a> {
    pub speeds: &'a [f64],
    /// Each rank's, shortest first.
    pub tasks: Vec<Vec<Task>>,
    pub work: Vec<f64>,
}

impl<'a> Loads<'a> {
    /// `tasks` come longest first, each with its rank.
    pub fn new(speeds: &'a [f64], tasks: impl DoubleEndedIterator<Item = (Task, usize)>) -> Self {
        let mut loads = Self { speeds, tasks: vec![Vec::new(); speeds.len()], work: vec![0.0; speeds.len()] };
        for (task, rank) in tasks.rev() {
            loads.tasks[rank].push(task);
            loads.work[rank] += task.cost;
        }
        loads
    }

    pub fn finish(&self, rank: usize) -> f64 {
        if self.tasks[rank].is_empty() { 0.0 } else { self.work[rank] / self.speeds[rank] }
    }

    pub fn last_finish(&self) -> f64 {
        (0..self.speeds.len()).map(|rank| self.finish(rank)).fold(0.0, f64::max)
    }

    pub fn write(&self, owners: &mut [usize]) {
        for (rank, tasks) in self.tasks.iter().enumerate() {
            tasks.iter().for_each(|task| owners[task.index] = rank);
        }
    }

    pub fn remove(&mut self, rank: usize, place: usize) -> Task {
        let task = self.tasks[rank].remove(place);
        self.work[rank] -= task.cost;
        task
    }

    fn insert(&mut self, rank: usize, task: Task) {
        let place = self.tasks[rank].partition_point(|other| other.cost <= task.cost);
        self.tasks[rank].insert(place, task);
        self.work[rank] += task.cost;
    }

    /// Trades until the last rank finishes by `goal`, or no trade gains the fraction `least_gain`.
    pub fn improve(&mut self, goal: f64, least_gain: f64) {
        let entry = |loads: &Self, rank| (Ordered(loads.finish(rank)), rank);
        let mut ranking: BTreeSet<_> = usable(self.speeds).map(|rank| entry(self, rank)).collect();
        let mut effort = 0;
        while let Some((Ordered(finish), last)) = ranking.pop_last().filter(|entry| entry.0.0 > goal) {
            let offered = self.bundles(last);
            let found = ranking.iter().map_while(|&(_, other)| {
                let wanted = self.bundles(other);
                effort += offered.len() + wanted.len();
                (effort < EFFORT).then(|| (other, self.best_trade((last, &offered), (other, &wanted))))
            });
            let Some((other, (_, given, taken))) = { found }.find(|(_, trade)| trade.0 < finish * (1.0 - least_gain))
            else {
                return;
            };
            ranking.remove(&entry(self, other));
            let given = given.places.map(|place| Some(self.remove(last, place?)));
            let taken = taken.places.map(|place| Some(self.remove(other, place?)));
            given.into_iter().flatten().for_each(|task| self.insert(other, task));
            taken.into_iter().flatten().for_each(|task| self.insert(last, task));
            ranking.extend([entry(self, last), entry(self, other)]);
        }
    }

    /// Cheapest first.
    fn bundles(&self, rank: usize) -> Vec<Bundle> {
        let tasks = &self.tasks[rank];
        let mut bundles = vec![Bundle { cost: 0.0, places: [None; 2] }];
        bundles.extend((0..).zip(tasks).map(|(place, task)| Bundle { cost: task.cost, places: [Some(place), None] }));
        if tasks.len() <= FEW_TASKS {
            let pairs = (0..tasks.len()).flat_map(|high| (0..high).map(move |low| [high, low]));
            bundles
                .extend(pairs.map(|[a, b]| Bundle { cost: tasks[a].cost + tasks[b].cost, places: [Some(a), Some(b)] }));
            bundles.sort_by_key(|bundle| bundle.cost.to_bits());
        }
        bundles
    }

    /// The exchange after which the later of two ranks finishes soonest, and when that is.
    fn best_trade(
        &self,
        (from, offered): (usize, &[Bundle]),
        (to, wanted): (usize, &[Bundle]),
    ) -> (f64, Bundle, Bundle) {
        let (speeds, work) = ([self.speeds[from], self.speeds[to]], [self.work[from], self.work[to]]);
        let ideal = (work[0] * speeds[1] - work[1] * speeds[0]) / (speeds[0] + speeds[1]);
        let (mut best, mut next) = ((f64::INFINITY, offered[0], wanted[0]), 0);
        for &given in offered {
            next += wanted[next..].iter().take_while(|taken| given.cost - taken.cost > ideal).count();
            for &taken in wanted[next.saturating_sub(1)..].iter().take(2) {
                let moved = given.cost - taken.cost;
                let finish = f64::max((work[0] - moved) / speeds[0], (work[1] + moved) / speeds[1]);
                if finish < best.0 {
                    best = (finish, given, taken);
                }
            }
        }
        best
    }
}
