//! Joins a job that another launcher started.

mod meeting;
mod pmi;
mod pmi_wire;

use std::io;

use crate::JobError;
use crate::os::pmix::Pmix;
pub use meeting::{host_name, meet};
use pmi::Pmi;

const SIZE_VARIABLES: [&str; 4] = ["PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "MV2_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS"];
/// These launchers tell the size only to a client of their protocol.
const RANK_VARIABLES: [&str; 3] = ["PMIX_RANK", "PMI_ID", "PMI_RANK"];

/// What a launcher says of a process.
#[derive(Clone, Copy, Debug)]
pub struct Identity {
    pub rank: u32,
    pub size: u32,
    pub appnum: u32,
}

/// A launcher's table of values, which is all that PMI-1 and PMIx need to have in common.
pub trait Store: std::fmt::Debug + Send + Sync {
    fn identity(&self) -> Identity;
    fn put(&self, key: &str, value: &[u8]) -> io::Result<()>;
    /// Waits for all ranks. What they put before it can then be read.
    fn fence(&self) -> io::Result<()>;
    fn get(&self, owner: u32, key: &str) -> io::Result<Vec<u8>>;
    fn finalize(&self);
    /// Asks the launcher to end the job.
    fn abort(&self, code: u8);
}

/// Connects to the launcher that the environment shows. `None` means that this process is a job of one.
pub fn connect(lookup: impl Fn(&str) -> Option<String>) -> Result<Option<Box<dyn Store>>, JobError> {
    let evidence = evidence(&lookup);
    // Launchers nest, as when `srun` starts MPICH's proxies, and then the one that passed a descriptor is the nearest.
    let store: io::Result<Box<dyn Store>> = match lookup("PMI_FD") {
        Some(_) if evidence.is_none() => return Ok(None),
        Some(_) => Pmi::connect(&lookup).map(|pmi| Box::new(pmi) as _),
        None if lookup("PMIX_RANK").is_some() => Pmix::connect().map(|pmix| Box::new(pmix) as _),
        None => Err(io::Error::other("it offers neither PMI_FD nor PMIx")),
    };
    match (store, evidence) {
        (Ok(store), _) => Ok(Some(store)),
        (Err(source), Some(evidence)) => Err(JobError::ForeignLauncher { evidence, source }),
        (Err(_), None) => Ok(None),
    }
}

/// The `NAME=value` that shows another launcher's job of several ranks, if there is one.
fn evidence(lookup: impl Fn(&str) -> Option<String>) -> Option<String> {
    let find = |names: &[&'static str]| names.iter().find_map(|&name| Some((name, lookup(name)?)));
    let (name, value) = match find(&SIZE_VARIABLES) {
        Some((_, size)) if size == "1" => return None,
        Some(size) => size,
        None => find(&RANK_VARIABLES)?,
    };
    Some(format!("{name}={value}"))
}

#[cfg(test)]
mod tests {
    fn evidence(set: &[(&str, &str)]) -> Option<String> {
        super::evidence(|name| set.iter().find(|(known, _)| *known == name).map(|(_, value)| value.to_string()))
    }

    #[test]
    fn several_ranks_are_noticed() {
        assert_eq!(evidence(&[("PMI_SIZE", "4")]).unwrap(), "PMI_SIZE=4");
        assert_eq!(evidence(&[("PMIX_RANK", "0")]).unwrap(), "PMIX_RANK=0");
        assert_eq!(evidence(&[("SLURM_STEP_NUM_TASKS", "2")]).unwrap(), "SLURM_STEP_NUM_TASKS=2");
    }

    #[test]
    fn one_rank_or_a_batch_script_may_run_alone() {
        assert_eq!(evidence(&[("PMIX_RANK", "0"), ("OMPI_COMM_WORLD_SIZE", "1")]), None);
        assert_eq!(evidence(&[("SLURM_NTASKS", "8")]), None);
    }
}
