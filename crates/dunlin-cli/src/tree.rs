//! The tree of commands, headers and libraries. No file in it names its place, so it can be moved.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::modules::ANY_BUFFER;
use crate::wrapper::{self, Abi};
use crate::{VERSION, aliases, completions};

/// The headers and libraries, by their paths in the tree.
static FILES: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/files.rs"));
const CONTENT_HASH: &str = env!("CONTENT_HASH");
/// Holds `CONTENT_HASH`, and is written last.
const STAMP: &str = "lib/dunlin.stamp";

const LIBRARY_LINKS: [(&str, &str); 7] = [
    ("libmpi.so", "libmpi.so.12"),
    ("libmpich.so.12", "libmpi.so.12"),
    ("libmpich.so", "libmpi.so.12"),
    ("libmpifort.so", "libmpifort.so.12"),
    ("libmpichfort.so.12", "libmpifort.so.12"),
    ("libmpichfort.so", "libmpifort.so.12"),
    ("libmpi_abi.so", "libmpi_abi.so.1"),
];

const PACKAGES: [(&str, Abi); 6] = [
    ("dunlin", Abi::Mpich),
    ("mpi", Abi::Mpich),
    ("mpi-c", Abi::Mpich),
    ("mpi-cxx", Abi::Mpich),
    ("mpich", Abi::Mpich),
    ("mpi_abi", Abi::Standard),
];
const FORTRAN_PACKAGES: [&str; 2] = ["dunlin-fort", "mpi-fort"];

pub fn install(prefix: &Path) -> Result<()> {
    unpack(prefix)?;
    wrapper::publish_modules(&std::path::absolute(prefix)?);
    let this = std::env::current_exe().and_then(fs::read).context("cannot read this program")?;
    write(&prefix.join("bin/dunlin"), &this, 0o777)?;
    completions::files().try_for_each(|(path, script)| write(&prefix.join(path), &script, 0o666))?;
    aliases().try_for_each(|name| link(&prefix.join("bin").join(name), "dunlin"))
}

/// The tree that this program was installed in, or else a copy of its headers and libraries in the cache.
pub fn find() -> Result<PathBuf> {
    let is_current = |tree: &Path| fs::read(tree.join(STAMP)).is_ok_and(|stamp| stamp == CONTENT_HASH.as_bytes());
    let this = std::env::current_exe().context("cannot find this program")?;
    if let Some(tree) = this.ancestors().nth(2).filter(|tree| is_current(tree)) {
        return Ok(tree.into());
    }
    let tree = cache()?.join(CONTENT_HASH);
    if !is_current(&tree) {
        unpack(&tree)?;
    }
    Ok(tree)
}

pub fn cache() -> Result<PathBuf> {
    dunlin_job::names::cache_folder().context("there is no cache folder; set HOME or XDG_CACHE_HOME")
}

fn unpack(tree: &Path) -> Result<()> {
    for (name, bytes) in FILES {
        write(&tree.join(name), bytes, if name.starts_with("lib/") { 0o777 } else { 0o666 })?;
    }
    for (name, target) in LIBRARY_LINKS {
        link(&tree.join("lib").join(name), target)?;
    }
    let c =
        PACKAGES.map(|(name, abi)| (name, package_description(abi.definition().unwrap_or_default(), abi.library())));
    let fortran = FORTRAN_PACKAGES.map(|name| (name, package_description(ANY_BUFFER, "-lmpifort -lmpi")));
    for (name, description) in c.into_iter().chain(fortran) {
        write(&tree.join(format!("lib/pkgconfig/{name}.pc")), description.as_bytes(), 0o666)?;
    }
    write(&tree.join(STAMP), CONTENT_HASH.as_bytes(), 0o666)
}

fn package_description(flags: &str, libraries: &str) -> String {
    format!(
        "prefix=${{pcfiledir}}/../..\nincludedir=${{prefix}}/include\nlibdir=${{prefix}}/lib\n\n\
         Name: Dunlin\nDescription: An MPI library\nVersion: {VERSION}\n\
         Cflags: -I${{includedir}} {flags}\nLibs: -L${{libdir}} -Wl,-rpath,${{libdir}} {libraries}\n"
    )
}

fn write(path: &Path, bytes: &[u8], mode: u32) -> Result<()> {
    replace(path, |draft| {
        let file = OpenOptions::new().write(true).create_new(true).mode(mode).open(draft);
        file.and_then(|mut file| file.write_all(bytes)).with_context(|| format!("cannot write {}", path.display()))
    })
}

fn link(path: &Path, target: &str) -> Result<()> {
    replace(path, |draft| symlink(target, draft).with_context(|| format!("cannot link {}", path.display())))
}

/// Has `create` make a file, and renames it to `path`. Running programs keep the old file, and none sees half of one.
pub fn replace(path: &Path, create: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    let failed = || format!("cannot write {}", path.display());
    let folder = path.parent().with_context(failed)?;
    let scratch = fs::create_dir_all(folder).and_then(|()| tempfile::tempdir_in(folder)).with_context(failed)?;
    let draft = scratch.path().join("draft");
    create(&draft)?;
    fs::rename(draft, path).with_context(failed)
}
