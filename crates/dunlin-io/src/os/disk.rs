//! One process's descriptor of a file.

use super::Mapping;
use crate::{Mode, lock};
use dunlin_engine::{Error, ErrorClass, Result};
use rustix::fs::SeekFrom;
use rustix::io::Errno;
use std::fmt::Display;
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::os::fd::{AsRawFd, IntoRawFd};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard};

/// Where one kernel's page cache is the only copy, and a page that has been made writable needs no more space.
const LOCAL_SYSTEMS: [i64; 4] =
    [libc::EXT4_SUPER_MAGIC, libc::XFS_SUPER_MAGIC, libc::TMPFS_MAGIC, libc::OVERLAYFS_SUPER_MAGIC];

pub struct Disk {
    file: std::fs::File,
    pub path: PathBuf,
    /// A regular file, whose mappings are coherent with reads and writes.
    pub is_local: bool,
    /// An NFS client writes back whole pages, and trusts its cache, unless the bytes are locked.
    pub is_on_nfs: bool,
    /// This process has changed the file since it last synced it. A sync takes milliseconds even if it has not.
    is_dirty: AtomicBool,
    /// A lock on bytes does not keep out the other threads that use this descriptor.
    threads: Mutex<()>,
}

/// The error for a system call that was to `act` on a file.
#[cold]
pub fn failure(act: impl Display, path: &Path, cause: impl Into<io::Error>) -> Error {
    let cause = cause.into();
    let class = match cause.kind() {
        ErrorKind::NotFound => ErrorClass::NoSuchFile,
        ErrorKind::PermissionDenied => ErrorClass::Access,
        ErrorKind::AlreadyExists => ErrorClass::FileExists,
        ErrorKind::StorageFull => ErrorClass::NoSpace,
        ErrorKind::QuotaExceeded => ErrorClass::Quota,
        ErrorKind::ReadOnlyFilesystem => ErrorClass::ReadOnly,
        ErrorKind::ResourceBusy | ErrorKind::ExecutableFileBusy => ErrorClass::FileInUse,
        ErrorKind::InvalidFilename | ErrorKind::IsADirectory | ErrorKind::NotADirectory => ErrorClass::BadFile,
        _ if cause.raw_os_error() == Some(libc::ELOOP) => ErrorClass::BadFile,
        _ => ErrorClass::Io,
    };
    Error::new(class, format_args!("cannot {act} {path:?}: {cause}"))
}

/// Makes a system call until no signal interrupts it.
fn retry(mut call: impl FnMut() -> isize) -> io::Result<usize> {
    loop {
        match usize::try_from(call()).map_err(|_| io::Error::last_os_error()) {
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            outcome => return outcome,
        }
    }
}

impl Disk {
    /// `permissions` are given if this process is the one to create the file.
    pub fn open(path: &Path, mode: Mode, permissions: Option<u32>) -> Result<Self> {
        let mut options = std::fs::File::options();
        if let Some(permissions) = permissions.filter(|_| mode.has(Mode::CREATE)) {
            options.create(true).create_new(mode.has(Mode::EXCL)).mode(permissions);
        }
        // A mapping needs to read, even to write.
        let opened = match options.read(true).write(!mode.has(Mode::RDONLY)).open(path) {
            Err(error) if error.kind() == ErrorKind::PermissionDenied && mode.has(Mode::WRONLY) => {
                options.read(false).open(path)
            }
            opened => opened,
        };
        let examine = |file: std::fs::File| {
            let (kind, system) = (file.metadata()?.file_type(), rustix::fs::fstatfs(&file).map_or(0, |it| it.f_type));
            if kind.is_dir() {
                return Err(Errno::ISDIR.into());
            }
            let (is_local, is_on_nfs) =
                (kind.is_file() && LOCAL_SYSTEMS.contains(&system), system == libc::NFS_SUPER_MAGIC);
            Ok(Self {
                file,
                path: path.to_owned(),
                is_local,
                is_on_nfs,
                is_dirty: true.into(),
                threads: Mutex::new(()),
            })
        };
        opened.and_then(examine).map_err(|cause| failure("open", path, cause))
    }

    /// Reads until the end of the file, and gives the number of bytes.
    ///
    /// # Safety
    /// `to` is writable for `len` bytes.
    pub unsafe fn read(&self, at: u64, to: *mut u8, len: usize) -> Result<usize> {
        let mut done = 0;
        while done < len {
            let (left, at) = (len - done, at + done as u64);
            // SAFETY: the caller's promise.
            match retry(|| unsafe { libc::pread(self.file.as_raw_fd(), to.add(done).cast(), left, at as i64) }) {
                Ok(0) => break,
                Ok(bytes) => done += bytes,
                Err(cause) => return Err(self.failure(format_args!("read {left} bytes at byte {at} of"), cause)),
            }
        }
        Ok(done)
    }

