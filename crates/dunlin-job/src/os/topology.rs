//! Which processors share a core, a cache, a memory node or a socket.

use std::collections::BTreeSet;
use std::io;
use std::path::PathBuf;

use rustix::thread::CpuSet;

/// The processors (hardware threads) on which this thread may run.
pub fn allowed_processors() -> io::Result<Vec<usize>> {
    processors_of(None)
}

/// The same for another process.
pub fn processors_of(pid: Option<u32>) -> io::Result<Vec<usize>> {
    let allowed = rustix::thread::sched_getaffinity(pid.and_then(|pid| rustix::process::Pid::from_raw(pid as i32)))?;
    Ok((0..CpuSet::MAX_CPU).filter(|&processor| allowed.is_set(processor)).collect())
}

/// A part of the machine that has one or more processors.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Level {
    Thread,
    Core,
    Cache,
    MemoryNode,
    Socket,
}

/// One part at some [`Level`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unit {
    pub processors: Vec<usize>,
    /// The last-level cache of its first processor, numbered from 0.
    pub cache: u32,
}

/// The kernel's description of the processors.
pub struct Topology {
    root: PathBuf,
}

impl Topology {
    pub fn of_this_machine() -> Topology {
        Topology { root: "/sys/devices/system".into() }
    }

    /// Splits `processors` into units, with those that share a cache or a socket next to each other.
    pub fn units(&self, level: Level, processors: &[usize]) -> Vec<Unit> {
        let sockets = self.split(Level::Socket, processors);
        let caches: Vec<_> = sockets.iter().flat_map(|socket| self.split(Level::Cache, socket)).collect();
        let parts = match level {
            Level::Cache => caches.clone(),
            _ => self.split(level, &caches.concat()),
        };
        let cache_of = |first| caches.iter().position(|cache| cache.contains(&first)).unwrap_or(0) as u32;
        parts.into_iter().map(|processors| Unit { cache: cache_of(processors[0]), processors }).collect()
    }

    /// The first processor of the one part at `level` that has all of `processors`, if there is such a part.
    pub fn part_that_holds(&self, level: Level, processors: &[usize]) -> Option<usize> {
        let first = *processors.first()?;
        match self.sharers(level, first) {
            Some(part) => processors.iter().all(|processor| part.contains(processor)).then(|| part[0]),
            None if matches!(level, Level::Thread | Level::Core) => (processors.len() == 1).then_some(first),
            None => Some(0),
        }
    }

    /// Reads one file for each part, not for each processor.
    fn split(&self, level: Level, processors: &[usize]) -> Vec<Vec<usize>> {
        let mut left: BTreeSet<usize> = processors.iter().copied().collect();
        let mut parts = Vec::new();
        for &first in processors {
            if left.remove(&first) {
                // Where the kernel does not say, each processor is a core and all share everything else.
                let unknown = || if matches!(level, Level::Thread | Level::Core) { vec![] } else { processors.into() };
                let sharers = if left.is_empty() { vec![] } else { self.sharers(level, first).unwrap_or_else(unknown) };
                parts.push([first].into_iter().chain(sharers.into_iter().filter(|other| left.remove(other))).collect());
            }
        }
        parts
    }

    fn sharers(&self, level: Level, processor: usize) -> Option<Vec<usize>> {
        let list = |path: String| parse_list(&std::fs::read_to_string(self.root.join(path)).ok()?);
        let own = |name: &str| list(format!("cpu/cpu{processor}/{name}"));
        match level {
            Level::Thread => None,
            Level::Core => own("topology/thread_siblings_list"),
            Level::Cache => own("cache/index3/shared_cpu_list"),
            Level::Socket => own("topology/core_siblings_list"),
            Level::MemoryNode => list("node/online".into())?
                .into_iter()
                .filter_map(|node| list(format!("node/node{node}/cpulist")))
                .find(|processors| processors.contains(&processor)),
        }
    }
}

/// Parses the kernel's form, such as `0-3,8`.
fn parse_list(text: &str) -> Option<Vec<usize>> {
    let mut numbers = Vec::new();
    for range in text.trim().split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        numbers.extend(first.parse::<usize>().ok()?..=last.parse().ok()?);
    }
    Some(numbers)
}

#[cfg(test)]
pub mod tests {
    use super::*;

    pub fn tree(files: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>) -> tempfile::TempDir {
        let root = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let path = root.path().join(name.as_ref());
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text.as_ref()).unwrap();
        }
        root
    }

    fn units(root: &tempfile::TempDir, level: Level, processors: &[usize]) -> Vec<(Vec<usize>, u32)> {
        let units = Topology { root: root.path().into() }.units(level, processors);
        units.into_iter().map(|unit| (unit.processors, unit.cache)).collect()
    }

    #[test]
    fn cores_come_in_cache_order() {
        // Two sockets numbered alternately, each with two cores of two threads.
        let root = tree((0..8).flat_map(|cpu| {
            let socket = ["0,2,4,6\n", "1,3,5,7\n"][cpu % 2].to_string();
            [
                (format!("cpu/cpu{cpu}/topology/thread_siblings_list"), format!("{},{}\n", cpu % 4, cpu % 4 + 4)),
                (format!("cpu/cpu{cpu}/topology/core_siblings_list"), socket.clone()),
                (format!("cpu/cpu{cpu}/cache/index3/shared_cpu_list"), socket),
            ]
        }));
        let cores = [(vec![0, 4], 0), (vec![2, 6], 0), (vec![1, 5], 1), (vec![3, 7], 1)];
        assert_eq!(units(&root, Level::Core, &[0, 1, 2, 3, 4, 5, 6, 7]), cores);
        assert_eq!(units(&root, Level::Socket, &[1, 2, 3]), [(vec![1, 3], 0), (vec![2], 1)]);
    }

    #[test]
    fn a_hidden_topology_is_flat() {
        let root = tree([("node/online", "0-1\n"), ("node/node0/cpulist", "0\n"), ("node/node1/cpulist", "1-2\n")]);
        assert_eq!(units(&root, Level::Core, &[0, 1]), [(vec![0], 0), (vec![1], 0)]);
        assert_eq!(units(&root, Level::MemoryNode, &[0, 1, 2]), [(vec![0], 0), (vec![1, 2], 0)]);
    }
}
