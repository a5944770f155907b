//! Fortran's constants. The text suits both fixed and free form: it keeps to columns 7 to 72, with no continuation.

use crate::{Abi, Family, families};

/// Programs carry these blocks, and the library knows each sentinel by its address.
pub const SENTINELS: &str = "      INTEGER(4) MPI_BOTTOM, MPI_IN_PLACE, MPI_BUFFER_AUTOMATIC(1)
      INTEGER(4) MPI_STATUS_IGNORE(MPI_STATUS_SIZE)
      INTEGER(4) MPI_STATUSES_IGNORE(MPI_STATUS_SIZE,1)
      INTEGER(4) MPI_ERRCODES_IGNORE(1)
      INTEGER(4) MPI_UNWEIGHTED(1), MPI_WEIGHTS_EMPTY(1)
      CHARACTER MPI_ARGVS_NULL(1,1), MPI_ARGV_NULL(1)
      COMMON /MPIPRIV1/ MPI_BOTTOM, MPI_IN_PLACE, MPI_STATUS_IGNORE
      COMMON /MPIPRIV2/ MPI_STATUSES_IGNORE, MPI_ERRCODES_IGNORE
      COMMON /MPIPRIVC/ MPI_ARGVS_NULL, MPI_ARGV_NULL
      COMMON /MPIFCMB5/ MPI_UNWEIGHTED
      COMMON /MPIFCMB9/ MPI_WEIGHTS_EMPTY
      COMMON /MPIFCMBA/ MPI_BUFFER_AUTOMATIC
";

pub const CALLBACKS: &str = "      EXTERNAL MPI_DUP_FN, MPI_NULL_COPY_FN, MPI_NULL_DELETE_FN
      EXTERNAL MPI_COMM_DUP_FN, MPI_TYPE_DUP_FN, MPI_WIN_DUP_FN
      EXTERNAL MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN
      EXTERNAL MPI_TYPE_NULL_COPY_FN, MPI_TYPE_NULL_DELETE_FN
      EXTERNAL MPI_WIN_NULL_COPY_FN, MPI_WIN_NULL_DELETE_FN
      EXTERNAL MPI_CONVERSION_FN_NULL
";

/// What a module says in its own way.
const ONLY_IN_HEADER: &str = "      LOGICAL MPI_SUBARRAYS_SUPPORTED, MPI_ASYNC_PROTECTS_NONBLOCKING
      PARAMETER (MPI_SUBARRAYS_SUPPORTED=.FALSE.)
      PARAMETER (MPI_ASYNC_PROTECTS_NONBLOCKING=.FALSE.)
      REAL(8) MPI_WTIME, MPI_WTICK, PMPI_WTIME, PMPI_WTICK
      EXTERNAL MPI_WTIME, MPI_WTICK, PMPI_WTIME, PMPI_WTICK
      INTEGER(8) MPI_AINT_ADD, MPI_AINT_DIFF
      INTEGER(8) PMPI_AINT_ADD, PMPI_AINT_DIFF
      EXTERNAL MPI_AINT_ADD, MPI_AINT_DIFF
      EXTERNAL PMPI_AINT_ADD, PMPI_AINT_DIFF
";

pub fn header() -> String {
    [&numbers(), &integer_handles(), SENTINELS, CALLBACKS, ONLY_IN_HEADER].concat()
}

fn parameter(name: &str, kind: u8, value: i32) -> String {
    format!("      INTEGER({kind}) MPI_{name}\n      PARAMETER (MPI_{name}={value})\n")
}

fn members(family: &Family) -> impl Iterator<Item = (&'static str, i32)> {
    let values = family.constants.iter().filter_map(|constant| Some((constant.name, constant.value(Abi::Mpich)?)));
    values.filter(|(name, _)| !name.starts_with("T_"))
}

/// The constants that are integers in every interface.
pub fn numbers() -> String {
    let kinds = [("INTEGER_KIND", 4), ("ADDRESS_KIND", 8), ("OFFSET_KIND", 8), ("COUNT_KIND", 8)];
    let mut text = kinds.map(|(name, value)| parameter(name, 4, value)).concat();
    for family in families().iter().filter(|family| matches!(family.c_type, None | Some("MPI_Offset"))) {
        text.extend(members(family).map(|(name, value)| match (family.name, name) {
            ("offset", _) => parameter(name, 8, value),
            ("fortran", "F_STATUS_SIZE") => parameter("STATUS_SIZE", 4, value),
            ("fortran", _) => parameter(&name["F_".len()..], 4, value + 1),
            // Fortran's strings have no closing zero.
            ("limit", _) if name.starts_with("MAX_") => parameter(name, 4, value - 1),
            // MPICH's ABI gives Fortran the key after C's.
            ("keyval", _) if name != "KEYVAL_INVALID" => parameter(name, 4, value + 1),
            _ => parameter(name, 4, value),
        }));
    }
    text
}

/// Each predefined handle's type, name and value.
pub fn handles() -> Vec<(&'static str, &'static str, i32)> {
    let of_family = |family: &Family| {
        let c_type = super::interfaces::handle_type_names().find(|name| family.c_type == Some(name))?;
        Some(members(family).map(|(name, value)| (c_type, name, value)).collect::<Vec<_>>())
    };
    families().iter().filter_map(of_family).flatten().collect()
}

pub fn integer_handles() -> String {
    handles().into_iter().map(|(_, name, value)| parameter(name, 4, value)).collect()
}

pub fn typed_handles() -> String {
    handles()
        .into_iter()
        .map(|(of, name, value)| format!("  type({of}), parameter :: MPI_{name} = {of}({value})\n"))
        .collect()
}
