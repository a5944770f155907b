//! Ranks that disagree on a collective are told so, and `mpiexec --check` finds misuse.

#[allow(dead_code, reason = "each test program uses a part")]
mod faulty;
mod support;
#[allow(dead_code, reason = "each test program uses a part")]
mod testbed;

use std::ffi::OsStr;

use faulty::{assert_report, job, placed};
use support::{mpiexec, outcome};

const ROOTS: &str = "rank 0 calls MPI_Bcast (root 0, 4 bytes), but rank 1 calls MPI_Bcast (root 1, 4 bytes)";

#[test]
fn a_disagreement_names_both_sides() {
    let cases = [
        ("root", "root", ROOTS),
        ("root_on_freed_comm", "root", ROOTS),
        ("root_long_ago", "root", ROOTS),
        ("persistent", "root", ROOTS),
        ("kind", "kind", "rank 0 calls MPI_Allreduce (MPI_SUM, 4 bytes), but rank 1 calls MPI_Barrier"),
        ("extra_barrier", "kind", "rank 0 calls MPI_Finalize, but rank 1 calls MPI_Barrier"),
        ("operation", "operation", "(MPI_SUM, 4 bytes), but rank 1 calls MPI_Allreduce (MPI_MAX, 4 bytes)"),
        (
            "nonblocking",
            "operation",
            "(root 0, MPI_SUM, 4 bytes), but rank 1 calls MPI_Reduce (root 0, MPI_MAX, 4 bytes)",
        ),
        ("short_message", "size", "(root 0, 8 bytes), but rank 1 calls MPI_Bcast (root 0, 12 bytes)"),
        ("long_message", "size", "(root 0, 1000000 bytes), but rank 1 calls MPI_Bcast (root 0, 800000 bytes)"),
        ("empty_message", "size", "(root 0, 8 bytes), but rank 1 calls MPI_Bcast (root 0, 0 bytes)"),
        ("varied", "size", "rank 1 sends 8 bytes, but rank 0 expects 12"),
    ];
    for transport in ["auto", "tcp"] {
        for (case, subject, sides) in cases {
            let result = outcome(job(&[], 2, "mismatches.c", case).env("DUNLIN_TRANSPORT", transport));
            let is_told =
                [&format!("the ranks disagree on the {subject} of"), sides].iter().all(|it| result.stderr.contains(it));
            assert!(result.code != Some(0) && is_told, "{case} on {transport}: {result:?}");
        }
    }
}

#[test]
fn finalize_speaks_up_where_errors_are_returned() {
    let result = outcome(&mut job(&[], 2, "mismatches.c", "root_unheard"));
    assert!(result.stderr.contains(ROOTS), "{result:?}");
}

#[track_caller]
fn finds(ranks: usize, case: &str, lines: &[&str]) {
    let heading = format!("mpiexec: --check found {} fault{}", lines.len(), if lines.len() == 1 { "" } else { "s" });
    assert_report(outcome(&mut job(&["--check"], ranks, "misuse.c", case)), "misuse.c", &heading, lines);
}

#[test]
fn check_finds_mismatched_types() {
    finds(
        2,
        "types",
        &[
            "rank 1: mismatched types: MPI_Recv at @floats expects MPI_FLOAT, but MPI_Send at @ints on rank 0 sends MPI_INT",
        ],
    );
    finds(
        2,
        "struct_types",
        &[
            "rank 1: mismatched types: MPI_Recv_init at @four expects MPI_INT at byte 8, but MPI_Send_init at @two on rank 0 sends MPI_DOUBLE",
        ],
    );
    let lines = [
        "ranks 0-1: mismatched types: MPI_Allgather at @allgather expects MPI_DOUBLE, but sends itself MPI_INT",
        "rank 1: mismatched types: MPI_Bcast at @bcast expects MPI_FLOAT, but MPI_Bcast at @bcast on rank 0 sends MPI_INT",
    ];
    finds(2, "collective_types", &lines);
    let lines = [
        "ranks 0-1: mismatched types: MPI_Get at @get moves MPI_INT into MPI_FLOAT",
        "ranks 0-1: mismatched types: MPI_Put at @put moves MPI_FLOAT into MPI_INT",
    ];
    finds(2, "window_types", &lines);
}

#[test]
fn check_finds_misused_buffers() {
    finds(
        4,
        "changed",
        &["ranks 0-3: changed buffer: the data of MPI_Isend at @changed changed before the operation was complete"],
    );
    finds(
        2,
        "overlap",
        &[
            "rank 1: overlapping buffers: MPI_Irecv at @second receives into memory that the pending MPI_Irecv at @first may still write",
        ],
    );
}

