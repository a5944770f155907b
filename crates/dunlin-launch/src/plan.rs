//! What the user asked to run.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use dunlin_job::figures::Measured;
use dunlin_job::machine::Level;
use dunlin_job::protocol::Layout;
use dunlin_job::settings::FIGURES;
use serde::{Deserialize, Serialize};

use crate::hosts::Host;

pub const MOST_RANKS: usize = 65_536;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plan {
    pub apps: Vec<App>,
    /// Those that have ranks, in the order of their first.
    pub hosts: Vec<Host>,
    pub(crate) layout: Layout,
    /// Variables for every program. A program's own override them.
    pub(crate) environment: Vec<(OsString, OsString)>,
    pub(crate) label: Label,
    pub(crate) binding: Binding,
    pub(crate) timeout: Option<Duration>,
    /// How long ranks may run after a signal that asks them to stop.
    pub(crate) grace: Duration,
    pub(crate) kin: Kin,
    pub(crate) figures: Box<Measured>,
    /// Where the report of a profile goes.
    pub profile: Option<OsString>,
}

impl Plan {
    /// Reads the machine's figures here, so that ranks on all hosts have the same.
    pub(crate) fn read_figures(&mut self) -> anyhow::Result<()> {
        let mut given = self.environment.iter().chain(self.apps.iter().flat_map(|app| &app.environment));
        let path = given.rfind(|(name, _)| name == FIGURES).map(|(_, path)| path.clone());
        if let Some(path) = path.or_else(|| std::env::var_os(FIGURES)).filter(|path| !path.is_empty()) {
            *self.figures = Measured::read(&path)?;
            // A job that these ranks spawn may start in another folder.
            self.environment.push((FIGURES.into(), std::path::absolute(path)?.into()));
        }
        Ok(())
    }

    /// The number of ranks.
    pub fn size(&self) -> usize {
        self.apps.iter().map(|app| app.ranks).sum()
    }

    /// Each rank's index in `apps`.
    pub(crate) fn appnums(&self) -> impl Iterator<Item = usize> {
        self.apps.iter().enumerate().flat_map(|(appnum, app)| std::iter::repeat_n(appnum, app.ranks))
    }
}

/// What concerns the job that spawned this one, and those that it may spawn.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Kin {
    pub parent: Option<String>,
    pub universe: Option<u32>,
    pub slots: dunlin_job::spawn::Slots,
}

/// One program of a job.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct App {
    #[serde(with = "path_bytes")]
    pub program: PathBuf,
    pub folder: Option<OsString>,
    pub arguments: Vec<OsString>,
    pub(crate) ranks: usize,
    pub(crate) environment: Vec<(OsString, OsString)>,
}

/// What starts each line of output.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Label {
    None,
    Rank,
    RankAndStream,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Binding {
    WhereItHelps,
    None,
    To(Level),
}

/// Serde's own form of a path holds only UTF-8.
pub mod path_bytes {
    use super::*;

    pub fn serialize<S: serde::Serializer>(path: &std::path::Path, serializer: S) -> Result<S::Ok, S::Error> {
        path.as_os_str().serialize(serializer)
    }

    pub fn deserialize<'a, D: serde::Deserializer<'a>>(deserializer: D) -> Result<PathBuf, D::Error> {
        OsString::deserialize(deserializer).map(PathBuf::from)
    }
}
