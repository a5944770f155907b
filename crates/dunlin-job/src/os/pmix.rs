//! A client of PMIx, through the system's library. The layouts and numbers are those of the PMIx standard's ABI.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::io;
use std::mem::zeroed;
use std::ptr::{null, null_mut};

use libloading::Library;

use crate::foreign::{Identity, Store};

pub const LIBRARY: &str = "libpmix.so.2";

const ALL_RANKS: u32 = u32::MAX - 1;
const GLOBAL_SCOPE: u8 = 3;
const BOOL: u16 = 1;
const UINT32: u16 = 14;
const BYTE_OBJECT: u16 = 27;

#[repr(C)]
#[derive(Clone, Copy, Debug)]
struct Process {
    namespace: [c_char; 256],
    rank: u32,
}

#[repr(C)]
union Data {
    flag: bool,
    number: u32,
    bytes: Bytes,
    largest: [usize; 3],
}

#[repr(C)]
#[derive(Clone, Copy)]
struct Bytes {
    start: *mut u8,
    length: usize,
}

#[repr(C)]
struct Value {
    kind: u16,
    data: Data,
}

#[repr(C)]
struct Info {
    key: [u8; 512],
    flags: u32,
    value: Value,
}

#[derive(Debug)]
struct Functions {
    init: unsafe extern "C" fn(*mut Process, *mut Info, usize) -> c_int,
    put: unsafe extern "C" fn(u8, *const c_char, *mut Value) -> c_int,
    commit: unsafe extern "C" fn() -> c_int,
    fence: unsafe extern "C" fn(*const Process, usize, *const Info, usize) -> c_int,
    get: unsafe extern "C" fn(*const Process, *const c_char, *const Info, usize, *mut *mut Value) -> c_int,
    finalize: unsafe extern "C" fn(*const Info, usize) -> c_int,
    abort: unsafe extern "C" fn(c_int, *const c_char, *mut Process, usize) -> c_int,
    error_string: unsafe extern "C" fn(c_int) -> *const c_char,
}

impl Functions {
    /// The library stays loaded, since it has a thread.
    fn load() -> Result<Functions, libloading::Error> {
        use libloading::os::unix::{Library as Unix, RTLD_GLOBAL, RTLD_NOW};
        // SAFETY: the library is the system's PMIx, and the fields have the standard's signatures. Its plug-ins look
        // for its symbols in the global scope.
        unsafe {
            let library: &Library = Box::leak(Box::new(Unix::open(Some(LIBRARY), RTLD_NOW | RTLD_GLOBAL)?.into()));
            Ok(Functions {
                init: *library.get(b"PMIx_Init")?,
                put: *library.get(b"PMIx_Put")?,
                commit: *library.get(b"PMIx_Commit")?,
                fence: *library.get(b"PMIx_Fence")?,
                get: *library.get(b"PMIx_Get")?,
                finalize: *library.get(b"PMIx_Finalize")?,
                abort: *library.get(b"PMIx_Abort")?,
                error_string: *library.get(b"PMIx_Error_string")?,
            })
        }
    }

    fn check(&self, call: &str, status: c_int) -> io::Result<()> {
        if status == 0 {
            return Ok(());
        }
        // SAFETY: it returns a static string for any status.
        let reason = unsafe { CStr::from_ptr((self.error_string)(status)) };
        Err(io::Error::other(format!("{call} failed with {}", reason.to_string_lossy())))
    }

    /// A number comes as its bytes in this machine's order.
    fn get(&self, owner: Process, key: &str) -> io::Result<Vec<u8>> {
        let (name, mut value) = (CString::new(key)?, null_mut());
        // SAFETY: the arguments outlive the call. On success `value` and its bytes are the caller's, from `malloc`, and
        // `kind` says which field is set.
        unsafe {
            let status = (self.get)(&owner, name.as_ptr(), null(), 0, &mut value);
            self.check(&format!("PMIx_Get of {key}"), status)?;
            let Value { kind, data } = value.read();
            libc::free(value.cast());
            match kind {
                UINT32 => Ok(data.number.to_ne_bytes().into()),
                BYTE_OBJECT if data.bytes.start.is_null() => Ok(Vec::new()),
                BYTE_OBJECT => {
                    let bytes = std::slice::from_raw_parts(data.bytes.start, data.bytes.length).to_vec();
                    libc::free(data.bytes.start.cast::<c_void>());
                    Ok(bytes)
                }
                _ => Err(io::Error::other(format!("PMIx gave {key} the unexpected type {kind}"))),
            }
        }
    }

