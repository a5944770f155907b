//! What the user asked to run.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use dunlin_job::machine::Level;
use dunlin_job::protocol::Layout;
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
    /// Where the report of a profile goes.
    pub profile: Option<OsString>,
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
