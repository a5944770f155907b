//! Short ways for contiguous bytes in mapped memory. `None` means that nothing has happened.

use super::control::Control;
use super::direct::{PIECE, move_bytes, swap};
use super::{Epoch, Hold, WindowId};
use crate::trace::trace_one_sided;
use crate::{Engine, Party};
use dunlin_data::{Kernel, copy_bytes};

/// A place in a rank's part of a window.
#[derive(Clone, Copy)]
pub struct Spot {
    pub window: WindowId,
    pub rank: Party,
    pub displacement: i64,
}

impl Engine {
    /// Where `len` bytes are mapped, if this rank may access them now.
    #[inline(always)]
    fn try_reach(&mut self, spot: Spot, len: usize, stores: bool) -> Option<(*mut u8, Option<Control>)> {
        let (window, Party::Rank(rank)) = (self.windows.find(spot.window)?, spot.rank) else { return None };
        let member = window.members.get(rank as usize)?;
        let at = (spot.displacement as usize).checked_mul(member.unit)?;
        let is_open = window.epoch.covers_all() || member.hold != Hold::Free;
        if !is_open || member.mapped.is_null() || at.checked_add(len)? > member.size {
            return None;
        }
        window.used |= len > 0;
        window.stored |= stores;
        let reached = (member.mapped.wrapping_add(at), member.control);
        if self.tracer.is_some() {
            trace_one_sided(window.peer(rank as u32), len);
        }
        Some(reached)
    }

    /// # Safety
    /// `from` has `len` bytes.
    #[inline(always)]
    pub unsafe fn try_put(&mut self, spot: Spot, from: *const u8, len: usize) -> Option<()> {
        // SAFETY: the caller's promise, and the bytes are in the window.
        self.try_reach(spot, len, true).map(|(target, _)| unsafe { move_bytes(from, target, len) })
    }

    /// # Safety
    /// `into` has `len` bytes.
    #[inline(always)]
    pub unsafe fn try_get(&mut self, spot: Spot, into: *mut u8, len: usize) -> Option<()> {
        // SAFETY: the caller's promise, and the bytes are in the window.
        self.try_reach(spot, len, false).map(|(target, _)| unsafe { move_bytes(target, into, len) })
    }

    /// # Safety
    /// The operand, where there is one, and the result, where one is wanted, have `len` bytes of whole elements.
    #[inline(always)]
    pub unsafe fn try_accumulate(
        &mut self,
        spot: Spot,
        operand: Option<(Kernel, *const u8)>,
        result: Option<*mut u8>,
        len: usize,
    ) -> Option<()> {
        if len > PIECE || operand.zip(result).is_some_and(|(operand, result)| operand.1 == result) {
            return None;
        }
        let (target, control) = self.try_reach(spot, len, true)?;
        let _updating = control?.update();
        // SAFETY: the caller's promise, and the bytes are in the window.
        unsafe {
            if let Some(result) = result {
                copy_bytes(target, result, len);
            }
            if let Some((kernel, operand)) = operand {
                kernel.apply(operand, target, target, len);
            }
        }
        Some(())
    }

    /// # Safety
    /// Each address has a value of `len` bytes, of a type that can be swapped.
    #[inline(always)]
    pub unsafe fn try_swap(&mut self, spot: Spot, [new, expected, result]: [*mut u8; 3], len: usize) -> Option<()> {
        let (target, control) = self.try_reach(spot, len, true)?;
        let _updating = control?.update();
        // SAFETY: the caller's promise, and the bytes are in the window.
        unsafe { swap(target, new, expected, result, len) };
        Some(())
    }

    /// Counts a call that makes no progress. Once it is false, only [`Mpi::breathe`](crate::Mpi::breathe) renews it.
    #[inline(always)]
    pub fn has_patience(&mut self, id: WindowId) -> bool {
        self.windows.find(id).filter(|window| window.patience > 0).map(|window| window.patience -= 1).is_some()
    }

    /// Completes the operations on `rank`, or on all, if none went as a record.
    #[inline(always)]
    pub fn try_flush(&mut self, id: WindowId, rank: Option<Party>) -> Option<()> {
        let window = self.windows.find(id).filter(|window| window.busy.is_empty())?;
        let is_locked = match rank {
            None => window.epoch.is_passive(),
            Some(Party::Rank(rank)) => {
                let member = window.members.get(rank as usize)?;
                window.epoch.locks_all() || (window.epoch == Epoch::Locked && member.hold != Hold::Free)
            }
            Some(_) => false,
        };
        window.patience = window.patience.checked_sub(1).filter(|_| is_locked)?;
        window.order_accesses();
        Some(())
    }
}
