//! The analysis, on accounts that are made up so that the right figures are known.

use dunlin_trace::Line;
use dunlin_trace::account::{Account, Conversion, Origin, Profile, Thread};
use dunlin_trace::format::{KINDS, Kind, Meeting, Message, Site, Tally};

use crate::advice;
use crate::analysis::Report;

const SECOND: u64 = 1_000_000_000;

/// A rank that runs for a second, and makes one kind of call.
fn rank(rank: u32, call: &str, kind: Kind, totals: Site) -> Account {
    let mut bin = [0; KINDS];
    bin[kind as usize] = totals.calls.sum - totals.late.sum;
    bin[Kind::LateSender as usize] = totals.late.sum;
    let line = Line { function: None, file: Some("src/solver.c".into()), line: 12 };
    let totals = Site { kind: kind as u64, before: SECOND - totals.calls.sum, ..totals };
    let thread = Thread { bins: vec![bin], bin_width: SECOND as f64, ..Thread::default() };
    let sent = vec![(0, totals.tiny)];
    let sites = vec![Origin { call: call.into(), line, totals }];
    Account { rank, ended: SECOND, sites, sent, threads: vec![thread], ..Account::default() }
}

fn calls(count: u64, sum: u64) -> Site {
    Site { calls: Tally { count, sum }, ..Site::default() }
}

fn collectives(count: u64, sum: u64) -> Site {
    Site { meetings: Tally { count, sum }, ..calls(count, sum) }
}

fn report(accounts: impl IntoIterator<Item = Account>) -> Report {
    let accounts: Vec<_> = accounts.into_iter().collect();
    Report::new(Profile { ranks: accounts.len(), ranks_per_core: 1, accounts, ..Profile::default() })
}

fn titles(report: &Report) -> Vec<String> {
    advice::give(report).into_iter().map(|advice| advice.title).collect()
}

#[test]
fn efficiency_is_balance_times_communication() {
    let report = report(
        [(0, 2), (1, 6)].map(|(it, tenths)| rank(it, "MPI_Recv", Kind::Message, calls(1, tenths * SECOND / 10))),
    );
    let found = [report.efficiency.load_balance, report.efficiency.communication, report.efficiency.parallel];
    assert_eq!(found.map(|it| (1000.0 * it).round()), [750.0, 800.0, 600.0]);
}

#[test]
fn a_rank_waits_only_for_those_that_came_before_it_left() {
    // Rank 1 waits for the root, and leaves long before rank 2 comes.
    let times = [(300, 310), (100, 320), (900, 905)];
    let report = report((0..).zip(times).map(|(number, (start, end))| Account {
        meetings: vec![Meeting { id: 1, entered: start, start, end, members: 3, site: 0 }],
        ..rank(number, "MPI_Bcast", Kind::Collective, collectives(1, end - start))
    }));
    assert_eq!(
        Vec::from_iter(report.ranks.iter().map(|it| (it.collective_waits, it.awaited))),
        [(0, 200), (200, 0), (0, 0)]
    );
    assert!(!report.waits_are_estimated);
}

#[test]
fn one_long_wait_outside_the_sample_is_still_found() {
    let meeting = |id| Meeting { id, entered: 1000 * id, start: 1000 * id, end: 1000 * id + 100, members: 3, site: 0 };
    let report = report([SECOND / 2, SECOND / 2, 0].into_iter().zip(0..).map(|(wait, number)| Account {
        meetings: (0..50).map(meeting).collect(),
        ..rank(number, "MPI_Barrier", Kind::Collective, collectives(1000, 100_000 + wait))
    }));
    assert_eq!((report.by_line[0].collective_waits, report.by_line[0].last_to_come), (SECOND, Some(2)));
    assert_eq!(titles(&report), ["Rank 2 holds the others up"]);
}

#[test]
fn messages_correct_the_launchers_clocks() {
    // Each node and the next trade messages that take 5 µs. Their clocks are off by far more.
    let end = |id, time, received| Message { id, time, bytes: 0, tag: 0, received };
    let report = report((0..).zip([0, 40_000, -30_000, 45_000]).map(|(node, offset)| {
        let id = 2 * u64::from(node);
        let messages =
            vec![end(id + 2, 100_000, 0), end(id + 3, 205_000, 1), end(id, 105_000, 1), end(id + 1, 200_000, 0)];
        let mut account = Account {
            node,
            clock_error: 50_000,
            started: 50_000,
            messages,
            ..rank(node, "MPI_Recv", Kind::Message, calls(1, 1))
        };
        account.convert(Conversion::shift(offset));
        account
    }));
    assert_eq!(Vec::from_iter(report.timeline.arrows.iter().map(|arrow| arrow.to.1 - arrow.from.1)), [5000; 6]);
}

#[test]
fn advice_follows_the_figures() {
    let tiny = Site { tiny: Tally { count: 200_000, sum: 1_600_000 }, ..calls(200_000, SECOND / 10) };
    let late = Site { late: Tally { count: 10, sum: SECOND / 2 }, ..calls(10, SECOND / 2) };
    let bulky = Site { bytes: 1 << 30, ..calls(10, SECOND / 2) };
    for (call, kind, totals, title) in [
        ("MPI_Send", Kind::Message, tiny, "Aggregate the tiny messages at solver.c:12"),
        ("MPI_Allreduce", Kind::Collective, collectives(500_000, SECOND / 2), "The grain is too fine"),
        ("MPI_Recv", Kind::Message, late, "Messages are sent late"),
        ("MPI_Send", Kind::Message, bulky, "Large transfers take much of the time"),
        ("MPI_File_write", Kind::File, bulky, "Files take much of the time"),
        ("MPI_Allreduce", Kind::Collective, collectives(5000, SECOND / 100), "MPI is not what limits this job"),
    ] {
        assert_eq!(titles(&report((0..4).map(|number| rank(number, call, kind, totals)))), [title]);
    }
}

#[test]
fn work_that_is_slight_is_not_blamed() {
    let report = report((0..).zip([995, 999, 999, 999]).map(|(number, thousandths)| {
        let waits = calls(10, SECOND / 1000 * thousandths);
        rank(number, "MPI_Recv", Kind::Message, Site { late: waits.calls, ..waits })
    }));
    assert_eq!(titles(&report), ["Messages are sent late"]);
}

#[test]
fn lines_past_the_limit_still_count() {
    let mut account = rank(0, "MPI_Send", Kind::Message, calls(1, 10));
    let site = account.sites.remove(0);
    account.sites.extend((1..=5000).map(|line| Origin { line: Line { line, ..site.line.clone() }, ..site.clone() }));
    let report = report([account]);
    assert_eq!((report.by_line.len(), report.calls), (2001, Tally { count: 5000, sum: 50_000 }));
}
