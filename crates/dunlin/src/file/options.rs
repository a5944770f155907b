//! The ways to open a file.

use super::{File, Handle, View};
use crate::error::During;
use crate::{Comm, Message, Result};
use dunlin_io::{Hints, Mode};
use dunlin_trace::hook;
use std::io::SeekFrom;
use std::marker::PhantomData;
use std::path::Path;

/// How to open a [`File`]. All ranks must choose the same.
///
/// ```
/// # dunlin::launch(2); dunlin::run(|world| {
/// # let path = std::env::temp_dir().join(format!("dunlin-{}", world.all_reduce(&std::process::id(), dunlin::Max)?));
/// let log = dunlin::OpenOptions::new().write(true).create(true).at_end(true).open(world, &path)?;
/// log.write_ordered(&format!("rank {} is here\n", world.rank()))?;
/// log.close()?;
/// assert_eq!(std::fs::read_to_string(&path)?, "rank 0 is here\nrank 1 is here\n");
/// # world.barrier()?; std::fs::remove_file(path).ok(); Ok(()) });
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct OpenOptions {
    read: bool,
    write: bool,
    create: bool,
    create_new: bool,
    truncate: bool,
    at_end: bool,
    delete_on_close: bool,
    hints: Hints,
}

macro_rules! switches {
    ($($(#[$doc:meta])* $name:ident)*) => {$(
        $(#[$doc])*
        pub fn $name(self, $name: bool) -> Self {
            Self { $name, ..self }
        }
    )*};
}

impl OpenOptions {
    /// With everything off.
    pub fn new() -> Self {
        Self::default()
    }

    switches! {
        /// Allows reading.
        read
        /// Allows writing.
        write
        /// Creates the file if there is none.
        create
        /// Creates the file, and fails if there is one.
        create_new
        /// Empties the file.
        truncate
        /// Starts both positions at the end of the file.
        at_end
        /// Removes the file when it is closed.
        delete_on_close
    }

    /// Gives one of MPI's hints, such as `cb_nodes`. One that is unknown is ignored.
    pub fn hint(self, key: &str, value: impl ToString) -> Self {
        Self { hints: self.hints.updated(|wanted| (wanted == key).then(|| value.to_string())), ..self }
    }

    /// Opens the file. It is collective.
    #[track_caller]
    pub fn open<T: Message>(&self, comm: &Comm, path: impl AsRef<Path>) -> Result<File<T>> {
        let _call = hook::enter("File::open");
        let flags = [
            (self.read && self.write, Mode::RDWR),
            (self.read && !self.write, Mode::RDONLY),
            (!self.read && self.write, Mode::WRONLY),
            (self.create || self.create_new, Mode::CREATE),
            (self.create_new, Mode::EXCL),
            (self.delete_on_close, Mode::DELETE_ON_CLOSE),
        ];
        let mode = flags.into_iter().filter(|flag| flag.0).fold(Mode(0), |mode, flag| mode | flag.1);
        // SAFETY: the handle keeps the communicator's permit, and so stays on this thread.
        let file = unsafe { dunlin_io::File::open(comm.id, path.as_ref(), mode, self.hints) }.during("File::open")?;
        let mut file = File { handle: Handle { file: file.into(), _permit: comm.permit }, items: PhantomData };
        if self.truncate {
            file.handle.file.truncate().during("File::open")?;
        }
        file.set_view(&View::all())?;
        if self.at_end {
            // No rank writes before all have found the end.
            file.seek(SeekFrom::End(0)).and(file.seek_shared(SeekFrom::End(0)))?;
        }
        Ok(file)
    }
}
