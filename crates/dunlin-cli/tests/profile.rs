//! `mpiexec --profile`, judged by the data in its page.

mod support;
mod testbed;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use rustix::process::Signal;
use serde_json::{Value, json};
use support::running::Running;
use support::{Abi, Outcome, compile, mpiexec, outcome, succeed, tool};
use tempfile::TempDir;

const MILLISECOND: u64 = 1_000_000;

fn source(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/profile").join(name)
}

/// How a report names the line of a test program that has `mark`.
fn place(name: &str, mark: &str) -> String {
    let line = fs::read_to_string(source(name)).unwrap().lines().position(|line| line.contains(mark));
    format!("{}:{}", name.rsplit('/').next().unwrap(), line.unwrap() + 1)
}

fn job(folder: &TempDir, flags: &str, program: &Path, arguments: &str) -> Command {
    let mut job = mpiexec();
    job.arg("--profile").arg(folder.path().join("report.html")).args(flags.split(' '));
    job.arg(program).args(arguments.split_terminator(' '));
    job
}

fn patterns() -> PathBuf {
    compile(&source("patterns.c"), Abi::Mpich)
}

struct Report {
    folder: TempDir,
    data: Value,
}

impl Report {
    fn open(folder: TempDir) -> Report {
        let page = fs::read_to_string(folder.path().join("report.html")).unwrap();
        let data = page.split_once("type=\"application/json\">").unwrap().1.split_once("</script>").unwrap().0;
        Report { data: serde_json::from_str(data).unwrap(), folder }
    }

    fn of_program(flags: &str, program: &Path, arguments: &str) -> (Report, Outcome) {
        let folder = TempDir::new().unwrap();
        let result = outcome(&mut job(&folder, flags, program, arguments));
        assert!(result.stderr.contains("Profile of "), "{result:?}");
        (Report::open(folder), result)
    }

    fn of(flags: &str, arguments: &str) -> Report {
        let (report, result) = Report::of_program(flags, &patterns(), arguments);
        assert_eq!(result.code, Some(0), "{result:?}");
        report
    }

    fn list(&self, pointer: &str) -> &[Value] {
        self.data.pointer(pointer).unwrap().as_array().unwrap()
    }

    /// The line of that call that took longest.
    fn line(&self, call: &str) -> &Value {
        self.list("/by_line").iter().find(|row| row["call"] == call).unwrap_or_else(|| panic!("no {call}"))
    }

    fn advice(&self, title: &str) -> &str {
        let advice = self.list("/advice").iter().find(|advice| advice["title"].as_str().unwrap().contains(title));
        advice.unwrap_or_else(|| panic!("{:#}", self.data["advice"]))["text"].as_str().unwrap()
    }

    /// Each is the time since the last, the flight, both tracks, the bytes and the tag.
    fn arrows(&self) -> Vec<[u64; 6]> {
        self.list("/timeline/arrows").as_chunks::<6>().0.iter().map(|arrow| arrow.each_ref().map(number)).collect()
    }
}

fn number(value: &Value) -> u64 {
    value.as_u64().unwrap_or_else(|| panic!("{value}"))
}

#[test]
fn a_long_run_has_exact_totals_and_a_bounded_page() {
    let report = Report::of("-n 2", "ring 100000");
    let send = report.line("MPI_Send");
    assert_eq!((&send["calls"]["count"], &send["bytes"]), (&json!(200_000), &json!(4_800_000)));
    assert_eq!((&send["place"], &send["function"]), (&json!(place("patterns.c", "ring's send")), &json!("ring")));
    assert_eq!(report.data["calls"]["count"], 400_006);
    assert_eq!(report.data["matrix"]["cells"], json!([[0, 1, 100_000, 2_400_000], [1, 0, 100_000, 2_400_000]]));
    assert_eq!(report.data["sizes"], json!([{"kind": "Message", "bits": 5, "count": 200_000, "bytes": 4_800_000}]));
    assert!(report.list("/timeline/tracks/0/spans").len() / 7 < 35_000);
    let arrows = report.arrows();
    assert!((4000..20_000).contains(&arrows.len()) && arrows.iter().all(|arrow| arrow[2] != arrow[3]));
}

#[test]
fn every_way_to_send_gives_an_arrow_and_a_flow() {
    let report = Report::of("-n 3", "modes 1");
    let mut arrows: Vec<_> = report.arrows().iter().map(|arrow| [arrow[2], arrow[3], arrow[4], arrow[5]]).collect();
    arrows.sort_unstable();
    let expected = (0..3).flat_map(|rank| (0..7).map(move |tag| [rank, (rank + 1) % 3, 8u64.pow(tag as u32), tag]));
    assert_eq!(arrows, expected.collect::<Vec<_>>());

    let trace: Value =
        serde_json::from_slice(&fs::read(report.folder.path().join("report.trace.json")).unwrap()).unwrap();
    let events = |phase: &str| trace["traceEvents"].as_array().unwrap().iter().filter(|it| it["ph"] == phase).count();
    assert_eq!([events("X"), events("s"), events("f")], [number(&report.data["calls"]["count"]) as usize, 21, 21]);
}

