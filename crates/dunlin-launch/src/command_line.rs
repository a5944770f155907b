//! `mpiexec`'s grammar: long flags with one dash or two, and programs separated by `:`.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use dunlin_job::machine::Level;

use crate::plan::{App, Binding, Label, Plan};

pub const USAGE: &str = include_str!("usage.txt");

const MOST_RANKS: usize = 65_536;
const TIMEOUT_VARIABLE: &str = "MPIEXEC_TIMEOUT";

#[derive(Debug)]
pub enum Request {
    Run(Plan),
    Help,
    Version,
}

/// Parses the words after the command's name.
pub fn parse(mut words: impl Iterator<Item = OsString>) -> Result<Request> {
    let mut plan = Plan {
        apps: Vec::new(),
        environment: Vec::new(),
        label: Label::None,
        binding: Binding::WhereItHelps,
        timeout: match std::env::var_os(TIMEOUT_VARIABLE) {
            Some(value) if !value.is_empty() => timeout(TIMEOUT_VARIABLE, &value)?,
            _ => None,
        },
        grace: Duration::from_secs(2),
    };
    loop {
        let mut app = App { ranks: 1, ..App::default() };
        let program = loop {
            match words.next() {
                Some(word) if word == "--" => break words.next(),
                Some(word) if word.as_bytes().starts_with(b"-") => {
                    if let Some(request) = Flag::new(&word, &mut words).apply(&mut plan, &mut app)? {
                        return Ok(request);
                    }
                }
                word => break word,
            }
        };
        app.program = program.filter(|word| word != ":").context("no program to run; see `mpiexec --help`")?.into();
        let mut more = false;
        app.arguments = words.by_ref().inspect(|word| more = word == ":").take_while(|word| word != ":").collect();
        plan.apps.push(app);
        if !more {
            ensure!(plan.size() <= MOST_RANKS, "{} ranks are more than the limit of {MOST_RANKS}", plan.size());
            return Ok(Request::Run(plan));
        }
    }
}

struct Flag<'a> {
    name: String,
    /// The value in `--name=value`.
    attached: Option<OsString>,
    rest: &'a mut dyn Iterator<Item = OsString>,
}

