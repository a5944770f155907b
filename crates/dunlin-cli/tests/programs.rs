//! Runs the programs in `tests/c` and the examples through the real launcher.

mod support;

use std::path::{Path, PathBuf};
use std::process::Command;
use support::{Abi, compile, mpiexec, outcome, succeed};

const BOTH: &[Abi] = &[Abi::Mpich, Abi::Standard];

fn source(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// `words` are a file in `tests/c`, then any `NAME=value` settings, and the cases to run if not all.
fn job(words: &str, abi: Abi, ranks: u32) -> Command {
    let mut words = words.split_whitespace();
    let program = compile(&source("tests/c").join(words.next().unwrap()), abi);
    let mut job = mpiexec();
    job.args(["-n", &ranks.to_string()]).arg(program);
    for word in words {
        match word.split_once('=') {
            Some((name, value)) => job.env(name, value),
            None => job.arg(word),
        };
    }
    job
}

/// Tries each rank count on one ABI, taking them in turn, and each ABI at least once.
fn passes(words: &str, abis: &[Abi], counts: &[u32]) {
    for (&abi, &ranks) in abis.iter().cycle().zip(counts.iter().cycle()).take(counts.len().max(abis.len())) {
        let printed = succeed(&mut job(words, abi, ranks));
        assert!(printed.ends_with("all passed\n"), "{words} on {ranks} ranks, {abi:?} ABI:\n{printed}");
    }
}

macro_rules! programs {
    ($($test:ident: $words:literal, $abis:expr, $counts:expr;)*) => {
        $(#[test]
        fn $test() {
            passes($words, $abis, &$counts);
        })*
    };
}

programs! {
    environment: "environment.c", BOTH, [1, 2, 5];
    modes: "modes.c", BOTH, [1, 2, 3];
    modes_without_cross_memory: "modes.c DUNLIN_CROSS_MEMORY=off", BOTH, [2];
    modes_on_a_small_budget: "modes.c DUNLIN_EAGER_BUDGET=64K", BOTH, [2];
    buffered: "buffered.c", BOTH, [1, 2, 3];
    matching: "matching.c", BOTH, [1, 2, 3, 19];
    matching_without_cross_memory: "matching.c DUNLIN_CROSS_MEMORY=off", BOTH, [2, 5];
    matching_on_a_small_budget: "matching.c DUNLIN_EAGER_BUDGET=64K", BOTH, [2, 5];
    traffic: "traffic.c", BOTH, [1, 2, 3, 8, 23];
    traffic_without_cross_memory: "traffic.c DUNLIN_CROSS_MEMORY=off", BOTH, [2, 7];
    traffic_on_a_small_budget: "traffic.c DUNLIN_EAGER_BUDGET=64K", BOTH, [2, 18];
    requests: "requests.c", BOTH, [1, 2, 3];
    one_sided: "one_sided.c", BOTH, [1, 3];
    one_sided_without_cross_memory: "one_sided.c DUNLIN_CROSS_MEMORY=off", &[Abi::Mpich], [2];
    one_sided_over_tcp: "one_sided.c DUNLIN_TRANSPORT=tcp", BOTH, [2, 3];
    windows: "windows.c", BOTH, [1, 2, 5];
    windows_over_tcp: "windows.c DUNLIN_TRANSPORT=tcp", BOTH, [2, 3];
    huge: "huge.c", BOTH, [2];
    corners: "corners.c", BOTH, [4];
    progress: "progress.c", BOTH, [2, 5];
    threads: "threads.c", BOTH, [1, 2, 3];
    sessions: "sessions.c", BOTH, [1, 2, 5];
    partitioned: "partitioned.c", BOTH, [1, 3];
    tools: "tools.c", BOTH, [1, 2];
    errors: "errors.c", BOTH, [1, 2];
    exceptions: "exceptions.cpp", &[Abi::Mpich], [1, 2];

    memory_of_unexpected_words: "memory.c unexpected_words", BOTH, [2];
    memory_of_unexpected_lines: "memory.c unexpected_lines", BOTH, [2];
    memory_of_communicators: "memory.c communicators", BOTH, [1, 2];
    memory_of_regular_types: "memory.c regular_types", BOTH, [1];
    memory_of_reductions: "memory.c reduction_scratch", BOTH, [2, 17];
    memory_of_a_rank: "memory.c footprint", BOTH, [32];
    all_pairs: "memory.c all_pairs", BOTH, [256];

    datatypes: "datatypes.c", BOTH, [1, 2, 3];
    mpi1: "mpi1.c", &[Abi::Mpich], [1, 2];
    communicators: "communicators.c", BOTH, [1, 2, 3, 8, 19];
    topologies: "topologies.c", BOTH, [1, 2, 6, 7, 18];
    attributes: "attributes.c", BOTH, [1, 3];

    collectives: "collectives.c", BOTH, [1, 2, 3, 8, 17];
    collectives_on_a_small_budget: "collectives.c DUNLIN_EAGER_BUDGET=64K DUNLIN_CROSS_MEMORY=off", BOTH, [2, 5];
    reductions: "reductions.c", BOTH, [1, 2, 3, 8, 17];
    operations: "operations.c", BOTH, [2, 5];

    allgather_ring: "collectives.c allgathers DUNLIN_ALLGATHER=ring", BOTH, [2, 7];
    allgather_bruck: "collectives.c allgathers DUNLIN_ALLGATHER=bruck", BOTH, [4, 7];
    allgather_recursive_doubling: "collectives.c allgathers DUNLIN_ALLGATHER=recursive_doubling", BOTH, [7, 8];
    allgather_neighbor_exchange: "collectives.c allgathers DUNLIN_ALLGATHER=neighbor_exchange", BOTH, [6, 7];
    allgather_sparbit: "collectives.c allgathers DUNLIN_ALLGATHER=sparbit", BOTH, [4, 7];
    allgather_hybrid: "collectives.c allgathers DUNLIN_ALLGATHER=hybrid", BOTH, [3, 16, 19];
}

/// Runs a job that must fail, and say each of `phrases`.
fn fails(words: &str, ranks: u32, phrases: &[&str]) {
    for &abi in BOTH {
        let ended = outcome(&mut job(words, abi, ranks));
        assert_ne!(ended.code, Some(0), "{ended:?}");
        for phrase in phrases {
            assert!(ended.stderr.contains(phrase), "{phrase:?} is not in {ended:?}");
        }
    }
}

#[test]
fn an_unknown_algorithm_is_refused_with_the_known_ones() {
    let names = ["zigzag", "ring", "bruck", "recursive_doubling", "neighbor_exchange", "sparbit", "hybrid"];
    fails("collectives.c allgathers DUNLIN_ALLGATHER=zigzag", 2, &names);
}

/// The simulator proves the algorithms on many rank counts. This shows that the engine can run their steps.
#[test]
fn every_algorithm_runs() {
    for (collective, cases) in [
        ("BARRIER", "collectives.c barriers"),
        ("BCAST", "collectives.c broadcasts"),
        ("GATHER", "collectives.c gathers"),
        ("SCATTER", "collectives.c scatters"),
        ("ALLGATHERV", "collectives.c allgathers"),
        ("ALLTOALL", "collectives.c alltoalls"),
        ("ALLTOALLV", "collectives.c alltoalls"),
        ("REDUCE", "reductions.c reduces"),
        ("ALLREDUCE", "reductions.c allreduces"),
        ("REDUCE_SCATTER", "reductions.c reduce_scatters"),
        ("SCAN", "reductions.c scans"),
        ("EXSCAN", "reductions.c scans"),
    ] {
        let refusal = outcome(&mut job(&format!("{cases} DUNLIN_{collective}=none"), Abi::Mpich, 1)).stderr;
        let known = refusal.lines().find_map(|line| line.split_once("which has ")).expect(&refusal).1;
        for algorithm in known.split(", ") {
            passes(&format!("{cases} DUNLIN_{collective}={algorithm}"), &[Abi::Mpich], &[6]);
        }
    }
}

#[test]
fn an_error_ends_the_job_with_a_sentence() {
    fails("fatal.c", 4, &["rank 3: MPI_Send: destination 8 is not in MPI_COMM_WORLD, which has ranks 0 to 3"]);
}

#[test]
fn a_program_without_a_launcher_is_a_job_of_one() {
    for &abi in BOTH {
        let mut alone = Command::new(compile(&source("tests/c/communicators.c"), abi));
        assert!(succeed(alone.env_remove("LD_LIBRARY_PATH")).ends_with("all passed\n"));
    }
}

fn example(name: &str, abi: Abi) -> PathBuf {
    compile(&source("../../examples/c").join(name), abi)
}

#[test]
fn examples_print_their_answers() {
    for (name, counts, answer) in [
        ("pi.c", ["1", "4"], "pi is about 3.1415926536\n"),
        ("ring.c", ["5", "5"], "the token came back as 10\n"),
        ("transpose.c", ["1", "3"], "11 21 31\n12 22 32\n13 23 33\n14 24 34\n"),
        ("jacobi.c", ["6", "5"], "the mean heat is 25.000\n"),
        ("uneven.c", ["1", "3"], "18 sweeps\n"),
        ("dot.c", ["1", "7"], "the dot product is 167167000\n"),
    ] {
        for (&abi, ranks) in BOTH.iter().zip(counts) {
            assert_eq!(succeed(mpiexec().args(["-n", ranks]).arg(example(name, abi))), answer, "{name} on {ranks}");
        }
    }
}

#[test]
fn a_master_and_its_workers_count_primes() {
    for &abi in BOTH {
        let mut job = mpiexec();
        job.args(["-n", "1"]).arg(example("master.c", abi)).args([":", "-n", "3"]).arg(example("worker.c", abi));
        assert_eq!(succeed(&mut job), "there are 78498 primes below 1000000\n");
    }
}

#[test]
fn check_wants_one_order_for_all_collectives() {
    let unchecked = job("collectives.c nonblocking_calls_keep_an_order_of_their_own", Abi::Mpich, 2);
    let result = outcome(mpiexec().arg("--check").args(unchecked.get_args()));
    assert!(result.code != Some(0) && result.stderr.contains("the ranks disagree on the kind"), "{result:?}");
}
