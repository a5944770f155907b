//! Parents, children and orphans.

use std::time::{Duration, Instant};
use std::{fmt, io};

use rustix::io::Errno;
use rustix::process::{self, Pid, Signal, WaitOptions, WaitStatus};

use super::signals;

/// How a process ended.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ending {
    Exited(u8),
    Killed { signal: i32, dumped: bool },
}

impl Ending {
    pub fn code(self) -> u8 {
        match self {
            Ending::Exited(code) => code,
            Ending::Killed { signal, .. } => 128 + signal as u8,
        }
    }
}

impl From<WaitStatus> for Ending {
    fn from(status: WaitStatus) -> Ending {
        match status.terminating_signal() {
            Some(signal) => Ending::Killed { signal, dumped: libc::WCOREDUMP(status.as_raw()) },
            None => Ending::Exited(status.exit_status().unwrap_or(1) as u8),
        }
    }
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Ending::Exited(code) => write!(f, "exited with code {code}"),
            Ending::Killed { signal, dumped } => {
                let dump = if dumped { " and dumped core" } else { "" };
                write!(
                    f,
                    "was killed by {} (signal {signal}: {}){dump}",
                    signals::name(signal),
                    signals::meaning(signal)
                )
            }
        }
    }
}

pub enum Role {
    Front { supervisor: Pid },
    Supervisor,
}

/// Forks. Each side adopts the orphans beneath it, and the supervisor is signalled if the front dies.
pub fn split() -> io::Result<Role> {
    let front = process::getpid();
    adopt_orphans()?;
    // SAFETY: the process has one thread, as `launch` requires.
    match unsafe { libc::fork() } {
        ..0 => Err(io::Error::last_os_error()),
        child => match Pid::from_raw(child) {
            Some(supervisor) => Ok(Role::Front { supervisor }),
            None => {
                adopt_orphans()?;
                process::set_parent_process_death_signal(Some(signals::FRONT_DIED))?;
                if process::getppid() != Some(front) {
                    return Err(Errno::SRCH.into());
                }
                // Under this name `killall mpiexec` spares it, and it cleans up.
                rustix::thread::set_name(c"job-supervisor")?;
                Ok(Role::Supervisor)
            }
        },
    }
}

fn adopt_orphans() -> io::Result<()> {
    match process::set_child_subreaper(Some(process::getpid())) {
        // QEMU, under which containers of another architecture run, may lack it.
        Ok(()) | Err(Errno::INVAL) => Ok(()),
        Err(error) => Err(error.into()),
    }
}

/// The ranks stay in the front's group, where they can read its terminal. The supervisor must survive that group's end.
pub fn leave_process_group() {
    let _ = process::setpgid(None, None);
}

pub enum Reaped {
    Child(u32, Ending),
    NoneEnded,
    NoChildren,
}

pub fn reap() -> Reaped {
    match process::wait(WaitOptions::NOHANG) {
        Ok(Some((pid, status))) => Reaped::Child(pid.as_raw_pid() as u32, status.into()),
        Ok(None) => Reaped::NoneEnded,
        Err(_) => Reaped::NoChildren,
    }
}

/// Kills children and waits for them. Returns whether any could be killed.
pub fn kill(children: impl Iterator<Item = u32>) -> bool {
    let killed: Vec<_> = children
        .filter_map(|pid| Pid::from_raw(pid as i32))
        .filter(|&pid| process::kill_process(pid, Signal::KILL).is_ok())
        .collect();
    killed.iter().for_each(|&pid| _ = process::waitpid(Some(pid), WaitOptions::empty()));
    !killed.is_empty()
}

/// Kills one generation at a time: the orphans of each become children, whose ids cannot be reused until reaped.
/// The `spared` children and their descendants live on.
pub fn kill_descendants(spared: &[u32]) {
    loop {
        match reap() {
            Reaped::Child(..) => {}
            Reaped::NoneEnded if kill(children(spared)) => {}
            Reaped::NoneEnded | Reaped::NoChildren => return,
        }
    }
}

pub fn await_children(deadline: Instant) {
    loop {
        match reap() {
            Reaped::Child(..) => {}
            Reaped::NoneEnded if Instant::now() < deadline => std::thread::sleep(Duration::from_millis(1)),
            Reaped::NoneEnded | Reaped::NoChildren => return,
        }
    }
}

pub fn children(except: &[u32]) -> impl Iterator<Item = u32> {
    let me = std::process::id();
    // A /proc of another PID namespace has other processes under the same numbers.
    let ours = std::fs::read_link("/proc/self").is_ok_and(|link| link.as_os_str() == &*me.to_string());
    let entries = std::fs::read_dir("/proc").ok().filter(|_| ours).into_iter().flatten().flatten();
    entries
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
        .filter(move |&pid| !except.contains(&pid) && parent(pid) == Some(me))
}

pub fn descends_from(pid: u32, ancestor: u32) -> bool {
    std::iter::successors(parent(pid), |&pid| parent(pid)).any(|pid| pid == ancestor)
}

fn parent(pid: u32) -> Option<u32> {
    statistic(pid, 1)
}

/// The letter that `ps` shows.
pub fn state(pid: u32) -> Option<char> {
    statistic(pid, 0)
}

fn statistic<T: std::str::FromStr>(pid: u32, place: usize) -> Option<T> {
    // "pid (name) state parent ...", where the name may hold any bytes.
    let status = std::fs::read(format!("/proc/{pid}/stat")).ok()?;
    let after_name = status.rsplit(|&byte| byte == b')').next()?;
    str::from_utf8(after_name).ok()?.split_whitespace().nth(place)?.parse().ok()
}
