//! Collective access. Where the ranks' bytes interleave, the file is dealt out in windows to aggregators, which
//! exchange the pieces with their owners and use the disk in long runs.

mod coverage;
mod rounds;

use crate::file::Storage;
use crate::hints::Buffering;
use crate::independent::Stretch;
use crate::os::Disk;
use crate::team::{Talk, Team};
use crate::{Direction, File, Hints};
use bytemuck::{Pod, Zeroable};
use dunlin_engine::{Result, error};
use rounds::Rounds;
use std::sync::Arc;

/// On one node a window stays in the second-level cache. Servers want longer requests.
const LOCAL_WINDOW: usize = 512 << 10;
const REMOTE_WINDOW: usize = 8 << 20;
/// A node's kernel writes to a file for one process at a time, so these need only keep it busy.
const AGGREGATORS_PER_NODE: usize = 4;
/// Runs of this length reach the page cache as fast as longer ones.
const LOCAL_RUN: usize = 64 << 10;
/// A rank whose bytes are at least this fraction of their span reads them faster from the page cache itself.
const LOCAL_SPREAD: u64 = 8;
/// So many ranks are too many to send the file system a short request each.
const CROWD: usize = 16;
const SHORT_REQUEST: u64 = 16 << 10;

/// How the file is dealt out: a window to each aggregator in turn.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Layout {
    pub window: usize,
    pub aggregators: usize,
}

impl Layout {
    pub fn new(hints: &Hints, team: &Team) -> Self {
        let window = hints.window.unwrap_or(if team.nodes == 1 { LOCAL_WINDOW } else { REMOTE_WINDOW });
        let window = hints.stripe.map_or(window, |stripe| (window / stripe).max(1) * stripe);
        Self { window, aggregators: hints.aggregators.unwrap_or(team.nodes * AGGREGATORS_PER_NODE).min(team.size) }
    }
}

/// What each rank tells the others first.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Summary {
    start: u64,
    end: u64,
    bytes: u64,
    layout: Layout,
    direction: u16,
    buffering: u16,
    has_short_runs: u16,
    /// Its bytes are out of order, or have to move under one lock.
    must_be_alone: u16,
}

/// One rank's part in a collective access.
pub struct Meeting {
    talk: Talk,
    disk: Arc<Disk>,
    storage: Storage,
    direction: Direction,
    layout: Layout,
    candidates: Arc<[u32]>,
    buffering: Buffering,
    atomic: bool,
}

impl Meeting {
    pub fn new(file: &File, direction: Direction, hints: &Hints, atomic: bool) -> Result<Self> {
        Ok(Self {
            talk: file.team.talk()?,
            disk: file.disk.clone(),
            storage: file.storage,
            direction,
            layout: Layout::new(hints, &file.team),
            candidates: file.team.candidates.clone(),
            buffering: if direction == Direction::Read { hints.reads } else { hints.writes },
            atomic,
        })
    }

    /// Moves this rank's bytes, if it has a sound access, and gives their number.
    ///
    /// # Safety
    /// The memory is valid for the direction until the future is over.
    pub async unsafe fn attend(mut self, mine: Option<Stretch<'_>>) -> Result<usize> {
        let (summary, clipped) = self.summarize(mine.as_ref());
        let all = self.talk.gather(summary).await;
        if let Some(rank) = all.iter().position(|other| other.direction != summary.direction) {
            return Err(error!(NotSame, "one of this rank and the file's rank {rank} reads, and the other writes"));
        }
        self.layout = all[0].layout;
        let buffering = all[0].buffering;
        let mut active: Vec<_> = all.into_iter().filter(|it| it.bytes > 0 || it.must_be_alone != 0).collect();
        active.sort_unstable_by_key(|it| it.start);
        if !self.aggregation_pays(&active, buffering) {
            // SAFETY: the caller's promise.
            return mine.map_or(Ok(0), |mine| unsafe { mine.transfer() });
        }
        let mine = mine.map(|mine| Stretch { range: mine.range.start..mine.range.start + clipped, ..mine });
        // SAFETY: the caller's promise.
        let outcome = unsafe { Rounds::new(&self, mine).run(active[0].start) }.await;
        // No rank returns before its bytes are in the file, or without hearing that they are not.
        self.talk.agree(outcome.map(|()| [0; 3])).await.map(|_| clipped)
    }

    /// Also gives the bytes that there are to move.
    fn summarize(&self, mine: Option<&Stretch>) -> (Summary, usize) {
        let (direction, buffering) = (self.direction as u16, self.buffering as u16);
        let nothing = Summary { layout: self.layout, direction, buffering, ..Zeroable::zeroed() };
        let Some(Stretch { view, range, .. }) = mine.filter(|mine| !mine.range.is_empty()) else { return (nothing, 0) };
        let range = match self.direction {
            _ if self.atomic || !view.ascends(range) => None,
            Direction::Write => Some(range.clone()),
            Direction::Read => self.storage.size_of(&self.disk).ok().map(|size| view.before(range, size)),
        };
        let Some(range) = range else { return (Summary { must_be_alone: 1, ..nothing }, 0) };
        let long_run = if self.storage == Storage::Local { LOCAL_RUN } else { REMOTE_WINDOW / 2 };
        let has_short_runs = view.has_runs(range.clone(), range.len() / long_run + 1).into();
        let (span, bytes) = (view.span(&range), range.len());
        (Summary { start: span.start, end: span.end, bytes: bytes as u64, has_short_runs, ..nothing }, bytes)
    }

    /// `active` are the ranks with something to move, by their first byte. All ranks get the same answer.
    fn aggregation_pays(&self, active: &[Summary], buffering: u16) -> bool {
        if active.is_empty() || active.iter().any(|it| it.must_be_alone != 0) {
            return false;
        } else if buffering != Buffering::Automatic as u16 {
            return buffering == Buffering::Always as u16;
        }
        let bytes = active.iter().fold(0u64, |sum, it| sum.saturating_add(it.bytes));
        let span = active.iter().map(|it| it.end).max().unwrap_or(0) - active[0].start;
        let interleave = active.array_windows().any(|[one, next]| next.start < one.end);
        let are_mixed = interleave && active.iter().any(|it| it.has_short_runs != 0);
        match (self.storage, self.direction) {
            (Storage::Local, Direction::Read) => {
                are_mixed && active.iter().any(|it| (it.end - it.start) / LOCAL_SPREAD > it.bytes)
            }
            // With holes, an aggregator would need a system call for each run.
            (Storage::Local, Direction::Write) => are_mixed && bytes >= span,
            _ => are_mixed || (active.len() >= CROWD && bytes < active.len() as u64 * SHORT_REQUEST),
        }
    }
}
