//! The parts of the machine that a rank is confined to, and splitting communicators by them.

use super::communicators::derive;
use super::info::{hint, new_info, set_hint};
use super::sessions::process_set;
use crate::abi::Family;
use crate::args::{Choice, Comm, Info};
use crate::constants::standard;
use crate::fault::Result;
use dunlin_engine::Resource;
use dunlin_job::machine::Level;

const RESOURCE_KEY: &str = "mpi_hw_resource_type";

/// The names are those that programs know from other libraries. The first of each is the one that is reported.
const RESOURCES: [(Resource, &[&str]); 6] = [
    (Resource::Node, &["hwloc://Machine", "mpi_shared_memory", "node", "host"]),
    (Resource::Part(Level::Socket), &["hwloc://Package", "socket"]),
    (Resource::Part(Level::MemoryNode), &["hwloc://NUMANode", "numa"]),
    (Resource::Part(Level::Cache), &["hwloc://L3Cache"]),
    (Resource::Part(Level::Core), &["hwloc://Core"]),
    (Resource::Part(Level::Thread), &["hwloc://PU", "hwthread"]),
];

fn resource_named(name: &str) -> Option<Resource> {
    let bare = |name: &str| name.to_ascii_lowercase().trim_start_matches("hwloc://").to_owned();
    RESOURCES.iter().find(|row| row.1.iter().any(|known| bare(known) == bare(name))).map(|row| row.0)
}

pub fn get_hw_resource_info() -> Result<Info> {
    new_info(RESOURCES.map(|(resource, names)| (names[0], resource.own_instance().is_some().to_string())))
}

pub fn comm_split_type(comm: Comm, kind: Choice, key: i32, info: Info) -> Result<Comm> {
    let kind = kind.among(Family::Split, "an MPI_COMM_TYPE_ constant or MPI_UNDEFINED")?;
    let resource = hint(info, RESOURCE_KEY)?.and_then(|name| resource_named(&name));
    let set = hint(info, "mpi_pset_name")?.and_then(|name| process_set(name.as_bytes()));
    derive(comm, info, |mpi, id| match (kind, resource, set) {
        (standard::COMM_TYPE_HW_GUIDED | standard::COMM_TYPE_RESOURCE_GUIDED, Some(resource), _) => {
            Ok(mpi.split_by_resource(id, resource, key)?)
        }
        (standard::COMM_TYPE_RESOURCE_GUIDED, None, Some(set)) => Ok(mpi.split_by_set(id, set, key)?),
        (standard::COMM_TYPE_HW_UNGUIDED, ..) => {
            let Some((part, resource)) = mpi.split_unguided(id, key)? else { return Ok(None) };
            let names = RESOURCES.iter().find(|row| row.0 == resource).expect("every resource is listed").1;
            set_hint(info, RESOURCE_KEY, names[0]);
            Ok(Some(part))
        }
        _ => Ok(mpi.split_shared(id, kind == standard::COMM_TYPE_SHARED, key)?),
    })
}
