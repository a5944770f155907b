//! An installed Dunlin for tests to use, as a user would.

#![allow(dead_code, reason = "each test program uses a part")]

pub mod running;

use std::fs::{self, File};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::OnceLock;

pub const DUNLIN: &str = env!("CARGO_BIN_EXE_dunlin");

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Abi {
    Mpich,
    Standard,
}

/// Makes `path` unless it is newer than `inputs`. Threads and processes take turns.
fn refresh(path: &Path, inputs: impl IntoIterator<Item = PathBuf>, make: impl FnOnce()) {
    let lock = File::create(path.with_added_extension("lock")).unwrap();
    lock.lock().unwrap();
    let stamp = path.with_added_extension("made");
    let time = |path: &Path| fs::metadata(path).and_then(|status| status.modified()).ok();
    if !path.exists() || inputs.into_iter().any(|input| time(&input) >= time(&stamp)) {
        make();
        fs::write(stamp, "made").unwrap();
    }
    // A child that another thread is starting may share the descriptor for a moment.
    lock.unlock().unwrap();
}

/// Where this build is installed.
pub fn prefix() -> &'static Path {
    static PREFIX: OnceLock<PathBuf> = OnceLock::new();
    PREFIX.get_or_init(|| {
        let profile = Path::new(DUNLIN).parent().and_then(Path::file_name).unwrap();
        let prefix = Path::new(env!("CARGO_TARGET_TMPDIR")).join(profile).join("prefix");
        fs::create_dir_all(prefix.with_file_name("programs")).unwrap();
        refresh(&prefix, [DUNLIN.into()], || install(&prefix));
        prefix
    })
}

pub fn install(prefix: &Path) {
    succeed(Command::new(DUNLIN).args(["install", "--prefix"]).arg(prefix));
}

/// Builds a C or C++ program, again only if Dunlin or a file in the source's folder has changed.
pub fn compile(source: &Path, abi: Abi) -> PathBuf {
    let source = source.canonicalize().unwrap_or_else(|error| panic!("{}: {error}", source.display()));
    let key = BuildHasherDefault::<DefaultHasher>::default().hash_one((&source, abi));
    let program =
        prefix().with_file_name("programs").join(format!("{}-{key:x}", source.file_stem().unwrap().display()));
    let wrapper = match (source.extension().is_some_and(|extension| extension == "cpp"), abi) {
        (true, Abi::Mpich) => "mpicxx",
        (true, Abi::Standard) => panic!("there is no C++ wrapper for the standard ABI"),
        (false, Abi::Mpich) => "mpicc",
        (false, Abi::Standard) => "mpicc_abi",
    };
    let neighbours = fs::read_dir(source.parent().unwrap()).unwrap().map(|entry| entry.unwrap().path());
    refresh(&program, neighbours.chain([DUNLIN.into()]), || {
        let flags = ["-Wall", "-Werror", "-O1", "-g", "-pthread"];
        succeed(tool(wrapper).args(flags).arg(&source).arg("-o").arg(&program).arg("-lm"));
    });
    program
}

/// An installed command.
pub fn tool(name: &str) -> Command {
    let mut command = Command::new(prefix().join("bin").join(name));
    // Cargo's search path would come before the one that the wrappers record.
    command.env_remove("LD_LIBRARY_PATH").stdin(Stdio::null());
    command
}

/// The launcher, with a time limit that ends a hung job.
pub fn mpiexec() -> Command {
    let mut command = tool("mpiexec");
    command.env("MPIEXEC_TIMEOUT", "120");
    command
}

/// How a command ended, and what it wrote.
#[derive(Debug)]
pub struct Outcome {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Outcome {
    fn from(output: Output) -> Outcome {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Outcome { code: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }
}

pub fn outcome(command: &mut Command) -> Outcome {
    command.output().unwrap_or_else(|error| panic!("{command:?}: {error}")).into()
}

/// Runs a command that must succeed, and returns its standard output.
pub fn succeed(command: &mut Command) -> String {
    let Outcome { code, stdout, stderr } = outcome(command);
    assert_eq!(code, Some(0), "{command:?}\n{stdout}{stderr}");
    stdout
}

pub fn sorted_lines(text: &str) -> Vec<&str> {
    let mut lines: Vec<_> = text.lines().collect();
    lines.sort_unstable();
    lines
}

/// A file in `tests/launch`.
pub fn launch_source(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/launch").join(name)
}

/// A job in which each of `ranks` ranks runs a shell script.
pub fn shell_job(flags: &[&str], ranks: usize, script: &str) -> Command {
    let mut command = mpiexec();
    command.args(flags).args(["-n", &ranks.to_string(), "sh", "-c", script]);
    command
}

/// A shell script that can call the installed commands.
pub fn shell(script: &str) -> Command {
    let search_path = std::env::var_os("PATH").unwrap();
    let folders = [prefix().join("bin")].into_iter().chain(std::env::split_paths(&search_path));
    let mut command = Command::new("bash");
    command.args(["-o", "pipefail", "-c", script]).env("PATH", std::env::join_paths(folders).unwrap());
    command.env("MPIEXEC_TIMEOUT", "120").env_remove("LD_LIBRARY_PATH").stdin(Stdio::null());
    command
}
