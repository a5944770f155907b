//! Where the shared file pointer is kept. No rank needs another's help to use it, and no name outlasts the opening.

use crate::Mode;
use crate::os::{self, Counter, Disk};
use crate::team::Team;
use dunlin_engine::{Result, error};
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

/// A count of etypes.
pub enum SharedPointer {
    /// There is one rank.
    Private(AtomicU64),
    Memory(Counter),
    /// In a file that every rank has open, and that has been unlinked.
    File(Disk),
    /// The ranks share neither memory nor a writable folder. Each has a copy, which collective calls keep in step.
    Copied(AtomicU64),
}

const BYTES: usize = size_of::<u64>();

impl SharedPointer {
    /// A pointer at 0, for the file at `path`. It is collective.
    pub fn new(team: &Team, path: &Path) -> Result<Self> {
        if team.size == 1 {
            return Ok(Self::Private(0.into()));
        }
        if team.nodes == 1
            && let Some(counter) = Self::in_memory(team)?
        {
            return Ok(Self::Memory(counter));
        }
        let token = team.delegate(|| Ok(os::token()))?;
        for folder in [path.parent().map(Path::to_owned), Some(".".into()), std::env::home_dir()] {
            let path = folder.unwrap_or_default().join(format!(".dunlin-pointer-{token:x}"));
            if let Ok(disk) = Self::in_file(team, &path) {
                return Ok(Self::File(disk));
            }
        }
        Ok(Self::Copied(0.into()))
    }

    fn in_memory(team: &Team) -> Result<Option<Counter>> {
        let token = if team.rank == 0 { os::token() } else { 0 };
        let made = (team.rank == 0).then(|| Counter::create(token)).flatten();
        let [process, descriptor] = made.as_ref().map_or([0; 2], |made| made.2);
        let [token, place @ ..] = team.agree(Ok([token as i64, process, descriptor]))?;
        let (counter, _kept) = made.map(|(counter, file, _)| (counter, file)).unzip();
        let counter = counter.or_else(|| Counter::join(token as u64, place));
        let [lacking, ..] = team.agree(Ok([counter.is_none().into(), 0, 0]))?;
        Ok(counter.filter(|_| lacking == 0))
    }

    /// NFS hides the file under another name for as long as rank 0 has it open, which is until all have closed.
    fn in_file(team: &Team, path: &Path) -> Result<Disk> {
        let open = |permissions| Disk::open(path, Mode::RDWR | Mode::CREATE | Mode::EXCL, permissions);
        let made = (team.rank == 0).then(|| open(Some(0o600)));
        let exists = matches!(made, Some(Ok(_)));
        // SAFETY: the array has that many bytes.
        let fill = |disk: Disk| unsafe { disk.write(0, [0; BYTES].as_ptr(), BYTES) }.and(disk.flush()).map(|()| disk);
        let made = team.all(made.map(|disk| disk.and_then(fill)).transpose());
        let opened = made.and_then(|made| team.all(made.map_or_else(|| open(None), Ok)));
        if exists {
            std::fs::remove_file(path).ok();
        }
        opened
    }

    /// Whether a change by one rank reaches the others.
    pub fn check_shared(&self) -> Result<()> {
        match self {
            Self::Copied(_) => Err(error!(
                UnsupportedOperation,
                "the shared pointer needs a folder that all ranks can write: the file's, the current or the home folder"
            )),
            _ => Ok(()),
        }
    }

    /// Changes the value atomically, and gives the old one.
    pub fn update(&self, change: impl Fn(u64) -> Result<u64>) -> Result<u64> {
        let counter = match self {
            Self::Private(counter) | Self::Copied(counter) => counter,
            Self::Memory(counter) => counter.get(),
            Self::File(disk) => {
                let (_held, mut bytes) = (disk.lock(0..BYTES as u64, true)?, [0; BYTES]);
                // SAFETY: the array has that many bytes.
                unsafe { disk.read(0, bytes.as_mut_ptr(), BYTES) }?;
                let old = u64::from_le_bytes(bytes);
                let new = change(old)?;
                // SAFETY: as above.
                return unsafe { disk.write(0, new.to_le_bytes().as_ptr(), if new == old { 0 } else { BYTES }) }
                    .map(|()| old);
            }
        };
        let mut old = counter.load(SeqCst);
        while let Err(newer) = counter.compare_exchange_weak(old, change(old)?, SeqCst, SeqCst) {
            old = newer;
        }
        Ok(old)
    }

    /// Like [`Self::update`], when all ranks ask for the same change and none is still using the old value.
    pub fn update_together(&self, team: &Team, change: impl Fn(u64) -> Result<u64>) -> Result<u64> {
        let old = team.delegate(|| self.update(&change))?;
        if let Self::Copied(copy) = self {
            copy.store(change(old)?, SeqCst);
        }
        Ok(old)
    }
}
