//! Generates the constants, shims and exported names from the description of the API.

use dunlin_api::{Abi, rust_constants, rust_exports, rust_shims};
use std::path::PathBuf;

fn main() -> std::io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    let out = PathBuf::from(std::env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR"));
    std::fs::write(out.join("constants.rs"), rust_constants())?;
    std::fs::write(out.join("shims.rs"), rust_shims())?;
    std::fs::write(out.join("exports.rs"), Abi::ALL.map(rust_exports).concat())
}
