//! Recognises a process that another MPI's launcher started as one of several ranks.

const SIZE_VARIABLES: [&str; 3] = ["PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS"];
/// These launchers tell the size only to a client of their protocol.
const RANK_VARIABLES: [&str; 2] = ["PMIX_RANK", "PMI_ID"];

/// The `NAME=value` that shows another launcher's job of several ranks, if there is one.
pub fn evidence(lookup: impl Fn(&str) -> Option<String>) -> Option<String> {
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
