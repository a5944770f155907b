//! The ranks that have a file open, and how they talk.

use bytemuck::Pod;
use dunlin_data::{Buffer, Kernel, Named, Op};
use dunlin_engine::{self as engine, Collective, CollectiveCall, CommId, Error, ErrorClass, Mpi, Party, Reduction};
use dunlin_engine::{RequestId, Result, RootArg, Series, TAG_UB, Tag, error};
use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// Gives access to the engine.
pub fn enter() -> Result<Mpi> {
    // SAFETY: whoever opened a file promised to use it only where this is allowed, and tasks are polled unlocked.
    unsafe { engine::enter() }
}

/// Ends the job if the engine fails amid an exchange, since it may still be using the buffers.
pub fn vital<T>(outcome: Result<T>) -> T {
    outcome.unwrap_or_else(|cause| {
        let job = engine::job().expect("a file is open");
        job.abort(1, &format!("the ranks of a file cannot exchange their data: {cause}"))
    })
}

pub struct Team {
    /// A duplicate of the program's.
    pub comm: CommId,
    pub rank: usize,
    pub size: usize,
    pub nodes: usize,
    /// All ranks, in the order in which they become aggregators: the first of each node, then the second, and so on.
    pub candidates: Arc<[u32]>,
    talks: AtomicU32,
}

/// One collective operation's messages, which no other operation's can be taken for.
#[derive(Clone, Copy)]
pub struct Talk {
    comm: CommId,
    pub rank: usize,
    pub size: usize,
    series: Series,
    tag: i32,
}

/// A talk has a tag for each.
#[derive(Clone, Copy)]
pub enum Topic {
    Segments,
    Data,
}

impl Team {
    pub fn new(parent: CommId) -> Result<Self> {
        let mut mpi = enter()?;
        let (rank, size) = (mpi.comm_rank(parent)? as usize, mpi.comm_size(parent)? as usize);
        let (mut candidates, mut members): (Vec<_>, _) = ((0..size as u32).collect(), HashMap::new());
        if let Some(nodes) = mpi.comm_nodes(parent)? {
            let place = |node| *members.entry(node).and_modify(|count| *count += 1).or_insert(0);
            let places: Vec<u32> = nodes.iter().copied().map(place).collect();
            candidates.sort_by_key(|&rank| places[rank as usize]);
        }
        let (comm, nodes) = (mpi.dup(parent)?, members.len().max(1));
        mpi.set_comm_name(comm, "the file's communicator")?;
        Ok(Self { comm, rank, size, nodes, candidates: candidates.into(), talks: 0.into() })
    }

    /// All ranks start their talks in the same order.
    pub fn talk(&self) -> Result<Talk> {
        let tag = (self.talks.fetch_add(2, Relaxed) & TAG_UB as u32) as i32;
        Ok(Talk { comm: self.comm, rank: self.rank, size: self.size, series: enter()?.new_series(self.comm)?, tag })
    }

    /// The blocking form of [`Talk::agree`].
    pub fn agree(&self, mine: Result<[i64; 3]>) -> Result<[i64; 3]> {
        if self.size == 1 {
            return mine;
        }
        let talk = self.talk()?;
        enter()?.run_task(talk.agree(mine))
    }

    /// Fails on all ranks if it does on any.
    pub fn all<T>(&self, mine: Result<T>) -> Result<T> {
        self.agree(mine.as_ref().map(|_| [0; 3]).map_err(Error::clone)).and(mine)
    }

    /// Like [`Self::all`], and fails unless all ranks give the same `value` of `what`.
    pub fn same<T>(&self, what: &'static str, value: i64, mine: Result<T>) -> Result<T> {
        match self.agree(mine.as_ref().map(|_| [value, !value, 0]).map_err(Error::clone))? {
            [greatest, least, _] if greatest == !least => mine,
            _ => Err(error!(NotSame, "the ranks do not all give the same {what}")),
        }
    }

    /// Has rank 0 do something, and tells all what came of it.
    pub fn delegate(&self, work: impl FnOnce() -> Result<u64>) -> Result<u64> {
        let mine = if self.rank == 0 { work().map(|value| [value as i64, 0, 0]) } else { Ok([0; 3]) };
        Ok(self.agree(mine)?[0] as u64)
    }
}

