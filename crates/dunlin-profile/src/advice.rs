//! Says in plain words what a report's figures mean, and what to try.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use dunlin_trace::format::{Kind, TINY};
use serde::Serialize;

use crate::analysis::{Rank, Report, Row, ratio};
use crate::words::{self, capitalized, count, percent, size, time};

/// What takes less of the ranks' time than this is not worth a word.
const NOTABLE: f64 = 0.05;
/// The same for time that no change could remove entirely.
const LARGE: f64 = 0.2;
/// A difference in work that is less of the run than this explains no wait.
const SLIGHT: f64 = 0.01;
/// A rank is slow if it computes for this much longer than is usual.
const SLOWER: f64 = 1.1;
/// How many calls a rank must make before their number matters.
const MANY: u64 = 1000;
/// With less work than this between calls, a call's fixed cost tells, above all on a network.
const FINE_GRAIN_NANOSECONDS: u64 = 50_000;
/// From this size on, a transfer's time is in its bytes.
const BULKY: u64 = 64 << 10;
/// The page and the summary show no more lines with one complaint.
const MOST_LINES: usize = 2;

#[derive(Serialize)]
pub struct Advice {
    pub title: String,
    pub text: String,
    /// The part of the ranks' time that it is about.
    pub share: Option<f64>,
    /// The row of the line that it is about.
    pub line: Option<usize>,
}

type Line<'a> = (usize, &'a Row);

impl Advice {
    fn remark(title: &str, text: String) -> Advice {
        Advice { title: title.into(), text, share: None, line: None }
    }
}

/// With the weightiest first.
pub fn give(report: &Report) -> Vec<Advice> {
    if report.ranks.is_empty() {
        return vec![Advice::remark("Nothing was recorded", "No rank started Dunlin's MPI.".into())];
    }
    let mut findings: Vec<_> = waiting(report).into_iter().chain(tiny_messages(report)).collect();
    findings.extend([fine_grain(report), bulk(report), files(report), balancing(report)].into_iter().flatten());
    findings.sort_by(|one, other| other.share.partial_cmp(&one.share).expect("shares are numbers"));
    if findings.is_empty() && report.failure.is_none() {
        findings.push(verdict(report));
    }
    last_calls(report).into_iter().chain(findings).chain(gaps(report)).chain(crowding(report)).collect()
}

fn lines(report: &Report) -> impl Iterator<Item = Line<'_>> + Clone {
    report.by_line.iter().enumerate()
}

fn last_calls(report: &Report) -> Option<Advice> {
    let mut by_line = BTreeMap::<_, Vec<_>>::new();
    report.ranks.iter().for_each(|rank| by_line.entry(rank.last_call).or_default().push(rank.rank));
    let mut groups: Vec<_> = by_line.into_iter().filter_map(|(line, ranks)| Some((line?, ranks))).collect();
    groups.sort_by_key(|(_, ranks)| ranks[0]);
    let sentence = |(line, ranks): &(usize, Vec<u32>)| {
        let verb = if ranks.len() == 1 { "was" } else { "were" };
        format!("{} {verb} in {}.", capitalized(&words::ranks(ranks)), report.by_line[*line].title())
    };
    let text = groups.iter().take(6).map(sentence).collect::<Vec<_>>().join(" ");
    Some(Advice { line: Some(groups.first()?.0), ..Advice::remark("The job ended in the middle of MPI calls", text) })
}

/// The ranks that compute longest and are waited for, rather than passing on a wait of their own.
fn stragglers(report: &Report) -> Vec<&Rank> {
    let net = |rank: &Rank| rank.awaited.saturating_sub(rank.waiting());
    let worst = report.ranks.iter().map(net).max().unwrap_or(0);
    let usual = usual_computing(report) as f64;
    let slow = (SLOWER * usual).max(usual + SLIGHT * report.elapsed as f64) as u64;
    let suspects: Vec<_> = report.ranks.iter().filter(|&rank| 4 * net(rank) > worst && rank.computing > slow).collect();
    let is_clear = ratio(worst, report.elapsed, 0.0) >= NOTABLE && 2 * suspects.len() <= report.ranks.len();
    if is_clear { suspects } else { Vec::new() }
}

/// The median, or the lower of two.
fn usual_computing(report: &Report) -> u64 {
    let mut times: Vec<_> = report.ranks.iter().map(|rank| rank.computing).collect();
    *times.select_nth_unstable((report.ranks.len() - 1) / 2).1
}