    fn number(&self, owner: Process, key: &str) -> io::Result<u32> {
        let bytes = self.get(owner, key)?.try_into();
        bytes.map(u32::from_ne_bytes).map_err(|_| io::Error::other(format!("PMIx gave no number for {key}")))
    }
}

#[derive(Debug)]
pub struct Pmix {
    functions: Functions,
    me: Process,
    identity: Identity,
}

impl Pmix {
    pub fn connect() -> io::Result<Pmix> {
        let advice = |error| io::Error::other(format!("{error}; put {LIBRARY}'s folder in LD_LIBRARY_PATH"));
        let functions = Functions::load().map_err(advice)?;
        let mut me = Process { namespace: [0; 256], rank: 0 };
        // SAFETY: zeroes are a valid set of signals, and `me` is writable. The library's thread inherits the full mask,
        // so it takes none of the program's signals.
        let status = unsafe {
            let (mut all, mut before) = (zeroed(), zeroed());
            libc::sigfillset(&mut all);
            libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut before);
            let status = (functions.init)(&mut me, null_mut(), 0);
            libc::pthread_sigmask(libc::SIG_SETMASK, &before, null_mut());
            status
        };
        functions.check("PMIx_Init", status)?;
        // With no server in the environment, some versions make up a job of one.
        if !std::env::vars_os().any(|(name, _)| name.as_encoded_bytes().starts_with(b"PMIX_SERVER_URI")) {
            return Err(io::Error::other("it names no PMIx server"));
        }
        let size = functions.number(Process { rank: ALL_RANKS, ..me }, "pmix.job.size")?;
        let appnum = functions.number(me, "pmix.appnum").unwrap_or(0);
        Ok(Pmix { functions, me, identity: Identity { rank: me.rank, size, appnum } })
    }
}

impl Store for Pmix {
    fn identity(&self) -> Identity {
        self.identity
    }

    fn put(&self, key: &str, value: &[u8]) -> io::Result<()> {
        let (key, bytes) = (CString::new(key)?, Bytes { start: value.as_ptr().cast_mut(), length: value.len() });
        let mut value = Value { kind: BYTE_OBJECT, data: Data { bytes } };
        // SAFETY: the library copies the key and the bytes, and changes neither.
        self.functions.check("PMIx_Put", unsafe { (self.functions.put)(GLOBAL_SCOPE, key.as_ptr(), &mut value) })
    }

    fn fence(&self) -> io::Result<()> {
        const COLLECT: &[u8] = b"pmix.collect";
        let mut collect = Info { key: [0; 512], flags: 0, value: Value { kind: BOOL, data: Data { flag: true } } };
        collect.key[..COLLECT.len()].copy_from_slice(COLLECT);
        // SAFETY: the library is initialised.
        self.functions.check("PMIx_Commit", unsafe { (self.functions.commit)() })?;
        // SAFETY: no processes means the whole job, and there is one `Info`.
        self.functions.check("PMIx_Fence", unsafe { (self.functions.fence)(null(), 0, &collect, 1) })
    }

    fn get(&self, owner: u32, key: &str) -> io::Result<Vec<u8>> {
        self.functions.get(Process { rank: owner, ..self.me }, key)
    }

    fn finalize(&self) {
        // SAFETY: the list is empty.
        unsafe { (self.functions.finalize)(null(), 0) };
    }

    fn abort(&self, code: u8) {
        // SAFETY: the message is a C string, and no processes means the whole job.
        unsafe { (self.functions.abort)(code.into(), c"MPI_Abort".as_ptr(), null_mut(), 0) };
    }
}
