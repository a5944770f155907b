//! An open file, and the calls that move no data.

use crate::os::{Disk, failure};
use crate::shared::SharedPointer;
use crate::team::{Team, enter};
use crate::two_phase::Layout;
use crate::view::View;
use crate::{Direction, Displacement, Hints, Mode, Representation, lock, name};
use dunlin_data::Datatype;
use dunlin_engine::{CommId, RequestId, RequestState, Result, error};
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

/// A file that the ranks of a communicator have open. A collective call that fails does so on every rank.
pub struct File {
    pub(crate) team: Team,
    pub(crate) disk: Arc<Disk>,
    pub(crate) shared: SharedPointer,
    pub(crate) storage: Storage,
    pub(crate) state: Mutex<State>,
    /// Nonblocking accesses that may be under way, or whose failure the program may not have heard of.
    requests: Mutex<Vec<RequestId>>,
    mode: Mode,
    is_closed: AtomicBool,
    /// What to delete on closing, wherever the program has gone by then.
    absolute_path: Option<PathBuf>,
}

/// What the ranks know of the file system.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Storage {
    /// They are on one node, and share its page cache.
    Local,
    /// Each access takes a lock, which is what makes NFS's clients coherent.
    Incoherent,
    Other,
}

impl Storage {
    pub fn size_of(self, disk: &Disk) -> Result<u64> {
        // A lock makes NFS's client ask the server.
        let _held = (self == Self::Incoherent).then(|| disk.lock(0..1, false).ok());
        disk.size()
    }
}

pub struct State {
    pub view: Arc<View>,
    /// The individual pointer, in etypes.
    pub position: u64,
    pub atomic: bool,
    pub hints: Hints,
}

/// Removes a file by its name.
pub fn delete(name: &Path) -> Result<()> {
    let path = name::resolve(name).0;
    std::fs::remove_file(path).map_err(|cause| failure("delete", path, cause))
}

impl File {
    /// It is collective. The file has to be [closed](Self::close) before it is dropped.
    ///
    /// # Safety
    /// This and every later call on the file are made where [`dunlin_engine::enter`] could be called.
    pub unsafe fn open(comm: CommId, name: &Path, mode: Mode, hints: Hints) -> Result<Self> {
        let team = Team::new(comm)?;
        let (path, says_nfs) = name::resolve(name);
        let opened = Self::open_on(&team, path, says_nfs, mode, hints);
        let (disk, shared, storage, position) =
            opened.or_else(|error| enter()?.free_comm(team.comm).and(Err(error)))?;
        let state = Mutex::new(State { view: View::of_bytes().into(), position, atomic: false, hints });
        let absolute_path = mode.has(Mode::DELETE_ON_CLOSE).then(|| std::path::absolute(path).unwrap_or(path.into()));
        Ok(Self {
            team,
            disk: disk.into(),
            shared,
            storage,
            state,
            requests: Mutex::default(),
            is_closed: false.into(),
            mode,
            absolute_path,
        })
    }

    fn open_on(
        team: &Team,
        path: &Path,
        says_nfs: bool,
        mode: Mode,
        hints: Hints,
    ) -> Result<(Disk, SharedPointer, Storage, u64)> {
        let named = if path.as_os_str().is_empty() { Err(error!(BadFile, "filename is empty")) } else { Ok(()) };
        team.same("amode", mode.0.into(), mode.check().and(named))?;
        // Were the others to create it too, ranks that do not share the folder would each write a file of their own.
        let created = (team.rank == 0).then(|| Disk::open(path, mode, Some(hints.permissions.unwrap_or(0o666))));
        let created = if mode.has(Mode::CREATE) { team.all(created.transpose())?.map(Ok) } else { created };
        let disk = created.unwrap_or_else(|| Disk::open(path, mode, None));
        let facts = disk.as_ref().map_err(Clone::clone).and_then(|disk| {
            let end = if mode.has(Mode::APPEND) { disk.size()? } else { 0 };
            Ok([(!disk.is_local).into(), (disk.is_on_nfs || says_nfs).into(), end as i64])
        });
        let [any_remote, any_on_nfs, end] = team.agree(facts)?;
        let storage = match (team.nodes, any_remote, any_on_nfs) {
            (1, 0, _) => Storage::Local,
            (2.., _, 1) => Storage::Incoherent,
            _ => Storage::Other,
        };
        let shared = SharedPointer::new(team, path)?;
        if end > 0 {
            shared.update_together(team, |_| Ok(end as u64))?;
        }
        Ok((disk?, shared, storage, end as u64))
    }

