//! File names, and the prefixes by which other MPI libraries choose a driver.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// The file systems among them that can be reached through ordinary paths.
const PREFIXES: [&str; 10] = ["ufs", "nfs", "lustre", "gpfs", "xfs", "panfs", "pvfs2", "beegfs", "quobyte", "daos"];

/// The path that a name stands for, and whether the name says that it is on NFS. Any other colon is part of the path.
pub fn resolve(name: &Path) -> (&Path, bool) {
    let bytes = name.as_os_str().as_bytes();
    match bytes.iter().position(|&byte| byte == b':').map(|colon| (&bytes[..colon], &bytes[colon + 1..])) {
        Some((prefix, path)) if PREFIXES.iter().any(|known| prefix.eq_ignore_ascii_case(known.as_bytes())) => {
            (Path::new(OsStr::from_bytes(path)), prefix.eq_ignore_ascii_case(b"nfs"))
        }
        _ => (name, false),
    }
}
