//! What this crate asks of Linux and its C library.

use std::ffi::{CStr, OsStr, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

/// The loaded file that holds `address`, and the address within that file.
pub fn module_of(address: usize) -> Option<(PathBuf, u64)> {
    struct Search {
        address: u64,
        found: Option<(PathBuf, u64)>,
    }
    unsafe extern "C" fn look(module: *mut libc::dl_phdr_info, _: usize, search: *mut c_void) -> c_int {
        // SAFETY: the loader describes a module that stays loaded meanwhile, and `search` is the one passed below.
        unsafe {
            let (module, search) = (&*module, &mut *search.cast::<Search>());
            let offset = search.address.wrapping_sub(module.dlpi_addr);
            let mut parts = std::slice::from_raw_parts(module.dlpi_phdr, module.dlpi_phnum.into()).iter();
            if parts.any(|part| part.p_type == libc::PT_LOAD && offset.wrapping_sub(part.p_vaddr) < part.p_memsz) {
                search.found = Some((OsStr::from_bytes(CStr::from_ptr(module.dlpi_name).to_bytes()).into(), offset));
            }
            search.found.is_some().into()
        }
    }
    let mut search = Search { address: address as u64, found: None };
    // SAFETY: `look` takes what this passes.
    unsafe { libc::dl_iterate_phdr(Some(look), (&raw mut search).cast()) };
    let (path, offset) = search.found?;
    // The program itself has no name in the loader's list.
    let path = if path.as_os_str().is_empty() { std::env::current_exe() } else { std::path::absolute(path) };
    Some((path.ok()?, offset))
}
