//! Sorts calls by their names. A call that turns out to end a collective counts as one, whatever its name.

use crate::format::Kind;

/// The first row with the start of a name decides. Names are in lower case, without `mpi_`.
const STARTS: [(Kind, &str); 6] = [
    (
        Kind::Other,
        "win_get_ win_set_ get_address get_count get_elements get_processor get_library get_version get_hw alloc_",
    ),
    (Kind::Balancing, "dunlin_ pool map parallel_for try_parallel_for aggregat speeds split_by_cost rebalance migrate"),
    (Kind::File, "file"),
    (Kind::Window, "win put rput get rget accumulate raccumulate fetch_and compare_and"),
    (
        Kind::Message,
        "send isend bsend ibsend ssend issend rsend irsend recv irecv mrecv imrecv probe iprobe mprobe improbe wait \
         test start psend precv pready parrived request_get_status try_ claim scope",
    ),
    (
        Kind::Collective,
        "all iall barrier ibarrier bcast ibcast broadcast gather igather scatter iscatter ireduce scan iscan exscan \
         iexscan neighbor ineighbor",
    ),
];

pub fn of(name: &str) -> Kind {
    let name = name.strip_prefix("MPI_").unwrap_or(name).to_ascii_lowercase();
    let row = STARTS.iter().find(|(_, starts)| starts.split(' ').any(|start| name.starts_with(start)));
    row.map_or(Kind::Other, |row| row.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_sorted() {
        for (kind, names) in [
            (Kind::Message, "MPI_Sendrecv MPI_Waitall MPI_Irecv_c try_probe"),
            (Kind::Window, "MPI_Get MPI_Get_accumulate MPI_Win_fence"),
            (Kind::Balancing, "Dunlin_Loop_next Pool::run try_parallel_for"),
            (Kind::File, "MPI_File_write_all"),
            (Kind::Collective, "MPI_Iallreduce all_gather"),
            (Kind::Other, "MPI_Get_count MPI_Comm_rank MPI_Alloc_mem MPI_Reduce_local"),
        ] {
            names.split(' ').for_each(|name| assert_eq!(of(name), kind, "{name}"));
        }
    }
}
