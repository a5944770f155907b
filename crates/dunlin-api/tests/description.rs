//! The description is whole.

use dunlin_api::{Abi, functions};
use std::collections::HashSet;

#[test]
fn each_abi_has_all_its_functions_once() {
    for (abi, count) in [(Abi::Standard, 662), (Abi::Mpich, 700)] {
        let names: Vec<_> = functions().iter().filter(|function| function.is_in(abi)).map(|f| &f.name).collect();
        assert_eq!((names.len(), names.iter().collect::<HashSet<_>>().len()), (count, count));
    }
}
