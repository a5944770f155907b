//! Turns a plan's programs into commands: finds each one, and builds its environment.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::{Context, anyhow};
use dunlin_job::{Settings, settings};

use crate::Failure;
use crate::os::{self, spawn::Command};
use crate::plan::{App, Plan};

/// Changes the environment of a program so that it loads Dunlin's libraries.
pub type DropIn = fn(&Path, &mut BTreeMap<OsString, OsString>) -> anyhow::Result<()>;

static DROP_IN: OnceLock<DropIn> = OnceLock::new();

/// For a launcher that has the libraries to offer. It applies to every program that this process starts.
pub fn offer_libraries(drop_in: DropIn) {
    DROP_IN.get_or_init(|| drop_in);
}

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
        // A program that is its own launcher has no libraries to offer, and cannot start a job for a rank.
        if let Some(launcher) = DROP_IN.get().and_then(|_| std::env::current_exe().ok()) {
            environment.insert(settings::LAUNCHER.into(), launcher.into());
        }
        // One message here spares the user one from each rank.
        let settings = Settings::from_variables(&environment).map_err(anyhow::Error::from)?;

        let folder = app.folder.as_deref().map(Path::new).map(working_folder).transpose()?;
        if let Some(folder) = &folder {
            environment.insert("PWD".into(), folder.into());
        }
        let path =
            find(&app.program, folder.as_deref(), &environment).map_err(|error| cannot_run(&app.program, error))?;
        if let Some(drop_in) = DROP_IN.get().filter(|_| settings.drop_in) {
            drop_in(&path, &mut environment)?;
        }
        let threads = environment.get(OsStr::new("OMP_NUM_THREADS")).and_then(|list| list.to_str()).map_or(1, threads);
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
