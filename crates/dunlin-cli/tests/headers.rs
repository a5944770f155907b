//! Dunlin's headers and exported symbols agree with MPICH's headers, on both ABIs.
//!
//! `MPICH_INCLUDE` names the folder with MPICH 5's `mpi.h`. Without one, the comparisons are skipped.

mod support;

use dunlin_api::{Abi, headers};
use std::collections::BTreeSet;
use std::io::Write;
use std::path::PathBuf;
use std::process::Command;
use support::succeed;
use tempfile::TempDir;

const TYPES: &str = "Aint Offset Count Comm Datatype Errhandler File Group Info Message Op Request Session Win Status \
    T_enum T_cvar_handle T_pvar_handle T_pvar_session T_event_registration T_event_instance T_cb_safety T_source_order";

/// Names in MPICH's headers that look like constants of the standard, but are its own.
const PRIVATE: &str = "MPI_H_ABI MPI_FILE_DEFINED MPI_AINT_FMT_DEC_SPEC MPI_AINT_FMT_HEX_SPEC MPI_T_BIND_INVALID \
    MPI_T_SCOPE_INVALID MPI_T_VERBOSITY_INVALID MPI_T_PVAR_CLASS_INVALID MPI_PROTO_H_INCLUDED";

/// Names in both that are not values.
const NOT_VALUES: &str = "MPI_ABI MPI_INCLUDED MPI_SOURCE MPI_TAG MPI_ERROR";

/// One ABI of one set of headers.
struct Headers {
    folder: PathBuf,
    abi: Abi,
    scratch: TempDir,
}

fn identifiers(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_')
}

impl Headers {
    fn dunlin(abi: Abi) -> Self {
        let scratch = TempDir::new().unwrap();
        for (name, text) in headers() {
            std::fs::write(scratch.path().join(name), text).unwrap();
        }
        Self { folder: scratch.path().into(), abi, scratch }
    }

    /// Dunlin's and MPICH's, for each ABI.
    fn pairs() -> Vec<(Self, Self)> {
        let cached = || std::env::home_dir().unwrap_or_default().join(".cache/mpi-peers/mpich/include");
        let named = std::env::var_os("MPICH_INCLUDE").map(PathBuf::from);
        let Some(folder) = named.or_else(|| Some(cached()).filter(|folder| folder.exists())) else {
            // The test harness hides only what goes through `eprintln!`.
            std::io::stderr().write_all(b"skipped: set MPICH_INCLUDE to the folder with MPICH's mpi.h\n").unwrap();
            return Vec::new();
        };
        let mpich = |abi| Self { folder: folder.clone(), abi, scratch: TempDir::new().unwrap() };
        Abi::ALL.map(|abi| (Self::dunlin(abi), mpich(abi))).into()
    }

    fn compile(&self, flags: &str, source: &str) -> String {
        let path = self.scratch.path().join("source.c");
        std::fs::write(&path, format!("#include <mpi.h>\n{source}")).unwrap();
        let mut cc = Command::new("cc");
        cc.current_dir(&self.scratch).arg("-I").arg(&self.folder).args(flags.split(' ')).arg(path);
        succeed(cc.args((self.abi == Abi::Standard).then_some("-DMPI_ABI")))
    }

    /// Its declarations that mention MPI, apart from MPICH's own interface for tools, each on one line.
    fn declarations(&self) -> Vec<String> {
        let text = self.compile("-E -P", "");
        let tidy = |declaration: &str| declaration.split_whitespace().collect::<Vec<_>>().join(" ");
        text.split(';')
            .filter(|declaration| declaration.contains("MPI") && !declaration.contains("QMPI"))
            .map(tidy)
            .collect()
    }

    fn constants(&self) -> BTreeSet<String> {
        let text = self.compile("-E -dM", "") + &self.declarations().join(";");
        let ignored = |name: &str| PRIVATE.split(' ').chain(NOT_VALUES.split(' ')).any(|other| other == name);
        let is_constant = |name: &&str| name.starts_with("MPI_") && name.to_uppercase() == *name && !ignored(name);
        identifiers(&text).filter(is_constant).map(String::from).collect()
    }

    /// The functions and variables that a library must define.
    fn symbols(&self) -> BTreeSet<String> {
        let name = |declaration: &String| {
            let name = identifiers(declaration.split('(').next()?).filter(|word| !word.is_empty()).last()?;
            let is_symbol = declaration.starts_with("extern") || declaration.contains('(');
            let is_standard = ["MPI_", "PMPI_", "MPIR_Dup_fn"].iter().any(|prefix| name.starts_with(prefix));
            (is_symbol && is_standard && !declaration.starts_with("typedef")).then(|| name.to_owned())
        };
        self.declarations().iter().filter_map(name).collect()
    }

