//! Names under which ports are published, for all jobs of one user.
//!
//! Each is a file in the user's cache folder, so hosts that share a home share the names. Its publisher holds a lock on
//! it, and a file without one is what a killed job has left: nobody finds it, and the next publisher removes it.

use std::collections::HashMap;
use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use crate::os;

/// A file's name is the service's in hexadecimal, and must fit in 255 bytes; a longer one is cut, and ends in a hash.
const LONGEST_PLAIN: usize = 112;
/// A file holds this, the service's name, a zero and the port's name.
const FORMAT: &[u8] = b"dunlin name 1\n";

/// Where Dunlin keeps files for this user.
pub fn cache_folder() -> Option<PathBuf> {
    let chosen = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|folder| folder.is_absolute());
    Some(chosen.or_else(|| Some(std::env::home_dir()?.join(".cache")))?.join("dunlin"))
}

/// The names in one folder. Those that this value has published end with it.
pub struct Names {
    folder: PathBuf,
    published: HashMap<PathBuf, File>,
    swept: bool,
}

fn heading(service: &[u8]) -> Vec<u8> {
    [FORMAT, service, &[0]].concat()
}

/// Where the file system has no locks, every file counts as held.
fn is_held(file: &File) -> bool {
    file.try_lock_shared().and_then(|()| file.unlock().map_err(TryLockError::Error)).is_err()
}

/// Unless another file has taken its place.
fn remove(path: &Path, file: &File) -> io::Result<()> {
    let is_same = fs::metadata(path).is_ok_and(|found| file.metadata().is_ok_and(|own| own.ino() == found.ino()));
    if is_same { fs::remove_file(path) } else { Ok(()) }
}

/// Says whether the name may now be free.
fn remove_if_stale(path: &Path) -> io::Result<bool> {
    let Some(file) = open(path)? else { return Ok(true) };
    // The exclusive lock keeps out another process that would remove a fresh file in this one's place.
    match file.try_lock() {
        Ok(()) => remove(path, &file).map(|()| true),
        Err(_) => Ok(!is_held(&file)),
    }
}

fn open(path: &Path) -> io::Result<Option<File>> {
    match File::options().read(true).write(true).open(path) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
        opened => opened.map(Some),
    }
}

impl Names {
    pub fn of_this_user() -> io::Result<Names> {
        let cache = cache_folder().ok_or_else(|| io::Error::other("there is no cache folder; set XDG_CACHE_HOME"))?;
        Ok(Names::in_folder(cache.join("names")))
    }

    fn in_folder(folder: PathBuf) -> Names {
        Names { folder, published: HashMap::new(), swept: false }
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    fn path(&self, service: &[u8]) -> PathBuf {
        let (plain, rest) = service.split_at(service.len().min(LONGEST_PLAIN));
        self.folder.join(format!("{}-{:x}", hex::encode(plain), os::stable_hash(rest)))
    }

    /// False if the name is taken.
    pub fn publish(&mut self, service: &[u8], port: &[u8]) -> io::Result<bool> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
        if !std::mem::replace(&mut self.swept, true) {
            let names = fs::read_dir(&self.folder)?.flatten().map(|entry| entry.path());
            names.filter(|path| path.extension().is_none()).for_each(|path| _ = remove_if_stale(&path));
        }
        let (path, draft) = (self.path(service), self.folder.join(format!("{:x}.draft", os::random_id()?)));
        let mut file = File::options().write(true).create_new(true).mode(0o600).open(&draft)?;
        let _ = file.lock();
        let written = file.write_all(&[&heading(service), port].concat()).and_then(|()| file.sync_data());
        let linked = written.and_then(|()| {
            loop {
                match fs::hard_link(&draft, &path) {
                    Err(cause) if cause.kind() != io::ErrorKind::AlreadyExists => break Err(cause),
                    Err(_) if remove_if_stale(&path)? => {}
                    linked => break Ok(linked.is_ok()),
                }
            }
        });
        let _ = fs::remove_file(draft);
        linked.inspect(|&linked| self.published.extend(linked.then_some((path, file))))
    }

    fn find(&self, service: &[u8]) -> io::Result<Option<(File, Vec<u8>)>> {
        let Some(mut file) = open(&self.path(service))?.filter(is_held) else { return Ok(None) };
        let mut text = Vec::new();
        file.read_to_end(&mut text)?;
        Ok(text.strip_prefix(&*heading(service)).map(|port| (file, port.into())))
    }

    pub fn look_up(&self, service: &[u8]) -> io::Result<Option<Vec<u8>>> {
        Ok(self.find(service)?.map(|(_, port)| port))
    }

    /// False unless the name is published with that port.
    pub fn unpublish(&mut self, service: &[u8], port: &[u8]) -> io::Result<bool> {
        let Some((file, _)) = self.find(service)?.filter(|found| found.1 == port) else { return Ok(false) };
        let path = self.path(service);
        remove(&path, &file)?;
        self.published.remove(&path);
        Ok(true)
    }
}

impl Drop for Names {
    fn drop(&mut self) {
        self.published.iter().for_each(|(path, file)| _ = remove(path, file));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_lasts_as_long_as_its_publisher() {
        let folder = tempfile::tempdir().unwrap();
        let [mut first, mut second] = [(); 2].map(|()| Names::in_folder(folder.path().into()));
        for service in [&b"../ocean"[..], b"", &[b'x'; 5000], &[b'x'; 5001]] {
            assert!(first.publish(service, b"one").unwrap() && !second.publish(service, b"two").unwrap());
            assert_eq!(second.look_up(service).unwrap().unwrap(), b"one");
        }
        assert!(!second.unpublish(b"", b"two").unwrap() && second.unpublish(b"", b"one").unwrap());
        assert!(second.publish(b"", b"two").unwrap());
        drop(first);
        assert_eq!(second.look_up(b"").unwrap().unwrap(), b"two");
        drop(second);
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
    }

    #[test]
    fn a_file_of_the_first_format_counts_only_while_it_is_locked() {
        let folder = tempfile::tempdir().unwrap();
        let (mut names, path) = (Names::in_folder(folder.path().into()), folder.path().join("6162-cbf29ce484222325"));
        fs::write(&path, "dunlin name 1\nab\0port").unwrap();
        let publisher = File::open(&path).unwrap();
        publisher.lock().unwrap();
        assert_eq!(names.look_up(b"ab").unwrap().unwrap(), b"port");
        publisher.unlock().unwrap();
        assert_eq!(names.look_up(b"ab").unwrap(), None);
        assert!(names.publish(b"other", b"port").unwrap() && !path.exists());
    }
}
