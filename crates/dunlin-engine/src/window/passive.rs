//! Epochs in which the target takes no part: locks and flushes.

use super::record::Kind;
use super::wait::{Depth, Expected};
use super::{Epoch, Hold, LockKind, Window, WindowId};
use crate::{Engine, Mpi, Party, Result, error};
use smallvec::SmallVec;
use std::sync::atomic::{Ordering, fence};

/// How much of a window's patience a call uses up. Programs wait in loops of these.
const UNLOCK_COST: u16 = 8;
const SYNC_COST: u16 = 16;

impl Window {
    fn check_locked(&mut self, rank: u32) -> Result<()> {
        match self.epoch.locks_all() || (self.epoch == Epoch::Locked && self.member(rank).hold != Hold::Free) {
            true => Ok(()),
            false => Err(error!(RmaSync, "this rank has not locked target {rank}")),
        }
    }
}

impl Engine {
    /// Releases a lock that this rank can reach, and tells those whose turn it may be.
    pub(super) fn release_lock(&mut self, id: WindowId, rank: u32, kind: LockKind) {
        let window = self.windows.live(id);
        let (control, own) = (window.member(rank).control.expect("the lock is on this node"), window.rank);
        for waiter in control.release(kind, window.members.len()) {
            if waiter == own {
                self.events += 1;
                self.admit_applicants(id);
            } else {
                let record = self.windows.live(id).record(waiter, Kind::Nudge);
                self.send_record(record);
            }
        }
    }
}

impl Mpi {
    /// A lock on this node is held when this returns. Any other is held before the target serves an operation.
    fn acquire(&mut self, id: WindowId, rank: u32, kind: LockKind) {
        let window = self.windows.live(id);
        let (own, ranks) = (window.rank, window.members.len());
        window.member(rank).hold = Hold::Locked(kind);
        let Some(control) = window.member(rank).control else { return self.post_locking(id, rank, Kind::Lock, kind) };
        let ticket = control.take_ticket(kind);
        // Most locks are held briefly, and watching one is quicker than being told.
        for _ in 0..=if self.crowded { 0 } else { self.spins } {
            if control.admits(ticket) {
                return;
            }
            std::hint::spin_loop();
        }
        self.wait_on_window(id, Expected::Lock(rank), |_| control.admits_or_signs(ticket, own, ranks));
    }

    /// If it is `unchecked`, the program knows that no other lock conflicts.
    pub fn lock_window(&mut self, id: WindowId, rank: Party, kind: LockKind, unchecked: bool) -> Result<()> {
        let window = self.windows.get(id)?;
        let Some(rank) = window.target(rank)? else { return Ok(()) };
        if window.epoch != Epoch::Locked {
            window.check_idle()?;
        } else if window.member(rank).hold != Hold::Free {
            return Err(error!(RmaSync, "this rank has already locked target {rank}"));
        }
        (window.epoch, window.locks) = (Epoch::Locked, window.locks + 1);
        window.member(rank).hold = Hold::Unchecked;
        if !unchecked {
            self.acquire(id, rank, kind);
        }
        Ok(())
    }

    pub fn lock_all(&mut self, id: WindowId, unchecked: bool) -> Result<()> {
        let window = self.windows.get(id)?;
        window.check_idle()?;
        window.epoch = if unchecked { Epoch::UncheckedAll } else { Epoch::LockedAll };
        if !unchecked {
            window.held.extend_from_slice(&window.near);
            for index in 0..window.near.len() {
                let rank = self.windows.live(id).near[index];
                self.acquire(id, rank, LockKind::Shared);
            }
        }
        Ok(())
    }

    /// Completes the operations on `ranks`, and lets go of them.
    fn release(&mut self, id: WindowId, ranks: &[u32]) {
        let window = self.windows.live(id);
        window.order_accesses();
        if ranks.iter().any(|&rank| window.member(rank).outgoing.is_some()) {
            let (near, far): (SmallVec<u32, 16>, SmallVec<u32, 16>) =
                ranks.iter().partition(|&&rank| window.member(rank).control.is_some());
            self.finish(id, &far, Depth::Fetched);
            for &rank in &far {
                self.ask_confirmation(id, rank);
                if let Hold::Locked(kind) = self.windows.live(id).member(rank).hold {
                    self.post_locking(id, rank, Kind::Unlock, kind);
                }
            }
            self.finish(id, &far, Depth::Sent);
            self.finish(id, &near, Depth::Applied);
        }
        for &rank in ranks {
            let member = self.windows.live(id).member(rank);
            if let (Hold::Locked(kind), Some(_)) = (std::mem::replace(&mut member.hold, Hold::Free), member.control) {
                self.release_lock(id, rank, kind);
            }
        }
    }

    pub fn unlock_window(&mut self, id: WindowId, rank: Party) -> Result<()> {
        let window = self.windows.get(id)?;
        let Some(rank) = window.target(rank)? else { return Ok(()) };
        if window.epoch.locks_all() {
            return Err(error!(RmaSync, "the epoch of MPI_Win_lock_all ends only with MPI_Win_unlock_all"));
        }
        window.check_locked(rank)?;
        self.release(id, &[rank]);
        let window = self.windows.live(id);
        window.locks -= 1;
        if window.locks == 0 {
            window.epoch = Epoch::None;
        }
        self.breathe(id, UNLOCK_COST);
        self.windows.live(id).report_refusal()
    }

    pub fn unlock_all(&mut self, id: WindowId) -> Result<()> {
        let window = self.windows.get(id)?;
        if !window.epoch.locks_all() {
            return Err(error!(RmaSync, "this rank is in no epoch of MPI_Win_lock_all"));
        }
        let mut ranks = std::mem::take(&mut window.held);
        self.release(id, &ranks);
        ranks.clear();
        let window = self.windows.live(id);
        (window.epoch, window.held) = (Epoch::None, ranks);
        self.breathe(id, UNLOCK_COST);
        self.windows.live(id).report_refusal()
    }

    /// Completes the operations on `rank`, or on all. If it is `local`, they need only have freed their buffers.
    pub fn flush(&mut self, id: WindowId, rank: Option<Party>, local: bool) -> Result<()> {
        let (window, depth) = (self.windows.get(id)?, if local { Depth::Local } else { Depth::Applied });
        window.order_accesses();
        match rank.map(|rank| window.target(rank)).transpose()? {
            Some(None) => {}
            Some(Some(rank)) => window.check_locked(rank).map(|()| self.finish(id, &[rank], depth))?,
            None if window.epoch.is_passive() => self.finish_all(id, depth),
            None => return Err(error!(RmaSync, "this rank is in no epoch of MPI_Win_lock or MPI_Win_lock_all")),
        }
        self.breathe(id, 1);
        self.windows.live(id).report_refusal()
    }

    /// Orders this rank's own loads and stores of the window with those of others.
    pub fn sync_window(&mut self, id: WindowId) -> Result<()> {
        self.windows.get(id)?;
        self.breathe(id, SYNC_COST);
        fence(Ordering::SeqCst);
        Ok(())
    }
}
