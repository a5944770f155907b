//! Reads and writes in all their forms: checking them, finding their place, and converting their data.

use crate::file::{State, Storage};
use crate::independent::Stretch;
use crate::os::Disk;
use crate::team::enter;
use crate::two_phase::Meeting;
use crate::view::View;
use crate::{File, Items, lock};
use dunlin_data::Buffer;
use dunlin_engine::{RequestId, Result, error};
use dunlin_trace::format::Kind;
use dunlin_trace::record;
use std::ops::Range;
use std::sync::Arc;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Read,
    Write,
}

/// Where an access starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Position {
    /// At this etype of the view.
    At(i64),
    Individual,
    /// At the shared pointer; in a collective access, in the order of the ranks.
    Shared,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Manner {
    Independent,
    Collective,
}

/// Which kind of read or write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    pub direction: Direction,
    pub position: Position,
    pub manner: Manner,
}

/// One rank's part of an access.
struct Transfer {
    disk: Arc<Disk>,
    view: Arc<View>,
    direction: Direction,
    range: Range<usize>,
    items: Items,
    /// The stored form of the items, where that needs converting.
    staged: Option<Vec<u8>>,
    /// What the view bytes are read to or written from.
    memory: Buffer,
    locks: bool,
}

impl Transfer {
    fn stretch(&self) -> Stretch<'_> {
        let Self { disk, view, direction, memory, locks, .. } = self;
        Stretch { disk, view, direction: *direction, range: self.range.clone(), memory, locks: *locks }
    }

    /// Gives the packed bytes in memory of the view bytes that have been `moved`.
    unsafe fn finish(mut self, moved: usize) -> Result<usize> {
        match (&mut self.staged, self.direction) {
            (None, _) => Ok(moved),
            (Some(_), Direction::Write) => Ok(self.items.memory.len()),
            // SAFETY: the promise of whoever started the access.
            (Some(staged), read) => unsafe {
                self.view.representation.convert(read, &self.items, &mut staged[..moved])
            },
        }
    }

    /// # Safety
    /// The items stay valid for the direction until the future is over.
    async unsafe fn run(transfer: Result<Self>, meeting: Option<Meeting>) -> Result<usize> {
        // SAFETY: the caller's promise.
        unsafe {
            let moved = match (meeting, &transfer) {
                (Some(meeting), _) => meeting.attend(transfer.as_ref().ok().map(Self::stretch)).await,
                (None, Ok(transfer)) => transfer.stretch().transfer(),
                (None, Err(_)) => Ok(0),
            };
            transfer?.finish(moved?)
        }
    }
}

impl File {
    /// Reads or writes, and gives the packed bytes of the items that were moved. A read stops at the end of the file.
    ///
    /// # Safety
    /// The items are readable for a write, and writable for a read.
    pub unsafe fn access(&self, access: Access, items: Items) -> Result<usize> {
        // SAFETY: the caller's promise, and the access is over before this returns.
        unsafe {
            let transfer = self.prepare(access, items);
            match self.meeting(access)? {
                None => transfer.and_then(|transfer| transfer.stretch().transfer().and_then(|it| transfer.finish(it))),
                meeting => enter()?.run_task(Transfer::run(transfer, meeting)),
            }
        }
    }

    /// Starts an access, and moves its pointer. Only one in the order of the ranks waits for them. Its request has the
    /// outcome, and one that is never waited for leaves its failure to the next sync or close.
    ///
    /// # Safety
    /// As for [`Self::access`], until the request completes.
    pub unsafe fn start(&self, access: Access, items: Items) -> Result<RequestId> {
        // SAFETY: the caller's promise.
        let (transfer, meeting) = (unsafe { self.prepare(access, items) }, self.meeting(access)?);
        let refusal = transfer.as_ref().err().cloned();
        // SAFETY: the caller's promise.
        let task = unsafe { Transfer::run(transfer, meeting) };
        let is_refused = refusal.is_some();
        let task = async move { if is_refused { task.await.or(Ok(0)) } else { task.await } };
        let request = enter()?.start_task(self.team.comm, task)?;
        self.track(request)?;
        // The other ranks still need this one to take part.
        refusal.map_or(Ok(request), |refusal| enter()?.free_request(request).and(Err(refusal)))
    }