fn waiting(report: &Report) -> Option<Advice> {
    let share = Some(report.share(report.ranks.iter().map(Rank::waiting).sum())).filter(|&share| share >= NOTABLE)?;
    let (line, row) = lines(report).max_by_key(|(_, row)| row.waiting())?;
    // Calls of a few microseconds are a matter of grain.
    let is_brief = row.waiting() / row.totals.calls.count.max(1) < FINE_GRAIN_NANOSECONDS / 10;
    let waits = format!("Ranks wait for {} of their time, most of all in {}.", percent(share), row.title());
    let (slow, by_work) = (stragglers(report), |rank: &&Rank| rank.computing);
    let (least, most) = (report.ranks.iter().min_by_key(by_work)?, report.ranks.iter().max_by_key(by_work)?);
    let (title, text) = if !slow.is_empty() {
        let who = capitalized(&words::ranks(&slow.iter().map(|rank| rank.rank).collect::<Vec<_>>()));
        let work = time(slow.iter().map(|rank| rank.computing).sum::<u64>() / slow.len() as u64);
        let usual = time(usual_computing(report));
        let (holds, it, its) =
            if slow.len() == 1 { ("holds", "It computes", "its") } else { ("hold", "They compute", "their") };
        let mean = report.ranks.iter().map(|rank| rank.computing).sum::<u64>() / report.ranks.len() as u64;
        let text = format!(
            "{it} for {work}, where the median rank computes for {usual}. {waits} Give some of {its} work to the \
             others: an even split would save up to {}.",
            time(most.computing - mean)
        );
        (format!("{who} {holds} the others up"), text)
    } else if is_brief && fine_grain(report).is_some() {
        return None;
    } else if report.efficiency.load_balance < 1.0 - 2.0 * NOTABLE
        && ratio(most.computing - least.computing, report.elapsed, 0.0) >= SLIGHT
    {
        let text = format!(
            "Rank {} computes for {}, and rank {} for only {}. {waits} Share the work more evenly, or hand it out as \
             ranks become free.",
            most.rank,
            time(most.computing),
            least.rank,
            time(least.computing)
        );
        ("The work is uneven".into(), text)
    } else if row.collective_waits > row.totals.late.sum {
        let text = format!(
            "{waits} Their work is even over the whole run, but not in each step. Even out each step, meet less \
             often, or overlap a nonblocking collective with work."
        );
        ("Ranks reach collectives at different times".into(), text)
    } else {
        let text = format!(
            "{waits} They compute for about as long, so they are taking turns. Send as soon as the data is ready, and \
             do other work between starting a receive and waiting for it."
        );
        ("Messages are sent late".into(), text)
    };
    Some(Advice { title, text, share: Some(share), line: Some(line) })
}

fn tiny_messages(report: &Report) -> Vec<Advice> {
    let is_stream = |row: &Row| {
        let (tiny, spent) = (row.totals.tiny.count, row.working() + row.totals.before);
        tiny >= MANY * row.ranks.max(1) && spent / tiny < FINE_GRAIN_NANOSECONDS / 5
    };
    let moving = lines(report).filter(|(_, row)| matches!(row.kind(), Kind::Message | Kind::Window));
    let share = report.share(moving.clone().map(|(_, row)| row.totals.calls.sum).sum());
    let all = report.matrix.total.count;
    let mut streams: Vec<_> = moving.filter(|(_, row)| is_stream(row)).collect();
    streams.sort_by_key(|(_, row)| Reverse(row.totals.tiny.count));
    let advise = |(line, row): Line| {
        let tiny = row.totals.tiny;
        let share = Some(share * ratio(tiny.count, all, 1.0)).filter(|&share| share >= NOTABLE / 5.0)?;
        let text = format!(
            "{} sends {} of {} on average. One of up to {TINY} bytes costs about as much as an empty one, so collect \
             what goes to each rank and send it together. Dunlin's aggregators do that for you.",
            row.title(),
            count(tiny.count, "message"),
            size(tiny.sum / tiny.count),
        );
        Some(Advice {
            title: format!("Aggregate the tiny messages at {}", row.place),
            text,
            share: Some(share),
            line: Some(line),
        })
    };
    streams.into_iter().take(MOST_LINES).filter_map(advise).collect()
}

fn fine_grain(report: &Report) -> Option<Advice> {
    let is_short = |row: &Row| row.totals.calls.sum / row.totals.calls.count.max(1) < FINE_GRAIN_NANOSECONDS;
    let short = lines(report).filter(|(_, row)| !matches!(row.kind(), Kind::Other | Kind::File) && is_short(row));
    let short = short.filter(|(_, row)| row.totals.bytes < BULKY / 4 * row.totals.calls.count);
    let sum = |of: fn(&Row) -> u64| short.clone().map(|(_, row)| of(row)).sum::<u64>();
    let (calls, spent) = (sum(|row| row.totals.calls.count), sum(|row| row.totals.calls.sum));
    let between = sum(|row| row.totals.before).checked_div(calls)?;
    let is_fine = calls >= MANY * report.ranks.len() as u64 && between < FINE_GRAIN_NANOSECONDS;
    let share = Some(report.share(spent)).filter(|&share| share >= LARGE && is_fine)?;
    let (line, row) = short.max_by_key(|(_, row)| row.totals.calls.sum)?;
    let polls = ["test", "iprobe", "improbe", "try_"].iter().any(|word| row.call.to_ascii_lowercase().contains(word));
    let remedy = match polls {
        true => "Poll less often, or wait when there is nothing else to do.",
        false => "Do more work in each step, with larger tasks or fewer ranks.",
    };
    let text = format!(
        "A rank computes for only {} between calls that take {} each, most of all {}. {remedy}",
        time(between),
        time(spent / calls),
        row.title()
    );
    Some(Advice { title: "The grain is too fine".into(), text, share: Some(share), line: Some(line) })
}

