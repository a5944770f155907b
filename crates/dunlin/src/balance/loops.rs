//! The parallel loop.

use super::agree::{agree, together};
use super::post::Post;
use super::share::{Chunks, End, Ranges, Sharer};
use super::{Site, Split};
use crate::error::Inner;
use crate::{Comm, Result};
use dunlin_engine::error;
use std::convert::Infallible;
use std::fmt::Display;
use std::ops::Range;

/// A rank's equal share is at least this many pieces, since a piece cannot be shared if it turns out to be costly.
const PIECES: usize = 1024;

/// How a loop's indices reach the ranks. Under all but `Auto`, rank 0 hands out chunks, and works too.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Schedule {
    /// Each rank starts on an equal block, and one that runs out takes a share of what another has left.
    #[default]
    Auto,
    /// Guided self-scheduling: a chunk is what is left, divided by the number of ranks.
    Guided,
    /// Each round hands out half of what is left, in equal chunks.
    Factoring,
    /// Adaptive weighted factoring: chunks are in proportion to the ranks' measured rates, up to 1.5 times the mean.
    Adaptive,
}

/// A loop under way, over the indices from 0.
pub struct Loop {
    sharer: Sharer<Ranges>,
    last_piece: usize,
}

impl Loop {
    /// `bounds` are the program's, which the ranks must agree on.
    pub fn start(comm: &Comm, site: Site, bounds: [i64; 2], len: usize, schedule: Inner<Schedule>) -> Inner<Self> {
        let _call = site.mark();
        let number = schedule.as_ref().map_or(0, |&schedule| schedule as i64);
        let same = [("the first index", bounds[0]), ("the end", bounds[1]), ("the schedule", number)];
        let chunks = match agree(comm, schedule, &same)? {
            Schedule::Auto => None,
            Schedule::Guided => Some(Chunks::Guided),
            Schedule::Factoring => Some(Chunks::Factoring),
            Schedule::Adaptive => Some(Chunks::Weighted),
        };
        let mine = match chunks {
            None => Split::block(len, comm.size())?.range(comm.rank()),
            Some(_) => 0..if comm.rank() == 0 { len } else { 0 },
        };
        let (post, master) = (Post::new(comm, site)?, chunks.map(|chunks| (0, chunks)));
        Ok(Self { sharer: Sharer::new(post, Ranges::new(mine), master, len / comm.size() / PIECES), last_piece: 0 })
    }

    /// Names the call that the loop goes on in.
    #[cfg(feature = "c")]
    pub fn during(&mut self, site: Site) -> &mut Self {
        self.sharer.post.site = site;
        self
    }

    /// This rank's next indices, or `None` once all ranks are done.
    pub fn next(&mut self) -> Inner<Option<Range<usize>>> {
        let piece = self.sharer.next_piece(self.last_piece)?.map(|most| self.sharer.stock.take(most, End::Near));
        self.last_piece = piece.as_ref().map_or(0, Range::len);
        Ok(piece)
    }

    /// Ends the loop on all ranks, in place of further calls of `next`.
    pub fn cancel(&mut self) -> Inner<()> {
        self.sharer.stop()?;
        self.next().map(drop)
    }
}

/// Runs `body` once for each index, on some rank, and returns when all are done.
///
/// All ranks give the same range and schedule. `body` must not wait for another rank of the loop.
///
/// ```
/// use dunlin::balance::{Schedule, parallel_for};
///
/// # dunlin::launch(3); dunlin::run(|world| {
/// let mut primes = 0;
/// parallel_for(world, 2..1000, Schedule::Auto, |n| primes += u32::from((2..n).all(|d| n % d != 0)))?;
/// assert_eq!(world.all_reduce(&primes, dunlin::Sum)?, 168);
/// # Ok(()) });
/// ```
#[track_caller]
pub fn parallel_for(comm: &Comm, range: Range<usize>, schedule: Schedule, mut body: impl FnMut(usize)) -> Result<()> {
    let body = |index| {
        body(index);
        Ok::<(), Infallible>(())
    };
    Site::here("parallel_for").run(|site| run(comm, site, range, schedule, body))
}

/// Like [`parallel_for`]. If `body` fails, ranks soon stop starting indices, and all return the same error.
///
/// ```
/// use dunlin::balance::{Schedule, try_parallel_for};
///
/// # dunlin::launch(1); dunlin::run(|world| {
/// let outcome = try_parallel_for(world, 0..9, Schedule::Auto, |n| if n == 7 { Err("no root") } else { Ok(()) });
/// assert_eq!(outcome.unwrap_err().to_string(), "try_parallel_for: index 7 failed on rank 0: no root");
/// # Ok(()) });
/// ```
#[track_caller]
pub fn try_parallel_for<E: Display>(
    comm: &Comm,
    range: Range<usize>,
    schedule: Schedule,
    body: impl FnMut(usize) -> Result<(), E>,
) -> Result<()> {
    Site::here("try_parallel_for").run(|site| run(comm, site, range, schedule, body))
}

fn run<E: Display>(
    comm: &Comm,
    site: Site,
    range: Range<usize>,
    schedule: Schedule,
    mut body: impl FnMut(usize) -> Result<(), E>,
) -> Inner<()> {
    let bounds = [range.start as i64, range.end as i64];
    let (mut pieces, mut outcome) = (Loop::start(comm, site, bounds, range.len(), Ok(schedule))?, Ok(()));
    while let Some(piece) = pieces.next()? {
        let mut indices = range.start + piece.start..range.start + piece.end;
        if let Some((index, cause)) = indices.find_map(|index| body(index).err().map(|cause| (index, cause))) {
            let rank = comm.rank();
            outcome = Err(error!(Other, "index {index} failed on rank {rank}: {cause}"));
            pieces.cancel()?;
            break;
        }
    }
    let _call = site.mark();
    together(comm, outcome)
}
