//! One-sided communication.
//!
//! An operation goes one of three ways. Memory that this rank has mapped is reached by loads and stores. Other memory
//! of the node is reached through the kernel, when the target may be away. All else travels as records, which the
//! target serves in any call that makes progress.

mod active;
mod control;
mod create;
mod direct;
mod lane;
mod operation;
mod origin;
mod passive;
mod quick;
mod record;
mod regions;
mod serve;
mod wait;

pub use control::LockKind;
pub use create::{Exposure, Flavor};
pub(crate) use lane::Lane;
pub use operation::{Action, Operation, Target};
pub use quick::Spot;

use crate::comm::Roster;
use crate::group::Group;
use crate::{Block, CommId, Engine, Error, Party, Result, error};
use control::{Control, Ticket};
use dunlin_transport::{Peer, View};
use std::collections::VecDeque;
use std::rc::Rc;

/// A window. It has a communicator of its own, and that one's id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct WindowId(pub CommId);

/// What this rank may access now.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Epoch {
    None,
    /// The members that are held.
    Started,
    Locked,
    /// Every member.
    Fence,
    LockedAll,
    /// Likewise, and the program has promised that no lock conflicts.
    UncheckedAll,
}

impl Epoch {
    #[inline(always)]
    fn covers_all(self) -> bool {
        matches!(self, Self::Fence | Self::LockedAll | Self::UncheckedAll)
    }

    #[inline(always)]
    fn locks_all(self) -> bool {
        matches!(self, Self::LockedAll | Self::UncheckedAll)
    }

    #[inline(always)]
    fn is_passive(self) -> bool {
        self == Self::Locked || self.locks_all()
    }
}

/// How this rank's epoch includes a member.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Hold {
    Free,
    Started,
    /// Locked without taking the lock.
    Unchecked,
    Locked(LockKind),
}

/// A rank of the window, as this one sees it.
struct Member {
    /// Where its memory is mapped here, or null.
    mapped: *mut u8,
    /// Where it has that memory.
    address: usize,
    size: usize,
    unit: usize,
    /// Without it, the member is reached only by records.
    control: Option<Control>,
    hold: Hold,
    /// Its posts that no start has used.
    posts: u32,
    /// This rank as its origin, once a record has gone.
    outgoing: Option<Box<origin::Outgoing>>,
    /// This rank as its target, once a record has needed state.
    incoming: Option<Box<serve::Incoming>>,
    /// What is known of the memory that it has attached.
    atlas: Option<Box<regions::Atlas>>,
}

struct Window {
    id: WindowId,
    members: Box<[Member]>,
    epoch: Epoch,
    /// An operation has started since the last fence.
    used: bool,
    /// This rank has stored to a member's memory since its last processor fence.
    stored: bool,
    /// Calls that may yet finish without making progress.
    patience: u16,
    rank: u32,
    roster: Rc<Roster>,
    flavor: Flavor,
    /// The members that are not [`Hold::Free`], in an epoch that one call ends.
    held: Vec<u32>,
    /// How many are held, in [`Epoch::Locked`].
    locks: u32,
    /// The members with a control block, which is those of this node.
    near: Vec<u32>,
    /// The members that may have records of this rank's under way.
    busy: Vec<u32>,
    /// While this rank has posted, how many origins have still to complete.
    exposed_to: Option<u32>,
    /// Origins that wait for this rank's lock, in the order of their tickets.
    applicants: VecDeque<(u32, Ticket)>,
    /// Applicants are being admitted, further up the stack.
    admitting: bool,
    /// What a target has refused, for the next synchronising call to report.
    refusal: Option<Error>,
    regions: regions::Regions,
    /// What the pointers above rest on.
    _memory: (Vec<Block>, Vec<View>),
}

impl Window {
    /// Checks the rank of a target. `None` stands for `MPI_PROC_NULL`.
    fn target(&self, rank: Party) -> Result<Option<u32>> {
        let last = self.members.len() - 1;
        match rank {
            Party::Null => Ok(None),
            Party::Rank(rank) if rank as usize <= last => Ok(Some(rank as u32)),
            Party::Rank(rank) => Err(error!(Rank, "target {rank} is not in the window, which has ranks 0 to {last}")),
            Party::Any => Err(error!(Rank, "the target cannot be MPI_ANY_SOURCE")),
        }
    }

