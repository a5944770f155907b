//! The launcher of a job that a rank has spawned. [`dunlin_job::spawn`] describes what the two say.

use std::ffi::OsString;
use std::io;
use std::os::fd::AsFd;
use std::process::ExitCode;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::{Context, Result, bail, ensure};
use dunlin_job::protocol::{Hello, Link, VERSION};
use dunlin_job::spawn::{News, Order, Program, Slots, Word};

use crate::hosts::{Access, syntax};
use crate::os::{self, streams};
use crate::plan::{App, MOST_RANKS, Plan};
use crate::{Failure, Request, parse};

/// The link to the rank that spawned this job, or to that rank's supervisor.
pub struct Origin {
    pub link: Link,
    has_met: AtomicBool,
}

static ORIGIN: OnceLock<Origin> = OnceLock::new();

/// `None` unless a rank started this launcher.
pub fn origin() -> Option<&'static Origin> {
    ORIGIN.get()
}

impl Origin {
    /// The next signal to pass on, if one has come. It fails once the link has closed.
    pub fn hear(&self) -> io::Result<Option<i32>> {
        loop {
            match self.link.try_receive() {
                Ok(Some((Word::Signal(signal), _))) => return Ok(Some(signal)),
                Ok(Some(_)) => self.has_met.store(true, Relaxed),
                Err(cause) if cause.kind() == io::ErrorKind::WouldBlock => return Ok(None),
                _ => return Err(io::ErrorKind::BrokenPipe.into()),
            }
        }
    }

    pub fn tell(&self, failure: &Failure) {
        let message = failure.message.strip_prefix("mpiexec: ").unwrap_or(&failure.message).into();
        let _ = self.link.send(&News::Failed { code: failure.code.max(1), message }, &[]);
    }

    /// Tells of the job's failure, and words it for the user. One that the parent's call returns is not shown.
    pub fn conclude(&self, failure: Failure, plan: &Plan) -> Failure {
        self.tell(&failure);
        while let Ok(Some(_)) = self.hear() {}
        let app = failure.rank.and_then(|rank| plan.appnums().nth(rank)).unwrap_or(0);
        let job = format!("spawned {}", plan.apps[app].program.display());
        let message = match (failure.rank, &*failure.message) {
            _ if !self.has_met.load(Relaxed) => String::new(),
            (Some(rank), "") => format!("{job}: rank {rank}: exited with code {}", failure.code),
            (None, "") => String::new(),
            (_, message) => format!("{job}: {message}"),
        };
        Failure { message, ..failure }
    }
}

/// Runs the job that a rank describes on standard input. See [`launch`](crate::launch).
pub fn serve_for_rank() -> ExitCode {
    // The program's own files must close when it closes them.
    os::close_inherited();
    let origin = match take_link() {
        Ok(link) => ORIGIN.get_or_init(|| Origin { link, has_met: false.into() }),
        Err(cause) => return Failure::from(cause).report().into(),
    };
    match agree(&origin.link) {
        Ok(plan) => crate::launch(&plan),
        Err(cause) => {
            origin.tell(&cause.into());
            ExitCode::FAILURE
        }
    }
}

/// A spawned job reads nothing, since its parent may.
fn take_link() -> Result<Link> {
    let link = Link::from(io::stdin().as_fd().try_clone_to_owned()?);
    link.peer().context("only MPI_Comm_spawn may use this flag")?;
    streams::replace(0, std::fs::File::open("/dev/null")?.as_fd())?;
    Ok(link)
}

fn receive<T: serde::de::DeserializeOwned>(link: &Link) -> Result<T> {
    Ok(link.receive()?.context("the spawning rank has ended")?.0)
}

fn agree(link: &Link) -> Result<Plan> {
    let Hello { version, .. } = receive(link)?;
    ensure!(version == VERSION, "the program uses Dunlin {version}, but the launcher is Dunlin {VERSION}");
    let order: Order = receive(link)?;
    os::use_processors(&order.processors);
    let mut plan = plan(order)?;
    link.send(&News::Planned { distant: plan.hosts[0].access != Access::Direct }, &[])?;
    let Word::Port(port) = receive(link)? else { bail!("the spawning rank gave no port") };
    plan.kin.parent = Some(port);
    Ok(plan)
}

fn plan(Order { programs, slots, filled, universe, .. }: Order) -> Result<Plan> {
    let ranks: u64 = programs.iter().map(|program| u64::from(program.ranks)).sum();
    ensure!(ranks <= MOST_RANKS as u64, "{ranks} ranks are more than the limit of {MOST_RANKS}");
    let mut words: Vec<OsString> = vec!["-hosts".into(), free_hosts(slots, filled).into()];
    for program in programs.iter().filter(|program| program.ranks > 0) {
        words.extend(named_hosts(program)?.into_iter().flat_map(|hosts| ["-host".into(), hosts]));
        words.extend(["-n", &program.ranks.to_string(), "program", ":"].map(OsString::from));
    }
    words.pop();
    let Request::Run(mut plan) = parse(words.into_iter())? else { unreachable!("it names a program") };
    // A program without ranks still has its number.
    plan.apps = programs.into_iter().map(app).collect();
    plan.kin.universe = Some(universe);
    Ok(plan)
}

fn app(Program { command, arguments, ranks, folder, search_path, environment, .. }: Program) -> App {
    let mut candidates = search_path.iter().flat_map(std::env::split_paths).map(|place| place.join(&command));
    let found = candidates.find(|path| os::check_executable(path).is_ok());
    let program = found.and_then(|path| std::path::absolute(path).ok()).unwrap_or_else(|| command.into());
    App { program, folder, arguments, ranks: ranks as usize, environment }
}

/// The parent's hosts, from the first slot that has not been filled.
fn free_hosts(mut slots: Slots, filled: u64) -> String {
    let total: u64 = slots.iter().map(|&(_, count)| u64::from(count)).sum();
    let Some(mut skipped) = filled.checked_rem(total) else { return "localhost".into() };
    for index in 0..slots.len() {
        let moved = skipped.min(slots[index].1.into());
        slots[index].1 -= moved as u32;
        slots.push((slots[index].0.clone(), moved as u32));
        skipped -= moved;
    }
    let items = slots.iter().filter(|slot| slot.1 > 0).map(|(host, count)| format!("{host} slots={count}"));
    items.collect::<Vec<_>>().join(",")
}

fn named_hosts(program: &Program) -> Result<Option<OsString>> {
    let Some(file) = program.hostfile.as_ref().filter(|_| program.hosts.is_none()) else {
        return Ok(program.hosts.clone());
    };
    let items: Vec<_> = syntax::read_hostfile(file.as_ref())?.iter().map(|entry| entry.item()).collect();
    Ok(Some(items.join(",").into()))
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_spawn_goes_on_where_the_last_stopped() {
        let hosts = |filled| super::free_hosts(vec![("a".into(), 2), ("b".into(), 1)], filled);
        assert_eq!([hosts(1), hosts(5)], ["a slots=1,b slots=1,a slots=1", "b slots=1,a slots=2"]);
        assert_eq!(super::free_hosts(Vec::new(), 7), "localhost");
    }
}
