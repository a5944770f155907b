//! The installed tree, the compiler wrappers, and the build tools that find them.

mod support;

use std::fs;

use support::running::Running;
use support::{Abi, DUNLIN, compile, install, launch_source, outcome, shell, sorted_lines, succeed};

const TWO_RANKS: [&str; 2] = ["0 of 2: 1", "1 of 2: 1"];

/// Installs Dunlin, moves it to a folder called `name`, and runs a script that must leave the program `hello`.
fn build_with(name: &str, script: &str) {
    let folder = tempfile::tempdir().unwrap();
    let prefix = folder.path().join(name);
    install(&folder.path().join("first"));
    fs::rename(folder.path().join("first"), &prefix).unwrap();
    let mut command = shell(&format!("set -e; PATH=$PREFIX/bin:$PATH; {{ {script}; }} >&2; mpiexec -n 2 ./hello"));
    command.current_dir(&folder).env("PREFIX", prefix).env("SOURCES", launch_source(""));
    assert_eq!(sorted_lines(&succeed(&mut command)), TWO_RANKS);
}

#[test]
fn a_moved_tree_works_whatever_its_name() {
    for wrapper in ["mpicc", "mpicc_abi"] {
        build_with("it's a, \"b\" `c`", &format!("{wrapper} -c \"$SOURCES/hello.c\"; {wrapper} hello.o -o hello"));
    }
}

#[test]
fn show_prints_a_command_for_a_shell() {
    build_with("it's \"b\" `c`", "line=$(mpicc -show \"$SOURCES/hello.c\" -o hello); test ! -e hello; eval \"$line\"");
}

#[test]
fn cmake_finds_it() {
    build_with("my mpi", "cmake \"$SOURCES\"; cmake --build .; mpiexec ./hello_cxx");
}

#[test]
fn meson_finds_it() {
    build_with(
        "my mpi",
        "MPICC=mpicc PKG_CONFIG_LIBDIR=/none meson setup build \"$SOURCES\"; ninja -C build; ln -s build/hello",
    );
}

#[test]
fn pkg_config_finds_it() {
    for package in ["mpi", "mpi_abi"] {
        let flags = format!("$(PKG_CONFIG_PATH=$PREFIX/lib/pkgconfig pkg-config --cflags --libs {package})");
        build_with("my mpi", &format!("eval \"cc '$SOURCES/hello.c' -o hello {flags}\""));
    }
}

#[test]
fn programs_ask_for_each_abis_library_by_its_name() {
    for (abi, name) in [(Abi::Mpich, "[libmpi.so.12]"), (Abi::Standard, "[libmpi_abi.so.1]")] {
        let program = compile(&launch_source("hello.c"), abi);
        assert!(succeed(shell("readelf -d \"$0\"").arg(program)).contains(name));
    }
}

#[test]
fn the_compiler_can_be_chosen_and_asked() {
    let shown = succeed(&mut shell("DUNLIN_CC='ccache gcc' mpicc -show -c a.c; MPICH_CXX=one mpic++ -cxx=two -show"));
    let [c, cxx] = shown.lines().collect::<Vec<_>>()[..] else { panic!("{shown}") };
    assert!(c.starts_with("ccache gcc -I") && c.ends_with(" -c a.c"), "{c}");
    assert!(cxx.starts_with("two -I") && cxx.ends_with(" -lmpi"), "{cxx}");
    succeed(&mut shell("mpicc -v && mpicxx --version"));
    assert!(outcome(&mut shell("DUNLIN_CC=no-such-cc mpicc a.c")).stderr.contains("cannot run no-such-cc"));
}

#[test]
fn reinstalling_does_not_disturb_a_running_job() {
    let folder = tempfile::tempdir().unwrap();
    install(folder.path());
    let script = "bin/mpicc \"$0\" -o fault && bin/mpiexec -n 2 ./fault system 'bin/dunlin install --prefix .'";
    let result = Running::start(shell(script).arg(launch_source("fault.c")).current_dir(&folder)).finish();
    assert!(result.code == Some(0) && result.stdout.contains("Installed"), "{result:?}");
}

#[test]
fn a_source_file_runs_with_nothing_installed() {
    let cache = tempfile::tempdir().unwrap();
    let run =
        |source| outcome(shell("\"$0\" run -n 2 \"$1\"").arg(DUNLIN).arg(source).env("XDG_CACHE_HOME", cache.path()));
    assert_eq!(sorted_lines(&run(launch_source("hello.c")).stdout), TWO_RANKS);
    assert_eq!(sorted_lines(&run(launch_source("hello.cpp")).stdout), ["C++ rank 0", "C++ rank 1"]);

    let broken = cache.path().join("broken.c");
    fs::write(&broken, "int main(void) { return }").unwrap();
    let result = run(broken);
    assert!(result.code == Some(1) && result.stderr.contains("broken.c:1") && result.stderr.contains("cannot compile"));
}

#[test]
fn every_command_has_help() {
    let listed = succeed(&mut shell("dunlin --help | sed -n '/^Commands/,/^$/s/^  \\([a-z]*\\) .*/dunlin \\1/p'"));
    let installed = fs::read_dir(support::prefix().join("bin")).unwrap().map(|entry| entry.unwrap().file_name());
    let installed: Vec<_> = installed.flat_map(|name| name.into_string()).collect();
    assert!(listed.contains("dunlin doctor"), "{listed}");
    for command in listed.lines().filter(|line| *line != "dunlin help").chain(installed.iter().map(String::as_str)) {
        assert!(succeed(&mut shell(&format!("{command} --help"))).contains("Usage: "), "{command}");
    }
}

#[test]
fn bash_completes_commands_and_flags() {
    let complete = |line: &str| {
        let script = format!(
            "source <(dunlin completions bash); COMP_WORDS=({line}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
             _$COMP_WORDS $COMP_WORDS ${{COMP_WORDS[-1]}} ${{COMP_WORDS[-2]}}; echo ${{COMPREPLY[@]}}"
        );
        succeed(&mut shell(&script))
    };
    assert_eq!(complete("dunlin doc"), "doctor\n");
    assert_eq!(complete("dunlin run --bi"), "--bind-to\n");
    assert_eq!(complete("mpiexec -n 2 --time"), "--timeout\n");
}