    /// It is collective, and the file is closed even if it fails.
    pub fn close(&self) -> Result<()> {
        self.is_closed.store(true, Relaxed);
        let mut outcome = self.team.all(self.settle().and(self.disk.flush()));
        if let Some(path) = &self.absolute_path {
            outcome = outcome.and(self.team.delegate(|| delete(path).map(|()| 0)).map(drop));
        }
        enter()?.free_comm(self.team.comm).and(outcome)
    }

    /// Closes the file without the other ranks, unless it is closed. It fails only if data has been lost.
    pub fn close_alone(&self) -> Result<()> {
        if self.is_closed.swap(true, Relaxed) {
            return Ok(());
        }
        let outcome = self.settle().and(self.disk.flush());
        if let Some(path) = self.absolute_path.as_ref().filter(|_| self.team.rank == 0) {
            delete(path).ok();
        }
        // After the end of the job there is nothing to free.
        enter().and_then(|mut mpi| mpi.free_comm(self.team.comm)).ok();
        outcome
    }

    /// Fails on all ranks if `mine` has on any. It is collective.
    pub fn agree<T>(&self, mine: Result<T>) -> Result<T> {
        self.team.all(mine)
    }

    /// Notes a nonblocking access.
    pub(crate) fn track(&self, request: RequestId) -> Result<()> {
        let (mpi, mut requests) = (enter()?, lock(&self.requests));
        if requests.len() == requests.capacity() {
            let is_done = |id| mpi.request_state(id) == Ok(RequestState::Complete);
            let succeeded = |id| is_done(id) && mpi.request_status(id).is_ok_and(|status| status.error.is_none());
            requests.retain(|&id| mpi.is_task_on(id, self.team.comm) && !succeeded(id));
            let len = requests.len();
            requests.reserve(len);
        }
        requests.push(request);
        Ok(())
    }

    /// Waits for the nonblocking accesses, and fails if one has whose request has not been waited for.
    fn settle(&self) -> Result<()> {
        let (requests, mut outcome) = (std::mem::take(&mut *lock(&self.requests)), Ok(()));
        for id in requests {
            let Ok(mut mpi) = enter() else { break };
            if mpi.is_task_on(id, self.team.comm)
                && let Ok(status) = mpi.wait_for(id).and_then(|()| mpi.request_status(id))
            {
                outcome = outcome.and(status.error.map_or(Ok(()), Err));
            }
        }
        outcome
    }

    /// Brings all ranks' writes to the storage device. It is collective.
    pub fn sync(&self) -> Result<()> {
        let settled = self.settle();
        self.team.all(if self.mode.has(Mode::RDONLY) { settled } else { settled.and(self.disk.sync()) })
    }

    pub fn size(&self) -> Result<u64> {
        self.storage.size_of(&self.disk)
    }

    /// It is collective.
    pub fn set_size(&self, size: i64) -> Result<()> {
        self.change_size(size, Disk::resize)
    }

    /// It is collective.
    pub fn preallocate(&self, size: i64) -> Result<()> {
        self.change_size(size, Disk::allocate)
    }

    /// Empties a file that has just been opened. A device has nothing to lose. It is collective.
    pub fn truncate(&self) -> Result<()> {
        self.change_size(0, |disk, _| if disk.size()? > 0 { disk.resize(0) } else { Ok(()) })
    }

    fn change_size(&self, size: i64, change: fn(&Disk, u64) -> Result<()>) -> Result<()> {
        let checked = self.settle().and(self.check_seekable()).and(self.check_direction(Direction::Write));
        let bytes = checked.and(u64::try_from(size).map_err(|_| error!(Arg, "size {size} is negative")));
        let bytes = self.team.same("size", size, bytes)?;
        self.team.delegate(|| change(&self.disk, bytes).map(|()| 0)).map(drop)
    }

