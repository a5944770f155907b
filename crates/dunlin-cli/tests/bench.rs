//! `dunlin bench`, and jobs that use its figures. No test depends on how fast anything is.

mod support;
mod testbed;

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;
use support::{Abi, compile, mpiexec, outcome, succeed, tool};

/// It has no compiler.
fn bench(folder: &Path, words: &str) -> Command {
    let mut command = tool("dunlin");
    command
        .arg("bench")
        .args(words.split(' '))
        .args(["--timeout", "120"])
        .current_dir(folder)
        .env("DUNLIN_CC", "false");
    command
}

fn json(path: impl AsRef<Path>) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

/// The tests that have timings, each with its link.
fn tests(report: &Value) -> Vec<String> {
    let timings = report["timings"].as_array().unwrap();
    assert!(
        timings.iter().all(|timing| timing["microseconds"].as_f64().unwrap() > 0.0 || timing["test"] == "overhead")
    );
    let name = |it: &Value| format!("{} {}", it["test"].as_str().unwrap(), it["link"].as_str().unwrap_or("all"));
    let mut names: Vec<_> = timings.iter().map(name).collect();
    names.dedup();
    names
}

#[test]
fn results_come_as_a_table_json_and_a_plot() {
    let folder = tempfile::tempdir().unwrap();
    let table = succeed(&mut bench(folder.path(), "-n 3 -l --time 0.01 -json=all.json --plot all.svg"));
    let (report, plot) =
        (json(folder.path().join("all.json")), fs::read_to_string(folder.path().join("all.svg")).unwrap());
    assert_eq!([&report["format"], &report["ranks"], &report["nodes"]], [1, 3, 1]);
    assert_eq!(tests(&report)[..5], ["latency node", "bandwidth node", "overhead node", "ring all", "barrier all"]);
    assert_eq!(tests(&report).len(), 14);
    for word in ["3 ranks on 1 node", "shared memory", "reduce_scatter", "8M"] {
        assert!(table.contains(word) && plot.contains(word), "{word} is missing:\n{table}");
    }
}

#[test]
fn balancing_is_shown_beside_the_equal_split() {
    let folder = tempfile::tempdir().unwrap();
    let words = "balance -n 4 --time 0.02 --only slow,tasks,items --json all.json --plot all.svg";
    let (table, report) = (succeed(&mut bench(folder.path(), words)), json(folder.path().join("all.json")));
    assert!(["equal split", "pool, master", "aggregated"].iter().all(|word| table.contains(word)), "{table}");
    let outcomes = report["outcomes"].as_array().unwrap();
    assert_eq!((outcomes.len(), report["rates"].as_array().unwrap().len()), (8, 5));
    // Four ranks' tasks take 48 ms, and the speeds add up to 3.25. No run can beat that.
    for outcome in outcomes {
        assert!((outcome["ideal_seconds"].as_f64().unwrap() - 0.048 / 3.25).abs() < 1e-9);
        assert!(outcome["seconds"].as_f64() > Some(0.014));
    }
}

#[test]
fn bad_flags_are_named_before_any_job() {
    let folder = tempfile::tempdir().unwrap();
    for (words, complaint) in [
        ("-n 1", "at least 2 ranks"),
        ("-n 2 --only latency,zigzag", "--only has \"zigzag\", but the tests are latency, bandwidth, ring"),
        ("-n 2 --time -1", "--time is -1, but must be from 0.01 to 100"),
        ("-n 2 --json no/such/folder", "cannot write no/such/folder"),
        ("balance --figures f", "--figures needs the tests latency and bandwidth"),
        ("-n 2 balanse", "unexpected \"balanse\""),
    ] {
        let ended = outcome(&mut bench(folder.path(), words));
        assert!(ended.code == Some(1) && ended.stderr.contains(complaint), "{words}: {ended:?}");
    }
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
}

#[test]
fn a_cluster_is_measured_and_its_figures_are_used() {
    testbed::on("ssh", || {
        let words = "-hosts n1,n2 --time 0.01 --only latency,bandwidth --json all.json --figures figures";
        succeed(&mut bench("/run".as_ref(), words));
        let report = json("/run/all.json");
        assert_eq!(tests(&report), ["latency network", "bandwidth network", "overhead network"]);
        let line = format!("network_rate     = {} ", report["figures"]["network_rate"].as_f64().unwrap());
        assert!(fs::read_to_string("/run/figures").unwrap().contains(&line));
        succeed(bench("/run".as_ref(), "-hosts n1,n2,n3 --time 0.01 --only barrier").env("DUNLIN_FIGURES", "figures"));
    });
}

#[test]
fn all_ranks_of_a_job_have_the_same_figures() {
    let folder = tempfile::tempdir().unwrap();
    let files = [
        ("slow_start", "node_latency = 1e9\ncache_rate = 1e9"),
        ("slow_copy", "node_latency = 0.001\ncache_rate = 0.001"),
    ];
    let choices = files.map(|(name, figures)| {
        fs::write(folder.path().join(name), format!("format = 1\n{figures}\n")).unwrap();
        let mut explain = tool("dunlin");
        explain
            .args("explain allreduce --ranks 6 --bytes 8000".split(' '))
            .env("DUNLIN_FIGURES", folder.path().join(name));
        succeed(&mut explain).lines().find_map(|line| Some(line.strip_prefix("* ")?.split(' ').next()?.to_owned()))
    });
    assert_ne!(choices[0], choices[1]);

    // Each half is given another file.
    let program = compile(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/c/reductions.c"), Abi::Mpich);
    let mut job = mpiexec();
    for (name, colon) in [("slow_start", Some(":")), ("slow_copy", None)] {
        job.args(["-n", "3", "-env", "DUNLIN_FIGURES", name]).arg(&program).arg("allreduces").args(colon);
    }
    assert!(succeed(job.current_dir(&folder)).ends_with("all passed\n"));

    let ended = outcome(mpiexec().arg("true").env("DUNLIN_FIGURES", "/no/such/file"));
    assert!(
        ended.code == Some(1) && ended.stderr.contains("DUNLIN_FIGURES is \"/no/such/file\": No such file"),
        "{ended:?}"
    );
}
