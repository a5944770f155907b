//! What the name of a library says about it.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    Leave,
    /// Load this library of Dunlin's instead.
    Replace(&'static str),
    /// Load this one if the wanted one is not installed.
    StandIn(&'static str),
    OpenMpi,
}

/// The folder, with its slash, in which `variable` says that the auditor is.
pub fn own_folder(variable: &[u8]) -> Option<&[u8]> {
    let mut auditors = variable.strip_prefix(b"LD_AUDIT=")?.split(|&byte| byte == b':');
    auditors.find_map(|path| path.strip_suffix(b"libdunlin_audit.so"))
}

pub fn judge(path: &[u8]) -> Verdict {
    let Some((stem, major)) = parse(path) else { return Verdict::Leave };
    // 12 is MPICH's and Intel's, and 0 is MVAPICH's. A program that asks for no version looks at what it gets.
    match (stem, major) {
        (b"libmpi" | b"libmpich", b"12" | b"0" | b"") => Verdict::Replace("libmpi.so.12"),
        (b"libmpifort" | b"libmpichfort", b"12" | b"0" | b"") => Verdict::Replace("libmpifort.so.12"),
        (b"libmpi_abi", b"1" | b"") => Verdict::Replace("libmpi_abi.so.1"),
        // C++ wrappers link these bindings whether or not the program uses them.
        (b"libmpicxx" | b"libmpichcxx", b"12" | b"0") => Verdict::StandIn("libmpi.so.12"),
        (b"libmpi" | b"libmpi_cxx" | b"libmpi_mpifh" | b"libmpi_usempif08" | b"libmpi_usempi_ignore_tkr", _)
            if matches!(major, b"20" | b"40" | b"80") =>
        {
            Verdict::OpenMpi
        }
        _ => Verdict::Leave,
    }
}

/// Splits `folder/stem.so.major.minor`. A copy inside a wheel has `-hash` after its stem.
fn parse(path: &[u8]) -> Option<(&[u8], &[u8])> {
    let mut parts = path.rsplit(|&byte| byte == b'/').next()?.split(|&byte| byte == b'.');
    let mut words = parts.next()?.split(|&byte| byte == b'-');
    let stem = words.next()?;
    let is_library =
        words.all(|hash| hash.len() == 8 && hash.iter().all(u8::is_ascii_hexdigit)) && parts.next()? == b"so";
    is_library.then_some((stem, parts.next().unwrap_or_default()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_judged() {
        for (name, verdict) in [
            ("libmpi.so.12", Verdict::Replace("libmpi.so.12")),
            ("/opt/env-1.2/lib/libmpi.so", Verdict::Replace("libmpi.so.12")),
            ("libmpich-0a1b2c3d.so.12.4.1", Verdict::Replace("libmpi.so.12")),
            ("libmpichfort.so.12", Verdict::Replace("libmpifort.so.12")),
            ("libmpi_abi.so.1", Verdict::Replace("libmpi_abi.so.1")),
            ("/usr/lib/libmpicxx.so.12", Verdict::StandIn("libmpi.so.12")),
            ("libmpi.so.40", Verdict::OpenMpi),
            ("libmpi_mpifh.so.40", Verdict::OpenMpi),
            ("libmpi_abi.so.0", Verdict::Leave),
            ("libmpi-tools.so", Verdict::Leave),
            ("libmpir.so.23", Verdict::Leave),
            ("/libmpi.so.12/libm.so.6", Verdict::Leave),
            ("", Verdict::Leave),
        ] {
            assert_eq!(judge(name.as_bytes()), verdict, "{name}");
        }
    }

    #[test]
    fn the_folder_is_found_among_other_auditors() {
        assert_eq!(own_folder(b"LD_AUDIT=/a/b.so:/c d/libdunlin_audit.so"), Some(&b"/c d/"[..]));
        assert_eq!(own_folder(b"OLD_LD_AUDIT=/c/libdunlin_audit.so"), None);
    }
}
