//! Writes the table of unsupported functions in `docs/conformance.md`.

use crate::functions;

/// A Markdown table, by chapter. A name stands for its `_c` and `PMPI_` forms too.
pub fn unsupported_table() -> String {
    let mut table = String::from("| chapter | unsupported functions |\n| --- | --- |\n");
    for chapter in functions().chunk_by(|a, b| a.chapter == b.chapter) {
        let unsupported = chapter.iter().filter(|function| !function.is_supported() && !function.large);
        let names: Vec<_> = unsupported.map(|function| format!("`MPI_{}`", function.name)).collect();
        if !names.is_empty() {
            table += &format!("| {} | {} |\n", chapter[0].chapter, names.join(", "));
        }
    }
    table
}
