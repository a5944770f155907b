//! Batching tiny items.
//!
//! A batch has a depth: 0 if the program filled it, and otherwise one more than the batch whose handler did. Memory is
//! bounded as in a depth-first search. Only a few batches to one rank may be unhandled, and the rest wait. A rank
//! handles the deepest batch that it has, and none while a deeper one of its own waits.
//!
//! That cannot deadlock. A batch waits only behind an unhandled one that is as deep, so the deepest that waits on any
//! rank is behind one that its receiver may handle.

use super::Site;
use super::agree::{agree, member};
use super::post::{Depth, Letter, MOST_DEPTH, Note, Post};
use crate::error::{During, Inner};
use crate::{Comm, Error, ErrorKind, Message, Result};
use std::collections::{BTreeMap, VecDeque};
use std::ops::RangeInclusive;

/// The bytes of all of a rank's open batches, if each is to be within [`BATCH_BYTES`].
const OPEN_BYTES: usize = 2 << 20;
/// The engine sends up to 16 KiB without waiting for a match.
const BATCH_BYTES: RangeInclusive<usize> = 512..=16 << 10;
/// Batches that may be unhandled at one rank. Beyond that, each must be deeper than all the others.
const WINDOW: usize = 8;

/// Where a handler pushes more items.
pub struct Outbox<T> {
    /// The batch that is being filled for each rank. It is allocated by its first item.
    open: Vec<Vec<T>>,
    /// The ranks whose open batches are allocated.
    started: Vec<usize>,
    full: Vec<(usize, Vec<T>)>,
    capacity: usize,
}

impl<T: Message> Outbox<T> {
    fn new(ranks: usize, capacity: usize) -> Self {
        Self { open: vec![Vec::new(); ranks], started: Vec::new(), full: Vec::new(), capacity }
    }

    /// Counts the open batches as full, for the ranks that are `ready`.
    fn close(&mut self, ready: impl Fn(usize) -> bool) {
        let closing = self.started.extract_if(.., |&mut to| ready(to));
        self.full.extend(closing.map(|to| (to, std::mem::take(&mut self.open[to]))));
    }

    /// Pushes an item to a rank. It never waits, and such items may be handled in any order.
    #[inline]
    pub fn push(&mut self, item: T, to: usize) -> Result<()> {
        if self.try_push(&[item], to) { Ok(()) } else { self.push_wide(&[item], to as i128).during("push") }
    }

    /// C's items are several `T`s, which stay in one batch.
    #[inline(always)]
    fn try_push(&mut self, item: &[T], to: usize) -> bool {
        // SAFETY: the place is filled at once.
        unsafe { self.try_grow(item.len(), to).map(|place| place.copy_from_nonoverlapping(item.as_ptr(), item.len())) }
            .is_some()
    }

    /// Lengthens a rank's open batch if it has room, and returns the new place.
    ///
    /// # Safety
    /// The caller fills the place before the outbox is used again.
    #[inline(always)]
    pub(crate) unsafe fn try_grow(&mut self, len: usize, to: usize) -> Option<*mut T> {
        let batch = self.open.get_mut(to).filter(|batch| batch.capacity() - batch.len() >= len)?;
        let end = batch.len();
        // SAFETY: there is room, and the caller's promise.
        unsafe {
            batch.set_len(end + len);
            Some(batch.as_mut_ptr().add(end))
        }
    }

    #[inline(never)]
    pub(crate) fn push_wide(&mut self, item: &[T], to: i128) -> Inner<()> {
        let to = member(ErrorKind::Rank, "the destination", to, self.open.len())?;
        if self.try_push(item, to) {
            return Ok(());
        }
        match std::mem::replace(&mut self.open[to], Vec::with_capacity(self.capacity)) {
            batch if batch.is_empty() => self.started.push(to),
            batch => self.full.push((to, batch)),
        }
        self.open[to].extend_from_slice(item);
        Ok(())
    }
}

/// A queue for each depth.
struct ByDepth<T>(BTreeMap<Depth, VecDeque<T>>);

