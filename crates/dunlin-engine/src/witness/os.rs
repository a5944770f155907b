//! Whether the process's other threads could still call MPI, as Linux's /proc shows it.
//!
//! A thread is *parked* if it waits without a time limit on a futex in private memory, as in a mutex, a join or an idle
//! thread pool. Only another thread of the process, or a signal's handler, can wake it.

use std::fs::{read_dir, read_link, read_to_string};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

/// The transport's thread, which never runs the program's code.
const NETWORK_THREAD: &str = "dunlin-network";

/// It is the same at two times only if none of the threads has run between them.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Parking(u64);

/// `None` if any other thread could go on, or if that cannot be told. `runner` remembers which, to ask it first.
pub fn other_threads_parked(runner: &mut Option<u32>) -> Option<Parking> {
    let number = |name: &std::ffi::OsStr| name.to_str()?.parse::<u32>().ok();
    let me = number(read_link("/proc/thread-self").ok()?.file_name()?)?;
    if runner.is_some_and(|thread| thread != me && switches_if_parked(thread) == Some(None)) {
        return None;
    }
    let mut parked = Vec::new();
    for entry in read_dir("/proc/self/task").ok()? {
        let thread = number(&entry.ok()?.file_name())?;
        if thread != me && read(thread, "comm")?.trim_end() != NETWORK_THREAD {
            *runner = Some(thread);
            parked.push((thread, switches_if_parked(thread)??));
        }
    }
    *runner = None;
    (parked.is_empty() || !has_timer())
        .then(|| Parking(BuildHasherDefault::<DefaultHasher>::default().hash_one(parked)))
}

fn read(thread: u32, file: &str) -> Option<String> {
    std::fs::read(format!("/proc/self/task/{thread}/{file}")).ok().map(|bytes| String::from_utf8_lossy(&bytes).into())
}

/// How often the thread has left a processor. The outer `None` means that it is gone.
fn switches_if_parked(thread: u32) -> Option<Option<u64>> {
    // In this order, a thread that wakes and parks again after the first read has a new count in the second.
    let is_parked = read(thread, "syscall").is_some_and(|call| waits_for_own_process(&call));
    let status = read(thread, "status")?;
    let field = |name: &str| status.lines().find_map(|line| line.strip_prefix(name)).map_or("", str::trim);
    let switches =
        ["voluntary_ctxt_switches:", "nonvoluntary_ctxt_switches:"].map(|name| field(name).parse::<u64>().ok());
    // The first thread stays as a zombie after `pthread_exit`.
    let is_still = field("State:").starts_with('Z') || is_parked && field("State:").starts_with('S');
    Some(switches.into_iter().sum::<Option<u64>>().filter(|_| is_still))
}

/// `call` is the system call's number and then its arguments, in hexadecimal.
fn waits_for_own_process(call: &str) -> bool {
    let Some((number, arguments)) = call.split_once(' ') else { return false };
    let arguments: Vec<_> = arguments.split(' ').map_while(|word| hexadecimal(word.strip_prefix("0x")?)).collect();
    let (Ok(libc::SYS_futex), &[address, operation, _, 0, ..]) = (number.parse(), &arguments[..]) else { return false };
    let operation = operation as i32;
    matches!(operation & libc::FUTEX_CMD_MASK, libc::FUTEX_WAIT | libc::FUTEX_WAIT_BITSET)
        && (operation & libc::FUTEX_PRIVATE_FLAG != 0 || is_private(address) == Some(true))
}

fn hexadecimal(digits: &str) -> Option<u64> {
    u64::from_str_radix(digits, 16).ok()
}

fn is_private(address: u64) -> Option<bool> {
    // Each line starts as `START-END rw-p`.
    String::from_utf8_lossy(&std::fs::read("/proc/self/maps").ok()?).lines().find_map(|line| {
        let (start, (end, rest)) =
            line.split_once('-').and_then(|(start, rest)| Some((start, rest.split_once(' ')?)))?;
        (hexadecimal(start)?..hexadecimal(end)?).contains(&address).then(|| rest.get(3..4) == Some("p"))
    })
}

/// A timer's signal may wake a parked thread.
fn has_timer() -> bool {
    // SAFETY: zeros are a valid `itimerval`, which is all that the call writes.
    let alarm = unsafe {
        let mut alarm = std::mem::zeroed::<libc::itimerval>();
        libc::getitimer(libc::ITIMER_REAL, &mut alarm);
        alarm.it_value
    };
    (alarm.tv_sec, alarm.tv_usec) != (0, 0) || read_to_string("/proc/self/timers").is_ok_and(|list| !list.is_empty())
}
