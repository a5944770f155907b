//! Fortran's modules. Their format belongs to one compiler, so they are compiled for each as it is first used.

use std::ffi::OsString;
use std::fs::{self, File, Permissions};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use anyhow::{Context, Result, ensure};

use crate::tree;

const SOURCE: &str = "include/dunlin_modules.F90";

/// Since its version 10, gfortran otherwise refuses a program that passes two types to one routine of `mpif.h`.
pub const ANY_BUFFER: &str = "-fallow-argument-mismatch";
/// This empty file says that the compiler takes that flag.
const TAKES_ANY_BUFFER: &str = "any-buffer";
/// The modules' own code, for a compiler whose names for it `libmpifort` lacks.
const ARCHIVE: &str = "libdunlin_modules.a";

/// A folder of compiled modules.
pub struct Modules {
    pub folder: PathBuf,
}

impl Modules {
    /// Puts the modules beside the headers too, where builds that do not use the wrappers look.
    pub fn publish(&self, tree: &Path) -> Result<()> {
        let folder = tree.join("include");
        for entry in fs::read_dir(&self.folder)? {
            let (path, name) = entry.map(|entry| (entry.path(), entry.file_name()))?;
            let (copy, is_module) = (folder.join(name), path.extension().is_some_and(|extension| extension == "mod"));
            if is_module && fs::read(&copy).ok() != Some(fs::read(&path)?) {
                tree::replace(&copy, |draft| Ok(fs::copy(&path, draft).map(drop)?))?;
            }
        }
        Ok(())
    }

    pub fn compile_flag(&self) -> Option<&'static str> {
        self.folder.join(TAKES_ANY_BUFFER).exists().then_some(ANY_BUFFER)
    }

    pub fn archive(&self) -> Option<PathBuf> {
        Some(self.folder.join(ARCHIVE)).filter(|archive| archive.exists())
    }

    /// They are kept in the tree, or in the user's cache if the tree is read-only.
    pub fn for_compiler(tree: &Path, compiler: &[OsString]) -> Result<Self> {
        let source = tree.join(SOURCE);
        let text = fs::read(&source).with_context(|| format!("cannot read {}", source.display()))?;
        let version = output(command(compiler).arg("--version"))?;
        let key = (text, compiler, version.stdout, version.stderr);
        let name = format!("lib/fortran/{:016x}", BuildHasherDefault::<DefaultHasher>::default().hash_one(key));
        let folders: Vec<_> = [tree.to_owned()].into_iter().chain(tree::cache()).map(|home| home.join(&name)).collect();
        if let Some(folder) = folders.iter().find(|folder| folder.exists()) {
            return Ok(Self { folder: folder.clone() });
        }
        let lock_for = |folder: &Path| {
            fs::create_dir_all(folder.parent()?).and_then(|()| File::create(folder.with_extension("lock"))).ok()
        };
        let (lock, folder) = folders
            .into_iter()
            .find_map(|folder| Some((lock_for(&folder)?, folder)))
            .context("there is nowhere to keep Fortran's modules; set XDG_CACHE_HOME to a folder that you can write")?;
        // Under `make -j`, one wrapper compiles and the others wait. Without locks they all do, and the first wins.
        lock.lock().ok();
        if !folder.exists() {
            let draft = tempfile::tempdir_in(folder.with_file_name(""))?;
            compile(compiler, &source, draft.path())?;
            fs::set_permissions(&draft, Permissions::from_mode(0o755))?;
            fs::rename(&draft, &folder).or_else(|error| if folder.exists() { Ok(()) } else { Err(error) })?;
        }
        Ok(Self { folder })
    }
}

fn compile(compiler: &[OsString], source: &Path, folder: &Path) -> Result<()> {
    let run = |command: &mut Command| output(command.current_dir(folder));
    let result = run(command(compiler).args(["-c", "-fPIC", "-o", "modules.o"]).arg(source))?;
    let (name, complaint) = (compiler[0].display(), String::from_utf8_lossy(&result.stderr));
    ensure!(result.status.success(), "{name} cannot compile {}:\n{}", source.display(), complaint.trim_end());
    // Only gfortran compresses its modules.
    if fs::read(folder.join("mpi.mod")).is_ok_and(|module| module.starts_with(b"\x1f\x8b")) {
        if run(command(compiler).args([ANY_BUFFER, "-fsyntax-only", "-xf95", "/dev/null"]))?.status.success() {
            fs::write(folder.join(TAKES_ANY_BUFFER), "")?;
        }
    } else {
        ensure!(run(Command::new("ar").args(["rcs", ARCHIVE, "modules.o"]))?.status.success(), "ar failed");
    }
    Ok(fs::remove_file(folder.join("modules.o"))?)
}

/// A relative path to the compiler still works from another folder.
fn command(compiler: &[OsString]) -> Command {
    let program = Path::new(&compiler[0]);
    let from_anywhere = std::path::absolute(program).ok().filter(|_| program.components().count() > 1);
    let mut command = Command::new(from_anywhere.as_deref().unwrap_or(program));
    command.args(&compiler[1..]);
    command
}

fn output(command: &mut Command) -> Result<Output> {
    let result = command.stdin(Stdio::null()).env("LC_ALL", "C").output();
    result.with_context(|| {
        format!("cannot run {}; {} chooses the compiler", command.get_program().display(), dunlin_job::settings::FC)
    })
}
