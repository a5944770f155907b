//! Starts a rank without copying the launcher's memory. `posix_spawn` does that too, but cannot set a parent-death
//! signal, an affinity or a limit.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::ffi::{CString, OsStr, OsString, c_char, c_int, c_void};
use std::io;
use std::os::fd::BorrowedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr::{null, null_mut};

use rustix::process::{self, Pid, Resource, Rlimit, Signal};
use rustix::thread::CpuSet;

use super::signals::Signals;

/// What the ranks of one program have in common.
pub struct Command {
    path: CString,
    arguments: Vec<CString>,
    environment: Vec<CString>,
    folder: Option<CString>,
}

impl Command {
    pub fn new(
        path: &Path,
        name: &OsStr,
        arguments: &[OsString],
        environment: &BTreeMap<OsString, OsString>,
        folder: Option<&Path>,
    ) -> io::Result<Command> {
        let string = |text: &OsStr| CString::new(text.as_bytes());
        let assignment =
            |(name, value): (&OsString, &OsString)| CString::new([name.as_bytes(), value.as_bytes()].join(&b'='));
        Ok(Command {
            path: string(path.as_os_str())?,
            arguments: [name]
                .into_iter()
                .chain(arguments.iter().map(|word| &**word))
                .map(string)
                .collect::<Result<_, _>>()?,
            environment: environment.iter().map(assignment).collect::<Result<_, _>>()?,
            folder: folder.map(|folder| string(folder.as_os_str())).transpose()?,
        })
    }
}

/// What is particular to one rank.
pub struct Setup<'a> {
    /// `None` passes on the launcher's own.
    pub stdin: Option<BorrowedFd<'a>>,
    pub stdout: BorrowedFd<'a>,
    pub stderr: BorrowedFd<'a>,
    /// One more `NAME=value`.
    pub variable: Option<String>,
    pub processors: Option<&'a [usize]>,
    /// Whether it gets a session of its own, beyond the reach of the terminal's keys.
    pub detached: bool,
}

pub struct Spawner {
    descriptor_limit: Rlimit,
    signal_mask: libc::sigset_t,
    parent: Pid,
}

struct Child<'a> {
    spawner: &'a Spawner,
    command: &'a Command,
    setup: &'a Setup<'a>,
    arguments: Vec<*const c_char>,
    environment: Vec<*const c_char>,
    error: Option<io::Error>,
}

impl Spawner {
    pub fn new(descriptor_limit: Rlimit, signals: &Signals) -> Spawner {
        Spawner { descriptor_limit, signal_mask: signals.inherited, parent: process::getpid() }
    }

    /// Returns the new process's id. The process is killed when the calling thread ends.
    pub fn spawn(&self, command: &Command, setup: Setup) -> io::Result<u32> {
        let variable = setup.variable.as_deref().map(CString::new).transpose()?;
        let arguments = pointers(&command.arguments);
        let environment = pointers(command.environment.iter().chain(&variable));
        // `execvpe` copies the argument list to the stack, for a script with no `#!` line.
        let mut stack = Vec::<u128>::with_capacity(4096 + arguments.len());
        let top = stack.spare_capacity_mut().as_mut_ptr_range().end;
        let mut child = Child { spawner: self, command, setup: &setup, arguments, environment, error: None };
        let flags = libc::CLONE_VM | libc::CLONE_VFORK | libc::SIGCHLD;
        // SAFETY: this thread is suspended until the child has called exec or exited, so `child` and the stack outlive
        // their use. The child only makes system calls, and the launcher has no handler for a signal that it may get.
        let pid = unsafe { libc::clone(enter, top.cast(), flags, (&raw mut child).cast()) };
        if pid < 0 {
            return Err(io::Error::last_os_error());
        }
        child.error.map_or(Ok(pid as u32), Err)
    }
}

fn pointers<'a>(strings: impl IntoIterator<Item = &'a CString>) -> Vec<*const c_char> {
    strings.into_iter().map(|string| string.as_ptr()).chain([null()]).collect()
}

extern "C" fn enter(child: *mut c_void) -> c_int {
    // SAFETY: `spawn` passes its `Child`, and does not run meanwhile.
    let child = unsafe { &mut *child.cast::<Child>() };
    child.error = child.exec().err();
    127
}

impl Child<'_> {
    fn exec(&self) -> io::Result<Infallible> {
        let Child { spawner, command, setup, .. } = self;
        process::set_parent_process_death_signal(Some(Signal::KILL))?;
        if process::getppid() != Some(spawner.parent) {
            return Err(rustix::io::Errno::SRCH.into());
        }
        setup.detached.then(process::setsid).transpose()?;
        setup.stdin.map(rustix::stdio::dup2_stdin).transpose()?;
        rustix::stdio::dup2_stdout(setup.stdout)?;
        rustix::stdio::dup2_stderr(setup.stderr)?;
        command.folder.as_deref().map(process::chdir).transpose()?;
        process::setrlimit(Resource::Nofile, spawner.descriptor_limit)?;
        if let Some(processors) = setup.processors {
            let mut set = CpuSet::new();
            processors.iter().for_each(|&processor| set.set(processor));
            rustix::thread::sched_setaffinity(None, &set)?;
        }
        // SAFETY: the mask is initialised, and both lists end in null and point to live strings.
        unsafe {
            // Rust's runtime ignores SIGPIPE, which a new program would inherit.
            libc::signal(libc::SIGPIPE, libc::SIG_DFL);
            libc::sigprocmask(libc::SIG_SETMASK, &spawner.signal_mask, null_mut());
            libc::execvpe(command.path.as_ptr(), self.arguments.as_ptr(), self.environment.as_ptr());
        }
        Err(io::Error::last_os_error())
    }
}
