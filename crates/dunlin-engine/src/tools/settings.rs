//! The settings in force: the environment's, with a tool's changes on top.

use crate::collective::Collectives;
use crate::{Result, error, inspect};
use dunlin_job::Settings;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::sync::{Mutex, MutexGuard, PoisonError};

#[derive(Clone)]
struct Variables {
    /// The environment as it was when the engine was built. Until then the program may change it.
    fixed: Option<Vec<(OsString, OsString)>>,
    changes: BTreeMap<OsString, OsString>,
}

/// It may be taken inside the engine's lock, but not around it.
static VARIABLES: Mutex<Variables> = Mutex::new(Variables { fixed: None, changes: BTreeMap::new() });

fn variables() -> MutexGuard<'static, Variables> {
    VARIABLES.lock().unwrap_or_else(PoisonError::into_inner)
}

fn environment() -> Vec<(OsString, OsString)> {
    std::env::vars_os().filter(|(name, _)| dunlin_job::settings::may_be_setting(name)).collect()
}

impl Variables {
    fn read(&self) -> Result<Settings> {
        let mut all = BTreeMap::from_iter(self.fixed.clone().unwrap_or_else(environment));
        all.extend(self.changes.clone());
        Settings::from_variables(all).map_err(|cause| error!(Other, "{cause}"))
    }
}

pub fn settings() -> Result<Settings> {
    variables().read()
}

/// The settings for a new engine.
pub fn fix_settings() -> Result<Settings> {
    let mut variables = variables();
    variables.fixed = Some(environment());
    variables.read()
}

/// Acts as if the environment variable `name` had this value. An engine that exists follows only the eager budget,
/// cross-memory reads and the algorithms.
pub fn change_setting(name: &str, value: &str) -> Result<()> {
    let mut current = variables();
    let mut changed = current.clone();
    changed.changes.insert(name.into(), value.into());
    Collectives::new(&changed.read()?, Default::default())?;
    *current = changed;
    drop(current);
    inspect(|engine| engine.retune(&settings()?)).unwrap_or(Ok(()))
}