impl<'a> Flag<'a> {
    fn new(word: &OsStr, rest: &'a mut dyn Iterator<Item = OsString>) -> Flag<'a> {
        let (name, attached) = split_at_equals(word);
        Flag { name: name.display().to_string(), attached, rest }
    }

    fn apply(mut self, plan: &mut Plan, app: &mut App) -> Result<Option<Request>> {
        let name = self.name.clone();
        match name.strip_prefix("--").unwrap_or(&name[1..]) {
            "n" | "np" => {
                let value = self.value()?;
                let count = number(&value).filter(|count| (1..=MOST_RANKS).contains(count));
                app.ranks =
                    count.with_context(|| format!("{name} is {value:?}, but must be from 1 to {MOST_RANKS}"))?;
            }
            "wdir" | "wd" => app.folder = Some(self.value()?.into()),
            "env" => app.environment.push(self.assignment()?),
            "genv" => plan.environment.push(self.assignment()?),
            "x" => {
                // A name alone asks to pass a variable on, and all are passed on.
                if let (variable, Some(value)) = self.variable()? {
                    let scope = if plan.apps.is_empty() { &mut plan.environment } else { &mut app.environment };
                    scope.push((variable, value));
                }
            }
            "l" | "prepend-rank" => plan.label = Label::Rank,
            "tag-output" => plan.label = Label::RankAndStream,
            "bind-to" => plan.binding = binding(&name, &self.value()?)?,
            "timeout" => plan.timeout = timeout(&name, &self.value()?)?,
            "grace" => plan.grace = timeout(&name, &self.value()?)?.unwrap_or_default(),
            "oversubscribe" | "allow-run-as-root" | "genvall" | "envall" => {}
            "h" | "help" => return Ok(Some(Request::Help)),
            "V" | "version" => return Ok(Some(Request::Version)),
            _ => bail!("unknown flag {name}; see `mpiexec --help`"),
        }
        ensure!(self.attached.is_none(), "{name} takes no value");
        Ok(None)
    }

    fn value(&mut self) -> Result<OsString> {
        self.attached.take().or_else(|| self.rest.next()).with_context(|| format!("{} needs a value", self.name))
    }

    fn variable(&mut self) -> Result<(OsString, Option<OsString>)> {
        let word = self.value()?;
        let (variable, value) = split_at_equals(&word);
        ensure!(!variable.is_empty(), "{} {word:?} names no variable", self.name);
        Ok((variable, value))
    }

    fn assignment(&mut self) -> Result<(OsString, OsString)> {
        let (variable, value) = self.variable()?;
        Ok((variable, value.map_or_else(|| self.value(), Ok)?))
    }
}

fn split_at_equals(word: &OsStr) -> (OsString, Option<OsString>) {
    let mut parts = word.as_bytes().splitn(2, |&byte| byte == b'=').map(|part| OsStr::from_bytes(part).to_owned());
    (parts.next().unwrap_or_default(), parts.next())
}

fn number<T: std::str::FromStr>(value: &OsStr) -> Option<T> {
    value.to_str()?.parse().ok()
}

/// Zero or less means no limit.
fn timeout(name: &str, value: &OsStr) -> Result<Option<Duration>> {
    let seconds = number::<f64>(value).filter(|seconds| seconds.abs() <= 1e9);
    let seconds =
        seconds.with_context(|| format!("{name} is {value:?}, but must be a number of seconds, up to 1e9"))?;
    Ok((seconds > 0.0).then(|| Duration::from_secs_f64(seconds)))
}

fn binding(name: &str, value: &OsStr) -> Result<Binding> {
    Ok(match value.as_bytes() {
        b"none" => Binding::None,
        b"hwthread" => Binding::To(Level::Thread),
        b"core" | b"core:overload-allowed" => Binding::To(Level::Core),
        b"l3cache" => Binding::To(Level::Cache),
        b"numa" => Binding::To(Level::MemoryNode),
        b"socket" | b"package" => Binding::To(Level::Socket),
        _ => bail!("{name} is {value:?}, but must be none, hwthread, core, l3cache, numa or socket"),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn plan(line: &str) -> Result<Plan> {
        match parse(line.split_whitespace().map(OsString::from))? {
            Request::Run(plan) => Ok(plan),
            other => panic!("{other:?}"),
        }
    }

    #[test]
    fn flags_after_the_program_are_its_arguments() {
        let plan = plan("--np=2 --bind-to core a -n 5 : -n 3 -x A=b=c -- -b").unwrap();
        assert_eq!(plan.appnums().collect::<Vec<_>>(), [0, 0, 1, 1, 1]);
        assert_eq!(plan.apps[0].arguments, ["-n", "5"]);
        assert_eq!(plan.apps[1].program.as_os_str(), "-b");
        assert_eq!(plan.apps[1].environment, [("A".into(), "b=c".into())]);
        assert_eq!(plan.binding, Binding::To(Level::Core));
    }

    #[test]
    fn mistakes_are_named() {
        for (line, message) in [
            ("", "no program"),
            ("a :", "no program"),
            ("-n", "-n needs a value"),
            ("-n 0 a", "-n is \"0\""),
            ("-np ./a", "-np is \"./a\""),
            ("-n 65536 a : b", "65537 ranks"),
            ("--fast a", "unknown flag --fast"),
            ("- a", "unknown flag -"),
            ("-l=1 a", "-l takes no value"),
            ("-x =1 a", "-x \"=1\" names no variable"),
            ("--timeout nan a", "--timeout is \"nan\""),
            ("--bind-to rack a", "--bind-to is \"rack\""),
        ] {
            let error = plan(line).unwrap_err().to_string();
            assert!(error.starts_with(message), "{line}: {error}");
        }
    }
}