    fn member(&mut self, rank: u32) -> &mut Member {
        &mut self.members[rank as usize]
    }

    fn peer(&self, rank: u32) -> Peer {
        self.roster.local.group.peer(rank)
    }

    fn own_control(&self) -> Control {
        self.members[self.rank as usize].control.expect("a rank has its own control block")
    }

    /// Refuses a call that needs this rank to have no access epoch. A fence starts one only if operations follow.
    fn check_idle(&self) -> Result<()> {
        let end = match self.epoch {
            Epoch::None => return Ok(()),
            Epoch::Fence if !self.used => return Ok(()),
            Epoch::Fence => "operations that were started after MPI_Win_fence need another fence first",
            Epoch::Started => "the epoch of MPI_Win_start needs MPI_Win_complete first",
            Epoch::Locked => "the epoch of MPI_Win_lock needs MPI_Win_unlock first",
            Epoch::LockedAll | Epoch::UncheckedAll => "the epoch of MPI_Win_lock_all needs MPI_Win_unlock_all first",
        };
        Err(error!(RmaSync, "{end}"))
    }

    fn check_unexposed(&self) -> Result<()> {
        self.exposed_to.map_or(Ok(()), |_| Err(error!(RmaSync, "the epoch of MPI_Win_post needs MPI_Win_wait first")))
    }

    fn report_refusal(&mut self) -> Result<()> {
        self.refusal.take().map_or(Ok(()), Err)
    }
}

/// By the index of the communicator.
#[derive(Default)]
pub(crate) struct Windows(Vec<Option<Box<Window>>>);

impl Windows {
    #[inline(always)]
    fn find(&mut self, id: WindowId) -> Option<&mut Window> {
        self.0.get_mut(id.0.index())?.as_deref_mut().filter(|window| window.id == id)
    }

    #[inline(always)]
    fn get(&mut self, id: WindowId) -> Result<&mut Window> {
        self.find(id).ok_or_else(|| error!(Win, "window {:#x} does not exist, or has been freed", id.0.bits()))
    }

    /// A window that has been checked.
    #[inline(always)]
    fn live(&mut self, id: WindowId) -> &mut Window {
        self.find(id).expect("no thread frees a window that another is using")
    }
}

/// One rank's part of a window.
#[derive(Clone, Copy, Debug)]
pub struct Part {
    /// Where this rank can load and store it, or null.
    pub start: *mut u8,
    pub size: usize,
    /// The bytes in a unit of displacement.
    pub unit: usize,
}

impl Engine {
    /// The windows that have not been freed.
    pub fn windows(&self) -> impl Iterator<Item = WindowId> {
        self.windows.0.iter().flatten().map(|window| window.id)
    }

    pub fn window_group(&mut self, id: WindowId) -> Result<Group> {
        Ok(self.windows.get(id)?.roster.local.group.clone())
    }

    /// Sets what errors and reports call the window.
    pub fn set_window_name(&mut self, id: WindowId, name: &str) -> Result<()> {
        self.set_comm_name(id.0, &if name.is_empty() { "the window".to_owned() } else { format!("window {name}") })
    }

    /// A rank's part. [`Party::Null`] stands for the first that this rank can load from, if any is not empty.
    pub fn window_part(&mut self, id: WindowId, rank: Party) -> Result<Part> {
        let window = self.windows.get(id)?;
        if window.flavor == Flavor::Dynamic {
            return Err(error!(RmaFlavor, "a dynamic window has no memory of its own"));
        }
        let first = || window.members.iter().position(|member| member.size > 0 && !member.mapped.is_null());
        let member = &window.members[window.target(rank)?.map_or_else(|| first().unwrap_or(0), |rank| rank as usize)];
        Ok(Part { start: member.mapped, size: member.size, unit: member.unit })
    }
}
