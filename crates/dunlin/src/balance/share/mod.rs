//! Sharing out work while it runs, for loops and pools alike.
//!
//! There is no helper thread. A rank runs its work in short pieces, and reads its letters between them.

mod master;
mod progress;
mod stealing;
mod stock;

pub use master::Chunks;
pub use stock::{End, Ranges, Stack, Stock};

use super::post::{Letter, Note, Post};
use crate::error::Inner;
use master::{Master, Worker};
use progress::Progress;
use std::time::{Duration, Instant};
use stealing::{Stealing, lifelines};

/// How long a piece of short items lasts. Reading the clock after each costs 0.1%.
const PIECE: Duration = Duration::from_micros(25);
/// How long a busy rank leaves its letters unread. A look can be a system call.
const UNREAD: Duration = Duration::from_micros(100);

/// How fast this rank gets through its work.
struct Pace {
    /// Nanoseconds for an item, smoothed over some pieces; 0 until one has run.
    item: f64,
    /// The same for the last piece alone, and whether that was within a quarter of the one before.
    last_item: f64,
    is_steady: bool,
    /// Items in the next piece.
    stride: usize,
    longest_stride: usize,
    started: Instant,
}

impl Pace {
    fn note(&mut self, items: usize, now: Instant) {
        let item = ((now - self.started).as_nanos() as f64 / items as f64).max(0.01);
        self.item = if self.item == 0.0 { item } else { 0.75 * self.item + 0.25 * item };
        (self.is_steady, self.last_item) = ((item - self.last_item).abs() < 0.25 * self.last_item, item);
        let fitting = (PIECE.as_nanos() as f64 / item) as usize;
        self.stride = fitting.clamp(1, self.longest_stride.min(self.stride.saturating_mul(2)));
    }
}

enum Role<S> {
    Thief(Stealing),
    Master(Master<S>),
    Worker(Worker),
}

pub struct Sharer<S> {
    pub post: Post<u8>,
    /// The work that this rank holds and has not started.
    pub stock: S,
    pub progress: Option<Progress>,
    role: Role<S>,
    pace: Pace,
    last_look: Instant,
    stopped: bool,
}

impl<S: Stock> Sharer<S> {
    /// With a `master`, its rank holds all the stock at first. No piece has more than `longest_piece` items.
    pub fn new(post: Post<u8>, mut stock: S, master: Option<(usize, Chunks)>, longest_piece: usize) -> Self {
        let (rank, ranks, now) = (post.comm.rank(), post.comm.size(), Instant::now());
        let role = match master {
            None => Role::Thief(Stealing::new(rank, ranks)),
            Some((root, chunks)) if root == rank => {
                Role::Master(Master::new(std::mem::take(&mut stock), chunks, rank, ranks))
            }
            Some((root, chunks)) => Role::Worker(Worker::new(root, chunks)),
        };
        let longest_stride = longest_piece.max(1);
        let pace = Pace { item: 0.0, last_item: 0.0, is_steady: false, stride: 1, longest_stride, started: now };
        Self { post, stock, progress: None, role, pace, last_look: now, stopped: false }
    }

    pub fn show_progress(&mut self, root: usize, tasks: usize) {
        self.progress = Some(Progress::new(root, self.post.comm.rank(), tasks));
    }

    /// Having `done` so many items, waits for more. Returns how many to run from the stock's near end, or `None` once
    /// all ranks have finished.
    #[inline]
    pub fn next_piece(&mut self, done: usize) -> Inner<Option<usize>> {
        let now = Instant::now();
        if done > 0 {
            self.pace.note(done, now);
            self.progress.iter_mut().for_each(|progress| progress.done += done as u64);
            if self.stock.len() > 0 && now - self.last_look < UNREAD {
                self.pace.started = now;
                return Ok(Some(self.piece()));
            }
        }
        self.wait_for_work()
    }

    fn piece(&self) -> usize {
        self.pace.stride.min(self.stock.len())
    }

    fn wait_for_work(&mut self) -> Inner<Option<usize>> {
        self.read_letters()?;
        loop {
            self.deal(false)?;
            if self.stock.len() > 0 {
                self.pace.started = Instant::now();
                self.last_look = self.pace.started;
                return Ok(Some(self.piece()));
            }
            let Some((source, letter)) = self.post.next_while_idle()? else { return Ok(None) };
            self.take(source, letter)?;
        }
    }

    /// Serves other ranks from within a long item.
    pub fn poll(&mut self) -> Inner<()> {
        let now = Instant::now();
        if now - self.last_look >= UNREAD {
            self.last_look = now;
            self.read_letters()?;
            self.deal(true)?;
        }
        Ok(())
    }

    /// Makes every rank drop the work that it has not started.
    pub fn stop(&mut self) -> Inner<()> {
        self.stock = S::default();
        if let Role::Master(master) = &mut self.role {
            master.queue = S::default();
        }
        if std::mem::replace(&mut self.stopped, true) {
            return Ok(());
        }
        lifelines(self.post.comm.rank(), self.post.comm.size())
            .try_for_each(|rank| self.post.note(rank, Note::Stop, [0; 2]))
    }

    fn read_letters(&mut self) -> Inner<()> {
        while let Some((source, letter)) = self.post.try_next()? {
            self.take(source, letter)?;
        }
        Ok(())
    }

    fn take(&mut self, source: usize, letter: Letter<u8>) -> Inner<()> {
        match (letter, &mut self.role) {
            (Letter::Note(Note::Stop, _), _) => self.stop()?,
            _ if self.stopped => {}
            (Letter::Note(Note::Progress, counts), _) => self.progress.iter_mut().for_each(|it| it.add(counts)),
            (letter, Role::Thief(stealing)) => stealing.take(source, letter, &mut self.stock),
            (letter, Role::Master(master)) => master.take(source, letter),
            (letter, Role::Worker(worker)) => worker.take(letter, &mut self.stock),
        }
        Ok(())
    }

    /// Gives work to those who have asked, and asks for some. Unless it is `busy` with an item, a rank keeps its next
    /// piece, so that work cannot be passed round for ever.
    fn deal(&mut self, busy: bool) -> Inner<()> {
        let kept = if busy { 0 } else { self.piece() };
        let Self { post, stock, pace, progress, .. } = self;
        if self.stopped {
            // An item that was running may have made more.
            *stock = S::default();
            return Ok(());
        }
        progress.iter_mut().try_for_each(|progress| progress.report(post))?;
        match &mut self.role {
            Role::Thief(stealing) => stealing.deal(post, stock, kept, busy, pace),
            Role::Master(master) => master.deal(post, stock, kept, busy, pace),
            Role::Worker(worker) => worker.deal(post, stock, kept, busy, pace),
        }
    }
}