impl<T> Default for ByDepth<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T> ByDepth<T> {
    fn deepest(&self) -> Option<Depth> {
        self.0.last_key_value().map(|(&depth, _)| depth)
    }

    fn push(&mut self, depth: Depth, value: T) {
        self.0.entry(depth).or_default().push_back(value);
    }

    fn pop(&mut self, depth: Depth) -> T {
        let queue = self.0.get_mut(&depth).expect("there is one of this depth");
        let value = queue.pop_front().expect("no queue is empty");
        if queue.is_empty() {
            self.0.remove(&depth);
        }
        value
    }
}

/// The batches for one rank.
struct Lane<T> {
    unhandled: Vec<Depth>,
    waiting: ByDepth<Vec<T>>,
}

/// Takes a batch and its sender.
type Handler<'a, T> = Box<dyn FnMut(&[T], usize, &mut Outbox<T>) -> Inner<()> + 'a>;

/// Batches items for other ranks, and hands those that arrive to a handler. [`aggregate`] makes one.
pub struct Aggregator<'a, T: Message> {
    /// The program's, and the handler's.
    pub(crate) outbox: Outbox<T>,
    replies: Outbox<T>,
    lanes: Vec<Lane<T>>,
    /// A mark for each batch that waits in a lane.
    waiting: ByDepth<()>,
    /// Batches that have arrived, with their senders.
    inbox: ByDepth<(usize, Vec<T>)>,
    post: Post<T>,
    handler: Handler<'a, T>,
}

impl<'a, T: Message> Aggregator<'a, T> {
    /// An item is `width` of `T`.
    pub(crate) fn new(comm: &Comm, site: Site, width: Inner<usize>, handler: Handler<'a, T>) -> Inner<Self> {
        let (_call, ranks) = (site.mark(), comm.size());
        let size = width.as_ref().map_or(0, |width| width * T::LAYOUT.packed);
        let width = agree(comm, width, &[("the size of an item", size as i64)])?;
        let items = (OPEN_BYTES / ranks).clamp(*BATCH_BYTES.start(), *BATCH_BYTES.end()) / (width * size_of::<T>());
        let capacity = items.max(1) * width;
        Ok(Self {
            outbox: Outbox::new(ranks, capacity),
            replies: Outbox::new(ranks, capacity),
            lanes: (0..ranks).map(|_| Lane { unhandled: Vec::new(), waiting: ByDepth::default() }).collect(),
            waiting: ByDepth::default(),
            inbox: ByDepth::default(),
            post: Post::new(comm, site)?,
            handler,
        })
    }

    /// Pushes an item to a rank, which may be this one. Those that are pushed here to one rank are handled in order.
    ///
    /// It may run the handler, and may wait until other ranks next push or flush.
    #[inline]
    pub fn push(&mut self, item: T, to: usize) -> Result<()> {
        if self.outbox.try_push(&[item], to) { Ok(()) } else { self.push_wide(&[item], to as i128).during("push") }
    }

    /// Collective. Returns once every rank's items have been handled, with all that their handlers pushed. No item that
    /// is pushed afterwards is handled before that.
    pub fn flush(&mut self) -> Result<()> {
        self.drain().during("flush")
    }

    /// Names the call that the aggregator goes on in.
    #[cfg(feature = "c")]
    pub(crate) fn during(&mut self, site: Site) -> &mut Self {
        self.post.site = site;
        self
    }

    #[inline(never)]
    pub(crate) fn push_wide(&mut self, item: &[T], to: i128) -> Inner<()> {
        self.outbox.push_wide(item, to)?;
        if !self.outbox.full.is_empty() {
            self.send_full(0)?;
            self.serve()?;
            while self.waiting.deepest().is_some() {
                let letter = self.post.next()?;
                self.take(letter)?;
                self.serve()?;
            }
        }
        Ok(())
    }