/// The line of those that `counts` with most time apart from waits, if together they take much.
fn heaviest(report: &Report, counts: impl Fn(&Row) -> bool + Copy) -> Option<(f64, Line<'_>)> {
    let rows = lines(report).filter(move |(_, row)| counts(row));
    let share = Some(report.share(rows.clone().map(|(_, row)| row.working()).sum())).filter(|&share| share >= LARGE)?;
    Some((share, rows.max_by_key(|(_, row)| row.working())?))
}

fn rate(row: &Row) -> String {
    format!("{}/s", size((ratio(row.totals.bytes, row.working(), 0.0) * 1e9) as u64))
}

fn bulk(report: &Report) -> Option<Advice> {
    let is_bulky = |row: &Row| row.kind() != Kind::File && row.totals.bytes >= BULKY * row.totals.calls.count;
    let (share, (line, row)) = heaviest(report, is_bulky)?;
    let text = format!(
        "{} moves {} in all, at {} on each rank. Send less, overlap the transfer with work, or keep the ranks that \
         exchange most on one node. A send is also this slow if its receive is posted late.",
        row.title(),
        size(row.totals.bytes),
        rate(row)
    );
    Some(Advice { title: "Large transfers take much of the time".into(), text, share: Some(share), line: Some(line) })
}

fn files(report: &Report) -> Option<Advice> {
    let (share, (line, row)) = heaviest(report, |row| row.kind() == Kind::File)?;
    let text = format!(
        "Most goes to {}: {} of {} each. Use fewer and larger accesses, collective calls, or nonblocking ones that \
         overlap with work.",
        row.title(),
        count(row.totals.calls.count, "call"),
        size(row.totals.bytes / row.totals.calls.count.max(1)),
    );
    Some(Advice { title: "Files take much of the time".into(), text, share: Some(share), line: Some(line) })
}

fn balancing(report: &Report) -> Option<Advice> {
    let (share, (line, row)) = heaviest(report, |row| row.kind() == Kind::Balancing)?;
    let text = format!(
        "Ranks spend {} of their time in {} and the like, passing work on or waiting for some. More and smaller tasks \
         help if a few long ones end the run; fewer and larger ones help if each takes only microseconds.",
        percent(share),
        row.title()
    );
    Some(Advice {
        title: "Sharing out the work takes much of the time".into(),
        text,
        share: Some(share),
        line: Some(line),
    })
}

fn verdict(report: &Report) -> Advice {
    let computing = format!("Ranks compute for {} of the run.", percent(report.efficiency.parallel));
    match report.by_line.first().filter(|_| report.efficiency.parallel < 1.0 - LARGE) {
        None => Advice::remark("MPI is not what limits this job", format!("{computing} Look for gains in that work.")),
        Some(row) => {
            let text = format!("{computing} The call with most time is {}.", row.title());
            Advice { line: Some(0), ..Advice::remark("No single cause stands out", text) }
        }
    }
}

fn gaps(report: &Report) -> Option<Advice> {
    let is_missing = |rank: &u32| report.ranks.binary_search_by_key(rank, |known| known.rank).is_err();
    let missing: Vec<_> = (0..report.size as u32).filter(is_missing).collect();
    let mut text = Vec::new();
    if !missing.is_empty() {
        text.push(format!("It has nothing from {}, which never started MPI or lost contact.", words::ranks(&missing)));
    }
    if report.unrecorded > 0 {
        text.push(format!("It lacks {} by threads for which there was no room.", count(report.unrecorded, "call")));
    }
    (!text.is_empty()).then(|| Advice::remark("The profile is incomplete", text.join(" ")))
}

fn crowding(report: &Report) -> Option<Advice> {
    let text = format!(
        "Up to {} ranks shared a core, so these times include turns spent waiting for it. A core for each rank gives a \
         truer picture.",
        report.ranks_per_core
    );
    (report.ranks_per_core > 1).then(|| Advice::remark("Ranks outnumber cores", text))
}
