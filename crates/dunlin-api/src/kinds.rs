//! What an argument means, and its type in C and in Rust.

/// The meaning of an argument, such as `rank`, `count` or `comm`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kind {
    pub name: &'static str,
    /// The C type of one element, in the ordinary form and in the `_c` form.
    c_types: [&'static str; 2],
    /// The argument is always a pointer to such elements, whatever its direction.
    pub(crate) by_address: bool,
}

const INTS: &str = "int bool rank tag index keyval thread order combiner typeclass comparison topology split";

const WIDENED: [(&str, &str, &str); 5] = [
    ("count", "int", "MPI_Count"),
    ("displacement", "int", "MPI_Aint"),
    ("bytes", "MPI_Aint", "MPI_Count"),
    ("User_function", "MPI_User_function *", "MPI_User_function_c *"),
    ("Datarep_conversion_function", "MPI_Datarep_conversion_function *", "MPI_Datarep_conversion_function_c *"),
];

const BY_ADDRESS: [(&str, &str); 4] =
    [("buffer", "void"), ("string", "char"), ("status", "MPI_Status"), ("weights", "int")];

const HANDLES: [(&str, &str); 10] = [
    ("comm", "MPI_Comm"),
    ("datatype", "MPI_Datatype"),
    ("errhandler", "MPI_Errhandler"),
    ("group", "MPI_Group"),
    ("info", "MPI_Info"),
    ("message", "MPI_Message"),
    ("op", "MPI_Op"),
    ("request", "MPI_Request"),
    ("session", "MPI_Session"),
    ("win", "MPI_Win"),
];

const OTHERS: [(&str, &str); 22] = [
    ("aint", "MPI_Aint"),
    ("offset", "MPI_Offset"),
    ("large", "MPI_Count"),
    ("fint", "MPI_Fint"),
    ("double", "double"),
    ("file", "MPI_File"),
    ("f08_status", "MPI_F08_status"),
    ("pointer", "void *"),
    // The place for an attribute's value, which stays as it is if there is none.
    ("attribute", "void *"),
    ("ranges", "int"),
    ("argc_place", "int *"),
    ("argv_place", "char ***"),
    ("argv", "char **"),
    ("argvs", "char ***"),
    ("t_enum", "MPI_T_enum"),
    ("cvar", "MPI_T_cvar_handle"),
    ("pvar", "MPI_T_pvar_handle"),
    ("pvar_session", "MPI_T_pvar_session"),
    ("registration", "MPI_T_event_registration"),
    ("event", "MPI_T_event_instance"),
    ("safety", "MPI_T_cb_safety"),
    ("ordering", "MPI_T_source_order"),
];

impl Kind {
    pub(crate) fn named(name: &'static str) -> Option<Kind> {
        let find = |table: &[(&str, &'static str)]| table.iter().find(|row| row.0 == name).map(|row| [row.1; 2]);
        let by_address = find(&BY_ADDRESS);
        let c_types = by_address
            .or(find(&HANDLES))
            .or(find(&OTHERS))
            .or(WIDENED.iter().find(|row| row.0 == name).map(|row| [row.1, row.2]))
            .or(INTS.split(' ').any(|int| int == name).then_some(["int"; 2]))
            .or(name.ends_with("_function").then_some([""; 2]))?;
        Some(Kind { name, c_types, by_address: by_address.is_some() })
    }

    /// The C types of the handles whose width depends on the ABI.
    pub(crate) fn handle_types() -> impl Iterator<Item = &'static str> {
        HANDLES.iter().map(|row| row.1)
    }

    pub(crate) fn widens(self) -> bool {
        self.c_types[0] != self.c_types[1]
    }

    pub(crate) fn c_type(self, large: bool) -> String {
        match self.c_types[usize::from(large)] {
            "" => format!("MPI_{} *", self.name),
            c_type => c_type.to_owned(),
        }
    }

    /// The Rust type of one element, where `handle` is the ABI's handle.
    pub(crate) fn rust_type(self, large: bool, handle: &'static str) -> &'static str {
        match self.c_type(large).as_str() {
            "int" | "MPI_Fint" | "MPI_T_cb_safety" | "MPI_T_source_order" => "i32",
            "MPI_Aint" | "MPI_Count" | "MPI_Offset" => "i64",
            "double" => "f64",
            "MPI_Status" | "MPI_F08_status" => "i32",
            "char" | "void" => "u8",
            "MPI_File" => "usize",
            c_type if Self::handle_types().any(|known| known == c_type) => handle,
            _ => "*mut u8",
        }
    }
}
