//! Turns a plan's programs into commands: finds each one, and builds its environment.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow};
use dunlin_job::{Settings, settings};

use crate::Failure;
use crate::os::{self, spawn::Command};
use crate::plan::{App, Plan};

/// A program that is ready to start.
pub struct Program {
    pub path: PathBuf,
    pub command: Command,
    /// How many OpenMP threads each rank asks for.
    pub threads: usize,
}

impl Program {
    /// `brought` holds the variables of the user's host, if this is another.
    pub fn prepare(plan: &Plan, app: &App, brought: &[(OsString, OsString)], job: u64) -> Result<Program, Failure> {
        let mut environment: BTreeMap<OsString, OsString> = std::env::vars_os()
            .chain(brought.iter().chain(&plan.environment).chain(&app.environment).cloned())
            .collect();
        environment.insert(settings::JOB.into(), format!("{job:x}").into());
        environment.insert(settings::SIZE.into(), plan.size().to_string().into());
        environment.remove(OsStr::new(settings::RANK));
        // One message here spares the user one from each rank.
        Settings::from_variables(&environment).map_err(anyhow::Error::from)?;

        let folder = app.folder.as_deref().map(Path::new).map(working_folder).transpose()?;
        if let Some(folder) = &folder {
            environment.insert("PWD".into(), folder.into());
        }
        let variable = |name: &str| environment.get(OsStr::new(name)).map(OsString::as_os_str);
        let path =
            find(&app.program, folder.as_deref(), &environment).map_err(|error| cannot_run(&app.program, error))?;
        let threads = variable("OMP_NUM_THREADS").and_then(OsStr::to_str).map_or(1, threads);
        let name = if folder.is_some() && !is_bare(&app.program) { &path } else { &app.program };
        let command = Command::new(&path, name.as_os_str(), &app.arguments, &environment, folder.as_deref());
        Ok(Program { path, command: command.context("cannot pass on the command line")?, threads })
    }
}

/// The failure to start `program`, with the exit code that a shell gives.
pub fn cannot_run(program: &Path, error: io::Error) -> Failure {
    let missing = error.kind() == io::ErrorKind::NotFound;
    let hint = if missing && program.exists() { "; the file is there, but its interpreter is not" } else { "" };
    Failure::of_launcher(if missing { 127 } else { 126 }, format!("cannot run {}: {error}{hint}", program.display()))
}

fn working_folder(folder: &Path) -> anyhow::Result<PathBuf> {
    let real = folder.join(".").canonicalize();
    real.map_err(|error| anyhow!("cannot use {} as the working folder: {error}", folder.display()))
}

fn is_bare(program: &Path) -> bool {
    !program.as_os_str().as_bytes().contains(&b'/')
}

/// Looks in `PATH` for a bare name, then in the ranks' folder, and then in the launcher's.
pub fn find(program: &Path, folder: Option<&Path>, environment: &BTreeMap<OsString, OsString>) -> io::Result<PathBuf> {
    let search_path = environment.get(OsStr::new("PATH")).map_or(OsStr::new("/usr/bin:/bin"), OsString::as_os_str);
    let searched = std::env::split_paths(search_path).filter(|_| is_bare(program));
    let mut failure = io::Error::new(io::ErrorKind::NotFound, "no such program");
    for candidate in searched.chain(folder.map(Path::to_owned)).chain([".".into()]).map(|place| place.join(program)) {
        match os::check_executable(&candidate) {
            Ok(()) => return std::path::absolute(candidate),
            Err(error) if candidate.exists() => failure = error,
            Err(_) => {}
        }
    }
    Err(failure)
}

/// `OMP_NUM_THREADS` lists a count for each level of nesting.
fn threads(list: &str) -> usize {
    list.split(',').filter_map(|count| count.trim().parse().ok()).fold(1, usize::saturating_mul).max(1)
}
