//! Fortran's interfaces and wrappers. The programs in `fortran/` check their own results.

mod support;

use std::collections::BTreeSet;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use support::{DUNLIN, Outcome, outcome, prefix, shell, succeed};

/// A script that runs in an empty folder, and finds the programs in `$SOURCES` and `$EXAMPLES`.
fn in_scratch(script: &str) -> Outcome {
    let (folder, here) = (tempfile::tempdir().unwrap(), Path::new(env!("CARGO_MANIFEST_DIR")));
    let mut command = shell(&format!("set -e; {script}"));
    command.env("SOURCES", here.join("tests/fortran")).env("EXAMPLES", here.join("../../examples/fortran"));
    command.env("DUNLIN", DUNLIN).env("PREFIX", prefix()).env("XDG_CACHE_HOME", folder.path().join("cache"));
    outcome(command.current_dir(&folder))
}

fn passes(script: &str) -> String {
    let Outcome { code, stdout, stderr } = in_scratch(script);
    assert_eq!(code, Some(0), "{script}\n{stdout}{stderr}");
    stdout
}

fn program_passes(name: &str) {
    passes(&format!("mpifort -Wall -Werror -O1 \"$SOURCES/{name}.F90\" -o program; mpiexec -n 3 ./program"));
}

fn skip(reason: &str) {
    // Not `eprintln!`, which the harness would hide.
    std::io::stderr().write_all(format!("skipped: {reason}\n").as_bytes()).unwrap();
}

#[test]
fn old_programs_need_no_flag() {
    for flags in ["", "-fsecond-underscore -no-pie -fno-pie", "-fno-underscoring"] {
        passes(&format!("mpif77 {flags} \"$SOURCES/legacy.f\"; mpiexec -n 3 ./a.out"));
    }
}

#[test]
fn the_header_is_standard_in_both_forms() {
    let program = "      PROGRAM P\n      IMPLICIT NONE\n      INCLUDE \"mpif.h\"\n      END";
    passes(&format!("echo '{program}' | tee a.f > b.f90; mpifort -std=f95 -pedantic -Wall -Werror -c a.f b.f90"));
}

#[test]
fn the_mpi_module() {
    program_passes("classic");
}

#[test]
fn array_sections() {
    program_passes("sections");
}

#[test]
fn windows_files_and_spawning() {
    program_passes("objects");
}

#[test]
fn the_dunlin_module() {
    program_passes("balancing");
}

#[test]
fn c_and_fortran_share_their_objects() {
    passes(
        "mpicc -Wall -Werror -c \"$SOURCES/mixed.c\"; mpifort -Wall -Werror \"$SOURCES/mixed.F90\" mixed.o
        mpiexec -n 2 ./a.out",
    );
}

#[test]
fn an_extension_of_mpichs_ends_the_job_by_name() {
    let program = "include 'mpif.h'; call MPI_Init(i); if (MPIX_Query_cuda_support() == 0) call MPIX_Comm_revoke(0, i)";
    let Outcome { code, stderr, .. } =
        in_scratch(&format!("echo \"{program}; end\" | tr ';' '\\n' > a.f90; dunlin run -n 1 a.f90"));
    assert!(code == Some(1) && stderr.contains("MPIX_Comm_revoke: Dunlin does not have"), "{stderr}");
}

#[test]
fn a_deadlock_is_reported_at_its_fortran_line() {
    let Outcome { code, stderr, .. } = in_scratch("dunlin run -n 2 \"$SOURCES/stuck.f90\"");
    assert!(code != Some(0) && stderr.contains("MPI_Recv") && stderr.contains("stuck.f90:7"), "{stderr}");
}

#[test]
fn the_examples_run_with_nothing_installed() {
    let printed = passes("for name in pi.f ring.f90 heat.f90; do \"$DUNLIN\" run -n 3 \"$EXAMPLES/$name\"; done");
    assert_eq!(printed, "pi is 3.1415926536\nthe ranks add up to 3\nthe mean temperature is 13.178147\n");
}

#[test]
fn running_a_source_file_leaves_no_module_behind() {
    assert_eq!(passes("dunlin run -n 3 \"$SOURCES/balancing.F90\"; ls"), "cache\n");
}

