//! Generates the constants and wrappers from the description of the API.

use std::path::PathBuf;

fn main() -> std::io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    let out = PathBuf::from(std::env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR"));
    std::fs::write(out.join("constants.rs"), dunlin_api::rust_constants())?;
    std::fs::write(out.join("other_exports.rs"), dunlin_api::other_fortran_exports())?;
    std::fs::write(out.join("wrappers.rs"), dunlin_api::fortran_wrappers())
}
