//! Batching tiny items.
//!
//! Memory is bounded in three ways. Only a few batches to one rank may be unhandled. The program's `push` waits while
//! more than that are ready. A handler cannot wait, so a rank whose handler piles batches up asks all ranks to pause
//! their programs' pushes.

use super::Site;
use super::agree::{agree, member};
use super::post::{Letter, Note, Post};
use crate::error::{During, Inner};
use crate::{Comm, Error, ErrorKind, Message, Result};
use std::collections::VecDeque;
use std::ops::RangeInclusive;

/// The bytes of all of a rank's open batches, if each is to be within [`BATCH_BYTES`].
const OPEN_BYTES: usize = 2 << 20;
/// The engine sends up to 16 KiB without waiting for a match.
const BATCH_BYTES: RangeInclusive<usize> = 512..=16 << 10;
/// Batches that may be on their way to one rank.
const WINDOW: usize = 8;
/// Batches that may wait for a window before the ranks are paused.
const PILE: usize = 64;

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
    /// Pushes an item to a rank. It never waits.
    #[inline]
    pub fn push(&mut self, item: T, to: usize) -> Result<()> {
        if self.try_push(&[item], to) { Ok(()) } else { self.push_wide(&[item], to as i128).during("push") }
    }

    /// C's items are several `T`s, which stay in one batch.
    #[inline(always)]
    pub(crate) fn try_push(&mut self, item: &[T], to: usize) -> bool {
        let batch = self.open.get_mut(to).filter(|batch| batch.capacity() - batch.len() >= item.len());
        batch.map(|batch| batch.extend_from_slice(item)).is_some()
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

/// The batches for one rank.
#[derive(Clone)]
struct Lane<T> {
    unhandled: usize,
    waiting: VecDeque<Vec<T>>,
}

/// Takes a batch and its sender.
type Handler<'a, T> = Box<dyn FnMut(&[T], usize, &mut Outbox<T>) -> Inner<()> + 'a>;

/// Batches items for other ranks, and hands those that arrive to a handler. [`aggregate`] makes one.
pub struct Aggregator<'a, T: Message> {
    pub(crate) outbox: Outbox<T>,
    lanes: Vec<Lane<T>>,
    /// Batches in all lanes that wait for a window.
    waiting: usize,
    has_paused_others: bool,
    /// How many ranks have paused this one.
    pauses: usize,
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
        let (open, capacity) = (vec![Vec::new(); ranks], items.max(1) * width);
        Ok(Self {
            outbox: Outbox { open, started: Vec::new(), full: Vec::new(), capacity },
            lanes: vec![Lane { unhandled: 0, waiting: VecDeque::new() }; ranks],
            waiting: 0,
            has_paused_others: false,
            pauses: 0,
            post: Post::new(comm, site)?,
            handler,
        })
    }

    /// Pushes an item to a rank, which may be this one. Items from one rank to another are handled in order.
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
            self.send_full()?;
            self.read_letters()?;
            while self.waiting + self.pauses > 0 {
                let letter = self.post.next()?;
                self.take(letter)?;
            }
        }
        Ok(())
    }

    fn drain(&mut self) -> Inner<()> {
        loop {
            self.read_letters()?;
            // A batch whose lane is full can go on filling.
            let Outbox { open, started, full, .. } = &mut self.outbox;
            let ready = started.extract_if(.., |&mut to| self.lanes[to].unhandled < WINDOW);
            full.extend(ready.map(|to| (to, std::mem::take(&mut open[to]))));
            self.send_full()?;
            let Some(letter) = self.post.next_while_idle()? else { break };
            self.take(letter)?;
        }
        let _call = self.post.site.mark();
        Ok(self.post.comm.barrier()?)
    }

    fn read_letters(&mut self) -> Inner<()> {
        while let Some(letter) = self.post.try_next()? {
            self.take(letter)?;
        }
        Ok(())
    }

    fn take(&mut self, (source, letter): (usize, Letter<T>)) -> Inner<()> {
        match letter {
            Letter::Items(batch) => {
                (self.handler)(&batch, source, &mut self.outbox)?;
                self.post.note(source, Note::Handled, [0; 2])?;
            }
            Letter::Note(Note::Pause, _) => self.pauses += 1,
            Letter::Note(Note::Resume, _) => self.pauses -= 1,
            Letter::Note(..) => match self.lanes[source].waiting.pop_front() {
                Some(batch) => {
                    self.waiting -= 1;
                    self.post.send(source, batch)?;
                }
                None => self.lanes[source].unhandled -= 1,
            },
        }
        self.send_full()
    }

    fn send_full(&mut self) -> Inner<()> {
        for (to, batch) in self.outbox.full.drain(..) {
            let lane = &mut self.lanes[to];
            if lane.unhandled < WINDOW {
                lane.unhandled += 1;
                self.post.send(to, batch)?;
            } else {
                lane.waiting.push_back(batch);
                self.waiting += 1;
            }
        }
        let is_piled = self.waiting > if self.has_paused_others { PILE / 2 } else { PILE };
        if is_piled != std::mem::replace(&mut self.has_paused_others, is_piled) {
            let note = if is_piled { Note::Pause } else { Note::Resume };
            (0..self.lanes.len()).try_for_each(|rank| self.post.note(rank, note, [0; 2]))?;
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