#[test]
fn build_tools_find_every_interface() {
    passes("cmake \"$SOURCES\"; cmake --build .; mpiexec -n 2 ./legacy");
    passes("PKG_CONFIG_LIBDIR=/none meson setup . \"$SOURCES\"; ninja; mpiexec -n 2 ./legacy");
    passes(
        "flags=$(PKG_CONFIG_PATH=$PREFIX/lib/pkgconfig pkg-config --cflags --libs mpi-fort)
        for source in \"$SOURCES/legacy.f\" \"$EXAMPLES/heat.f90\"; do
            eval \"gfortran '$source' $flags\"; mpiexec -n 2 ./a.out
        done",
    );
}

#[test]
fn a_tree_made_without_a_compiler_can_be_moved_and_read_only() {
    // A file in the folder's place stops root too. Eight wrappers then race to make the modules, and one compiles.
    let compiled = passes(
        "PATH=/none \"$DUNLIN\" install --prefix first >&2; mv first 'my mpi'; touch 'my mpi/lib/fortran'
        printf '#!/bin/sh\\necho \"$*\" >> %s/calls\\nexec gfortran \"$@\"\\n' \"$PWD\" > logged; chmod +x logged
        seq 8 | xargs -P8 -I{} 'my mpi/bin/mpif90' -fc=./logged \"$EXAMPLES/ring.f90\" -o ring{}
        'my mpi/bin/mpiexec' -n 2 ./ring8 >&2; grep -c dunlin_modules.F90 calls",
    );
    assert_eq!(compiled, "1\n");
    assert!(in_scratch("DUNLIN_FC=no-such-fc mpifort a.f").stderr.contains("cannot run no-such-fc; DUNLIN_FC"));
}

#[test]
fn another_compiler_gets_modules_of_its_own() {
    let Ok(flang) = std::env::var("FLANG") else { return skip("set FLANG to LLVM's Fortran compiler") };
    passes(&format!("mpifort -fc='{flang}' \"$SOURCES/sections.F90\"; mpiexec -n 3 ./a.out"));
    // So Flang passes for a compiler whose descriptors Dunlin cannot read.
    passes(&format!("mpifort -fc='{flang} -U__flang__' \"$SOURCES/balancing.F90\"; mpiexec -n 3 ./a.out"));
}

fn mpich_include() -> Option<PathBuf> {
    let folder = std::env::var_os("MPICH_INCLUDE").map(PathBuf::from);
    if folder.is_none() {
        skip("set MPICH_INCLUDE to the folder with MPICH's mpif.h");
    }
    folder
}

#[test]
fn the_constants_are_mpichs() {
    let Some(theirs) = mpich_include() else { return };
    let header = fs::read_to_string(prefix().join("include/mpif.h")).unwrap();
    let known = fs::read_to_string(theirs.join("mpif.h")).unwrap();
    let names = header.lines().filter_map(|line| line.trim().strip_prefix("PARAMETER (")?.split('=').next());
    let prints: String =
        names.filter(|name| known.contains(name)).map(|it| format!("print *, \"{it}\", {it}\n")).collect();
    assert!(prints.lines().count() > 280);
    let values = |folder: &Path| {
        passes(&format!("echo 'include \"mpif.h\"\n{prints}end' > a.f90; gfortran -I{folder:?} a.f90; ./a.out"))
    };
    for (ours, theirs) in values(&prefix().join("include")).lines().zip(values(&theirs).lines()) {
        assert_eq!(ours, theirs);
    }
}

#[test]
fn every_routine_of_mpichs_library_is_there() {
    let Some(theirs) = mpich_include() else { return };
    let symbols = |library: PathBuf| -> BTreeSet<_> {
        let listed = succeed(Command::new("nm").args(["-Dj", "--defined-only"]).arg(library));
        listed.lines().map(String::from).collect()
    };
    let ours = &symbols(prefix().join("lib/libmpifort.so.12")) | &symbols(prefix().join("lib/libmpi.so.12"));
    let is_public = |name: &&String| {
        // Only MPICH's own wrappers use these: its pointers to the sentinels, and C's status as a Fortran type.
        let is_internal =
            ["MPIR_F_", "MPIR_C_", "MPI_F_ARGV", "MPI_F_ERRCODES", "c_interface", "_assign_", "c2f08", "f082c"];
        !["_init", "_fini"].contains(&name.as_str()) && !is_internal.iter().any(|part| name.contains(part))
    };
    let theirs = symbols(theirs.join("../lib/libmpifort.so.12"));
    let missing: Vec<_> = theirs.difference(&ours).filter(is_public).collect();
    assert!(theirs.len() > 3000 && missing.is_empty(), "{missing:?}");
}
