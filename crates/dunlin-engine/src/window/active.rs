//! Epochs in which the target takes part: fences, and post, start, complete and wait.

use super::record::Kind;
use super::wait::{Depth, Expected};
use super::{Epoch, Flavor, Hold, Window, WindowId};
use crate::group::Group;
use crate::{Engine, Mpi, Result, error};
use smallvec::SmallVec;

impl Window {
    fn ranks_of(&self, group: &Group) -> Result<SmallVec<u32, 16>> {
        let ranks = group.peers().enumerate().map(|(rank, peer)| {
            let outside = || error!(Group, "rank {rank} of the group is not in the window");
            self.roster.local.group.rank_of(peer).ok_or_else(outside)
        });
        ranks.collect()
    }

    /// Whether a barrier's message comes to the only target behind the records, and nothing can overtake them.
    fn barrier_confirms(&self) -> bool {
        self.members.len() == 2 && self.near.len() == 1 && self.flavor != Flavor::Dynamic
    }
}

impl Engine {
    fn exposed_window(&mut self, id: WindowId) -> Result<()> {
        let exposed = self.windows.get(id)?.exposed_to;
        exposed.map(drop).ok_or_else(|| error!(RmaSync, "this rank is in no epoch of MPI_Win_post"))
    }

    /// Ends the exposure if all its origins have completed.
    fn end_exposure(&mut self, id: WindowId) -> bool {
        let exposed = &mut self.windows.live(id).exposed_to;
        exposed.take_if(|origins| *origins == 0);
        exposed.is_none()
    }
}

impl Mpi {
    /// Completes every rank's operations. With `opens`, more may follow.
    pub fn fence(&mut self, id: WindowId, opens: bool) -> Result<()> {
        let window = self.windows.get(id)?;
        if window.epoch != Epoch::Fence {
            window.check_idle()?;
        }
        window.check_unexposed()?;
        (window.epoch, window.used) = (if opens { Epoch::Fence } else { Epoch::None }, false);
        let depth = if window.barrier_confirms() { Depth::Sent } else { Depth::Applied };
        self.finish_all(id, depth);
        // Its messages also order the loads and stores before it with those after it.
        self.barrier(id.0)?;
        self.windows.live(id).report_refusal()
    }

    /// Opens this rank's part to `origins`. If they are `unchecked`, they know that already.
    pub fn post(&mut self, id: WindowId, origins: &Group, unchecked: bool) -> Result<()> {
        let window = self.windows.get(id)?;
        window.check_unexposed()?;
        let ranks = window.ranks_of(origins)?;
        window.exposed_to = Some(origins.size());
        if !unchecked {
            self.notify(id, &ranks, Kind::Post);
        }
        Ok(())
    }

    fn notify(&mut self, id: WindowId, ranks: &[u32], kind: Kind) {
        for &rank in ranks {
            let record = self.windows.live(id).record(rank, kind);
            self.send_record(record);
        }
    }

    /// Waits until `targets` have posted, unless the program knows that they have.
    pub fn start_access(&mut self, id: WindowId, targets: &Group, unchecked: bool) -> Result<()> {
        let window = self.windows.get(id)?;
        window.check_idle()?;
        let ranks = window.ranks_of(targets)?;
        window.epoch = Epoch::Started;
        for rank in ranks {
            if !unchecked {
                self.wait_on_window(id, Expected::Post(rank), |engine| engine.windows.live(id).member(rank).posts > 0);
            }
            let window = self.windows.live(id);
            window.member(rank).posts -= u32::from(!unchecked);
            window.member(rank).hold = Hold::Started;
            window.held.push(rank);
        }
        Ok(())
    }

    pub fn complete_access(&mut self, id: WindowId) -> Result<()> {
        let window = self.windows.get(id)?;
        if window.epoch != Epoch::Started {
            return Err(error!(RmaSync, "this rank is in no epoch of MPI_Win_start"));
        }
        let ranks: SmallVec<u32, 16> = window.held.drain(..).collect();
        ranks.iter().for_each(|&rank| window.member(rank).hold = Hold::Free);
        window.epoch = Epoch::None;
        // Only a target's answer can tell that it has no memory at an address.
        let depth = if window.flavor == Flavor::Dynamic { Depth::Applied } else { Depth::Fetched };
        self.finish(id, &ranks, depth);
        self.notify(id, &ranks, Kind::Complete);
        self.finish(id, &ranks, Depth::Sent);
        self.windows.live(id).report_refusal()
    }

    /// Waits until the origins that this rank has posted to have completed.
    pub fn wait_exposure(&mut self, id: WindowId) -> Result<()> {
        self.exposed_window(id)?;
        self.wait_on_window(id, Expected::Completion, |engine| engine.end_exposure(id));
        Ok(())
    }

    /// Like [`Self::wait_exposure`], but gives false rather than wait.
    pub fn test_exposure(&mut self, id: WindowId) -> Result<bool> {
        self.exposed_window(id)?;
        Ok(self.poll_until(|engine| engine.end_exposure(id)))
    }
}