    /// `None` unless there are other ranks to work with.
    fn meeting(&self, access: Access) -> Result<Option<Meeting>> {
        if access.manner == Manner::Independent || self.team.size == 1 {
            return Ok(None);
        }
        let State { hints, atomic, .. } = *lock(&self.state);
        Meeting::new(self, access.direction, &hints, atomic).map(Some)
    }

    unsafe fn prepare(&self, access: Access, items: Items) -> Result<Transfer> {
        // SAFETY: the caller's promise.
        let transfer = unsafe { self.unplaced(access, items) };
        if (access.position, access.manner) == (Position::Shared, Manner::Collective) && self.team.size > 1 {
            return self.place_in_order(transfer);
        }
        let mut transfer = transfer?;
        let (view, len) = (&transfer.view, transfer.memory.len());
        let range = |offset: u64| view.range(view.start_of(offset as i64)?, len);
        let after = |offset| Ok((range(offset)?.end / view.unit) as u64);
        transfer.range = range(match access.position {
            Position::At(offset) => offset as u64,
            Position::Shared => self.shared.check_shared().and_then(|()| self.shared.update(after))?,
            Position::Individual => {
                let position = &mut lock(&self.state).position;
                std::mem::replace(position, after(*position)?)
            }
        })?;
        if view.is_empty() {
            transfer.range = 0..0;
        }
        Ok(transfer)
    }

    fn place_in_order(&self, transfer: Result<Transfer>) -> Result<Transfer> {
        let mine = transfer.as_ref().map_or(0, |it| (it.memory.len() / it.view.unit) as u64);
        let talk = self.team.talk()?;
        let etypes = enter()?.run_task(async { Ok(talk.gather(mine).await) })?;
        let after = |start: u64, ranks: usize| etypes[..ranks].iter().fold(start, |sum, &it| sum.saturating_add(it));
        let start =
            self.shared.update_together(&self.team, |start| Ok(after(start, talk.size).min(i64::MAX as u64)))?;
        let (mut transfer, start) = (transfer?, after(start, talk.rank).min(i64::MAX as u64));
        if !transfer.view.is_empty() {
            transfer.range = transfer.view.range(transfer.view.start_of(start as i64)?, transfer.memory.len())?;
        }
        Ok(transfer)
    }

    /// Checks an access, and converts what it writes.
    unsafe fn unplaced(&self, Access { direction, position, .. }: Access, items: Items) -> Result<Transfer> {
        self.check_direction(direction)?;
        if position != Position::Shared {
            self.check_seekable()?;
        }
        let state = lock(&self.state);
        let (view, locks) = (state.view.clone(), state.atomic || self.storage == Storage::Incoherent);
        drop(state);
        let mut staged = view.representation.stage(&items)?;
        let (len, unit) = (staged.as_ref().map_or(items.memory.len(), Vec::len), view.unit);
        if !len.is_multiple_of(unit) {
            return Err(error!(
                Type,
                "the data has {len} bytes in the file, which are not whole etypes of {unit} bytes"
            ));
        } else if direction == Direction::Write && len > 0 && view.is_empty() {
            return Err(error!(Type, "the view's filetype has no data, so there is no place for {len} bytes"));
        } else if let (Direction::Write, Some(staged)) = (direction, &mut staged) {
            // SAFETY: the caller's promise.
            unsafe { view.representation.convert(direction, &items, staged) }?;
        }
        let memory =
            staged.as_mut().map_or_else(|| items.memory.clone(), |it| Buffer::contiguous(it.as_mut_ptr(), len));
        record::note(|recorder| recorder.moved(Kind::File, len as u64));
        Ok(Transfer { disk: self.disk.clone(), view, direction, range: 0..0, items, staged, memory, locks })
    }
}
