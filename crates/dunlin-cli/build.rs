//! Builds a shared library for each ABI, and lists them and the headers for the command to embed.
//!
//! `cargo install` delivers only programs, and a program cannot depend on a `cdylib`. So this runs a second Cargo on a
//! small workspace that it writes.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The crate's name, the library's SONAME, and its ABI.
const LIBRARIES: [(&str, &str, &str); 2] =
    [("mpi", "libmpi.so.12", "Mpich"), ("mpi_abi", "libmpi_abi.so.1", "Standard")];

/// `libmpifort` is linked to the first of those, and finds it in its own folder.
const FORTRAN: (&str, &str) = ("mpifort", "libmpifort.so.12");

/// Panics unwind, as they do by default, so that a C++ exception from a user's callback can pass through.
const PROFILES: &str = r#"
[profile.dev]
opt-level = 1
debug = "line-tables-only"

[profile.dev.package.dunlin-fortran]
debug = false
debug-assertions = false
incremental = false

[profile.release]
lto = "fat"
codegen-units = 1
strip = "debuginfo"
"#;

fn main() -> Result<(), String> {
    // Only the message: a backtrace would bury the compiler's errors.
    embed().map_err(|error| format!("{error:#}"))
}

fn embed() -> Result<()> {
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let mut files: Vec<_> = dunlin_api::headers()
        .into_iter()
        .chain(dunlin_api::fortran_files())
        .map(|(name, text)| (format!("include/{name}"), text.into_bytes()))
        .collect();
    // Clippy makes no program, so it needs no library.
    println!("cargo::rerun-if-env-changed=CLIPPY_ARGS");
    if env::var_os("CLIPPY_ARGS").is_none() {
        // OUT_DIR's name changes with features and dependencies; the profile's folder does not.
        let stable = out.ancestors().find(|folder| folder.ends_with("build")).and_then(Path::parent).unwrap_or(&out);
        let built = build_libraries(&stable.join("dunlin-libraries"))?;
        for (name, soname) in LIBRARIES.map(|(name, soname, _)| (name, soname)).into_iter().chain([FORTRAN]) {
            files.push((format!("lib/{soname}"), fs::read(built.join(format!("lib{name}.so")))?));
        }
        files.push(("lib/libdunlin_audit.so".to_owned(), build_auditor(&out)?));
    }

    let mut list = String::new();
    for (name, bytes) in &files {
        write_if_changed(&out.join(name), bytes)?;
        list += &format!("({name:?}, include_bytes!({:?})),", out.join(name));
    }
    write_if_changed(&out.join("files.rs"), format!("&[{list}]"))?;
    let mut hasher = DefaultHasher::new();
    files.hash(&mut hasher);
    println!("cargo::rustc-env=CONTENT_HASH={:016x}", hasher.finish());
    Ok(())
}

/// It has no `std`, and so cannot share the profile of libraries that unwind.
fn build_auditor(out: &Path) -> Result<Vec<u8>> {
    let (source, built) = ("src/drop_in/audit", out.join("auditor.so"));
    println!("cargo::rerun-if-changed={source}");
    let flags = "--edition=2024 --crate-type=cdylib --crate-name=dunlin_audit -Cpanic=abort -Copt-level=2 -Clto \
                 -Cstrip=symbols -Clink-arg=-nostdlib -Clink-arg=-Wl,-z,defs";
    let mut rustc = Command::new(env::var("RUSTC")?);
    rustc.args(flags.split(' ')).args(["--target", &env::var("TARGET")?]).arg(format!("{source}/mod.rs"));
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    ensure!(rustc.arg("-o").arg(&built).status()?.success(), "the loader's auditor did not build");
    Ok(fs::read(built)?)
}

/// Returns the folder that holds the libraries.
fn build_libraries(workspace: &Path) -> Result<PathBuf> {
    let here = PathBuf::from(env::var("CARGO_MANIFEST_DIR")?);
    let (target, profile) = (env::var("TARGET")?, env::var("PROFILE")?);
    let built = workspace.join("target").join(&target).join(&profile);
    write_workspace(workspace, &here, &built)?;
    let program = env::var("CARGO")?;
    let cargo = |arguments: &[&str]| {
        // Starting from here, it reads the same Cargo configuration as the outer build.
        let mut command = Command::new(&program);
        command.current_dir(&here).args(arguments).args(["--target", &target]);
        command.arg("--manifest-path").arg(workspace.join("Cargo.toml"));
        // The outer build holds the lock on its own folders.
        for folder in ["CARGO_TARGET_DIR", "CARGO_BUILD_BUILD_DIR"] {
            command.env(folder, workspace.join("target"));
        }
        command.env_remove("RUSTC_WORKSPACE_WRAPPER").status().map(|status| status.success())
    };
    // The outer build has fetched only what the command itself needs.
    ensure!(cargo(&["fetch", "--offline", "--quiet"])? || cargo(&["fetch"])?, "cannot fetch the library's crates");
    let name = if profile == "release" { "release" } else { "dev" };
    let build = |packages: &[&str]| cargo(&[&["build", "--offline", "--profile", name], packages].concat());
    ensure!(build(&["--workspace", "--exclude", FORTRAN.0])?, "the MPI library did not build");
    ensure!(build(&["--package", FORTRAN.0])?, "the Fortran library did not build");
    Ok(built)
}

