//! The few lines that go to the terminal.

use std::path::Path;

use crate::advice::Advice;
use crate::analysis::Report;
use crate::words::{count, number, percent, shortened, size, time};

const MOST_LINES: usize = 5;
const MOST_ADVICE: usize = 4;
const WIDTH: usize = 100;

pub fn text(report: &Report, advice: &[Advice], page: &Path, trace: Option<&Path>) -> String {
    let (ranks, hosts) = (count(report.size as u64, "rank"), count(report.hosts.len() as u64, "node"));
    let (command, efficiency, sent) = (shortened(&report.command, 60), report.efficiency, report.matrix.total);
    let mut lines = vec![String::new(), format!("Profile of {command}: {ranks} on {hosts}, {}", time(report.elapsed))];
    if !report.ranks.is_empty() {
        lines.push(format!(
            "  Efficiency {}: load balance {}, communication efficiency {}",
            percent(efficiency.parallel),
            percent(efficiency.load_balance),
            percent(efficiency.communication)
        ));
        lines.push(format!(
            "  {}; {} with {}",
            count(report.calls.count, "call"),
            count(sent.count, "message"),
            size(sent.sum)
        ));
        lines.push(format!("  {:>5} {:>9} {:>9} {:>13}", "share", "time", "waiting", "calls"));
    }
    lines.extend(report.by_line.iter().take(MOST_LINES).map(|row| {
        let (calls, share) = (row.totals.calls, percent(report.share(row.totals.calls.sum)));
        let waiting = if row.waiting() > 0 { time(row.waiting()) } else { "-".into() };
        format!("  {share:>5} {:>9} {waiting:>9} {:>13}  {}", time(calls.sum), number(calls.count), row.title())
    }));
    for Advice { title, text, .. } in advice.iter().take(MOST_ADVICE) {
        lines.push("  *".into());
        for word in format!("{title}. {text}").split(' ') {
            match lines.last_mut() {
                Some(line) if line.chars().count() + word.chars().count() < WIDTH => line.extend([" ", word]),
                _ => lines.push(format!("    {word}")),
            }
        }
    }
    let trace = trace.map(|trace| format!(", and {} for Perfetto", trace.display())).unwrap_or_default();
    lines.push(format!("  Wrote {}{trace}", page.display()));
    // A name must not steer the terminal.
    lines.iter().map(|line| line.replace(char::is_control, "\u{fffd}") + "\n").collect()
}
