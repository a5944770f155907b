//! How ranks learn, from another launcher's table alone, what Dunlin's launcher would have told them.
//!
//! Each rank stores where it is. Rank 0 reads all that and stores the result, so that every other rank reads only two
//! values. The first rank of each node then hands the node's memory to the others.

use std::collections::{BTreeSet, HashMap};
use std::io;
use std::os::fd::{AsFd, OwnedFd};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Identity, Store};
use crate::figures::Measured;
use crate::protocol::{Description, Layout, Link, Listener, VERSION};
use crate::{machine, os};

const RANK: &str = "dunlin-rank";
const JOB: &str = "dunlin-job";

#[derive(Serialize, Deserialize)]
struct Arrival {
    host: String,
    /// Equal for ranks that can reach each other's sockets.
    place: String,
    listener: u64,
    /// Runs of the processors that it may use, as first and last.
    processors: Vec<(usize, usize)>,
    quota: Option<usize>,
}

#[derive(Serialize, Deserialize)]
struct Summary {
    id: u64,
    secret: [u8; 32],
    layout: Layout,
    ranks_per_core: u32,
    /// Or why rank 0 could not read them.
    figures: Result<Measured, String>,
}

#[derive(Serialize, Deserialize)]
struct Node {
    host: String,
    /// The first rank's.
    listener: u64,
    ranks_per_core: u32,
}

fn node_key(node: u32) -> String {
    format!("dunlin-node{node}")
}

/// Values start with the version, which every version can read.
fn put(store: &dyn Store, key: &str, value: &impl Serialize) -> io::Result<()> {
    store.put(key, &postcard::to_stdvec(&(VERSION, value)).map_err(io::Error::other)?)
}

fn get<T: DeserializeOwned>(store: &dyn Store, owner: u32, key: &str) -> io::Result<T> {
    let bytes = store.get(owner, key)?;
    match postcard::take_from_bytes::<&str>(&bytes).map_err(io::Error::other)? {
        (VERSION, rest) => postcard::from_bytes(rest).map_err(io::Error::other),
        (other, _) => Err(io::Error::other(format!("rank {owner} uses Dunlin {other}, but this is Dunlin {VERSION}"))),
    }
}

pub fn host_name(store: &dyn Store, node: u32) -> io::Result<String> {
    get::<Node>(store, 0, &node_key(node)).map(|node| node.host)
}

/// Waits for all ranks. Returns the job's description and the node's memory.
pub fn meet(store: &dyn Store) -> io::Result<(Description, OwnedFd)> {
    let Identity { rank, size, appnum } = store.identity();
    let name = os::random_id()?;
    let listener = Listener::bind(name)?;
    let processors = machine::allowed_processors()?;
    let arrival = Arrival {
        host: os::processor_name(),
        place: os::socket_namespace(),
        listener: name,
        processors: processors.chunk_by(|a, b| a + 1 == *b).map(|run| (run[0], run[run.len() - 1])).collect(),
        quota: machine::processor_quota(),
    };
    put(store, RANK, &arrival)?;
    store.fence()?;
    if rank == 0 {
        let arrivals = (0..size).map(|rank| get(store, rank, RANK)).collect::<io::Result<Vec<_>>>()?;
        let (layout, nodes) = group(&arrivals);
        (0..).zip(&nodes).try_for_each(|(number, node)| put(store, &node_key(number), node))?;
        let ranks_per_core = nodes.iter().map(|node| node.ranks_per_core).max().unwrap_or(1);
        let figures = Measured::from_env().map_err(|cause| cause.to_string());
        put(
            store,
            JOB,
            &Summary { id: os::random_id()?, secret: os::random_bytes()?, layout, ranks_per_core, figures },
        )?;
    }
    store.fence()?;

    let Summary { id, secret, layout, ranks_per_core, figures } = get(store, 0, JOB)?;
    let figures = Box::new(figures.map_err(io::Error::other)?);
    let number = layout.nodes().nth(rank as usize).ok_or_else(|| io::Error::other("rank 0 has a smaller job"))?;
    let node: Node = get(store, 0, &node_key(number))?;
    let memory = match node.listener == name {
        true => hand_out_memory(&listener, layout.ranks_on(number).len() - 1)?,
        false => fetch_memory(node.listener)?,
    };
    let local_ranks_per_core = node.ranks_per_core;
    Ok((
        Description {
            id,
            secret,
            layout,
            appnum,
            ranks_per_core,
            local_ranks_per_core,
            caches: Vec::new(),
            profiled: false,
            figures,
            universe: None,
            parent: None,
        },
        memory,
    ))
}

/// Numbers the nodes in the order of their first ranks.
fn group(arrivals: &[Arrival]) -> (Layout, Vec<Node>) {
    let (mut numbers, mut members) = (HashMap::new(), Vec::<Vec<&Arrival>>::new());
    let mut nodes = Vec::new();
    for arrival in arrivals {
        let number = *numbers.entry((&arrival.host, &arrival.place)).or_insert(members.len());
        members.resize_with(numbers.len(), Vec::new);
        members[number].push(arrival);
        nodes.push(number as u32);
    }
    let node = |ranks: &Vec<&Arrival>| {
        let runs = ranks.iter().flat_map(|rank| &rank.processors);
        let processors = runs.flat_map(|&(first, last)| first..=last).collect::<BTreeSet<_>>().len();
        let usable = processors.min(ranks[0].quota.unwrap_or(usize::MAX)).max(1);
        let ranks_per_core = ranks.len().div_ceil(usable) as u32;
        Node { host: ranks[0].host.clone(), listener: ranks[0].listener, ranks_per_core }
    };
    (Layout::new(&nodes), members.iter().map(node).collect())
}

fn hand_out_memory(listener: &Listener, mut absent: usize) -> io::Result<OwnedFd> {
    let memory = os::shared_memory()?;
    while absent > 0 {
        if let Some(link) = listener.wait()?.filter(|link| link.peer().is_ok()) {
            link.send(&true, &[memory.as_fd()])?;
            absent -= 1;
        }
    }
    Ok(memory)
}

fn fetch_memory(listener: u64) -> io::Result<OwnedFd> {
    let link = Link::connect(listener)?;
    link.peer()?;
    let memory = link.receive::<bool>()?.and_then(|(_, mut descriptors)| descriptors.pop());
    memory.ok_or_else(|| io::Error::other("the node's first rank did not pass on its memory"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranks_that_are_bound_apart_do_not_count_as_crowded() {
        let arrivals = [("a", 0), ("b", 0), ("a", 1), ("b", 0), ("b", 0)].map(|(host, processor)| Arrival {
            host: host.into(),
            place: String::new(),
            listener: 0,
            processors: vec![(processor, processor)],
            quota: None,
        });
        let (layout, nodes) = group(&arrivals);
        assert_eq!(layout.nodes().collect::<Vec<_>>(), [0, 1, 0, 1, 1]);
        assert_eq!(nodes.iter().map(|node| node.ranks_per_core).collect::<Vec<_>>(), [1, 3]);
    }
}
