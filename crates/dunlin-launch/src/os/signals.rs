//! Signals, read from a descriptor instead of handled.

use std::ffi::CStr;
use std::io;
use std::mem::zeroed;
use std::os::fd::{AsFd, BorrowedFd, FromRawFd, OwnedFd};
use std::ptr::{null, null_mut};

use libc::{SIGCHLD, SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGTTOU, SIGUSR1, SIGUSR2, sigset_t};
use rustix::event::{PollFd, PollFlags};
use rustix::io::Errno;
use rustix::process::{Pid, Signal, WaitOptions};

use super::family::Ending;

/// What the supervisor gets when the front dies.
pub const FRONT_DIED: Signal = Signal::ALARM;
pub const BROKEN_PIPE_CODE: u8 = 128 + libc::SIGPIPE as u8;

const STOPPING: [i32; 4] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM];
const ONLY_FORWARDED: [i32; 4] = [SIGUSR1, SIGUSR2, SIGTSTP, SIGCONT];

pub enum Notice {
    Child,
    FrontDied,
    Signal { number: i32, ranks_have_it: bool },
}

pub struct Signals {
    source: OwnedFd,
    /// The mask that the launcher inherited, which ranks inherit in turn.
    pub(super) inherited: sigset_t,
}

impl Signals {
    /// Blocks the signals that the launcher acts on. Those that it was told to ignore, as by nohup(1), stay ignored.
    pub fn take_over() -> io::Result<Signals> {
        let heeded = STOPPING.into_iter().chain(ONLY_FORWARDED).filter(|&signal| !is_ignored(signal));
        // With SIGTTOU blocked, the supervisor may write to the terminal from outside its foreground group.
        let watched = set_of(heeded.chain([SIGCHLD, SIGTTOU, FRONT_DIED.as_raw()]));
        let mut inherited = set_of([]);
        // SAFETY: the sets are initialised, and a non-negative result is a new descriptor.
        unsafe {
            libc::signal(SIGCHLD, libc::SIG_DFL);
            libc::sigprocmask(libc::SIG_BLOCK, &watched, &mut inherited);
            match libc::signalfd(-1, &watched, libc::SFD_CLOEXEC | libc::SFD_NONBLOCK) {
                ..0 => Err(io::Error::last_os_error()),
                source => Ok(Signals { source: OwnedFd::from_raw_fd(source), inherited }),
            }
        }
    }

    /// The next signal that is pending.
    pub fn next(&self) -> io::Result<Option<Notice>> {
        let mut record = [0; size_of::<libc::signalfd_siginfo>()];
        match rustix::io::read(&self.source, &mut record) {
            Err(Errno::AGAIN) => return Ok(None),
            result => result?,
        };
        // SAFETY: the record is plain integers.
        let info: libc::signalfd_siginfo = unsafe { std::mem::transmute(record) };
        let number = info.ssi_signo as i32;
        // A terminal's keys signal its whole foreground group. The front relays that fact by queueing the signal.
        let relayed = info.ssi_code == libc::SI_QUEUE && info.ssi_int == TYPED as i32;
        let typed = relayed || info.ssi_code == libc::SI_KERNEL && number != SIGHUP;
        Ok(Some(match number {
            SIGCHLD => Notice::Child,
            _ if number == FRONT_DIED.as_raw() => Notice::FrontDied,
            _ => Notice::Signal { number, ranks_have_it: typed },
        }))
    }

