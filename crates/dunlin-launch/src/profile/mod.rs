//! A launcher's part in a profile: it gives each rank a recording, and reads them all when the ranks have gone.
//!
//! So a profile does not depend on how a rank ends.

mod clocks;
mod reader;

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::OnceLock;

use dunlin_job::protocol;
use dunlin_trace::account::{Account, Profile};
use dunlin_trace::format::{Capacities, Terms};

use crate::symbols::Symbols;
pub use clocks::{Comparison, Stopwatch, to_parent};

/// Fails if a report cannot go to a path.
pub type CheckPath = fn(&Path) -> io::Result<()>;
/// Writes a profile's report to a path, and returns a summary for the terminal.
pub type WriteReport = fn(Profile, &Path) -> io::Result<String>;

static REPORTER: OnceLock<(CheckPath, WriteReport)> = OnceLock::new();

/// For a launcher that can write the report that `--profile` asks for.
pub fn offer_reports(check: CheckPath, write: WriteReport) {
    REPORTER.get_or_init(|| (check, write));
}

fn reporter() -> io::Result<&'static (CheckPath, WriteReport)> {
    REPORTER.get().ok_or_else(|| io::Error::other("this launcher cannot write a profile"))
}

pub fn check_path(path: &Path) -> io::Result<()> {
    reporter()?.0(path)
}

pub fn write_report(profile: Profile, path: &Path) -> io::Result<String> {
    reporter()?.1(profile, path)
}

struct Recording {
    file: File,
    /// When its process went, in ticks.
    closed: Option<u64>,
}

/// Those of one host.
pub struct Recordings {
    pub stopwatch: Stopwatch,
    terms: Terms,
    by_rank: BTreeMap<usize, Recording>,
}

impl Recordings {
    pub fn new(ranks: usize) -> Recordings {
        let stopwatch = Stopwatch::start();
        let terms = Terms {
            counter: stopwatch.clock.counter.into(),
            ticks_per_microsecond: (1000.0 / stopwatch.of_ticks().rate).round() as u64,
            origin: 0,
            ranks,
            capacities: Capacities::for_ranks(ranks),
        };
        Recordings { stopwatch, terms, by_rank: BTreeMap::new() }
    }

    /// The file for a process that joins as `rank`.
    pub fn open(&mut self, rank: usize) -> io::Result<BorrowedFd<'_>> {
        if !self.by_rank.contains_key(&rank) {
            let file = File::from(protocol::shared_memory()?);
            file.set_len(self.terms.lane_offset(0))?;
            file.write_all_at(bytemuck::bytes_of(&Terms { origin: self.stopwatch.clock.now(), ..self.terms }), 0)?;
            self.by_rank.insert(rank, Recording { file, closed: None });
        }
        let recording = self.by_rank.get_mut(&rank).expect("it was just made");
        recording.closed = None;
        Ok(recording.file.as_fd())
    }

    pub fn close(&mut self, rank: usize) {
        if let Some(recording) = self.by_rank.get_mut(&rank) {
            recording.closed.get_or_insert(self.stopwatch.clock.now());
        }
    }

    /// Says that all ranks are being ended.
    pub fn close_all(&mut self) {
        let now = self.stopwatch.clock.now();
        self.by_rank.values_mut().for_each(|recording| _ = recording.closed.get_or_insert(now));
    }

    /// Reads and frees the recordings, whose processes must have gone.
    pub fn read(&mut self, node: u32) -> io::Result<Vec<Account>> {
        let (mut symbols, conversion) = (Symbols::default(), self.stopwatch.of_ticks());
        let mut accounts = Vec::new();
        for (rank, Recording { file, closed }) in std::mem::take(&mut self.by_rank) {
            let closed = closed.unwrap_or_else(|| self.stopwatch.clock.now());
            if let Some(mut account) = reader::read(&file, self.terms, closed, &mut symbols)? {
                account.convert(conversion);
                accounts.push(Account { rank: rank as u32, node, ..account });
            }
        }
        Ok(accounts)
    }
}
