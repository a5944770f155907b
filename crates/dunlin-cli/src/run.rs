//! `dunlin run`, `mpiexec` and `mpirun`.

use std::ffi::OsString;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::{Path, PathBuf};
use std::process::{ExitCode, Stdio};

use anyhow::{Context, Result, ensure};
use dunlin_launch::Request;

use crate::wrapper::Wrapper;
use crate::{VERSION, print, tree};

pub fn run(words: &[OsString]) -> Result<ExitCode> {
    let mut plan = match dunlin_launch::parse(words.iter().cloned())? {
        Request::Help => return print(dunlin_launch::USAGE),
        Request::Version => return print(format!("mpiexec (Dunlin) {VERSION}\n")),
        Request::Run(plan) => plan,
    };
    for app in &mut plan.apps {
        if let Some(wrapper) = Wrapper::for_source(&app.program) {
            let in_folder =
                app.folder.as_ref().map(|folder| Path::new(folder).join(&app.program)).filter(|path| path.exists());
            let source = in_folder.as_ref().unwrap_or(&app.program);
            app.program = compile(wrapper, source).with_context(|| format!("cannot compile {}", source.display()))?;
        }
    }
    Ok(dunlin_launch::launch(&plan))
}

/// Compiles every time, since a header may have changed. The cache keeps one program for each source file.
fn compile(wrapper: &Wrapper, source: &Path) -> Result<PathBuf> {
    let source = std::path::absolute(source)?;
    let tree = tree::find()?;
    let key = BuildHasherDefault::<DefaultHasher>::default().hash_one((source.canonicalize()?, &tree));
    let name = source.file_stem().context("it has no name")?;
    let program = tree::cache()?.join(format!("programs/{key:016x}")).join(name);
    tree::replace(&program, |draft| {
        let words = ["-O2".as_ref(), "-g".as_ref(), &*source, "-o".as_ref(), draft, "-lm".as_ref()];
        let mut command = wrapper.command(&tree, &words.map(|word: &Path| word.into()))?;
        let compiler = command.get_program().display().to_string();
        // A Fortran compiler would write the program's own modules in the current folder.
        if wrapper.is_for_fortran() {
            command.arg("-J").arg(draft.with_file_name(""));
        }
        let status = command.stdin(Stdio::null()).status().with_context(|| format!("cannot run {compiler}"))?;
        ensure!(status.success(), "{compiler} failed");
        Ok(())
    })?;
    Ok(program)
}
