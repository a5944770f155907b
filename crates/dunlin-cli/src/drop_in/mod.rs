//! Makes programs that were built against another MPI load Dunlin's libraries instead.

/// `build.rs` compiles this alone, as a shared library. It is named here for its tests and lints.
#[cfg(test)]
#[allow(dead_code, reason = "the dynamic loader is its caller")]
mod audit;

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use object::elf::{DT_NEEDED, DT_RUNPATH, FileHeader64};
use object::read::elf::{Dyn, FileHeader};
use object::{NativeEndian, ReadCache};

use crate::tree;

const AUDITOR: &str = "libdunlin_audit.so";

/// With an auditor, the loader sizes each thread's static storage before it has seen the program's libraries. Of the
/// common ones, jemalloc needs the most, 2.6 KiB. The room comes out of every thread's stack.
const STATIC_TLS: &str = "glibc.rtld.optional_static_tls=16384";

/// The libraries that compilers add, none of which loads an MPI.
const RUNTIMES: &str = "ld-linux-x86-64 ld-linux-aarch64 libc libm libmvec libdl librt libpthread libgcc_s libstdc++ \
    libgfortran libquadmath libgomp libasan libtsan liblsan libubsan libmpi libmpi_abi libmpifort";

type Environment = BTreeMap<OsString, OsString>;

/// Changes the environment that `program` is about to get.
pub fn arrange(program: &Path, environment: &mut Environment) -> Result<()> {
    let libraries =
        tree::find().context("cannot offer Dunlin's libraries (DUNLIN_DROP_IN=off skips this)")?.join("lib");
    if has_only_dunlin(program, &libraries) == Some(true) {
        return Ok(());
    }
    ensure!(
        !libraries.as_os_str().as_bytes().contains(&b':'),
        "the loader cannot use {}, whose name has a colon; move Dunlin, or set DUNLIN_DROP_IN=off",
        libraries.display()
    );
    // With an auditor, Valgrind reports that the loader frees wild pointers at exit.
    if program.ends_with("valgrind") {
        prepend(environment, "LD_LIBRARY_PATH", libraries.as_os_str(), |_| true);
    } else {
        prepend(environment, "LD_AUDIT", libraries.join(AUDITOR).as_os_str(), |old| !old.ends_with(AUDITOR.as_bytes()));
        // The last value of a tunable wins, so the user's stands.
        prepend(environment, "GLIBC_TUNABLES", STATIC_TLS.as_ref(), |old| old != STATIC_TLS.as_bytes());
    }
    Ok(())
}

/// Puts `first` at the head of a list with colons, before the entries to `keep`.
fn prepend(environment: &mut Environment, name: &str, first: &OsStr, keep: impl Fn(&[u8]) -> bool) {
    let list = environment.entry(name.into()).or_default();
    let old = list.as_bytes().split(|&byte| byte == b':').filter(|entry| !entry.is_empty() && keep(entry));
    *list = OsString::from_vec([first.as_bytes()].into_iter().chain(old).collect::<Vec<_>>().join(&b':'));
}

/// Whether `program` was linked to the MPI in `libraries` and to nothing that could load another. It needs no auditor,
/// which would upset ThreadSanitizer, and before glibc 2.35 slow every call of a library.
fn has_only_dunlin(program: &Path, libraries: &Path) -> Option<bool> {
    let file = ReadCache::new(File::open(program).ok()?);
    let sections = FileHeader64::<NativeEndian>::parse(&file).ok()?.sections(NativeEndian, &file).ok()?;
    let (entries, strings) = sections.dynamic(NativeEndian, &file).ok()??;
    let strings = sections.strings(NativeEndian, &file, strings).ok()?;
    let values = |tag| {
        let tagged = entries.iter().filter(move |entry| entry.tag(NativeEndian) == tag);
        tagged.filter_map(move |entry| strings.get(entry.val32(NativeEndian)?).ok())
    };
    let is_runtime = |name: &[u8]| {
        RUNTIMES.split(' ').any(|stem| name.strip_prefix(stem.as_bytes()).is_some_and(|rest| rest.starts_with(b".so")))
    };
    let searches_only_dunlin = values(DT_RUNPATH).any(|folders| Path::new(OsStr::from_bytes(folders)) == libraries);
    Some(searches_only_dunlin && values(DT_NEEDED).all(is_runtime))
}
