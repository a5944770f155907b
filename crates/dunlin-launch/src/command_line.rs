//! `mpiexec`'s grammar: long flags with one dash or two, and programs separated by `:`.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use dunlin_job::machine::Level;
use dunlin_job::protocol::Layout;

use crate::hosts::mapping::{self, Map, Part, Wishes};
use crate::hosts::{Entry, slurm, syntax};
use crate::plan::{App, Binding, Label, MOST_RANKS, Plan};
use crate::profile::check_path;

pub const USAGE: &str = include_str!("usage.txt");

const TIMEOUT_VARIABLE: &str = "MPIEXEC_TIMEOUT";

#[derive(Debug)]
#[allow(clippy::large_enum_variant, reason = "a process has one")]
pub enum Request {
    Run(Plan),
    Help,
    Version,
}

/// Parses the words after the command's name.
pub fn parse(mut words: impl Iterator<Item = OsString>) -> Result<Request> {
    let mut plan = Plan {
        apps: Vec::new(),
        hosts: Vec::new(),
        layout: Layout::new(&[]),
        environment: Vec::new(),
        label: Label::None,
        binding: Binding::WhereItHelps,
        timeout: match std::env::var_os(TIMEOUT_VARIABLE) {
            Some(value) if !value.is_empty() => timeout(TIMEOUT_VARIABLE, &value)?,
            _ => None,
        },
        grace: Duration::from_secs(2),
        kin: Default::default(),
        figures: Default::default(),
        profile: None,
    };
    let mut wishes = Wishes::default();
    loop {
        let (mut app, mut part) = (App::default(), Part::default());
        let program = loop {
            match words.next() {
                Some(word) if word == "--" => break words.next(),
                Some(word) if word.as_bytes().starts_with(b"-") => {
                    if let Some(request) =
                        Flag::new(&word, &mut words).apply(&mut plan, &mut app, &mut wishes, &mut part)?
                    {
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
        wishes.parts.push(part);
        if !more {
            break;
        }
    }
    plan.read_figures()?;
    let allocation = match slurm::allocation(|name| std::env::var(name).ok()) {
        Err(_) if wishes.hosts.is_some() => Default::default(),
        allocation => allocation?,
    };
    let Map { hosts, nodes, ranks, slots } = mapping::deal(&wishes, &allocation, &dunlin_job::processor_name())?;
    plan.kin.universe = Some(slots.iter().map(|slot| slot.1).sum()).filter(|&total| total > 1);
    plan.kin.slots = slots;
    plan.apps.iter_mut().zip(ranks).for_each(|(app, ranks)| app.ranks = ranks);
    Ok(Request::Run(Plan { hosts, layout: Layout::new(&nodes), ..plan }))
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

    fn apply(
        mut self,
        plan: &mut Plan,
        app: &mut App,
        wishes: &mut Wishes,
        part: &mut Part,
    ) -> Result<Option<Request>> {
        let name = self.name.clone();
        match name.strip_prefix("--").unwrap_or(&name[1..]) {
            "n" | "np" => part.ranks = Some(count(&name, &self.value()?)?),
            "host" | "H" => part.hosts.get_or_insert_default().extend(self.hosts()?),
            flag @ ("hosts" | "f" | "hostfile" | "machinefile") => {
                let entries =
                    if flag == "hosts" { self.hosts()? } else { syntax::read_hostfile(self.value()?.as_ref())? };
                let scope = if plan.apps.is_empty() { &mut wishes.hosts } else { &mut part.hosts };
                scope.get_or_insert_default().extend(entries);
            }
            "ppn" | "perhost" | "npernode" | "N" => wishes.per_node = Some(count(&name, &self.value()?)?),
            "map-by" => map_by(&name, &self.value()?, wishes)?,
            "wdir" | "wd" => app.folder = Some(self.value()?),
            "env" => app.environment.push(self.assignment()?),
            "initial-errhandler" => {
                plan.environment.push((dunlin_job::settings::INITIAL_ERRHANDLER.into(), self.value()?))
            }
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
            "check" => plan.environment.push((dunlin_job::settings::CHECK.into(), "on".into())),
            "profile" => check_path(plan.profile.insert(self.value()?).as_ref())?,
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

    fn hosts(&mut self) -> Result<Vec<Entry>> {
        syntax::list(&self.value()?.to_string_lossy()).with_context(|| self.name.clone())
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

fn count(name: &str, value: &OsStr) -> Result<usize> {
    let count = number(value).filter(|count| (1..=MOST_RANKS).contains(count));
    count.with_context(|| format!("{name} is {value:?}, but must be from 1 to {MOST_RANKS}"))
}

fn map_by(name: &str, value: &OsStr, wishes: &mut Wishes) -> Result<()> {
    let policy = value.to_string_lossy().to_ascii_lowercase();
    match policy.split(':').filter(|&word| word != "oversubscribe").collect::<Vec<_>>()[..] {
        ["node"] => wishes.by_node = true,
        ["" | "slot" | "core"] => wishes.by_node = false,
        ["ppr", each, "node"] => wishes.per_node = Some(count(name, each.as_ref())?),
        _ => bail!("{name} is {value:?}, but must be slot, core, node or ppr:N:node"),
    }
    Ok(())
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
    fn ranks_go_to_the_hosts_that_were_asked_for() {
        for (line, expected) in [
            ("-hosts a:2,b p", "aab"),
            ("-hosts a,b -n 5 p", "ababa"),
            ("-H a,b,a -n 3 p", "aba"),
            ("-hosts a:0,b,c -ppn 2 -n 5 p", "bbccb"),
            ("-hosts a:3,b,c:2 --map-by node p", "abcaca"),
            ("-hosts a,a,b --map-by ppr:1:node p", "ab"),
            ("-hosts a:2,b:2 p : -n 2 q : -host c:2 r : s", "aabccb"),
            ("-hosts a,b -host c -n 1 p : -n 2 q", "cab"),
            ("--host a,b -n 1 p : q", "ab"),
        ] {
            let plan = plan(line).unwrap();
            let hosts: String = plan.layout.nodes().map(|node| &*plan.hosts[node as usize].name).collect();
            assert_eq!(hosts, expected, "{line}");
        }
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
            ("--map-by rack a", "--map-by is \"rack\""),
            ("-hosts b:0 a", "the hosts have no slots"),
            ("--bind-to rack a", "--bind-to is \"rack\""),
        ] {
            let error = plan(line).unwrap_err().to_string();
            assert!(error.starts_with(message), "{line}: {error}");
        }
    }
}
