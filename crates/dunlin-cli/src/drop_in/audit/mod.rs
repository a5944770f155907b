//! The auditor that `mpiexec` names in `LD_AUDIT`; see rtld-audit(7). The dynamic loader asks it about each library
//! that a process wants, and for an MPI it answers with Dunlin's.
//!
//! It loads into every program that a job starts, so it has no libc of its own.

#![cfg_attr(not(test), no_std, no_builtins)]

mod names;
mod runtime;

use core::ffi::{CStr, c_char};
use names::Verdict;

/// The name as the program gave it.
const LA_SER_ORIG: u32 = 0x01;
/// A guess in the system's folders, which comes after every other place.
const LA_SER_DEFAULT: u32 = 0x40;
/// The loader's own code for a library that it cannot load.
const CANNOT_RUN: usize = 127;

/// The folder of Dunlin's libraries, and after it the latest answer. The loader's lock guards it.
static mut PATH: [u8; 4096] = [0; 4096];
static mut FOLDER_LENGTH: usize = 0;

#[cfg_attr(not(test), used, unsafe(link_section = ".init_array"))]
static START: unsafe extern "C" fn(i32, *const *const c_char, *const *const c_char) = find_folder;

/// glibc passes the environment to each initialiser.
unsafe extern "C" fn find_folder(_: i32, _: *const *const c_char, mut environment: *const *const c_char) {
    // SAFETY: the list holds strings and ends with null, and the process has one thread so far.
    unsafe {
        while !(*environment).is_null() {
            if let Some(folder) = names::own_folder(CStr::from_ptr(*environment).to_bytes())
                && write_path(0, folder).is_some()
            {
                FOLDER_LENGTH = folder.len();
            }
            environment = environment.add(1);
        }
    }
}

/// # Safety
/// No other thread is in the loader.
unsafe fn write_path(start: usize, bytes: &[u8]) -> Option<*const c_char> {
    // SAFETY: the caller's promise.
    let path = unsafe { &mut *core::hint::black_box(&raw mut PATH) };
    let place = path.get_mut(start..=start + bytes.len())?;
    place.iter_mut().zip(bytes.iter().chain(&[0])).for_each(|(to, from)| *to = *from);
    Some(path.as_ptr().cast())
}

#[cfg_attr(not(test), unsafe(no_mangle))]
extern "C" fn la_version(offered: u32) -> u32 {
    offered
}

#[cfg_attr(not(test), unsafe(no_mangle))]
unsafe extern "C" fn la_objsearch(name: *const c_char, _: *mut usize, place: u32) -> *const c_char {
    // SAFETY: the loader passes a string.
    let wanted = unsafe { CStr::from_ptr(name) };
    let own = match (names::judge(wanted.to_bytes()), place) {
        (Verdict::Replace(own), LA_SER_ORIG) => own,
        (Verdict::StandIn(own), LA_SER_DEFAULT) if !runtime::exists(wanted) => own,
        (Verdict::OpenMpi, LA_SER_ORIG) => refuse(wanted),
        _ => return name,
    };
    // SAFETY: the loader holds its lock.
    unsafe { if FOLDER_LENGTH == 0 { name } else { write_path(FOLDER_LENGTH, own.as_bytes()).unwrap_or(name) } }
}

fn refuse(library: &CStr) -> ! {
    let advice = b"), whose binary interface Dunlin does not have. Rebuild it with Dunlin's mpicc or mpifort, install \
        its MPICH build, or start it with Open MPI's mpirun.\n";
    runtime::complain([b"mpiexec: this program was built for Open MPI (it loads ", library.to_bytes(), advice]);
    runtime::exit(CANNOT_RUN)
}
