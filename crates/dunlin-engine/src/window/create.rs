//! Making and freeing windows.

use super::control::Control;
use super::wait::Depth;
use super::{Epoch, Hold, Member, Window, WindowId};
use crate::collective::allgather_call;
use crate::memory::with_heap;
use crate::{Block, CommId, Engine, Mpi, Result, error};
use bytemuck::{Pod, Zeroable};
use dunlin_transport::{Peer, Place, View};
use std::ptr::null_mut;

/// Where a window's memory comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flavor {
    /// The program.
    Create,
    Allocate,
    /// As for `Allocate`, and every rank can load and store all of it.
    Shared,
    /// The program, a region at a time. Displacements are addresses.
    Dynamic,
}

/// What a rank puts in a new window.
#[derive(Clone, Copy)]
pub struct Exposure {
    pub flavor: Flavor,
    /// For [`Flavor::Create`].
    pub start: *mut u8,
    pub size: usize,
    /// The bytes in a unit of displacement.
    pub unit: usize,
    /// A power of two, for memory that the window allocates.
    pub align: usize,
    /// The parts of a [`Flavor::Shared`] window need not follow each other.
    pub scattered: bool,
}

impl Exposure {
    pub fn new(flavor: Flavor, size: usize, unit: usize) -> Self {
        Self { flavor, start: null_mut(), size, unit, align: 1, scattered: false }
    }
}

/// What a rank tells the others of its part.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
struct Card {
    address: usize,
    size: usize,
    unit: usize,
    memory: Place,
    control: Place,
    /// One more than the bytes that it could not allocate, or 0.
    lacking: usize,
}

/// The parts of a shared window in one block, which is rank 0's.
struct Row {
    /// Where each rank's part starts, and then where the last ends.
    offsets: Vec<usize>,
    align: usize,
}

impl Engine {
    fn shares_node(&self, peer: Peer) -> bool {
        !self.is_guest(peer) && self.job.node_of(peer.0) == self.job.node_of(self.me().0)
    }

    fn dismantle(&mut self, id: WindowId) {
        self.windows.0.get_mut(id.0.index()).map(Option::take);
        self.free_comm(id.0).expect("the communicator is the window's own");
    }

    /// Allocates this rank's control block and memory, and keeps them in `blocks`.
    fn furnish(&self, own: Exposure, ranks: usize, wanted: Option<usize>, blocks: &mut Vec<Block>) -> Card {
        let (bytes, mut card) = (Control::bytes(ranks), Card { size: own.size, unit: own.unit, ..Card::default() });
        for (len, align) in std::iter::once((bytes, Control::ALIGN)).chain(wanted.map(|len| (len, own.align))) {
            match self.allocate(len, align) {
                Ok(block) => blocks.push(block),
                Err(_) => return Card { lacking: len.saturating_add(1), ..card },
            }
        }
        // SAFETY: the block has that many bytes.
        unsafe { blocks[0].start().write_bytes(0, bytes) };
        card.address = blocks.get(1).map_or(own.start, Block::start).expose_provenance();
        with_heap(|heap| {
            card.control = heap.place(blocks[0].start().addr(), bytes);
            card.memory = heap.place(card.address, wanted.unwrap_or(own.size));
        });
        card
    }
}

impl Member {
    fn new(card: &Card, mapped: *mut u8, control: Option<*mut u8>) -> Self {
        let Card { address, size, unit, .. } = *card;
        // SAFETY: its owner zeroed the block before it gave its card, and the window keeps it mapped.
        let control = control.map(|start| unsafe { Control::at(start) });
        let (outgoing, incoming, atlas) = (None, None, None);
        Self { mapped, address, size, unit, control, hold: Hold::Free, posts: 0, outgoing, incoming, atlas }
    }
}

fn map(place: Place, len: usize, views: &mut Vec<View>) -> Option<*mut u8> {
    Some(views.push_mut(with_heap(|heap| heap.view(place, len))?).start)
}

impl Mpi {
    /// Everyone's item, in rank order.
    fn gather_cards<T: Pod>(&mut self, comm: CommId, own: T) -> Result<Vec<T>> {
        let (mut all, venue) = (vec![own; self.comm_size(comm)? as usize], self.next_venue(comm));
        self.allgather_at(venue, &mut all).map(|()| all)
    }

    /// Makes a window with the other ranks of `parent`. If it fails for want of memory, it does so on all.
    ///
    /// # Safety
    /// Memory that the program gives stays valid until the window is freed.
    pub unsafe fn create_window(&mut self, parent: CommId, own: Exposure) -> Result<WindowId> {
        let group = &self.intracomm(parent)?.roster.local.group;
        if own.flavor == Flavor::Shared
            && let Some(rank) = group.peers().position(|peer| !self.shares_node(peer))
        {
            return Err(error!(RmaShared, "rank {rank} shares no memory with this one; use MPI_Comm_split_type first"));
        }
        let id = WindowId(self.dup(parent)?);
        self.set_window_name(id, "")?;
        self.assemble(id, own).inspect_err(|_| self.dismantle(id)).map(|()| id)
    }

