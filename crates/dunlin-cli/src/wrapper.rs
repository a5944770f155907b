//! The compiler wrappers: they add Dunlin's headers and library to a compiler's command line.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, ensure};
use dunlin_job::settings;

use crate::modules::Modules;
use crate::{VERSION, print, say, tree};

#[derive(Clone, Copy, PartialEq)]
pub enum Abi {
    Mpich,
    Standard,
}

impl Abi {
    pub fn definition(self) -> Option<&'static str> {
        (self == Abi::Standard).then_some("-DMPI_ABI")
    }

    pub fn library(self) -> &'static str {
        if self == Abi::Standard { "-lmpi_abi" } else { "-lmpi" }
    }
}

#[derive(PartialEq)]
struct Language {
    extensions: &'static [&'static str],
    compiler: &'static str,
    /// These choose another compiler. The flag wins, and then the first variable.
    flag: &'static str,
    variables: [&'static str; 3],
}

const C: Language =
    Language { extensions: &["c"], compiler: "cc", flag: "-cc=", variables: [settings::CC, "MPICH_CC", "OMPI_CC"] };
const CXX: Language = Language {
    extensions: &["cpp", "cc", "cxx", "C"],
    compiler: "c++",
    flag: "-cxx=",
    variables: [settings::CXX, "MPICH_CXX", "OMPI_CXX"],
};

const FORTRAN: Language = Language {
    extensions: &["f", "for", "f90", "f95", "f03", "f08", "F", "FOR", "F90", "F95", "F03", "F08"],
    compiler: "gfortran",
    flag: "-fc=",
    variables: [settings::FC, "MPICH_FC", "OMPI_FC"],
};

impl Language {
    /// The compiler's words, of which there is at least one, and the rest of `words`.
    fn compiler_for<'a>(&self, words: &'a [OsString]) -> (Vec<OsString>, Vec<&'a OsString>) {
        let Language { compiler, flag, variables, .. } = *self;
        let (choices, words): (Vec<_>, Vec<_>) =
            words.iter().partition(|word| word.as_bytes().starts_with(flag.as_bytes()));
        let chosen = choices.last().map(|choice| OsStr::from_bytes(&choice.as_bytes()[flag.len()..]).to_owned());
        let chosen = chosen.or_else(|| variables.iter().filter_map(std::env::var_os).find(|value| !value.is_empty()));
        // As with make's CC, the value may have several words, such as "ccache gcc".
        let chosen = chosen.unwrap_or_default();
        let parts = chosen.as_bytes().split(u8::is_ascii_whitespace).filter(|part| !part.is_empty());
        let parts: Vec<_> = parts.map(|part| OsStr::from_bytes(part).to_owned()).collect();
        (if parts.is_empty() { vec![compiler.into()] } else { parts }, words)
    }
}

pub struct Wrapper {
    pub name: &'static str,
    language: Language,
    abi: Abi,
}

pub static WRAPPERS: [Wrapper; 7] = [
    Wrapper { name: "mpicc", language: C, abi: Abi::Mpich },
    Wrapper { name: "mpicc_abi", language: C, abi: Abi::Standard },
    Wrapper { name: "mpicxx", language: CXX, abi: Abi::Mpich },
    Wrapper { name: "mpic++", language: CXX, abi: Abi::Mpich },
    Wrapper { name: "mpifort", language: FORTRAN, abi: Abi::Mpich },
    Wrapper { name: "mpif90", language: FORTRAN, abi: Abi::Mpich },
    Wrapper { name: "mpif77", language: FORTRAN, abi: Abi::Mpich },
];

const STOP_BEFORE_LINKING: [&str; 6] = ["-c", "-S", "-E", "-M", "-MM", "-fsyntax-only"];
/// With only these, a compiler describes itself. Given a library too, it would try to link.
const ABOUT_THE_COMPILER: [&str; 4] = ["-v", "-V", "--version", "--help"];