#[test]
fn the_rank_that_collectives_wait_for_is_named() {
    let report = Report::of("-n 4", "straggler 6");
    report.advice("Rank 1 holds the others up");
    for call in ["MPI_Allreduce", "MPI_Wait"] {
        assert_eq!(report.line(call)["last_to_come"], 1);
        assert!(number(&report.line(call)["collective_waits"]) > 150 * MILLISECOND);
    }
    assert!(report.data["efficiency"]["load_balance"].as_f64().unwrap() < 0.7);
}

#[test]
fn a_late_sender_is_told_from_those_that_pass_its_delay_on() {
    let report = Report::of("-n 4", "chain 5");
    assert!(report.advice("Rank 1 holds the others up").contains("MPI_Recv at patterns.c"));
    for pair in &report.list("/late_pairs")[..3] {
        assert_eq!((number(&pair["sender"]) + 1) % 4, number(&pair["receiver"]));
        assert!(number(&pair["waits"]["sum"]) > 100 * MILLISECOND);
    }
}

#[test]
fn threads_and_a_ranks_several_programs_all_count() {
    let report = Report::of("-n 2", "threads 50");
    assert_eq!((&report.line("MPI_Sendrecv")["calls"]["count"], report.arrows().len()), (&json!(300), 300));
    assert!(report.list("/timeline/tracks").len() > 2);

    let folder = TempDir::new().unwrap();
    succeed(job(&folder, "-n 2", "sh".as_ref(), "-c").arg("$0 ring 3 && $0 ring 4").arg(patterns()));
    assert_eq!(Report::open(folder).arrows().len(), 14);
}

#[test]
fn windows_and_files_show_without_the_messages_that_serve_them() {
    for transport in ["auto", "tcp"] {
        let folder = TempDir::new().unwrap();
        let mut job = job(&folder, "-n 2", &patterns(), "stores 3 data");
        succeed(job.current_dir(&folder).env("DUNLIN_TRANSPORT", transport));
        let report = Report::open(folder);
        assert_eq!(report.data["matrix"]["cells"], json!([[0, 1, 6, 600], [1, 0, 6, 600]]));
        let puts = json!({"kind": "Window", "bits": 7, "count": 12, "bytes": 1200});
        assert_eq!(report.data["sizes"], json!([puts, {"kind": "File", "bits": 13, "count": 2, "bytes": 10_000}]));
        assert!(report.list("/ranks").iter().all(|rank| number(&rank["windows"]) > 0 && number(&rank["files"]) > 0));
    }
}

#[test]
fn a_balanced_loop_shows_with_its_line() {
    let name = "../../../../examples/c/triangular.c";
    let report = Report::of_program("-n 2", &compile(&source(name), Abi::Standard), "").0;
    assert_eq!(report.line("Dunlin_Loop_start")["place"], place(name, "Dunlin_Loop_start"));
    assert!(report.list("/ranks").iter().all(|rank| number(&rank["balancing"]) > 0));
}

/// Of a job of two, in which each rank sends three messages of 8 bytes from one line.
fn assert_three_sends(report: &Report, call: &str, place: &str) {
    let send = report.line(call);
    assert_eq!([&send["place"], &send["calls"]["count"], &send["bytes"]], [&json!(place), &json!(6), &json!(48)]);
    assert_eq!(report.arrows().len(), 6);
}

#[test]
fn fortran_has_its_lines() {
    let folder = TempDir::new().unwrap();
    for interface in ["mpi", "mpi_f08"] {
        let mut build = tool("mpifort");
        build.args(["-Wall", "-Werror", "-g", &format!("-DINTERFACE={interface}")]).arg(source("trade.F90"));
        succeed(build.current_dir(&folder));
        let report = Report::of_program("-n 2", &folder.path().join("a.out"), "").0;
        assert_three_sends(&report, "MPI_Send", &place("trade.F90", "call MPI_Send"));
    }
}

#[test]
fn python_has_its_lines() {
    let Some(python) = std::env::var_os("MPI4PY_PYTHON") else { return testbed::skip("MPI4PY_PYTHON is unset") };
    for company in ["alone", "threaded"] {
        let folder = TempDir::new().unwrap();
        succeed(job(&folder, "-n 2", python.as_ref(), "").arg(source("trade.py")).arg(company));
        assert_three_sends(&Report::open(folder), "MPI_Send", &place("trade.py", "world.Send"));
    }
}

