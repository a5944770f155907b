//! Files that all ranks of a communicator have open.

mod options;
mod view;

pub use options::OpenOptions;
pub use view::View;

use crate::access::Permit;
use crate::error::{During, Inner, bad_shape};
use crate::message::datatypes::of_packed;
use crate::{Buffer, BufferMut, Comm, Message, Result, op};
use dunlin_engine::error;
use dunlin_io::{Displacement, Representation, Whence};
use dunlin_trace::hook;
use std::fmt;
use std::io::SeekFrom;
use std::marker::PhantomData;
use std::path::Path;
use std::rc::Rc;

/// A file of `T`s that all ranks of a communicator have open. Items are stored as they travel: little-endian, with
/// their fields in the order of declaration and no padding.
///
/// Each rank sees the items of its [`View`], at first all of them, and positions count those. Every rank must make a
/// call that is *collective*, in the same order, and such a call fails on all ranks whose data it has lost. The
/// methods block; [`op::read`] and [`op::write`] have the forms that do not.
///
/// Dropping a file closes it on this rank alone, and ends the job if that shows that data was lost.
/// [`close`](Self::close) returns the error instead.
///
/// ```
/// use dunlin::{File, View};
///
/// # dunlin::launch(2); dunlin::run(|world| {
/// # let path = std::env::temp_dir().join(format!("dunlin-{}", world.all_reduce(&std::process::id(), dunlin::Max)?));
/// let mut file = File::<u32>::create(world, &path)?;
/// file.set_view(&View::cyclic(1, world.rank(), world.size()))?;
/// file.write_all(&[world.rank() as u32; 2])?;
/// file.close()?;
///
/// let mut all = [9; 4];
/// assert_eq!(File::<u32>::open(world, &path)?.read_all(&mut all)?, 4);
/// assert_eq!(all, [0, 1, 0, 1]);
/// # world.barrier()?; std::fs::remove_file(path).ok(); Ok(()) });
/// ```
pub struct File<T = u8> {
    handle: Handle,
    items: PhantomData<T>,
}

/// Closes the file when it is dropped, even while an operation still refers to it.
struct Handle {
    file: Rc<dunlin_io::File>,
    _permit: Permit,
}

impl Drop for Handle {
    fn drop(&mut self) {
        if let Err(cause) = self.file.close_alone() {
            crate::job::abort(1, &format!("dropping a file: {cause}"))
        }
    }
}

fn signed(name: &'static str, value: u64) -> Inner<i64> {
    i64::try_from(value).map_err(|_| error!(Arg, "{name} {value} lies beyond the greatest size of a file, 2^63 bytes"))
}

fn split_seek(to: SeekFrom) -> Inner<(i64, Whence)> {
    Ok(match to {
        SeekFrom::Start(position) => (signed("position", position)?, Whence::Start),
        SeekFrom::Current(offset) => (offset, Whence::Current),
        SeekFrom::End(offset) => (offset, Whence::End),
    })
}