fn write_workspace(workspace: &Path, here: &Path, built: &Path) -> Result<()> {
    let parent = here.parent().context("the crate has no parent folder")?;
    // Packaged crates are unpacked side by side, with the version in each folder's name.
    let packaged = here.join("Cargo.toml.orig").exists();
    let suffix = if packaged { format!("-{VERSION}") } else { String::new() };
    let root = if packaged { here.to_owned() } else { parent.join("..") };

    let mut patches = Vec::new();
    let mut inputs = vec![root.join("Cargo.toml"), root.join("Cargo.lock")];
    for entry in fs::read_dir(parent)? {
        let (folder, name) = entry.map(|entry| (entry.path(), entry.file_name().display().to_string()))?;
        if let Some(name) = name.strip_suffix(&suffix).filter(|name| *name == "dunlin" || name.starts_with("dunlin-"))
            && !["dunlin-cli", "dunlin-launch"].contains(&name)
            && folder.join("Cargo.toml").exists()
        {
            patches.push(format!("{name} = {{ path = {folder:?} }}\n"));
            inputs.extend(["Cargo.toml", "build.rs", "src"].map(|part| folder.join(part)));
        }
    }
    for input in inputs.iter().filter(|input| input.exists()) {
        println!("cargo::rerun-if-changed={}", input.display());
    }

    patches.sort();
    let (source, patches) = match packaged {
        true => (format!("version = \"={VERSION}\""), format!("[patch.crates-io]\n{}", patches.concat())),
        false => (format!("path = {:?}", parent.join("dunlin")), String::new()),
    };
    let members = [LIBRARIES[0].0, LIBRARIES[1].0, FORTRAN.0];
    let manifest = format!("[workspace]\nresolver = \"3\"\nmembers = {members:?}\n{PROFILES}\n{patches}");
    write_if_changed(&workspace.join("Cargo.toml"), manifest)?;
    if root.join("Cargo.lock").exists() {
        write_if_changed(&workspace.join("Cargo.lock"), fs::read(root.join("Cargo.lock"))?)?;
    }
    for (name, soname, abi) in LIBRARIES {
        let manifest = format!(
            "[package]\nname = {name:?}\nversion = {VERSION:?}\nedition = \"2024\"\n\
             [lib]\ncrate-type = [\"cdylib\"]\n[dependencies]\n\
             dunlin = {{ {source}, default-features = false, features = [\"c\"] }}\n"
        );
        // The library is never unloaded, because `stdout` uses a buffer inside it.
        let link = format!("cargo::rustc-link-arg-cdylib=-Wl,-soname,{soname},-z,nodelete");
        let folder = workspace.join(name);
        write_if_changed(&folder.join("Cargo.toml"), manifest)?;
        write_if_changed(&folder.join("build.rs"), format!("fn main() {{ println!({link:?}); }}\n"))?;
        write_if_changed(&folder.join("src/lib.rs"), format!("dunlin::export_library!({abi});\n"))?;
    }
    let source = if packaged { source } else { format!("path = {:?}", parent.join("dunlin-fortran")) };
    write_fortran_crate(&workspace.join(FORTRAN.0), &source, built)
}

fn write_fortran_crate(folder: &Path, source: &str, built: &Path) -> Result<()> {
    let (name, soname) = FORTRAN;
    let manifest = format!(
        "[package]\nname = {name:?}\nversion = {VERSION:?}\nedition = \"2024\"\n\
         [lib]\ncrate-type = [\"cdylib\"]\n[dependencies]\ndunlin-fortran = {{ {source} }}\n"
    );
    let arguments =
        [format!("-Wl,-soname,{soname},-rpath,$ORIGIN,-z,defs"), built.join("libmpi.so").display().to_string()];
    let link = arguments.map(|argument| format!("cargo::rustc-link-arg-cdylib={argument}")).join("\n");
    write_if_changed(&folder.join("Cargo.toml"), manifest)?;
    write_if_changed(&folder.join("build.rs"), format!("fn main() {{ println!(\"{{}}\", {link:?}); }}\n"))?;
    write_if_changed(&folder.join("src/lib.rs"), "extern crate dunlin_fortran;\n")
}

/// Leaves an unchanged file's time alone, so that Cargo rebuilds nothing for it.
fn write_if_changed(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    if !fs::read(path).is_ok_and(|old| old == contents.as_ref()) {
        path.parent().map(fs::create_dir_all).transpose()?;
        fs::write(path, contents).with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(())
}