    fn drain(&mut self) -> Inner<()> {
        loop {
            self.serve()?;
            // A batch whose lane is full can go on filling. The others leave at once, so they need no great depth.
            let has_room = |to: usize| self.lanes[to].unhandled.len() < WINDOW;
            self.outbox.close(has_room);
            self.replies.close(has_room);
            self.send_full(0)?;
            let Some(letter) = self.post.next_while_idle()? else { break };
            self.take(letter)?;
        }
        let _call = self.post.site.mark();
        Ok(self.post.comm.barrier()?)
    }

    /// Handles all the batches that have arrived and may be handled.
    fn serve(&mut self) -> Inner<()> {
        loop {
            while let Some(letter) = self.post.try_next()? {
                self.take(letter)?;
            }
            let Some(depth) = self.inbox.deepest().filter(|&depth| Some(depth) >= self.waiting.deepest()) else {
                return Ok(());
            };
            let (source, batch) = self.inbox.pop(depth);
            (self.handler)(&batch, source, &mut self.replies)?;
            self.post.note(source, Note::Handled, [depth.into(), 0])?;
            self.send_full(depth)?;
        }
    }

    fn take(&mut self, (source, letter): (usize, Letter<T>)) -> Inner<()> {
        match letter {
            Letter::Items(batch, depth) => self.inbox.push(depth, (source, batch)),
            Letter::Note(_, [depth, _]) => {
                let unhandled = &mut self.lanes[source].unhandled;
                unhandled.swap_remove(unhandled.iter().position(|&sent| depth == sent.into()).expect("it was sent"));
                self.release(source)?;
            }
        }
        Ok(())
    }

    /// Puts the full batches in their lanes. `handled` is the depth of the batch that the handler last had.
    fn send_full(&mut self, handled: Depth) -> Inner<()> {
        let own = std::mem::take(&mut self.outbox.full).into_iter().map(|full| (full, 0));
        let replies = std::mem::take(&mut self.replies.full).into_iter();
        for ((to, batch), depth) in own.chain(replies.map(|full| (full, MOST_DEPTH.min(handled + 1)))) {
            self.lanes[to].waiting.push(depth, batch);
            self.waiting.push(depth, ());
            self.release(to)?;
        }
        Ok(())
    }

    /// Sends the batches for a rank that need not wait.
    fn release(&mut self, to: usize) -> Inner<()> {
        let Lane { unhandled, waiting } = &mut self.lanes[to];
        while let Some(depth) = waiting.deepest()
            && (unhandled.len() < WINDOW || unhandled.iter().all(|&sent| sent < depth))
        {
            unhandled.push(depth);
            self.waiting.pop(depth);
            self.post.send_at(to, waiting.pop(depth), depth)?;
        }
        Ok(())
    }
}

/// Lets `body` push items to any rank, and then [flushes](Aggregator::flush). It is collective.
///
/// `handler` gets each item that arrives, its sender, and an [`Outbox`] for pushing more. It runs only within this rank's
/// pushes and flushes. So until it has flushed, `body` must not wait for a rank that may be pushing.
///
/// ```
/// # dunlin::launch(2); dunlin::run(|world| {
/// let mut sum = 0;
/// let add = |number: usize, _source, _: &mut _| Ok(sum += number);
/// dunlin::balance::aggregate(world, add, |items| (0..100).try_for_each(|number| items.push(number, number % 2)))?;
/// assert_eq!(sum, [4900, 5000][world.rank()]);
/// # Ok(()) });
/// ```
#[track_caller]
pub fn aggregate<T: Message, R, E: From<Error>>(
    comm: &Comm,
    mut handler: impl FnMut(T, usize, &mut Outbox<T>) -> Result<()>,
    body: impl FnOnce(&mut Aggregator<'_, T>) -> Result<R, E>,
) -> Result<R, E> {
    let handler: Handler<T> =
        Box::new(|batch, source, outbox| Ok(batch.iter().try_for_each(|&item| handler(item, source, outbox))?));
    let mut aggregator = Site::here("aggregate").run(|site| Aggregator::new(comm, site, Ok(1), handler))?;
    let value = body(&mut aggregator)?;
    aggregator.flush()?;
    Ok(value)
}
