//! The description is whole, and the docs follow it.

use dunlin_api::{Abi, functions, unsupported_table};
use std::collections::HashSet;

#[test]
fn each_abi_has_all_its_functions_once() {
    for (abi, count) in [(Abi::Standard, 662), (Abi::Mpich, 700)] {
        let names: Vec<_> = functions().iter().filter(|function| function.is_in(abi)).map(|f| &f.name).collect();
        assert_eq!((names.len(), names.iter().collect::<HashSet<_>>().len()), (count, count));
    }
}

#[test]
fn the_docs_list_the_unsupported_functions() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/conformance.md");
    let (page, table) = (std::fs::read_to_string(path).unwrap(), unsupported_table());
    let (prose, listed) = page.split_at(page.find(table.lines().next().unwrap()).expect("the page ends in the table"));
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(path, format!("{prose}{table}")).unwrap();
    } else {
        assert_eq!(listed, table, "run `UPDATE_DOCS=1 cargo test -p dunlin-api` to rewrite docs/conformance.md");
    }
}
