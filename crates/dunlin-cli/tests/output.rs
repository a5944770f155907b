//! What becomes of the ranks' output.

mod support;

use support::running::Running;
use support::{outcome, shell, shell_job, sorted_lines, succeed};

#[test]
fn lines_are_labelled() {
    let script = "echo out; echo err >&2";
    let result = outcome(&mut shell_job(&["-l"], 2, script));
    assert_eq!(sorted_lines(&result.stdout), ["[0] out", "[1] out"]);
    assert_eq!(sorted_lines(&result.stderr), ["[0] err", "[1] err"]);
    let result = outcome(&mut shell_job(&["--tag-output"], 1, script));
    assert_eq!((&*result.stdout, &*result.stderr), ("[1,0]<stdout>: out\n", "[1,0]<stderr>: err\n"));
}

#[test]
fn many_lines_arrive_whole_and_in_order() {
    let output = succeed(&mut shell_job(&[], 4, "seq -f \"$DUNLIN_RANK %g\" 50000"));
    let mut counts = [0; 4];
    for line in output.lines() {
        let (rank, number) = line.split_once(' ').unwrap();
        let count = &mut counts[rank.parse::<usize>().unwrap()];
        *count += 1;
        assert_eq!(number, count.to_string());
    }
    assert_eq!(counts, [50000; 4]);
}

#[test]
fn slow_long_and_unfinished_lines_stay_whole() {
    let long = "head -c 5000000 /dev/zero | tr '\\0' $DUNLIN_RANK";
    let output =
        succeed(&mut shell_job(&[], 3, &format!("printf a; sleep 0.2; echo b; {long}; sleep 0.1; echo; printf end")));
    let [zeros, ones, twos] = ["0", "1", "2"].map(|digit| digit.repeat(5_000_000));
    assert!(sorted_lines(&output) == [&zeros, &ones, &twos, "ab", "ab", "ab", "end", "end", "end"]);
}

#[test]
fn one_ranks_bytes_pass_unchanged() {
    succeed(shell("mpiexec -n 2 cat < \"$FILE\" | cmp - \"$FILE\"").env("FILE", support::DUNLIN));
}

#[test]
fn both_streams_keep_their_order_in_one_file() {
    let script = "for i in $(seq 200); do echo out; echo err >&2; done";
    assert_eq!(succeed(&mut shell(&format!("mpiexec sh -c '{script}' 2>&1"))), "out\nerr\n".repeat(200));
}

#[test]
fn a_closed_reader_ends_the_job_quietly() {
    let result = Running::start(&mut shell("mpiexec -n 2 yes | head -1")).finish();
    assert_eq!((result.code, &*result.stdout, &*result.stderr), (Some(141), "y\n", ""));
}

#[test]
fn lost_output_is_a_failure() {
    let result = outcome(&mut shell("mpiexec -n 2 echo hello > /dev/full"));
    assert_eq!(result.code, Some(1));
    assert!(result.stderr.starts_with("mpiexec: cannot write to standard output: No space"), "{result:?}");
}

#[test]
fn a_ranks_filter_may_finish_after_it() {
    assert_eq!(succeed(&mut shell("mpiexec bash -c 'exec > >(sort); echo b; echo a'")), "a\nb\n");
}

#[test]
fn a_terminal_gets_each_line_as_it_is_printed() {
    // sed buffers whole blocks unless it writes to a terminal.
    let mut job = Running::on_terminal(shell_job(&[], 1, "sed s/in/out/"));
    job.type_in("in\n");
    job.expect("out\r\n", 1);
    job.type_in("\x04");
    assert_eq!(job.finish().code, Some(0));
}
