//! The Slurm allocation that the launcher runs in.

use anyhow::{Context, Result, anyhow};

use super::Entry;
use crate::plan::MOST_RANKS;

const NODES: &str = "SLURM_JOB_NODELIST";
/// Within a step the first describes only that step's nodes, and then the second serves.
const COUNTS: [&str; 2] = ["SLURM_TASKS_PER_NODE", "SLURM_JOB_CPUS_PER_NODE"];

#[derive(Debug, Default)]
pub struct Allocation {
    /// Empty outside an allocation.
    pub entries: Vec<Entry>,
    /// The node whose Slurm daemon started this process, so that its children are already in the allocation.
    pub this_node: Option<String>,
}

pub fn allocation(lookup: impl Fn(&str) -> Option<String>) -> Result<Allocation> {
    let Some(list) = lookup("SLURM_JOB_ID").and(lookup(NODES)) else { return Ok(Allocation::default()) };
    let names = hostlist_parser::parse(&list).map_err(|_| anyhow!("{NODES} is {list:?}, which is no list of nodes"))?;
    let slots = COUNTS.into_iter().filter_map(|name| counts(&lookup(name)?)).find(|slots| slots.len() == names.len());
    let slots = slots.with_context(|| format!("{} has no count for each node of {list}; give -hosts", COUNTS[0]))?;
    let entries = names.iter().zip(slots).map(|(name, slots)| Entry::new(name, slots)).collect();
    Ok(Allocation { entries, this_node: lookup("SLURMD_NODENAME") })
}

/// Expands `4(x2),1` to 4, 4, 1.
fn counts(text: &str) -> Option<Vec<usize>> {
    let number = |digits: &str| digits.parse().ok().filter(|&number| number <= MOST_RANKS);
    let mut counts = Vec::new();
    for item in text.split(',') {
        let (count, times) = item.strip_suffix(')').and_then(|item| item.split_once("(x")).unwrap_or((item, "1"));
        counts.extend(std::iter::repeat_n(number(count)?, number(times)?));
    }
    Some(counts)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(nodes: &str, tasks: &str) -> Result<Vec<Entry>> {
        let set = [("SLURM_JOB_ID", "7"), (NODES, nodes), (COUNTS[0], tasks), (COUNTS[1], "8(x2)")];
        allocation(|name| set.iter().find(|(known, _)| *known == name).map(|(_, value)| value.to_string()))
            .map(|allocation| allocation.entries)
    }

    #[test]
    fn nodes_keep_their_order_and_counts() {
        let expected = [("z09", 4), ("z10", 4), ("z12", 2), ("a-1", 1)].map(|(name, slots)| Entry::new(name, slots));
        assert_eq!(read("z[09-10,12],a-1", "4(x2),2,1").unwrap(), expected);
        assert_eq!(read("a,b", "1").unwrap(), [Entry::new("a", 8), Entry::new("b", 8)]);
        assert!(read("a,b,c", "1").unwrap_err().to_string().contains("no count for each node of a,b,c"));
    }
}