#[test]
fn check_watches_the_buffers_of_collectives_and_files() {
    let lines = [
        "ranks 0-1: changed buffer: the data of MPI_Iallreduce at @sum changed before the operation was complete",
        "rank 0: overlapping buffers: MPI_Ibcast at @within sends from memory that the pending MPI_Iallreduce at @sum may still write",
        "rank 1: overlapping buffers: MPI_Ibcast at @within receives into memory that the pending MPI_Iallreduce at @sum may still write",
    ];
    finds(2, "collective_buffers", &lines);
    let line =
        "rank 0: changed buffer: the data of MPI_File_iwrite_at at @write changed before the operation was complete";
    finds(1, "file_buffer", &[line]);
}

#[test]
fn check_finds_what_is_left_at_the_end() {
    let lines = [
        "ranks 0-1: left at the end: a communicator from MPI_Comm_dup at @comm was never freed",
        "ranks 0-1: left at the end: a datatype from MPI_Type_create_struct at @struct was never freed",
        "rank 0: left at the end: a request from MPI_Isend at @unwanted was never completed",
        "rank 1: lost message: nothing received the message from rank 0 with tag 7 on MPI_COMM_WORLD, sent by MPI_Isend at @unwanted",
    ];
    finds(2, "leftovers", &lines);
}

#[test]
fn check_finds_sends_that_need_buffering() {
    assert_eq!(outcome(&mut job(&[], 2, "misuse.c", "buffered")).code, Some(0));
    let result = outcome(&mut job(&["--check"], 2, "misuse.c", "buffered"));
    let place = placed("misuse.c", "rank 0: MPI_Send at @buffered waits to send to rank 1");
    let is_told =
        [place.trim_end(), "works only because its sends are buffered"].iter().all(|it| result.stderr.contains(it));
    assert!(result.code == Some(1) && is_told, "{result:?}");
}

#[test]
fn a_put_outside_an_epoch_is_refused() {
    let result = outcome(&mut job(&["--check"], 2, "misuse.c", "no_epoch"));
    assert!(
        result.code != Some(0) && result.stderr.contains("rank 0: MPI_Put:") && result.stderr.contains("epoch"),
        "{result:?}"
    );
}

#[test]
fn check_is_quiet_on_a_correct_program() {
    for (ranks, transport) in [(1, "auto"), (3, "auto"), (3, "tcp")] {
        let result = outcome(job(&["--check"], ranks, "misuse.c", "correct").env("DUNLIN_TRANSPORT", transport));
        assert_eq!((result.code, &*result.stderr), (Some(0), ""));
    }
}

/// `command` runs the program `name`, whose integers and reals are `types`.
fn finds_every_kind(command: &[&OsStr], name: &str, [integer, real]: [&str; 2]) {
    let run = |case| outcome(mpiexec().args(["--check", "-n", "2"]).args(command).arg(case));
    let types = format!(
        "mismatched types: MPI_Recv at @reals expects {real}, but MPI_Send at @integers on rank 0 sends {integer}"
    );
    let cases = [
        ("types", &*types),
        ("changed", "changed buffer: the data of MPI_Isend at @send changed"),
        (
            "overlap",
            "overlapping buffers: MPI_Irecv at @second receives into memory that the pending MPI_Irecv at @first may",
        ),
        ("buffered", "MPI_Send at @buffered waits to send"),
        ("epoch", "this rank is in no epoch"),
        ("leftovers", "a communicator from MPI_Comm_dup at @comm was never freed"),
        ("leftovers", "a request from MPI_Isend at @unwanted was never completed"),
        ("leftovers", "lost message: nothing received the message from"),
    ];
    for (case, text) in cases {
        let result = run(case);
        assert!(result.code != Some(0) && result.stderr.contains(placed(name, text).trim_end()), "{text}: {result:?}");
    }
    let result = run("correct");
    assert_eq!((result.code, &*result.stderr), (Some(0), ""));
}

#[test]
fn check_works_in_fortran() {
    finds_every_kind(&[faulty::fortran("misuse.f90").as_ref()], "misuse.f90", ["MPI_INTEGER", "MPI_REAL"]);
}

#[test]
fn check_works_in_python() {
    let Some(python) = std::env::var_os("MPI4PY_PYTHON") else { return testbed::skip("MPI4PY_PYTHON is unset") };
    finds_every_kind(&[&python, faulty::source("misuse.py").as_ref()], "misuse.py", ["MPI_INT", "MPI_FLOAT"]);
}
