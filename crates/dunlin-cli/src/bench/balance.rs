//! The ranks' side of `dunlin bench balance`. Tasks sleep, so a few cores can stand for many ranks.

use std::ffi::c_int;
use std::hint::black_box;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::options::Work;
use super::report::{Event, Job, Outcome, Rate};
use crate::library::{BYTE, IGNORE, Mpi, Place, SUM, WORLD, place};

/// At `--time 1`. Less time means fewer tasks, since a much shorter sleep is not exact.
const TASKS_A_RANK: f64 = 300.0;
/// A task's mean seconds.
const TASK: f64 = 0.002;
/// A slow rank's speed.
const SLOW: f64 = 0.25;
/// How long a rate is measured for.
const RATE_SECONDS: f64 = 0.1;
/// The most tasks of one map, whose root holds them all.
const MOST_TASKS: usize = 1 << 21;

struct Scenario {
    test: &'static str,
    title: &'static str,
    /// A task's cost over the mean, by its place from 0 to 1.
    cost: fn(f64) -> f64,
    /// The part of the run after which rank 0 is slow. That is the worst rank to be so, since it is also the master.
    slow_after: f64,
}

const SCENARIOS: [Scenario; 3] = [
    Scenario { test: "skewed", title: "skewed costs", cost: |place| 3.0 * place * place, slow_after: f64::INFINITY },
    Scenario { test: "slow", title: "one rank 4x slower", cost: |_| 1.0, slow_after: 0.0 },
    Scenario { test: "slowdown", title: "slowdown in mid-run", cost: |_| 1.0, slow_after: 0.5 },
];

#[derive(Clone, Copy)]
enum Method {
    Equal,
    /// It is told the costs, and the speeds at the start.
    Assigned,
    /// With `dunlin.h`'s number for the schedule or the flags.
    Loop(c_int),
    Pool(c_int),
}

const METHODS: [(&str, Method); 8] = [
    ("equal split", Method::Equal),
    ("assigned beforehand", Method::Assigned),
    ("loop, default", Method::Loop(0)),
    ("loop, guided", Method::Loop(1)),
    ("loop, factoring", Method::Loop(2)),
    ("loop, adaptive", Method::Loop(3)),
    ("pool, stealing", Method::Pool(0)),
    ("pool, master", Method::Pool(1)),
];

/// Does something so many times on all ranks together, and returns how many it did on this one.
type Repeat = fn(&Mpi, usize) -> usize;

/// Each one's test, title, greatest count and work.
const RATES: [(&str, &str, usize, Repeat); 6] = [
    ("tasks", "empty tasks, stealing", MOST_TASKS, |mpi, count| count_runs(mpi, Method::Pool(0), count)),
    ("tasks", "empty tasks, master", MOST_TASKS, |mpi, count| count_runs(mpi, Method::Pool(1), count)),
    ("tasks", "empty iterations, default", usize::MAX, |mpi, count| count_runs(mpi, Method::Loop(0), count)),
    ("items", "8-byte items, aggregated", usize::MAX, aggregate),
    ("items", "8-byte items, sent singly", usize::MAX, send_singly),
    ("assign", "tasks assigned to 1,000 ranks", 1_000_000, assign),
];

pub fn tests() -> impl Iterator<Item = &'static str> {
    SCENARIOS.iter().map(|scenario| scenario.test).chain(RATES.chunk_by(|a, b| a.0 == b.0).map(|rates| rates[0].0))
}

