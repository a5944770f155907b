//! What the user asked to run.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use dunlin_job::machine::Level;

#[derive(Debug)]
pub struct Plan {
    pub apps: Vec<App>,
    /// Variables for every program. A program's own override them.
    pub(crate) environment: Vec<(OsString, OsString)>,
    pub(crate) label: Label,
    pub(crate) binding: Binding,
    pub(crate) timeout: Option<Duration>,
    /// How long ranks may run after a signal that asks them to stop.
    pub(crate) grace: Duration,
}

impl Plan {
    pub(crate) fn size(&self) -> usize {
        self.apps.iter().map(|app| app.ranks).sum()
    }

    /// Each rank's index in `apps`.
    pub(crate) fn appnums(&self) -> impl Iterator<Item = usize> {
        self.apps.iter().enumerate().flat_map(|(appnum, app)| std::iter::repeat_n(appnum, app.ranks))
    }
}

/// One program of a job.
#[derive(Debug, Default)]
pub struct App {
    pub program: PathBuf,
    pub folder: Option<PathBuf>,
    pub arguments: Vec<OsString>,
    pub(crate) ranks: usize,
    pub(crate) environment: Vec<(OsString, OsString)>,
}

/// What starts each line of output.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Label {
    None,
    Rank,
    RankAndStream,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Binding {
    WhereItHelps,
    None,
    To(Level),
}
