//! The linker names of Fortran's routines: those that compilers make, and those that MPICH's modules ask for.

use super::Binding;
use crate::Function;

/// What compilers make of `MPI_name` and `PMPI_name`, or of the `MPIX_` ones: first by default, and then under flags
/// such as `-fsecond-underscore`, `-fno-underscoring` and `-names uppercase`.
pub fn spellings(prefix: &str, name: &str) -> Vec<String> {
    let each = |name: String| [format!("{name}_"), format!("{name}__"), name.to_uppercase(), name];
    ["", "p"].into_iter().flat_map(|twin| each(format!("{twin}{prefix}_{name}").to_lowercase())).collect()
}

pub fn symbols_of(function: &Function, binding: Binding) -> Vec<String> {
    let (name, suffix) = (function.name.to_lowercase(), binding.suffix());
    if binding == Binding::Classic {
        let pointer_form = function.has_pointer_form().then(|| spellings("mpi", &format!("{name}_cptr")));
        return [spellings("mpi", &name), pointer_form.unwrap_or_default()].concat();
    }
    let mut stems = vec![format!("{name}{suffix}_")];
    let mut prefixes = vec!["mpi_", "pmpi_"];
    if binding == Binding::F08Described || !function.has_buffer() {
        // MPICH's own names for the profiling routines, and for the large forms before its version 4.1.
        prefixes.push("pmpir_");
        stems.extend(name.strip_suffix("_c").map(|name| format!("{name}{suffix}_large_")));
        // And for what it had as an extension before MPI 4.1.
        stems.extend(name.strip_prefix("remove_error").map(|what| format!("delete_error{what}{suffix}_")));
    }
    let mut symbols: Vec<_> =
        prefixes.iter().flat_map(|prefix| stems.iter().map(move |stem| format!("{prefix}{stem}"))).collect();
    if binding == Binding::F08Described && function.keeps_buffers() {
        symbols.extend(["MPI", "PMPI"].map(|prefix| format!("{prefix}_{}{suffix}", function.name)));
    } else if binding == Binding::F08 && function.chapter == "Handle conversion" {
        symbols.extend(["mpi", "pmpi"].map(|prefix| format!("__mpi_f08_types_MOD_{prefix}_{name}")));
    }
    symbols
}

/// The extensions of MPICH and Intel MPI that have a Fortran form, by what their names end with in `mpi_f08`.
const EXTENSIONS: [(&[&str], &str); 4] = [
    (
        &[],
        "Get_notify Put_notify Win_create_notify Win_free_notify Win_get_notify Win_get_notify_request Win_set_notify",
    ),
    (
        &["_f08"],
        "Comm_agree Comm_failure_ack Comm_failure_get_acked Comm_get_failed Comm_get_stream Comm_revoke Comm_shrink \
         Comm_test_threadcomm Request_is_complete Start_progress_thread Stop_progress_thread Stream_comm_create \
         Stream_comm_create_multiplex Stream_create Stream_free Stream_progress Threadcomm_finish Threadcomm_free \
         Threadcomm_init Threadcomm_start Wait_enqueue Waitall_enqueue",
    ),
    (&["_f08ts"], "Info_set_hex"),
    (
        &["_f08ts", "_c_f08ts"],
        "Allreduce_enqueue Irecv_enqueue Isend_enqueue Recv_enqueue Send_enqueue Stream_irecv Stream_isend Stream_recv \
         Stream_send",
    ),
];

fn extension_symbols(name: &str, endings: &[&str]) -> Vec<String> {
    let stems = endings.iter().map(|ending| format!("{}{ending}_", name.to_lowercase()));
    let in_f08 = stems.flat_map(|stem| ["mpix_", "pmpixr_"].map(|prefix| format!("{prefix}{stem}")));
    spellings("mpix", name).into_iter().chain(in_f08).collect()
}

/// Exports what is not in the description, each by a macro of `predefined`'s that has the body.
pub fn other_exports() -> String {
    let export = |kind: &str, symbols: Vec<String>| format!("routine!({kind}: {symbols:?});\n");
    let mut text = export("nothing", spellings("mpi", "f_sync_reg"));
    for (kind, names) in [
        ("dup", "comm_dup_fn type_dup_fn win_dup_fn"),
        ("narrow_dup", "dup_fn"),
        ("null_copy", "null_copy_fn comm_null_copy_fn type_null_copy_fn win_null_copy_fn"),
        ("null_delete", "null_delete_fn comm_null_delete_fn type_null_delete_fn win_null_delete_fn"),
    ] {
        text.extend(names.split(' ').map(|name| export(kind, callback_symbols(name))));
    }
    text += &export("null_conversion", ["conversion_fn_null", "conversion_fn_null_c"].map(callback_symbols).concat());
    for card in ["cuda", "hip", "ze"] {
        text += &export("no", extension_symbols(&format!("Query_{card}_support"), &["_f08"]));
    }
    text += &export("unsupported", extension_symbols("GPU_query_support", &["_f08"]));
    for (endings, names) in EXTENSIONS {
        let absent = |name| export(&format!("absent c\"MPIX_{name}\""), extension_symbols(name, endings));
        text.extend(names.split(' ').map(absent));
    }
    text
}

fn callback_symbols(name: &str) -> Vec<String> {
    [spellings("mpi", name), vec![format!("__mpi_f08_callbacks_MOD_mpi_{name}")]].concat()
}