#[test]
fn rust_has_its_lines() {
    let program = std::env::current_exe().unwrap();
    let report = Report::of_program("-n 2", &program, "--exact rust_rank --ignored").0;
    assert_three_sends(&report, "send", &place("../profile.rs", &["world", "send("].join(".")));
}

#[test]
#[ignore = "it is one of the ranks that the test above starts"]
fn rust_rank() {
    dunlin::run(|world| {
        let other = 1 - world.rank();
        for _ in 0..3 {
            world.send(&0.5, other)?;
            assert_eq!(world.recv(other), Ok(0.5));
        }
        Ok(())
    });
}

fn assert_cut_short(report: &Report, failure: &str) {
    assert!(report.data["failure"].as_str().unwrap().contains(failure), "{}", report.data["failure"]);
    assert_eq!(report.line("MPI_Send")["calls"]["count"], 20);
    let last_call = format!("in MPI_Recv at {}", place("patterns.c", "the last call"));
    assert!(report.advice("ended in the middle").contains(&last_call));
}

#[test]
fn a_job_that_fails_leaves_its_profile_and_keeps_its_code() {
    for (how, code, failure) in
        [("abort", Some(7), "MPI_Abort"), ("killed", Some(137), "SIGKILL"), ("deadlock", None, "eadlock")]
    {
        let (report, result) = Report::of_program("-n 2 --timeout 20", &patterns(), &format!("{how} 10"));
        assert!(result.code != Some(0) && code.is_none_or(|code| result.code == Some(code)), "{result:?}");
        assert_cut_short(&report, failure);
    }
}

#[test]
fn a_launcher_that_is_stopped_or_killed_leaves_the_profile() {
    for (signal, failure) in [(Signal::INT, "SIGINT"), (Signal::KILL, "ended")] {
        let folder = TempDir::new().unwrap();
        let mut running = Running::start(&mut job(&folder, "-n 2", &patterns(), "stall 10"));
        running.expect("stalled", 1);
        running.signal(signal);
        running.finish();
        assert_cut_short(&Report::open(folder), failure);
    }
}

#[test]
fn a_bad_path_is_refused_before_the_job_starts() {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("input.dat"), "precious").unwrap();
    fs::create_dir(folder.path().join("taken.trace.json")).unwrap();
    for path in ["missing/report.html", ".", "input.dat", "input.dat/report.html", "taken.html", "-n", ""] {
        let result = outcome(mpiexec().current_dir(&folder).args(["--profile", path, "echo", "started"]));
        assert!(result.code == Some(1) && result.stdout.is_empty() && result.stderr.contains("profile"), "{result:?}");
    }
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 2);
    assert_eq!(fs::read_to_string(folder.path().join("input.dat")).unwrap(), "precious");
}

#[test]
fn a_program_without_mpi_gets_an_empty_report() {
    let (report, result) = Report::of_program("-n 2", "true".as_ref(), "");
    assert_eq!((result.code, report.advice("Nothing was recorded")), (Some(0), "No rank started Dunlin's MPI."));
}

#[test]
fn hosts_share_one_clock() {
    testbed::on("ssh", || {
        // With one login for each launcher, the last host's account passes through the others.
        let folder = TempDir::new().unwrap();
        succeed(job(&folder, "-hosts n1,n2,n3", &patterns(), "ring 500").env("DUNLIN_FANOUT", "1"));
        let report = Report::open(folder);
        assert_eq!(report.list("/ranks").iter().map(|rank| number(&rank["node"])).collect::<Vec<_>>(), [0, 1, 2]);
        // A message that seemed to arrive before it left would have no flight.
        let arrows = report.arrows();
        assert!(arrows.len() == 1500 && arrows.iter().all(|arrow| arrow[1] > 0));

        assert_cut_short(&Report::of_program("-hosts head,n1", &patterns(), "killed 10").0, "SIGKILL");
    });
}

#[test]
fn the_page_works_in_a_browser_and_keeps_names_as_text() {
    let folder = TempDir::new().unwrap();
    let result = outcome(job(&folder, "-n 4", &patterns(), "markup 5").arg("</script><script>alert(2)</script><!--"));
    assert!(result.code == Some(0) && result.stderr.contains("<img") && !result.stderr.contains('\x1b'), "{result:?}");
    let tests = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/browser");
    if !tests.join("node_modules").exists() {
        return testbed::skip("scripts/test installs what drives the browser");
    }
    succeed(Command::new("node").arg(tests.join("profile.test.mjs")).env("PAGE", folder.path().join("report.html")));
}