pub fn run(mpi: &Mpi, work: &Work) -> Result<()> {
    let scenarios = SCENARIOS.iter().filter(|scenario| work.has(scenario.test));
    let rates = RATES.iter().filter(|rate| work.has(rate.0));
    let steps = scenarios.clone().count() * METHODS.len() + rates.clone().count();
    Event::Start { steps, job: Job::survey(mpi)?.0 }.tell(mpi)?;
    for scenario in scenarios {
        for (name, method) in METHODS {
            let (seconds, ideal_seconds) = scenario.time(mpi, method, (TASKS_A_RANK * work.time) as usize)?;
            let (scenario, method) = (scenario.title.into(), name.into());
            Event::Outcome(Outcome { scenario, method, seconds, ideal_seconds }).tell(mpi)?;
        }
    }
    for &(_, what, most, repeat) in rates {
        let mut count = 64 * mpi.size as usize;
        let per_second = loop {
            let mut done = 0;
            let seconds = mpi.time(|| done = repeat(mpi, count));
            let done = mpi.combine(SUM, done as f64);
            ensure!(done == count as f64, "{what}: {done} were done, not {count}");
            if seconds > RATE_SECONDS * work.time || count >= most {
                break done / seconds;
            }
            count = most.min(4 * count);
        };
        Event::Rate(Rate { what: what.into(), per_second }).tell(mpi)?;
    }
    Ok(())
}

impl Scenario {
    /// The seconds that a run took, and the fewest that it could.
    fn time(&self, mpi: &Mpi, method: Method, tasks_a_rank: usize) -> Result<(f64, f64)> {
        let (ranks, tasks) = (f64::from(mpi.size), tasks_a_rank * mpi.size as usize);
        let costs: Vec<_> = (0..tasks).map(|task| TASK * (self.cost)((task as f64 + 0.5) / tasks as f64)).collect();
        let even = costs.iter().sum::<f64>() / ranks;
        let onset = even * self.slow_after;
        let ideal = even.min(onset) + (even - onset).max(0.0) * ranks / (ranks - 1.0 + SLOW);
        let speed = |rank: c_int, seconds: f64| if rank == 0 && seconds >= onset { SLOW } else { 1.0 };

        let mut owners: Vec<_> = (0..tasks).map(|task| (task / tasks_a_rank) as c_int).collect();
        if let Method::Assigned = method {
            let speeds: Vec<_> = (0..mpi.size).map(|rank| speed(rank, 0.0)).collect();
            // SAFETY: the arrays have the lengths given.
            unsafe { (mpi.assign)(tasks as c_int, costs.as_ptr(), mpi.size, speeds.as_ptr(), owners.as_mut_ptr()) };
        }
        let (mut done, mut overslept) = (0, 0.0);
        let seconds = mpi.time(|| {
            let start = Instant::now();
            share(mpi, method, tasks, &owners, |task| {
                // The system wakes a sleeper late, so the next task is shorter by as much.
                let (begun, wanted) = (Instant::now(), costs[task] / speed(mpi.rank, start.elapsed().as_secs_f64()));
                std::thread::sleep(Duration::from_secs_f64((wanted - overslept).max(0.0)));
                overslept += begun.elapsed().as_secs_f64() - wanted;
                done += 1;
            });
        });
        let done = mpi.combine(SUM, f64::from(done));
        ensure!(done == tasks as f64, "{}: {done} tasks ran, not {tasks}", self.title);
        Ok((seconds, ideal))
    }
}

/// Runs each task on some rank. `owners` are for the static methods.
fn share<F: FnMut(usize)>(mpi: &Mpi, method: Method, tasks: usize, owners: &[c_int], mut work: F) {
    extern "C" fn run_task<F: FnMut(usize)>(task: Place, result: Place, _: c_int, work: Place) -> c_int {
        // SAFETY: these are the types that the map below is given.
        unsafe {
            (*work.cast::<F>())(*task.cast());
            *result.cast::<usize>() = *task.cast();
        }
        0
    }
    match method {
        Method::Equal | Method::Assigned => (0..tasks).filter(|&task| owners[task] == mpi.rank).for_each(work),
        // SAFETY: the calls are made as `dunlin.h` says.
        Method::Loop(schedule) => unsafe {
            let (mut handle, mut first, mut end, mut more) = (0, 0, 0, 1);
            (mpi.loop_start)(0, tasks as i64, schedule, WORLD, &mut handle);
            while more != 0 {
                (first as usize..end as usize).for_each(&mut work);
                (mpi.loop_next)(&mut handle, &mut first, &mut end, &mut more);
            }
        },
        Method::Pool(flags) => {
            let mut numbers: Vec<_> = (0..if mpi.rank == 0 { tasks } else { 0 }).collect();
            let (mut results, size) = (vec![0_usize; numbers.len()], size_of::<usize>() as c_int);
            let (work, input, output) = (place(&mut work), place(&mut *numbers), place(&mut *results));
            // SAFETY: the root has a number and a place for each task.
            unsafe { (mpi.map)(run_task::<F>, work, input, tasks as i64, size, output, size, flags, 0, WORLD) };
        }
    }
}

