//! What one Linux host offers a job.

use std::fs;

use dunlin_job::{PMIX_LIBRARY, machine};
use rustix::process::{Resource, getrlimit};

use super::{NOTE, OK, PROBLEM};
use crate::{VERSION, tree};

pub const HAS_LIBFABRIC: &str = "libfabric.so.1 loads";

/// A connection to each of a thousand ranks, and room for the program's files.
const ENOUGH_FILES: u64 = 4096;

pub fn findings() -> Vec<String> {
    let library = match tree::find() {
        Ok(tree) => format!("{OK}Dunlin {VERSION}, with its libraries in {}", tree.join("lib").display()),
        Err(error) => format!("{PROBLEM}{error:#}; run `dunlin install --prefix DIR`"),
    };
    let processors = machine::allowed_processors().map_or(1, |processors| processors.len());
    let processors = machine::processor_quota().map_or(processors, |quota| quota.min(processors));
    let pmix = match loads(PMIX_LIBRARY) {
        true => format!("{OK}{PMIX_LIBRARY} loads"),
        false => format!("{NOTE}{PMIX_LIBRARY} does not load; only srun --mpi=pmix needs it"),
    };
    let first = [library, format!("{OK}processors: {processors}"), files(), cross_memory(), pmix];
    first.into_iter().chain(processes(processors)).chain(fabric()).collect()
}

fn files() -> String {
    match getrlimit(Resource::Nofile).maximum.unwrap_or(u64::MAX) {
        most @ ENOUGH_FILES.. => format!("{OK}open files: up to {most}"),
        most => format!(
            "{PROBLEM}open files: only {most}, and a rank needs one for each rank that it talks to; \
             raise `ulimit -Hn` to {ENOUGH_FILES} or more (nofile in /etc/security/limits.conf)"
        ),
    }
}

fn processes(processors: usize) -> Option<String> {
    // A rank on a network has two threads, and each counts.
    let most = getrlimit(Resource::Nproc).current.filter(|&most| most < 2 * processors as u64 + 256)?;
    Some(format!("{PROBLEM}processes and threads: only {most}; raise `ulimit -u` (nproc in /etc/security/limits.conf)"))
}

fn cross_memory() -> String {
    match fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").unwrap_or_default().trim() {
        scope @ ("2" | "3") => format!(
            "{NOTE}kernel.yama.ptrace_scope is {scope}, so a long message waits while its sender computes; 1 allows it"
        ),
        _ => format!("{OK}kernel.yama.ptrace_scope lets ranks read each other's memory"),
    }
}

fn fabric() -> Vec<String> {
    let devices = ["/sys/class/infiniband", "/sys/class/cxi"].into_iter().flat_map(fs::read_dir).flatten().flatten();
    let devices = devices.map(|device| device.file_name().display().to_string()).collect::<Vec<_>>().join(", ");
    let library = match (loads("libfabric.so.1"), devices.is_empty()) {
        (true, true) => format!("{OK}{HAS_LIBFABRIC}; there is no RDMA device"),
        (true, false) => format!("{OK}{HAS_LIBFABRIC}; RDMA devices: {devices}"),
        (false, true) => format!("{OK}there is no RDMA device, so libfabric is not needed"),
        (false, false) => format!("{PROBLEM}RDMA devices ({devices}) are unused; install libfabric"),
    };
    let locked = getrlimit(Resource::Memlock).current.filter(|_| !devices.is_empty()).map(|bytes| {
        format!("{PROBLEM}locked memory: only {} KiB; RDMA needs `ulimit -l unlimited` (memlock)", bytes >> 10)
    });
    [library].into_iter().chain(locked).collect()
}

fn loads(name: &str) -> bool {
    // SAFETY: these are the system's libraries, which a rank would load too. They stay loaded, as they would there.
    unsafe { libloading::Library::new(name) }.map(std::mem::forget).is_ok()
}
