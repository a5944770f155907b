//! `dunlin doctor`: checks hosts by running small jobs on them, so that it meets what a real job would.

mod exchange;
mod probe;

use std::ffi::OsString;
use std::process::{Command, ExitCode, Stdio};

use anyhow::{Context, Result};
use dunlin_job::{Settings, settings};
use dunlin_launch::{Host, Request};

use crate::{VERSION, print, say};

const USAGE: &str = "\
Usage: dunlin doctor [-hosts LIST | -f FILE]

Checks that each host can be reached, has this version of Dunlin and has room for a job, and that ranks on all of them
can exchange messages. With no flag it checks the hosts of the Slurm allocation, or this one.
";

/// What the doctor runs as the ranks of its jobs.
const PROBE: &str = "--probe";
const EXCHANGE: &str = "--exchange";

const OK: &str = "ok      ";
const NOTE: &str = "note    ";
const PROBLEM: &str = "PROBLEM ";

const HOSTS_AT_ONCE: usize = 32;

pub fn run(words: &[OsString]) -> Result<ExitCode> {
    if words == [PROBE] {
        return print(probe::findings().join("\n") + "\n");
    }
    if words == [EXCHANGE] {
        return exchange::run().map(|()| ExitCode::SUCCESS);
    }
    let line = words.iter().cloned().chain(["-ppn", "1", "--", PROBE].map(OsString::from));
    let hosts = match dunlin_launch::parse(line)? {
        Request::Run(plan) if plan.apps[0].program.as_os_str() == PROBE => plan.hosts,
        Request::Run(plan) => anyhow::bail!("unexpected {:?}; see `dunlin doctor --help`", plan.apps[0].program),
        Request::Help => return print(USAGE),
        Request::Version => return print(format!("dunlin {VERSION}\n")),
    };
    Settings::from_env()?;

    let (mut problems, mut reached, mut fabrics) = (0, Vec::new(), 0);
    let mut show = |title: &str, findings: &str| {
        problems += findings.lines().filter(|line| line.starts_with(PROBLEM)).count();
        say(findings.lines().fold(format!("{title}\n"), |text, line| text + "  " + line + "\n"))
    };
    for batch in hosts.chunks(HOSTS_AT_ONCE) {
        let results = std::thread::scope(|scope| {
            let threads: Vec<_> = batch.iter().map(|host| scope.spawn(move || job(&[host], 1, None, PROBE))).collect();
            threads.into_iter().map(|thread| thread.join().expect("a check does not panic")).collect::<Vec<_>>()
        });
        for (host, result) in batch.iter().zip(results) {
            reached.extend(result.is_ok().then_some(host));
            fabrics += usize::from(result.as_ref().is_ok_and(|findings| findings.contains(probe::HAS_LIBFABRIC)));
            show(&host.name, &result.unwrap_or_else(|error| format!("{PROBLEM}{error:#}")))?;
        }
    }
    if !reached.is_empty() {
        show("messages", &check_transports(&reached, fabrics == reached.len()))?;
    }
    say(match problems {
        0 => "No problems.\n".into(),
        1 => "1 problem.\n".into(),
        _ => format!("{problems} problems.\n"),
    })?;
    Ok(ExitCode::from(u8::from(problems > 0)))
}

/// Only a failure with the user's own settings is a problem.
fn check_transports(hosts: &[&Host], all_have_libfabric: bool) -> String {
    let each = if hosts.len() == 1 { 2 } else { 1 };
    let check = |transport: Option<&str>| {
        let setting = transport.map_or("the current settings".into(), |name| format!("{}={name}", settings::TRANSPORT));
        match (job(hosts, each, transport, EXCHANGE), transport) {
            (Ok(_), _) => format!("{OK}{} ranks reach each other with {setting}\n", each * hosts.len()),
            (Err(error), Some(_)) => format!("{NOTE}ranks fail with {setting}: {error:#}\n"),
            (Err(error), None) => format!(
                "{PROBLEM}ranks fail with {setting}: {error:#}\n{NOTE}if a firewall is in the way, open a range of \
                 ports and name it in DUNLIN_PORTS; DUNLIN_INTERFACE chooses the network\n"
            ),
        }
    };
    [None, Some("tcp")].into_iter().chain(all_have_libfabric.then_some(Some("ofi"))).map(check).collect()
}

/// Runs this program in `role` as `each` ranks on each host. Returns its output, or fails with its complaint.
fn job(hosts: &[&Host], each: usize, transport: Option<&str>, role: &str) -> Result<String> {
    let this = std::env::current_exe().context("cannot find this program")?;
    let mut command = Command::new(&this);
    command.args(["run", "--timeout", "60", "-wdir", "/", "-ppn", &each.to_string()]);
    command.args(hosts.iter().flat_map(|host| ["-hosts".into(), host.item()])).arg(&this).args(["doctor", role]);
    command.envs(transport.map(|name| (settings::TRANSPORT, name)));
    let output = command.stdin(Stdio::null()).output().context("cannot run the launcher")?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    let complaint = complaint.lines().last().unwrap_or("it failed with no message");
    anyhow::ensure!(output.status.success(), "{}", complaint.trim_start_matches("mpiexec: "));
    Ok(String::from_utf8_lossy(&output.stdout).into())
}