fn count_runs(mpi: &Mpi, method: Method, tasks: usize) -> usize {
    let mut runs = 0;
    share(mpi, method, tasks, &[], |task| {
        black_box(task);
        runs += 1;
    });
    runs
}

/// How far on each of this rank's items goes. They go to all the other ranks in turn.
fn steps(mpi: &Mpi, count: usize) -> impl Iterator<Item = c_int> {
    (1..mpi.size).cycle().take(count / mpi.size as usize)
}

fn ahead(mpi: &Mpi, step: c_int) -> c_int {
    if mpi.rank + step < mpi.size { mpi.rank + step } else { mpi.rank + step - mpi.size }
}

fn aggregate(mpi: &Mpi, count: usize) -> usize {
    extern "C" fn add_up(items: Place, count: c_int, _: c_int, _: c_int, sum: Place) {
        // SAFETY: these are the types that the aggregator below is given.
        unsafe {
            *sum.cast::<u64>() += std::slice::from_raw_parts(items.cast::<u64>(), count as usize).iter().sum::<u64>()
        };
    }
    let (mut handle, mut item, mut sum) = (0, 1_u64, 0_u64);
    // SAFETY: the calls are made as `dunlin.h` says.
    unsafe {
        (mpi.aggregator_create)(add_up, place(&mut sum), 8, WORLD, &mut handle);
        steps(mpi, count).for_each(|step| (mpi.push)(handle, place(&mut item), ahead(mpi, step)));
        (mpi.aggregator_free)(&mut handle);
    }
    sum as usize
}

fn send_singly(mpi: &Mpi, count: usize) -> usize {
    const WINDOW: usize = 64;
    let (mut item, mut sum, mut steps) = (1_u64, 0, steps(mpi, count));
    let (mut items, mut requests) = ([0_u64; WINDOW], [[0; 2]; WINDOW]);
    loop {
        let mut started = 0;
        // SAFETY: each message has eight bytes of its own until it has been waited for.
        unsafe {
            for ((slot, [receive, send]), step) in items.iter_mut().zip(&mut requests).zip(&mut steps) {
                (mpi.irecv)(place(slot), 8, BYTE, ahead(mpi, mpi.size - step), 0, WORLD, receive);
                (mpi.isend)(place(&mut item), 8, BYTE, ahead(mpi, step), 0, WORLD, send);
                started += 1;
            }
            (mpi.waitall)(2 * started as c_int, requests.as_mut_ptr().cast(), IGNORE);
        }
        sum += items[..started].iter().sum::<u64>() as usize;
        if started < WINDOW {
            return sum;
        }
    }
}

fn assign(mpi: &Mpi, count: usize) -> usize {
    if mpi.rank != 0 {
        return 0;
    }
    // Multiples of the golden ratio are spread as evenly as random numbers.
    let spread =
        |count: usize, most: f64| (0..count).map(|it| 1.0 + most * (it as f64 * 0.618_033_988_749).fract()).collect();
    let (costs, speeds, mut owners): (Vec<_>, Vec<_>, _) = (spread(count, 99.0), spread(1000, 3.0), vec![-1; count]);
    // SAFETY: the arrays have the lengths given.
    unsafe { (mpi.assign)(count as c_int, costs.as_ptr(), 1000, speeds.as_ptr(), owners.as_mut_ptr()) };
    owners.iter().filter(|&&owner| owner >= 0).count()
}