impl Wrapper {
    pub fn named(name: &str) -> Option<&'static Wrapper> {
        WRAPPERS.iter().find(|wrapper| wrapper.name == name)
    }

    pub fn for_source(path: &Path) -> Option<&'static Wrapper> {
        let extension = path.extension()?.to_str()?;
        WRAPPERS.iter().find(|wrapper| wrapper.language.extensions.contains(&extension))
    }

    pub fn is_for_fortran(&self) -> bool {
        self.language == FORTRAN
    }

    pub fn run(&self, words: &[OsString]) -> Result<ExitCode> {
        let tree = tree::find()?;
        ensure!(!words.is_empty(), "no input files; `{} -show` prints the compiler's command", self.name);
        let flags = || self.flags(&tree, &self.language.compiler_for(words).0);
        for (index, word) in words.iter().enumerate() {
            let flag = word.to_str().and_then(|word| word.strip_prefix("--").or(word.strip_prefix('-')));
            return match flag {
                Some("show" | "showme") => {
                    let command = self.command(&tree, &[&words[..index], &words[index + 1..]].concat())?;
                    show([command.get_program()].into_iter().chain(command.get_args()))
                }
                Some("showme:compile") => show(flags()?.0),
                Some("showme:link") => show(flags()?.1?),
                Some("showme:version") => print(format!("{}: Dunlin {VERSION}\n", self.name)),
                _ => continue,
            };
        }
        if words == ["--help"] {
            return print(self.usage());
        }
        if words == ["-v"] {
            say(format!("{} for Dunlin version {VERSION}\n", self.name))?;
        }
        let mut command = self.command(&tree, words)?;
        Err(command.exec()).with_context(|| {
            format!(
                "cannot run {}; {} chooses the compiler",
                command.get_program().display(),
                self.language.variables[0]
            )
        })
    }

    fn usage(&self) -> String {
        let (name, Language { compiler, flag, variables: [variable, ..], .. }) = (self.name, &self.language);
        let choice = format!("{flag}COMMAND");
        format!(
            "Usage: {name} [COMPILER FLAGS] FILE...\n\n\
             Runs {compiler} with Dunlin's headers and library. Other flags go to the compiler.\n\n  \
             -show             print the command without running it\n  \
             --showme:compile  print the flags for compiling\n  \
             --showme:link     print the flags for linking\n  \
             --showme:version  print Dunlin's version\n  \
             {choice:17} use another compiler (default: ${variable}, or {compiler})\n"
        )
    }

    /// The compiler's command for the user's `words`.
    pub fn command(&self, tree: &Path, words: &[OsString]) -> Result<Command> {
        let (compiler, words) = self.language.compiler_for(words);
        let among = |flags: &[&str], word: &OsString| flags.iter().any(|flag| word == flag);
        let asks = !words.is_empty() && words.iter().all(|word| among(&ABOUT_THE_COMPILER, word));
        let (compile_flags, link_flags) = self.flags(tree, &compiler)?;
        let mut command = Command::new(&compiler[0]);
        command.args(&compiler[1..]).args(compile_flags).args(&words);
        if !asks && !words.iter().any(|word| among(&STOP_BEFORE_LINKING, word)) {
            command.args(link_flags?);
        }
        Ok(command)
    }

    /// The flags for compiling, and for linking.
    fn flags(&self, tree: &Path, compiler: &[OsString]) -> Result<(Vec<OsString>, Result<Vec<OsString>>)> {
        let (mut compile, mut libraries) = (Vec::new(), Vec::new());
        if self.is_for_fortran() {
            let modules = Modules::for_compiler(tree, compiler)?;
            if compiler == [FORTRAN.compiler] {
                // The tree may be read-only.
                modules.publish(tree).ok();
            }
            // These come first, since those beside the headers may be another compiler's.
            compile
                .extend([with_path("-I", &modules.folder)].into_iter().chain(modules.compile_flag().map(Into::into)));
            libraries.extend(modules.archive().map(Into::into).into_iter().chain(["-lmpifort".into()]));
        }
        compile
            .extend([with_path("-I", &tree.join("include"))].into_iter().chain(self.abi.definition().map(Into::into)));
        libraries.push(self.abi.library().into());
        Ok((compile, search_flags(&tree.join("lib")).map(|search| [search, libraries].concat())))
    }
}

/// Gives a new tree the modules of the usual Fortran compiler, if there is one.
pub fn publish_modules(tree: &Path) {
    Modules::for_compiler(tree, &[FORTRAN.compiler.into()]).and_then(|modules| modules.publish(tree)).ok();
}

fn search_flags(folder: &Path) -> Result<Vec<OsString>> {
    let has = |byte| folder.as_os_str().as_bytes().contains(&byte);
    ensure!(!has(b':'), "programs cannot load a library from {}, because its path has a colon", folder.display());
    let search_at_run_time = match has(b',') {
        true => vec!["-Xlinker".into(), "-rpath".into(), "-Xlinker".into(), folder.into()],
        false => vec!["-Wl,-rpath".into(), with_path("-Wl,", folder)],
    };
    Ok([vec![with_path("-L", folder)], search_at_run_time].concat())
}

fn with_path(flag: &str, path: &Path) -> OsString {
    [flag.as_ref(), path.as_os_str()].into_iter().collect()
}

fn show(words: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<ExitCode> {
    let quoted: Vec<_> = words.into_iter().map(|word| quote(word.as_ref().as_bytes())).collect();
    print([quoted.join(&b' '), b"\n".into()].concat())
}

/// Quotes a word for a shell. CMake reads only double quotes, and only after the flag, as in `-I"/a b"`.
fn quote(word: &[u8]) -> Vec<u8> {
    if !word.is_empty() && word.iter().all(|byte| byte.is_ascii_alphanumeric() || b"+,-./:=@_%".contains(byte)) {
        return word.into();
    }
    let flag = ["-I", "-L", "-Wl,"].into_iter().find(|flag| word.starts_with(flag.as_bytes())).unwrap_or_default();
    let escaped = word[flag.len()..]
        .iter()
        .flat_map(|&byte| b"\"$\\`".contains(&byte).then_some(b'\\').into_iter().chain([byte]));
    flag.bytes().chain(*b"\"").chain(escaped).chain(*b"\"").collect()
}
