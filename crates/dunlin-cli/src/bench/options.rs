//! The command line: a few flags of its own among the launcher's.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use clap::Parser;
use serde::{Deserialize, Serialize};

use super::{AS_RANK, balance, messages};

const OWN_FLAGS: [&str; 5] = ["json", "plot", "figures", "only", "time"];
/// The ranks that `balance` has unless a flag says how many. Its tasks sleep, so they need no cores.
const BALANCE_RANKS: &str = "16";

/// What the ranks are to do.
#[derive(Default, Serialize, Deserialize, clap::Args)]
pub struct Work {
    #[arg(skip)]
    pub balance: bool,
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = |name: &str| anyhow::Ok(name.trim().to_lowercase()))]
    only: Vec<String>,
    #[arg(long, value_name = "FACTOR", default_value_t = 1.0, allow_negative_numbers = true)]
    pub time: f64,
}

impl Work {
    pub fn has(&self, test: &str) -> bool {
        self.only.is_empty() || self.only.iter().any(|name| name == test)
    }
}

#[derive(Parser)]
#[command(name = "dunlin bench", no_binary_name = true, args_override_self = true)]
pub struct Options {
    #[arg(long, value_name = "FILE")]
    pub json: Option<PathBuf>,
    #[arg(long, value_name = "FILE")]
    pub plot: Option<PathBuf>,
    #[arg(long, value_name = "FILE")]
    pub figures: Option<PathBuf>,
    #[command(flatten)]
    pub work: Work,
    #[arg(skip)]
    pub launcher: Vec<OsString>,
}

pub enum Request {
    Run(Options),
    Help,
}

pub fn parse(words: &[OsString]) -> Result<Request> {
    let (mut own, mut launcher, mut words) = (Vec::new(), Vec::new(), words.iter().cloned().peekable());
    let is_balance = words.next_if(|word| word == "balance").is_some();
    while let Some(word) = words.next() {
        let text = word.to_string_lossy();
        let name = text.trim_start_matches('-').split('=').next().unwrap_or_default();
        if !text.starts_with('-') || !OWN_FLAGS.contains(&name) {
            launcher.push(word);
            continue;
        }
        // As in the launcher, a flag takes one dash or two.
        let (mut flag, has_value) = (OsString::from(if text.starts_with("--") { "" } else { "-" }), text.contains('='));
        flag.push(&word);
        own.push(flag);
        own.extend(words.next_if(|_| !has_value));
    }

    let line = launcher.iter().cloned().chain(["--".into(), AS_RANK.into()]);
    let dunlin_launch::Request::Run(plan) = dunlin_launch::parse(line)? else { return Ok(Request::Help) };
    if let word = &plan.apps[0].program
        && word.as_os_str() != AS_RANK
    {
        bail!("unexpected {word:?}; see `dunlin bench --help`");
    }
    let counts_ranks = |word: &OsString| {
        let name = word.to_str().and_then(|word| word.strip_prefix('-')?.trim_start_matches('-').split('=').next());
        name.is_some_and(|name| ["n", "np", "ppn", "perhost", "npernode", "N"].contains(&name))
    };
    if is_balance && !launcher.iter().any(counts_ranks) {
        launcher.extend(["-n".into(), BALANCE_RANKS.into()]);
    } else {
        ensure!(plan.size() > 1, "a benchmark needs at least 2 ranks, but this has 1; give -n 2");
    }

    let mut options = Options { launcher, ..Options::parse_from(own) };
    options.work.balance = is_balance;
    let Work { only, time, .. } = &options.work;
    ensure!((0.01..=100.0).contains(time), "--time is {time}, but must be from 0.01 to 100");
    let tests: Vec<_> = if is_balance { balance::tests().collect() } else { messages::tests().collect() };
    for name in only {
        let known = tests.contains(&name.as_str()).then_some(());
        known.with_context(|| format!("--only has {name:?}, but the tests are {}", tests.join(", ")))?;
    }
    let can_fit = !is_balance && [messages::LATENCY, messages::BANDWIDTH].iter().all(|test| options.work.has(test));
    ensure!(can_fit || options.figures.is_none(), "--figures needs the tests latency and bandwidth");
    Ok(Request::Run(options))
}