    /// The front's whole work: passes signals to the supervisor until that ends. Returns how it ended, and the
    /// first signal that asked it to stop.
    pub fn relay_until_end(&self, supervisor: Pid) -> io::Result<(Ending, Option<i32>)> {
        let pid = supervisor.as_raw_pid();
        let mut stopped_by = None;
        loop {
            rustix::io::retry_on_intr(|| rustix::event::poll(&mut [PollFd::new(self, PollFlags::IN)], None))?;
            let (number, typed) = match self.next()? {
                Some(Notice::Signal { number, ranks_have_it }) => (number, ranks_have_it),
                // An alarm that the user set before running the launcher.
                Some(Notice::FrontDied) => (SIGTERM, false),
                Some(Notice::Child) | None => match rustix::process::waitpid(Some(supervisor), WaitOptions::NOHANG)? {
                    Some((_, status)) => break Ok((status.into(), stopped_by)),
                    None => continue,
                },
            };
            stopped_by = stopped_by.or(asks_to_stop(number).then_some(number));
            let value = libc::sigval { sival_ptr: std::ptr::without_provenance_mut(if typed { TYPED } else { 0 }) };
            // SAFETY: the value is only a number.
            unsafe { libc::sigqueue(pid, number, value) };
            if number == SIGTSTP {
                send(std::process::id(), libc::SIGSTOP);
            }
        }
    }

    /// Lets signals kill the supervisor, now that only output is left and its reader may have stalled. A job that was
    /// `interrupted` does not wait long for that reader.
    pub fn give_back(&self, interrupted: bool) {
        // What is pending repeats a signal that was acted on, unless the front has died meanwhile.
        let mut hurry = interrupted;
        while let Ok(Some(notice)) = self.next() {
            hurry |= matches!(notice, Notice::FrontDied);
        }
        let fatal = set_of(STOPPING.into_iter().filter(|_| !interrupted).chain([libc::SIGALRM]));
        // SAFETY: the set is initialised.
        unsafe {
            libc::signal(libc::SIGALRM, libc::SIG_DFL);
            libc::pthread_sigmask(libc::SIG_UNBLOCK, &fatal, null_mut());
            libc::alarm(if hurry { 2 } else { 0 });
        }
    }
}

/// The value of a queued signal that came from a terminal's key.
const TYPED: usize = 1;

impl AsFd for Signals {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.source.as_fd()
    }
}

fn set_of(signals: impl IntoIterator<Item = i32>) -> sigset_t {
    // SAFETY: `sigemptyset` initialises the set.
    unsafe {
        let mut set = zeroed();
        libc::sigemptyset(&mut set);
        signals.into_iter().for_each(|signal| _ = libc::sigaddset(&mut set, signal));
        set
    }
}

fn is_ignored(signal: i32) -> bool {
    // SAFETY: zeroes are a valid `sigaction`, which the call only writes.
    unsafe {
        let mut action: libc::sigaction = zeroed();
        libc::sigaction(signal, null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}

pub fn asks_to_stop(signal: i32) -> bool {
    STOPPING.contains(&signal)
}

/// What to send for `signal` to processes that no shell controls, since the kernel drops their SIGTSTP.
pub fn without_terminal(signal: i32) -> i32 {
    if signal == SIGTSTP { libc::SIGSTOP } else { signal }
}

/// Makes this thread's reads of a terminal fail while its process is in the background, instead of stopping it.
pub(super) fn block_background_stop() {
    // SAFETY: the set is initialised.
    unsafe { libc::pthread_sigmask(libc::SIG_BLOCK, &set_of([libc::SIGTTIN]), null_mut()) };
}

pub fn terminate(pid: u32) {
    send(pid, SIGTERM);
}

pub fn send(pid: u32, signal: i32) {
    // SAFETY: `kill` touches no memory.
    unsafe { libc::kill(pid as i32, signal) };
}

pub fn name(signal: i32) -> &'static str {
    macro_rules! names {
        ($($name:ident)*) => { match signal { $(libc::$name => stringify!($name),)* _ => "a signal" } };
    }
    names!(SIGHUP SIGINT SIGQUIT SIGILL SIGTRAP SIGABRT SIGBUS SIGFPE SIGKILL SIGUSR1 SIGSEGV SIGUSR2 SIGPIPE SIGALRM
        SIGTERM SIGXCPU SIGXFSZ SIGSYS)
}

pub fn meaning(signal: i32) -> String {
    // SAFETY: `strsignal` returns a string for any number, and it is copied before this thread calls again.
    unsafe { CStr::from_ptr(libc::strsignal(signal)) }.to_string_lossy().into_owned()
}