pub fn buffer_of<T: Pod>(items: &mut [T]) -> Buffer {
    Buffer::contiguous(items.as_mut_ptr().cast(), size_of_val(items))
}

pub async fn finish(request: RequestId) {
    // SAFETY: this crate's futures run only as tasks.
    vital(unsafe { engine::completion(request) }.await);
}

impl Talk {
    /// Starts a collective, in place if there is nothing to `send`. A talk has one at a time.
    ///
    /// # Safety
    /// The buffers fit the collective, and stay until it is over.
    pub unsafe fn start(&self, what: Collective, root: RootArg, send: Option<Buffer>, receive: Buffer) -> RequestId {
        let mut mpi = vital(enter());
        let roles = vital(mpi.roles(self.comm, what, root, send.is_none() && what != Collective::Bcast));
        let greatest = Kernel::of_named(Op::Max, Named::Int64).filter(|_| what == Collective::Allreduce);
        let (send, reduction) = (send.map(Into::into).unwrap_or_default(), greatest.map(Reduction::Predefined));
        let call = CollectiveCall { roles, send, receive: receive.into(), reduction };
        // SAFETY: the caller's promise.
        vital(unsafe { mpi.start_series(self.series, call) })
    }

    async fn in_place<T: Pod>(&self, what: Collective, root: RootArg, items: &mut [T]) {
        // SAFETY: the items are borrowed until it is over, and a task is never dropped while it waits.
        finish(unsafe { self.start(what, root, None, buffer_of(items)) }).await;
    }

    /// Each rank's item.
    pub async fn gather<T: Pod>(&self, mine: T) -> Vec<T> {
        let mut items = vec![mine; self.size];
        self.in_place(Collective::Allgather, RootArg::None, &mut items).await;
        items
    }

    /// The greatest of each number; or, if any rank has failed, an error on all.
    pub async fn agree(self, mine: Result<[i64; 3]>) -> Result<[i64; 3]> {
        const TEXT_BITS: u32 = 16;
        let mut words = [0; 4];
        let mut text = Vec::new();
        match &mine {
            Ok(numbers) => words[1..].copy_from_slice(numbers),
            Err(error) => {
                text = [&[error.class() as u8], error.to_string().as_bytes()].concat();
                text.truncate((1 << TEXT_BITS) - 1);
                words[0] = ((self.size - self.rank) << TEXT_BITS | text.len()) as i64;
            }
        }
        self.in_place(Collective::Allreduce, RootArg::None, &mut words).await;
        let [failure @ (1..), ..] = words else { return Ok([words[1], words[2], words[3]]) };
        let first = self.size.wrapping_sub(failure as usize >> TEXT_BITS);
        text.resize(failure as usize % (1 << TEXT_BITS), 0);
        self.in_place(Collective::Bcast, RootArg::Rank(first as i32), &mut text).await;
        let class = text.first().and_then(|&class| ErrorClass::ALL.get(class as usize).copied());
        let cause = String::from_utf8_lossy(text.get(1..).unwrap_or_default());
        mine.and(Err(Error::new(class.unwrap_or(ErrorClass::Io), format_args!("on the file's rank {first}, {cause}"))))
    }

    /// # Safety
    /// As for the engine's `isend`.
    pub unsafe fn send(&self, to: usize, topic: Topic, data: Buffer) -> RequestId {
        let (to, tag) = (Party::Rank(to as i32), Tag::Is(self.tag + topic as i32));
        // SAFETY: the caller's promise.
        vital(unsafe { vital(enter()).isend(self.comm, data, to, tag, engine::Mode::Standard) })
    }

    /// # Safety
    /// As for the engine's `irecv`.
    pub unsafe fn receive(&self, from: usize, topic: Topic, room: Buffer) -> RequestId {
        let (from, tag) = (Party::Rank(from as i32), Tag::Is(self.tag + topic as i32));
        // SAFETY: the caller's promise.
        vital(unsafe { vital(enter()).irecv(self.comm, room, from, tag) })
    }
}
