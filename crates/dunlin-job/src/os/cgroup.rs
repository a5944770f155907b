//! The processor time that control groups allow this process.

use std::fs::read_to_string;
use std::path::Path;

/// How many whole processors the tightest quota pays for, and at least 1. `None` if there is no quota.
pub fn processor_quota() -> Option<usize> {
    quota_under(Path::new("/sys/fs/cgroup"), &read_to_string("/proc/self/cgroup").ok()?)
}

fn quota_under(root: &Path, membership: &str) -> Option<usize> {
    let groups = || membership.lines().filter_map(|line| line.split_once(':')?.1.split_once(":/"));
    // A controller belongs to one hierarchy: version 1's if it is listed there.
    let (controllers, group) = groups()
        .find(|(controllers, _)| controllers.split(',').any(|name| name == "cpu"))
        .or_else(|| groups().find(|(controllers, _)| controllers.is_empty()))?;
    // Every ancestor's quota applies. A container may see only the last, as its root.
    let quotas = Path::new(group).ancestors().filter_map(|group| {
        let number = |text: &str| text.trim().parse::<usize>().ok();
        if controllers.is_empty() {
            let text = read_to_string(root.join(group).join("cpu.max")).ok()?;
            let (quota, period) = text.split_once(' ')?;
            number(quota)?.checked_div(number(period)?)
        } else {
            let read = |name| number(&read_to_string(root.join("cpu").join(group).join(name)).ok()?);
            read("cpu.cfs_quota_us")?.checked_div(read("cpu.cfs_period_us")?)
        }
    });
    quotas.min().map(|processors| processors.max(1))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::os::topology::tests::tree;

    #[test]
    fn version_2_takes_the_tightest_ancestor() {
        let root = tree([("a/cpu.max", "250000 100000\n"), ("a/b/cpu.max", "max 100000\n")]);
        assert_eq!(quota_under(root.path(), "0::/a/b\n"), Some(2));
        assert_eq!(quota_under(root.path(), "0::/\n"), None);
    }

    #[test]
    fn version_1_is_found_at_a_containers_root() {
        let root = tree([
            ("cpu/cpu.cfs_quota_us", "50000\n"),
            ("cpu/cpu.cfs_period_us", "100000\n"),
            ("cpu/free/cpu.cfs_quota_us", "-1\n"),
        ]);
        assert_eq!(quota_under(root.path(), "3:cpuset:/\n2:cpu,cpuacct:/docker/1\n0::/\n"), Some(1));
        assert_eq!(quota_under(root.path(), "2:cpu:/free\n"), Some(1));
    }
}
