//! A job that a test talks to while it runs.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal};
use rustix::pty::{self, OpenptFlags};

use super::Outcome;

pub struct Running {
    child: Child,
    input: File,
    output: File,
    seen: String,
    /// In the environment of every process of this job.
    mark: String,
}

impl Running {
    /// Starts `command` on pipes, in a process group of its own.
    pub fn start(command: &mut Command) -> Running {
        let (mut child, mark) =
            spawn(command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0));
        let input = OwnedFd::from(child.stdin.take().unwrap()).into();
        let output = OwnedFd::from(child.stdout.take().unwrap()).into();
        Running { child, input, output, seen: String::new(), mark }
    }

    /// Starts `command` in the foreground of a new terminal.
    pub fn on_terminal(mut command: Command) -> Running {
        let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
        let ours = File::from(pty::openpt(flags).unwrap());
        pty::unlockpt(&ours).unwrap();
        let theirs = || pty::ioctl_tiocgptpeer(&ours, flags).unwrap();
        let take_terminal = || Ok(rustix::process::setsid().and(rustix::process::ioctl_tiocsctty(std::io::stdin()))?);
        // SAFETY: the closure only makes system calls.
        unsafe { command.pre_exec(take_terminal) };
        let (child, mark) = spawn(command.stdin(theirs()).stdout(theirs()).stderr(theirs()));
        Running { child, input: ours.try_clone().unwrap(), output: ours, seen: String::new(), mark }
    }

    pub fn pid(&self) -> Pid {
        Pid::from_child(&self.child)
    }

    pub fn signal(&self, signal: Signal) {
        rustix::process::kill_process(self.pid(), signal).unwrap();
    }

    pub fn type_in(&mut self, text: &str) {
        self.input.write_all(text.as_bytes()).unwrap();
    }

    /// Reads until `text` has appeared `count` times.
    pub fn expect(&mut self, text: &str, count: usize) {
        while self.seen.matches(text).count() < count {
            assert!(self.read(), "the output ended before {text:?}: {:?}", self.seen);
        }
    }

    fn read(&mut self) -> bool {
        let mut buffer = [0; 4096];
        // A terminal ends with an error.
        let length = self.output.read(&mut buffer).unwrap_or(0);
        self.seen += &String::from_utf8_lossy(&buffer[..length]);
        length > 0
    }

    /// The job's living processes, the launcher's included.
    pub fn processes(&self) -> Vec<Pid> {
        marked(&self.mark)
    }

    /// Waits for the job to end, and checks that it leaves no process.
    pub fn finish(mut self) -> Outcome {
        while self.read() {}
        let output = self.child.wait_with_output().unwrap();
        eventually("every process ends", || marked(&self.mark).is_empty());
        Outcome { stdout: self.seen, ..output.into() }
    }
}

fn spawn(command: &mut Command) -> (Child, String) {
    // A background shell leaves some signals ignored, and the launcher would respect that.
    let heed_signals = || {
        for signal in [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTSTP] {
            // SAFETY: the default action runs no code of ours.
            unsafe { libc::signal(signal, libc::SIG_DFL) };
        }
        Ok(())
    };
    // SAFETY: the closure only makes system calls.
    unsafe { command.pre_exec(heed_signals) };
    static COUNT: AtomicU32 = AtomicU32::new(0);
    let mark = format!("<{}-{}>", std::process::id(), COUNT.fetch_add(1, Ordering::Relaxed));
    (command.env("TEST_MARK", &mark).spawn().unwrap(), mark)
}

fn marked(mark: &str) -> Vec<Pid> {
    let pids = fs::read_dir("/proc").unwrap().filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    let environment = |pid: &i32| fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
    pids.filter(|pid| String::from_utf8_lossy(&environment(pid)).contains(mark)).filter_map(Pid::from_raw).collect()
}

pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(30), "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}