macro_rules! transfers {
    ($($(#[$doc:meta])* $read:ident $write:ident($($at:ident)?) $(.$manner:ident())*;)*) => {$(
        /// Reads
        $(#[$doc])*
        ///
        /// It gives the number of items, which is less than there is room for only at the end of the file.
        #[track_caller]
        pub fn $read<B: BufferMut<Item = T> + ?Sized>(&self, $($at: u64,)? room: &mut B) -> Result<usize> {
            let _call = hook::enter(concat!("File::", stringify!($read)));
            op::read(self, room)$(.at($at))?$(.$manner())*.run().during(concat!("File::", stringify!($read)))
        }

        /// Writes
        $(#[$doc])*
        #[track_caller]
        pub fn $write<B: Buffer<Item = T> + ?Sized>(&self, $($at: u64,)? data: &B) -> Result<()> {
            let _call = hook::enter(concat!("File::", stringify!($write)));
            op::write(self, data)$(.at($at))?$(.$manner())*.run().during(concat!("File::", stringify!($write)))
        }
    )*};
}

impl<T: Message> File<T> {
    /// Opens a file for reading. It is collective. [`OpenOptions`] has the other ways.
    #[track_caller]
    pub fn open(comm: &Comm, path: impl AsRef<Path>) -> Result<Self> {
        OpenOptions::new().read(true).open(comm, path)
    }

    /// Opens a file for reading and writing, and creates or empties it. It is collective.
    #[track_caller]
    pub fn create(comm: &Comm, path: impl AsRef<Path>) -> Result<Self> {
        OpenOptions::new().read(true).write(true).create(true).truncate(true).open(comm, path)
    }

    pub(crate) fn share(&self) -> Rc<dunlin_io::File> {
        self.handle.file.clone()
    }

    #[track_caller]
    fn call<U>(&self, name: &'static str, work: impl FnOnce(&dunlin_io::File) -> Inner<U>) -> Result<U> {
        let _call = hook::enter(name);
        work(&self.handle.file).during(name)
    }

    transfers! {
        /// at this rank's position, and moves that past the buffer.
        read write();
        /// at a position.
        read_at write_at(position);
        /// at this rank's position, and moves that past the buffer. It is collective, which is faster where the ranks'
        /// items interleave.
        read_all write_all().together();
        /// at a position. It is collective.
        read_at_all write_at_all(position).together();
        /// at the position that the ranks share, and moves that past the buffer. All ranks need the same view.
        read_shared write_shared().shared();
        /// at the shared position, each rank after the one before it. It is collective.
        read_ordered write_ordered().shared().together();
    }

    /// Chooses the items that this rank sees, and sets both positions to 0. It is collective.
    #[track_caller]
    pub fn set_view(&mut self, view: &View) -> Result<()> {
        self.call("File::set_view", |file| {
            let item = of_packed(T::LAYOUT).map_err(bad_shape)?;
            let lowered = signed("byte", view.start).and_then(|start| Ok((start, view.filetype(&item)?)));
            let (start, filetype) = file.agree(lowered)?;
            file.set_view(Displacement::Byte(start), &item, &filetype, Representation::Native).map(drop)
        })
    }

    /// Like [`set_view`](Self::set_view), for items of another type, such as those after a header.
    #[track_caller]
    pub fn with_view<U: Message>(self, view: &View) -> Result<File<U>> {
        let mut file = File { handle: self.handle, items: PhantomData };
        file.set_view(view).map(|()| file)
    }

    /// Moves this rank's position, and gives the new one.
    #[track_caller]
    pub fn seek(&self, to: SeekFrom) -> Result<u64> {
        self.call("File::seek", |file| split_seek(to).and_then(|(offset, whence)| file.seek(offset, whence)))
    }

    /// Moves the shared position. It is collective.
    #[track_caller]
    pub fn seek_shared(&self, to: SeekFrom) -> Result<()> {
        self.call("File::seek_shared", |file| {
            split_seek(to).and_then(|(offset, whence)| file.seek_shared(offset, whence))
        })
    }

    /// The position that the ranks share.
    #[track_caller]
    pub fn shared_position(&self) -> Result<u64> {
        self.call("File::shared_position", dunlin_io::File::shared_position)
    }

    /// The bytes in the whole file.
    #[track_caller]
    pub fn size(&self) -> Result<u64> {
        self.call("File::size", dunlin_io::File::size)
    }

    /// Cuts or extends the file to so many bytes. It is collective.
    #[track_caller]
    pub fn set_size(&self, bytes: u64) -> Result<()> {
        self.call("File::set_size", |file| file.set_size(signed("size", bytes)?))
    }

    /// Reserves space for the first so many bytes, and extends the file to them. It is collective.
    #[track_caller]
    pub fn preallocate(&self, bytes: u64) -> Result<()> {
        self.call("File::preallocate", |file| file.preallocate(signed("size", bytes)?))
    }

    /// Makes each read and write indivisible for the other ranks, at the cost of a lock. It is collective.
    #[track_caller]
    pub fn set_atomic(&self, atomic: bool) -> Result<()> {
        self.call("File::set_atomic", |file| file.set_atomic(atomic))
    }

    /// Brings all ranks' writes to the storage device. It is collective.
    #[track_caller]
    pub fn sync(&self) -> Result<()> {
        self.call("File::sync", dunlin_io::File::sync)
    }

    /// Waits for the operations on the file, and closes it. It is collective, and does not [`sync`](Self::sync).
    #[track_caller]
    pub fn close(self) -> Result<()> {
        self.call("File::close", dunlin_io::File::close)
    }
}

impl<T> fmt::Debug for File<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.handle.file.fmt(f)
    }
}
