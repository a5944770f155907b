//! `dunlin bench`: runs this program as a job, whose rank 0 reports each result as a line of JSON.

mod balance;
mod fit;
mod messages;
mod options;
mod plot;
mod report;
mod table;

use std::ffi::OsString;
use std::fs::OpenOptions;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};

use anyhow::{Context, Result, ensure};
use indicatif::{ProgressBar, ProgressStyle};

use crate::library::Mpi;
use crate::{print, say};
use options::{Options, Request, Work};
use report::{Event, Report};

pub const USAGE: &str = include_str!("usage.txt");

/// What the command runs as its job's ranks. The [`Work`] follows.
const AS_RANK: &str = "--as-rank";

pub fn run(words: &[OsString]) -> Result<ExitCode> {
    if let [flag, work] = words
        && flag == AS_RANK
    {
        let work: Work = serde_json::from_slice(work.as_encoded_bytes())?;
        Mpi::run(|mpi| if work.balance { balance::run(mpi, &work) } else { messages::run(mpi, &work) })?;
        return Ok(ExitCode::SUCCESS);
    }
    let Request::Run(options) = options::parse(words)? else { return print(USAGE) };
    [&options.json, &options.plot, &options.figures].into_iter().flatten().try_for_each(|path| check_writable(path))?;

    let mut report = measure(&options)?;
    report.figures = fit::figures(&report);
    say(table::text(&report))?;
    save(options.json.as_deref(), || Ok(serde_json::to_string_pretty(&report)? + "\n"))?;
    save(options.plot.as_deref(), || plot::svg(&report))?;
    save(options.figures.as_deref(), || {
        ensure!(report.figures != Default::default(), "no figure could be fitted; give each rank a core of its own");
        Ok(report.figures.to_string())
    })?;
    Ok(ExitCode::SUCCESS)
}

/// A cluster's time is not spent on results that cannot be kept.
fn check_writable(path: &Path) -> Result<()> {
    let is_new = path.symlink_metadata().is_err();
    let opened = OpenOptions::new().append(true).create(true).open(path);
    let undone = opened.and_then(|_| if is_new { std::fs::remove_file(path) } else { Ok(()) });
    undone.with_context(|| format!("cannot write {}", path.display()))
}

fn save(path: Option<&Path>, text: impl FnOnce() -> Result<String>) -> Result<()> {
    let Some(path) = path else { return Ok(()) };
    text().and_then(|text| Ok(std::fs::write(path, text)?)).with_context(|| format!("cannot write {}", path.display()))
}

fn measure(options: &Options) -> Result<Report> {
    let this = std::env::current_exe().context("cannot find this program")?;
    let mut command = Command::new(&this);
    command.args(["run", "-wdir", "/"]).args(&options.launcher).arg(&this);
    command.args(["bench", AS_RANK, &serde_json::to_string(&options.work)?]);
    let mut job = command.stdin(Stdio::null()).stdout(Stdio::piped()).spawn().context("cannot run the launcher")?;

    let bar = ProgressBar::no_length().with_style(ProgressStyle::with_template("{msg:32} {wide_bar} {pos}/{len}")?);
    let mut report = Report::new();
    for line in BufReader::new(job.stdout.take().expect("it is piped")).split(b'\n') {
        // The launcher may have been asked to label lines, and a login script may print its own.
        let line = String::from_utf8_lossy(&line?).into_owned();
        match line.find('{').and_then(|start| serde_json::from_str(&line[start..]).ok()) {
            Some(Event::Start { steps, job }) => {
                bar.set_length(steps as u64);
                report.job = job;
            }
            Some(event) => {
                bar.set_message(event.title());
                bar.inc(1);
                report.add(event);
            }
            None => bar.suspend(|| eprintln!("{line}")),
        }
    }
    bar.finish_and_clear();
    ensure!(job.wait()?.success(), "the benchmark's job failed");
    Ok(report)
}