    /// Sets this rank's view, and both pointers to 0. It is collective, and gives the displacement.
    pub fn set_view(
        &self,
        displacement: Displacement,
        etype: &Datatype,
        filetype: &Datatype,
        representation: Representation,
    ) -> Result<u64> {
        let checked = match (displacement, self.mode.has(Mode::SEQUENTIAL)) {
            (Displacement::Byte(0..), false) | (Displacement::Current, true) => Ok(()),
            (Displacement::Byte(byte), false) => Err(error!(Arg, "disp {byte} is negative")),
            (Displacement::Byte(byte), true) => {
                Err(error!(Arg, "disp is {byte}, but MPI_MODE_SEQUENTIAL needs MPI_DISPLACEMENT_CURRENT"))
            }
            (Displacement::Current, false) => Err(error!(Arg, "MPI_DISPLACEMENT_CURRENT needs MPI_MODE_SEQUENTIAL")),
        };
        let kind = match representation {
            Representation::Native => 0,
            Representation::External32 => 1,
            Representation::Registered(_) => 2,
        };
        let view = checked.and_then(|()| View::new(etype, filetype, representation, !self.mode.has(Mode::RDONLY)));
        let mut view = self.team.same("datarep", kind, view)?;
        let shared = self.shared.update_together(&self.team, |_| Ok(0))?;
        let start = match displacement {
            Displacement::Byte(byte) => byte as u64,
            Displacement::Current => self.byte_offset(shared as i64)?,
        };
        view.displacement = start;
        let mut state = lock(&self.state);
        (state.view, state.position) = (view.into(), 0);
        Ok(start)
    }

    pub(crate) fn view(&self) -> Arc<View> {
        lock(&self.state).view.clone()
    }

    /// The extent of a type in the file.
    pub fn type_extent(&self, datatype: &Datatype) -> Result<isize> {
        Ok(self.view().representation.stored(datatype)?.extent())
    }

    /// It is collective.
    pub fn set_atomic(&self, atomic: bool) -> Result<()> {
        self.team.same("flag", atomic.into(), self.settle())?;
        lock(&self.state).atomic = atomic;
        Ok(())
    }

    pub fn is_atomic(&self) -> bool {
        lock(&self.state).atomic
    }

    /// Takes the hints that `given` has.
    pub fn set_hints(&self, given: impl Fn(&str) -> Option<String>) {
        let old = lock(&self.state).hints;
        lock(&self.state).hints = Hints { permissions: old.permissions, ..old.updated(given) };
    }

    /// The hints that are in effect.
    pub fn hints(&self) -> Vec<(&'static str, String)> {
        let hints = lock(&self.state).hints;
        let Layout { window, aggregators } = Layout::new(&hints, &self.team);
        let in_effect = Hints { window: Some(window), aggregators: Some(aggregators), ..hints };
        in_effect.pairs().chain([("filename", self.disk.path.to_string_lossy().into_owned())]).collect()
    }

    pub fn mode(&self) -> Mode {
        self.mode
    }

    /// The file's own duplicate of its communicator. The requests of its accesses belong to this.
    pub fn comm(&self) -> CommId {
        self.team.comm
    }

    pub(crate) fn check_seekable(&self) -> Result<()> {
        let path = &self.disk.path;
        match self.mode.has(Mode::SEQUENTIAL) {
            true => Err(error!(UnsupportedOperation, "{path:?} is open with MPI_MODE_SEQUENTIAL, which forbids this")),
            false => Ok(()),
        }
    }

    pub(crate) fn check_direction(&self, direction: Direction) -> Result<()> {
        let path = &self.disk.path;
        match direction {
            _ if self.is_closed.load(Relaxed) => Err(error!(File, "{path:?} has been closed")),
            Direction::Read if self.mode.has(Mode::WRONLY) => Err(error!(Access, "{path:?} is open only for writing")),
            Direction::Write if self.mode.has(Mode::RDONLY) => {
                Err(error!(ReadOnly, "{path:?} is open only for reading"))
            }
            _ => Ok(()),
        }
    }
}

impl fmt::Debug for File {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("File").field(&self.disk.path).finish()
    }
}
