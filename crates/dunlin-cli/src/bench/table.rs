//! The results as text.

use std::collections::BTreeSet;

use super::messages::{BANDWIDTH, LATENCY, collectives};
use super::report::{Link, Report, Timing, number, size_name};

/// A heading, and the timings whose values stand under it.
type Column<'a> = (String, Vec<&'a Timing>, fn(&Timing) -> f64);

pub fn text(report: &Report) -> String {
    let mut text = report.job.describe() + "\n";
    let mut section = |title: &str, body: String| text.extend((!body.is_empty()).then(|| format!("\n{title}\n{body}")));
    for link in Link::ALL {
        let series = |test| report.series(test, Some(link));
        let columns: [Column; 3] = [
            ("latency µs".into(), series(LATENCY), |timing| timing.microseconds),
            ("bandwidth GB/s".into(), series(BANDWIDTH), Timing::gigabytes_a_second),
            ("million messages/s".into(), series(BANDWIDTH), |timing| timing.microseconds.recip()),
        ];
        section(&format!("Between two ranks, over {}", link.name()), by_size(columns));
    }
    let column = |test: &str| -> Column { (test.into(), report.series(test, None), |timing| timing.microseconds) };
    section("All ranks, µs a call", by_size(collectives().map(column)));
    section("The cost model's figures", report.figures.lines().lines().map(|line| format!("  {line}\n")).collect());
    section("Seconds, and how far that is over the ideal", outcomes(report));
    let rates = report.rates.iter().map(|rate| vec![rate.what.clone(), number(rate.per_second / 1e6)]);
    section("Millions a second, on all ranks together", aligned(rates.collect()));
    text
}

fn by_size<'a>(columns: impl IntoIterator<Item = Column<'a>>) -> String {
    let columns: Vec<_> = columns.into_iter().filter(|column| !column.1.is_empty()).collect();
    let sizes: BTreeSet<_> = columns.iter().flat_map(|column| &column.1).map(|timing| timing.bytes).collect();
    let heading = ["bytes".into()].into_iter().chain(columns.iter().map(|column| column.0.clone())).collect();
    let rows = sizes.iter().map(|&bytes| {
        let cell =
            |(_, timings, value): &Column| timings.iter().find(|it| it.bytes == bytes).map(|it| number(value(it)));
        [size_name(bytes)].into_iter().chain(columns.iter().map(|column| cell(column).unwrap_or("-".into()))).collect()
    });
    if sizes.is_empty() { String::new() } else { aligned([heading].into_iter().chain(rows).collect()) }
}

fn outcomes(report: &Report) -> String {
    let Some(first) = report.scenarios().next() else { return String::new() };
    let names = ["", "ideal"].map(String::from).into_iter().chain(first.iter().map(|outcome| outcome.method.clone()));
    let mut rows: Vec<_> = names.map(|name| vec![name]).collect();
    for outcomes in report.scenarios() {
        let heading = [outcomes[0].scenario.clone(), format!("{:.3}{:9}", outcomes[0].ideal_seconds, "")];
        let cells = outcomes.iter().map(|it| format!("{:.3} {:+7.1}%", it.seconds, it.percent_over()));
        rows.iter_mut().zip(heading.into_iter().chain(cells)).for_each(|(row, cell)| row.push(cell));
    }
    aligned(rows)
}

/// The first column is flush left, and the others flush right.
fn aligned(rows: Vec<Vec<String>>) -> String {
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let line = |row: &Vec<String>| {
        let rest = row.iter().enumerate().skip(1).map(|(column, cell)| format!("  {cell:>0$}", width(column)));
        format!("  {:1$}{2}", row[0], width(0), rest.collect::<String>()).trim_end().to_owned() + "\n"
    };
    rows.iter().map(line).collect()
}