    /// Prints each expression's value and the size of its type.
    fn evaluate(&self, expressions: &[String]) -> Vec<String> {
        let print = |it| format!("printf(\"{it} %ld %zu\\n\", (long)({it}), sizeof({it}));\n");
        let prints: String = expressions.iter().map(print).collect();
        self.compile("-w -o values", &format!("#include <stddef.h>\n#include <stdio.h>\nint main() {{ {prints} }}"));
        succeed(&mut Command::new(self.scratch.path().join("values"))).lines().map(String::from).collect()
    }
}

fn assert_same_names(found: &BTreeSet<String>, wanted: &BTreeSet<String>) {
    let (extra, missing) = (found - wanted, wanted - found);
    assert!(extra.is_empty() && missing.is_empty(), "extra: {extra:?}; missing: {missing:?}");
}

#[test]
fn headers_are_clean_in_c_and_cxx() {
    for headers in Abi::ALL.map(Headers::dunlin) {
        for language in ["-std=c99", "-std=c11", "-xc++"] {
            let flags = format!("{language} -fsyntax-only -pedantic -Wall -Wextra -Werror");
            headers.compile(&flags, "#if defined MPICH || defined MPICH_VERSION\n#error\n#endif\n#include <mpi.h>\n");
        }
    }
}

#[test]
fn constants_and_layouts_match() {
    for (dunlin, mpich) in Headers::pairs() {
        let (constants, symbols) = (dunlin.constants(), dunlin.symbols());
        assert_same_names(&constants, &mpich.constants());
        let is_address = |name: &String| symbols.contains(name) || dunlin.abi == Abi::Mpich && name.ends_with("DUP_FN");
        let mut expressions: Vec<_> = constants.into_iter().filter(|name| !is_address(name)).collect();
        assert!(expressions.len() > 300);
        let fortran = (dunlin.abi == Abi::Mpich).then_some("F08_status");
        for name in TYPES.split(' ').chain(fortran) {
            expressions.extend([format!("sizeof(MPI_{name})"), format!("_Alignof(MPI_{name})")]);
        }
        for status in fortran.into_iter().chain(["Status"]) {
            expressions.extend(["SOURCE", "TAG", "ERROR"].map(|field| format!("offsetof(MPI_{status}, MPI_{field})")));
        }
        for (ours, theirs) in dunlin.evaluate(&expressions).iter().zip(mpich.evaluate(&expressions)) {
            assert_eq!(*ours, theirs, "in the {} ABI", dunlin.abi.name());
        }
    }
}

/// C lets a function, a variable or a typedef be declared again only with the same type.
#[test]
fn prototypes_and_typedefs_match() {
    for (dunlin, mpich) in Headers::pairs() {
        assert_same_names(&dunlin.symbols(), &mpich.symbols());
        let mut declarations = dunlin.declarations();
        declarations.retain(|declaration| !declaration.contains(['{', '}']));
        declarations.retain(|it| it.contains('(') || it.starts_with("typedef") || it.starts_with("extern"));
        assert!(declarations.len() > 1324);
        // MPICH hides its converters behind macros.
        let unhidden: String = dunlin.symbols().iter().map(|name| format!("#undef {name}\n")).collect();
        mpich.compile("-std=c11 -fsyntax-only", &format!("{unhidden}{};\n", declarations.join(";\n")));
    }
}

/// The test above shows that the headers declare what MPICH's do.
#[test]
fn each_library_exports_what_its_header_declares() {
    for (abi, name) in [(Abi::Mpich, "libmpi.so.12"), (Abi::Standard, "libmpi_abi.so.1")] {
        let library = support::prefix().join("lib").join(name);
        let listing = succeed(Command::new("nm").args(["--dynamic", "--defined-only", "--just-symbols"]).arg(library));
        // Extensions, dunlin.h's functions, and what libmpi shares with Fortran.
        let others = "mpix_ mpii_ dunlin_ mpipriv mpifcmb mpir_f08_ __mpi_f08_";
        let names =
            listing.lines().filter(|name| !others.split(' ').any(|start| name.to_lowercase().starts_with(start)));
        assert_same_names(&names.map(String::from).collect(), &Headers::dunlin(abi).symbols());
    }
}