    fn plan_row(&mut self, comm: CommId, own: Exposure) -> Result<Option<Row>> {
        let wishes = self.gather_cards(comm, [own.size, own.align, own.scattered.into()])?;
        let ends = wishes.iter().scan(0usize, |end, wish| {
            *end = end.saturating_add(wish[0]);
            Some(*end)
        });
        let (offsets, align) = (std::iter::once(0).chain(ends).collect(), wishes.iter().map(|wish| wish[1]).max());
        Ok(wishes.iter().any(|wish| wish[2] == 0).then_some(Row { offsets, align: align.unwrap_or(1) }))
    }

    fn assemble(&mut self, id: WindowId, mut own: Exposure) -> Result<()> {
        let (roster, flavor) = (self.comms[id.0].roster.clone(), own.flavor);
        let (rank, ranks) = (roster.team.rank, roster.team.size as usize);
        let row = if flavor == Flavor::Shared { self.plan_row(id.0, own)? } else { None };
        let wanted = match &row {
            Some(row) => (rank == 0).then_some(row.offsets[ranks]),
            None => matches!(flavor, Flavor::Allocate | Flavor::Shared).then_some(own.size),
        };
        own.align = row.as_ref().map_or(own.align, |row| row.align);
        let (mut blocks, mut views) = (Vec::new(), Vec::new());
        let card = self.furnish(own, ranks, wanted, &mut blocks);
        let cards = self.gather_cards(id.0, card)?;
        if let Some((rank, card)) = cards.iter().enumerate().find(|(_, card)| card.lacking > 0) {
            let bytes = card.lacking - 1;
            return Err(error!(NoMem, "rank {rank} cannot allocate {bytes} bytes"));
        }

        let own_start = std::ptr::with_exposed_provenance_mut::<u8>(card.address);
        let row_start = row.as_ref().and_then(|row| match rank {
            0 => Some(own_start),
            _ => map(cards[0].memory, row.offsets[ranks], &mut views),
        });
        let mut member = |(index, card): (usize, &Card)| {
            let (is_own, peer) = (index == rank as usize, roster.local.group.peer(index as u32));
            // Asking for a network between all ranks leaves only shared windows mapped.
            let is_near = self.shares_node(peer) && (flavor == Flavor::Shared || !self.transport.is_remote(peer));
            let control = match is_own {
                true => Some(blocks[0].start()),
                false => is_near.then(|| map(card.control, Control::bytes(ranks), &mut views)).flatten(),
            };
            let mapped = control.and_then(|_| match &row {
                Some(row) => row_start.map(|start| start.wrapping_add(row.offsets[index])),
                None if is_own => Some(own_start),
                None => map(card.memory, card.size, &mut views),
            });
            Member::new(card, mapped.unwrap_or(null_mut()), control)
        };
        let members: Box<[_]> = cards.iter().enumerate().map(&mut member).collect();
        let is_unshared = flavor == Flavor::Shared && members.iter().any(|member| member.mapped.is_null());
        let window = Window {
            id,
            near: (0..).zip(&members).filter(|(_, member)| member.control.is_some()).map(|(rank, _)| rank).collect(),
            members,
            epoch: Epoch::None,
            used: false,
            stored: false,
            patience: 0,
            rank,
            roster,
            flavor,
            held: Vec::new(),
            locks: 0,
            busy: Vec::new(),
            exposed_to: None,
            applicants: Default::default(),
            admitting: false,
            refusal: None,
            regions: Default::default(),
            _memory: (blocks, views),
        };
        let table = &mut self.windows.0;
        table.resize_with(table.len().max(id.0.index() + 1), || None);
        table[id.0.index()] = Some(Box::new(window));

        // No record may come before its window is in the table.
        match self.gather_cards(id.0, u8::from(is_unshared))?.iter().position(|&failed| failed != 0) {
            Some(rank) => {
                Err(error!(RmaShared, "rank {rank} cannot map the memory; check `ulimit -v` and `ulimit -f`"))
            }
            None => Ok(()),
        }
    }

    /// Refuses a window that is in an epoch, and so cannot be freed.
    pub fn check_window_idle(&mut self, id: WindowId) -> Result<()> {
        let window = self.windows.get(id)?;
        window.check_idle().and(window.check_unexposed())
    }

    /// Waits for the other ranks to free it too.
    pub fn free_window(&mut self, id: WindowId) -> Result<()> {
        self.check_window_idle(id)?;
        self.finish_all(id, Depth::Applied);
        self.barrier(id.0)?;
        self.dismantle(id);
        Ok(())
    }

    /// Like [`Self::free_window`], but the window lingers instead of this call, until all ranks have let go of it.
    pub fn release_window(&mut self, id: WindowId) -> Result<()> {
        self.check_window_idle(id)?;
        self.finish_all(id, Depth::Applied);
        let (mut arrivals, venue) = (vec![0u8; self.comm_size(id.0)? as usize], self.next_venue(id.0));
        let call = allgather_call(&venue, &mut arrivals);
        let finish = move |engine: &mut Engine| {
            drop(arrivals);
            engine.dismantle(id);
        };
        // SAFETY: `finish` owns the buffer, and is kept until the run is over.
        let request = unsafe { self.start_run(venue, call, Some(Box::new(finish))) };
        self.free_request(request)
    }
}