    /// Writes all the bytes, or fails.
    ///
    /// # Safety
    /// `from` is readable for `len` bytes.
    pub unsafe fn write(&self, at: u64, from: *const u8, len: usize) -> Result<()> {
        self.is_dirty.store(true, Relaxed);
        let mut done = 0;
        while done < len {
            let (left, at) = (len - done, at + done as u64);
            // SAFETY: the caller's promise.
            let write = || unsafe { libc::pwrite(self.file.as_raw_fd(), from.add(done).cast(), left, at as i64) };
            done += retry(write)
                .and_then(|bytes| if bytes == 0 { Err(ErrorKind::WriteZero.into()) } else { Ok(bytes) })
                .map_err(|cause| self.failure(format_args!("write {left} bytes at byte {at} of"), cause))?;
        }
        Ok(())
    }

    /// Maps bytes that the file has. All their pages are ready, so a full or failing disk gives `None`, not a signal.
    pub fn map(&self, bytes: Range<u64>, writable: bool) -> Option<Mapping> {
        self.is_dirty.fetch_or(writable, Relaxed);
        Mapping::populated(&self.file, bytes, writable)
    }

    pub fn size(&self) -> Result<u64> {
        rustix::fs::seek(&self.file, SeekFrom::End(0)).map_err(|cause| self.failure("find the size of", cause))
    }

    pub fn resize(&self, size: u64) -> Result<()> {
        self.is_dirty.store(true, Relaxed);
        self.file.set_len(size).map_err(|cause| self.failure(format_args!("set the size {size} for"), cause))
    }

    /// Gives the first `size` bytes their space.
    pub fn allocate(&self, size: u64) -> Result<()> {
        self.is_dirty.store(true, Relaxed);
        loop {
            // SAFETY: it takes no memory.
            match if size == 0 { 0 } else { unsafe { libc::posix_fallocate(self.file.as_raw_fd(), 0, size as i64) } } {
                0 => return Ok(()),
                libc::EINTR => {}
                code => {
                    return Err(self.failure(format_args!("allocate {size} bytes for"), Errno::from_raw_os_error(code)));
                }
            }
        }
    }

    pub fn sync(&self) -> Result<()> {
        if !self.is_dirty.swap(false, Relaxed) {
            return Ok(());
        }
        match self.file.sync_all() {
            // A device such as /dev/null has nothing to flush.
            Err(cause) if cause.raw_os_error() != Some(libc::EINVAL) => {
                self.is_dirty.store(true, Relaxed);
                Err(self.failure("sync", cause))
            }
            _ => Ok(()),
        }
    }

    /// Does what closing does, which on a network file system is to send what is cached and report its fate.
    pub fn flush(&self) -> Result<()> {
        let close = |copy: std::fs::File| {
            // SAFETY: the descriptor is this function's own.
            match unsafe { libc::close(copy.into_raw_fd()) } {
                0 => Ok(()),
                _ => Err(io::Error::last_os_error()),
            }
        };
        self.file.try_clone().and_then(close).map_err(|cause| self.failure("close", cause))
    }

    /// Waits for a lock that all processes respect. Only an `exclusive` one keeps out readers.
    pub fn lock(&self, bytes: Range<u64>, exclusive: bool) -> Result<Lock<'_>> {
        let threads = lock(&self.threads);
        let locked = self.set_lock(&bytes, if exclusive { libc::F_WRLCK } else { libc::F_RDLCK });
        locked.map_err(|cause| self.failure(format_args!("lock bytes {bytes:?} of"), cause))?;
        Ok(Lock { disk: self, bytes, _threads: threads })
    }

    fn set_lock(&self, bytes: &Range<u64>, kind: i32) -> io::Result<usize> {
        let (l_start, l_len) = (bytes.start as i64, (bytes.end - bytes.start) as i64);
        let request = libc::flock { l_type: kind as i16, l_whence: libc::SEEK_SET as i16, l_start, l_len, l_pid: 0 };
        // SAFETY: the command takes such a structure.
        retry(|| unsafe { libc::fcntl(self.file.as_raw_fd(), libc::F_OFD_SETLKW, &request) } as isize)
    }

    fn failure(&self, act: impl Display, cause: impl Into<io::Error>) -> Error {
        failure(act, &self.path, cause)
    }
}

pub struct Lock<'a> {
    disk: &'a Disk,
    bytes: Range<u64>,
    _threads: MutexGuard<'a, ()>,
}

impl Drop for Lock<'_> {
    fn drop(&mut self) {
        // A write that NFS fails to send now is reported by the next sync or close.
        self.disk.set_lock(&self.bytes, libc::F_UNLCK).ok();
    }
}
