//! Compiles the C library against Dunlin's `mpi.h`, and links it against no MPI.

use std::path::PathBuf;

fn main() -> std::io::Result<()> {
    println!("cargo::rerun-if-changed=c_library/mean.c");
    let include = PathBuf::from(std::env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR"));
    for (name, text) in dunlin_api::headers() {
        std::fs::write(include.join(name), text)?;
    }
    // Only the program that names the library links it.
    cc::Build::new()
        .file("c_library/mean.c")
        .include(&include)
        .warnings_into_errors(true)
        .cargo_metadata(false)
        .compile("mean");
    println!("cargo::rustc-link-search=native={}", include.display());
    Ok(())
}
